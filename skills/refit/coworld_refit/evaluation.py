"""The `eval` stage: everything that is known about a candidate before it touches the player."""

from dataclasses import dataclass, replace

import numpy as np

from coworld_refit.champion import Champion
from coworld_refit.config import Config
from coworld_refit.dataset import Dataset
from coworld_refit.fit import FEWEST_GAMES, Learner
from coworld_refit.parity import Parity, parity
from coworld_refit.scoring import CalibrationBin, Choices, Scores, auc_terms, calibration, choices, losses, mean
from coworld_refit.weights import Weights
from coworld_shared.estimator import Floats, Mask
from coworld_shared.metric import Estimate
from coworld_shared.words import listing

FEWEST_UNSEEN_GAMES = 30
_SLIGHT = 0.1
"""Log odds. A smaller effect has no direction worth naming."""
_DECISIVE = 3
_TOO_GOOD = 0.99


@dataclass(frozen=True)
class Step:
    """A point of the learning curve: fitted to this many games, and scored on the held-out ones."""

    games: int
    scores: Scores


@dataclass(frozen=True)
class Cue:
    feature: str
    effects: list[float]
    """What a high value adds to the log odds against a low one: at each step of the curve, then in the candidate."""
    flips: bool


@dataclass(frozen=True)
class Rivalry:
    """The champion on the held-out games. `gap` is the candidate's recipe minus the champion."""

    scores: Scores
    gap: Scores
    choices: Choices | None
    unseen: bool
    """The champion is known not to have been fitted to these games."""
    unscored: list[str]
    """Columns that it weighs and the dataset lacks."""


@dataclass(frozen=True)
class Constraints:
    """What the config's `signs` and `leave_out` did."""

    signs: dict[str, str]
    binding: list[str]
    """The features that the games would have given the other sign."""
    leave_out: list[str]
    auc_change: Estimate
    """Out of fold, against a fit of the same strength with no constraint."""


@dataclass(frozen=True)
class Evaluation:
    out_of_fold: Scores
    guessing_loss: float
    """The log loss of always answering the base rate."""
    calibration: list[CalibrationBin]
    choices: list[Choices]
    held_out_games: int
    held_out: Scores
    held_out_choices: Choices | None
    champion: Rivalry | None
    curve: list[Step]
    last_doubling: Estimate | None
    """The fall in held-out log loss between the curve's last two steps."""
    cues: list[Cue]
    parity: Parity | None
    cautions: list[str]
    constraints: Constraints | None = None

    @property
    def predicts(self) -> bool:
        return (self.out_of_fold.auc.low or self.out_of_fold.auc.value) > 0.5


def evaluate(data: Dataset, learner: Learner, candidate: Weights, champion: Champion, config: Config) -> Evaluation:
    strength, labels, game = candidate.provenance["C"], data.labels, data.game
    predicted, held = learner.out_of_fold(strength), _held_out(data, champion, config)
    held_features = {name: values[held] for name, values in data.features.items()}

    def chosen(rows: Mask | slice, scores: Floats, threshold: float = config.vote_threshold) -> Choices | None:
        if data.decision is None:
            return None
        return choices(labels[rows], scores, game[rows], data.decision[rows], threshold, config.vote_margin)

    fits = _growing_fits(data, learner, ~held, strength)
    guesses = [weights.probabilities(held_features) for weights in fits.values()]
    curve = [Step(games, Scores.of(labels[held], p, game[held])) for games, p in zip(fits, guesses, strict=True)]
    errors = [losses(labels[held], p) for p in guesses[-2:]]
    rivalry = None
    if champion.weights and champion.weights != candidate:
        theirs, newest = champion.weights.probabilities(held_features), champion.newest_game
        columns = champion.weights.encoding.all_columns(held_features)
        rivalry = Rivalry(
            Scores.of(labels[held], theirs, game[held]),
            Scores.gap(labels[held], guesses[-1], theirs, game[held]),
            chosen(held, theirs),
            newest is not None and bool((data.column("_played")[held] > newest).all()),
            [name for name, weight in champion.weights.coefficients.items() if weight and name not in columns],
        )
    thresholds = sorted({0.5, 0.6, 0.7, 0.8, 0.9, config.vote_threshold})
    out_of_fold, live = Scores.of(labels, predicted, game), parity(data, learner, candidate.encoding, strength)
    return Evaluation(
        out_of_fold=out_of_fold,
        guessing_loss=float(losses(labels, np.full(len(labels), labels.mean())).mean()),
        calibration=calibration(labels, predicted, game),
        choices=[found for threshold in thresholds if (found := chosen(slice(None), predicted, threshold))],
        held_out_games=len(np.unique(game[held])),
        held_out=curve[-1].scores,
        held_out_choices=chosen(held, guesses[-1]),
        champion=rivalry,
        curve=curve,
        last_doubling=mean(errors[0] - errors[1], game[held]) if len(errors) > 1 else None,
        cues=_cues(data, [*fits.values(), candidate]),
        parity=live,
        cautions=_cautions(data, candidate, champion, rivalry, config) + _live_cautions(live, out_of_fold, config),
        constraints=_constraints(data, learner, strength, config),
    )


def _constraints(data: Dataset, learner: Learner, strength: float, config: Config) -> Constraints | None:
    if not (config.signs or config.leave_out):
        return None
    free = Learner(data, replace(config, signs={}, leave_out=()))
    gap = Scores.gap(data.labels, learner.out_of_fold(strength), free.out_of_fold(strength), data.game)
    binding = learner.binding(strength) if config.signs else []
    return Constraints(dict(config.signs), binding, list(config.leave_out), gap.auc)


def _held_out(data: Dataset, champion: Champion, config: Config) -> Mask:
    """The newest games. Where the champion has seen some of them, only the rest, if there are enough to judge by."""
    held = data.game >= data.games - max(2, round(config.held_out * data.games))
    if champion.newest_game is not None:
        unseen = held & ~np.isin(data.game, data.game[~(data.column("_played") > champion.newest_game)])
        if len(np.unique(data.game[unseen])) >= FEWEST_UNSEEN_GAMES:
            return unseen
    return held


def _growing_fits(data: Dataset, learner: Learner, rows: Mask, strength: float) -> dict[int, Weights]:
    """Weights from an eighth, a quarter, half and all of these games, each a random part of the next."""
    games = np.random.default_rng(0).permutation(np.unique(data.game[rows]))
    fits = {}
    for size in (len(games) // 8, len(games) // 4, len(games) // 2):
        if size >= FEWEST_GAMES and np.ptp(data.labels[part := np.isin(data.game, games[:size])]):
            fits[size] = learner.weights(learner.model(part, strength))
    return fits | {len(games): learner.weights(learner.model(rows, strength))}


def _cues(data: Dataset, fits: list[Weights]) -> list[Cue]:
    """Bins trade weight with the intercept from one fit to the next, so effects are compared, never raw weights."""
    cues = []
    for name, values in data.features.items():
        middle = np.median(values)
        high = values > middle if middle < values.max() else values == middle
        if not high.all():
            added = [weights.contribution(name, values) for weights in fits]
            effects = [float(terms[high].mean() - terms[~high].mean()) for terms in added]
            cues.append(Cue(name, effects, min(effects) < -_SLIGHT and max(effects) > _SLIGHT))
    return sorted(cues, key=lambda cue: -cue.effects[-1])


def _cautions(
    data: Dataset, candidate: Weights, champion: Champion, rivalry: Rivalry | None, config: Config
) -> list[str]:
    cautions = list(data.about.cautions)
    fitted = {name: values for name, values in data.features.items() if name not in config.leave_out}
    alone = {name: auc_terms(data.labels, values).mean() for name, values in fitted.items()}
    if leaks := [name for name, area in alone.items() if max(area, 1 - area) > _TOO_GOOD]:
        cautions.append(f"{listing(leaks)} alone gives the label away. Can the player know it when it decides?")
    one_sided = [
        name
        for name, values in data.features.items()
        if name not in leaks
        and len(np.unique(data.labels[values > 0])) == 1
        and abs(candidate.contribution(name, values)[values > 0].mean()) > _DECISIVE
    ]
    if one_sided:
        cautions.append(
            f"Only ever seen with one label, so each nearly decides alone: {listing(one_sided)}. That is "
            "right if a rule of the game makes it so. If it is only this field's habit, a rival can exploit it."
        )
    if data.about.newest is None:
        cautions.append("These games have no dates, so the held-out ones are not the newest, and none is preferred.")
    if rivalry and champion.weights:
        if rivalry.unscored:
            lacking = listing(rivalry.unscored, 6)
            cautions.append(f"The champion also weighs {lacking}, which this dataset lacks and the candidate drops.")
        if champion.weights.provenance.get("rehearsal"):
            cautions.append("The champion was fitted to the sandbox's recordings, and not to real games.")
        if not rivalry.unseen:
            cautions.append("The champion may have been fitted to the held-out games, which would flatter it.")
    if not any(candidate.coefficients.values()):
        cautions.append("Every weight is 0. Folds differ in their base rates, which can put such an AUC under 0.5.")
    return cautions


def _live_cautions(live: Parity | None, out_of_fold: Scores, config: Config) -> list[str]:
    if live and live.traced_auc.value < config.min_auc <= out_of_fold.auc.value:
        return ["With the player's own features the AUC is under `min_auc`, so expect these weights to do worse live."]
    if not live and isinstance(config.features, str):
        return ["No game has the player's own traced features, so live accuracy is unchecked, and may be far lower."]
    return []
