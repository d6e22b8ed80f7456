"""What a report shows beside the verdict. All of it describes, and none of it decides."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from coworld_ab.comparison import Firing, Opponent, Spread
from coworld_ab.judging.arms import Arm
from coworld_ab.judging.matchups import rivals_of
from coworld_shared.estimator import Floats, Mask, estimate
from coworld_shared.metric import Estimate, Metric
from coworld_survey.scores import tail
from coworld_warehouse.definitions.metrics import FIRED

_OPPONENTS = 12
_TAIL_GAMES = 5


def spreads(arms: Mapping[str, Arm], target: Metric) -> dict[str, Spread]:
    """The target game by game, unclipped. A disaster is beyond the bad end of its clip, or far out in that tail."""
    by_game = {name: _by_game(arm, replace(target, clip=None)) for name, arm in arms.items()}
    measured = {name: (ids, values) for name, (ids, values) in by_game.items() if len(ids) > 1}
    if target.kind == "rate" or not measured:
        return {}
    both = target.sign * np.concatenate([values for _, values in measured.values()])  # one line for the two arms
    low, high = np.percentile(both, [25, 75])
    floor = low - 3 * (high - low or both.std())
    if target.clip:
        floor = min(target.sign * bound for bound in target.clip)
    return {
        name: Spread(
            mean=float(values.mean()),
            median=float(np.median(values)),
            disaster_rate=float((target.sign * values < floor).mean()),
            tail=[(ids[n], float(values[n])) for n in tail(values, _won(arms[name], ids))[:_TAIL_GAMES]],
        )
        for name, (ids, values) in measured.items()
    }


def _won(arm: Arm, ids: list[str]) -> Mask:
    wins = {episode.id for episode, seats in arm.played if any(seat.result == "win" for seat in seats)}
    return np.array([id_ in wins for id_ in ids])


def _by_game(arm: Arm, metric: Metric) -> tuple[list[str], Floats]:
    seats = arm.seats(metric)
    tally = seats.tally(metric)
    games = np.flatnonzero(tally.seats[:, 0])
    return [seats.episodes[n].id for n in games.tolist()], tally.numerator[games, 0] / tally.denominator[games, 0]


def by_opponent(base: Arm, cand: Arm, metric: Metric) -> Iterator[Opponent]:
    """The target in the games where each policy was on another side."""
    base_rivals = [rivals_of(episode, base.policy) for episode in base.seats(metric).episodes]
    cand_rivals = [rivals_of(episode, cand.policy) for episode in cand.seats(metric).episodes]
    met = Counter(policy for rivals in base_rivals + cand_rivals for policy in sorted(rivals))
    for policy, _ in met.most_common(_OPPONENTS):
        before = _estimate_in(base, metric, [policy in rivals for rivals in base_rivals])
        after = _estimate_in(cand, metric, [policy in rivals for rivals in cand_rivals])
        if before and after:
            yield Opponent(policy, before, after)


def _estimate_in(arm: Arm, metric: Metric, games: list[bool]) -> Estimate | None:
    seats = arm.seats(metric)
    return estimate(seats.tally(metric, np.flatnonzero(np.array(games, bool)[seats.episode])))


def firings(base: Arm, cand: Arm) -> Iterator[Firing]:
    def counts(arm: Arm, metric: Metric) -> tuple[int, int, int]:
        tally = arm.seats(metric).tally(metric)
        return int((tally.numerator > 0).sum()), int((tally.seats > 0).sum()), int(tally.numerator.sum())

    for name, metric in base.measurements.metrics.items():
        if name.startswith(FIRED):
            yield Firing(name.removeprefix(FIRED), counts(base, metric), counts(cand, metric))


def results(arm: Arm) -> dict[str, int]:
    """In games, by its first seat."""
    seen = Counter(seats[0].result for _, seats in arm.played)
    return {result: seen[result] for result in ("win", "draw", "loss")}


def role_share(arm: Arm) -> float:
    """The share of a game's seats that have the role into which the subject was forced. 1 if it was not."""
    shares = []
    for episode, seats in arm.played:
        if seats[0].slot in episode.game.forced_roles(episode.config or {}):
            alike = sum(seat.role == seats[0].role for seat in episode.seats)
            shares.append(alike / len(episode.seats))
    return float(np.mean(shares)) if shares else 1
