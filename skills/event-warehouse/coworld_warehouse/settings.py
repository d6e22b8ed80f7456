"""What decides an episode's rows, and so whether it has to be built again."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_warehouse.expander import Expander
from coworld_warehouse.manifest import BuiltWith, EpisodeRecord

LOGIC = 1
"""Raise this when a change alters the rows of episodes already built, so that they are built again."""


@dataclass(frozen=True)
class Settings:
    expanders: tuple[Expander, ...] = ()
    cadence: int = 1
    """Ticks between snapshots; 0 asks for events only."""
    timeout: float = 120
    memory_mb: int = 4096
    top_up: bool = False
    """Expand only what has no snapshots yet. For a command that builds in passing, and should not redo hours."""

    def with_expanders(self, typed: Iterable[str]) -> Self:
        """Adds the programs that a user named."""
        return replace(self, expanders=(*self.expanders, *map(Expander.find, typed)))

    def built_with(self, expander: Expander | None, *, failed: bool) -> BuiltWith:
        """For an episode that this `expander` read, that needed none, or on which all have `failed`."""
        if expander:
            return BuiltWith(self.cadence, (expander.sha256[:16],))
        if not (failed and self.expanders):
            return BuiltWith(self.cadence)
        tried = tuple(sorted(each.sha256[:16] for each in self.expanders))
        return BuiltWith(self.cadence, tried, (self.timeout, self.memory_mb))

    def would_lose_events(self, record: EpisodeRecord, episode: Episode) -> bool:
        """An expander made them, and none is at hand to make them again. They stay until one is."""
        was_expanded = record.has_events and record.built_with is not None and bool(record.built_with.expanders)
        return was_expanded and not self.expanders and not episode.excluded

    def accepts(self, record: EpisodeRecord) -> bool:
        """False if building this episode's unchanged files again could give something else."""
        was = record.built_with
        if was is None or (self.top_up and record.has_snapshots):
            return True
        if not self.expanders:  # what an expander made is never thrown away for want of one
            return bool(was.expanders) or was.cadence == self.cadence
        if record.status == "ok":
            return any(was == self.built_with(expander, failed=False) for expander in self.expanders)
        # An expander that crashed may work next time, as when its checkout is put back.
        return record.status != "expander_failed" and was == self.built_with(None, failed=True)


@dataclass(frozen=True)
class Job:
    episode: Episode
    stamp: str
    key: str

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
    everything = (LOGIC, facts, str(episode.created_at), episode.job_index, episode.config, seats, files)
    return hashlib.sha256(repr(everything).encode(errors="replace")).hexdigest()[:20]
