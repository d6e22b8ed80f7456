"""What a question would cost, and what a budget would buy. It is free, and offline."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from coworld_ab.judging.flat_target import flat_target, lose_together, loses_to_rivals
from coworld_ab.planning import sizing
from coworld_ab.planning.sizing import Noise, Size
from coworld_ab.rules import planned
from coworld_requests.budget import DAILY_REFILL, HIGHEST_PRICE, LOWEST_PRICE
from coworld_shared.concerns import Concern
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.metric import Metric
from coworld_shared.seats import Seats
from coworld_survey.survey import subject
from coworld_warehouse.definitions.metrics import find_metric
from coworld_warehouse.measurements import EventSource, measure

_HOPELESS_DAYS = 30


@dataclass(frozen=True)
class Basis:
    """What is known of the target before any game is bought."""

    metric: Metric
    noise: Noise
    role: str | None
    policy: str = ""
    seats: Seats | None = None
    """Those of the earlier games, if there are any."""
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    usable_share: float = 1.0
    cautions: list[str] = field(default_factory=list)
    flat: Concern | None = None
    """The target never varied in the earlier games, so they give no size."""


@dataclass(frozen=True)
class Purchase:
    """What a budget buys, at the one price given or at the lowest and the highest."""

    credits: float
    per_arm: list[int]
    resolves: list[float | None]
    """The smallest lift that each size finds; None where it is too small for a verdict."""


@dataclass(frozen=True)
class Plan:
    basis: Basis
    size: Size | None
    is_hopeless: bool
    cheaper: list[tuple[Size, str]]
    """Other targets, each with the role to force."""
    purchase: Purchase | None


def assumed(target: str, role: str | None, rate: float | None, sd: float | None) -> Basis:
    metric = find_metric(target or "win_rate")
    return Basis(metric, sizing.assumed_noise(metric, rate, sd), role)


def learned(
    episodes: EpisodeSet,
    source: EventSource,
    typed_policy: str | None,
    target: str,
    role: str | None,
    rate: float | None,
    sd: float | None,
) -> Basis:
    """From earlier games. `rate` and `sd` stand in only if those are too few."""
    episodes.require_usable()
    policy = subject(episodes, typed_policy)
    found = measure(episodes, [target], source, scans=False)
    metric = found.wanted[target]
    seats = Seats(episodes.usable, found.measures)
    own = [episode for episode in episodes.usable if episode.seats_of(policy)]
    noise = sizing.noise(seats, policy, metric, role)
    cautions = [*(concern.text for concern in episodes.concerns() if concern.blocks), *found.cautions]
    ours = [Seats(own, found.measures, only=policy)]
    flat = flat_target(metric, found.metrics.values(), ours, f"games of {policy}")
    if flat and (loses_to_rivals(metric, ours, own) or lose_together(metric, own)):
        flat = None
        noise = None if rate or sd else _of_a_loser(metric, noise)
        cautions.append(f"{policy} won none of these games, so they do not give the noise, and the size is rough.")
    if flat and (rate or sd):
        cautions.append(flat.text)
        noise = flat = None
    if noise and (rate or sd):
        cautions.append("--rate and --sd were not used, since the earlier games give the noise.")
    usable_share = len(episodes.usable) / sum(episode.was_played for episode in episodes.episodes)
    noise = noise or (Noise(None, 0, len(own)) if flat else sizing.assumed_noise(metric, rate, sd))
    return Basis(metric, noise, role, policy, seats, found.metrics, usable_share, cautions, flat)


def _of_a_loser(metric: Metric, noise: Noise | None) -> Noise | None:
    """Its games have no spread. A rate gets that of the highest one which they leave possible."""
    if noise is None:
        return None
    rate = min(0.5, planned.RULE_OF_THREE / noise.episodes) if metric.kind == "rate" else 0.5
    return replace(noise, variance=rate * (1 - rate))


def make_plan(basis: Basis, lift: float | None, budget: float | None, price: float | None) -> Plan:
    if basis.flat:
        return Plan(basis, None, False, [], None)
    purchase = _purchase(basis, budget, price) if budget else None
    if lift is None:
        return Plan(basis, None, False, [], purchase)
    size = sizing.size(basis.metric, basis.noise, lift, price, basis.usable_share)
    least = min(size.credits[0], size.until_decided["gain"].credits[0])
    is_hopeless = least > (budget or _HOPELESS_DAYS * DAILY_REFILL)
    cheaper = sizing.cheaper(basis.seats, basis.policy, basis.metrics, size, basis.role) if basis.seats else []
    return Plan(basis, size, is_hopeless, cheaper, purchase)


def _purchase(basis: Basis, budget: float, price: float | None) -> Purchase:
    prices = [price] if price else [LOWEST_PRICE, HIGHEST_PRICE]
    per_arm = [int(budget / each * basis.usable_share / 2) for each in prices]
    variance = 2 * basis.noise.variance
    return Purchase(
        budget, per_arm, [planned.resolvable(variance, n) if n >= planned.MIN_EPISODES else None for n in per_arm]
    )
