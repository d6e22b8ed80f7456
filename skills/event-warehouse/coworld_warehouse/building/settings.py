"""What decides an episode's rows, and so whether it has to be built again."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_shared.games.game import Game
from coworld_shared.replays import find_replay
from coworld_warehouse.decoding.expander import INSTALLED_FOR, Expander
from coworld_warehouse.storage.manifest import BuiltWith, EpisodeRecord

LOGIC = 1
"""Raise this when a change alters the rows of episodes already built, so that they are built again."""
REACH = 2
"""Raise this instead when more is read from logs, or from an episode without events. It costs no expansion."""


@dataclass(frozen=True)
class Settings:
    expanders: tuple[Expander, ...] = ()
    cadence: int = 1
    """Ticks between snapshots; 0 asks for events only."""
    timeout: float = 120
    memory_mb: int = 4096
    top_up: bool = False
    """Expand only what lacks something. For a command that builds in passing, and should not redo hours."""
    events_suffice: bool = False
    """An expander is spared the snapshots. Those of a trace that lies beside a replay cost little, and are read."""
    cache: Path | None = None
    """Where traces are kept."""
    force: bool = False
    """Kept traces are thrown away."""
    partial: bool = False
    """A trace that breaks off is read as far as it goes. Such rows are for looking at, and never for measuring."""
    not_installed: str | None = None
    """Why Crewrift's installed expander cannot be used. That matters to no other game."""

    def with_expanders(self, typed: Iterable[str]) -> Self:
        """Adds the programs that a user named. With none, it takes one that is installed."""
        named = (*self.expanders, *map(Expander.find, typed))
        try:
            installed = None if named else Expander.installed()
        except InputError as error:
            return replace(self, not_installed=str(error))
        return replace(self, expanders=(installed,) if installed else named)

    def expanders_for(self, game: Game) -> list[Expander]:
        if self.not_installed and game.name == INSTALLED_FOR:
            raise InputError(self.not_installed)
        return [expander for expander in self.expanders if expander.game in (None, game.name)]

    def for_rebuilding(self, record: EpisodeRecord | None) -> Self:
        """A build in passing leaves an episode the snapshots that it had."""
        if record and record.built_with and record.has_snapshots and (self.top_up or self.events_suffice):
            return replace(self, cadence=record.built_with.cadence, events_suffice=False)
        return self

    @property
    def expanded_cadence(self) -> int:
        return 0 if self.events_suffice else self.cadence

    def built_with(self, expander: Expander | None, *, failed: bool, game: Game) -> BuiltWith:
        """For an episode that this `expander` read, that needed none, or on which all have `failed`."""
        if expander:
            return BuiltWith(self.expanded_cadence, (expander.sha256[:16],))
        tried = tuple(sorted(each.sha256[:16] for each in self.expanders_for(game)))
        if failed and tried:
            return BuiltWith(self.expanded_cadence, tried, (self.timeout, self.memory_mb))
        return BuiltWith(self.cadence)

    def would_lose_events(self, record: EpisodeRecord, episode: Episode) -> bool:
        """An expander made them, and none is at hand to make them again. They stay until one is."""
        return record.was_expanded and not self.expanders_for(episode.game) and not episode.excluded

    def accepts(self, record: EpisodeRecord, episode: Episode) -> bool:
        """False if building this episode's unchanged files again could give something else."""
        was = record.built_with
        expanders = self.expanders_for(episode.game)
        may_give_more = record.reach < REACH and episode.files and not record.has_events
        if was and may_give_more and (expanders or not was.expanders):
            return False
        has_enough = record.has_events if self.events_suffice else record.has_snapshots
        if was is None or (has_enough and (self.top_up or self.events_suffice)):
            return True
        if not expanders:  # what an expander made is never thrown away for want of one
            return bool(was.expanders) or was.cadence == self.cadence
        if was.limits:
            return self._would_fail_again(record, was, episode.game)
        if not was.expanders:
            is_unasked = record.has_events and all(expander.game for expander in expanders)
            return was.cadence == self.cadence and (is_unasked or find_replay(episode.files) is None)
        return any(was == self.built_with(expander, failed=False, game=episode.game) for expander in expanders)

    def _would_fail_again(self, record: EpisodeRecord, was: BuiltWith, game: Game) -> bool:
        """An expander that crashed may work next time, as when its checkout is put back."""
        now = self.built_with(None, failed=True, game=game)
        if record.trace_warning:  # hashes part at the same tick at any cadence
            now = replace(now, cadence=was.cadence)
        return was == now and record.fault != "expander_failed"


@dataclass(frozen=True)
class Job:
    episode: Episode
    stamp: str
    key: str
    has_events: bool = False
    """An expander has made them before. If it fails now, they stay."""

    @classmethod
    def of(cls, episode: Episode) -> Self:
        return cls(episode, stamp(episode), _fingerprint(episode, sorted(set(map(_content, _files(episode))))))


def stamp(episode: Episode) -> str:
    """Changes whenever a job's `key` could have, without opening a file."""
    try:
        stats = [blob.path.stat() for blob in _files(episode)]
    except OSError:
        return ""
    return _fingerprint(episode, [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats])


def _files(episode: Episode) -> list[Blob]:
    return [*episode.files, *(blob for _, blob in episode.seat_files)]


def _content(blob: Blob) -> str:
    try:
        return blob.sha256()
    except InputError:
        return "unreadable"


def _fingerprint(episode: Episode, files: object) -> str:
    seats = [(s.policy, s.who.version_id, s.role, s.score, s.win, s.stats) for s in episode.seats]
    facts = (episode.excluded, episode.game_name, episode.game_version, episode.variant, episode.request_id)
    everything: tuple[object, ...] = (
        LOGIC,
        facts,
        str(episode.created_at),
        episode.job_index,
        episode.config,
        seats,
        files,
    )
    if episode.reading and episode.reading.learned:
        everything += (episode.reading.learned,)
    if "events" in episode.game.stated:
        everything += (episode.game.stated["events"],)
    return hashlib.sha256(repr(everything).encode(errors="replace")).hexdigest()[:20]
