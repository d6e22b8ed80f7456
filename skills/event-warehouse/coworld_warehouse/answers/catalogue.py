"""The tables, metrics and recipes, described for `query --schema` and for the skill's references alike."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from coworld_shared.games.description import own_descriptions
from coworld_shared.games.registry import GENERIC, known_games
from coworld_shared.text import read_text
from coworld_warehouse.answers.recipes import Recipe, recipes_for
from coworld_warehouse.definitions.metrics import EVERY_TRAIT, built_in_metrics
from coworld_warehouse.storage.schema import EVERY_GAME, Column, Table, tables
from coworld_warehouse.storage.store import Store

_PREFACE = """# Catalogue

Written by `query --schema`. Every table has `episode_id`. Beside each `slot` are that seat's `policy` (name:vN) and
`role`; beside `victim_slot` are `victim_policy` and `victim_role`, and so on. Times are ticks. A column without a type
is an integer. A game.toml can change which way a metric is better; `game` shows that."""
_EVENTS = ("ts", "episode_id", "slot", "policy_version", "policy_name", "role", "key", "value")


def games_in(warehouse: Path | None) -> list[str]:
    present = Store.open(warehouse).files() if warehouse else tables()
    return list(dict.fromkeys(table.game for name, table in tables().items() if name in present))


def recipes_in(warehouse: Path | None) -> list[Recipe]:
    """The built-in ones, then those beside the game.toml of each of its games; without a warehouse, of any game."""
    described = own_descriptions()
    if warehouse and described:
        from coworld_warehouse.query import Warehouse

        with Warehouse(warehouse) as opened:
            played = [game for (game,) in opened.rows("SELECT DISTINCT game FROM episodes")]
        described = [description for description in described if any(map(description.describes, played))]
    files = [file for description in described for file in sorted(description.path.parent.glob("recipes/*.sql"))]
    return [*recipes_for(games_in(warehouse)), *(Recipe.parse(read_text(file), file) for file in files)]


def columns_of(table: Table) -> list[Column]:
    """As a query sees them."""
    if table.name != "events":
        return table.view_columns
    stored = {column.name: column for column in table.columns}
    return [stored.get(name, Column(name, "VARCHAR")) for name in _EVENTS]


def describe_tables(games: list[str]) -> tuple[str, dict[str, Any]]:
    lines, document = [_PREFACE], dict[str, Any](tables=[], metrics=[])
    for game in (game for game in known_games() if game.name in games):
        lines.append(f"\n## {'Every game' if game.name == EVERY_GAME else game.name}")
        for table in (table for table in tables().values() if table.game == game.name):
            document["tables"].append(asdict(table) | {"columns": list(map(asdict, columns_of(table)))})
            own = columns_of(table) if table.name == "events" else table.columns[1:]
            typed = (f"`{c.name}`" + ("" if c.type in ("INTEGER", "BIGINT") else f" {c.type.lower()}") for c in own)
            lines += [f"\n### {table.name}\n", table.doc, "", ", ".join(typed)]
            lines += ["", *(f"- `{c.name}`: {c.doc}" for c in own if c.doc)] if any(c.doc for c in own) else []
        inherited = () if game is GENERIC else [metric.name for metric in GENERIC.metrics(EVERY_TRAIT)]
        lines += ["\n### Metrics\n", "| Name | Roles | Better | Definition |", "|---|---|---|---|"]
        for m in (metric for metric in built_in_metrics(game, EVERY_TRAIT) if metric.name not in inherited):
            document["metrics"].append({"game": game.name, "name": m.name, "meaning": m.meaning, "better": m.better})
            lines.append(f"| `{m.name}` | {', '.join(m.roles) or 'all'} | {m.better} | {m.meaning} |")
    return "\n".join(lines), document


def describe_recipes(found: list[Recipe]) -> tuple[str, dict[str, Any]]:
    lines = ["| Recipe | Game | Parameters (* is required) | Question |", "|---|---|---|---|"]
    for recipe in found:
        params = ", ".join(name + "*" * (name in recipe.required) for name in recipe.params)
        lines.append(f"| `{recipe.name}` | {recipe.game.replace(EVERY_GAME, 'any')} | {params} | {recipe.question} |")
    return "\n".join(lines), {"recipes": [asdict(recipe) | {"params": recipe.params} for recipe in found]}
