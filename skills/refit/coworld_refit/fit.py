"""The `fit` stage: L1 logistic regression, its strength chosen on games that it was not fitted to."""

import warnings
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from coworld_refit.config import Config
from coworld_refit.dataset import Dataset
from coworld_refit.scoring import auc, losses
from coworld_refit.weights import GENERIC_SCHEMA, SUSPICION_BINS, SUSPICION_CLIP, SUSPICION_SCHEMA, Encoding, Weights
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.estimator import Floats, Mask
from coworld_shared.files import digest, write_json
from coworld_shared.words import count, listing

STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1.0)
FOLDS = 5
FEWEST_GAMES = 2 * FOLDS

_LEAST_WEIGHT = 0.001


class Learner:
    """Fits weights to any part of one dataset."""

    def __init__(self, data: Dataset, config: Config) -> None:
        if data.games < FEWEST_GAMES:
            raise CoworldError(
                f"The gate `games` failed: {count(data.games, 'game')}, and nothing can be fitted and tested on "
                f"fewer than {FEWEST_GAMES}. Get more games. The champion is untouched."
            )
        self._data, self._unit = data, config.sample_unit_ticks
        self._schema, self._encoding = _format(data, config)
        columns = self._encoding.all_columns(data.features)
        self._names = list(columns)
        # L1 taxes every column alike, so one in its own units is standardised. The scale is folded back afterwards.
        free = [self._encoding.clip is None and name in data.features for name in columns]
        self._shift = np.array([column.mean() for column in columns.values()]) * free
        self._scale = np.where(free, [column.std() or 1.0 for column in columns.values()], 1.0)
        self._varies = np.array([np.ptp(column) > 0 for column in columns.values()])
        scaled = zip(columns.values(), self._shift, self._scale, self._varies, strict=True)
        self._matrix = sparse.vstack(
            [sparse.csr_matrix((column - shift) / scale * varies) for column, shift, scale, varies in scaled]
        ).T.tocsr()
        played = np.nan_to_num(data.column("_played"))
        # Age counts from the tenth newest game, so that one wrong date cannot silence the rest.
        recent = np.sort(played[np.unique(data.game, return_index=True)[1]])[-FEWEST_GAMES]
        self.recency: Floats = np.clip(
            0.5 ** (np.maximum(recent - played, 0) / 86400 / config.half_life_days), _LEAST_WEIGHT, 1
        )
        self.fold = (np.random.default_rng(0).permutation(data.games) % FOLDS)[data.game]
        self._fold_models: dict[float, list[LogisticRegression]] = {}
        self.recipe = digest([data.about.digest, self._schema, vars(self._encoding), self._unit, config.half_life_days])

    def model(self, rows: Mask, strength: float) -> LogisticRegression:
        labels, weight = self._data.labels[rows], self.recency[rows]
        if np.ptp(labels) == 0:
            raise InputError(
                f"`label` is {labels[0]:g} in every row of the games being fitted, so there is nothing to tell apart. "
                "Check the label, or get more games that have both."
            )
        # liblinear taxes the intercept too. Scaling it up makes that tax small.
        model = LogisticRegression(C=strength, l1_ratio=1, solver="liblinear", intercept_scaling=10, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            warnings.simplefilter("ignore", FutureWarning)  # of removals in releases that pyproject.toml rules out
            return model.fit(self._matrix[rows], labels, sample_weight=weight / weight.mean())

    def fold_models(self, strength: float) -> list[LogisticRegression]:
        """For each fold, the model that has not seen it. The fit, its evaluation and the parity report share them."""
        if strength not in self._fold_models:
            self._fold_models[strength] = [self.model(self.fold != fold, strength) for fold in range(FOLDS)]
        return self._fold_models[strength]

    def weights(self, model: LogisticRegression) -> Weights:
        slopes = model.coef_[0] / self._scale
        coefficients = {name: float(slope) + 0.0 for name, slope in zip(self._names, slopes, strict=True)}
        intercept = float(model.intercept_[0] - slopes @ self._shift)
        return Weights(self._schema, intercept, coefficients, self._encoding, self._unit)

    def predict(self, model: LogisticRegression, rows: Mask) -> Floats:
        return np.asarray(model.predict_proba(self._matrix[rows])[:, 1])

    def out_of_fold(self, strength: float) -> Floats:
        predicted = np.empty(len(self.fold))
        for fold, model in enumerate(self.fold_models(strength)):
            predicted[self.fold == fold] = self.predict(model, self.fold == fold)
        return predicted


def candidate_path(config: Config) -> Path:
    return config.results / "candidate.json"


def fit(data: Dataset, learner: Learner, config: Config) -> Weights:
    """Fit and save the candidate, unless the saved one is of this very dataset and these settings."""
    try:
        return load_candidate(learner, config)
    except InputError:
        pass
    predictions = {strength: learner.out_of_fold(strength) for strength in STRENGTHS}
    loss = {strength: float(losses(data.labels, p).mean()) for strength, p in predictions.items()}
    best = min(STRENGTHS, key=loss.__getitem__)
    provenance = {
        "feature_set": data.about.feature_set,
        "trained": datetime.now(UTC).isoformat(timespec="seconds"),
        "dataset": data.about.digest,
        "games": data.games,
        "rows": len(data.labels),
        "oldest_game": data.about.oldest,
        "newest_game": data.about.newest,
        "half_life_days": config.half_life_days,
        "C": best,
        "cv_auc": round(auc(data.labels, predictions[best], data.game).value, 4),
        "cv_log_loss": round(loss[best], 4),
        "recipe": learner.recipe,
    } | ({"rehearsal": True} if data.about.rehearsal else {})
    weights = replace(learner.weights(learner.model(np.ones(len(data.labels), bool), best)), provenance=provenance)
    write_json(candidate_path(config), weights.to_json())
    return weights


def load_candidate(learner: Learner, config: Config) -> Weights:
    path = candidate_path(config)
    if not path.exists() or (weights := Weights.read(path)).provenance.get("recipe") != learner.recipe:
        raise InputError("This dataset has not been fitted with these settings. Run `refit fit` first.")
    if "C" not in weights.provenance:
        raise InputError(f"{path} is damaged: it has no `C`. Run `refit fit` again.")
    return weights


def _format(data: Dataset, config: Config) -> tuple[str, Encoding]:
    built_in = isinstance(config.features, str)
    schema = config.schema or (SUSPICION_SCHEMA if built_in else GENERIC_SCHEMA)
    if unknown := sorted(config.bins.keys() - data.features.keys()):
        raise InputError(f"`bins` names {listing(unknown)}, but the features are {listing(data.features, 40)}.")
    usual = {name: edges for name, edges in SUSPICION_BINS.items() if built_in}
    bins = usual | {name: tuple(sorted(edges)) for name, edges in config.bins.items()}
    return schema, Encoding(bins, config.linear_clip or (SUSPICION_CLIP if schema == SUSPICION_SCHEMA else None))
