"""The scores themselves: a benchmark's summary, their distribution, and the games in the tail."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coworld_shared.estimator import Floats, Indexes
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
    first_alone: int
    tied_for_first: int
    worst: list[tuple[str, float]]
    tail: list[tuple[str, float]]
    """The episodes that pull the mean away from the median, if some do."""


def tail(values: Floats) -> Indexes:
    """Where mean and median differ by a fifth of an SD, the values beyond Tukey's fence on the mean's side."""
    low, median, high = np.percentile(values, [25, 50, 75])
    pull = values.mean() - median
    if len(np.unique(values)) < 5 or abs(pull) < 0.2 * values.std():  # a few possible scores have no tail
        return np.arange(0)
    beyond = values - (high + 1.5 * (high - low)) if pull > 0 else (low - 1.5 * (high - low)) - values
    return np.argsort(-beyond, kind="stable")[: np.count_nonzero(beyond > 0)]


def benchmark(seats: Seats, policy: str) -> Benchmark | None:
    ours = seats.of(policy)
    played, rows = np.unique(seats.episode[ours], return_inverse=True)
    if not len(played):
        return None
    score = np.bincount(rows, seats.score[ours]) / np.bincount(rows)
    best = np.full((2, len(seats.episodes)), -np.inf)
    np.maximum.at(best, (ours.astype(int), seats.episode), seats.score)
    theirs, own = best[:, played]
    worst = np.lexsort((score - theirs, score))[:5]
    named = [[(seats.episodes[played[n]].id, float(score[n])) for n in chosen] for chosen in (worst, tail(score)[:8])]
    figures = (score.mean(), np.median(score), score.min(), score.max(), np.maximum(own, theirs).mean())
    mean, median, low, high, top = map(float, figures)
    return Benchmark(
        len(played), mean, median, low, high, top, int((own > theirs).sum()), int((own == theirs).sum()), *named
    )


def histograms(seats: Seats, policies: Sequence[str]) -> dict[str, list[tuple[float, float]]]:
    """For each policy, the share of its seats at each score. Many distinct scores are gathered into bins."""
    values = np.unique(seats.score)
    if len(values) > _BINS:
        edges = np.linspace(values[0], values[-1], _BINS + 1)
        values, bins = (edges[:-1] + edges[1:]) / 2, np.digitize(seats.score, edges[1:-1])
    else:
        bins = np.searchsorted(values, seats.score)
    counts = {policy: np.bincount(bins[seats.of(policy)], minlength=len(values)) for policy in policies}
    return {p: [(float(v), float(n / c.sum())) for v, n in zip(values, c, strict=True) if n] for p, c in counts.items()}
