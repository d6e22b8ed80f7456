"""Turning a shard of episodes into one batch of Parquet files. This is all that a worker does."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from coworld_shared.episodes.model import Episode
from coworld_shared.errors import MALFORMED
from coworld_warehouse.decoder import Decoded, decoder_for
from coworld_warehouse.derive import derive, derived_tables, result_metrics, seat_row
from coworld_warehouse.errors import HASH_FAILURES, TraceError
from coworld_warehouse.expansion import Expanders, Expansion
from coworld_warehouse.manifest import EpisodeRecord
from coworld_warehouse.metrics import definitions_digest
from coworld_warehouse.parquet import TableWriter
from coworld_warehouse.schema import EVERY_GAME, tables
from coworld_warehouse.seat_logs import write_seat_logs
from coworld_warehouse.settings import Job, Settings
from coworld_warehouse.store import Batch, new_batch_name, table_file

Row = dict[str, Any]


def build_shard(jobs: list[Job], settings: Settings, folder: Path) -> list[Batch]:
    """One batch, unless some episode breaks the SQL: then the shard is halved until that one stands alone."""
    try:
        return [_Shard(jobs, settings, folder).build()]
    except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.OutOfRangeException) as error:
        if len(jobs) == 1:
            failure = TraceError("unreadable_trace", str(error).splitlines()[0][:300])
            return [_Shard(jobs, settings, folder).build(failure)]
    half = len(jobs) // 2
    return build_shard(jobs[:half], settings, folder) + build_shard(jobs[half:], settings, folder)


class _Shard:
    def __init__(self, jobs: list[Job], settings: Settings, folder: Path) -> None:
        self._jobs = jobs
        self._settings = settings
        self._folder = folder
        self._name = new_batch_name()
        self._expanders = Expanders(settings)
        self._games = list(dict.fromkeys([EVERY_GAME, *(job.episode.game.name for job in jobs)]))
        self._stored = [name for name, table in tables().items() if table.game in self._games]
        derived = derived_tables(self._games)
        written = {name: tables()[name].types for name in self._stored if name not in derived}
        written["result_metrics"] = tables()["seat_metrics"].types
        for game in self._games:
            written |= decoder_for(game).scratch
        self._opened = ExitStack()
        self._writers = {name: TableWriter(self._file(name), types, self._opened) for name, types in written.items()}

    def build(self, failure: TraceError | None = None) -> Batch:
        """With a `failure`, the shard's one episode is set aside for it."""
        with self._opened:
            records = tuple(self._set_aside(job, failure) if failure else self._add(job) for job in self._jobs)
            for writer in self._writers.values():
                writer.finish()
        derive(self._games, {name: self._file(name) for name in [*self._writers, *self._stored]})
        for name in self._writers.keys() - self._stored:
            self._file(name).unlink()
        return Batch(self._name, tuple(self._stored), records)

    def _file(self, table: str) -> Path:
        if table in self._stored:
            return table_file(self._folder, table, self._name)
        return table_file(self._folder, "scratch", f"{self._name}-{table}")

    def _add(self, job: Job) -> EpisodeRecord:
        episode = job.episode
        if episode.excluded:
            return self._record(job, Expansion(self_contained=True), episode.excluded, episode.detail)
        try:
            expansion = self._expanders.expand(episode)
            decoded = expansion.decoded or Decoded({})
            converted = self._convert(episode, decoded)
        except TraceError as error:
            return self._set_aside(job, error)
        for table, rows in converted.items():
            self._writers[table].add(episode.id, rows)
        events = sum(len(converted[table]) for table in decoded.tables if table in self._stored)
        return self._record(job, expansion, None, write_seat_logs(episode, self._writers), events)

    def _write(self, table: str, episode: Episode, rows: Sequence[Any]) -> None:
        writer = self._writers[table]
        writer.add(episode.id, writer.convert(rows))

    def _set_aside(self, job: Job, error: TraceError) -> EpisodeRecord:
        return self._record(job, Expansion(), error.reason, str(error))

    def _record(
        self, job: Job, expansion: Expansion, excluded: str | None, detail: str | None, events: int = 0
    ) -> EpisodeRecord:
        """Write the episode's row of `episodes`, and return its line of the manifest."""
        episode = job.episode
        self._write("episodes", episode, [_episode_row(episode, expansion, excluded, detail)])
        built_with = self._settings.built_with(expansion.expander, failed=bool(excluded))
        return EpisodeRecord(
            episode.id,
            status=excluded or "ok",
            event_count=events,
            trace_warning=excluded in HASH_FAILURES,
            message=detail,
            key=job.key,
            stamp=job.stamp,
            batch=self._name,
            built_with=None if expansion.self_contained else built_with,
            metrics=definitions_digest(episode.game),
        )

    def _convert(self, episode: Episode, decoded: Decoded) -> dict[str, pa.RecordBatch]:
        traced_roles = dict(enumerate(decoded.roles))
        content: dict[str, Any] = dict(decoded.tables)
        content["episode_players"] = [seat_row(seat, traced_roles.get(seat.slot)) for seat in episode.seats]
        content["result_metrics"] = list(result_metrics(episode))
        try:
            return {table: self._writers[table].convert(rows) for table, rows in content.items()}
        except (*MALFORMED, pa.ArrowException) as error:
            raise TraceError("unreadable_trace", f"a value does not fit its column ({error})") from error


def _episode_row(episode: Episode, expansion: Expansion, excluded: str | None, detail: str | None) -> Row:
    decoded = expansion.decoded
    return {
        "game": episode.game_name,
        "game_version": episode.game_version,
        "variant": episode.variant,
        "scoring": episode.scoring,
        "request_id": episode.request_id,
        "created_at": episode.created_at,
        "job_index": episode.job_index,
        "usable": not excluded,
        "excluded": excluded,
        "detail": detail,
        "has_events": decoded is not None,
        "ticks": decoded and decoded.ticks,
        "cadence": decoded and decoded.cadence,
        "expander": expansion.expander and str(expansion.expander),
        "hash_failed": excluded in HASH_FAILURES,
    }
