"""How far some games have got, counted as a survey counts them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from coworld_shared.episodes.model import AWAITED, Episode
from coworld_shared.platform.models import EpisodeRow

Fate = Literal["usable", "died", "unreadable", "cancelled", "gone", "played", "playing", "waiting"]
FATES: dict[Fate, str] = {
    "usable": "usable",
    "died": "died",
    "unreadable": "unreadable",
    "cancelled": "cancelled",
    "gone": "gone from the platform",
    "played": "played, and not collected yet",
    "playing": "being played",
    "waiting": "still to come",
}
"""Each with its words in the page's key."""
_LOST: tuple[Fate, ...] = ("died", "unreadable", "cancelled", "gone")
_CANCELLED = ("cancelled", "over_budget")


@dataclass(frozen=True)
class Progress:
    counts: Counter[Fate]

    @classmethod
    def of(cls, rows: Sequence[EpisodeRow], episodes: Mapping[str, Episode]) -> Self:
        return cls(Counter(fate_of_a_row(row, episodes.get(row.id)) for row in rows))

    @classmethod
    def in_all(cls, parts: Iterable["Progress"]) -> Self:
        return cls(sum((part.counts for part in parts), Counter[Fate]()))

    @property
    def shares(self) -> dict[Fate, float]:
        return {fate: self.counts[fate] / self.counts.total() for fate in FATES if self.counts[fate]}

    @property
    def to_come(self) -> int:
        return self.counts["played"] + self.counts["playing"] + self.counts["waiting"]

    def __str__(self) -> str:
        counts = self.counts
        ended = counts.total() - self.to_come - counts["gone"]
        lost = [f", {counts[fate]:,} {fate}" for fate in _LOST if counts[fate]]
        return f"{ended:,} of {counts.total():,}{''.join(lost)}"


@dataclass(frozen=True)
class Row:
    """One bar of the page: a request, or one folder of a run's games."""

    name: str
    under_the_name: str
    progress: Progress
    remark: str = ""
    link: str | None = None


def has_ended(episode: Episode) -> bool:
    return episode.excluded not in AWAITED


def fate_of_a_row(row: EpisodeRow, episode: Episode | None) -> Fate:
    """The platform calls a game completed even if a seat never connected. Only its results tell."""
    if row.status == "cancelled":
        return "cancelled"
    if not row.finished:
        return "playing" if row.has_started else "waiting"
    return fate_on_disk(episode) if episode and has_ended(episode) else "played"


def fate_on_disk(episode: Episode) -> Fate:
    """Of an episode that has ended."""
    if episode.excluded is None:
        return "usable"
    if episode.excluded in _CANCELLED:
        return "cancelled"
    return "died" if episode.dead else "unreadable"
