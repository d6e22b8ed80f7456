"""The views over a warehouse's files, for our own queries and for any DuckDB client."""

import atexit
import errno
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import duckdb

from coworld_shared.files import replacing
from coworld_warehouse.storage.schema import GAMES, Table, quoted, tables

T = TypeVar("T")
Files = Mapping[str, Sequence[str]]
"""Each table's Parquet files, relative to the warehouse."""

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,  # nothing here may reach for the network
    "enable_external_file_cache": False,  # an idle engine would hold on to the files that it has read
}
# DuckDB words these itself, under several types. It quotes a KeyboardInterrupt that came while it called Python.
_INTERRUPTED = re.compile(r"\AQuery interrupted|\AINTERRUPT Error|(^|: )KeyboardInterrupt: ", re.MULTILINE)
_NO_ROOM = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "not enough space on the disk", "max_temp_directory")
_OF_STORAGE = (duckdb.OperationalError, duckdb.FatalException)
_DUCKDB_MAJOR = int(duckdb.__version__.partition(".")[0])
# Binding a view opens the first file of each table that it reads. DuckDB 2 can leave that until the view is used.
_VIEW_OPTIONS = "WITH (DEFER_BINDING)" if _DUCKDB_MAJOR >= 2 else ""
_idle_engines: defaultdict[int | None, list[duckdb.DuckDBPyConnection]] = defaultdict(list)
"""By their number of threads. Starting one takes longer than most of our queries."""


@contextmanager
def _python_failures() -> Iterator[None]:
    """Raise Ctrl-C and a full disk as Python does, so that neither is taken for bad SQL or a damaged episode."""
    try:
        yield
    except (RuntimeError, duckdb.Error) as error:
        if _INTERRUPTED.search(str(error)):
            raise KeyboardInterrupt from error
        if isinstance(error, _OF_STORAGE) and any(words in str(error) for words in _NO_ROOM):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
        raise


@contextmanager
def database(file: Path | str = ":memory:", threads: int | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """The one way into DuckDB."""
    with _python_failures(), _engine(threads) as engine, engine.cursor() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"ATTACH {quoted(file)} AS memory")
        connection.execute("USE memory")
        yield connection


@contextmanager
def _engine(threads: int | None) -> Iterator[duckdb.DuckDBPyConnection]:
    """One that nobody else is using. It is kept for the next caller, without its database, unless anything failed."""
    try:
        engine = _idle_engines[threads].pop()
    except IndexError:
        engine = _start_engine(threads)
    try:
        yield engine
    except BaseException:
        engine.close()
        raise
    try:
        engine.execute("DETACH memory")
    except duckdb.Error:
        engine.close()
    else:
        _idle_engines[threads].append(engine)


def _start_engine(threads: int | None) -> duckdb.DuckDBPyConnection:
    config = dict(_CONFIG)
    if threads:
        config["threads"] = threads
    engine = duckdb.connect(config=config)
    engine.execute("ATTACH ':memory:' AS idle; USE idle; DETACH memory")
    return engine


@atexit.register
def _stop_engines() -> None:
    """Closing one removes its spill folder."""
    for engines in _idle_engines.values():
        for engine in engines:
            engine.close()


@contextmanager
def connect(folder: Path, files: Files, only: Collection[str] | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """Each view takes time to define, so a quick question names the `only` views that it needs."""
    with database() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        _define(connection, folder, files, only)
        yield connection


def interruptibly(connection: duckdb.DuckDBPyConnection, work: Callable[[duckdb.DuckDBPyConnection], T]) -> T:
    """For SQL that may never end. DuckDB overlooks Ctrl-C while its own threads are busy, so we wait outside it."""
    with _python_failures(), ThreadPoolExecutor(1) as thread:
        running = thread.submit(work, connection)
        try:
            return running.result()
        finally:
            while not running.done():
                connection.interrupt()
                wait([running], timeout=0.05)


def write_catalog(path: Path, files: Files) -> None:
    with replacing(path) as scratch, database(scratch) as connection:
        _define(connection, path.parent, files, None)
        connection.execute("CHECKPOINT")  # closing does this too, but says nothing if it fails


def _define(connection: duckdb.DuckDBPyConnection, folder: Path, files: Files, only: Collection[str] | None) -> None:
    wanted = [name for name in tables() if name in files and (only is None or name in only)]
    stored = ["episode_players", *wanted]
    has_seats = only is None or "seats" in only
    if has_seats:
        stored += ["episodes", "seats"]
    plain = [name for name in wanted if name not in ("events", "seats")]
    statements = ["CREATE SCHEMA stored", _sql_file("location.sql")]
    statements += [_stored(tables()[name], files.get(name, ())) for name in dict.fromkeys(stored)]
    statements += [_view(name, _with_parties(tables()[name])) for name in plain]
    if has_seats:
        statements.append(_view("seats", _sql_file("seats.sql")))
    if "events" in wanted and len(wanted) == len(files.keys() & tables()):  # this view reads all the others
        statements += _events([tables()[name] for name in wanted])
    connection.execute(f"SET VARIABLE warehouse = {quoted(folder.resolve())}")
    connection.execute(";\n".join(["BEGIN", *statements, "COMMIT"]))


def _sql_file(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _view(name: str, select: str) -> str:
    return f"CREATE VIEW {name} {_VIEW_OPTIONS} AS {select}"


def _stored(table: Table, files: Sequence[str]) -> str:
    """Columns are matched by name, and one that is newer than a file is null in its rows."""
    if not files:
        nulls = ", ".join(f"NULL::{column.type} AS {column.name}" for column in table.columns)
        return _view(f"stored.{table.name}", f"SELECT {nulls} WHERE false")
    paths = f"list_transform([{', '.join(map(quoted, files))}], lambda file: warehouse_file(file))"
    columns = ", ".join(
        f"'{c.name}': {{name: '{c.name}', type: '{c.type}', default_value: NULL}}" for c in table.columns
    )
    options = f"hive_partitioning = false, schema = MAP {{{columns}}}"
    return _view(f"stored.{table.name}", f"FROM read_parquet({paths}, {options})")


def _with_parties(table: Table) -> str:
    facts = joins = ""
    for party in table.parties:
        seat = f"{party}seat"
        facts += f", {seat}.policy AS {party}policy, {seat}.role AS {party}role"
        joins += f" LEFT JOIN stored.episode_players AS {seat}"
        joins += f" ON {seat}.episode_id = t.episode_id AND {seat}.slot = t.{party}slot"
    return f"SELECT t.*{facts} FROM stored.{table.name} AS t{joins}"


def _events(present: list[Table]) -> Iterator[str]:
    """Stored rows, and each game's typed tables turned back into rows."""
    branches = ["SELECT episode_id, ts, slot, key, value FROM stored.events"]
    for folder in (GAMES / game for game in dict.fromkeys(table.game for table in present)):
        if (folder / "macros.sql").exists():
            yield (folder / "macros.sql").read_text(encoding="utf-8")
        if (folder / "events.sql").exists():
            branches.append((folder / "events.sql").read_text(encoding="utf-8"))
    # Each branch has a constant key, so a filter on `key` skips the others unread.
    typed = (f"SELECT #1, #2::BIGINT, #3::INTEGER, #4, #5::VARCHAR FROM ({branch}\n)" for branch in branches[1:])
    union = "\nUNION ALL\n".join([branches[0], *typed])
    select = _sql_file("events.sql").replace("all_rows", f"({union})")
    yield _view("events", select)
