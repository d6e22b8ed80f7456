"""The JSON lines that a policy wrote about itself, from its log and its artifact zip. No log is ever held whole."""

import codecs
import json
import zipfile
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import chain

import numpy as np

from coworld_shared.blobs import Blob, compression, open_member, unpacked
from coworld_shared.errors import InputError
from coworld_shared.text import LONGEST_LINE, unwrap_bytes_literal

_TICK_FIELDS = ("tick", "ts", "step")
_NAME_FIELDS = ("event", "kind", "type", "name", "key")
_LONGEST_GAME = 10**8
"""Ticks. A larger `ts` is a wall-clock time."""
_COMPACT = json.JSONEncoder(separators=(",", ":"))

Line = tuple[int | None, str, str]
Row = tuple[int | None, int, str, str]
Log = Iterator[str]
"""In blocks of whole lines."""


def check_logs(files: Sequence[Blob]) -> None:
    """Raise unless all of a seat's files can be read to the end. Rows that are written cannot be taken back."""
    for log in chain.from_iterable(map(_logs, files)):
        for _ in log:
            pass


def telemetry(slot: int, files: Sequence[Blob]) -> Iterator[list[Row]]:
    """One seat's rows, a block at a time. A line that is both printed and saved counts once."""
    taken = array("q")
    for log in chain.from_iterable(map(_logs, files)):
        earlier = _Hashes(taken)
        for block in log:
            rows = []
            for tick, event, value in filter(None, map(_parse, block.split("\n"))):
                if not earlier.remove(hash(value)):
                    taken.append(hash(value))
                    rows.append((tick, slot, event, value))
            yield rows


class _Hashes:
    """A multiset. A `Counter` of millions of lines would take ten times the memory."""

    def __init__(self, hashes: "array[int]") -> None:
        distinct, counts = np.unique(np.asarray(hashes), return_counts=True)
        self._distinct = distinct.data
        self._counts = counts.data

    def remove(self, value: int) -> bool:
        """Whether there was one to remove."""
        place = bisect_left(self._distinct, value)
        if place == len(self._distinct) or self._distinct[place] != value or not self._counts[place]:
            return False
        self._counts[place] -= 1
        return True


def _logs(blob: Blob) -> Iterator[Log]:
    """The file itself, or the logs in it if it is a zip. Read each before asking for the next."""
    with blob.open() as stream:
        if blob.head(2) != b"PK":
            yield _blocks(unpacked(stream, str(blob)), str(blob))
            return
        with zipfile.ZipFile(BytesIO(blob.read()) if compression(blob.stored(4)) else stream) as archive:
            for name in archive.namelist():
                if name.removesuffix(".gz").endswith((".jsonl", ".ndjson", ".log")):
                    source = f"{blob}:{name}"
                    with open_member(archive, name, source) as member:
                        yield _blocks(unpacked(member, source), source)


def _blocks(pieces: Iterator[bytes], source: str) -> Log:
    start = next(pieces, b"")
    if start.startswith((b"b'", b'b"')):
        while len(start) <= LONGEST_LINE and (piece := next(pieces, b"")):
            start += piece
        start = unwrap_bytes_literal(start)
    unfinished = ""
    for text in codecs.iterdecode(chain([start], pieces), json.detect_encoding(start), errors="replace"):
        block, _, unfinished = (unfinished + text.replace("\r", "\n")).rpartition("\n")
        if len(unfinished) > LONGEST_LINE:
            raise InputError(f"{source} has a line of over {LONGEST_LINE >> 20} MB, so it is no log.")
        yield block
    yield unfinished.rstrip("\x1a\0")


def _parse(line: str) -> Line | None:
    """A logger may put a time or a level before the JSON."""
    start = line.find("{")
    if start < 0:
        return None
    try:
        record = json.loads(line[start:])
    except (ValueError, RecursionError):
        return None
    ticks = (record.get(field) for field in _TICK_FIELDS)
    tick = next((value for value in ticks if type(value) is int and 0 <= value < _LONGEST_GAME), None)
    name = next((record[field] for field in _NAME_FIELDS if isinstance(record.get(field), str)), None)
    if name is None and tick is None:
        return None
    return tick, (name or "").encode(errors="replace").decode(), _COMPACT.encode(record)
