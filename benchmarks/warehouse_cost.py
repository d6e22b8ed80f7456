"""The cost of a warehouse, against a yardstick: `json.loads` on every line of the same traces.

./run python benchmarks/warehouse_cost.py [FOLDER_OF_RECORDED_CREWRIFT_GAMES]

Builds are whole commands, start-up and derived tables included. Set LARGE=1 to add the build of 15,000 episodes.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from coworld_warehouse.answers.recipes import recipes_for
from games import clone, measure, recorded

_YARDSTICK = """
import json, sys, time, pyarrow
for path in sys.argv[1:]:
    lines = pyarrow.input_stream(path).read().decode().splitlines()
    start = time.process_time()
    for line in lines:
        json.loads(line)
    print(time.process_time() - start)
"""


def build(scratch: Path, cadence: int, episodes: int, workers: int) -> tuple[Path, Path]:
    name = f"trace-{cadence}.jsonl.zst"
    games = recorded(name)
    folder, out = clone(games, episodes, scratch / f"games-{cadence}-{episodes}"), scratch / f"w-{cadence}-{episodes}"
    # In a process of its own, so that this one stays small: a child's peak memory starts from its parent's.
    timed = subprocess.check_output([sys.executable, "-c", _YARDSTICK, *(game / name for game in games)], text=True)
    yardstick = sum(islice(cycle(map(float, timed.split())), episodes))
    cost = measure("build", folder, "--out", out, "--snapshot-every", cadence, "--workers", workers)
    files = [file for file in out.rglob("*") if file.is_file()]
    print(
        f"cadence {cadence:2}, {episodes:6,} episodes from {len(games)} games, {workers} workers: "
        f"{1000 * cost.cpu / episodes:5.1f} ms CPU each, yardstick {1000 * yardstick / episodes:5.1f} ms, "
        f"ratio {cost.cpu / yardstick:.2f}, {sum(f.stat().st_size for f in files) / episodes / 1000:.0f} KB each, "
        f"{len(files)} files, {cost.wall:.0f} s, largest process {cost.peak_mb:.0f} MB",
        flush=True,
    )
    return folder, out


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        measure("build", recorded("trace-1.jsonl.zst")[0], "--out", Path(scratch, "warm-up"))
        build(Path(scratch), 1, len(recorded("trace-1.jsonl.zst")), 1)  # clones would flatter the size on disk
        build(Path(scratch), 1, 120, 1)
        build(Path(scratch), 24, len(recorded("trace-24.jsonl.zst")), 1)
        folder, out = build(Path(scratch), 24, 1500, 2)
        time.sleep(1)
        again = min(measure("build", folder, "--out", out, "--snapshot-every", 24).wall for _ in range(3))
        print(f"a build with nothing new: {again:.2f} s")
        given = {"policy": "rookie:v1", "episode": json.loads((folder / "00000/episode.json").read_text())["id"]}
        for recipe in recipes_for(["generic", "crewrift"]):
            if recipe.name != "fired":  # the recordings have no telemetry
                params = [f"--param={name}={given[name]}" for name in recipe.required]
                took = min(measure("query", out, "--recipe", recipe.name, *params).wall for _ in range(3))
                print(f"recipe {recipe.name}: {took:.2f} s")
        if os.environ.get("LARGE"):
            build(Path(scratch), 24, 15_000, 2)


if __name__ == "__main__":
    main()
