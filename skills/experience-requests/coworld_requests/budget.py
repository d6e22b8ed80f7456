"""The one rule on spending: nothing is sent whose expected price would take a job past its budget."""

from dataclasses import dataclass

LOWEST_PRICE = 0.5
HIGHEST_PRICE = 3.3
"""Credits for an episode: the range of quotes that has been seen. No route gives a price before a request exists."""
DAILY_REFILL = 71
"""Credits, for an ordinary account."""

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Budget:
    limit: float | None
    committed: float = 0
    """The credits of the requests that exist, or may."""
    price: float = HIGHEST_PRICE
    """Expected of the next episode: the mean of the job's own quotes, and until it has one the highest ever seen."""

    def affords(self, episodes: int) -> int:
        """How many of these `episodes` may be bought."""
        if self.limit is None or not self.price:
            return episodes
        room = max(0, self.limit - self.committed)
        return int(min(episodes, room / self.price + _ROUNDING))
