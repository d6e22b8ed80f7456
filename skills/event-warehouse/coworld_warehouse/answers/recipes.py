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
from coworld_warehouse.definitions.sql_text import parameters
from coworld_warehouse.storage.schema import EVERY_GAME, sql_files, tables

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


def for_the_episode(recipes: Sequence[Recipe], typed: Sequence[str], warehouse: "Warehouse") -> Sequence[Recipe]:
    """Without those that a game of the warehouse has, where the parameters name an episode of another."""
    episode = _given(typed).get("episode", "")
    found = episode and warehouse.rows("SELECT game FROM episodes WHERE episode_id = $id", id=_episode_id(episode))
    if not found:
        return recipes
    others = {table.game for table in tables().values()} - {EVERY_GAME, found[0][0]}
    return [recipe for recipe in recipes if recipe.game not in others]


def only_episode(path: str) -> EpisodeSet:
    found = read_episodes(path)
    if len(found.episodes) > 1:
        raise InputError(f"{path} holds {len(found.episodes)} episodes. Name one, such as {found.episodes[0].path}.")
    return found


def bind(sql: str, typed: Sequence[str], recipe: Recipe | None, warehouse: "Warehouse") -> dict[str, Any]:
    """Values for the SQL's parameters. They are bound, never pasted in. A recipe's optional ones are null."""
    names = parameters(sql)
    given = _given(typed)
    for setting in typed:
        name, equals, _ = setting.partition("=")
        if not equals or name.strip() not in names:
            raise InputError(f"--param {setting!r} should be NAME=VALUE, where the names here are: {listing(names)}.")
    if absent := [name for name in (recipe.required if recipe else names) if name not in given]:
        raise InputError(f"This needs a value for {listing(absent)}: add -p {absent[0]}=VALUE.")
    if recipe and "policy" in given:
        versions = warehouse.rows("SELECT DISTINCT policy_version, policy FROM episode_players")
        given["policy"] = pick_policy(given["policy"], versions, "this warehouse")
    if recipe and given.get("episode"):
        given["episode"] = _episode_id(given["episode"])
    return {name: given.get(name) for name in names}


def _given(typed: Sequence[str]) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (setting.partition("=") for setting in typed)}


def _episode_id(typed: str) -> str:
    return only_episode(typed).episodes[0].id if Path(typed).exists() else typed
