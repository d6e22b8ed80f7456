"""The JSON lines that a policy wrote about itself, from its log and its artifact zip."""

import json
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from io import BytesIO
from typing import Any

from coworld_shared.blobs import MAX_DECOMPRESSED_BYTES, Blob, decompress
from coworld_shared.errors import InputError
from coworld_shared.text import decode_output, unwrap_bytes_literal

_TICK_FIELDS = ("tick", "ts", "step")
_NAME_FIELDS = ("event", "kind", "type", "name", "key")
_LONGEST_GAME = 10**8
"""Ticks. A larger `ts` is a wall-clock time."""

Line = tuple[int | None, str, str]


def telemetry(seat_files: Iterable[tuple[int, Blob]]) -> dict[str, list[tuple[Any, ...]]]:
    """A line that is both printed and saved counts once. A seat with a damaged file is left unmeasured."""
    lines: dict[int, Counter[Line]] = defaultdict(Counter)
    damaged = set()
    for slot, blob in seat_files:
        try:
            for text in _texts(blob):
                lines[slot] |= Counter(filter(None, map(_parse, text.split("\n"))))
        except (InputError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
            damaged.add(slot)
    whole = {slot: found for slot, found in sorted(lines.items()) if slot not in damaged}
    return {
        "telemetry": [(ts, slot, event, line) for slot, found in whole.items() for ts, event, line in found.elements()],
        "telemetry_seats": [(slot, found.total()) for slot, found in whole.items()],
    }


def _texts(blob: Blob) -> Iterator[str]:
    data = blob.read()
    if not data.startswith(b"PK"):
        yield decode_output(unwrap_bytes_literal(data))
        return
    with zipfile.ZipFile(BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_DECOMPRESSED_BYTES:
            raise InputError(f"{blob} unpacks to more than any episode file.")
        for name in archive.namelist():
            if name.removesuffix(".gz").endswith((".jsonl", ".ndjson", ".log")):
                yield decode_output(decompress(archive.read(name), name))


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
    return tick, (name or "").encode(errors="replace").decode(), json.dumps(record, separators=(",", ":"))
