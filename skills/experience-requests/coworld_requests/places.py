"""Where this repository's runs are. One with an `--out` of its own leaves a pointer under `.coworld-skills/`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from coworld_requests import vault
from coworld_requests.ledger import DEMO_MARKER, LEDGER_FILE, Ledger
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, digest, portable, project_root
from coworld_shared.progress import note
from coworld_shared.records import Format

About = TypeVar("About")


@dataclass(frozen=True)
class Pointer:
    folder: str


_FORMAT = Format("run-pointer", Pointer)


@dataclass(frozen=True)
class Places:
    """Where the jobs of one kind are, under `.coworld-skills/`."""

    usual: tuple[str, ...]
    """Patterns."""
    pointers: str
    kind: str
    """As the vault names it."""

    def remember(self, folder: Path) -> None:
        if folder.resolve() not in self._usual() and not (folder / DEMO_MARKER).exists():
            place = portable(folder)
            _FORMAT.save(data_dir(self.pointers, f"{digest(place)}.json"), Pointer(place))

    def folders(self) -> list[Path]:
        """Those that have a ledger, and then those whose ledger only the vault has."""
        folders = self._usual()
        for file in data_dir(self.pointers, create=False).glob("*.json"):
            try:
                pointer = _FORMAT.load(file)
            except InputError as error:
                note(f"Passing over an earlier run: {error}")
                continue
            folders += [(project_root() / pointer.folder).resolve()] if pointer else []
        here = [folder for folder in folders if (folder / LEDGER_FILE).is_file()]
        return list(dict.fromkeys([*here, *vault.places(self.kind)]))

    def ledgers(self, about: type[About]) -> list[Ledger[About]]:
        """The oldest first. A damaged one is named and passed over."""
        ledgers = []
        for folder in self.folders():
            try:
                ledgers.append(Ledger.load(folder, about))
            except InputError as error:
                note(f"Passing over an earlier run: {error}")
        of_each_job = {ledger.job: ledger for ledger in reversed(ledgers) if ledger}
        return sorted(of_each_job.values(), key=_began)

    def _usual(self) -> list[Path]:
        return [folder.resolve() for pattern in self.usual for folder in data_dir(create=False).glob(pattern)]


TUNINGS = Places(("tune/*",), "tunings", "TuneRecord")
_RUNS = Places(("ab/*", "experiments/*/run"), "runs", "RunRecord")
remember_run = _RUNS.remember
run_folders = _RUNS.folders
known_runs = _RUNS.ledgers


def _began(ledger: Ledger[About]) -> float:
    return next((part.sent_at for part in ledger.own_parts if part.sent_at), ledger.file.stat().st_mtime)
