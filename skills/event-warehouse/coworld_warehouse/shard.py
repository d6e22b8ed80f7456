"""Turning a shard of episodes into one batch of Parquet files. This is all that a worker does."""

from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from coworld_shared.episodes.model import Episode
from coworld_shared.errors import MALFORMED
from coworld_warehouse.decoder import Decoded, decoder_for
from coworld_warehouse.derive import derive, derived_tables
from coworld_warehouse.errors import HASH_FAILURES, TraceError
from coworld_warehouse.expansion import Expanders, Expansion
from coworld_warehouse.parquet import TableWriter
from coworld_warehouse.schema import EVERY_GAME, tables
from coworld_warehouse.settings import Job, Settings
from coworld_warehouse.store import Batch, Record, new_batch_name, table_file
from coworld_warehouse.telemetry import telemetry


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
        self._jobs, self._settings, self._folder, self._name = jobs, settings, folder, new_batch_name()
        self._games = list(dict.fromkeys([EVERY_GAME, *(job.episode.game.name for job in jobs)]))
        self._stored = [name for name, table in tables().items() if table.game in self._games]
        self._scratch = {name: types for game in self._games for name, types in decoder_for(game).scratch.items()}
        derived = derived_tables(self._games)
        types = {n: {c.name: c.type for c in tables()[n].columns} for n in self._stored if n not in derived}
        types |= {name: dict(columns) for name, columns in self._scratch.items()}
        types["result_metrics"] = {column.name: column.type for column in tables()["seat_metrics"].columns}
        self._writers = {name: TableWriter(self._file(name), columns) for name, columns in types.items()}

    def build(self, failure: TraceError | None = None) -> Batch:
        expanders = Expanders(self._settings)
        records = tuple(self._add(job, expanders, failure) for job in self._jobs)
        for writer in self._writers.values():
            writer.close()
        derive(self._games, {name: self._file(name) for name in [*self._writers, *self._stored]})
        for name in self._writers.keys() - self._stored:
            self._file(name).unlink()
        return Batch(self._name, tuple(self._stored), records)

    def _file(self, table: str) -> Path:
        place = (table, self._name) if table in self._stored else ("scratch", f"{self._name}-{table}")
        return table_file(self._folder, *place)

    def _add(self, job: Job, expanders: Expanders, failure: TraceError | None) -> Record:
        episode, expansion, rows = job.episode, Expansion(self_contained=True), {}
        excluded, detail = episode.excluded, episode.detail
        try:
            if failure:
                raise failure
            if not excluded:
                expansion = expanders.expand(episode)
                rows = self._convert(episode, expansion.decoded or Decoded({}))
        except TraceError as error:
            excluded, detail, expansion = error.reason, str(error), Expansion()
        decoded = expansion.decoded
        facts = (episode.game_name, episode.game_version, episode.variant, episode.scoring, episode.request_id)
        status = (episode.created_at, episode.job_index, not excluded, excluded, detail, decoded is not None)
        expander = expansion.expander and str(expansion.expander)
        source = (decoded and decoded.ticks, decoded and decoded.cadence, expander, excluded in HASH_FAILURES)
        rows["episodes"] = self._writers["episodes"].convert([(*facts, *status, *source)])
        for table, content in rows.items():
            self._writers[table].add(episode.id, content)
        count = sum(len(rows[table]) for table in decoded.tables if table in self._stored) if decoded else 0
        recipe = None if expansion.self_contained else self._settings.recipe(expansion.expander, failed=bool(excluded))
        hash_failed = excluded in HASH_FAILURES
        return Record(episode.id, excluded or "ok", count, hash_failed, detail, job.key, job.stamp, recipe, self._name)

    def _convert(self, episode: Episode, decoded: Decoded) -> dict[str, pa.RecordBatch]:
        roles = dict(enumerate(decoded.roles))
        content: dict[str, Any] = {**decoded.tables, **(telemetry(episode.seat_files) if episode.seat_files else {})}
        content["episode_players"] = [
            (
                *(seat.slot, seat.who.version_id, seat.who.policy_name or seat.policy),
                *(seat.role or roles.get(seat.slot) or "unknown", seat.score, seat.win),
                *(None if stat not in seat.stats else int(seat.stats[stat]) for stat in ("tasks", "kills")),
                *("participants" if seat.who.version_id else "slot", seat.policy),
            )
            for seat in episode.seats
        ]
        content["result_metrics"] = [
            (seat.slot, metric.name, *fraction)
            for metric in episode.game.metrics
            for seat in episode.seats
            if not metric.counts_dead_games
            and metric.applies_to(seat.role)
            and (fraction := metric.measure(episode, seat))
        ]
        try:
            return {table: self._writers[table].convert(rows) for table, rows in content.items()}
        except (*MALFORMED, pa.ArrowException) as error:
            raise TraceError("unreadable_trace", f"a value does not fit its column ({error})") from error
