"""Whether guards are cleared. They get one look, so they are tested with Student's t, on one side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import stdtrit

from coworld_ab.guards import Guard
from coworld_shared.estimator import student
from coworld_shared.metric import Metric

_FALSE_ALARMS = 0.05
_ENOUGH = 1.645 / (1.645 + 0.842)
"""With an allowance of this share of its margin, a guard clears four harmless changes in five."""
_WITHIN_REACH = 4
"""An allowance shrinks so many times with the square of as many games."""
_PLAIN = 2
"""A harm so many allowances from the margin needs no more games, and stopping on it adds no error (Haybittle-Peto)."""


@dataclass(frozen=True)
class Guarded:
    """A guard's metric, and its change from the baseline to the candidate."""

    metric: Metric
    margin: float | None
    diff: float | None
    se: float = 0
    """0 where the games give no interval."""
    degrees_of_freedom: float = math.inf
    is_late: bool = False


def clear(guarded: Sequence[Guarded]) -> list[Guard]:
    """Those with no margin fail only on a clear harm, and share one 5% chance of a false alarm (Bonferroni).

    A late guard takes nothing from the share of the first ones, or adding a few would clear one that had failed.
    """
    first = sum(each.margin is None and not each.is_late for each in guarded)
    return [_clear(each, first + each.is_late) for each in guarded]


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
    wants_more = margin is not None and _wants_more_games(harm, margin, allowance)
    return Guard(name, passed, diff, diff - half, diff + half, margin, allowance, wants_more)


def _wants_more_games(harm: float, margin: float, allowance: float) -> bool:
    """It does not ask whether the guard passes now, so the guard still gets only one look."""
    enough = _ENOUGH * margin
    is_plain = abs(harm - margin) >= _PLAIN * allowance
    return enough < allowance <= _WITHIN_REACH * enough and not is_plain
