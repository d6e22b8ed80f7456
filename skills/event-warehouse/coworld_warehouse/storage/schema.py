"""The warehouse's tables, read from each game's `tables.sql`: the one source of their types and their documentation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

GAMES = Path(__file__).parents[1] / "games"
EVERY_GAME = "generic"

_COLUMN = re.compile(r"^\s+(\w+) ([A-Z]+(?:\[\])?),?(?: +-- (.*))?$", re.MULTILINE)


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    doc: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    game: str
    doc: str
    columns: tuple[Column, ...]
    """As stored. `episode_id` comes first in every table."""

    @property
    def types(self) -> Mapping[str, str]:
        return {column.name: column.type for column in self.columns}

    @property
    def parties(self) -> list[str]:
        """The prefix of each column that holds a seat: `` for `slot`, `victim_` for `victim_slot`."""
        if self.name in ("episode_players", "events"):
            return []
        return [
            column.name.removesuffix("slot") for column in self.columns if re.fullmatch(r"(\w+_)?slot", column.name)
        ]

    @property
    def view_columns(self) -> list[Column]:
        """As queried: each seat has its policy and role beside it."""
        joined = [Column(f"{party}{fact}", "VARCHAR") for party in self.parties for fact in ("policy", "role")]
        return [*self.columns, *joined]


@cache
def tables() -> dict[str, Table]:
    found = {}
    for folder in sorted(GAMES.glob("*/tables.sql"), key=lambda path: (path.parent.name != EVERY_GAME, path)):
        for block in folder.read_text(encoding="utf-8").split(");\n")[:-1]:
            comment, _, definition = block.partition("CREATE TABLE ")
            name = definition.split()[0]
            doc = " ".join(re.sub(r"(?m)^--", "", comment).split())
            columns = (Column(*parts) for parts in _COLUMN.findall(definition))
            found[name] = Table(name, folder.parent.name, doc, (Column("episode_id", "VARCHAR"), *columns))
    return found


def sql_files(game: str, kind: str) -> list[Path]:
    """A game's `derive`, `metrics`, `recipes` or `scene` files, in the order of their names."""
    return sorted((GAMES / game / kind).glob("*.sql"))


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
