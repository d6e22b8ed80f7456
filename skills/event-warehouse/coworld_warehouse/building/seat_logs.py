"""The tables that are made of our own seats' files: `logs`, `telemetry` and `telemetry_seats`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from coworld_shared.blobs import Blob
from coworld_shared.episodes.logs import logs_in
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_shared.failures import Redactor
from coworld_shared.files import replacing
from coworld_warehouse.building.telemetry import storable, telemetry
from coworld_warehouse.storage.parquet import TableWriter, merge
from coworld_warehouse.storage.schema import tables
from coworld_warehouse.storage.store import Store, new_batch_name, table_file

TABLES = ("logs", "telemetry", "telemetry_seats")


def write_seat_logs(episode: Episode, writers: Mapping[str, TableWriter]) -> str | None:
    """A seat with a file that cannot be read is left unmeasured. Returns why, if there is such a seat."""
    if not episode.seat_files:
        return None

    def write(table: str, content: Mapping[str, Any] | Sequence[Any]) -> None:
        writers[table].add(episode.id, writers[table].convert(content))

    redactor = Redactor()
    problem = None
    for slot in sorted({slot for slot, _ in episode.seat_files}):
        files = [blob for own, blob in episode.seat_files if own == slot]
        try:
            _check(files)
        except InputError as error:
            problem = str(error)
            continue
        for columns in _printed_lines(slot, files, redactor):
            write("logs", columns)
        if episode.excluded:  # its log may say why it died, but it is no sample of play
            continue
        lines = 0
        for rows in telemetry(slot, files, redactor):
            write("telemetry", rows)
            lines += len(rows)
        write("telemetry_seats", [(slot, lines)])
    return problem


def read_logs_again(store: Store, batch: str, episodes: Sequence[Episode]) -> None:
    """Replace these episodes' rows of the three tables, in a batch that may lack one. Nothing is expanded."""
    ids = [episode.id for episode in episodes]
    others = [id_ for id_, record in store.records.items() if record.batch == batch and id_ not in ids]
    fresh = {table: table_file(store.folder, "scratch", new_batch_name()) for table in TABLES}
    with ExitStack() as opened:
        writers = {table: TableWriter(file, tables()[table].types, opened) for table, file in fresh.items()}
        for episode in episodes:
            write_seat_logs(episode, writers)
        for writer in writers.values():
            writer.finish()
    for table in TABLES:
        file = table_file(store.folder, table, batch)
        sources = {fresh[table]: ids}
        if table not in store.batches[batch]:
            store.batches[batch] = [*store.batches[batch], table]
        elif others:
            sources[file] = others
        with replacing(file) as scratch:
            merge(sources, scratch)
        fresh[table].unlink()


def _check(files: Sequence[Blob]) -> None:
    """Raise unless all of a seat's files can be read to the end. Rows that are written cannot be taken back."""
    for log in chain.from_iterable(map(logs_in, files)):
        for _ in log.blocks:
            pass


def _printed_lines(slot: int, files: Sequence[Blob], redactor: Redactor) -> Iterator[dict[str, Any]]:
    for log in chain.from_iterable(map(logs_in, files)):
        first = 1
        for block in log.blocks if log.is_printed else ():
            lines = pc.split_pattern(pa.array([block]), "\n").flatten()
            places = pc.indices_nonzero(pc.not_equal(lines, ""))
            yield {
                "slot": pa.repeat(pa.scalar(slot, pa.int32()), len(places)),
                "file": pa.repeat(storable(log.name), len(places)),
                "line": pc.add(places.cast(pa.int64()), first),
                "text": _redacted(lines.take(places), redactor),
            }
            first += len(lines)


def _redacted(lines: pa.Array, redactor: Redactor) -> pa.Array:
    """Redacting is slow, so it is spent only on the lines that may need it."""
    suspect = pc.match_substring_regex(lines, redactor.signs, ignore_case=True)
    clean = [redactor.redact(line) for line in lines.filter(suspect).to_pylist()]
    return pc.replace_with_mask(lines, suspect, pa.array(clean, pa.string()))
