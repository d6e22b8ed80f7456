"""The one place that finds a game: the user's game.toml, over a built-in game, over the conventions."""

from collections.abc import Mapping

from coworld_shared.errors import InputError
from coworld_shared.games.cogs_vs_clips import CogsVsClips
from coworld_shared.games.crewrift import Crewrift
from coworld_shared.games.description import Description, built_in_descriptions, own_descriptions
from coworld_shared.games.game import Game
from coworld_shared.games.paintarena import PaintArena
from coworld_shared.games.published import Published
from coworld_shared.platform.models import Json
from coworld_shared.terminal import shown
from coworld_shared.words import listing, plain

CODED: tuple[type[Game], ...] = (Crewrift, CogsVsClips, PaintArena)
"""The games that have code of their own, for events or for rules that no description could hold."""
GENERIC = Game()


class Registry:
    """Reads the descriptions once, for any number of episodes. `published` is by the game's name."""

    def __init__(self, published: Mapping[str, Published] | None = None) -> None:
        self._published = {plain(name): facts for name, facts in (published or {}).items()}
        self._own = own_descriptions()
        self._games: dict[object, Game] = {}

    def find(
        self, name: str | None, results: Json | None = None, version: str | None = None, variant: str | None = None
    ) -> Game:
        name = name or ""
        by_name = next((kind for kind in CODED if kind.is_called(name)), None)
        by_results = None if by_name else next((kind for kind in CODED if kind.wrote(results or {})), None)
        key = (name, by_results, version, variant)
        if key not in self._games:
            # A game that is described under its own name is not the one that its results resemble.
            is_its_own = any(each.describes(name) for each in built_in_descriptions())
            kind = by_name or (None if is_its_own else by_results) or Game
            self._games[key] = self._made(kind, name, version, variant)
        return self._games[key]

    def find_again(self, name: str | None, code: str) -> Game:
        """Without its results. `code` is the `name` of the game that `find` gave for them."""
        kind = next((kind for kind in CODED if kind.name == code), Game)
        return self._made(kind, name or "", None, None)

    def _made(self, kind: type[Game], name: str, version: str | None, variant: str | None) -> Game:
        names = [name or "unknown"] if kind is Game else [name, kind.name]
        published = self._published.get(plain(name), Published())
        return kind(self._descriptions(names), published, version, variant)

    def _descriptions(self, names: list[str]) -> list[Description]:
        built_in = [each for each in built_in_descriptions() if any(map(each.describes, names))]
        own = [each for each in self._own if any(map(each.describes, names))]
        if len(own) > 1:
            raise InputError(f"{listing(shown(each.path) for each in own)} describe the same game. Keep one.")
        return built_in + own


def game_for(name: str | None, published: Published | None = None) -> Game:
    return Registry({name: published} if name and published else None).find(name)


def known_games() -> list[Game]:
    """Those with code of their own, after the generic game."""
    return [GENERIC, *(kind([d for d in built_in_descriptions() if d.describes(kind.name)]) for kind in CODED)]
