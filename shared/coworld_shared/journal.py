"""The journal: one small file for each thing that was learned or spent, meant to be committed.

An entry's file is named after what it is about, so a resumed run rewrites its own, and branches merge.
"""

import math
import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from coworld_shared import git
from coworld_shared.concerns import Concern
from coworld_shared.errors import InputError
from coworld_shared.failures import redact
from coworld_shared.files import lab_folder, project_root, slug
from coworld_shared.journal_upgrade import with_concerns
from coworld_shared.period import zoned
from coworld_shared.preferences import Preferences
from coworld_shared.progress import note
from coworld_shared.records import Format
from coworld_shared.words import plain

LONGEST_TEXT = 2000
_MOST_CREDITS = 1e15


@dataclass(frozen=True)
class Result:
    """One version against the other side."""

    version: str
    verdict: str
    estimate: str
    """In words."""
    gain: float | None = None
    """In the metric's units, signed so that more is better; and likewise its interval."""
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Retest:
    """The fresh test that a gain still needs. Its other flags are the entry's `terms`."""

    baseline: str
    cost: str = ""
    """In words."""


@dataclass(frozen=True)
class Reading:
    """Which games `ab compare` read, and what it asked of them."""

    games: tuple[int, int]
    """How many each arm had."""
    digest: str
    """Of their ids, in creation order."""
    target: str
    """A digest of the target, with its direction and its clip."""
    guards: list[str]


@dataclass(frozen=True, kw_only=True)
class Entry:
    id: str
    kind: Literal["ab", "experiment", "tune", "refit", "request", "note"]
    at: datetime
    """When it began, or when it reached its verdict."""
    question: str
    verdict: str | None = None
    finished: bool = True
    rehearsal: bool = False
    credits: float = 0
    """Charged. An episode whose charge is not known counts at its quote, or else the expected price."""
    estimated_episodes: int = 0
    """How many count so."""
    games: int = 0
    versions: list[str] = field(default_factory=list)
    """Ours, the baseline first."""
    baseline: str | None = None
    metric: str | None = None
    results: list[Result] = field(default_factory=list)
    """The best first."""
    setup: str | None = None
    """How its games differ from the league's."""
    terms: list[str] = field(default_factory=list)
    """The flags of `ab run`, after the versions and the league, that ask the `retest` or else the same question."""
    retest: Retest | None = None
    reading: Reading | None = None
    claim: str | None = None
    """A digest of what makes two experiments the same idea."""
    concerns: list[Concern] = field(default_factory=list)
    """Those of its first result that block a step."""
    winner: str | None = None
    """The version that may become the best by this result, or that the human called the best."""
    losers: list[str] = field(default_factory=list)
    """The candidates that a fresh and fair test showed to be worse than the baseline."""
    harmed: list[str] = field(default_factory=list)
    """The candidates that did worse at something, in games that were good enough to make a best version."""
    trials: list[str] = field(default_factory=list)
    """The versions that a tuning uploaded, which pick their knobs' values at random."""
    league: str | None = None
    league_id: str | None = None
    game: str | None = None
    game_version: str | None = None
    leaders: list[str] = field(default_factory=list)
    """The league's field that it was played against."""
    server: str | None = None
    """Unless it is the platform."""
    requests: list[str] = field(default_factory=list)
    place: str | None = None
    """A digest of a paid job's folder, by which the same command knows it in another clone."""
    step: int = 0
    """How far its job's ledger had got. That is the same in every worktree."""
    revision: int = 0
    """How often it has changed. Git may bring several of its states together, each in a file of its own."""
    finding: str | None = None
    commit: str | None = None
    """Of the player's repository."""
    weights: str | None = None
    """For a refit: the player's file, from the root of the repository."""

    def __post_init__(self) -> None:
        figures = (figure for result in self.results for figure in (result.gain, result.low, result.high))
        if not all(math.isfinite(figure or 0) for figure in figures) or not 0 <= self.credits < _MOST_CREDITS:
            raise ValueError("its credits or a result is no ordinary number")

    @property
    def progress(self) -> tuple[int, int, bool, int]:
        """Of two states of one entry, the later has more."""
        return len(self.requests), self.step, self.finished, self.revision

    @property
    def day(self) -> str:
        return f"{self.at:%Y-%m-%d}"

    def is_in(self, league: str | None, game: str | None = None) -> bool:
        """Games on disk name no league, only their game."""
        if self.league and league:
            return plain(self.league) == plain(league)
        theirs = {plain(name) for name in (league, game) if name}
        return any(name and plain(name) in theirs for name in (self.league, self.game))

    def __str__(self) -> str:
        found = f" {self.results[0].estimate}" if self.results else ""
        verdict = f" {self.verdict.capitalize()}." if self.verdict else ""
        return f"{self.day}{', rehearsal' * self.rehearsal}: {self.question}{verdict}{found}"


@dataclass(frozen=True)
class Journal:
    entries: list[Entry]
    """The oldest first."""
    damaged: list[str]
    """What is wrong with each file that was skipped."""
    unread_evidence: list[str]
    """The same, of those that may have said which version is the best."""


_FORMAT = Format("journal", Entry, upgrades=(with_concerns,))


def is_on() -> bool:
    """Whatever `--no-preferences` says, since the journal is shared. Preferences that cannot be read may mean no."""
    try:
        return bool(Preferences().values.get("journal", True))
    except InputError:
        return False


def read() -> Journal:
    entries = []
    damaged = []
    unread_evidence = []
    for file in sorted(lab_folder("journal").glob("*.json")):
        try:
            entry = _FORMAT.load(file)
        except (InputError, OSError) as error:
            damaged.append(str(error).replace(f"{project_root()}{os.sep}", ""))
            if not file.name.startswith(("request-", "refit-")):
                unread_evidence.append(damaged[-1])
            continue
        if entry:
            entries.append(replace(entry, at=zoned(entry.at)))
    return Journal(latest(entries), damaged, unread_evidence)


def latest(states: Iterable[Entry]) -> list[Entry]:
    """The furthest state of each entry, the oldest entry first."""
    furthest = {entry.id: entry for entry in sorted(states, key=lambda entry: entry.progress)}
    return sorted(furthest.values(), key=lambda entry: entry.at)


def write(entry: Entry, *, is_now: bool = True) -> Entry:
    """Add or update it, and give it as it then stands. One that `is_now` takes the player's commit.

    It never fails, since the work that it records has been paid for.
    """
    entry = replace(entry, question=shareable(entry.question), finding=entry.finding and shareable(entry.finding))
    concerns = [replace(each.plain(), text=shareable(each.text)) for each in entry.concerns if each.blocks]
    entry = replace(entry, concerns=concerns)
    if not is_on():
        return entry
    try:
        states = {file: state for file in _files_of(entry) if (state := _FORMAT.load(file))}
        before = next(iter(latest(states.values())), None)
        if before and _goes_backwards(entry, before, is_now=is_now):
            return before
        if before:
            is_news = (entry.verdict, entry.finished) != (before.verdict, before.finished) and entry.kind != "request"
            entry = replace(entry, at=entry.at if is_news else before.at, finding=entry.finding or before.finding)
            entry = replace(entry, commit=before.commit, revision=before.revision, place=before.place or entry.place)
        elif is_now:
            entry = replace(entry, commit=git.commit(project_root()))
        if before is None or replace(entry, step=before.step) != before:
            step = max(entry.step, before.step + (before.finished and not entry.finished)) if before else entry.step
            entry = replace(entry, step=step, revision=entry.revision + 1)
            _save(entry, list(states))
    except (InputError, OSError) as error:
        note(f"The journal was not updated: {error}")
    return entry


def _goes_backwards(entry: Entry, before: Entry, *, is_now: bool) -> bool:
    """As one does that is made from an old copy of its job's folder. Only a running job can take its verdict back."""
    if not set(entry.requests).issuperset(before.requests):
        return True
    return entry.requests == before.requests and before.finished and not (entry.finished or is_now)


def _save(entry: Entry, earlier: list[Path]) -> None:
    """A file that git has is never changed, and no two checkouts choose the same name. So branches never conflict."""
    ours = git.untracked(earlier)
    new = lab_folder("journal") / f"{_stem(entry)}.{secrets.token_hex(3)}.json"
    _FORMAT.save(ours[0] if ours else new, entry)


def has(entry: Entry) -> bool:
    return bool(_files_of(entry))


def _files_of(entry: Entry) -> list[Path]:
    return sorted(lab_folder("journal").glob(f"{_stem(entry)}.*json"))


def _stem(entry: Entry) -> str:
    return f"{entry.kind}-{slug(entry.id)}"


def shareable(text: str) -> str:
    """Short, and with no secret or path of this machine."""
    text = redact(text.replace(f"{project_root()}{os.sep}", "").strip()[: 2 * LONGEST_TEXT])
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]} [cut]"


def now() -> datetime:
    return datetime.now(UTC)


def modified(file: Path) -> datetime:
    return datetime.fromtimestamp(file.stat().st_mtime, UTC)
