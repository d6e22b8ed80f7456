"""A metric: what is measured on a seat, and how to say it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from coworld_shared.episodes.model import Episode, Seat

Fraction = tuple[float, float]
Measure = Callable[["Episode", "Seat"], Fraction | None]


@dataclass(frozen=True)
class Metric:
    """A policy's value is the sum of its seats' numerators over the sum of their denominators.

    `measure` gives one seat's pair, or None where there is nothing to measure: missing is never zero.
    `kind` is `rate` for a share from 0 to 1, `bounded` for a mean that the game's rules keep in a narrow range, and
    `unbounded` for anything that can have a long tail. Empty `roles` means every role.
    """

    name: str
    meaning: str
    measure: Measure = field(repr=False, compare=False)
    kind: Literal["rate", "bounded", "unbounded"] = "unbounded"
    better: Literal["higher", "lower", "neither"] = "higher"
    roles: tuple[str, ...] = ()
    counts_dead_games: bool = False
    is_outcome: bool = False
    """It is the result, or is defined by it, so it can never explain the result."""

    @property
    def label(self) -> str:
        """The name as it reads in a sentence."""
        return self.name if ":" in self.name else self.name.replace("_", " ")

    @property
    def sign(self) -> int:
        """Multiply a difference by this, and more is better. As a target, a neutral metric is meant to rise."""
        return -1 if self.better == "lower" else 1

    def applies_to(self, role: str | None) -> bool:
        return not self.roles or role in self.roles

    def show(self, value: float | None) -> str:
        if value is None:
            return "n/a"
        if self.kind != "rate":
            return _number(value)
        # A rare event must not read as never, nor a rare miss as always.
        return f"{value:.1%}" if 0 < min(value, 1 - value) < 0.01 else f"{value:.0%}"

    def show_change(self, change: float | None, *, unit: bool = True) -> str:
        if change is None:
            return "n/a"
        if self.kind != "rate":
            return _number(change, "+")
        form = "+.1g" if 0 < abs(change) < 0.001 else "+.1f" if 0 < abs(change) < 0.01 else "+.0f"
        return f"{100 * change:{form}}{' points' if unit else ''}"

    def show_axis(self, change: float) -> str:
        return f"{100 * change if self.kind == 'rate' else change:+g}"


def _number(value: float, sign: str = "") -> str:
    if 0 < abs(value) < 0.01:
        return f"{value:{sign}.2g}"
    return f"{value:{sign},.{2 if abs(value) < 100 else 0}f}"


def per_seat(value: Callable[["Seat"], float | None]) -> Measure:
    """The measure of a metric that is a plain mean over seats."""

    def measure(episode: "Episode", seat: "Seat") -> Fraction | None:
        number = value(seat)
        return None if number is None else (float(number), 1.0)

    return measure
