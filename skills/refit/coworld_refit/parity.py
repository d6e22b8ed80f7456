"""Do the features that the player computes live agree with the ones rebuilt from the replay?"""

from dataclasses import dataclass

import numpy as np

from coworld_refit.dataset import REPLAY_PREFIX, Dataset
from coworld_refit.features.suspicion import TRACED_PREFIX
from coworld_refit.fit import Learner
from coworld_refit.scoring import auc
from coworld_refit.weights import Encoding
from coworld_shared.metric import Estimate

_AGREES = 0.9


@dataclass(frozen=True)
class FeatureParity:
    feature: str
    replay_mean: float
    traced_mean: float
    agreement: float | None
    """The share that the model reads alike, of rows where either is above 0. Zeros would flatter a rare cue."""
    differs: bool


@dataclass(frozen=True)
class Parity:
    games: int
    rows: int
    features: list[FeatureParity]
    replay_auc: Estimate
    traced_auc: Estimate
    """Both are of the same out-of-fold weights on the same rows, fed one kind of feature or the other."""


def parity(data: Dataset, learner: Learner, encoding: Encoding, strength: float) -> Parity | None:
    """None unless some rows have both kinds."""
    first, names = next(iter(data.features)), data.rows.column_names
    prefix = next((prefix for prefix in (TRACED_PREFIX, REPLAY_PREFIX) if prefix + first in names), None)
    if prefix is None or not (both := ~np.isnan(data.column(prefix + first))).any():
        return None
    fitted = {name: values[both] for name, values in data.features.items()}
    other = {name: data.column(prefix + name)[both] for name in fitted}
    replay, traced = (fitted, other) if prefix == TRACED_PREFIX else (other, fitted)
    features = []
    for name in fitted:
        ours, theirs = (np.array(list(encoding.columns(name, side[name]).values())) for side in (replay, traced))
        active = (replay[name] > 0) | (traced[name] > 0)
        agreement = float((ours == theirs).all(axis=0)[active].mean()) if active.any() else None
        means = float(replay[name].mean()), float(traced[name].mean())
        features.append(FeatureParity(name, *means, agreement, agreement is not None and agreement < _AGREES))
    models = list(map(learner.weights, learner.fold_models(strength)))
    areas = [
        auc(data.labels[both], np.choose(learner.fold[both], [m.probabilities(side) for m in models]), data.game[both])
        for side in (replay, traced)
    ]
    features.sort(key=lambda feature: 2 if feature.agreement is None else feature.agreement)
    return Parity(len(np.unique(data.game[both])), int(both.sum()), features, *areas)
