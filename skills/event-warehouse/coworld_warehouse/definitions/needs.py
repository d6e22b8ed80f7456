"""What a piece of SQL needs of a warehouse, going by the tables and columns that it names.

A game's `tables.sql` marks what only snapshots can give, and what varies with their cadence.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from coworld_warehouse.storage.schema import EVERY_GAME, tables

_SNAPSHOTS = "needs snapshots"
_CADENCE = "varies with their cadence"
_NOT_CODE = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_OF_EVENTS = ("events", "seats")
_HOLD_ANYTHING = {"events", "seat_metrics"}
_BEFORE_TABLES = ("from", "join", "pivot", "unpivot", "table")
_BEFORE_COLUMNS = ("select", "where", "group", "order", "having", "qualify")


@dataclass(frozen=True)
class Needs:
    event_tables: frozenset[str]
    positions: bool
    """It names what only snapshots can give."""
    snapshots: bool
    """That, or it reads a table that may hold anything."""
    one_cadence: bool

    @classmethod
    def of(cls, sql: str, game: str) -> Self:
        words = re.findall(r"\w+|[()]", _NOT_CODE.sub(" ", sql).lower())
        sources = set(_in_from_clauses(words))
        named = [table for table in tables().values() if table.game in (game, EVERY_GAME) and table.name in sources]
        docs = [table.doc for table in named]
        docs += [column.doc for table in named for column in table.columns if column.name in words]
        said = " ".join(docs).lower()
        event_tables = frozenset(t.name for t in named if t.game != EVERY_GAME or t.name in _OF_EVENTS)
        positions = _SNAPSHOTS in said
        return cls(event_tables, positions, positions or bool(sources & _HOLD_ANYTHING), _CADENCE in said)


def _in_from_clauses(words: Iterable[str]) -> Iterator[str]:
    """Elsewhere, a table's name is a column's: `kills` is both."""
    is_inside = [False]  # at each depth of brackets
    for word in words:
        if word == "(":
            is_inside.append(is_inside[-1])
        elif word == ")":
            is_inside = is_inside[:-1] or [False]
        elif word in _BEFORE_TABLES + _BEFORE_COLUMNS:
            is_inside[-1] = word in _BEFORE_TABLES
        elif is_inside[-1]:
            yield word


def has_tiers(game: str) -> bool:
    """Whether its expander is known to give the same events without snapshots."""
    return any(_SNAPSHOTS in table.doc.lower() for table in tables().values() if table.game == game)
