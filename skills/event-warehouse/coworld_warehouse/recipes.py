"""Ready-made questions: SQL files named for the recipe, whose comments give the question and its parameters."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.errors import InputError
from coworld_shared.policy import pick_policy
from coworld_shared.words import listing, suggestion
from coworld_warehouse.schema import sql_files
from coworld_warehouse.sql_text import parameters

if TYPE_CHECKING:
    from coworld_warehouse.query import Warehouse


@dataclass(frozen=True)
class Recipe:
    name: str
    game: str
    question: str
    required: tuple[str, ...]
    sql: str

    @classmethod
    def parse(cls, sql: str, path: Path) -> Self:
        header = {"question": f"Defined in {path.name}."} | dict(
            re.findall(r"(?m)^-- *(question|requires): *(.*)", sql)
        )
        return cls(path.stem, path.parts[-3], header["question"], tuple(header.get("requires", "").split()), sql)

    @property
    def params(self) -> list[str]:
        return parameters(self.sql)


def recipes_for(games: Iterable[str]) -> list[Recipe]:
    return [
        Recipe.parse(path.read_text(encoding="utf-8"), path) for game in games for path in sql_files(game, "recipes")
    ]


def find_recipe(typed: str, recipes: Iterable[Recipe]) -> Recipe:
    """Of two with one name, the later."""
    known = {recipe.name.lower().replace("-", "_"): recipe for recipe in recipes}
    name = typed.strip().lower().replace("-", "_")
    if name not in known:
        raise InputError(
            f"This warehouse has no recipe {typed!r}.{suggestion(name, known)} It has {listing(known, 40)}."
        )
    return known[name]


def only_episode(path: str) -> EpisodeSet:
    found = read_episodes(path)
    if len(found.episodes) > 1:
        raise InputError(f"{path} holds {len(found.episodes)} episodes. Name one, such as {found.episodes[0].path}.")
    return found


def bind(sql: str, typed: Sequence[str], recipe: Recipe | None, warehouse: "Warehouse") -> dict[str, Any]:
    """Values for the SQL's parameters. They are bound, never pasted in. A recipe's optional ones are null."""
    names, given = parameters(sql), {}
    for setting in typed:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or name not in names:
            raise InputError(f"--param {setting!r} should be NAME=VALUE, where the names here are: {listing(names)}.")
        given[name] = value
    if absent := [name for name in (recipe.required if recipe else names) if name not in given]:
        raise InputError(f"This needs a value for {listing(absent)}: add -p {absent[0]}=VALUE.")
    if recipe and "policy" in given:
        versions = warehouse.rows("SELECT DISTINCT policy_version, policy FROM episode_players")
        by_id = (label for version_id, label in versions if version_id == given["policy"].lower())
        given["policy"] = pick_policy(next(by_id, given["policy"]), [label for _, label in versions], "this warehouse")
    if recipe and given.get("episode") and Path(given["episode"]).exists():
        given["episode"] = only_episode(given["episode"]).episodes[0].id
    return {name: given.get(name) for name in names}
