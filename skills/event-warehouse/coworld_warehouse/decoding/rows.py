"""Events of any game: four-column rows as JSONL or Parquet, or the platform's `events.json`."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from coworld_shared.episodes.model import Episode
from coworld_shared.errors import MALFORMED
from coworld_shared.text import decode_output
from coworld_shared.words import listing
from coworld_warehouse.decoding.errors import TraceError

_COUNTS_EVENTS = ("seq", "sequence", "id", "index", "i", "n")
_WRAPPED = re.compile(r'\{\s*"events"\s*:')


@dataclass(frozen=True)
class Fields:
    """Where an event has its time, its kind and its seat: the first of these names that it has."""

    time: tuple[str, ...] = ("tick", "round")
    kind: tuple[str, ...] = ("kind", "k")
    seat: tuple[str, ...] = ("seat", "slot", "agent", "source")
    slots: Mapping[str, int] | None = None
    """By each way of naming a seat. None takes any number for a slot."""

    @classmethod
    def of(cls, episode: Episode) -> "Fields":
        stated = episode.game.stated.get("events", {})
        named = {fact: (stated[fact],) for fact in ("time", "kind", "seat") if fact in stated}
        names = Counter(seat.who.player_name for seat in episode.seats)
        slots = {seat.who.player_name or "": seat.slot for seat in episode.seats if names[seat.who.player_name] == 1}
        slots.pop("", None)
        slots |= {str(seat.slot): seat.slot for seat in episode.seats}
        return cls(**named, slots=slots)

    def slot_of(self, record: dict[str, Any]) -> int:
        """-1 for an event of the whole game, or of something that is no seat."""
        named = (record[name] for name in self.seat if record.get(name) is not None)
        seat = str(next(named, "")).removesuffix(".0")
        if self.slots is None:
            return int(seat) if seat.isdecimal() else -1
        return self.slots.get(seat, -1)


@dataclass(frozen=True)
class Rows:
    ts: NDArray[np.int64]
    slot: NDArray[np.int32]
    key: pa.Array
    value: pa.Array
    """JSON text."""
    lacks_a_clock: bool = False
    """No field tells the time, so each event's is its place in the order."""

    def __getitem__(self, chosen: NDArray[np.bool_]) -> "Rows":
        mask = pa.array(chosen)
        return Rows(self.ts[chosen], self.slot[chosen], self.key.filter(mask), self.value.filter(mask))

    def has(self, *keys: str) -> NDArray[np.bool_]:
        codes, names = self._keys
        return np.array([name in keys for name in names], dtype=bool)[codes]

    def columns(self) -> dict[str, Any]:
        return {"ts": self.ts, "slot": self.slot, "key": self.key, "value": self.value}

    @cached_property
    def _keys(self) -> tuple[NDArray[np.int32], list[str]]:
        encoded = self.key.dictionary_encode()
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()


def read_rows(data: bytes | list[Any], fields: Fields | None = None) -> Rows:
    """From a file's bytes, or from the `events` of a JSON replay."""
    try:
        records = _records(data) if isinstance(data, bytes) else data
        fields = fields or Fields()
        lacks_a_clock = False
        events = [record for record in records if _first_key(record, fields.kind)]
        if events and not any(_first_key(event, (*fields.time, "ts")) for event in events):
            clock = _clock(events, fields)
            lacks_a_clock = clock is None
            fields = replace(fields, time=(clock,) if clock else ())
        elif events and not any(_first_key(event, fields.time) for event in events):
            fields = replace(fields, time=("ts",))
        rows = list(_rows(records, fields))
        ts, slot, key, value = zip(*rows, strict=True) if rows else ((), (), (), ())
        return Rows(
            np.array(ts, np.int64),
            np.array(slot, np.int32),
            pa.array(key, pa.string()),
            pa.array(value, pa.string()),
            lacks_a_clock,
        )
    except (*MALFORMED, pa.ArrowException, OSError) as error:
        why = f"a row has no {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise TraceError("unreadable_trace", f"its events cannot be read: {why}") from error


def _records(data: bytes) -> Any:
    if data.startswith(b"PAR1"):
        return pq.read_table(pa.BufferReader(data), columns=["ts", "player", "key", "value"]).to_pylist()
    text = decode_output(data).strip()
    if text.startswith("["):
        return json.loads(text)
    if _WRAPPED.match(text):
        return json.loads(text)["events"]
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                records.append(json.loads(line))
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number} is not JSON ({error.msg})") from error
    return records


def _first_key(record: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((key for key in keys if key in record), "")


def _clock(events: Sequence[dict[str, Any]], fields: Fields) -> str | None:
    """A game's own word for time, such as `week`: the one whole number that every event has, and that only rises."""
    rising = []
    for name in events[0].keys() - {*fields.seat, *fields.kind, *_COUNTS_EVENTS}:
        values: list[Any] = [event.get(name) for event in events]
        are_whole = all(type(value) is int for value in values)
        if are_whole and values[0] < values[-1] and all(earlier <= later for earlier, later in pairwise(values)):
            rising.append(name)
    return rising[0] if len(rising) == 1 else None


def _rows(records: Sequence[dict[str, Any]], fields: Fields) -> Iterator[tuple[int, int, str, str]]:
    """An event with no time happened at that of the one before."""
    ts = 0
    for place, record in enumerate(records, 1):
        kind = _first_key(record, fields.kind)
        time = _first_key(record, fields.time)
        if "ts" in record and "key" in record and (not kind or {"player", "value"} <= record.keys()):
            slot = -1 if record["player"] is None else int(record["player"])
            yield int(record["ts"]), slot, str(record["key"]), _json_text(record["value"])
        elif kind:
            if record.get(time) is not None:
                ts = int(record[time])
            elif not fields.time:
                ts = place - 1
            rest = {name: value for name, value in record.items() if name not in (time, kind)}
            yield ts, fields.slot_of(record), str(record[kind]), _json_text(rest)
        elif time or not (record.get("type") == "summary" or place == len(records) > 1):  # some games end with one
            raise ValueError(
                f"row {place} has no {' or '.join(fields.kind)}, only {listing(record, 8)}. "
                "Name its `time`, `kind` and `seat` fields under [events] in a game.toml"
            )


def _json_text(value: Any) -> str:
    """Parquet's `value` is already JSON text, or else plain text."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError:
            return json.dumps(value)
    return json.dumps(value, separators=(",", ":"))
