"""How tables are laid out in Parquet."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_ROWS_PER_GROUP = 200_000
_TYPES = {
    "VARCHAR": pa.string(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "TIMESTAMP": pa.timestamp("us"),
    "INTEGER[]": pa.list_(pa.int32()),
    "VARCHAR[]": pa.list_(pa.string()),
}
_WORDS = pa.dictionary(pa.int32(), pa.string())


def _open(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Whole numbers change slowly from row to row, so deltas pack them well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        use_dictionary=[field.name for field in schema if field.type in (pa.string(), _WORDS)],
        column_encoding={field.name: "DELTA_BINARY_PACKED" for field in schema if pa.types.is_integer(field.type)},
        write_statistics=[name for name in ("episode_id", "key", "metric") if name in schema.names],
        store_schema=False,
        write_batch_size=8192,
    )


class TableWriter:
    """One table of one batch, an episode at a time. It holds at most a row group in memory."""

    def __init__(self, path: Path, types: Mapping[str, str]) -> None:
        self._path, self._types = path, {name: _TYPES[kind] for name, kind in types.items() if name != "episode_id"}
        self._held: list[tuple[str, pa.RecordBatch]] = []
        self._rows = 0
        self._writer: pq.ParquetWriter | None = None

    def convert(self, content: Mapping[str, Any] | Sequence[tuple[Any, ...]]) -> pa.RecordBatch:
        """Apart from `add`, so that an episode can be checked whole before any of it is written."""
        if not isinstance(content, Mapping):
            content = dict(
                zip(self._types, zip(*content, strict=True) if content else [()] * len(self._types), strict=True)
            )
        columns = [content[name] for name in self._types]
        arrays = [
            c if isinstance(c, pa.Array) else pa.array(c, t) for c, t in zip(columns, self._types.values(), strict=True)
        ]
        return pa.RecordBatch.from_arrays(arrays, list(self._types))

    def add(self, episode_id: str, rows: pa.RecordBatch) -> None:
        if len(rows):
            self._held.append((episode_id, rows))
            self._rows += len(rows)
        if self._rows >= _ROWS_PER_GROUP:
            self._flush()

    def close(self) -> None:
        if self._held or self._writer is None:
            self._flush()
        if self._writer:
            self._writer.close()

    def _flush(self) -> None:
        ids, batches = zip(*self._held or [("", self.convert([]))], strict=True)
        owner = np.repeat(np.arange(len(ids), dtype=np.int32), [len(batch) for batch in batches])
        table = pa.Table.from_batches(batches).unify_dictionaries()
        table = table.add_column(0, "episode_id", pa.DictionaryArray.from_arrays(owner, pa.array(ids), safe=False))
        self._writer = self._writer or _open(self._path, table.schema)
        self._writer.write_table(table)
        self._held, self._rows = [], 0


def merge(sources: Mapping[Path, Collection[str]], path: Path) -> None:
    """Copy the rows of the given episodes from each source into one file."""
    # A writer may mark a column as never null because it happened to have none.
    stored = pq.read_schema(next(iter(sources)))
    schema = pa.schema({f.name: pa.list_(f.type.value_type) if pa.types.is_list(f.type) else f.type for f in stored})
    with _open(path, schema) as writer:
        held = [schema.empty_table()]
        for source, episode_ids in sources.items():
            with pq.ParquetFile(source) as file:
                for group in range(file.num_row_groups):
                    rows = file.read_row_group(group, use_threads=False)
                    held.append(rows.filter(pc.is_in(rows["episode_id"], pa.array(episode_ids))).cast(schema))
                    if sum(map(len, held)) >= _ROWS_PER_GROUP:
                        writer.write_table(pa.concat_tables(held))
                        held = [schema.empty_table()]
        if sum(map(len, held)):
            writer.write_table(pa.concat_tables(held))
