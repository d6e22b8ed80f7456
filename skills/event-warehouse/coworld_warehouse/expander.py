"""Running a game's expander, the user's own program that re-simulates a replay and prints its trace."""

import errno
import hashlib
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from coworld_shared.blobs import MAX_HELD_BYTES, Blob
from coworld_shared.errors import InputError
from coworld_shared.files import typed_path
from coworld_shared.programs import capped, last_words, run_program
from coworld_warehouse.errors import TraceError

_FULL_DISK_BYTES = 1 << 20


@dataclass(frozen=True)
class Expander:
    path: Path
    sha256: str

    @classmethod
    def find(cls, typed: str | Path) -> Self:
        found = shutil.which(typed_path(str(typed)).absolute()) or shutil.which(typed)
        if found is None:
            why = "is not executable (chmod +x it)" if Path(typed).is_file() else "does not exist"
            raise InputError(f"The expander {typed} {why}. Pass the game's expand_replay program as --expand-replay.")
        with Path(found).open("rb") as stream:
            return cls(Path(found).absolute(), hashlib.file_digest(stream, "sha256").hexdigest())

    def __str__(self) -> str:
        return f"{self.path.name}@{self.sha256[:12]}"

    def run(self, replay: Blob, cadence: int, timeout: float, memory_mb: int) -> bytes:
        """The trace. One that fails its hashes is returned too, since it says where."""
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, "out")
            err = Path(scratch, "err")
            file = replay.path.absolute()
            if replay.member:
                file = Path(scratch, "replay")
                file.write_bytes(replay.stored(MAX_HELD_BYTES))
            snapshots = ["--snapshot-every", str(cadence)] if cadence else []
            command = capped([str(self.path), "--format", "jsonl", *snapshots, str(file)], timeout, memory_mb)
            code = run_program(command, timeout, out, err)
            if code is None:
                raise TraceError(
                    "expander_timeout", f"{self} gave no answer in {timeout:g} s; a damaged replay can do that"
                )
            data = Blob(out).stored()
            # Exit 1 with rows is how a failed hash is reported. Anything else has cut the rows short.
            if not data.strip() or (code and b'"trace_complete"' not in data[-2000:]):
                if shutil.disk_usage(scratch).free < _FULL_DISK_BYTES:
                    raise OSError(errno.ENOSPC, "No room for the trace")
                raise TraceError("expander_failed", f"{self} exited with {code}: {last_words(err)}")
            return data
