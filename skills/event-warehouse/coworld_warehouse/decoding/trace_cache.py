"""The traces that expanders have printed, kept so that a repository pays for each replay once."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coworld_shared.blobs import Blob
from coworld_shared.errors import InputError
from coworld_shared.files import digest, write_file
from coworld_warehouse.decoding.expander import Expander

DISK_LIMIT = 2 << 30
"""Bytes. A Crewrift trace with every tick takes about 300 KB."""


@dataclass(frozen=True)
class KeptTraces:
    """Of one replay, by one expander: a file for each cadence."""

    folder: Path

    @classmethod
    def of(cls, cache: Path, replay: Blob, expander: Expander, arguments: Sequence[str] | None) -> "KeptTraces":
        return cls(cache / digest([replay.sha256(), expander.sha256, arguments], 32))

    @classmethod
    def broken_off(cls, cache: Path, replay: Blob) -> "KeptTraces":
        """Those that stop part way, by any expander. The viewer finds them here without being given one."""
        return cls(cache / digest([replay.sha256(), "broken off"], 32))

    def cadences(self) -> list[int]:
        names = (file.name.partition(".")[0] for file in self.folder.glob("*.zst"))
        return [int(name) for name in names if name.isdecimal()]

    def read(self, cadence: int) -> bytes | None:
        """None also for one that is damaged."""
        try:
            os.utime(self._file(cadence))
            return Blob(self._file(cadence)).read() or None
        except (OSError, InputError):
            return None

    def keep(self, cadence: int, trace: bytes) -> None:
        import pyarrow as pa

        with contextlib.suppress(OSError):  # a cluster's worker may not be able to write here
            write_file(self._file(cadence), pa.compress(trace, "zstd", asbytes=True))

    def forget(self) -> None:
        for cadence in self.cadences():
            with contextlib.suppress(OSError):
                self._file(cadence).unlink()

    def _file(self, cadence: int) -> Path:
        return self.folder / f"{cadence}.zst"


def trim(cache: Path, limit: int = DISK_LIMIT) -> None:
    """Delete the traces that were used longest ago, until the rest fit. Another command may be doing the same."""
    files = {}
    for file in cache.glob("*/*"):
        with contextlib.suppress(OSError):
            files[file] = file.stat()
    size = 0
    for file in sorted(files, key=lambda file: -files[file].st_mtime_ns):
        size += files[file].st_size
        if size > limit:
            with contextlib.suppress(OSError):
                file.unlink()
                file.parent.rmdir()
