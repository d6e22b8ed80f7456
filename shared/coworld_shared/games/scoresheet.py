"""What a game's rules look at: the seats of one episode, and how it was set up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from coworld_shared.blobs import Blob
from coworld_shared.platform.models import Json, Participant

Result = Literal["win", "draw", "loss"]
Fraction = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Seat:
    slot: int
    policy: str
    """`name:vN`, or `slot N` when nothing says who played."""
    who: Participant
    role: str | None = None
    score: float | None = None
    win: bool | None = None
    """It won or, in a game that names no winner, had the best score."""
    at_fault: bool = False
    stats: Mapping[str, float] = field(default_factory=dict)
    team: str | None = None
    """None for a seat that plays for itself."""
    result: Result | None = None
    """None when the game names no winner."""
    fallbacks: Fraction = (0, 0)
    """The turns that the game played for it, and all its turns: 0 where those are not known."""

    @property
    def side(self) -> str | int:
        """Equal for teammates."""
        return self.team or self.slot


@dataclass(frozen=True, slots=True, kw_only=True)
class Scoresheet:
    id: str
    seats: tuple[Seat, ...] = ()
    config: Json | None = None
    scoring: str | None = None
    """Names the scoring rules, for a game that has changed them."""
    files: tuple[Blob, ...] = ()
    """The replay, traces and events."""
    side_scores: Mapping[str | int, float] = field(default_factory=dict)
    """The mean score of each side's seats, negated where less is better."""
    not_by_seat: tuple[str, ...] = ()
    """The lists of its results that are no facts of each seat, which a manifest alone cannot tell."""


Measure = Callable[[Scoresheet, Seat], Fraction | None]
"""One seat's numerator and denominator of a metric, or None for nothing to measure: missing is never zero."""


def per_seat(value: Callable[[Seat], float | None]) -> Measure:
    """The measure of a metric that is a plain mean over seats."""

    def measure(sheet: Scoresheet, seat: Seat) -> Fraction | None:
        number = value(seat)
        return None if number is None else (float(number), 1.0)

    return measure
