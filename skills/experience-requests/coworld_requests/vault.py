"""A second copy of every ledger, where no branch, worktree, move or deletion reaches it.

It is inside git's own folder, which all the worktrees of a repository share. Without git, or where that folder cannot
be written, it is under `.coworld-skills/`.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, digest, locked, portable, project_root
from coworld_shared.git import common_folder
from coworld_shared.records import Format


@dataclass(frozen=True)
class Place:
    """Where a job was run. The same command names the same place in every checkout."""

    folder: str
    """From the root of the repository."""
    job: str
    kind: str
    """The name of the type that its ledger is about."""


_PLACE = Format("place", Place)


def _root(*, create: bool = False) -> Path:
    git = common_folder(project_root())
    return git / "coworld-skills" if git and os.access(git, os.W_OK) else data_dir("vault", create=create)


def copy_of(job: str, *, create: bool = False) -> Path:
    return _root(create=create) / "jobs" / f"{digest(job)}.json"


def place_id(folder: Path) -> str:
    return digest(portable(folder))


def job_at(folder: Path) -> str | None:
    place = _read(_file_of(folder))
    return place.job if place else None


def remember(folder: Path, job: str, kind: str) -> None:
    if job_at(folder) != job:
        _PLACE.save(_file_of(folder), Place(portable(folder), job, kind))


def forget(folder: Path) -> None:
    """The next job in this folder is a new one."""
    _file_of(folder).unlink(missing_ok=True)


def places(kind: str) -> list[Path]:
    found = map(_read, sorted((_root() / "places").glob("*.json")))
    return [project_root() / place.folder for place in found if place and place.kind == kind]


@contextmanager
def alone(name: str) -> Iterator[None]:
    """Be the only command, in any worktree, that runs the job or the place of this name."""
    with locked(_root(create=True) / "locks" / digest(name)):
        yield


def _file_of(folder: Path) -> Path:
    return _root() / "places" / f"{place_id(folder)}.json"


def _read(file: Path) -> Place | None:
    with suppress(InputError, OSError):
        return _PLACE.load(file)
    return None
