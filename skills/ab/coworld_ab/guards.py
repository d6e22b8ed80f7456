"""A guard is a metric that must not get worse. It is named before any game is seen."""

from dataclasses import dataclass
from typing import Self

from coworld_shared.metric import Metric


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
        return " ".join([self._result(metric), *on_an_undirected_guard(metric)])

    def _result(self, metric: Metric) -> str:
        """A short run can pass a guard only for want of games, so the loss that it could hide is said too."""
        if self.diff is None:
            return f"Guard {self.metric} FAILED: it was not measured in two games of each side."
        change = metric.show_change(self.diff)
        if self.low is None or self.high is None:
            return f"Guard {self.metric} held, at {change}; with no interval, it could be hiding any loss."
        change += f" ({metric.show_change(self.low, unit=False)} to {metric.show_change(self.high, unit=False)})"
        worst = self.low if metric.sign > 0 else self.high
        if not self.passed:
            return f"Guard {self.metric} FAILED: it got worse, by {change}."
        if metric.sign * worst >= 0:
            return f"Guard {self.metric} held, at {change}, which rules out a loss."
        harm = f"a {'loss' if metric.sign > 0 else 'rise'} of {metric.show_size(worst)}"
        return f"Guard {self.metric} held, at {change}; it could still be hiding {harm}."


def on_an_undirected_guard(metric: Metric) -> list[str]:
    if metric.better != "neither":
        return []
    return [
        f"Nothing says which way {metric.name} is good, so the guard is against its falling. "
        "If less is better, say so in the game's game.toml; `game --init` writes one."
    ]
