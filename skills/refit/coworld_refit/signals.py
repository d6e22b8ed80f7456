"""Ending tidily while a program of the user's is running."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def tidy_on_terminate() -> Iterator[None]:
    """Let `kill` and a closed terminal unwind like Ctrl-C, so that programs are stopped and scratch files removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    taken = [ending for ending in endings if signal.getsignal(ending) == signal.SIG_DFL]  # `nohup` still holds
    for ending in taken:
        signal.signal(ending, signal.default_int_handler)
    try:
        yield
    finally:
        for ending in taken:
            signal.signal(ending, signal.SIG_DFL)
