"""Splitting a Crewrift trace into columns.

Snapshots are nine tenths of a trace, and a JSON parser would spend most of a build on them. The expander always prints
a snapshot's fields in one order, so each can be cut out by the position of its colon. The numbers that change every
tick are cast in bulk; the text between them has few distinct values, and each of those is parsed once. A trace laid
out in any other way takes the slow road, and gives the same columns.
"""

import json
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from coworld_shared.errors import MALFORMED
from coworld_warehouse.decoding.errors import TraceError
from coworld_warehouse.decoding.rows import Rows, read_rows

Ints = NDArray[np.int32]

STATE_KEY = "player_state"
# What comes before each colon of a snapshot's line.
_LAYOUT = (
    *("ts", "player", "key", "value", "schema_version", "source", "confidence", "phase", "label", "role", "alive"),
    *("connected", "x", "y", "vel_x", "vel_y", "room", "inside_room", "active_task", "task_progress"),
    *("assigned_tasks", "kill_cooldown", "vent_cooldown", "button_calls_used", "reward"),
)
_BULK = ("x", "y", "vel_x", "vel_y", "task_progress", "kill_cooldown")
_PIECES = (
    ("schema_version", "connected"),
    ("room", "active_task"),
    ("assigned_tasks", "assigned_tasks"),
    ("vent_cooldown", "reward"),
)
_NUMBERS = (*_BULK, "active_task", "vent_cooldown", "button_calls_used", "reward")
_FLAGS = ("alive", "connected", "inside_room")
_WORDS = ("phase", "room")


@dataclass(frozen=True)
class Words:
    """A text column, as an index into its distinct values for each row."""

    codes: Ints
    values: list[str]

    def __getitem__(self, rows: Any) -> "Words":
        return Words(self.codes[rows], self.values)

    def equals(self, value: str) -> NDArray[np.bool_]:
        return np.array([known == value for known in self.values], dtype=bool)[self.codes]

    def to_arrow(self) -> pa.Array:
        return pa.DictionaryArray.from_arrays(self.codes, pa.array(self.values, pa.string()), safe=False)


States = dict[str, Any]
"""Columns of equal length: `Words` for text, arrays otherwise."""


def split_trace(data: bytes) -> tuple[Rows, States]:
    """The snapshots of players as typed columns, and every other row as it was printed."""
    try:
        return _cut(data)
    except (*MALFORMED, pa.ArrowException):
        rows = read_rows(data)
    try:
        is_state = pc.equal(rows.key, STATE_KEY).to_numpy(zero_copy_only=False)
        states = rows[is_state]
        snapshots = [json.loads(value) for value in states.value.to_pylist()]
        columns = _columns([(snapshots, np.arange(len(snapshots), dtype=np.int32))], {})
        return rows[~is_state], {"ts": states.ts.astype(np.int32), "slot": states.slot} | columns
    except MALFORMED as error:
        raise TraceError("unreadable_trace", f"a {STATE_KEY} row is malformed ({error!r})") from error


def _cut(data: bytes) -> tuple[Rows, States]:
    octets, buffer = np.frombuffer(data, np.uint8), pa.py_buffer(data)

    def texts(starts: NDArray[Any], ends: NDArray[Any]) -> pa.Array:
        offsets = np.empty(2 * starts.size, np.int32)
        offsets[0::2], offsets[1::2] = starts.ravel(), ends.ravel()
        if (offsets[1:] < offsets[:-1]).any():
            raise ValueError("a field is out of place")
        spans = pa.Array.from_buffers(pa.string(), max(0, len(offsets) - 1), [None, pa.py_buffer(offsets), buffer])
        return pc.take(spans, np.arange(0, len(offsets), 2, dtype=np.int32), boundscheck=False)

    def numbers(colons: NDArray[Any], names: tuple[str, ...]) -> Ints:
        at = [_LAYOUT.index(name) for name in names]
        next_key = np.array([len(_LAYOUT[n + 1]) + 3 for n in at], np.int32)
        cut = texts(colons[:, at] + 1, colons[:, [n + 1 for n in at]] - next_key)
        return np.asarray(cut.cast(pa.int32()).to_numpy()).reshape(-1, len(names))

    ends, colons = _positions(octets, b"\n"), _positions(octets, b":")
    if not re.match(rb'\{"ts":\d+,"player":', data) or not data.endswith(b"\n") or (octets[ends - 1] != ord("}")).any():
        raise ValueError("not the expander's own layout")
    first = np.concatenate([[0], np.searchsorted(colons, ends)])
    heads = colons[first[:-1, None] + np.arange(4)]
    ts, slot = numbers(heads, ("ts", "player")).T
    keys = texts(heads[:, 2] - 5, heads[:, 3]).dictionary_encode()
    names = [re.findall(r'\A"key":"(\w+)","value"\Z', text)[0] for text in keys.dictionary.to_pylist()]
    key = Words(keys.indices.to_numpy(), names)
    is_state = key.equals(STATE_KEY)
    others, lines = np.flatnonzero(~is_state), np.flatnonzero(is_state)
    values = texts(heads[others, 3] + 1, ends[others] - 1)
    values.validate(full=True)
    rows = Rows(ts[others].astype(np.int64), slot[others], key[others].to_arrow().cast(pa.string()), values)
    if (np.diff(first)[lines] != len(_LAYOUT)).any():
        raise ValueError("a snapshot has other fields, or a name with a colon")
    if len(lines) and list(json.loads(data[heads[lines[0], 3] + 1 : ends[lines[0]] - 1])) != list(_LAYOUT[4:]):
        raise ValueError("a snapshot's fields are in another order")
    at = np.lib.stride_tricks.sliding_window_view(colons, len(_LAYOUT))[first[lines]]
    pieces = []
    for head, tail in _PIECES:
        after = _LAYOUT.index(tail) + 1
        end = at[:, after] - len(_LAYOUT[after]) - 3 if after < len(_LAYOUT) else ends[lines] - 2
        encoded = texts(at[:, _LAYOUT.index(head)] - len(head) - 2, end).dictionary_encode()
        distinct = json.loads("[" + ",".join(f"{{{text}}}" for text in encoded.dictionary.to_pylist()) + "]")
        pieces.append((distinct, encoded.indices.to_numpy()))
    bulk = dict(zip(_BULK, numbers(at, _BULK).T, strict=True))
    return rows, {"ts": ts[lines], "slot": slot[lines]} | _columns(pieces, bulk)


def _positions(octets: NDArray[np.uint8], mark: bytes) -> Ints:
    """Found a cache-sized block at a time, which is twice as fast on a large trace."""
    edges = [*range(0, len(octets), 1 << 18), len(octets)]
    found = [np.flatnonzero(octets[start:end] == mark[0]).astype(np.int32) + start for start, end in pairwise(edges)]
    return np.concatenate(found)


def _columns(pieces: list[tuple[list[dict[str, Any]], Ints]], columns: States) -> States:
    """Each piece is the distinct values of some fields, and which of them each row has. `rest` keeps what is left."""
    rest = Words(np.zeros(len(pieces[0][1]), np.int32), [""])
    for distinct, codes in pieces:
        for name in (*_NUMBERS, *_FLAGS, *_WORDS):
            if name not in columns and (not distinct or name in distinct[0]):
                values = [fields.pop(name) for fields in distinct]
                kind = bool if name in _FLAGS else np.int32
                columns[name] = _words(values, codes) if name in _WORDS else np.array(values, kind)[codes]
        if any(distinct):
            left = _words([tuple(map(repr, fields.items())) for fields in distinct], codes)
            examples = {tuple(map(repr, fields.items())): fields for fields in distinct}
            texts = [json.dumps(fields, separators=(",", ":"))[1:-1] for fields in examples.values()]
            pairs, joint = np.unique(rest.codes * len(texts) + left.codes, return_inverse=True)
            joined = [
                ",".join(filter(None, (rest.values[n // len(texts)], texts[n % len(texts)]))) for n in pairs.tolist()
            ]
            rest = Words(joint.astype(np.int32), joined)
    if absent := {*_NUMBERS, *_FLAGS, *_WORDS} - columns.keys():
        raise KeyError(min(absent))
    return columns | {"rest": Words(rest.codes, [f"{{{text}}}" for text in rest.values])}


def _words(values: list[Any], codes: Ints) -> Words:
    known: dict[Any, int] = {}
    mapping = np.array([known.setdefault(value, len(known)) for value in values], np.int32)
    return Words(mapping[codes], list(known))
