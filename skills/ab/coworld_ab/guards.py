"""A guard is a metric that must not get worse."""

from dataclasses import dataclass
from typing import Self

from coworld_shared.errors import InputError
from coworld_shared.games.metrics import TOP_SCORE
from coworld_shared.metric import Metric

_HOW_TO_SAY = "If less is better, say so in the game's game.toml; `game --init` writes one."


@dataclass(frozen=True)
class Guard:
    metric: str
    passed: bool
    diff: float | None = None
    """None when it could not be measured, which fails it."""
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, metric: Metric, diff: float, low: float | None, high: float | None) -> Self:
        """It fails when its interval is wholly on the bad side. A metric with no better end must not fall."""
        best = high if metric.sign > 0 else low
        return cls(metric.name, best is None or metric.sign * best >= 0, diff, low, high)

    def words(self, metric: Metric) -> str:
        said = self._result(metric)
        if metric.better == "neither":
            said += f" Nothing says which way it is good, so the guard is against its falling. {_HOW_TO_SAY}"
        return said

    def _result(self, metric: Metric) -> str:
        """A short run can pass a guard only for want of games, so the loss that it could hide is said too."""
        if self.diff is None:
            return f"Guard {self.metric} FAILED: it was not measured in two games of each side."
        change = metric.show_change(self.diff)
        if self.low is None or self.high is None:
            return f"Guard {self.metric} held, at {change}; with no interval, it could be hiding any loss."
        change += f" ({metric.show_interval(self.low, self.high)})"
        worst = self.low if metric.sign > 0 else self.high
        if not self.passed:
            return f"Guard {self.metric} FAILED: it got worse, by {change}."
        harm = "a loss" if metric.sign > 0 else "a rise"
        if metric.sign * worst >= 0:
            return f"Guard {self.metric} held, at {change}, which rules out {harm}."
        return f"Guard {self.metric} held, at {change}; it could still be hiding {harm} of {metric.show_size(worst)}."


def require_direction(guard: Metric) -> None:
    """To guess would pass a candidate that dies more often."""
    if guard.better == "neither" and guard.name != TOP_SCORE.name:
        raise InputError(
            f"Nothing says which way {guard.name} is good, so it cannot be a guard yet. In the game's game.toml, which "
            f'`game --init` writes, add [metrics."{guard.name}"] and under it better = "lower" or "higher". '
            "A SQL file takes `-- better: lower`."
        )
