"""`survey` on rows and results, as a whole command that also writes its page.

./run python benchmarks/survey_cost.py [FOLDER_OF_RECORDED_CREWRIFT_GAMES [PYTHON_OF_ANOTHER_RELEASE]]
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from games import clone, measure, recorded


def against(other: str, games: list[Path]) -> None:
    """The two take turns, so that a busy machine slows both alike."""
    with tempfile.TemporaryDirectory() as scratch:
        command = ("survey", clone(games, 2000, Path(scratch, "games")), "--out", Path(scratch, "page.html"))
        pairs = [(measure(*command).cpu, measure(*command, python=other).cpu) for _ in range(15)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    ratio = median(own / its for own, its in pairs)
    print(f"2,000 episodes: {ours:.2f} CPU-seconds against {theirs:.2f}. The median ratio of a pair is {ratio:.2f}.")


def main() -> None:
    games = recorded("results.json")
    if sys.argv[2:]:
        against(sys.argv[2], games)
        return
    for episodes in (2000, 20_000):
        with tempfile.TemporaryDirectory() as scratch:
            folder = clone(games, episodes, Path(scratch, "games"))
            runs = [measure("survey", folder, "--out", Path(scratch, "page.html")) for _ in range(3)]
            cost = sorted(runs, key=lambda run: run.wall)[1]
            print(f"{episodes:6,} episodes cloned from {len(games)}: {cost.wall:.2f} s, {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
