"""A query's answer as text, JSON, CSV or Parquet."""

import csv
import io
import json
import math
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from coworld_shared.files import replacing, write_file, write_json
from coworld_shared.terminal import table
from coworld_warehouse.query import Answer, Warehouse


def plain(value: object) -> Any:
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int) else str(value)


def as_text(value: object) -> str:
    value = plain(value)
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1e5 else f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_json(found: Answer) -> dict[str, Any]:
    rows = [dict(zip(found.columns, map(plain, row), strict=True)) for row in found.rows]
    return {"columns": found.columns, "rows": rows, "cut": found.cut}


def as_csv(found: Answer, line_end: str = "\r\n") -> str:
    """Chat lines and policy names are other people's text. One that a spreadsheet would run gets a leading `'`."""

    def cell(value: object) -> object:
        value = plain(value)
        if isinstance(value, str):
            is_formula = value.startswith(("\t", "\r")) or value.lstrip().startswith(("=", "+", "-", "@"))
            return f"'{value}" if is_formula else value
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict | bool) else value

    text = io.StringIO()
    csv.writer(text, lineterminator=line_end).writerows(map(cell, row) for row in [found.columns, *found.rows])
    return text.getvalue()


def write_files(answers: list[Answer], form: str, out: Path) -> dict[Path, int]:
    """Returns the rows in each file."""
    written = {}
    for number, found in enumerate(answers, 1):
        path = _file_for(out, number, len(answers))
        _write_text(found, form, path)
        written[path] = len(found.rows)
    return written


def _file_for(out: Path, number: int, total: int) -> Path:
    """A file holds one table, so several SELECTs go to `rows-1.csv`, `rows-2.csv` and so on."""
    return out if total == 1 else out.with_stem(f"{out.stem}-{number}")


def _write_text(found: Answer, form: str, path: Path) -> None:
    if form == "json":
        write_json(path, as_json(found))
    elif form == "csv":
        write_file(path, f"\ufeff{as_csv(found)}")  # without the mark, Excel takes UTF-8 for the local code page
    else:
        cells = (list(map(as_text, row)) for row in found.rows)
        write_file(path, "\n".join([*table(found.columns, cells), ""]))


def write_parquet(
    warehouse: Warehouse, sql: str, params: dict[str, Any], limit: int | None, out: Path
) -> dict[Path, int]:
    import pyarrow.parquet as pq

    def write(relation: duckdb.DuckDBPyRelation, number: int, total: int) -> Path:
        path = _file_for(out, number, total)
        if limit:
            relation = relation.limit(limit)
        with replacing(path) as scratch:
            relation.to_parquet(str(scratch), compression="zstd")
        return path

    return {path: int(pq.read_metadata(path).num_rows) for path in warehouse.using_each(sql, write, params)}
