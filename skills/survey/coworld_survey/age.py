"""When a survey's games were played, and how long ago that is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self

from coworld_shared.episodes.model import Episode
from coworld_shared.words import count


@dataclass(frozen=True)
class Played:
    first: datetime | None
    last: datetime | None
    undated: int

    @classmethod
    def of(cls, episodes: Sequence[Episode]) -> Self:
        dates = [episode.created_at.astimezone(UTC) for episode in episodes if episode.created_at]
        return cls(min(dates, default=None), max(dates, default=None), len(episodes) - len(dates))

    def to_json(self) -> dict[str, Any]:
        first, last = (moment and moment.isoformat() for moment in (self.first, self.last))
        return {"first": first, "last": last, "undated": self.undated}

    def in_words(self, now: datetime) -> str:
        """It names the day of the survey, since a page may be read much later."""
        if self.first is None or self.last is None:
            return "The games have no dates, so their age is unknown."
        first = self.first.date()
        last = self.last.date()
        dates = f"on {last}" if first == last else f"from {first} to {last}"
        newest = _age(now - self.last)
        oldest = _age(now - self.first)
        ages = f"they are {newest}" if newest == oldest else f"the newest is {newest}, and the oldest {oldest}"
        undated = f" That leaves out {count(self.undated, 'game')} with no date." if self.undated else ""
        return f"The games were played {dates}. As of {now.date()}, {ages}.{undated}"


def _age(elapsed: timedelta) -> str:
    if elapsed < timedelta(days=-1):
        return "dated in the future"
    return f"{count(elapsed.days, 'day')} old" if elapsed.days > 0 else "less than a day old"
