"""The JSON lines that a policy wrote about itself, from its log, its artifact zip and its annotations."""

import json
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coworld_shared.blobs import Blob
from coworld_shared.episodes.logs import logs_in
from coworld_shared.failures import Redactor
from coworld_shared.games.results import is_number
from coworld_shared.platform.models import Json

_TICK_FIELDS = ("tick", "ts", "step")
_NAME_FIELDS = ("event", "kind", "type", "name", "key")
_LONGEST_GAME = 10**8
"""Ticks. A larger `ts` is a wall-clock time."""
_COMPACT = json.JSONEncoder(separators=(",", ":"))
_SORTED = json.JSONEncoder(separators=(",", ":"), sort_keys=True)

Line = tuple[int | None, str, str]
Row = tuple[int | None, int, str, str]


def telemetry(slot: int, files: Sequence[Blob], redactor: Redactor) -> Iterator[list[Row]]:
    """One seat's rows, a block at a time. A line that is both printed and saved counts once."""
    taken = array("q")
    for log in chain.from_iterable(map(logs_in, files)):
        earlier = _Hashes(taken)
        for block in log.blocks:
            rows = []
            for tick, event, value in _lines(block, slot, redactor):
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


def _lines(block: str, slot: int, redactor: Redactor) -> Iterator[Line]:
    """A logger may put a time or a level before the JSON."""
    lines = [line[line.index("{") :] for line in block.split("\n") if "{" in line]
    suspects = pc.match_substring_regex(pa.array(lines, pa.string()), redactor.signs, ignore_case=True)
    for line, is_suspect in zip(lines, suspects.to_pylist(), strict=True):
        try:
            record = json.loads(line)
            if is_suspect:
                record = redactor.redact_json(record)
        except (ValueError, RecursionError):
            continue
        parsed = _annotation(record, slot) if _is_annotation(record) else _event(record)
        if parsed:
            yield parsed


def _event(record: Json) -> Line | None:
    ticks = (record.get(field) for field in _TICK_FIELDS)
    tick = next((value for value in ticks if type(value) is int and 0 <= value < _LONGEST_GAME), None)
    name = next((record[field] for field in _NAME_FIELDS if isinstance(record.get(field), str)), None)
    if name is None and tick is None:
        return None
    return tick, storable(name or ""), _COMPACT.encode(record)


def _is_annotation(record: Json) -> bool:
    return isinstance(record.get("function"), str) and "args" in record and is_number(record.get("time"))


def _annotation(record: dict[str, Any], slot: int) -> Line | None:
    """What the platform adds or respells is undone, so that a printed copy of the annotation is the same line."""
    if record.pop("participant_slot", slot) != slot:
        return None
    record.pop("seq", None)
    record.setdefault("schema_version", 1)
    for field in ("time", "end_time"):
        if isinstance(record.get(field), float) and record[field].is_integer():
            record[field] = int(record[field])
    tick = int(record["time"]) if 0 <= record["time"] < _LONGEST_GAME else None
    return tick, storable(record["function"]), _SORTED.encode(record)


def storable(name: str) -> str:
    return name.encode(errors="replace").decode()
