"""The user's own program plays many games. It reads one JSON line for each, and answers with the game's folder."""

import json
import os
import select
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from typing import IO

from coworld_ab.local.engines.processes import Process, Supervisor
from coworld_ab.local.engines.table import GAME_LOG, Failure, Patience, Table, declared_failure
from coworld_ab.local.play_file import Player

_POLL_SECONDS = 0.1
_SECONDS_TO_LEAVE = 2
_LONGEST_LOG = 1 << 20


class Batch:
    """It is started at the first game, and again after one in which it died or hung."""

    def __init__(self, command: str, supervisor: Supervisor, patience: Patience) -> None:
        self._command = command
        self._supervisor = supervisor
        self._patience = patience
        self._stack = ExitStack()
        self._process: Process | None = None
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 (`close` closes it)

    def play(self, table: Table) -> Failure | None:
        failure = self._ask(self._started(), table)
        if failure:
            self._stop()
        elif not table.has_results:
            failure = Failure("game_error", "The batch program answered, and wrote no results.json.")
        self._move_the_output(table)
        return (declared_failure(table) or failure) if failure else None

    def close(self) -> None:
        process = self._process
        if process and process.stdin and not self._patience.stopping.is_set():
            process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_LEAVE)
        self._stop()
        self._output.close()

    def _started(self) -> Process:
        if self._process and self._process.poll() is not None:
            self._stop()
        if self._process is None:
            running = self._supervisor.running(self._command, {}, subprocess.PIPE, self._output, subprocess.PIPE)
            self._process = self._stack.enter_context(running)
        return self._process

    def _stop(self) -> None:
        self._stack.close()
        self._process = None

    def _ask(self, process: Process, table: Table) -> Failure | None:
        assert process.stdin
        assert process.stdout
        began = time.monotonic()
        game = {
            "out": str(table.out),
            "seed": table.seed,
            "config": table.config,
            "seats": list(map(_seat, table.seats)),
        }
        unsent = _send(f"{json.dumps(game)}\n".encode(), process.stdin)
        answer = os.fsencode(table.out)
        unread = b""
        while True:
            hang = self._patience.hang(began)
            if hang:
                return hang
            has_ended = process.poll() is not None  # a child of its own may still hold its output open
            can_read, can_write, _ = select.select([process.stdout], [process.stdin] * bool(unsent), [], _POLL_SECONDS)
            if can_write:
                unsent = _send(unsent, process.stdin)
            if not (can_read or has_ended):
                continue
            printed = process.stdout.read(1 << 16) if can_read else b""
            if not printed:
                self._output.write(unread)
                return _death(process)
            *lines, unread = (unread + printed).split(b"\n")
            chatter = [line + b"\n" for line in lines if line.strip() != answer]
            self._output.writelines(chatter)
            if len(chatter) < len(lines):
                return None

    def _move_the_output(self, table: Table) -> None:
        """The end of whatever else the program printed during this game becomes the game's log."""
        size = self._output.seek(0, os.SEEK_END)
        if size:
            self._output.seek(max(0, size - _LONGEST_LOG))
            with table.log(GAME_LOG).open("ab") as log:
                log.write(self._output.read())
            self._output.truncate(0)


def _send(data: bytes, pipe: IO[bytes]) -> bytes:
    """Gives what did not fit. It never waits, since a program that does not read must still run out of time."""
    os.set_blocking(pipe.fileno(), False)
    try:
        return data[pipe.write(data) or 0 :]
    except BrokenPipeError:
        return b""


def _seat(player: Player) -> dict[str, object]:
    given = {"run": player.run, "image": player.image, "file": player.file and str(player.file)}
    return {"name": player.name, "env": dict(player.env)} | {key: value for key, value in given.items() if value}


def _death(process: Process) -> Failure:
    with suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_LEAVE)
    return Failure("game_error", f"The batch program ended, with exit code {process.returncode}, before it answered.")
