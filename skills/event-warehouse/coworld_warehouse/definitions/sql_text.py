"""SQL as people paste it. DuckDB's own tokenizer tells code from strings and comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import duckdb

from coworld_shared.errors import InputError

_PLACEHOLDERS = {"events": "events", "players": "episode_players"}
_READ_ONLY = "The warehouse is read-only: give SELECTs, with any CREATE TEMP statements before them."


@dataclass(frozen=True)
class Statement:
    sql: str
    is_select: bool
    """Otherwise it is a CREATE, which lasts only as long as the connection."""
    parameters: frozenset[str]
    """In lower case."""


def with_table_names(sql: str) -> str:
    """Older SQL has `{events}` and `{players}` where a table's name goes."""
    for found in reversed(list(_in_code(r"(?i)\{ *(events|players) *\}", sql))):
        sql = f"{sql[: found.start()]} {_PLACEHOLDERS[found[1].lower()]} {sql[found.end() :]}"
    return sql


def parameters(sql: str) -> list[str]:
    return list(dict.fromkeys(found[1] for found in _in_code(r"\$([A-Za-z]\w*)(?![\w$])", sql)))


def statements(connection: duckdb.DuckDBPyConnection, sql: str) -> list[Statement]:
    """All are checked before any is run. The last is a SELECT."""
    found = []
    for text in _split(sql):
        parts = connection.extract_statements(text)
        kinds = [part.type.name for part in parts]
        names = frozenset(name.lower() for part in parts for name in part.named_parameters)
        if kinds == ["MULTI"]:  # a PIVOT; as a subquery, it can be nothing but a read
            found.append(Statement(f"FROM ({text}\n)", True, names))
        elif set(kinds) - {"CREATE", "SELECT"}:
            raise InputError(_READ_ONLY)
        elif kinds:
            found.append(Statement(text, kinds[-1] == "SELECT", names))
    if not found:
        raise InputError("The SQL holds no statement. A `--` comment runs to the end of its line, so keep line breaks.")
    if not found[-1].is_select:
        raise InputError(_READ_ONLY)
    return found


def _split(sql: str) -> Iterator[str]:
    """Each statement keeps its line number, for DuckDB's messages."""
    start = 0
    for end in [*(found.start() for found in _in_code(";", sql)), len(sql)]:
        yield "\n" * sql.count("\n", 0, start) + sql[start:end]
        start = end + 1


def _in_code(pattern: str, sql: str) -> Iterator[re.Match[str]]:
    """The matches that begin a token, and so lie in no string, quoted name or comment."""
    matches = list(re.finditer(pattern, sql))
    if matches:
        # The tokenizer counts bytes, so it gets one for each character.
        starts = {start for start, _ in duckdb.tokenize(re.sub(r"[^\x00-\x7f]", "x", sql))}
        yield from (found for found in matches if found.start() in starts)
