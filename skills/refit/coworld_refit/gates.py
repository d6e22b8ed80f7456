"""What a candidate must pass before it replaces the champion."""

import json
from dataclasses import dataclass

from coworld_refit.champion import Champion
from coworld_refit.config import Config
from coworld_refit.dataset import Dataset
from coworld_refit.evaluation import FEWEST_UNSEEN_GAMES, Evaluation
from coworld_refit.weights import Weights
from coworld_shared.terminal import shown
from coworld_shared.words import count, listing

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"


@dataclass(frozen=True)
class Gate:
    """A gate that had nothing to check is skipped, never passed."""

    name: str
    state: str
    detail: str


def failed(gates: list[Gate]) -> list[Gate]:
    return [gate for gate in gates if gate.state == FAILED]


def data_gates(data: Dataset, candidate: Weights, champion: Champion, found: Evaluation, config: Config) -> list[Gate]:
    area = found.out_of_fold.auc.value
    control = [Gate("control", FAILED, "The labels were shuffled on purpose, so these weights can never ship.")]
    return [
        _gate(
            "games",
            data.games >= config.min_games,
            f"{count(data.games, 'game')}; `min_games` is {config.min_games:,}.",
        ),
        _gate("auc", area >= config.min_auc, f"{area:.3f} out of fold; `min_auc` is {config.min_auc:g}."),
        _champion(candidate, champion, found, config),
        _constants(data, candidate, champion, config),
        *(control if config.shuffle_labels else []),
    ]


def _gate(name: str, passes: bool, detail: str) -> Gate:
    return Gate(name, PASSED if passes else FAILED, detail)


def _champion(candidate: Weights, champion: Champion, found: Evaluation, config: Config) -> Gate:
    if champion.problem:
        return Gate("champion", FAILED, f"{champion.problem} Restore it, or delete it to start without a champion.")
    if champion.weights == candidate:
        return Gate("champion", SKIPPED, "The candidate is the champion already.")
    if not (rival := found.champion):
        return Gate(
            "champion",
            SKIPPED,
            f"There is none at {shown(champion.path)}." if champion.path else "No `weights` is set.",
        )
    sizes = {name: abs(weight) for name, weight in champion.weights.coefficients.items()} if champion.weights else {}
    if 2 * sum(sizes[name] for name in rival.unscored) > sum(sizes.values()):
        detail = (
            f"It cannot be judged: most of its weight is on {listing(rival.unscored, 6)}, which this dataset lacks."
        )
        return Gate("champion", FAILED, f"{detail} Add those features, or move its file away to start afresh.")
    loss, area = rival.gap.log_loss, rival.gap.auc
    worse = not loss.value <= config.champion_margin
    # Log loss alone could be won by calibration, with a ranking that is plainly worse.
    ranks_worse = area.high is not None and area.high < 0
    beyond_chance = loss.high is not None and loss.high < 0
    words = (
        "Worse" if loss.value > 0 and worse
        else "Not better by `champion_margin`" if worse
        else "Ranks worse, beyond chance" if ranks_worse
        else "Better, beyond chance" if beyond_chance and area.low is not None and area.low > 0
        else "Better calibrated, and not shown to rank better" if beyond_chance
        else "No worse, and not shown to be better"
    )  # fmt: skip
    detail = (
        f"{words}: log loss {found.held_out.log_loss.value:.4f} against {rival.scores.log_loss.value:.4f}, AUC "
        f"{found.held_out.auc.value:.3f} against {rival.scores.auc.value:.3f}, "
        f"on the newest {found.held_out_games:,} games."
    )
    if (worse or ranks_worse) and champion.newest_game is not None and not rival.unseen:
        detail += f" A fair test needs {FEWEST_UNSEEN_GAMES} games played since the champion's last; wait for them."
    return _gate("champion", not (worse or ranks_worse), detail)


def _constants(data: Dataset, candidate: Weights, champion: Champion, config: Config) -> Gate:
    faults, checked = [], []
    for name, known in data.about.constants.items():
        others = {value: games for value, games in known.games.items() if json.loads(value) != known.player}
        if others.keys() == known.games.keys() == {"null"}:
            faults.append(f"No game's config has `{name}`. Check its name under `constants`.")
        elif others:
            where = listing(
                f"{'unknown' if value == 'null' else value} in {games:,}" for value, games in others.items()
            )
            faults.append(
                f"The player's {name} is {known.player}, but it is {where} of the games. "
                "Update the player and `constants`, or leave older games out with `since`."
            )
        checked.append(f"{name} {known.player}")
    unit = config.constants.get("sample_unit_ticks", champion.weights and champion.weights.sample_unit_ticks)
    if unit is not None:
        checked.append(f"a sample every {unit} ticks")
        if unit != candidate.sample_unit_ticks:
            faults.append(
                f"The player samples every {unit} ticks, and this study every {candidate.sample_unit_ticks}. "
                f"Set `sample_unit_ticks = {unit}`."
            )
    if champion.weights and champion.weights.schema != candidate.schema:
        faults.append(
            f"The player's file has the schema {champion.weights.schema}, and the candidate {candidate.schema}; "
            "a player ignores a file with the wrong one. Set `schema`."
        )
    if not (faults or checked):
        return Gate("constants", SKIPPED, "No `constants` are set.")
    return _gate("constants", not faults, " ".join(faults) or f"The player and the study agree on {listing(checked)}.")
