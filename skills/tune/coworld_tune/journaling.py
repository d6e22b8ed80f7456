"""What a tuning tells the journal. Its final A/B has an entry of its own, which alone can move the best version."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from coworld_requests.journaling import paid_entry
from coworld_requests.ledger import Ledger
from coworld_shared import journal
from coworld_shared.files import digest
from coworld_shared.journal import Entry
from coworld_shared.platform.auth import typed_server
from coworld_shared.secrets import without_secrets
from coworld_shared.words import count, listing
from coworld_tune.knobs import Knob, Value, spelled
from coworld_tune.record import TuneRecord


def entry_id(key: str) -> str:
    return digest(key, 10)


def record_tuning(folder: Path, *, is_now: bool = True) -> Entry | None:
    """Of a hosted one, from its folder alone. None until its first upload begins."""
    ledger = Ledger.load(folder, TuneRecord)
    if ledger is None or not ledger.about.uploads:
        return None
    about = ledger.about
    question = _question(about.knobs, about.file, about.question.target)
    unpaid = Entry(id="", kind="tune", at=journal.modified(ledger.file), question=question)
    server = typed_server(ledger.server)
    is_cancelled = ledger.closed and about.stopped != "done"
    entry = replace(
        paid_entry(ledger, "tune", question) or unpaid,
        id=entry_id(about.key),
        finished=about.is_over or is_cancelled,
        verdict="cancelled" if is_cancelled else about.verdict,
        rehearsal=bool(ledger.rehearsal),
        versions=[*about.trials, *([about.final.version] if about.final and about.final.version else [])],
        trials=about.trials,
        setup=f"trials, which pick at random: {listing(about.trials, 6)}" if about.trials else None,
        finding=changes(about.knobs, about.tuned) if about.tuned else None,
        league=about.league,
        league_id=about.league_id,
        game=about.coworld,
        server=server and without_secrets(server),
    )
    return journal.write(entry, is_now=is_now)


def record_screen(
    key: str, knobs: Sequence[Knob], file: str, tuned: Mapping[str, Value], target: str, games: int, game: str
) -> None:
    """Of a local one."""
    entry = Entry(
        id=entry_id(key),
        kind="tune",
        at=journal.now(),
        question=_question(knobs, file, target),
        games=games,
        setup="a local screen",
        finding=changes(knobs, tuned),
        game=game,
    )
    journal.write(entry)


def _question(knobs: Sequence[Knob], file: str, target: str) -> str:
    return f"Tune {count(len(knobs), 'knob')} of {Path(file).name} on {Path(target).name}."


def changes(knobs: Sequence[Knob], tuned: Mapping[str, Value]) -> str:
    moved = [knob for knob in knobs if spelled(knob.today) != spelled(tuned[knob.name])]
    words = [f"{knob.name} from {spelled(knob.today)} to {spelled(tuned[knob.name])}" for knob in moved]
    return f"It moved {listing(words, 40)}." if moved else "It changed nothing."
