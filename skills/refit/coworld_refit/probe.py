"""Running a small program inside an engine's checkout, and leaving the checkout as it was."""

import itertools
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, digest, locked, name_after, slug
from coworld_shared.programs import capped, run_program
from coworld_shared.terminal import shown
from coworld_shared.text import read_text

NIM = (
    "nim c --hints:off --path:{engine} --path:{engine}/src --nimcache:{scratch}/cache --out:{binary} {probe}",
    "{binary}",
)
"""The checkout's own nim.cfg and config.nims apply too, since the probe sits inside it."""

Listing = dict[Path, tuple[int, int] | None]


@dataclass(frozen=True)
class Probed:
    """`code` is None if the time ran out. `step` is the command that ended the probe, from 1."""

    code: int | None
    step: int
    stdout: Path
    stderr: Path
    moved: list[str]
    """Where the files that appeared in the checkout are now."""
    changed: list[str]
    """The checkout's own files that were changed or deleted, which cannot be undone from here."""


def probe(
    program: Path, engine: Path, inside: Path, templates: Sequence[str], args: Sequence[str], timeout: float, out: Path
) -> Probed:
    """`templates` run in turn, in the checkout's root, within one `timeout`. `args` go to the last."""
    source, engine, out = read_text(program), engine.resolve(), out.resolve()
    if not (folder := (engine / inside).resolve()).is_dir() or not folder.is_relative_to(engine):
        raise InputError(f"{shown(folder)} is not a folder of the engine's checkout. Check --engine and --inside.")
    if engine.is_relative_to(out):
        raise InputError(f"--out {shown(out)} holds the checkout itself. Choose a folder of its own.")
    lock = data_dir("probes", "locks", name_after([engine]))
    # The name is the same every time, so that the next probe removes one that a kill left behind.
    placed = folder / f"coworld_probe_{digest(str(lock), 6)}{program.suffix}"
    with locked(lock), locked(out), tempfile.TemporaryDirectory() as scratch:
        places = {"probe": placed, "engine": engine, "scratch": scratch, "binary": Path(scratch, "probe")}
        commands = [_filled(template, places, engine) for template in templates]
        commands[-1] += args
        ours = {data_dir().resolve(), out}
        before = _listing(engine, ours)
        for leftover in [path for path in before if path.stem == placed.stem and before[path]]:
            leftover.unlink()
            del before[leftover]
        stdout, stderr, deadline = out / "stdout.txt", out / "stderr.txt", time.monotonic() + timeout
        try:
            placed.write_text(source.replace("\u00a0", " "), encoding="utf-8")
            for step, command in enumerate(commands, 1):  # noqa: B007
                code = run_program(capped(command, timeout), deadline - time.monotonic(), stdout, stderr, cwd=engine)
                if code != 0:
                    break
        finally:
            placed.unlink(missing_ok=True)
            moved, changed = _tidy(engine, before, _listing(engine, ours), out / "files")
    return Probed(code, step, stdout, stderr, moved, changed)


def default_out(program: Path) -> Path:
    return data_dir("probes", slug(program.name))


def _filled(template: str, places: dict[str, object], engine: Path) -> list[str]:
    """Split first and filled in after, so that no path can become two arguments or meet a shell."""
    try:
        words = shlex.split(template)
    except ValueError as error:
        raise InputError(f"--command {template!r} cannot be read: {error}.") from error
    if not words or {"&&", "||", "|", ";", ">"} & set(words):
        raise InputError(f"--command {template!r} must be one program, with no shell. Repeat --command for each step.")
    is_built = "{" in words[0]
    for name, value in places.items():
        words = [word.replace(f"{{{name}}}", str(value)) for word in words]
    if not (is_built or shutil.which(words[0]) or shutil.which(engine / words[0])):
        raise InputError(f"`{words[0]}` is not installed, or not on the PATH. Install the engine's compiler.")
    return words


def _listing(engine: Path, leave_out: set[Path]) -> Listing:
    """Every file's size and time, and None for every folder."""
    found: Listing = {}
    for folder, folders, files in os.walk(engine):
        folders[:] = [name for name in folders if name != ".git" and Path(folder, name) not in leave_out]
        found |= {Path(folder, name): None for name in folders}
        for path in (Path(folder, name) for name in files):
            status = path.lstat()
            found[path] = status.st_size, status.st_mtime_ns
    return found


def _tidy(engine: Path, before: Listing, after: Listing, keep: Path) -> tuple[list[str], list[str]]:
    """New files are moved and never deleted: they may be the probe's results, or someone else's work."""
    added = after.keys() - before.keys()
    new = sorted(path.relative_to(engine) for path in added if path.parent not in added)
    target = next(folder for number in itertools.count(1) if not (folder := keep / str(number)).exists())
    for path in new:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(engine / path, target / path)
    changed = sorted(str(path.relative_to(engine)) for path in before if after.get(path, False) != before[path])
    return [str(target / path) for path in new], changed
