"""A target that has the same value in every game cannot show a gain, however many games are played."""

from collections.abc import Iterable, Sequence

import numpy as np

from coworld_shared.concerns import Concern
from coworld_shared.games.metrics import OUTCOMES, TOP_SCORE
from coworld_shared.metric import Metric
from coworld_shared.seats import Seats

FLAT_TARGET = "flat_target"
FEWEST_GAMES = 10
"""With fewer, the same value every time may be chance."""


def flat_target(target: Metric, metrics: Iterable[Metric], arms: Sequence[Seats], games: str) -> Concern | None:
    """`arms` hold only the subject's seats. `games` says which games these are, as in "earlier games of p:v1"."""
    values = _by_game(target, arms)
    if len(values) < FEWEST_GAMES or np.ptp(values) or not all(arm.episodes for arm in arms):
        return None
    text = f"{target.name} never varied: it was {target.show(values[0])} in all {len(values):,} {games}."
    others = [each for each in metrics if each.name != target.name and each != TOP_SCORE and not each.counts_dead_games]
    others.sort(key=lambda each: (each.name not in OUTCOMES[:2], each.is_outcome, each.better == "neither"))
    moving = next((each for each in others if len(set(_by_game(each, arms))) > 1), None)
    advice = "No other metric varied either, so check that the policy plays at all."
    if moving:
        advice = f"{moving.name} does vary, so use --target {moving.name}."
    return Concern(FLAT_TARGET, f"{text} So it cannot show a gain. {advice}", "verdict", "the target never varied")


def _by_game(metric: Metric, arms: Sequence[Seats]) -> list[float]:
    values = []
    for arm in arms:
        tally = arm.tally(metric)
        measured = tally.seats[:, 0] > 0
        values += (tally.numerator[measured, 0] / tally.denominator[measured, 0]).tolist()
    return values
