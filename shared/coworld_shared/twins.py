"""Metrics that are one number under several names, such as a game's `scores` and its `painted_tiles`."""

from collections.abc import Collection, Sequence

import numpy as np

from coworld_shared.estimator import Floats
from coworld_shared.metric import Metric
from coworld_shared.seats import Seats

_FEWEST_SEATS = 10
_ROUNDING = 1e-4
"""In standard deviations."""


def without_twins(metrics: Sequence[Metric], sets: Sequence[Seats], keep: Collection[str] = ()) -> list[Metric]:
    """Less each metric that only repeats another in these seats, in other units or not.

    Those in `keep` and the outcomes always stay. Of other twins, the first that has a better end does.
    """
    kept: list[tuple[Metric, Floats]] = []
    twins = set()
    for metric in sorted(
        metrics, key=lambda each: (not (each.name in keep or each.is_outcome), each.better == "neither")
    ):
        values = np.concatenate([seats.values(metric) for seats in sets])
        may_go = not (metric.name in keep or metric.is_outcome or metric.counts_dead_games)
        if may_go and any(_repeats(metric, values, *earlier) for earlier in kept):
            twins.add(metric.name)
        else:
            kept.append((metric, values))
    return [metric for metric in metrics if metric.name not in twins]


def _repeats(metric: Metric, values: Floats, other: Metric, others: Floats) -> bool:
    """One with a better end stays if the other would not flag the same harm."""
    measured = ~np.isnan(values)
    if measured.sum() < _FEWEST_SEATS or not np.array_equal(measured, ~np.isnan(others)):
        return False
    own, theirs = values[measured], others[measured]
    if not (np.ptp(own) and np.ptp(theirs)):
        return False
    if not np.array_equal(own, theirs) and len(np.unique(own)) < 3:  # any two pairs of values lie on a line
        return False
    own = (own - own.mean()) / own.std()
    theirs = (theirs - theirs.mean()) / theirs.std()
    direction = 1 if own @ theirs > 0 else -1
    has_its_own_aim = metric.better != "neither" and (
        other.better == "neither" or metric.sign != direction * other.sign
    )
    return not has_its_own_aim and bool(np.abs(own - direction * theirs).max() < _ROUNDING)
