"""How a cluster's worker learns that nobody waits for its games any more.

Dask cannot end a task that has begun. So the command keeps rewriting a file on the shared storage, and the task stops
when that file is gone, as after Ctrl-C, or no longer changes, as after `kill -9`.
"""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_OF_SILENCE = 20


@contextmanager
def pulse_in(folder: Path) -> Iterator[Path]:
    """A file that the caller must `beat` often."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"pulse-{secrets.token_hex(8)}"
    beat(file)
    try:
        yield file
    finally:
        file.unlink(missing_ok=True)


def beat(file: Path) -> None:
    file.write_text(secrets.token_hex(8), encoding="utf-8")


@contextmanager
def listening(file: Path, stopping: threading.Event) -> Iterator[None]:
    """Sets `stopping` when the pulse ends."""
    threading.Thread(target=_listen, args=(file, stopping), daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


def _listen(file: Path, stopping: threading.Event) -> None:
    last = None
    changed = time.monotonic()
    while time.monotonic() - changed < _SECONDS_OF_SILENCE:
        try:
            now = file.read_bytes()
        except OSError:
            break
        if now != last:
            last = now
            changed = time.monotonic()
        if stopping.wait(_SECONDS_BETWEEN_LOOKS):
            return
    stopping.set()
