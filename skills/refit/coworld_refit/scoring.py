"""How good a set of probabilities is. Rows of one game move together, so every interval is over games."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from coworld_shared.estimator import Counts, Floats, ratio
from coworld_shared.metric import Estimate


def mean(values: Floats, game: Counts, *, is_rate: bool = False) -> Estimate:
    sums, rows = np.bincount(game, values).astype(float), np.bincount(game).astype(float)
    return ratio(sums[rows > 0], rows[rows > 0], is_rate=is_rate)


def losses(labels: Floats, predicted: Floats) -> Floats:
    """Each row's log loss."""
    return np.asarray(-np.log(np.clip(np.where(labels == 1, predicted, 1 - predicted), 1e-15, 1)))


def auc_terms(labels: Floats, predicted: Floats) -> Floats:
    """A term for each row, whose mean is the AUC and whose spread is its error.

    These are the placement values of DeLong et al. (1988), which Obuchowski (1997) sums by cluster.
    """
    positive = labels == 1
    if positive.all() or not positive.any():
        return np.full(len(labels), 0.5)

    def beats(values: Floats, others: Floats) -> Floats:
        others = np.sort(others)
        return (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / (2 * len(others))

    placement = np.where(positive, beats(predicted, predicted[~positive]), 1 - beats(predicted, predicted[positive]))
    area, share = placement[positive].mean(), positive.mean()
    return np.asarray(area + (placement - area) / np.where(positive, share, 1 - share))


def auc(labels: Floats, predicted: Floats, game: Counts) -> Estimate:
    return mean(auc_terms(labels, predicted), game)


@dataclass(frozen=True)
class Scores:
    auc: Estimate
    log_loss: Estimate

    @classmethod
    def of(cls, labels: Floats, predicted: Floats, game: Counts) -> "Scores":
        return cls(auc(labels, predicted, game), mean(losses(labels, predicted), game))

    @classmethod
    def gap(cls, labels: Floats, ours: Floats, theirs: Floats, game: Counts) -> "Scores":
        """Ours minus theirs, paired on the same rows."""
        areas = auc_terms(labels, ours) - auc_terms(labels, theirs)
        return cls(mean(areas, game), mean(losses(labels, ours) - losses(labels, theirs), game))


@dataclass(frozen=True)
class CalibrationBin:
    low: float
    high: float
    rows: int
    predicted: float
    observed: Estimate


def calibration(labels: Floats, predicted: Floats, game: Counts) -> list[CalibrationBin]:
    bins = []
    for low, high in pairwise((0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9, 1.0)):
        if (rows := (predicted >= low) & ((predicted < high) | (high == 1))).any():
            observed = mean(labels[rows], game[rows], is_rate=True)
            bins.append(CalibrationBin(low, high, int(rows.sum()), float(predicted[rows].mean()), observed))
    return bins


@dataclass(frozen=True)
class Choices:
    """What comes of picking the top option when it reaches `threshold` and leads the next by the margin."""

    threshold: float
    decisions: int
    right: int
    wrong: int
    net_per_100: Estimate
    """Right picks minus wrong ones. Always skipping scores 0."""


def choices(
    labels: Floats, predicted: Floats, game: Counts, decision: Counts, threshold: float, margin: float
) -> Choices:
    order = np.lexsort((-predicted, decision))
    ranked, ids = predicted[order], decision[order]
    first = np.flatnonzero(np.diff(ids, prepend=-1))
    second = np.where(np.append(ids[1:] == ids[:-1], False), np.append(ranked[1:], 0), 0)[first]
    # A tie has no top option, and breaking it by row order would let the order of the labels decide.
    picked = (ranked[first] >= threshold) & (ranked[first] - second >= margin) & (ranked[first] > second)
    outcome = picked * (2 * labels[order][first] - 1)
    right, wrong = int((outcome > 0).sum()), int((outcome < 0).sum())
    return Choices(threshold, len(first), right, wrong, mean(100 * outcome, game[order][first]))
