"""A small program that ends our games' processes if we are killed, even by `kill -9`.

It reads lines of `PID GRACE` for each process that starts, and `PID` for each that has ended. Its input closes when
we die, however we die. It imports nothing of ours, so that it starts at once.
"""

import contextlib
import os
import signal
import sys
import time


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def main() -> None:
    running: dict[int, float] = {}
    for line in sys.stdin:
        number, _, seconds = line.strip().partition(" ")
        if seconds:
            running[int(number)] = float(seconds)
        else:
            running.pop(int(number), None)
    began = time.monotonic()
    for pid in (pid for pid, grace in running.items() if grace):
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGINT)
    for pid, grace in sorted(running.items(), key=lambda entry: entry[1]):
        while is_alive(pid) and time.monotonic() - began < grace:
            time.sleep(0.1)
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
