"""Running a game's expander, the user's own program that re-simulates a replay and prints its trace."""

import errno
import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from coworld_shared.blobs import MAX_HELD_BYTES, Blob
from coworld_shared.errors import InputError
from coworld_shared.failures import redact
from coworld_shared.files import typed_path
from coworld_shared.games.game import Game
from coworld_shared.programs import capped, last_words, run_program
from coworld_warehouse.decoding.errors import TraceError

INSTALLED_FOR = "crewrift"
_FULL_DISK_BYTES = 1 << 20
_VARIABLE = "CREWRIFT_EXPAND_REPLAY"
_ON_THE_PATH = "crewrift-expand-replay"
_REPLAY = "{replay}"
_CADENCE = "{cadence}"


@dataclass(frozen=True)
class Output:
    trace: bytes
    said: str
    """The end of each stream, for a message."""


@dataclass(frozen=True)
class Expander:
    path: Path
    sha256: str
    game: str | None = None
    """Set for one that nobody named. It serves only this game, and only where no trace is at hand."""

    @classmethod
    def find(cls, typed: str | Path, fix: str = "Pass the game's own program as --expand-replay.") -> Self:
        found = shutil.which(typed_path(str(typed)).absolute()) or shutil.which(typed)
        if found is None:
            why = "is not executable (chmod +x it)" if Path(typed).is_file() else "does not exist"
            raise InputError(f"The expander {typed} {why}. {fix}")
        with Path(found).open("rb") as stream:
            return cls(Path(found).absolute(), hashlib.file_digest(stream, "sha256").hexdigest())

    @classmethod
    def installed(cls) -> Self | None:
        """Crewrift's, where that game's own tools look for it."""
        program = os.environ.get(_VARIABLE, "").strip() or shutil.which(_ON_THE_PATH)
        if not program:
            return None
        return replace(cls.find(program, f"Correct {_VARIABLE}, or unset it."), game=INSTALLED_FOR)

    def __str__(self) -> str:
        return f"{self.path.name}@{self.sha256[:12]}"

    def run(
        self, replay: Blob, cadence: int, timeout: float, memory_mb: int, described: Sequence[str] | None = None
    ) -> Output:
        """A trace that fails its hashes is returned too, since it says where. `described` is from a game.toml."""
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "out")
            err = Path(scratch, "err")
            file = replay.path.absolute()
            if replay.member:
                file = Path(scratch, "replay")
                file.write_bytes(replay.stored(MAX_HELD_BYTES))
            command = capped([str(self.path), *_arguments(described, file, cadence)], timeout, memory_mb)
            code = run_program(command, timeout, out, err)
            said = _what_it_said(out, err)
            if code is None:
                why = f"{self} gave no answer in {timeout:g} s; a damaged replay can do that. {said}"
                raise TraceError("expander_timeout", why)
            data = Blob(out).stored()
            # Exit 1 with rows is how a failed hash is reported. Anything else has cut the rows short.
            if not data.strip() or (code and b'"trace_complete"' not in data[-2000:]):
                if shutil.disk_usage(scratch).free < _FULL_DISK_BYTES:
                    raise OSError(errno.ENOSPC, "No room for the trace")
                raise TraceError("expander_failed", f"{self} exited with {code}. {said}{_hint(said)}")
            return Output(data, said)


def described_arguments(game: Game) -> Sequence[str] | None:
    arguments: Sequence[str] | None = game.stated.get("events", {}).get("arguments")
    return arguments


def _arguments(described: Sequence[str] | None, replay: Path, cadence: int) -> list[str]:
    if described is None:
        snapshots = ["--snapshot-every", str(cadence)] if cadence else []
        return ["--format", "jsonl", *snapshots, str(replay)]
    words = list(described)
    if not any(_REPLAY in word for word in words):
        words.append(_REPLAY)
    return [word.replace(_CADENCE, str(cadence)).replace(_REPLAY, str(replay)) for word in words]


def _what_it_said(out: Path, err: Path) -> str:
    """Some programs print their errors on standard output."""
    streams = {"Its errors": err, "Its output": out}
    ends = [f"{name}: {last_words(file)}" for name, file in streams.items() if file.stat().st_size]
    return redact(" | ".join(ends)) or "It printed nothing."


def _hint(said: str) -> str:
    if "No such file or directory" not in said:
        return ""
    return (
        " An expander may read the game's files from the checkout that it was built in. "
        "If that was moved or deleted, put it back, or build the expander again."
    )
