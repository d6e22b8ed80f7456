"""The tables that SQL makes from a shard's decoded ones: each game's `derive/` files in order, then its metrics."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from coworld_warehouse.metrics import SqlMetric
from coworld_warehouse.schema import sql_files, tables
from coworld_warehouse.views import memory, quoted


def derived_tables(games: Sequence[str]) -> list[str]:
    return [*re.findall(r"INSERT INTO (\w+)", _steps(games)), "seat_metrics"]


def derive(games: Sequence[str], files: Mapping[str, Path]) -> None:
    """Read the decoded tables from their `files`, and write the derived ones to theirs."""
    derived = derived_tables(games)
    metrics = [SqlMetric.read(path) for game in games for path in sql_files(game, "metrics")]
    work = [_steps(games), "INSERT INTO seat_metrics BY NAME FROM result_metrics", *map(_measure, metrics)]
    used = set(re.findall(r"\w+", " ".join(work)))
    statements = []
    for name, path in files.items():
        if name in derived:
            path.parent.mkdir(parents=True, exist_ok=True)
            statements.append(
                f"CREATE TABLE {name} ({', '.join(f'{c.name} {c.type}' for c in tables()[name].columns)})"
            )
        elif name in used:
            pattern = re.sub(r"([\[*?])", r"[\1]", str(path))
            kind = "VIEW" if name in ("events", "states") else "TABLE"  # those are large, and read at most once
            statements.append(
                f"CREATE {kind} {name} AS FROM read_parquet({quoted(pattern)}, hive_partitioning = false)"
            )
    statements += work
    for name in derived:
        options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION v2"
        statements.append(f"COPY {name} TO {quoted(files[name])} ({options})")
    with memory(threads=1) as connection:
        for statement in filter(str.strip, statements):
            connection.execute(statement)


def _steps(games: Sequence[str]) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for game in games for path in sql_files(game, "derive"))


def _measure(metric: SqlMetric) -> str:
    roles = ", ".join(map(quoted, metric.header.get("roles", ())))
    in_role = f"SEMI JOIN (FROM episode_players WHERE role IN ({roles})) USING (episode_id, slot)" if roles else ""
    return (
        f"INSERT INTO seat_metrics SELECT episode_id, slot, {quoted(metric.name)}, numerator, denominator "
        f"FROM ({metric.sql}\n) {in_role} WHERE numerator IS NOT NULL AND denominator > 0"
    )
