"""What a piece of SQL needs of a warehouse, going by the tables and columns that it names.

A game's `tables.sql` marks what only snapshots can give, and what varies with their cadence.
"""

import re
from dataclasses import dataclass
from typing import Self

from coworld_warehouse.schema import EVERY_GAME, tables

_SNAPSHOTS = "needs snapshots"
_CADENCE = "varies with their cadence"
_COMMENT = re.compile(r"('[^']*')|--[^\n]*|/\*.*?\*/", re.DOTALL)
_OF_EVENTS = ("events", "seats")


@dataclass(frozen=True)
class Needs:
    event_tables: frozenset[str]
    snapshots: bool
    """True also for `events`, which may hold anything."""
    one_cadence: bool

    @classmethod
    def of(cls, sql: str, game: str) -> Self:
        words = set(re.findall(r"\w+", _COMMENT.sub(lambda found: found[1] or " ", sql).lower()))
        own = [table for table in tables().values() if table.game in (game, EVERY_GAME)]
        named = [table for table in own if table.name in words]
        docs = [table.doc for table in named]
        docs += [column.doc for table in named for column in table.columns if column.name in words]
        said = " ".join(docs).lower()
        event_tables = frozenset(t.name for t in named if t.game != EVERY_GAME or t.name in _OF_EVENTS)
        return cls(event_tables, _SNAPSHOTS in said or "events" in words, _CADENCE in said)


def has_tiers(game: str) -> bool:
    """Whether its expander is known to give the same events without snapshots."""
    return any(_SNAPSHOTS in table.doc.lower() for table in tables().values() if table.game == game)
