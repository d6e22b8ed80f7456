"""What a local run keeps in its folder, and whether a command is that same run again."""

import secrets
import shutil
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from coworld_ab.local.play_file import PlayFile
from coworld_ab.local.snapshot import Snapshot
from coworld_ab.stored.record import LOCAL_RECORD_FILE, RunRecord
from coworld_shared.errors import InputError
from coworld_shared.progress import note
from coworld_shared.records import Format
from coworld_shared.terminal import shown
from coworld_shared.words import listing

_EARLIER = ".earlier"
_SEEDS_TO_DRAW = 1_000_000


class Wave(msgspec.Struct, frozen=True):
    """Games of one arm that were ordered together."""

    arm: str
    games: list[int]
    """In each cell."""
    at: datetime


class LocalRecord(msgspec.Struct):
    subjects: list[str]
    setup: dict[str, str]
    """A digest of each thing that was asked for, by a name that can stand in a sentence."""
    snapshot: Snapshot
    seed: int
    key: str
    """It makes the ids of this run's games its own."""
    waves: list[Wave]
    about: RunRecord | None = None
    """Of an A/B."""
    closed: bool = False
    gave_up: bool = False
    """Its first games all failed."""


LOCAL_RECORD = Format("local-run", LocalRecord)


def require_ours_or_empty(folder: Path) -> None:
    has_others = folder.is_dir() and any(not entry.name.startswith(".") for entry in folder.iterdir())
    if has_others and not (folder / LOCAL_RECORD_FILE).exists():
        raise InputError(f"{shown(folder)} holds files that are not local games of ours. Choose another --out.")


def open_record(
    folder: Path,
    play: PlayFile,
    subjects: list[str],
    players: Collection[str],
    setup: Mapping[str, str],
    seed: int | None,
    more_of_ours: Sequence[str] = (),
) -> LocalRecord:
    """The run that is in `folder`, or a new one if there is none or anything has changed. Hold the folder's lock.

    `more_of_ours` are patterns for what else this kind of run writes there.
    """
    earlier = LOCAL_RECORD.load(folder / LOCAL_RECORD_FILE)
    if earlier and sorted(earlier.subjects) != sorted(subjects):
        raise InputError(f"{shown(folder)} holds the games of {listing(earlier.subjects)}. Choose another --out.")
    if earlier:
        why = _why_it_cannot_go_on(earlier, play, players, setup, seed)
        if why is None:
            return earlier
        earlier.gave_up = True  # so that a kill in the middle of the move cannot leave half a run to resume
        LOCAL_RECORD.save(folder / LOCAL_RECORD_FILE, earlier)
        _set_aside(folder, more_of_ours)
        note(f"{why}, so this starts afresh. The earlier games are in {shown(folder / _EARLIER)} until the next time.")
    seed = secrets.randbelow(_SEEDS_TO_DRAW) if seed is None else seed
    record = LocalRecord(subjects, dict(setup), Snapshot.take(play, players), seed, secrets.token_hex(4), [])
    LOCAL_RECORD.save(folder / LOCAL_RECORD_FILE, record)
    return record


def _why_it_cannot_go_on(
    earlier: LocalRecord, play: PlayFile, players: Collection[str], setup: Mapping[str, str], seed: int | None
) -> str | None:
    changes = [name for name in setup if setup[name] != earlier.setup.get(name)]
    if seed not in (None, earlier.seed):
        changes.append("the seed")
    changes += earlier.snapshot.changes(play, players)
    if changes:
        return f"Since the games in this folder were played, {listing(changes, 4)} changed"
    return "The last try failed" if earlier.gave_up else None


def _set_aside(folder: Path, more: Sequence[str]) -> None:
    """Only what we wrote. Readers skip a folder whose name starts with a dot."""
    aside = folder / _EARLIER
    shutil.rmtree(aside, ignore_errors=True)
    aside.mkdir(exist_ok=True)
    ours = ("game-[0-9]*", "downloads.json", "baseline", "candidate*", "warehouse", "comparison.json", "report.html")
    for pattern in (*ours, *more):
        for entry in list(folder.glob(pattern)):
            entry.rename(aside / entry.name)
