"""How tables are laid out in Parquet."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_ROWS_PER_GROUP = 200_000
_BYTES_PER_GROUP = 32 << 20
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


def arrow_schema(types: Mapping[str, str]) -> pa.Schema:
    return pa.schema({name: _TYPES[kind] for name, kind in types.items()})


@contextmanager
def _writing(path: Path, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
    """Whole numbers change slowly from row to row, so deltas pack them well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        use_dictionary=[field.name for field in schema if field.type in (pa.string(), _WORDS)],
        column_encoding={field.name: "DELTA_BINARY_PACKED" for field in schema if pa.types.is_integer(field.type)},
        write_statistics=[name for name in ("episode_id", "key", "metric") if name in schema.names],
        store_schema=False,
        write_batch_size=8192,
    )
    try:
        with writer:
            yield writer
    finally:
        writer.is_open = False  # or, after a full disk, it closes again when collected and prints a traceback


class TableWriter:
    """One table of one batch, an episode at a time. It holds at most a row group in memory."""

    def __init__(self, path: Path, types: Mapping[str, str], opened: ExitStack) -> None:
        """The file is whole after `finish`, once `opened` is closed."""
        self._path = path
        self._schema = arrow_schema({name: kind for name, kind in types.items() if name != "episode_id"})
        self._held: list[tuple[str, pa.RecordBatch]] = []
        self._rows = 0
        self._bytes = 0
        self._writer: pq.ParquetWriter | None = None
        self._opened = opened

    def convert(self, content: Mapping[str, Any] | Sequence[Any]) -> pa.RecordBatch:
        """From columns by name, or from rows: dicts, or tuples in the table's order.

        This is apart from `add`, so that an episode can be checked whole before any of it is written.
        """
        names = self._schema.names
        if not isinstance(content, Mapping):
            if not content or isinstance(content[0], dict):
                return pa.RecordBatch.from_pylist(content, self._schema)
            content = dict(zip(names, zip(*content, strict=True), strict=True))
        arrays = []
        for column in self._schema:
            values = content[column.name]
            arrays.append(values if isinstance(values, pa.Array) else pa.array(values, column.type))
        return pa.RecordBatch.from_arrays(arrays, names)

    def add(self, episode_id: str, rows: pa.RecordBatch) -> None:
        if len(rows):
            self._held.append((episode_id, rows))
            self._rows += len(rows)
            self._bytes += rows.get_total_buffer_size()
        if self._rows >= _ROWS_PER_GROUP or self._bytes >= _BYTES_PER_GROUP:
            self._flush()

    def finish(self) -> None:
        if self._held or self._writer is None:
            self._flush()

    def _flush(self) -> None:
        held = self._held or [("", self.convert([]))]
        ids, batches = zip(*held, strict=True)
        owner = np.repeat(np.arange(len(ids), dtype=np.int32), [len(batch) for batch in batches])
        table = pa.Table.from_batches(batches).unify_dictionaries()
        table = table.add_column(0, "episode_id", pa.DictionaryArray.from_arrays(owner, pa.array(ids), safe=False))
        self._writer = self._writer or self._opened.enter_context(_writing(self._path, table.schema))
        self._writer.write_table(table)
        self._held = []
        self._rows = 0
        self._bytes = 0


def merge(sources: Mapping[Path, Collection[str]], path: Path) -> None:
    """Copy the rows of the given episodes from each source into one file, which has every column that any has."""
    # Only the types are taken: a writer may mark a column as never null because it happened to have none.
    types = {column.name: column.type for source in sources for column in pq.read_schema(source)}
    schema = pa.schema({name: pa.list_(t.value_type) if pa.types.is_list(t) else t for name, t in types.items()})
    with _writing(path, schema) as writer:
        held = [schema.empty_table()]
        for source, episode_ids in sources.items():
            with pq.ParquetFile(source) as file:
                for group in range(file.num_row_groups):
                    rows = file.read_row_group(group, use_threads=False)
                    rows = rows.filter(pc.is_in(rows["episode_id"], pa.array(episode_ids)))
                    for name in types.keys() - rows.column_names:
                        rows = rows.append_column(name, pa.nulls(len(rows)))
                    held.append(rows.select(schema.names).cast(schema))
                    size = sum(table.get_total_buffer_size() for table in held)
                    if sum(map(len, held)) >= _ROWS_PER_GROUP or size >= _BYTES_PER_GROUP:
                        writer.write_table(pa.concat_tables(held))
                        held = [schema.empty_table()]
        if sum(map(len, held)):
            writer.write_table(pa.concat_tables(held))
