"""The tables that SQL makes from a shard's decoded ones: each game's `derive/` files in order, then its metrics."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from coworld_shared.episodes.model import Episode
from coworld_shared.files import replacing
from coworld_warehouse.metrics import behaviour_metrics
from coworld_warehouse.parquet import arrow_schema
from coworld_warehouse.schema import quoted, sql_files, tables
from coworld_warehouse.store import Store, table_file
from coworld_warehouse.views import connect, memory

_PARQUET = "(FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION v2)"


def derived_tables(games: Sequence[str]) -> list[str]:
    return [*re.findall(r"INSERT INTO (\w+)", _steps(games)), "seat_metrics"]


def derive(games: Sequence[str], files: Mapping[str, Path]) -> None:
    """Read the decoded tables from their `files`, and write the derived ones to theirs."""
    derived = derived_tables(games)
    work = [_steps(games), *(f"INSERT INTO seat_metrics {select}" for select in _metric_rows(games))]
    used = set(re.findall(r"\w+", " ".join(work)))
    statements = []
    for name, path in files.items():
        if name in derived:
            path.parent.mkdir(parents=True, exist_ok=True)
            columns = ", ".join(f"{column.name} {column.type}" for column in tables()[name].columns)
            statements.append(f"CREATE TABLE {name} ({columns})")
        elif name in used:
            pattern = quoted(re.sub(r"([\[*?])", r"[\1]", str(path)))
            kind = "VIEW" if name in ("events", "states") else "TABLE"  # those are large, and read at most once
            statements.append(f"CREATE {kind} {name} AS FROM read_parquet({pattern}, hive_partitioning = false)")
    statements += work
    statements += [f"COPY {name} TO {quoted(files[name])} {_PARQUET}" for name in derived]
    with memory(threads=1) as connection:
        for statement in filter(str.strip, statements):
            connection.execute(statement)


def measure_again(store: Store, batch: str, episodes: Sequence[Episode]) -> None:
    """Replace these episodes' rows of `seat_metrics`, from the tables that their batch has. Nothing is expanded."""
    games = list(dict.fromkeys(episode.game.name for episode in episodes))
    ids = ", ".join(quoted(episode.id) for episode in episodes)
    selects = [f"FROM stored.seat_metrics WHERE episode_id NOT IN ({ids})"]
    selects += [f"FROM ({select}) WHERE episode_id IN ({ids})" for select in _metric_rows(games)]
    results = [{"episode_id": episode.id, **row} for episode in episodes for row in result_metrics(episode)]
    file = table_file(store.folder, "seat_metrics", batch)
    with replacing(file) as scratch, connect(store.folder, store.files([batch])) as connection:
        connection.register(
            "result_metrics", pa.Table.from_pylist(results, arrow_schema(tables()["seat_metrics"].types))
        )
        connection.execute(f"COPY ({' UNION ALL '.join(selects)}) TO {quoted(scratch)} {_PARQUET}")


def result_metrics(episode: Episode) -> Iterator[dict[str, Any]]:
    """The rows of `seat_metrics` that need only the results."""
    for metric, measure in episode.game.metrics.items():
        for seat in () if metric.counts_dead_games else episode.seats:
            fraction = metric.applies_to(seat.role) and measure(episode, seat)
            if fraction:
                yield {"slot": seat.slot, "metric": metric.name, "numerator": fraction[0], "denominator": fraction[1]}


def _steps(games: Sequence[str]) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for game in games for path in sql_files(game, "derive"))


def _metric_rows(games: Sequence[str]) -> list[str]:
    return ["FROM result_metrics", *(each.stored_rows() for game in games for each in behaviour_metrics(game))]
