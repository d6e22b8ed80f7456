"""Where a run's games come from. The loop asks a source for them, and cannot tell which kind it has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from coworld_requests.budget import Budget
from coworld_shared.episodes.model import EpisodeSet


@dataclass(frozen=True)
class Order:
    """Games of one arm, in one cell, that were asked for together."""

    arm: str
    cell: int
    episodes: int
    id: str | None = None
    """The `request_id` of its episodes. None until it has been sent."""
    reused: bool = False
    """An earlier run bought it."""


@dataclass(frozen=True)
class Stock:
    """All that a source has been asked for, and all that has come of it."""

    episodes: Mapping[str, EpisodeSet]
    """By arm."""
    orders: Sequence[Order]
    budget: Budget
    unsent: int = 0
    """Episodes that are ordered, and certainly not bought."""
    busy: bool = False
    """Games are being played, or their files are on the way."""
    blocked: Literal["credits", "refused"] | None = None
    """Why it takes no more orders for now."""
    was_cancelled: bool = False
    """Someone else has cancelled some of its episodes."""
    is_closed: bool = False


class Source(Protocol):
    def collect(self, planned: int | None) -> Stock:
        """Take in the games that have ended. `planned` is the size of an arm, where one was fixed."""

    def buy(self, games: Mapping[str, Sequence[int]]) -> bool:
        """Start what is unsent, and this many more games of each arm in each cell. False if none could start yet."""

    def wait(self) -> bool:
        """Sleep until there may be news. False when nothing has moved for too long."""

    def close(self) -> None:
        """Start nothing more, and cancel what has not started."""
