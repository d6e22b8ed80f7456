"""Asking a warehouse questions, read-only."""

import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import duckdb

from coworld_shared.errors import InputError
from coworld_warehouse.definitions.sql_text import statements, with_table_names
from coworld_warehouse.storage.schema import tables
from coworld_warehouse.storage.store import CATALOG_FILE, FULL_BATCH, Store
from coworld_warehouse.storage.views import connect, interruptibly

T = TypeVar("T")
_WHOLE_CATALOG = {"show", "information_schema", "duckdb_views", "duckdb_columns", "sqlite_master"}


@dataclass(frozen=True)
class Answer:
    columns: list[str]
    rows: list[tuple[Any, ...]]
    cut: bool = False
    """There are more rows than the limit allowed."""


class Warehouse:
    """An open warehouse: `with Warehouse(folder) as w: w.query("SELECT ...")`. It may be queried while it is built."""

    def __init__(self, folder: Path | str) -> None:
        folder = Path(folder)
        self.store = Store.open(folder.parent if folder.name == CATALOG_FILE else folder)
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._opened = ExitStack()
        self._views = {"episodes"}
        if not self.store.batches:
            raise InputError(f"The warehouse {folder} holds no episodes yet. Run `build`, or let it finish a batch.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()

    def narrow_to(self, episode_ids: Iterable[str]) -> None:
        """From now on, read only the batches that hold these episodes and a full batch's worth of others.

        A question about one of them then costs the same in a warehouse of any size.
        """
        store = self.store
        kept = {store.records[id_].batch for id_ in episode_ids if id_ in store.records}
        kept.update(next(store.slices(FULL_BATCH)))
        store.batches = {name: held for name, held in store.batches.items() if name in kept}
        self._connection = None

    def query(self, sql: str, params: dict[str, Any] | None = None, limit: int | None = None) -> Answer:
        return self.using(sql, lambda relation: _fetch(relation, limit), params)

    def query_each(self, sql: str, params: dict[str, Any] | None = None, limit: int | None = None) -> list[Answer]:
        """An answer for each SELECT of the text."""
        return self.using_each(sql, lambda relation, _number, _total: _fetch(relation, limit), params)

    def rows(self, sql: str, **params: Any) -> list[tuple[Any, ...]]:
        """For one SELECT of our own. It is planned once, where a relation is planned twice."""
        return self._ask(sql, lambda connection: _rows(connection, sql, params), "The query")

    def seat_rows(self, sql: str, source: str) -> list[tuple[Any, ...]]:
        """The rows of a metric's SQL."""
        columns = "episode_id::VARCHAR, slot::INTEGER, numerator::DOUBLE, denominator::DOUBLE"
        rows = self.using(sql, lambda relation: relation.select(columns).fetchall(), source=source)
        if "create" in sql.lower():  # the next metric may give a temporary table the same name
            self._connection = None
        return rows

    def using(
        self,
        sql: str,
        work: Callable[[duckdb.DuckDBPyRelation], T],
        params: dict[str, Any] | None = None,
        source: str = "The query",
    ) -> T:
        """Give `work` the query as a DuckDB relation, for `.df()`, `.to_arrow_table()` and the like."""

        def only(relation: duckdb.DuckDBPyRelation, _number: int, total: int) -> T:
            if total > 1:
                raise InputError(f"{source} has {total} SELECTs. Give one, with any CREATE TEMP statements before it.")
            return work(relation)

        return self.using_each(sql, only, params, source)[0]

    def using_each(
        self,
        sql: str,
        work: Callable[[duckdb.DuckDBPyRelation, int, int], T],
        params: dict[str, Any] | None = None,
        source: str = "The query",
    ) -> list[T]:
        """Give `work` each SELECT in turn, with its number from 1 and how many there are."""
        sql = with_table_names(sql)
        return self._ask(sql, lambda connection: _run(connection, sql, work, params or {}), source)

    def _ask(self, sql: str, run: Callable[[duckdb.DuckDBPyConnection], T], source: str) -> T:
        """Give `run` a connection that has the views which `sql` names."""
        needed = _views_named_in(sql)
        while True:
            try:
                return interruptibly(self._connection_with(needed), run)
            except duckdb.Error as error:
                # A build that is running merges files away. If it has moved on, so do we.
                latest = Store.open(self.store.folder)
                if latest.batches == self.store.batches:
                    lost = not all((latest.folder / file).exists() for file in latest.live_files())
                    lost = lost or ("logs" in needed and "logs" not in latest.files())  # older than that table
                    fix = (
                        "Run `build` again to complete the warehouse." if lost else "`query --schema` lists the tables."
                    )
                    raise InputError(f"{source} failed. {str(error).strip()}\n{fix}") from error
                self.store = latest
                self._connection = None

    def _connection_with(self, needed: set[str]) -> duckdb.DuckDBPyConnection:
        """The first question gets only its own views. One that needs others gets them all, so that it is the last."""
        if self._connection is not None:
            if needed <= self._views:
                return self._connection
            needed = set(tables())
        self._views |= needed
        self._connection = None
        self._opened.close()
        views = connect(self.store.folder, self.store.files(), self._views)
        self._connection = self._opened.enter_context(views)
        return self._connection


def _views_named_in(sql: str) -> set[str]:
    """The view `events` reads every table, but `stored.events` only its own."""
    text = sql.lower()
    words = set(re.findall(r"\w+", text))
    if words & _WHOLE_CATALOG or re.search(r"(?<!stored\.)\bevents\b", text):
        return set(tables())
    return words & tables().keys()


def _rows(connection: duckdb.DuckDBPyConnection, sql: str, params: dict[str, Any]) -> list[tuple[Any, ...]]:
    (statement,) = connection.extract_statements(sql)
    own = {name: value for name, value in params.items() if name in statement.named_parameters}
    return connection.execute(statement, own or None).fetchall()


def _run(
    connection: duckdb.DuckDBPyConnection,
    sql: str,
    work: Callable[[duckdb.DuckDBPyRelation, int, int], T],
    params: dict[str, Any],
) -> list[T]:
    found = statements(connection, sql)
    total = sum(statement.is_select for statement in found)
    results: list[T] = []
    for statement in found:
        own = {name: value for name, value in params.items() if name.lower() in statement.parameters}
        if statement.is_select:
            relation = connection.sql(statement.sql, params=own or None)
            results.append(work(relation, len(results) + 1, total))
        else:
            connection.execute(statement.sql, own or None)
    return results


def _fetch(relation: duckdb.DuckDBPyRelation, limit: int | None) -> Answer:
    # Python needs a time-zone library to hold such a value, and text says the same.
    columns = [f"#{n}{'::VARCHAR' if 'TIME ZONE' in str(t) else ''}" for n, t in enumerate(relation.types, 1)]
    plain = relation.project(", ".join(columns))
    if limit is not None:
        plain = plain.limit(limit + 1)
    rows = plain.fetchall()
    cut = limit is not None and len(rows) > limit
    return Answer(_distinct(relation.columns), rows[:limit], cut)


def _distinct(columns: list[str]) -> list[str]:
    """Names that can key a JSON object, so that a repeated one loses no column."""
    names: list[str] = []
    for name in columns:
        while name in names:
            name += "_"
        names.append(name)
    return names
