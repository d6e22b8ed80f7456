"""How many episodes a question needs, worked out before any is bought."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from coworld_ab.question import require_units
from coworld_ab.rules import looks, planned
from coworld_requests.budget import DAILY_REFILL, HIGHEST_PRICE, LOWEST_PRICE
from coworld_shared.errors import InputError
from coworld_shared.estimator import ALL, differences
from coworld_shared.metric import Metric
from coworld_shared.seats import Seats
from coworld_survey.leads import gap, goes_with_winning, leaders

_FEWEST_EPISODES = 10


@dataclass(frozen=True)
class Noise:
    """A metric's level, and the variance that one episode of one arm contributes."""

    mean: float | None
    variance: float
    episodes: int = 0
    measured: float = 1
    """The share of those that gave a value."""


@dataclass(frozen=True)
class Expected:
    episodes: int
    """In both arms, the games that will die included."""
    credits: tuple[float, float]


@dataclass(frozen=True)
class Size:
    metric: str
    lift: float
    per_arm: int
    """Usable episodes."""
    requested: int
    """In both arms, the games that will die included."""
    credits: tuple[float, float]
    days: tuple[float, float]
    """Of an ordinary account's refills."""
    until_decided: dict[str, Expected]
    """Under the open rule: for a `dud`, a real `gain`, and the `tail` that one gain in twenty passes."""


def noise(seats: Seats, policy: str, metric: Metric, role: str | None) -> Noise | None:
    """With a `role` to be forced, every game counts. Without, a role's metric is measured only when it is dealt."""
    if role and role not in seats.roles:
        return None
    ours = seats.of(policy) & seats.in_group(role or ALL)
    games, rows = np.unique(seats.episode[ours], return_inverse=True)
    tally = seats.tally(metric, np.flatnonzero(ours), rows)
    measured = int(np.count_nonzero(tally.seats))
    if measured < _FEWEST_EPISODES:
        return None
    everything = np.array([len(games)])
    found = differences(tally, tally, everything, everything)
    return Noise(float(found.base[0]), float(found.se[0]) ** 2 / 2 * len(games), len(games), measured / len(games))


def assumed_noise(metric: Metric, rate: float | None, sd: float | None) -> Noise:
    if sd is not None:
        return Noise(None, sd**2)
    if metric.kind != "rate":
        raise InputError(
            f"The size depends on how much {metric.name} varies from game to game. Give ten or more earlier games "
            "with --episodes DIR, or a guess with --sd."
        )
    if rate is not None and rate > 1:
        raise InputError(f"--rate cannot be {rate:g}: a rate is at most 1. Write forty in a hundred as 0.4 or 40%.")
    return Noise(rate, 0.25 if rate is None else rate * (1 - rate))


def both_arms(metric: Metric, base: Noise, lift: float) -> float:
    """The two arms' variances, summed. A rate's changes with its level."""
    if metric.kind == "rate" and base.mean == 0:
        return base.variance + lift * (1 - lift)
    if metric.kind != "rate" or base.mean is None or not 0 < base.mean < 1:
        return 2 * base.variance
    after = min(1.0, max(0.0, base.mean + metric.sign * lift))
    return base.variance * (1 + after * (1 - after) / (base.mean * (1 - base.mean)))


def size(metric: Metric, base: Noise, lift: float, price: float | None = None, usable: float = 1) -> Size:
    require_units("--lift", lift, metric)
    if metric.kind == "rate" and not 0 <= (base.mean or (metric.sign < 0)) + metric.sign * lift <= 1:
        raise InputError(f"{metric.name} is a rate, and cannot move by {lift:g}. Write ten points as 0.10 or 10%.")
    per_arm = max(
        math.ceil(planned.fewest_episodes(metric) / base.measured),
        planned.episodes_needed(both_arms(metric, base, lift), lift),
    )
    requested = math.ceil(2 * per_arm / usable)
    low = requested * (price or LOWEST_PRICE)
    high = requested * (price or HIGHEST_PRICE)
    until_decided = {}
    for case, games in looks.expected_games(both_arms(metric, base, lift), lift).items():
        episodes = math.ceil(2 * max(games, planned.MIN_EPISODES / base.measured) / usable)
        until_decided[case] = Expected(episodes, (low * episodes / requested, high * episodes / requested))
    days = (low / DAILY_REFILL, high / DAILY_REFILL)
    return Size(metric.name, lift, per_arm, requested, (low, high), days, until_decided)


def cheaper(
    seats: Seats, policy: str, metrics: Mapping[str, Metric], than: Size, role: str | None
) -> list[tuple[Size, str]]:
    """Behaviours that go with winning, each sized to close the policy's gap to the leaders, with the role to force.

    Only those that would halve the cost are worth changing the question for.
    """
    behaviours = [m for m in metrics.values() if not (m.is_outcome or m.counts_dead_games or m.name == than.metric)]
    found = []
    for group in [role] if role else seats.groups:
        ahead = seats.of(*leaders(seats, policy, group))
        for metric in behaviours:
            behind = gap(seats, metric, group, seats.of(policy), ahead)
            if behind is None or behind.p > planned.ALPHA or behind.sign == metric.sign:
                continue
            base = noise(seats, policy, metric, group)
            if base is None or goes_with_winning(seats, metric, group) != metric.sign:
                continue
            offer = size(metric, base, abs(behind.other - behind.value))
            if 2 * offer.per_arm <= than.per_arm:
                found.append((offer, group))
    return sorted(found, key=lambda entry: entry[0].per_arm)[:3]
