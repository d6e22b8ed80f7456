"""How a round's games were read. Its doubts stay open after the games are gone, until game.toml answers each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.files import digest
from coworld_shared.games.doubts import doubts_about
from coworld_shared.games.doubts.doubt import Doubt
from coworld_shared.games.game import Game
from coworld_shared.games.registry import Registry


@dataclass(frozen=True)
class ReadAs:
    name: str
    """Of the game, as an episode gives it."""
    coworld: str | None
    code: str
    """The `name` of its `Game`."""
    version: str | None
    variant: str | None
    described: str
    """A digest of its game.toml at the time."""
    doubts: list[tuple[Doubt, str]]
    """Each with a digest of what game.toml then said on the matter."""

    @classmethod
    def of(cls, episodes: EpisodeSet) -> Self | None:
        """None if no game can be used."""
        if not episodes.usable:
            return None
        last = episodes.usable[-1]
        game = last.game
        readings = [episode.reading for episode in episodes.usable if episode.reading]
        doubts = [(doubt, _said_about(doubt, game)) for doubt in doubts_about(game, readings)]
        described = as_described(game)
        return cls(last.game_name, last.coworld_name, game.name, last.game_version, last.variant, described, doubts)

    @cached_property
    def game(self) -> Game:
        """As game.toml has it now."""
        return Registry().find_again(self.coworld, self.code, self.version, self.variant)

    @property
    def is_stale(self) -> bool:
        return self.described != as_described(self.game)

    @property
    def open_doubts(self) -> list[Doubt]:
        return [doubt for doubt, said in self.doubts if said == _said_about(doubt, self.game)]


def as_described(game: Game) -> str:
    """Empty if the user has not described it."""
    own = [description.document for description, _ in game.layers if not description.is_built_in]
    return digest(own, 8) if own else ""


def _said_about(doubt: Doubt, game: Game) -> str:
    return digest(doubt.settings_in(game.stated), 8)
