"""Progress on standard error: a bar on a terminal, an occasional plain line anywhere else."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from coworld_shared.terminal import printable

Advance = Callable[[int, int], None]
"""Called with how many are done and how many there are."""

_SECONDS_BETWEEN_LINES = 10
_SHOWING = threading.Lock()


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def silent(done: int, total: int) -> None:
    """The `Advance` of a caller that shows no progress."""


@contextmanager
def progress(label: str) -> Iterator[Advance]:
    """Only the outermost is shown: a run builds its warehouse again and again."""
    if _SHOWING.locked():
        yield silent
        return
    with _SHOWING, _bar(label) if sys.stderr.isatty() else nullcontext(_plain_lines(label)) as advance:
        yield advance


@contextmanager
def _bar(label: str) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, speed_estimate_period=600) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _plain_lines(label: str) -> Advance:
    last_time = time.monotonic()
    last_done = -1

    def advance(done: int, total: int) -> None:
        nonlocal last_time, last_done
        if done != last_done and time.monotonic() - last_time >= _SECONDS_BETWEEN_LINES:
            last_time = time.monotonic()
            last_done = done
            note(f"{label}: {done:,} of {total:,}")

    return advance
