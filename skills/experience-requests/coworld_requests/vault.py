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
from coworld_shared.files import data_dir, digest, locked, portable, project_root, write_file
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


def _roots(*, create: bool = False) -> list[Path]:
    """The first is written. The other is read too, since git may have come or gone, or become read-only."""
    git = common_folder(project_root())
    is_in_git = git is not None and os.access(git, os.W_OK)
    own = data_dir("vault", create=create and not is_in_git)
    if git is None:
        return [own]
    return [git / "coworld-skills", own] if is_in_git else [own, git / "coworld-skills"]


def _file(*parts: str, create: bool) -> Path:
    """To `create` it, where it is written. Otherwise the newest that there is."""
    files = [root.joinpath(*parts) for root in _roots(create=create)]
    found = [] if create else [file for file in files if file.exists()]
    return max(found, key=lambda file: file.stat().st_mtime, default=files[0])


def copy_of(job: str, part: str = "", *, create: bool = False) -> Path:
    """Of a job's ledger, or of another `part` of it."""
    return _file("parts" if part else "jobs", f"{digest([job, part] if part else job)}.json", create=create)


def ledgers_since(moment: float) -> list[Path]:
    """The copies of those that have changed since then."""
    return [file for root in _roots() for file in (root / "jobs").glob("*.json") if file.stat().st_mtime >= moment]


def ask_to_stop(job: str) -> None:
    """A command that is running the job, in any worktree, closes it at its next look."""
    write_file(copy_of(job, "stop", create=True), "")


def is_asked_to_stop(job: str) -> bool:
    return copy_of(job, "stop").exists()


def place_id(folder: Path) -> str:
    return digest(portable(folder))


def job_at(folder: Path) -> str | None:
    place = _read(_file_of(folder))
    return place.job if place else None


def remember(folder: Path, job: str, kind: str) -> None:
    if job_at(folder) != job:
        _PLACE.save(_file_of(folder, create=True), Place(portable(folder), job, kind))


def forget(folder: Path) -> None:
    """The next job in this folder is a new one."""
    with suppress(PermissionError):
        while _file_of(folder).exists():
            _file_of(folder).unlink()


def places(kind: str) -> list[Path]:
    found = map(_read, (file for root in _roots() for file in sorted((root / "places").glob("*.json"))))
    return list(dict.fromkeys(project_root() / place.folder for place in found if place and place.kind == kind))


@contextmanager
def alone(name: str) -> Iterator[None]:
    """Be the only command, in any worktree, that runs the job or the place of this name."""
    with locked(_roots(create=True)[0] / "locks" / digest(name)):
        yield


def _file_of(folder: Path, *, create: bool = False) -> Path:
    return _file("places", f"{place_id(folder)}.json", create=create)


def _read(file: Path) -> Place | None:
    with suppress(InputError, OSError):
        return _PLACE.load(file)
    return None
