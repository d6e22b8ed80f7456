"""Recorded games, cloned to whatever number a benchmark needs."""

import json
import os
import resource
import subprocess
import sys
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from coworld_bundle.sample import SAMPLE

FIXTURES = Path(__file__).parents[1] / "tests" / "games" / "crewrift" / "field"


def recorded(holding: str) -> list[Path]:
    """The games that have a file called `holding`: from the folder given on the command line, else our own."""
    roots = [Path(sys.argv[1])] if sys.argv[1:] else [SAMPLE, FIXTURES]
    return sorted(file.parent.resolve() for root in roots for file in root.rglob(holding))


def clone(games: Sequence[Path], number: int, into: Path) -> Path:
    """Each clone has its own row and id, and links to the game's other files."""
    for index, game in enumerate(islice(cycle(games), number)):
        folder = into / f"{index:05}"
        folder.mkdir(parents=True)
        row = json.loads((game / "episode.json").read_text()) | {"id": f"ereq_{uuid.UUID(int=index)}"}
        (folder / "episode.json").write_text(json.dumps(row, indent=1))
        for file in game.iterdir():
            if file.name != "episode.json":
                (folder / file.name).symlink_to(file)
    return into


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mb: float


def measure(*args: object, python: str = sys.executable) -> Cost:
    """One `coworld-skills` command from start to exit. Memory is that of its largest process."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as on a user's machine, modules are compiled once
    command = [python, "-m", "coworld_bundle", *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024)
