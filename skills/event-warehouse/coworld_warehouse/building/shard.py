"""Turning a shard of episodes into one batch of Parquet files. This is all that a worker does."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from coworld_shared.episodes.model import Episode
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.replays import find_replay
from coworld_warehouse.building.derive import derive, derived_tables, result_metrics, seat_row
from coworld_warehouse.building.expansion import Expanders, Expansion
from coworld_warehouse.building.seat_logs import write_seat_logs
from coworld_warehouse.building.settings import REACH, Job, Settings
from coworld_warehouse.decoding.decoder import Decoded, decoder_for
from coworld_warehouse.decoding.errors import HASH_FAILURES, TraceError
from coworld_warehouse.definitions.metrics import definitions_digest
from coworld_warehouse.storage.manifest import EpisodeRecord
from coworld_warehouse.storage.parquet import TableWriter
from coworld_warehouse.storage.schema import EVERY_GAME, tables
from coworld_warehouse.storage.store import Batch, new_batch_name, table_file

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


@dataclass(frozen=True)
class _Outcome:
    expansion: Expansion
    tables: Mapping[str, pa.RecordBatch] = field(default_factory=dict)
    ticks: int | None = None
    events: int = 0
    failure: TraceError | None = None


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
        """With a `failure`, the events of the shard's one episode are set aside for it."""
        with self._opened:
            outcomes = [self._add(job, failure) for job in self._jobs]
            for writer in self._writers.values():
                writer.finish()
        derive(self._games, {name: self._file(name) for name in [*self._writers, *self._stored]})
        for name in self._writers.keys() - self._stored:
            self._file(name).unlink()
        records = tuple(each for each in outcomes if isinstance(each, EpisodeRecord))
        by_id = zip((job.episode.id for job in self._jobs), outcomes, strict=True)
        left_alone = {id_: str(each) for id_, each in by_id if isinstance(each, TraceError)}
        return Batch(self._name, tuple(self._stored), records, left_alone)

    def _file(self, table: str) -> Path:
        if table in self._stored:
            return table_file(self._folder, table, self._name)
        return table_file(self._folder, "scratch", f"{self._name}-{table}")

    def _add(self, job: Job, failure: TraceError | None) -> EpisodeRecord | TraceError:
        """The failure, for an episode that is better left as it was."""
        episode = job.episode
        if episode.excluded:
            write_seat_logs(episode, self._writers)
            return self._record(job, _Outcome(Expansion(self_contained=True)), episode.excluded, episode.detail)
        outcome = self._without_events(episode, Expansion(), failure) if failure else self._read(episode)
        if job.has_events and (outcome.expansion.decoded is None or outcome.expansion.passed_over):
            gone = TraceError("unreadable_replay", "its replay is gone")
            return outcome.failure or outcome.expansion.passed_over or gone
        unread = write_seat_logs(episode, self._writers)
        for table, rows in outcome.tables.items():
            self._writers[table].add(episode.id, rows)
        lost = outcome.failure
        if lost is None:
            return self._record(job, outcome, None, unread)
        # A game with tables of its own is built for them, so an episode that lacks them is counted as excluded.
        return self._record(job, outcome, None if episode.game.name == EVERY_GAME else lost.reason, str(lost))

    def _read(self, episode: Episode) -> _Outcome:
        try:
            expansion = self._expanders.expand(episode)
            if expansion.decoded is None:
                return self._without_events(episode, expansion)
            tables = self._convert(episode, expansion.decoded)
        except TraceError as error:
            return self._without_events(episode, Expansion(), error)
        events = sum(len(tables[table]) for table in expansion.decoded.tables if table in self._stored)
        return _Outcome(expansion, tables, expansion.decoded.ticks, events)

    def _without_events(self, episode: Episode, expansion: Expansion, failure: TraceError | None = None) -> _Outcome:
        """Its results and, unless its own files are damaged or of another game, whatever else can be had."""
        if failure is None or failure.reason in ("expander_failed", "expander_timeout", *HASH_FAILURES):
            with suppress(TraceError, InputError, *MALFORMED):
                decoded = decoder_for(episode.game.name).without_trace(episode, find_replay(episode.files))
                if decoded:
                    return _Outcome(expansion, self._convert(episode, decoded), decoded.ticks, failure=failure)
        return _Outcome(expansion, self._convert(episode, Decoded({})), failure=failure)

    def _record(self, job: Job, outcome: _Outcome, excluded: str | None, detail: str | None) -> EpisodeRecord:
        """Write the episode's row of `episodes`, and return its line of the manifest."""
        episode = job.episode
        expansion = outcome.expansion
        writer = self._writers["episodes"]
        writer.add(episode.id, writer.convert([_episode_row(episode, outcome, excluded, detail)]))
        failed = bool(outcome.failure or expansion.passed_over)
        built_with = self._settings.built_with(expansion.expander, failed=failed, game=episode.game)
        return EpisodeRecord(
            episode.id,
            status=excluded or "ok",
            event_count=outcome.events,
            trace_warning=excluded in HASH_FAILURES,
            message=detail,
            key=job.key,
            stamp=job.stamp,
            batch=self._name,
            built_with=None if expansion.self_contained else built_with,
            metrics=definitions_digest(episode.game),
            lost_events=outcome.failure.reason if outcome.failure else None,
            reach=REACH,
            is_quiet=expansion.decoded is not None and not outcome.events,
            lacks_a_clock=expansion.decoded is not None and expansion.decoded.lacks_a_clock,
            lacks_snapshots=expansion.decoded is not None and expansion.decoded.cadence == 0,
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


def _episode_row(episode: Episode, outcome: _Outcome, excluded: str | None, detail: str | None) -> Row:
    expansion = outcome.expansion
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
        "ticks": outcome.ticks,
        "cadence": decoded and decoded.cadence,
        "expander": expansion.expander and str(expansion.expander),
        "hash_failed": excluded in HASH_FAILURES,
    }
