"""Putting lists into the policy's file for the length of an upload, so that no kill and no edit loses anything.

The file's own content and the lists are both saved first. Afterwards, or in a later command, the content goes back
only if the file still holds exactly those lists.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from coworld_shared.errors import CoworldError
from coworld_shared.files import data_dir, digest, locked, portable, write_file
from coworld_shared.progress import note
from coworld_shared.terminal import shown

_OWN = "own"
_TRIAL = "trial"


def is_swapped(file: Path) -> bool:
    return (_folder(file) / _TRIAL).exists()


@contextmanager
def at_rest(file: Path) -> Iterator[None]:
    """While no upload has the file. First it mends what a killed one left."""
    if not _folder(file).exists():
        yield
        return
    with locked(_folder(file)):
        if _put_back(file):
            note(f"Put back {shown(file)}, which an interrupted upload had left with a trial's lists.")
        yield


@contextmanager
def holding(file: Path, text: str) -> Iterator[None]:
    """The file has this text until the block ends."""
    folder = _folder(file, create=True)
    with locked(folder):
        _put_back(file)
        write_file(folder / _OWN, file.read_bytes(), durable=True)
        write_file(folder / _TRIAL, text, durable=True)
        try:
            write_file(file, text, keep_mode=True)
            yield
        finally:
            _put_back(file)


def _put_back(file: Path) -> bool:
    """Whether there was anything to put back."""
    folder = _folder(file)
    if not is_swapped(file):
        return False
    own = (folder / _OWN).read_bytes()
    now = file.read_bytes() if file.exists() else None
    has_our_lists = now == (folder / _TRIAL).read_bytes()
    if has_our_lists:
        write_file(file, own, durable=True, keep_mode=True)
    elif now != own:
        kept = folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{file.name}"
        write_file(kept, own, durable=True)
        (folder / _TRIAL).unlink()
        raise CoworldError(
            f"{shown(file)} was edited while it held a trial's lists, so it was left as it is. What it had before is "
            f"in {shown(kept)}. Give each knob today's one value again, and then repeat the command."
        )
    (folder / _TRIAL).unlink()
    for leftover in file.parent.glob(f".{file.name}.*.part"):
        leftover.unlink()
    return has_our_lists


def _folder(file: Path, *, create: bool = False) -> Path:
    return data_dir("swaps", digest(portable(file)), create=create)
