"""Events of any game: four-column rows as JSONL or Parquet, or the platform's `events.json`."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from coworld_shared.errors import MALFORMED
from coworld_shared.text import decode_output
from coworld_warehouse.errors import TraceError

_TIMES = ("tick", "round")
_KINDS = ("kind", "k")
_SEATS = ("seat", "slot", "agent", "source")


@dataclass(frozen=True)
class Rows:
    ts: NDArray[np.int64]
    slot: NDArray[np.int32]
    key: pa.Array
    value: pa.Array
    """JSON text."""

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


def read_rows(data: bytes | list[Any]) -> Rows:
    """From a file's bytes, or from the `events` of a JSON replay."""
    try:
        records = _records(data) if isinstance(data, bytes) else data
        rows = [_row(record) for record in records if not _is_a_summary(record)]
        ts, slot, key, value = zip(*rows, strict=True) if rows else ((), (), (), ())
        return Rows(
            np.array(ts, np.int64), np.array(slot, np.int32), pa.array(key, pa.string()), pa.array(value, pa.string())
        )
    except (*MALFORMED, pa.ArrowException, OSError) as error:
        why = f"a row has no {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise TraceError(
            "unreadable_trace", f"not rows of ts, player, key and value, nor events.json: {why}"
        ) from error


def _records(data: bytes) -> Any:
    if data.startswith(b"PAR1"):
        return pq.read_table(pa.BufferReader(data), columns=["ts", "player", "key", "value"]).to_pylist()
    text = decode_output(data).strip()
    if text.startswith("["):
        return json.loads(text)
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


def _is_a_summary(record: dict[str, Any]) -> bool:
    """Some games end their events with one."""
    return record.get("type") == "summary" and not _first_key(record, ("ts", *_TIMES))


def _row(record: dict[str, Any]) -> tuple[int, int, str, str]:
    kind = _first_key(record, _KINDS)
    if "ts" not in record and kind:
        time = _first_key(record, _TIMES)
        seat = str(record.get(_first_key(record, _SEATS)))  # a slot or a name
        rest = {name: value for name, value in record.items() if name not in (time, kind)}
        return int(record.get(time, 0)), int(seat) if seat.isdecimal() else -1, str(record[kind]), _json_text(rest)
    player = record["player"]
    return int(record["ts"]), -1 if player is None else int(player), str(record["key"]), _json_text(record["value"])


def _json_text(value: Any) -> str:
    """Parquet's `value` is already JSON text, or else plain text."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError:
            return json.dumps(value)
    return json.dumps(value, separators=(",", ":"))
