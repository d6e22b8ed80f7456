"""The verdict rule, as pure functions of two tallies.

A 5% false-verdict rate is split in two. 4% goes to a continuous O'Brien-Fleming boundary (Lan and DeMets, 1983) that
holds up to the planned size, and 1% to a normal-mixture confidence sequence (Robbins, 1970) that holds for ever. So
the data may be looked at after every episode, and a run may be extended. Both assume a roughly normal difference.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from coworld_shared.estimator import Floats, Tally, differences

ALPHA = 0.05
MIN_EPISODES = 20
MIN_EPISODES_LONG_TAILED = 50
POWER_FACTOR = 9.3
"""Episodes per arm for 80% power, over (variance of A + variance of B) / lift^2."""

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


def holm(p_values: list[float]) -> list[float]:
    """Holm's (1979) step-down adjustment, in the order given."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return adjusted


def harmonic(a: float, b: float) -> float:
    """The size of two equal arms that hold as much information as these two."""
    return 2 * a * b / (a + b) if a and b else 0.0


@dataclass(frozen=True)
class Design:
    planned: float | None = None
    """Episodes per arm, fixed before any data. None takes what is present, which holds for one look only."""
    settled: tuple[int, int] | None = None
    """While a run is going: each arm's unbroken run of finished episodes, in creation order. None once it is over."""
    paired: bool = False
    minimum: int = MIN_EPISODES


@dataclass(frozen=True)
class Look:
    n: int
    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Finding:
    """Estimates use every episode. `direction` and `p` come from replaying the looks."""

    base: float
    cand: float
    diff: float
    se: float
    low: float | None
    high: float | None
    n_base: int
    n_cand: int
    method: Literal["sequential", "t"] | None
    """None when there are too few episodes for any verdict."""
    p: float | None
    direction: int
    """The sign of the difference at the first crossing; 0 without one."""
    reached_at: int | None
    looks: Floats
    """Rows of episodes per arm, difference, and the interval's half-width (NaN where no verdict could fall), the
    standard error, and the fraction of the planned episodes."""

    def path(self) -> list[Look]:
        return [
            Look(int(n), diff, *((None, None) if math.isnan(half) else (diff - half, diff + half)))
            for n, diff, half, _, _ in self.looks.tolist()
            if not math.isnan(diff)
        ]

    def futile_at(self, sign: int, lift: float | None) -> int | None:
        """The first look with under a 5% chance of ending in a gain, even if the planned `lift` is real.

        This is conditional power (Lan, Simon and Halperin, 1982). It says "not better by that lift", and no more.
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


def analyse(base: Tally, cand: Tally, design: Design) -> Finding | None:
    """None when the two arms have too little in common to give a difference at all."""
    sizes = len(base), len(cand)
    if not min(sizes):
        return None
    # Looks pair the arms' k-th episodes. The longer arm runs on alone only once nothing more can come.
    last = max(sizes) if design.settled is None else min(design.settled)
    steps = np.append(np.arange(1, last + 1), max(sizes))  # the extra step is the estimate, not a look
    upto_base, upto_cand = np.minimum(steps, sizes[0]), np.minimum(steps, sizes[1])
    path = differences(base, cand, upto_base, upto_cand, paired=design.paired)
    diff, se, n_base, n_cand = float(path.diff[-1]), float(path.se[-1]), int(path.n_base[-1]), int(path.n_cand[-1])
    if math.isnan(diff):
        return None
    fraction = 2 * upto_base * upto_cand / (upto_base + upto_cand) / (design.planned or harmonic(*sizes))
    eligible = np.minimum(path.n_base, path.n_cand) >= design.minimum
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.where(path.diff == 0, 0.0, path.diff / path.se)
    method: Literal["sequential", "t"] | None = None
    half, p = np.full(len(steps), np.nan), np.full(len(steps), np.nan)
    if eligible[-1]:
        method = "sequential"
        half[eligible] = (critical_value(fraction) * path.se)[eligible]
        p[eligible] = p_value(z, fraction)[eligible]
    elif design.settled is None and se > 0:
        method, freedom = "t", path.degrees_of_freedom[-1]
        half[-2:], p[-2:] = stdtrit(freedom, 1 - ALPHA / 2) * se, 2 * stdtr(freedom, -abs(z[-1]))
    elif design.settled is None:
        # Arms that never vary have no t. The chance of such a split under shuffled labels stands in.
        method = "t"
        p[-2:] = min(1.0, 2 / (2**n_base if design.paired else math.comb(n_base + n_cand, n_base))) if diff else 1.0
        half[-2:] = 0.0 if p[-1] <= ALPHA else np.nan
    crossings = np.flatnonzero((path.diff[:-1] != 0) & (abs(path.diff[:-1]) >= half[:-1]))
    looked = p[:-1][~np.isnan(p[:-1])]
    low, high = (None, None) if np.isnan(half[-1]) else (diff - float(half[-1]), diff + float(half[-1]))
    return Finding(
        float(path.base[-1]),
        float(path.cand[-1]),
        diff,
        se,
        low,
        high,
        n_base,
        n_cand,
        method,
        p=float(looked.min()) if len(looked) else None,
        direction=int(np.sign(path.diff[crossings[0]])) if len(crossings) else 0,
        reached_at=int(steps[crossings[0]]) if len(crossings) else None,
        looks=np.column_stack([steps, path.diff, half, path.se, fraction])[:-1],
    )


def episodes_needed(variance: float, lift: float) -> int:
    """Per arm, to find `lift` four times in five. `variance` is the two arms' per-episode variances, summed."""
    return max(MIN_EPISODES, math.ceil(POWER_FACTOR * variance / lift**2))


def resolvable(variance: float, episodes: float) -> float:
    """The smallest lift that `episodes` per arm find four times in five."""
    return math.sqrt(POWER_FACTOR * variance / episodes)
