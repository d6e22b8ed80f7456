"""Whether guards are cleared. They get one look, so they are tested with Student's t, on one side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import stdtrit

from coworld_ab.guards import Guard
from coworld_shared.estimator import student
from coworld_shared.metric import Metric

_FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Guarded:
    """A guard's metric, and its change from the baseline to the candidate."""

    metric: Metric
    margin: float | None
    diff: float | None
    se: float = 0
    """0 where the games give no interval."""
    degrees_of_freedom: float = math.inf


def clear(guarded: Sequence[Guarded]) -> list[Guard]:
    """Those with no margin fail only on a clear harm, and share one 5% chance of a false alarm (Bonferroni)."""
    sharing = sum(each.margin is None for each in guarded)
    return [_clear(each, sharing) for each in guarded]


def _clear(guarded: Guarded, sharing: int) -> Guard:
    name = guarded.metric.name
    diff = guarded.diff
    margin = guarded.margin
    if diff is None:
        return Guard(name, passed=False, margin=margin)
    harm = -guarded.metric.sign * diff
    if not guarded.se:
        return Guard(name, harm <= 0, diff, margin=margin)
    risk = _FALSE_ALARMS / sharing if margin is None else _FALSE_ALARMS
    allowance = float(stdtrit(guarded.degrees_of_freedom, 1 - risk)) * guarded.se
    passed = harm <= allowance if margin is None else harm + allowance <= margin
    half, _ = student(diff, guarded.se, guarded.degrees_of_freedom)
    return Guard(name, passed, diff, diff - half, diff + half, margin, allowance)
