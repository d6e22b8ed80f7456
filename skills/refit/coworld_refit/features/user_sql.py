"""Training rows from a user's own SQL, for any game and any model."""

from pathlib import Path

import duckdb
import pyarrow as pa

from coworld_shared.errors import InputError
from coworld_shared.text import read_text
from coworld_shared.words import listing
from coworld_warehouse.query import Warehouse

_ALIASES = {"episode": "episode_id", "label_imposter": "label"}
_SHAPE = "It needs `episode_id`, `label` (0 or 1) and a column for each feature."


def sql_rows(warehouse: Path, file: Path) -> pa.Table:
    with Warehouse(warehouse) as opened:
        rows = opened.using(read_text(file), duckdb.DuckDBPyRelation.to_arrow_table, source=str(file))
    known = {name: name for name in ("episode_id", "label", "decision")} | _ALIASES
    names = [known.get(name.lower(), name) for name in rows.column_names]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{file} gives {listing(twice)} twice. Rename or drop one.")
    if lacking := [name for name in ("episode_id", "label") if name not in names]:
        raise InputError(f"{file} gives no {listing(lacking)}. {_SHAPE}")
    rows = rows.rename_columns(names)
    for name in (name for name in names if not name.startswith("_")):
        column = rows[name]
        if column.null_count:  # missing is never zero
            raise InputError(
                f"{file}: `{name}` is null in {column.null_count:,} of {len(rows):,} rows. "
                "Give those a value with coalesce(), or leave them out with WHERE."
            )
        numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
        is_key = name in ("episode_id", "decision")
        if not (is_key or any(test(column.type) for test in numeric)):
            raise InputError(
                f"{file}: `{name}` is {column.type}, not a number. Make it one, as in `room = 'Bridge' AS in_bridge`, "
                "or start its name with _ to keep it out of the model."
            )
        rows = rows.set_column(
            names.index(name), name, column.cast(pa.string() if is_key else pa.float64(), safe=False)
        )
    if not set(rows["label"].unique().to_pylist()) <= {0, 1}:
        raise InputError(f"{file}: `label` must be 0 or 1, or true or false. Write a condition, as in `score > 0`.")
    return rows
