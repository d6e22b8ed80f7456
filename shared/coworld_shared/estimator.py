"""The one estimator. A metric is a ratio of sums, and the episode, never the seat, is the unit of evidence.

Variances are the cluster-robust (linearised) variance of a ratio estimator. They assume that episodes are
independent and that the estimate is roughly normal, which long-tailed metrics reach slowly.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr, stdtrit

from coworld_shared.metric import Estimate

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]

ALL = "all"
"""The group that spans every role."""
_FEWEST_FOR_AN_INTERVAL = 5


@dataclass(frozen=True)
class Tally:
    """One policy's metric, summed within each episode. Arrays are [episode, role], in the order played.

    `Seats.tally` makes one.
    """

    numerator: Floats
    denominator: Floats
    seats: Floats
    is_rate: bool
    never_negative: bool = False
    """Then an interval stops at 0."""
    bounds: tuple[float, float] | None = None
    """Of a seat's value, where they are known and it is no rate."""
    cells: int = 1
    """How many cells its columns are split into."""

    @property
    def limits(self) -> tuple[float, float] | None:
        return (0.0, 1.0) if self.is_rate else self.bounds

    def possible(self, low: float, high: float) -> tuple[float, float]:
        """An interval of a difference, cut to what the bounds allow."""
        if self.limits is None:
            return low, high
        span = self.limits[1] - self.limits[0]
        return max(low, -span), min(high, span)

    def __len__(self) -> int:
        return len(self.numerator)

    def by_cell(self, cell: Indexes) -> "Tally":
        """With a column for each role in each cell, given each episode's."""
        inside = np.eye(int(cell.max()) + 1)[cell]

        def split(values: Floats) -> Floats:
            return (inside[:, :, None] * values[:, None, :]).reshape(len(self), -1)

        return replace(
            self,
            numerator=split(self.numerator),
            denominator=split(self.denominator),
            seats=split(self.seats),
            cells=len(inside.T),
        )

    def role(self, column: int) -> "Tally":
        keep = slice(column, column + 1)
        return replace(
            self, numerator=self.numerator[:, keep], denominator=self.denominator[:, keep], seats=self.seats[:, keep]
        )


def estimate(tally: Tally) -> Estimate | None:
    """One policy's value over all the tally's roles; None if no seat was measured."""
    measured = tally.denominator.sum(axis=1) > 0
    if not measured.any():
        return None
    found = ratio(tally.numerator[measured].sum(axis=1), tally.denominator[measured].sum(axis=1), is_rate=tally.is_rate)
    return replace(found, low=max(0.0, found.low)) if tally.never_negative and found.low else found


def ratio(numerator: Floats, denominator: Floats, *, is_rate: bool = False) -> Estimate:
    """The ratio of two sums, from one entry of each for every episode. A mean of very few gets no interval."""
    episodes = len(numerator)
    total = float(denominator.sum())
    value = float(numerator.sum()) / total
    spread = float(((numerator - value * denominator) ** 2).sum()) / total**2
    varies = spread > (1e-12 * value) ** 2
    if is_rate:
        # With no spread to show how seats move together, assume that they move as one.
        size = min(total, value * (1 - value) / spread) if varies else episodes
        return Estimate(value, *_wilson(value, size), episodes)
    if episodes < _FEWEST_FOR_AN_INTERVAL or not varies:
        return Estimate(value, None, None, episodes)
    se = (spread * episodes / (episodes - 1)) ** 0.5
    half, _ = student(value, se, episodes - 1)
    return Estimate(value, value - half, value + half, episodes)


def student(value: float, se: float, degrees_of_freedom: float) -> tuple[float, float]:
    """Half the width of Student's 95% interval, and the two-sided p-value of `value` against 0."""
    half = float(stdtrit(degrees_of_freedom, 0.975)) * se
    p = 2 * float(stdtr(degrees_of_freedom, -abs(value) / se)) if se else 0.0
    return half, p


def _wilson(rate: float, size: float) -> tuple[float, float]:
    """Wilson's (1927) score interval, at the effective sample size."""
    z2 = float(ndtri(0.975)) ** 2 / size
    middle = (rate + z2 / 2) / (1 + z2)
    half = (z2 * rate * (1 - rate) + z2**2 / 4) ** 0.5 / (1 + z2)
    return max(0.0, min(rate, middle - half)), min(1.0, max(rate, middle + half))


@dataclass(frozen=True)
class Differences:
    """Candidate minus baseline at each look. NaN where no role has two measured episodes in both arms."""

    base: Floats
    cand: Floats
    diff: Floats
    se: Floats
    degrees_of_freedom: Floats
    n_base: Counts
    n_cand: Counts
    cand_variance: Floats
    """Of the candidate's own value."""


def differences(base: Tally, cand: Tally, upto_base: Counts, upto_cand: Counts, *, paired: bool = False) -> Differences:
    """Compare the first `upto_base[i]` episodes of one arm with the first `upto_cand[i]` of the other, for every i.

    Both arms weight the roles by their pooled share of seats, so a lucky deal of roles is not a gain. With `paired`,
    row i of both tallies is the same seed, and the two `upto` arrays must be equal.
    """
    a = _Prefixes(base, upto_base)
    b = _Prefixes(cand, upto_cand)
    shared = (a.episodes >= 2) & (b.episodes >= 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        weights = (a.seats + b.seats) * shared
        weights = weights / weights.sum(axis=1, keepdims=True)
        value_a, loads_a, extra_a = a.linearise(weights)
        value_b, loads_b, extra_b = b.linearise(weights)
        var_a = _sum_of_squares(a.columns, loads_a, upto_base) + extra_a
        var_b = _sum_of_squares(b.columns, loads_b, upto_cand) + extra_b
        n_a = a.measured(shared)
        n_b = b.measured(shared)
        if paired:
            both = _sum_of_squares(np.hstack([a.columns, b.columns]), np.hstack([-loads_a, loads_b]), upto_base)
            variance = both + extra_a + extra_b
            freedom = np.minimum(n_a, n_b) - 1.0
        else:
            # The arm with fewer games may not have met the rare ones that the other has, so it is taken to be as noisy.
            floor_a = np.where(n_a < n_b, var_b * n_b / n_a, 0)
            floor_b = np.where(n_b < n_a, var_a * n_a / n_b, 0)
            var_a = np.maximum(var_a, floor_a)
            var_b = np.maximum(var_b, floor_b)
            variance = var_a + var_b
            freedom = variance**2 / (var_a**2 / (n_a - 1) + var_b**2 / (n_b - 1))  # Welch-Satterthwaite
    noise = 1e-9 * np.maximum(abs(value_a), abs(value_b))  # below this is rounding, not evidence
    diff = value_b - value_a
    diff = np.where(abs(diff) <= noise, 0.0, diff)
    se = np.sqrt(variance)
    se = np.where(se <= noise, 0.0, se)
    return Differences(value_a, value_b, diff, se, freedom, n_a, n_b, var_b)


class _Prefixes:
    """One arm's running sums at each look, [look, role]."""

    def __init__(self, tally: Tally, upto: Counts) -> None:
        self._tally = tally
        self._upto = upto
        self.numerator = _running(tally.numerator, upto)
        self.denominator = _running(tally.denominator, upto)
        self.seats = _running(tally.seats, upto)
        self.episodes = _running(tally.seats > 0, upto)
        # Centring keeps the sums of squares accurate for a metric that is large beside its spread.
        self._centre = tally.numerator.sum(axis=0) / np.maximum(tally.denominator.sum(axis=0), 1e-300)
        self.columns = np.hstack([tally.numerator - self._centre * tally.denominator, tally.denominator])

    def measured(self, roles: NDArray[np.bool_]) -> Counts:
        """How many episodes have a measured seat in one of `roles`."""
        counts = np.zeros(len(roles), dtype=np.int64)
        for chosen in {row.tobytes(): row for row in roles}.values():
            looks = (roles == chosen).all(axis=1)
            counts[looks] = _running((self._tally.seats[:, chosen] > 0).any(axis=1), self._upto[looks])
        return counts

    def linearise(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The value; the loads that turn an episode's `columns` into its residual; and any variance to add."""
        unused = weights == 0
        value = np.where(unused, 0, weights * self.numerator / self.denominator).sum(axis=1)
        # A rare extreme may not have turned up yet. So a made-up episode at each bound is added, in the variance only,
        # as Agresti and Caffo do for rates. Cells share the two, since a pair for each would swamp their few games.
        tally = self._tally
        low, high = tally.limits or (0, 0)
        made_up = 1 / tally.cells if tally.limits else 0
        size = (self.seats if tally.is_rate else self.denominator) / self.episodes
        episodes = self.episodes + 2 * made_up
        total = self.denominator + 2 * made_up * size
        mean = (self.numerator + made_up * size * (low + high)) / total
        load = weights * np.sqrt(episodes / (episodes - 1)) / total
        squares = made_up * (load * size) ** 2 * ((mean - low) ** 2 + (high - mean) ** 2)
        extra = np.where(unused, 0, squares).sum(axis=1)
        loads = np.hstack([np.where(unused, 0, load), np.where(unused, 0, -load * (mean - self._centre))])
        return value, loads, extra


def _running(values: Any, upto: Counts) -> Floats:
    sums: Floats = np.concatenate([np.zeros((1, *values.shape[1:])), values.cumsum(axis=0)])[upto]
    return sums


def _sum_of_squares(columns: Floats, loads: Floats, upto: Counts) -> Floats:
    """For each look, the sum over its episodes of (columns . loads)^2, in time linear in the episodes."""
    gram = _running(columns[:, :, None] * columns[:, None, :], upto)
    squares: Floats = np.maximum(np.einsum("li,lij,lj->l", loads, gram, loads), 0)
    return squares
