"""The tables that SQL makes from a shard's decoded ones: each game's `derive/` files in order, then its metrics."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from coworld_shared.episodes.model import Episode
from coworld_shared.files import replacing
from coworld_shared.games.scoresheet import Seat
from coworld_warehouse.definitions.metrics import behaviour_metrics
from coworld_warehouse.storage.parquet import arrow_schema
from coworld_warehouse.storage.schema import quoted, sql_files, tables
from coworld_warehouse.storage.store import Store, table_file
from coworld_warehouse.storage.views import connect, database

_PARQUET = "(FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION v2)"
_LARGE = ("events", "states")
"""Tables that are read where they lie, and at most once."""


def derived_tables(games: Sequence[str]) -> list[str]:
    return [*re.findall(r"INSERT INTO (\w+)", _steps(games)), "seat_metrics"]


def derive(games: Sequence[str], files: Mapping[str, Path]) -> None:
    """Read the decoded tables from their `files`, and write the derived ones to theirs."""
    derived = derived_tables(games)
    work = [
        _steps(games),
        *(f"INSERT INTO seat_metrics {select}" for select in ["FROM result_metrics", *_behaviour_rows(games)]),
    ]
    used = set(re.findall(r"\w+", " ".join(work)))
    statements = []
    for name, path in files.items():
        if name in derived:
            path.parent.mkdir(parents=True, exist_ok=True)
            columns = ", ".join(f"{column.name} {column.type}" for column in tables()[name].columns)
            statements.append(f"CREATE TABLE {name} ({columns})")
        elif name in used:
            pattern = quoted(re.sub(r"([\[*?])", r"[\1]", str(path)))
            kind = "VIEW" if name in _LARGE else "TABLE"
            statements.append(f"CREATE {kind} {name} AS FROM read_parquet({pattern}, hive_partitioning = false)")
    statements += work
    statements += [f"COPY {name} TO {quoted(files[name])} {_PARQUET}" for name in derived]
    with database(threads=1) as connection:
        for statement in filter(str.strip, statements):
            connection.execute(statement)


def judge_again(store: Store, batch: str, episodes: Sequence[Episode]) -> None:
    """Replace these episodes' rows of `episode_players` and then of `seat_metrics`. Nothing is expanded."""
    ids = ", ".join(quoted(episode.id) for episode in episodes)
    with connect(store.folder, store.files([batch]), ()) as connection:
        stored = connection.execute("SELECT episode_id, slot, role FROM stored.episode_players").fetchall()
    # A role that the results do not give may have come from the trace.
    traced = {(episode_id, slot): role for episode_id, slot, role in stored}
    seats = [
        {
            "episode_id": episode.id,
            **seat_row(seat, None if "roles" in episode.game.stated else traced.get((episode.id, seat.slot))),
        }
        for episode in episodes
        for seat in episode.seats
    ]
    _replace_rows(store, batch, "episode_players", ids, seats, ["FROM result_rows"])
    games = list(dict.fromkeys(episode.game.name for episode in episodes))
    results = [{"episode_id": episode.id, **row} for episode in episodes for row in result_metrics(episode)]
    _replace_rows(store, batch, "seat_metrics", ids, results, ["FROM result_rows", *_behaviour_rows(games)])


def _replace_rows(
    store: Store, batch: str, table: str, ids: str, result_rows: list[dict[str, Any]], selects: list[str]
) -> None:
    parts = [f"FROM stored.{table} WHERE episode_id NOT IN ({ids})"]
    parts += [f"FROM ({select}) WHERE episode_id IN ({ids})" for select in selects]
    file = table_file(store.folder, table, batch)
    with replacing(file) as scratch, connect(store.folder, store.files([batch])) as connection:
        connection.register("result_rows", pa.Table.from_pylist(result_rows, arrow_schema(tables()[table].types)))
        connection.execute(f"COPY ({' UNION ALL '.join(parts)}) TO {quoted(scratch)} {_PARQUET}")


def seat_row(seat: Seat, traced_role: str | None) -> dict[str, Any]:
    counts = {stat: int(seat.stats[stat]) for stat in ("tasks", "kills") if stat in seat.stats}
    return counts | {
        "slot": seat.slot,
        "policy": seat.policy,
        "policy_version": seat.who.version_id,
        "policy_name": seat.who.policy_name or seat.policy,
        "identity_source": "participants" if seat.who.version_id else "slot",
        "role": seat.role or traced_role or "unknown",
        "score": seat.score,
        "win": seat.win,
        "team": seat.team,
        "result": seat.result,
    }


def result_metrics(episode: Episode) -> Iterator[dict[str, Any]]:
    """The rows of `seat_metrics` that need only the results."""
    traits = episode.game.traits([episode])
    for metric, measure in episode.game.metrics(traits).items():
        for seat in () if metric.counts_dead_games else episode.seats:
            fraction = metric.applies_to(seat.role) and measure(episode, seat)
            if fraction and fraction[1] > 0:
                yield {"slot": seat.slot, "metric": metric.name, "numerator": fraction[0], "denominator": fraction[1]}


def _steps(games: Sequence[str]) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for game in games for path in sql_files(game, "derive"))


def _behaviour_rows(games: Sequence[str]) -> list[str]:
    return [each.stored_rows() for game in games for each in behaviour_metrics(game)]
