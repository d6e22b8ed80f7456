"""The user's test and smoke commands, run on the candidate while the champion's file is never touched.

A player loads its weights from a fixed path. So the commands run in a scratch copy of the repository that has the
candidate at that path.
"""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from coworld_refit.champion import Champion
from coworld_refit.config import Config
from coworld_refit.gates import FAILED, PASSED, SKIPPED, Gate, failed
from coworld_shared.files import checkouts
from coworld_shared.programs import last_words, run_program
from coworld_shared.progress import note
from coworld_shared.terminal import shown

WRONG_SIGN = (
    "If a test expects a cue to point the other way, fix its sign in the config, as in "
    '`signs = { FEATURE = "positive" }`, or name it in `leave_out`; then `refit run` again.'
)
_NEVER_COPIED = {".git", ".coworld-skills", ".venv", "venv", "node_modules", "__pycache__"}


def run_step(
    name: str, command: str, cwd: Path, weights: Path, config: Config, inherit: Sequence[int] = ()
) -> str | None:
    """Run one of the user's commands. Returns why it failed, or None."""
    log = config.work / "logs" / f"{name}.log"
    log.parent.mkdir(exist_ok=True)
    note(f"Running `{name}`; its output goes to {shown(log)}")
    env = _without_git() | {"REFIT_WEIGHTS": str(weights), "REFIT_HOME": str(config.home)}
    code = run_program(command, config.timeout, log, cwd=cwd, env=env, inherit=inherit)
    if code == 0:
        return None
    ended = f"ran for over {config.timeout:g} s (`timeout`)" if code is None else f"exited with {code}"
    return f"It {ended}: {last_words(log)} (all of it is in {shown(log)})."


def command_gates(candidate: bytes, champion: Champion, config: Config, not_now: str | None) -> list[Gate]:
    """`not_now` is a reason to run neither."""
    gates: list[Gate] = []
    for name, command in (("test", config.test), ("smoke", config.smoke)):
        if not command:
            gates.append(Gate(name, SKIPPED, f"No `{name}` command is set."))
        elif not_now or failed(gates):
            gates.append(Gate(name, SKIPPED, not_now or "Not run, since a gate had failed."))
        else:
            gates.append(_try(name, command, candidate, champion, config))
    return gates


def _try(name: str, command: str, candidate: bytes, champion: Champion, config: Config) -> Gate:
    home = config.home.resolve()
    root = next(iter(checkouts(home)), home)
    scratch = config.work.resolve() / "trial"
    copy = scratch / root.name
    shutil.rmtree(scratch, ignore_errors=True)  # a killed run leaves one
    try:
        _copy(root, copy, {config.work.resolve(), *(folder.resolve() for folder in config.episodes)})
        inside = champion.path and champion.path.is_relative_to(root)
        weights = copy / champion.path.relative_to(root) if champion.path and inside else scratch / "weights.json"
        cwd = copy / config.home.resolve().relative_to(root)
        for folder in (weights.parent, cwd):
            folder.mkdir(parents=True, exist_ok=True)
        weights.unlink(missing_ok=True)
        weights.write_bytes(candidate)
        if shutil.which("git"):  # or git would climb out of the copy, and act on the real repository
            subprocess.run(["git", "init", "--quiet"], cwd=copy, env=_without_git(), capture_output=True)
        _forget_reads(weights)
        weights.read_bytes()
        can_tell = _was_read(weights)
        for file in filter(None, (weights, champion.path)):
            _forget_reads(file)
        champion_unread = champion.path and not _was_read(champion.path)
        fault = run_step(name, command, cwd, weights, config)
        unread = can_tell and weights.exists() and not _was_read(weights)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    if fault:
        hint = "It runs in a copy that has no ignored files; reach those through $REFIT_HOME." if unread else WRONG_SIGN
        return Gate(name, FAILED, f"{fault} {hint}")
    if unread and champion.path and champion_unread and _was_read(champion.path):
        fix = "Have it load the player from the folder that it runs in, or the weights from $REFIT_WEIGHTS."
        return Gate(name, FAILED, f"It read the champion's file, and never the candidate's. {fix}")
    said = (
        "But it opened no weights file, so it says nothing about these." if unread else "With the candidate in place."
    )
    return Gate(name, PASSED, said)


def _without_git() -> dict[str, str]:
    """The environment, less what a git hook sets to point at its own repository."""
    return {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")}


def _forget_reads(file: Path) -> None:
    """Reads are told by the access time, which some file systems do not keep."""
    with contextlib.suppress(OSError):
        os.utime(file, ns=(0, file.stat().st_mtime_ns))


def _was_read(file: Path) -> bool:
    return file.exists() and file.stat().st_atime_ns > 0


def _copy(root: Path, copy: Path, leave_out: set[Path], part: Path = Path()) -> None:
    for path in _entries(root / part):
        source, target = root / part / path, copy / part / path
        if any(source.is_relative_to(folder) for folder in leave_out if not root.is_relative_to(folder)):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink():  # a link within the repository must stay within the copy
            behind = Path(os.path.realpath(source))
            target.symlink_to(copy / behind.relative_to(root) if behind.is_relative_to(root) else behind)
        elif source.is_dir():
            _copy(root, copy, leave_out, part / path)
        elif source.is_file():
            shutil.copy2(source, target)


def _entries(folder: Path) -> list[Path]:
    """In a git checkout, all that could be committed. Anywhere else, what the folder holds."""
    if (folder / ".git").exists() and shutil.which("git"):
        command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        if (listed := subprocess.run(command, cwd=folder, capture_output=True)).returncode == 0:
            return [Path(os.fsdecode(name)) for name in dict.fromkeys(listed.stdout.split(b"\0")) if name]
    return [Path(entry.name) for entry in folder.iterdir() if entry.name not in _NEVER_COPIED]
