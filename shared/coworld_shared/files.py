"""Storage that survives a kill: files are written aside and renamed, carry a version, and have one writer."""

import hashlib
import json
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

PREFERENCES_FILE = "user_preferences.md"
_DATA = ".coworld-skills"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def sweep(folder: Path) -> None:
    """Delete the scratch files that a killed writer left in `folder`. Hold its lock."""
    for leftover in folder.glob(".*.part*"):
        leftover.unlink()


def write_file(path: Path, content: str | bytes, *, durable: bool = False, keep_mode: bool = False) -> None:
    """Replace `path` in one step. `durable` also outlasts a power cut, at the price of a disk flush."""
    with replacing(path) as scratch, scratch.open("wb") as stream:
        stream.write(content.encode(errors="replace") if isinstance(content, str) else content)
        if durable:
            stream.flush()
            os.fsync(stream.fileno())
        if keep_mode and path.exists():
            shutil.copymode(path, scratch)


def write_json(path: Path, document: object, *, durable: bool = False, compact: bool = False) -> None:
    text = json.dumps(document) if compact else _indented(document)
    write_file(path, text + "\n", durable=durable)


def _indented(document: object) -> str:
    """The standard library indents in Python, which takes several times as long."""
    import msgspec

    try:
        return msgspec.json.format(json.dumps(document), indent=1)
    except msgspec.DecodeError:  # NaN, an infinity or half a surrogate pair
        return json.dumps(document, indent=1)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer in `folder`, waiting for any other. The lock dies with its process."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        holder = ""
        with suppress(OSError):
            holder = f" (process {(folder / '.lock.pid').read_text()})"
        print(f"Another command{holder} is writing to {folder}; waiting until it ends or is stopped.", file=sys.stderr)
        lock.acquire()
    try:
        (folder / ".lock.pid").write_text(str(os.getpid()))
        sweep(folder)
        yield
    finally:
        (folder / ".lock.pid").unlink(missing_ok=True)
        lock.release()


def is_locked(folder: Path) -> bool:
    """Whether a command that is still alive is writing to `folder`."""
    from filelock import FileLock, Timeout

    if not (folder / ".lock.pid").exists():  # so the lock is tried only while it is held, or after a kill
        return False
    try:
        with FileLock(folder / ".lock", timeout=0):
            return False
    except Timeout:
        return True


def checkouts(start: Path) -> list[Path]:
    """The roots of the git checkouts around `start`, the nearest first."""
    return [folder for folder in (start, *start.parents) if (folder / ".git").exists()]


def make_ignored_folder(folder: Path) -> None:
    """For bulk. A folder that is there already is the user's, and is left as it is."""
    if not folder.exists() and checkouts(folder.resolve()) and _DATA not in folder.resolve().parts:
        write_file(folder / ".gitignore", "*\n")


def keep_out_of_git(folder: Path, ours: Sequence[str]) -> None:
    """For the folder of a paid job, which may hold the user's own files too. Only `ours` are ignored."""
    is_shared = (folder / ".git").exists() or (folder / "coworld-lab").exists()
    is_exposed = checkouts(folder.resolve()) and _DATA not in folder.resolve().parts
    if is_exposed and folder.is_dir() and not is_shared and not (folder / ".gitignore").exists():
        write_file(folder / ".gitignore", "".join(f"/{pattern}\n" for pattern in (".gitignore", *ours)))


def project_root() -> Path:
    """Where data and preferences are kept. It is the same from a submodule, and from a subfolder without git."""
    here = Path.cwd()
    around = checkouts(here) or [here, *here.parents]
    in_use = (folder for folder in around if (folder / _DATA).is_dir() or (folder / PREFERENCES_FILE).is_file())
    return next(in_use, around[0])


def portable(path: Path) -> str:
    """One spelling of `path`, which stays the same when the project is moved."""
    real = path.resolve()
    root = project_root()
    return (real.relative_to(root) if real.is_relative_to(root) else real).as_posix()


def in_its_checkout(path: Path) -> str:
    """Like `portable`, and the same from any working folder; but two checkouts can have the same."""
    real = path.resolve()
    return next((real.relative_to(root) for root in checkouts(real)), real).as_posix()


def typed_path(text: str) -> Path:
    """A path as typed in a file, where no shell has expanded its `~`. An unknown user's is left as it is."""
    return Path(os.path.expanduser(text.strip()))  # noqa: PTH111


def nearest(name: str) -> Path | None:
    """The nearest file of this name, from the working folder up to the root of the project."""
    here = Path.cwd()
    root = project_root()
    folders = (folder for folder in (here, *here.parents) if folder.is_relative_to(root))
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def lab_folder(name: str) -> Path:
    """For what is committed."""
    return project_root() / "coworld-lab" / name


def data_dir(*parts: str, create: bool = True, project: Path | None = None) -> Path:
    """A path under `.coworld-skills/`, where data goes when no `--out` is given."""
    root = (project or project_root()) / _DATA
    if create and not (root / ".gitignore").exists():
        write_file(root / ".gitignore", "*\n")
    return root.joinpath(*parts)


def digest(value: object, length: int = 16) -> str:
    """A short, stable fingerprint of any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:length]


def slug(text: str) -> str:
    """`text` as one safe file name."""
    return re.sub(r"[^\w.@-]+", "-", text).strip("-.")[:80] or "unnamed"


def name_after(paths: list[Path]) -> str:
    """A readable file name that is the same for the same inputs and differs for others."""
    spelled = list(map(portable, paths))
    return f"{slug(Path(spelled[0]).name or 'repo')}-{digest(spelled, 6)}"
