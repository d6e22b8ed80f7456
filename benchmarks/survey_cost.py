"""`survey` on rows and results, as a whole command that also writes its page.

./run python benchmarks/survey_cost.py [FOLDER_OF_RECORDED_CREWRIFT_GAMES]
"""

import tempfile
from pathlib import Path

from games import clone, measure, recorded


def main() -> None:
    games = recorded("results.json")
    for episodes in (2000, 20_000):
        with tempfile.TemporaryDirectory() as scratch:
            folder = clone(games, episodes, Path(scratch, "games"))
            runs = [measure("survey", folder, "--out", Path(scratch, "page.html")) for _ in range(3)]
            cost = sorted(runs, key=lambda run: run.wall)[1]
            print(f"{episodes:6,} episodes cloned from {len(games)}: {cost.wall:.2f} s, {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    main()
