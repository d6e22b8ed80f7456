"""How long `status` takes, offline, on a journal of 1,000 entries, and how much it prints.

./run python benchmarks/status_cost.py
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import timedelta
from pathlib import Path

from coworld_shared import journal
from coworld_shared.journal import Entry, Result

ENTRIES = 1000
RUNS = 11


def fill(entries: int) -> None:
    """A/Bs of twenty requests each, of which one in five moves the best version."""
    best = "p:v0"
    for number in range(1, entries + 1):
        version = f"p:v{number}"
        verdict = "inconclusive" if number % 5 else "improved"
        entry = Entry(
            id=str(number),
            kind="ab",
            at=journal.now() - timedelta(hours=entries - number),
            question=f"Is {version} better than {best} on win_rate?",
            verdict=verdict,
            credits=130,
            games=130,
            versions=[best, version],
            baseline=best,
            metric="win_rate",
            results=[Result(version, verdict, "+5 points (-7 to +17), from 40% to 45%.", 0.05, -0.07, 0.17)],
            winner=version if verdict == "improved" else None,
            league="Duel",
            requests=[f"xreq_{uuid.uuid4()}" for _ in range(20)],
        )
        best = journal.write(entry, is_now=False).winner or best


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ.update(HOME=scratch, SOFTMAX_CONFIG_DIR=scratch, COGAMES_API_URL="https://platform.invalid")
        Path(".git").mkdir()
        fill(ENTRIES)
        for words in (["--help"], [], ["p:v500"]):
            seconds = []
            for _ in range(RUNS):
                began = time.perf_counter()
                done = subprocess.run(
                    [sys.executable, "-m", "coworld_bundle", "status", *words], capture_output=True, check=True
                )
                seconds.append(time.perf_counter() - began)
            print(
                f"status {' '.join(words)}: {statistics.median(seconds):.2f} s, {len(done.stdout.splitlines())} lines"
            )


if __name__ == "__main__":
    main()
