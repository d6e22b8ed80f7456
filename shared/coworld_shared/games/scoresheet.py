"""What a game's rules look at: the seats of one episode, and how it was set up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from coworld_shared.blobs import Blob
from coworld_shared.platform.models import Json, Participant


@dataclass(frozen=True, slots=True)
class Seat:
    slot: int
    policy: str
    """`name:vN`, or `slot N` when nothing says who played."""
    who: Participant
    role: str | None = None
    score: float | None = None
    win: bool | None = None
    at_fault: bool = False
    stats: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Scoresheet:
    id: str
    seats: tuple[Seat, ...] = ()
    config: Json | None = None
    scoring: str | None = None
    """Names the scoring rules, for a game that has changed them."""
    files: tuple[Blob, ...] = ()
    """The replay, traces and events."""


Fraction = tuple[float, float]
Measure = Callable[[Scoresheet, Seat], Fraction | None]
"""One seat's numerator and denominator of a metric, or None for nothing to measure: missing is never zero."""


def per_seat(value: Callable[[Seat], float | None]) -> Measure:
    """The measure of a metric that is a plain mean over seats."""

    def measure(sheet: Scoresheet, seat: Seat) -> Fraction | None:
        number = value(seat)
        return None if number is None else (float(number), 1.0)

    return measure
