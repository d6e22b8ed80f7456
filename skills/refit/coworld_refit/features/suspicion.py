"""Crewrift's suspicion features: as the replay shows them, and as the player itself traced them."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from coworld_refit.weights import SUSPICION_BINS, bin_names
from coworld_shared.errors import MALFORMED, InputError
from coworld_warehouse.storage.store import Store
from coworld_warehouse.storage.views import connect

TRACED_PREFIX = "_traced."
"""Of the columns that hold the player's own values, which are null where it logged none."""
CONSTANTS: Mapping[str, float | str] = {"kill_range": 20}
"""What the player's own counters assume."""

_EPISODES_AT_ONCE = 256
_KEY = ("episode_id", "_meeting", "_observer_slot", "_suspect_slot")
_VIEWS = ("episodes", "events", "states", "meetings", "votes", "chat", "visibility", "kills", "bodies", "seats")


def suspicion_rows(store: Store, unit: int, lost: Counter[str]) -> Iterator[pa.Table]:
    """A few batches at a time, so that memory does not grow with the corpus. `lost` counts unusable snapshots."""
    rows_sql, snapshots_sql = (
        Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("suspicion.sql", "snapshots.sql")
    )
    if "meetings" not in store.files():
        raise InputError("The built-in features are Crewrift's. For another game, set `features` to a .sql file.")
    for batches in store.slices(_EPISODES_AT_ONCE):
        if "meetings" in store.files(batches):
            with connect(store.folder, store.files(batches), {*_VIEWS, "task_attempts", "telemetry"}) as connection:
                rows = connection.sql(rows_sql, params={"unit": unit}).to_arrow_table()
                snapshots = connection.execute(snapshots_sql).fetchall()
            yield _with_traced(rows, snapshots, lost) if snapshots else rows


def _with_traced(rows: pa.Table, snapshots: Sequence[tuple[Any, ...]], lost: Counter[str]) -> pa.Table:
    features = rows.column_names[rows.column_names.index("label") + 1 :]
    traced: dict[tuple[Any, ...], list[float]] = {}
    for episode_id, meeting, observer, line, colours in snapshots:
        if meeting is None:
            lost["with a tick outside any meeting"] += 1
            continue
        try:
            ranking = {_suspect(entry, colours): _raw(entry["features"], features) for entry in _ranking(line)}
        except MALFORMED:
            lost["without a readable `ranking[].features`"] += 1
            continue
        traced |= {(episode_id, meeting, observer, suspect): vector for suspect, vector in ranking.items()}
    vectors = [traced.get(key) for key in zip(*(rows[name].to_pylist() for name in _KEY), strict=True)]
    for index, name in enumerate(features):
        column = pa.array([vector and vector[index] for vector in vectors], pa.float64())
        rows = rows.append_column(TRACED_PREFIX + name, column)
    return rows


def _ranking(line: str) -> list[dict[str, Any]]:
    """Loggers differ on whether an event's fields are at the top or one level down."""
    record = json.loads(line)
    holder = next((part for part in record.values() if isinstance(part, dict) and "ranking" in part), record)
    return list(holder["ranking"])


def _suspect(entry: Mapping[str, Any], colours: Mapping[str, int]) -> int:
    slot = entry.get("suspect_slot", entry.get("slot"))
    return colours[entry["color"].lower()] if slot is None else int(slot)


def _raw(traced: Mapping[str, Any], features: Sequence[str]) -> list[float]:
    """What the player leaves out, it scores as 0. If it logs bins, a count inside the bin stands for the real one."""
    vector = []
    for name in features:
        edges = SUSPICION_BINS.get(name, ())
        inside = zip(bin_names(name, edges), [*edges, edges[-1] + 1], strict=True) if edges else ()
        vector.append(float(traced.get(name, next((count for column, count in inside if traced.get(column)), 0))))
    if not all(map(math.isfinite, vector)):
        raise ValueError("a feature is not a number")
    return vector
