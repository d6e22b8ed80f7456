"""The few things that we ask of git. Without it, each has a plain answer."""

import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path


def commit(root: Path) -> str | None:
    return _ask(root, "describe", "--always", "--abbrev=12", "--exclude=*").strip() or None


def untracked(files: Sequence[Path]) -> list[Path]:
    """Of some files of one folder, those that are neither committed nor staged."""
    names = _ask(files[0].parent, "ls-files", "-z", "--", *(file.name for file in files)).split("\0") if files else []
    return [file for file in files if file.name not in names]


def common_folder(root: Path) -> Path | None:
    """The `.git` folder that a checkout shares with its worktrees."""
    own = root / ".git"
    if own.is_dir():
        return own
    return _of_a_worktree(root) if own.exists() else None


@cache
def _of_a_worktree(root: Path) -> Path | None:
    found = _ask(root, "rev-parse", "--git-common-dir").strip()
    return (root / found).resolve() if found else None


def _ask(folder: Path, *words: str) -> str:
    try:
        done = subprocess.run(["git", *words], cwd=folder, capture_output=True, text=True, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout
