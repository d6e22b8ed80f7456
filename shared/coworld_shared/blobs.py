"""A file's bytes, wherever they sit and however they are compressed. Suffixes lie, so only the bytes are asked."""

import io
import os
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from coworld_shared.errors import InputError

MAX_DECOMPRESSED_BYTES = 1 << 30
_ZSTD = b"\x28\xb5\x2f\xfd"


@dataclass(frozen=True, slots=True)
class Blob:
    """A file, or one member of a zip."""

    path: Path
    member: str | None = None
    name: str = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.member.rpartition("/")[2] if self.member else self.path.name)

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)

    def stored(self, limit: int = MAX_DECOMPRESSED_BYTES) -> bytes:
        """Up to `limit` bytes, as they are stored."""
        try:
            if self.member is None:
                with io.FileIO(self.path) as stream:
                    return stream.readall() if os.fstat(stream.fileno()).st_size <= limit else stream.read(limit)
            with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as member:
                return member.read(limit)
        except (OSError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"Cannot read {self}: {getattr(error, 'strerror', None) or error}.") from error

    def read(self) -> bytes:
        """The whole content, decompressed."""
        return decompress(self.stored(), str(self))

    def head(self, size: int = 1024) -> bytes:
        """The start of the content, decompressed; empty if there is no readable start."""
        try:
            data = self.stored(4096)
            if compression(data) == "zstd":
                data = self.stored(1 << 18)  # zstd gives nothing until it has a whole block
            return _inflate(data, size)[0][:size]
        except (InputError, OSError, zlib.error):
            return b""


def compression(data: bytes) -> str | None:
    if data.startswith(b"\x1f\x8b"):
        return "gzip"
    if data.startswith(_ZSTD):
        return "zstd"
    if len(data) > 1 and data[0] == 0x78 and int.from_bytes(data[:2], "big") % 31 == 0 and not data[1] & 0x20:
        return "zlib"
    return None


def decompress(data: bytes, source: str) -> bytes:
    try:
        content, ended = _inflate(data, MAX_DECOMPRESSED_BYTES + 1)
    except (OSError, zlib.error) as error:
        raise InputError(f"{source} is damaged {compression(data)} data. Download it again.") from error
    if len(content) > MAX_DECOMPRESSED_BYTES:
        raise InputError(f"{source} unpacks to over {MAX_DECOMPRESSED_BYTES >> 20} MB, more than any episode file.")
    if not ended:
        raise InputError(f"{source} is {compression(data)} data that was cut short. Download it again.")
    return content


def _inflate(data: bytes, limit: int) -> tuple[bytes, bool]:
    """Up to `limit` decompressed bytes, and whether the stream reached its proper end."""
    kind = compression(data)
    if kind is None:
        return data, True
    parts: list[bytes] = []
    if kind == "zstd":
        import pyarrow as pa

        stream = pa.CompressedInputStream(pa.PythonFile(io.BytesIO(data), "r"), "zstd")
        while limit > 0 and (part := stream.read(min(limit, 1 << 22))):
            parts.append(part)
            limit -= len(part)
        return b"".join(parts), True
    ended = False
    while limit > 0 and compression(data) == kind:  # gzip files may be several streams end to end
        inflater = zlib.decompressobj(wbits=47)
        parts.append(inflater.decompress(data, limit))
        limit -= len(parts[-1])
        data = inflater.unused_data
        ended = inflater.eof
    return b"".join(parts), ended
