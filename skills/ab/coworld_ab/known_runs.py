"""Where this repository's runs are. One with an `--out` of its own leaves a pointer under `.coworld-skills/`."""

from dataclasses import dataclass
from pathlib import Path

from coworld_ab.resuming import RunRecord
from coworld_requests.ledger import LEDGER_FILE, Ledger
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, digest, portable, project_root
from coworld_shared.progress import note
from coworld_shared.records import Format

_USUAL_PLACES = ("ab/*", "experiments/*/run")


@dataclass(frozen=True)
class Pointer:
    folder: str


_FORMAT = Format("run-pointer", Pointer)


def remember_run(folder: Path) -> None:
    if folder.resolve() not in _in_the_usual_places():
        place = portable(folder)
        _FORMAT.save(data_dir("runs", f"{digest(place)}.json"), Pointer(place))


def known_runs() -> list[Ledger[RunRecord]]:
    """The oldest first. One that has been deleted is forgotten, and a damaged one is named and passed over."""
    ledgers = {}
    for place in (*_in_the_usual_places(), *data_dir("runs", create=False).glob("*.json")):
        try:
            pointer = _FORMAT.load(place) if place.is_file() else None
            folder = (project_root() / pointer.folder).resolve() if pointer else place
            ledgers[folder] = Ledger.load(folder, RunRecord)
        except InputError as error:
            note(f"Passing over an earlier run: {error}")
    return sorted((ledger for ledger in ledgers.values() if ledger and ledger.own_parts), key=_began)


def _in_the_usual_places() -> list[Path]:
    return [folder.resolve() for pattern in _USUAL_PLACES for folder in data_dir(create=False).glob(pattern)]


def _began(ledger: Ledger[RunRecord]) -> float:
    return ledger.own_parts[0].sent_at or (ledger.folder / LEDGER_FILE).stat().st_mtime
