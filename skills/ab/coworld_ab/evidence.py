"""What a report shows beside the verdict. All of it describes, and none of it decides."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from coworld_ab.arms import Arm
from coworld_ab.comparison import Firing, Opponent, Spread
from coworld_shared.episodes.model import Episode, Seat
from coworld_shared.estimator import ALL, Floats, Tally, estimate
from coworld_shared.metric import Fraction, Metric
from coworld_survey.scores import tail
from coworld_warehouse.metrics import FIRED

_OPPONENTS = 12


def clipped(metric: Metric, low: float, high: float) -> Metric:
    """Bounds fixed beforehand keep one freak game from breaking the normal approximation."""

    def measure(episode: Episode, seat: Seat) -> Fraction | None:
        found = metric.measure(episode, seat)
        return found and (min(high * found[1], max(low * found[1], found[0])), found[1])

    return replace(metric, measure=measure, meaning=f"{metric.meaning} Clipped to {low:g} to {high:g}.")


def spreads(arms: Mapping[str, Arm], raw: Metric, clip: tuple[float, float] | None) -> dict[str, Spread]:
    """The target game by game, unclipped. A disaster is beyond the bad end of `clip`, or far out in that tail."""
    measured = {name: found for name, arm in arms.items() if len((found := _by_game(arm, raw))[0]) > 1}
    if raw.kind == "rate" or not measured:
        return {}
    both = raw.sign * np.concatenate([values for _, values in measured.values()])  # one line for the two arms
    low, high = np.percentile(both, [25, 75])
    floor = min(raw.sign * bound for bound in clip) if clip else low - 3 * (high - low or both.std())
    return {
        name: Spread(
            float(values.mean()),
            float(np.median(values)),
            float((raw.sign * values < floor).mean()),
            [(ids[n], float(values[n])) for n in tail(values)[:5]],
        )
        for name, (ids, values) in measured.items()
    }


def _by_game(arm: Arm, metric: Metric) -> tuple[list[str], Floats]:
    played = arm.played(with_dead=metric.counts_dead_games)
    tally = Tally.of(metric, played, [ALL])
    games = np.flatnonzero(tally.seats[:, 0])
    return [played[n][0].id for n in games], tally.numerator[games, 0] / tally.denominator[games, 0]


def by_opponent(base: Arm, cand: Arm, metric: Metric) -> Iterator[Opponent]:
    """The target in the games where each policy was on another side."""

    def rivals(episode: Episode, ours: Seat) -> set[str]:
        sides = episode.game.sides(episode.seats)
        return {seat.policy for seat in episode.seats if sides[seat.slot] != sides[ours.slot]} - {ours.policy}

    games = [[(game, rivals(game[0], game[1][0])) for game in arm.played()] for arm in (base, cand)]
    met = Counter(policy for arm in games for _, policies in arm for policy in sorted(policies))
    for policy, _ in met.most_common(_OPPONENTS):
        a, b = (estimate(Tally.of(metric, [game for game, seen in arm if policy in seen], [ALL])) for arm in games)
        if a and b:
            yield Opponent(policy, a, b)


def firings(base: Arm, cand: Arm, metrics: Mapping[str, Metric]) -> Iterator[Firing]:
    for name, metric in metrics.items():
        if name.startswith(FIRED):
            counts = [Tally.of(metric, arm.played(), [ALL]) for arm in (base, cand)]
            figures = [(int((c.numerator > 0).sum()), int((c.seats > 0).sum()), int(c.numerator.sum())) for c in counts]
            yield Firing(name.removeprefix(FIRED), *figures)
