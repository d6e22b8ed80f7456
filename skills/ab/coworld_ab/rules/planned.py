"""The planned rule, for a run of a fixed size, as pure functions of two tallies.

A 5% false-verdict rate is split in two. 4% goes to a continuous O'Brien-Fleming boundary (Lan and DeMets, 1983) that
holds up to the planned size, and 1% to a normal-mixture confidence sequence (Robbins, 1970) that holds for ever. So
the data may be looked at after every episode, and a run may be extended. Both assume a roughly normal difference.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr

from coworld_ab.comparison import Look
from coworld_shared.estimator import Differences, Floats, Tally, differences, student
from coworld_shared.metric import Metric

ALPHA = 0.05
MIN_EPISODES = 20
MIN_EPISODES_LONG_TAILED = 50
POWER_FACTOR = 9.3
"""Episodes per arm for 80% power, over (variance of A + variance of B) / lift^2."""
RULE_OF_THREE = 3
"""What never happened in n games has a rate below about 3/n, with 95% confidence."""
_RARE = 0.1

Method = Literal["sequential", "t", "open"]

_BOUNDARY = 2.326
_MIXTURE = 11.5
_MIXTURE_ALPHA = 0.01


def critical_value(fraction: Floats) -> Floats:
    """How many standard errors make a verdict, when this `fraction` of the planned episodes is in."""
    r = _MIXTURE * fraction
    mixture = np.sqrt((1 + 1 / r) * np.log((1 + r) / _MIXTURE_ALPHA**2))
    value: Floats = np.minimum(np.where(fraction <= 1, _BOUNDARY / np.sqrt(fraction), np.inf), mixture)
    return value


def p_value(z: Floats, fraction: Floats) -> Floats:
    """At most `ALPHA` where `z` reaches the critical value."""
    r = _MIXTURE * fraction
    planned = np.where(fraction <= 1, 5 * ndtr(-abs(z) * np.sqrt(fraction)), 1.0)
    mixture = 5 * np.sqrt(1 + r) * np.exp(-(z**2) * r / (2 * (1 + r)))
    value: Floats = np.minimum(1.0, np.minimum(planned, mixture))
    return value


def fewest_episodes(metric: Metric) -> int:
    """Per arm, before the sequential rule may give a verdict."""
    return MIN_EPISODES_LONG_TAILED if metric.kind == "unbounded" else MIN_EPISODES


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's (1979) step-down adjustment, in the order given. None is a test that was not made."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted = list(p_values)
    floor = 0.0
    for rank, (p, index) in enumerate(ranked):
        floor = max(floor, min(1.0, (len(ranked) - rank) * p))
        adjusted[index] = floor
    return adjusted


def harmonic(a: float, b: float) -> float:
    """The size of two equal arms that hold as much information as these two."""
    return 2 * a * b / (a + b) if a and b else 0.0


@dataclass(frozen=True)
class Schedule:
    """Which looks are taken at the data."""

    planned: float | None = None
    """Episodes per arm, fixed before any data. None takes what is present, which holds for one look only."""
    settled: tuple[int, int] | None = None
    """While a run is going: each arm's unbroken run of finished episodes, in creation order. None once it is over."""
    paired: bool = False
    minimum: int = MIN_EPISODES


@dataclass(frozen=True)
class Analysis:
    """Estimates use every episode. `direction` and `p` come from replaying the looks."""

    base: float
    cand: float
    diff: float
    se: float
    low: float | None
    high: float | None
    n_base: int
    n_cand: int
    method: Method | None
    """None when there are too few episodes for any verdict."""
    p: float | None
    direction: int
    """The sign of the difference at the first crossing; 0 without one, or if later games contradict it."""
    reached_at: int | None
    looks: Floats
    """Rows of episodes per arm, difference, and the interval's half-width (NaN where no verdict could fall), the
    standard error, and the fraction of the planned episodes."""
    degrees_of_freedom: float

    def path(self) -> list[Look]:
        return [
            Look(int(n), diff, *_bounds(diff, half))
            for n, diff, half, _, _ in self.looks.tolist()
            if not math.isnan(diff)
        ]

    def futile_at(self, sign: int, lift: float | None) -> int | None:
        """The first look with under a 5% chance of ending in a gain, even if the planned `lift` is real.

        This is conditional power (Lan, Simon and Halperin, 1982). It speaks of this run's size, and rules no gain out.
        """
        steps, diff, half, se, t = self.looks.T
        with np.errstate(divide="ignore", invalid="ignore"):
            theta = math.sqrt(POWER_FACTOR) if lift is None else lift / (se * np.sqrt(t))
            chance = ndtr((sign * diff / se * np.sqrt(t) + theta * (1 - t) - _BOUNDARY) / np.sqrt(1 - t))
        hopeless = np.flatnonzero((chance < ALPHA) & (t < 1) & ~np.isnan(half))
        return int(steps[hopeless[0]]) if len(hopeless) and self.method == "sequential" else None

    def survives(self, handicap: float) -> bool:
        """Whether some look would still cross the same way, were the difference `handicap` closer to zero."""
        return bool((self.direction * self.looks[:, 1] - handicap >= self.looks[:, 2]).any())


def analyse(base: Tally, cand: Tally, schedule: Schedule) -> Analysis | None:
    """None when the two arms have too little in common to give a difference at all."""
    if not (len(base) and len(cand)):
        return None
    longest = max(len(base), len(cand))
    # Looks pair the arms' k-th episodes. The longer arm runs on alone only once nothing more can come.
    last = longest if schedule.settled is None else min(schedule.settled)
    steps = np.append(np.arange(1, last + 1), longest)  # the extra step is the estimate, not a look
    upto_base = np.minimum(steps, len(base))
    upto_cand = np.minimum(steps, len(cand))
    path = differences(base, cand, upto_base, upto_cand, paired=schedule.paired)
    diff = float(path.diff[-1])
    if math.isnan(diff):
        return None
    planned = schedule.planned or harmonic(len(base), len(cand))
    fraction = 2 * upto_base * upto_cand / (upto_base + upto_cand) / planned
    eligible = np.minimum(path.n_base, path.n_cand) >= schedule.minimum
    method: Method | None = None
    half, p = np.full((2, len(steps)), np.nan)
    if eligible[-1]:
        method = "sequential"
        with np.errstate(divide="ignore", invalid="ignore"):
            z = np.where(path.diff == 0, 0.0, path.diff / path.se)
        half[eligible] = (critical_value(fraction) * path.se)[eligible]
        p[eligible] = p_value(z, fraction)[eligible]
    elif schedule.settled is None:
        method = "t"
        half[-2:], p[-2:] = _one_look(path, schedule.paired)
    crossings = np.flatnonzero((path.diff[:-1] != 0) & (abs(path.diff[:-1]) >= half[:-1]))
    looked = p[:-1][~np.isnan(p[:-1])]
    least_p = float(looked.min()) if len(looked) else None
    low, high = _bounds(diff, float(half[-1]))
    if not (diff or path.se[-1]):  # games that never differed say nothing of a rare one that does
        low = high = None
    direction = int(np.sign(path.diff[crossings[0]])) if len(crossings) else 0
    if low is not None and high is not None:
        if direction and min(direction * low, direction * high) <= 0:
            # Every look's interval holds at once, so the bound that gave the verdict still stands.
            bound = float(path.diff[crossings[0]] - direction * half[crossings[0]])
            if direction * (diff - bound) <= 0:  # unless the later games contradict it
                direction = 0
                least_p = None
            elif direction > 0:
                low = bound
            else:
                high = bound
        low, high = base.possible(low, high)
    return Analysis(
        float(path.base[-1]),
        float(path.cand[-1]),
        diff,
        float(path.se[-1]),
        low,
        high,
        int(path.n_base[-1]),
        int(path.n_cand[-1]),
        method,
        p=least_p,
        direction=direction,
        reached_at=int(steps[crossings[0]]) if direction else None,
        looks=np.column_stack([steps, path.diff, half, path.se, fraction])[:-1],
        degrees_of_freedom=float(path.degrees_of_freedom[-1]),
    )


def _one_look(path: Differences, paired: bool) -> tuple[float, float]:
    """Half the interval, and the p-value, of finished arms that are too small for the sequential rule."""
    if path.se[-1] > 0:
        return student(path.diff[-1], path.se[-1], path.degrees_of_freedom[-1])
    # Arms that never vary have no t. The chance of such a split under shuffled labels stands in.
    n_base = int(path.n_base[-1])
    splits = 2**n_base if paired else math.comb(n_base + int(path.n_cand[-1]), n_base)
    p = min(1.0, 2 / splits) if path.diff[-1] else 1.0
    return (0.0 if p <= ALPHA else math.nan), p


def _bounds(diff: float, half: float) -> tuple[float | None, float | None]:
    return (None, None) if math.isnan(half) else (diff - half, diff + half)


def episodes_to_rule_out(metric: Metric, lift: float | None) -> int:
    """Per arm, before games that never differed rule out the lift. Only a rate's lift says how rare a gain may be."""
    share = lift if lift and metric.kind == "rate" else _RARE
    return math.ceil(RULE_OF_THREE / share)


def episodes_needed(variance: float, lift: float) -> int:
    """Per arm, to find `lift` four times in five. `variance` is the two arms' per-episode variances, summed."""
    return max(MIN_EPISODES, math.ceil(POWER_FACTOR * variance / lift**2))


def resolvable(variance: float, episodes: float) -> float:
    """The smallest lift that `episodes` per arm find four times in five."""
    return math.sqrt(POWER_FACTOR * variance / episodes)
