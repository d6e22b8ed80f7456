"""The `fit` stage: L1 logistic regression, its strength chosen on games that it was not fitted to."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from scipy import sparse

from coworld_refit.config import NEGATIVE, POSITIVE, Config
from coworld_refit.dataset import Dataset
from coworld_refit.scoring import auc, losses
from coworld_refit.solver import Model, Problem
from coworld_refit.weights import GENERIC_SCHEMA, SUSPICION_BINS, SUSPICION_CLIP, SUSPICION_SCHEMA, Encoding, Weights
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.estimator import Floats, Mask
from coworld_shared.files import digest, write_json
from coworld_shared.words import count, listing, suggestion

STRENGTHS = (0.01, 0.03, 0.1, 0.3, 1.0)
FOLDS = 5
FEWEST_GAMES = 2 * FOLDS

_LEAST_WEIGHT = 0.001
_DIRECTIONS = {POSITIVE: 1.0, NEGATIVE: -1.0, None: 0.0}


class Learner:
    """Fits weights to any part of one dataset."""

    def __init__(self, data: Dataset, config: Config) -> None:
        if data.games < FEWEST_GAMES:
            raise CoworldError(
                f"The gate `games` failed: {count(data.games, 'game')}, and nothing can be fitted and tested on "
                f"fewer than {FEWEST_GAMES}. Get more games. The champion is untouched."
            )
        self._data, self._unit = data, config.sample_unit_ticks
        _check_names(data, config)
        self._schema, self._encoding = _format(config)
        columns = self._encoding.all_columns(data.features)
        self._names = list(columns)
        self._feature_of = [name for name in data.features for _ in self._encoding.columns(name, np.empty(0))]
        self._signs = np.array([_DIRECTIONS[config.signs.get(name)] for name in self._feature_of])
        # L1 taxes every column alike, so one in its own units is standardised. The scale is folded back afterwards.
        free = [self._encoding.clip is None and name in data.features for name in columns]
        self._shift = np.array([column.mean() for column in columns.values()]) * free
        self._scale = np.where(free, [column.std() or 1.0 for column in columns.values()], 1.0)
        # A column of zeros gets a weight of 0, and so keeps its place in the file.
        varies = np.array([np.ptp(column) > 0 for column in columns.values()])
        counted = varies & [name not in config.leave_out for name in self._feature_of]
        scaled = zip(columns.values(), self._shift, self._scale, counted, strict=True)
        self._matrix = sparse.vstack(
            [sparse.csr_matrix((column - shift) / scale * counts) for column, shift, scale, counts in scaled]
        ).T.tocsr()
        played = np.nan_to_num(data.column("_played"))
        # Age counts from the tenth newest game, so that one wrong date cannot silence the rest.
        recent = np.sort(played[np.unique(data.game, return_index=True)[1]])[-FEWEST_GAMES]
        self.recency: Floats = np.clip(
            0.5 ** (np.maximum(recent - played, 0) / 86400 / config.half_life_days), _LEAST_WEIGHT, 1
        )
        self.fold = (np.random.default_rng(0).permutation(data.games) % FOLDS)[data.game]
        self._fold_models: dict[float, list[Model]] = {}
        settings = [data.about.digest, self._schema, vars(self._encoding), self._unit, config.half_life_days]
        self.recipe = digest([*settings, *_constraints(config).items()])

    def model(self, rows: Mask, strength: float) -> Model:
        return self._problem(rows, strength).solve()

    def binding(self, strength: float) -> list[str]:
        """The features whose fixed sign holds a weight at 0, in the fit to every game."""
        problem = self._problem(np.ones(len(self.fold), bool), strength)
        held = problem.binding(problem.solve())
        return sorted({name for name, is_held in zip(self._feature_of, held, strict=True) if is_held})

    def _problem(self, rows: Mask, strength: float) -> Problem:
        labels, weight = self._data.labels[rows], self.recency[rows]
        if np.ptp(labels) == 0:
            raise InputError(
                f"`label` is {labels[0]:g} in every row of the games being fitted, so there is nothing to tell apart. "
                "Check the label, or get more games that have both."
            )
        return Problem(self._matrix[rows], labels, weight / weight.mean(), strength, self._signs)

    def fold_models(self, strength: float) -> list[Model]:
        """For each fold, the model that has not seen it. The fit, its evaluation and the parity report share them."""
        if strength not in self._fold_models:
            self._fold_models[strength] = [self.model(self.fold != fold, strength) for fold in range(FOLDS)]
        return self._fold_models[strength]

    def weights(self, model: Model) -> Weights:
        slopes = model.slopes / self._scale  # a scale is positive, so signs carry over
        coefficients = {name: float(slope) + 0.0 for name, slope in zip(self._names, slopes, strict=True)}
        intercept = float(model.intercept - slopes @ self._shift)
        return Weights(self._schema, intercept, coefficients, self._encoding, self._unit)

    def predict(self, model: Model, rows: Mask) -> Floats:
        return model.probabilities(self._matrix[rows])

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
        **_constraints(config),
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


def _constraints(config: Config) -> dict[str, object]:
    """Only those that are set, so that a refit with none keeps its recipe and its file."""
    both = {"signs": dict(config.signs), "leave_out": list(config.leave_out)}
    return {key: value for key, value in both.items() if value}


def _check_names(data: Dataset, config: Config) -> None:
    for key, names in (("bins", config.bins), ("signs", config.signs), ("leave_out", config.leave_out)):
        for name in names:
            if name not in data.features:
                raise InputError(
                    f"`{key}` names {name}, which is not a feature.{suggestion(name, data.features)} "
                    f"The features are {listing(data.features, 40)}."
                )
    if data.features.keys() == set(config.leave_out):
        raise InputError("`leave_out` names every feature, so there is nothing to fit. Keep at least one.")


def _format(config: Config) -> tuple[str, Encoding]:
    built_in = isinstance(config.features, str)
    schema = config.schema or (SUSPICION_SCHEMA if built_in else GENERIC_SCHEMA)
    usual = {name: edges for name, edges in SUSPICION_BINS.items() if built_in}
    bins = usual | {name: tuple(sorted(edges)) for name, edges in config.bins.items()}
    return schema, Encoding(bins, config.linear_clip or (SUSPICION_CLIP if schema == SUSPICION_SCHEMA else None))
