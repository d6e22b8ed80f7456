"""A knob is a setting of the policy: a number within a range, or a choice among a few values."""

import json
import math
from collections.abc import Sequence

import msgspec

Value = bool | int | float | str
Lists = dict[str, list[Value]]
"""For each knob, the values from which the policy picks one."""

_DECIMALS = 4


class Number(msgspec.Struct, frozen=True, tag=True):
    name: str
    today: int | float
    low: float
    high: float
    whole: bool = False
    log: bool = False

    def place(self, value: float) -> float:
        """From 0 at the low end of its range to 1 at the high end."""
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def at(self, place: float) -> float:
        """The value at a place, with no more digits than a person would want to read."""
        if place == self.place(self.today):
            return self.today if self.whole else float(self.today)
        place = min(1, max(0, place))
        value = self.low * (self.high / self.low) ** place if self.log else self.low + place * (self.high - self.low)
        if self.whole:
            return math.floor(value + 0.5)
        size = min(value, self.high - self.low) if self.log else self.high - self.low
        rounded = round(value, _DECIMALS - min(0, math.floor(math.log10(size))))
        return float(min(self.high, max(self.low, rounded)))


class Choice(msgspec.Struct, frozen=True, tag=True):
    """A switch is a choice of two."""

    name: str
    values: tuple[Value, ...]
    """Today's first."""

    @property
    def today(self) -> Value:
        return self.values[0]


Knob = Number | Choice


def spelled(value: object) -> str:
    """As in the policy's file."""
    return json.dumps(value, ensure_ascii=False)


def alone(values: dict[str, Value]) -> Lists:
    """The lists of a finished version, which has nothing to pick."""
    return {name: [value] for name, value in values.items()}


def range_of(knob: Knob) -> Sequence[object]:
    """What `tune.toml` says of it, whatever today's value is."""
    if isinstance(knob, Choice):
        return sorted(map(spelled, knob.values))
    return [knob.low, knob.high, knob.whole, knob.log]


def described(knob: Knob) -> str:
    """As a line of a dry run."""
    if isinstance(knob, Choice):
        values = " or ".join(map(spelled, knob.values))
    else:
        kind = "a whole number" if knob.whole else "a number"
        values = f"{kind} from {knob.low:g} to {knob.high:g}{', on a log scale' * knob.log}"
    return f"  {knob.name}: {values}; today {spelled(knob.today)}"
