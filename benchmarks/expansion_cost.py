"""How often a day's work runs the expander, with a stand-in that takes as much CPU as Crewrift's.

./run python benchmarks/expansion_cost.py FOLDER

FOLDER holds `ab_base` and `ab_cand`: recorded games, each with its `trace-24.jsonl.zst`.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import pyarrow as pa

from coworld_bundle.sample import SAMPLE
from games import measure

GAMES_PER_ARM = 12
STAND_IN = """#!{python}
import json, os, sys, time
with_positions = "--snapshot-every" in sys.argv
print(with_positions, file=open({calls!r}, "a"))
with open(json.load(open({traces!r}))[str(os.path.getsize(sys.argv[-1]))], "rb") as trace:
    sys.stdout.buffer.writelines(row for row in trace if with_positions or not (b'_state"' in row or b"visible" in row))
while time.process_time() < (4.5 if with_positions else 0.2):
    pass
"""


def lay_out(source: Path, repository: Path) -> Path:
    """Games as they are hosted, with no trace, and the program that prints theirs."""
    traces = {}
    for arm in ("ab_base", "ab_cand"):
        for game in sorted((source / arm).iterdir())[:GAMES_PER_ARM]:
            shutil.copytree(game, repository / "games" / arm / game.name, ignore=shutil.ignore_patterns("trace*"))
            trace = repository / f"{game.name}.jsonl"
            trace.write_bytes(pa.input_stream(game / "trace-24.jsonl.zst").read())
            traces[(game / "replay.z").stat().st_size] = str(trace)
    (repository / "traces.json").write_text(json.dumps(traces))
    expander = repository / "expander"
    places = {"calls": str(repository / "calls"), "traces": str(repository / "traces.json")}
    expander.write_text(STAND_IN.format(python=sys.executable, **places))
    expander.chmod(0o755)
    return expander


def work(source: Path, title: str, *commands: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        expander = lay_out(source, Path(scratch))
        games = len(list(Path("games").glob("*/*")))
        cpu = sum(measure(*command, "--expand-replay", expander).cpu for command in commands)
        calls = Path("calls").read_text().split()
    print(
        f"{title}: {len(calls) / games:.2f} expansions a game, {calls.count('True')} with positions; {cpu:.1f} s of CPU"
    )


def main() -> None:
    source = Path(sys.argv[1]).resolve() if sys.argv[1:] else SAMPLE
    compare = ("ab", "compare", "games/ab_base", "games/ab_cand", "--target")
    on_votes = (*compare, "vote_accuracy", "--baseline", "steady:v3", "--candidate", "loudmouth:v2")
    survey = ("survey", "games", "--highlight", "rookie:v2")
    refit = ("refit", "expand", "--episodes", "games")
    work(source, "An A/B on vote_accuracy", on_votes)
    work(source, "Survey, A/B and refit", survey, (*compare, "ready_share"), refit)


if __name__ == "__main__":
    main()
