"""Text for a terminal: safe to print, laid out in columns, and commands that can be pasted."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

SCRIPTS = {
    "request": "experience_request.py",
    "dashboard": "xp_dashboard.py",
    "fetch": "fetch_artifacts.py",
    "inspect": "inspect_replay.py",
    "build": "build_warehouse.py",
    "stream": "stream_eval.py",
    "query": "query.py",
    "export": "export_events.py",
    "survey": "survey.py",
    "view": "view_episode.py",
    "ab": "ab.py",
    "play": "play.py",
    "experiment": "experiment.py",
    "tune": "tune.py",
    "refit": "refit.py",
    "probe": "probe_engine.py",
}
"""The script of a skill that is the same as each subcommand."""


def printable(text: str) -> str:
    """`text` without the control characters that would let a policy's name drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [[re.sub(r"[\t\n]", " ", str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def shown(path: Path) -> str:
    """`path` as short as it can be while still right from the working folder."""
    path = path.absolute()
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def command_line(command: str, *args: object, server: str | None = None) -> str:
    """A command that can be pasted into the shell that started this one, and is spelled like it.

    Pass on the `server` that was typed, so that a rehearsal never slips over to the real platform.
    """
    words = [shown(arg) if isinstance(arg, Path) else str(arg) for arg in args]
    if server:
        words += ["--server", server]
    return shlex.join([*_program(command), *words])


def _program(command: str) -> list[str]:
    root = Path(__file__).resolve().parents[2]
    launcher = root / "bundle" / "scripts" / "coworld_skills.py"
    running = Path(sys.argv[0])
    if running.suffix != ".py" or not launcher.exists():
        return [*filter(None, [os.environ.get("COWORLD_SKILLS_RUNNER")]), "coworld-skills", command]
    is_a_skills = running.resolve().parent.name == "scripts" and running.name != launcher.name
    if is_a_skills and command == "status":
        return ["uv", "run", shown(launcher.with_name("status.py"))]
    if is_a_skills and command in SCRIPTS:
        return ["uv", "run", shown(next(root.glob(f"skills/*/scripts/{SCRIPTS[command]}")))]
    return ["uv", "run", shown(launcher), command]
