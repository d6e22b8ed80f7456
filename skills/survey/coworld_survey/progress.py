"""How far some requests have got, counted as a survey counts their games."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from coworld_shared.episodes.model import AWAITED, Episode
from coworld_shared.platform.models import EpisodeRow

Fate = Literal["usable", "died", "unreadable", "cancelled", "playing", "waiting"]
FATES: tuple[Fate, ...] = ("usable", "died", "unreadable", "cancelled", "playing", "waiting")


@dataclass(frozen=True)
class Progress:
    counts: Counter[Fate]

    @classmethod
    def of(cls, rows: Sequence[EpisodeRow], episodes: Mapping[str, Episode]) -> Self:
        return cls(Counter(_fate(row, episodes.get(row.id)) for row in rows))

    @property
    def shares(self) -> dict[Fate, float]:
        return {fate: self.counts[fate] / self.counts.total() for fate in FATES if self.counts[fate]}

    def __str__(self) -> str:
        counts = self.counts
        over = counts.total() - counts["playing"] - counts["waiting"]
        lost = [f", {counts[fate]:,} {fate}" for fate in FATES[1:4] if counts[fate]]
        return f"{over:,} of {counts.total():,}{''.join(lost)}"


def _fate(row: EpisodeRow, episode: Episode | None) -> Fate:
    """The platform calls a game completed even if a seat never connected. Only its results tell."""
    if row.status == "cancelled":
        return "cancelled"
    if not row.finished or episode is None or episode.excluded in AWAITED:
        return "playing" if row.has_started else "waiting"
    if episode.excluded is None:
        return "usable"
    return "died" if episode.dead else "unreadable"
