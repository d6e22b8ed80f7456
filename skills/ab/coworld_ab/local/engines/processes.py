"""Starting a game's processes so that none outlives its game, or us."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from coworld_shared.errors import InputError

Process = subprocess.Popen[bytes]
Stream = IO[Any] | int


class Supervisor:
    """Commands run in `folder`, each in a process group of its own. Use it with `with`."""

    def __init__(self, folder: Path) -> None:
        if os.name != "posix":
            raise InputError("Local games need Linux or macOS. On Windows, run this in WSL.")
        self._folder = folder
        self._environment = _users_environment(folder)
        _let_children_hear_ctrl_c()
        reaper = [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py"))]
        quiet = subprocess.DEVNULL
        self._reaper = subprocess.Popen(
            reaper, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, bufsize=0, start_new_session=True
        )

    def __enter__(self) -> "Supervisor":
        return self

    def __exit__(self, *failure: object) -> None:
        self._reaper.communicate()

    @property
    def path(self) -> str:
        """Where its commands look for programs."""
        return self._environment.get("PATH", os.defpath)

    @contextlib.contextmanager
    def running(
        self,
        command: str | Sequence[str],
        env: Mapping[str, str],
        stdout: Stream,
        stderr: Stream = subprocess.STDOUT,
        stdin: Stream = subprocess.DEVNULL,
        grace: float = 0,
    ) -> Iterator[Process]:
        """A string is for the shell. With a `grace`, it gets Ctrl-C and so many seconds to clean up before the kill."""
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=self._folder,
            env=self._environment | dict(env),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            bufsize=0,
            start_new_session=True,
        )
        with process:
            self._tell_the_reaper(f"{process.pid} {grace}")
            try:
                yield process
            finally:
                _end(process, grace)
                self._tell_the_reaper(f"{process.pid}")

    def _tell_the_reaper(self, line: str) -> None:
        assert self._reaper.stdin
        with contextlib.suppress(BrokenPipeError):
            self._reaper.stdin.write(f"{line}\n".encode())


def _end(process: Process, grace: float) -> None:
    if grace and process.poll() is None:
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(grace)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def _let_children_hear_ctrl_c() -> None:
    """A shell's background job ignores it, and its children would too. A handler that does nothing is not inherited."""
    is_ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    if is_ignored and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, lambda number, frame: None)


def _users_environment(folder: Path) -> dict[str, str]:
    """`uv run SCRIPT` puts the script's own Python first, which lacks the player's packages.

    There, `python` means that of the nearest `.venv`, or else whichever it meant before.
    """
    no_proxy = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))
    environment = {**os.environ, "PYTHONUNBUFFERED": "1", "no_proxy": no_proxy}
    own = Path(sys.prefix)
    if not own.parent.name.startswith("environments-v"):
        return environment
    environment.pop("VIRTUAL_ENV", None)
    path = [entry for entry in environment.get("PATH", "").split(os.pathsep) if Path(entry) != own / "bin"]
    projects = [str(each / ".venv" / "bin") for each in (folder, *folder.parents) if (each / ".venv").is_dir()]
    return environment | {"PATH": os.pathsep.join([*projects[:1], *path])}
