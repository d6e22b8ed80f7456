"""A file's bytes, wherever they sit and however they are compressed. Suffixes lie, so only the bytes are asked."""

import hashlib
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from coworld_shared.errors import InputError

MAX_HELD_BYTES = 256 << 20
"""For a file that is read whole, such as a replay or a trace. The largest that we have seen has 29 MB."""
MAX_UNPACKED_BYTES = 512 << 20
"""For a compressed file that is read in pieces: a log, or a download."""
MAX_OUTPUT_BYTES = 1 << 30
"""For what a program of the user's prints."""
_PIECE = 1 << 20
_ZSTD = b"\x28\xb5\x2f\xfd"
_UNREADABLE = (OSError, KeyError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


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

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes as they are stored."""
        with _reading(str(self)):
            if self.member is None:
                with io.FileIO(self.path) as stream:
                    yield stream
            else:
                with zipfile.ZipFile(self.path) as archive, open_member(archive, self.member, str(self)) as member:
                    yield member

    def stored(self, limit: int = MAX_OUTPUT_BYTES) -> bytes:
        """Up to `limit` bytes, as they are stored."""
        with self.open() as stream:
            is_short = self.member is None and os.fstat(stream.fileno()).st_size <= limit
            return stream.read() if is_short else stream.read(limit)

    def sha256(self) -> str:
        """Of the bytes as they are stored."""
        digest = hashlib.sha256()
        with self.open() as stream:
            for piece in _pieces(stream):
                digest.update(piece)
        return digest.hexdigest()

    def read(self) -> bytes:
        """The whole content, decompressed."""
        content = io.BytesIO()
        with self.open() as stream:
            content.writelines(_within(MAX_HELD_BYTES, unpacked(stream, str(self)), str(self)))
        return content.getvalue()

    def head(self, size: int = 1024) -> bytes:
        """The start of the content, decompressed; empty if there is no readable start."""
        try:
            with self.open() as stream:
                return next(unpacked(stream, str(self), max(size, 4096)), b"")[:size]
        except InputError:
            return b""


def compression(data: bytes) -> str | None:
    if data.startswith(b"\x1f\x8b"):
        return "gzip"
    if data.startswith(_ZSTD):
        return "zstd"
    if len(data) > 1 and data[0] == 0x78 and int.from_bytes(data[:2], "big") % 31 == 0 and not data[1] & 0x20:
        return "zlib"
    return None


def open_member(archive: zipfile.ZipFile, name: str, source: str) -> IO[bytes]:
    """A member never gives more than the size that it declares, but only deflate is unpacked a piece at a time."""
    info = archive.getinfo(name)
    limits = {zipfile.ZIP_STORED: info.file_size, zipfile.ZIP_DEFLATED: MAX_UNPACKED_BYTES}
    limit = limits.get(info.compress_type, MAX_HELD_BYTES)
    if info.file_size > limit:
        raise _too_large(source, limit)
    return archive.open(info)


def unpacked(stream: IO[bytes], source: str, size: int = _PIECE) -> Iterator[bytes]:
    """The content of `stream`, decompressed, in pieces of up to `size` bytes."""
    with _reading(source):
        kind = compression(stream.read(4))
        stream.seek(0)
        if kind is None:
            yield from _pieces(stream, size)
            return
        pieces = _unzstd(stream, size) if kind == "zstd" else _inflated(stream, size)
        try:
            yield from _within(MAX_UNPACKED_BYTES, pieces, source)
        except EOFError as error:
            raise InputError(f"{source} is {kind} data that was cut short. Download it again.") from error
        except (OSError, zlib.error) as error:
            raise InputError(f"{source} is damaged {kind} data. Download it again.") from error


def _pieces(stream: IO[bytes], size: int = _PIECE) -> Iterator[bytes]:
    return iter(partial(stream.read, size), b"")


def _unzstd(stream: IO[bytes], size: int) -> Iterator[bytes]:
    import pyarrow as pa

    return _pieces(pa.CompressedInputStream(pa.PythonFile(stream, "r"), "zstd"), size)


def _inflated(stream: IO[bytes], size: int) -> Iterator[bytes]:
    """Of zlib, or of gzip, which may be several streams end to end."""
    data = stream.read(size)
    kind = compression(data)
    while compression(data) == kind:
        inflater = zlib.decompressobj(wbits=47)
        while not inflater.eof:
            data = data or stream.read(size)
            piece = inflater.decompress(data, size)
            if piece:
                yield piece
            elif not data:
                raise EOFError
            data = inflater.unconsumed_tail
        data = inflater.unused_data + stream.read(4)


def _within(limit: int, pieces: Iterable[bytes], source: str) -> Iterator[bytes]:
    size = 0
    for piece in pieces:
        size += len(piece)
        if size > limit:
            raise _too_large(source, limit)
        yield piece


def _too_large(source: str, limit: int) -> InputError:
    return InputError(f"{source} unpacks to over {limit >> 20} MB, more than any episode file.")


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise InputError(f"Cannot read {source}: {getattr(error, 'strerror', None) or error}.") from error
