"""A guard is a metric that must not get worse, or not by more than its margin."""

import math
from dataclasses import dataclass
from typing import Self

from coworld_shared.concerns import Concern
from coworld_shared.errors import InputError
from coworld_shared.games.metrics import TOP_SCORE
from coworld_shared.metric import Metric
from coworld_warehouse.definitions.metrics import is_a_path

_HOW_TO_SAY = "If less is better, say so in the game's game.toml; `game --init` writes one."


def parse_amount(typed: str) -> float:
    """`5%` is 0.05. What is no number gives NaN."""
    typed = typed.strip()
    try:
        return float(typed.removesuffix("%")) / (100 if typed.endswith("%") else 1)
    except ValueError:
        return math.nan


@dataclass(frozen=True)
class Promise:
    """A guard as it was asked for: `METRIC`, or `METRIC=MARGIN`."""

    metric: str
    """As typed."""
    margin: float | None = None
    """The harm that it may tolerate."""
    is_late: bool = False
    """It was added after games were seen, so it may hold a result back and never let one through."""

    @classmethod
    def parse(cls, typed: str) -> Self:
        metric, equals, amount = typed.rpartition("=")
        if not equals or is_a_path(typed):
            return cls(typed.strip())
        margin = parse_amount(amount)
        if not (metric.strip() and 0 <= margin < math.inf):
            raise InputError(
                f"The guard {typed!r} should be METRIC or METRIC=MARGIN. The margin is the most harm that you would "
                "accept, with no sign, as in ops_fail_rate=5% or score=2."
            )
        return cls(metric.strip(), margin)

    def __str__(self) -> str:
        return self.metric if self.margin is None else f"{self.metric}={self.margin!r}"

    def words(self, metric: Metric) -> str:
        by = "" if self.margin is None else f" by more than {metric.show_size(self.margin)}"
        return f"{metric.name} must not {'rise' if metric.better == 'lower' else 'fall'}{by}"


@dataclass(frozen=True)
class Guard:
    """What the games made of a promise."""

    metric: str
    passed: bool
    diff: float | None = None
    """None when it could not be measured, which fails it."""
    low: float | None = None
    high: float | None = None
    margin: float | None = None
    allowance: float | None = None
    """How far chance could have moved `diff`, by the test that decided this guard. None with no interval."""
    wants_more_games: bool = False
    """Its margin is too narrow for these games, and a few times as many would settle it."""

    def lacked_only_games(self, metric: Metric) -> bool:
        """It failed although the harm that was measured is within its margin."""
        if self.passed or self.diff is None or self.margin is None or self.allowance is None:
            return False
        return -metric.sign * self.diff < self.margin

    def words(self, metric: Metric) -> str:
        said = f"Guard {self.metric} {self._result(metric)}"
        if metric.better == "neither":
            said += f" Nothing says which way it is good, so the guard is against its falling. {_HOW_TO_SAY}"
        return said

    def concern(self, metric: Metric) -> Concern:
        """Of one that did not pass."""
        if self.lacked_only_games(metric):
            return Concern(
                "unproven_guard", self.words(metric), "best", f"the guard {self.metric} failed for want of games"
            )
        return Concern("failed_guard", self.words(metric), "best", f"the guard {self.metric} failed")

    def _result(self, metric: Metric) -> str:
        """A short run can pass a guard only for want of games, so the loss that it could hide is said too."""
        if self.diff is None:
            return "FAILED: it was not measured in two games of each side."
        change = metric.show_change(self.diff)
        if self.low is None or self.high is None:
            if self.passed:
                return f"held, at {change}; with no interval, it could be hiding any loss."
            return f"FAILED: it got worse, by {change}, and there is no interval to show that this is chance."
        change += f" ({metric.show_interval(self.low, self.high)})"
        harm = "a loss" if metric.sign > 0 else "a rise"
        if self.margin is not None:
            most = metric.show_size(max(0, (self.allowance or 0) - metric.sign * self.diff))
            margin = metric.show_size(self.margin)
            if self.passed:
                return f"held, at {change}: the games allow {harm} of at most {most}, and its margin is {margin}."
            why = " for want of games" if self.lacked_only_games(metric) else ""
            return f"FAILED{why}, at {change}: the games allow {harm} of {most}, and its margin is only {margin}."
        if not self.passed:
            chance = f" Chance explains at most {metric.show_size(self.allowance)}." if self.allowance else ""
            return f"FAILED: it got worse, by {change}.{chance}"
        worst = self.low if metric.sign > 0 else self.high
        if metric.sign * worst >= 0:
            return f"held, at {change}, which rules out {harm}."
        return f"held, at {change}; it could still be hiding {harm} of {metric.show_size(worst)}."


def require_direction(guard: Metric) -> None:
    """To guess would pass a candidate that dies more often."""
    if guard.better == "neither" and guard.name != TOP_SCORE.name:
        raise InputError(
            f"Nothing says which way {guard.name} is good, so it cannot be a guard yet. In the game's game.toml, which "
            f'`game --init` writes, add [metrics."{guard.name}"] and under it better = "lower" or "higher". '
            "A SQL file takes `-- better: lower`."
        )
