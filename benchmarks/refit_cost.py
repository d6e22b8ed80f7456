"""`refit dataset` and `refit fit`, as whole commands, on a warehouse that is already built.

./run python benchmarks/refit_cost.py [FOLDER_OF_RECORDED_CREWRIFT_GAMES]
"""

import tempfile
from pathlib import Path

from games import clone, measure, recorded


def main() -> None:
    games = recorded("trace-24.jsonl.zst")
    for episodes in (500, 2000, 8000):
        with tempfile.TemporaryDirectory() as scratch:
            flags = ("--episodes", clone(games, episodes, Path(scratch, "games")), "--out", Path(scratch, "work"))
            measure("refit", "expand", *flags)
            dataset, fit = measure("refit", "dataset", *flags), measure("refit", "fit", *flags)
            judged = measure("refit", "eval", *flags, "--min-games", 0)
            print(
                f"{episodes:5,} episodes cloned from {len(games)}: dataset {dataset.wall:.1f} s, "
                f"{dataset.peak_mb:.0f} MB; fit {fit.wall:.1f} s, {fit.peak_mb:.0f} MB; "
                f"eval {judged.wall:.1f} s, {judged.peak_mb:.0f} MB"
            )


if __name__ == "__main__":
    main()
