"""Paid runs through all that can go wrong with money, judged by the sandbox's books.

./run python benchmarks/money.py [RUNS]
"""

import contextlib
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import hostile_platform
import upheavals


def _in_scratch(seed: int) -> tuple[list[str], Counter[str]]:
    """One run in three meets a hostile platform, and the others meet git, moved folders and hidden costs."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["HOME"] = scratch
        books = (upheavals.trial if seed % 3 else hostile_platform.trial)(seed, Path(scratch))
    return books.faults, books.events


def main() -> None:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    met = Counter[str]()
    failed = 0
    with ProcessPoolExecutor() as pool:
        for seed, (faults, events) in enumerate(pool.map(_in_scratch, range(runs))):
            met += events
            failed += bool(faults)
            if faults:
                print(f"seed {seed}: {'; '.join(dict.fromkeys(faults))}", flush=True)
    del met["calm"]
    print(f"{failed} of {runs} runs failed. They met: {dict(met.most_common())}")


if __name__ == "__main__":
    main()
