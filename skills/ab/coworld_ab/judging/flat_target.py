"""A target that has the same value in every game cannot show a gain, however many games are played."""

from collections.abc import Iterable, Sequence

import numpy as np

from coworld_shared.concerns import Concern
from coworld_shared.episodes.model import Episode
from coworld_shared.games.metrics import OUTCOMES, SCORE, TOP_SCORE, WIN_RATE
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


def loses_to_rivals(target: Metric, arms: Sequence[Seats], episodes: Sequence[Episode]) -> bool:
    """The target is at its worst only because rivals win every game. It can move, so it is not flat."""
    scores = {seat.score for episode in episodes for seat in episode.seats}
    is_a_result = target.name != SCORE.name or scores <= {-1, 0, 0.5, 1}
    if target.name not in OUTCOMES or not is_a_result:
        return False
    somebody_won = any(len({bool(seat.win) for seat in episode.seats}) > 1 for episode in episodes)
    return somebody_won and set(_by_game(target, arms)) in ({0}, {-1})


def lose_together(target: Metric, episodes: Sequence[Episode]) -> bool:
    """A team with no rivals has never won. One version's games cannot show that another would not."""
    seats = [seat for episode in episodes for seat in episode.seats]
    if target.name != WIN_RATE.name or not all(seat.result in ("draw", "loss") for seat in seats):
        return False
    scores = [frozenset(seat.score for seat in episode.seats) for episode in episodes]
    share_a_score = all(len(each) == 1 for each in scores) and len(set(scores)) > 1
    return share_a_score or all(len({seat.side for seat in episode.seats}) == 1 for episode in episodes)


def _by_game(metric: Metric, arms: Sequence[Seats]) -> list[float]:
    values = []
    for arm in arms:
        tally = arm.tally(metric)
        measured = tally.seats[:, 0] > 0
        values += (tally.numerator[measured, 0] / tally.denominator[measured, 0]).tolist()
    return values
