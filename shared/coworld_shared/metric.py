"""A metric's description, which is plain data, and how to say its values."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """A policy's value is the sum of its seats' numerators over the sum of their denominators.

    `kind` is `rate` for a share from 0 to 1, `bounded` for a mean that the game's rules keep in a narrow range, and
    `unbounded` for anything that can have a long tail. Empty `roles` means every role.
    """

    name: str
    meaning: str
    kind: Literal["rate", "bounded", "unbounded"] = "unbounded"
    better: Literal["higher", "lower", "neither"] = "higher"
    roles: tuple[str, ...] = ()
    counts_dead_games: bool = False
    is_outcome: bool = False
    """It is the result, or is defined by it, so it can never explain the result."""
    bounds: tuple[float, float] | None = None
    """What a description promises that no seat's value passes."""
    clip: tuple[float, float] | None = None
    """Each seat's value is kept within these bounds."""

    @property
    def label(self) -> str:
        """The name as it reads in a sentence."""
        return self.name if ":" in self.name else self.name.replace("_", " ")

    @property
    def sign(self) -> int:
        """Multiply a difference by this, and more is better. As a target, a neutral metric is meant to rise."""
        return -1 if self.better == "lower" else 1

    @property
    def has_bounds(self) -> bool:
        return self.kind == "rate" or bool(self.bounds or self.clip)

    def applies_to(self, role: str | None) -> bool:
        return not self.roles or role in self.roles

    def show(self, value: float | None) -> str:
        if value is None:
            return "n/a"
        if self.kind != "rate":
            return _number(value)
        # A rare event must not read as never, nor a rare miss as always.
        return f"{value:.1%}" if 0 < min(value, 1 - value) < 0.01 else f"{value:.0%}"

    def show_interval(self, low: float | None, high: float | None) -> str:
        """Of a change."""
        return f"{self.show_change(low, unit=False)} to {self.show_change(high, unit=False)}"

    def show_change(self, change: float | None, *, unit: bool = True) -> str:
        if change is None:
            return "n/a"
        if self.kind != "rate":
            return _number(change, "+")
        form = "+.0f"
        if 0 < abs(change) < 0.001:
            form = "+.1g"
        elif 0 < abs(change) < 0.01:
            form = "+.1f"
        points = f"{100 * change:{form}}"
        if not unit:
            return points
        return f"{points} point" if points[1:] == "1" else f"{points} points"

    def show_size(self, change: float | None) -> str:
        """A change without its sign."""
        return self.show_change(change).lstrip("+-")

    def show_axis(self, change: float) -> str:
        return f"{100 * change if self.kind == 'rate' else change:+g}"


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, which is None when the episodes show no spread to judge by."""

    value: float
    low: float | None
    high: float | None
    episodes: int


def _number(value: float, sign: str = "") -> str:
    if 0 < abs(value) < 0.01:
        return f"{value:{sign}.2g}"
    return f"{value:{sign},.{2 if abs(value) < 100 else 0}f}"
