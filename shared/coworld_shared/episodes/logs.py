"""The text of a seat's files, a block at a time. No log is ever held whole."""

import codecs
import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from coworld_shared.blobs import Blob, compression, open_member, unpacked
from coworld_shared.errors import InputError
from coworld_shared.text import LONGEST_LINE, unwrap_bytes_literal

_OF_RECORDS = (".jsonl", ".ndjson")


@dataclass(frozen=True)
class Log:
    name: str
    """The file's, followed by the member's if it is in a zip."""
    blocks: Iterator[str]
    """Each is one or more whole lines, without the last line's end."""

    @property
    def is_printed(self) -> bool:
        """It is what the policy printed, and not a file of JSON records."""
        return not self.name.removesuffix(".gz").endswith(_OF_RECORDS)


def logs_in(blob: Blob) -> Iterator[Log]:
    """The file itself, or the logs in it if it is a zip. Read each before asking for the next."""
    with blob.open() as stream:
        if blob.head(2) != b"PK":
            yield Log(blob.name, text_blocks(unpacked(stream, str(blob)), str(blob)))
            return
        with zipfile.ZipFile(io.BytesIO(blob.read()) if compression(blob.stored(4)) else stream) as archive:
            for name in archive.namelist():
                if name.removesuffix(".gz").endswith((*_OF_RECORDS, ".log")):
                    source = f"{blob}:{name}"
                    with open_member(archive, name, source) as member:
                        yield Log(f"{blob.name}:{name}", text_blocks(unpacked(member, source), source))


def end_of(blob: Blob, size: int) -> str | None:
    """The text of a file's last `size` bytes. None unless it is plain UTF-8, which alone can be read from its end."""
    if blob.member:
        return None
    with blob.open() as stream:
        head = stream.read(4)
        if compression(head) or head.startswith((b"PK", b"b'", b'b"')) or json.detect_encoding(head) != "utf-8":
            return None
        start = max(0, stream.seek(0, io.SEEK_END) - size)
        stream.seek(start)
        text = stream.read(size).decode(errors="replace")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.partition("\n")[2] if start else text


def text_blocks(pieces: Iterator[bytes], source: str) -> Iterator[str]:
    start = next(pieces, b"")
    if start.startswith((b"b'", b'b"')):
        while len(start) <= LONGEST_LINE and (piece := next(pieces, b"")):
            start += piece
        start = unwrap_bytes_literal(start)
    characters = codecs.getincrementaldecoder(json.detect_encoding(start))(errors="replace")
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    unfinished = ""
    for piece in chain([start], pieces):
        block, line_end, unfinished = (unfinished + decoder.decode(piece)).rpartition("\n")
        if len(unfinished) > LONGEST_LINE:
            raise InputError(f"{source} has a line of over {LONGEST_LINE >> 20} MB, so it is no log.")
        if line_end:
            yield block
    yield (unfinished + decoder.decode(b"", final=True)).rstrip("\x1a\0\n")
