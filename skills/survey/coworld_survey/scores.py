"""The scores themselves: a benchmark's summary, their distribution, and the games in the tail."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coworld_shared.estimator import ALL, Floats, Indexes, Mask
from coworld_shared.seats import Seats

_BINS = 24


@dataclass(frozen=True)
class Benchmark:
    """A policy's score in an episode is the mean of its seats'."""

    episodes: int
    mean: float
    median: float
    minimum: float
    maximum: float
    mean_of_best: float
    """The mean of each episode's best score."""
    with_rivals: int
    first_alone: int
    """Episodes in which its side scored better than every rival side."""
    tied_for_first: int
    worst: list[tuple[str, float]]
    tail: list[tuple[str, float]]
    """The episodes that pull the mean away from the median, if some do."""


def tail(values: Floats, won: Mask) -> Indexes:
    """Where mean and median differ by a fifth of an SD, the values beyond Tukey's fence on the mean's side.

    Where winning pays, a policy's rare wins lie beyond it. So a win must also stand out among the wins.
    """
    pull = values.mean() - np.median(values)
    if len(np.unique(values)) < 5 or abs(pull) < 0.2 * values.std():  # a few possible scores have no tail
        return np.arange(0)
    toward = np.sign(pull) * values
    beyond = toward - _fence(toward)
    if won.any():
        beyond[won & (toward <= _fence(toward[won]))] = 0
    return np.argsort(-beyond, kind="stable")[: np.count_nonzero(beyond > 0)]


def _fence(values: Floats) -> float:
    low, high = np.percentile(values, [25, 75])
    return float(high + 1.5 * (high - low))


def _best(seats: Seats, values: Floats, among: Mask) -> Floats:
    """For each episode, the highest of these seats' values, or minus infinity."""
    best = np.full(len(seats.episodes), -np.inf)
    np.maximum.at(best, seats.episode[among], values[among])
    return best


def benchmark(seats: Seats, policy: str) -> Benchmark | None:
    ours = seats.of(policy)
    played, rows = np.unique(seats.episode[ours], return_inverse=True)
    if not len(played):
        return None
    score = np.bincount(rows, seats.score[ours]) / np.bincount(rows)
    merit = seats.score_sign * score
    own = _best(seats, seats.side_merit, ours)[played]
    theirs = _best(seats, seats.side_merit, seats.rivals_of(policy))[played]
    best_seat = _best(seats, seats.merit, seats.in_group(ALL))[played]
    has_rivals = np.isfinite(theirs)
    worst = np.lexsort((merit - theirs, merit))[:5]

    def named(chosen: Indexes) -> list[tuple[str, float]]:
        return [(seats.episodes[played[row]].id, float(score[row])) for row in chosen]

    return Benchmark(
        episodes=len(played),
        mean=float(score.mean()),
        median=float(np.median(score)),
        minimum=float(score.min()),
        maximum=float(score.max()),
        mean_of_best=float(seats.score_sign * best_seat.mean()),
        with_rivals=int(has_rivals.sum()),
        first_alone=int((own > theirs)[has_rivals].sum()),
        tied_for_first=int((own == theirs).sum()),
        worst=named(worst),
        tail=named(tail(score, np.bincount(rows, seats.won[ours]) > 0)[:8]),
    )


def histograms(seats: Seats, policies: Sequence[str]) -> dict[str, list[tuple[float, float]]]:
    """For each policy, the share of its seats at each score. Many distinct scores are gathered into bins."""
    values = np.unique(seats.score)
    if len(values) > _BINS:
        edges = np.linspace(values[0], values[-1], _BINS + 1)
        values = (edges[:-1] + edges[1:]) / 2
        bins = np.digitize(seats.score, edges[1:-1])
    else:
        bins = np.searchsorted(values, seats.score)
    shares = {}
    for policy in policies:
        counts = np.bincount(bins[seats.of(policy)], minlength=len(values))
        shares[policy] = [(float(values[at]), float(counts[at] / counts.sum())) for at in np.flatnonzero(counts)]
    return shares
