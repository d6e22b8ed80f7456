"""Running a program of the user's, so that it cannot hang us, fill the disk or outlive its time."""

import contextlib
import math
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from coworld_shared.blobs import MAX_OUTPUT_BYTES


def run_program(
    command: str | Sequence[str],
    timeout: float,
    out: Path,
    err: Path | None = None,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    inherit: Sequence[int] = (),
) -> int | None:
    """The exit code, or None if the time ran out. A string is for the shell. With no `err`, both go to `out`."""
    with out.open("wb") as stdout, err.open("wb") if err else contextlib.nullcontext(stdout) as stderr:
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env=env,
            pass_fds=inherit,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if os.name == "posix":  # it may be a wrapper script, so its children go too
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


def capped(command: Sequence[str], timeout: float, memory_mb: int | None = None) -> list[str]:
    """`command` with caps on memory and output, and one on CPU time that ends it even if we are killed first."""
    if os.name != "posix":
        return list(command)
    caps = {"-t": 4 * math.ceil(timeout) + 5, "-f": MAX_OUTPUT_BYTES // 512}
    if memory_mb:
        caps["-d"] = memory_mb * 1024
    script = "".join(f"ulimit {flag} {value} 2>/dev/null; " for flag, value in caps.items())
    return ["/bin/sh", "-c", f'{script}exec "$@"', "sh", *command]


def last_words(log: Path, most: int = 300) -> str:
    """The end of what a program printed, on one line."""
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - 16 * most))
        return " ".join(stream.read().decode(errors="replace").split())[-most:] or "it said nothing"
