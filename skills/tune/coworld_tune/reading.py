"""How a round's games were read, and what was doubted about that."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from coworld_shared.concerns import Concern
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.reader import scan
from coworld_shared.files import digest
from coworld_shared.games.game import Game
from coworld_shared.games.registry import Registry


@dataclass(frozen=True)
class ReadAs:
    coworld: str | None
    code: str
    """The `name` of its `Game`."""
    described: str
    """A digest of its game.toml at the time."""
    doubts: list[Concern]

    @classmethod
    def of(cls, episodes: EpisodeSet) -> Self | None:
        """None if no game can be used."""
        if not episodes.usable:
            return None
        last = episodes.usable[-1]
        return cls(last.coworld_name, last.game.name, as_described(last.game), episodes.doubts())

    @property
    def is_stale(self) -> bool:
        return self.described != as_described(Registry().find_again(self.coworld, self.code))

    def with_open_doubts(self, games: Path) -> Self:
        """Once game.toml has changed, only the games can show which doubts that answered."""
        if not (self.doubts and self.is_stale):
            return self
        return replace(self, doubts=scan([games]).doubts() if games.exists() else [])


def as_described(game: Game) -> str:
    """Empty if the user has not described it."""
    own = [description.document for description, _ in game.layers if not description.is_built_in]
    return digest(own, 8) if own else ""
