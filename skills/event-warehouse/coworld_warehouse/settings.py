"""What decides an episode's rows, and so whether it has to be built again."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_warehouse.expander import Expander
from coworld_warehouse.store import Record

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

    @classmethod
    def finding(cls, expanders: Iterable[str], **others: Any) -> Self:
        """With the expanders as a user named them."""
        return cls(tuple(map(Expander.find, expanders)), **others)

    def recipe(self, expander: Expander | None, *, failed: bool) -> str:
        """What an episode's rows depend on beside its files: the expander that worked, or all that did not."""
        tried = sorted(each.sha256[:16] for each in ([expander] if expander else self.expanders if failed else []))
        limits = [f"{self.timeout:g}s", f"{self.memory_mb}MB"] if failed and tried else []
        return " ".join([f"every-{self.cadence}", *tried, *limits])

    def accepts(self, record: Record) -> bool:
        """Whether building this episode's unchanged files again could give anything else."""
        if record.recipe is None:
            return True
        if not self.expanders:  # what an expander made is never thrown away for want of one
            return " " in record.recipe or record.recipe == self.recipe(None, failed=False)
        if self.top_up and record.has_snapshots:
            return True
        if record.status == "ok":
            return any(record.recipe == self.recipe(expander, failed=False) for expander in self.expanders)
        # An expander that crashed may work next time, as when its checkout is put back.
        return record.status != "expander_failed" and record.recipe == self.recipe(None, failed=True)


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
        return hashlib.sha256(blob.stored()).hexdigest()
    except InputError:
        return "unreadable"


def _fingerprint(episode: Episode, files: object) -> str:
    seats = [(s.policy, s.who.version_id, s.role, s.score, s.win, s.stats) for s in episode.seats]
    facts = (episode.excluded, episode.game_name, episode.game_version, episode.variant, episode.request_id)
    everything = (LOGIC, facts, str(episode.created_at), episode.job_index, episode.config, seats, files)
    return hashlib.sha256(repr(everything).encode(errors="replace")).hexdigest()[:20]
