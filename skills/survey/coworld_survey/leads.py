"""Which behaviours set a policy apart. Many are tried, so these are leads to test and never findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from coworld_shared.estimator import Mask, differences, estimate, student
from coworld_shared.metric import Metric
from coworld_shared.seats import Seats
from coworld_shared.twins import without_twins
from coworld_survey.chance import allowing_for_skew

FALSE_DISCOVERY_RATE = 0.05
FEWEST_EPISODES = 8
_LEADERS = 3


@dataclass(frozen=True)
class Gap:
    """One metric in two sets of seats. `low` and `high` bound `value - other`."""

    metric: str
    group: str
    value: float
    other: float
    low: float
    high: float
    episodes: int
    other_episodes: int
    p: float
    q: float = 1.0
    """Benjamini and Hochberg's (1995) adjusted p, over all the gaps that were tried with this one."""
    p_without_skew: float | None = None
    """What `p` was, if it has since allowed for a long tail."""

    @property
    def sign(self) -> int:
        return 1 if self.value > self.other else -1


@dataclass(frozen=True)
class Lead:
    kind: str
    """`leaders`: this policy against them. `wins`: its wins against its losses."""
    policy: str
    gap: Gap
    with_winning: int
    """1 if, among all seats in this role, more of the metric goes with winning; -1 if less does; 0 if unclear."""


def gap(seats: Seats, metric: Metric, group: str, ours: Mask, theirs: Mask) -> Gap | None:
    """The two sets share episodes, so their residuals are taken together within each."""
    inside = seats.in_group(group)
    own = seats.tally(metric, np.flatnonzero(ours & inside))
    other = seats.tally(metric, np.flatnonzero(theirs & inside))
    if min(np.count_nonzero(own.seats), np.count_nonzero(other.seats)) < FEWEST_EPISODES:
        return None
    everything = np.array([len(seats.episodes)])
    found = differences(other, own, everything, everything, paired=True)
    diff = float(found.diff[0])
    se = float(found.se[0])
    if not (diff or se):
        return None
    half, p = student(diff, se, found.degrees_of_freedom[0])
    low, high = own.possible(diff - half, diff + half)
    return Gap(
        metric.name,
        group,
        value=float(found.cand[0]),
        other=float(found.base[0]),
        low=low,
        high=high,
        episodes=int(found.n_cand[0]),
        other_episodes=int(found.n_base[0]),
        p=p,
    )


def discoveries(gaps: Sequence[Gap]) -> list[Gap]:
    """The gaps that survive the correction for their number, the clearest first."""
    ranked, kept, q = sorted(gaps, key=lambda found: found.p), [], 1.0
    for rank in range(len(ranked), 0, -1):
        q = min(q, ranked[rank - 1].p * len(ranked) / rank)
        kept += [replace(ranked[rank - 1], q=q)] if q <= FALSE_DISCOVERY_RATE else []
    return kept[::-1]


def gaps_between(seats: Seats, metrics: Sequence[Metric], ours: Mask, theirs: Mask) -> list[Gap]:
    """Each metric in each role. Only the smallest p-values will count, so they allow for a metric's long tail."""
    found = []
    for group in seats.groups:
        inside = seats.in_group(group)
        for metric in metrics:
            plain = None if metric.counts_dead_games else gap(seats, metric, group, ours, theirs)
            if plain:
                skew = _skew_of_the_gap(seats, metric, ours & inside, theirs & inside)
                found.append(replace(plain, p=allowing_for_skew(plain.p, plain.sign, skew), p_without_skew=plain.p))
    return found


def _skew_of_the_gap(seats: Seats, metric: Metric, ours: Mask, theirs: Mask) -> float:
    """If both sets of seats were drawn from one pool. Between sets of one size, the two tails cancel."""
    pool = np.flatnonzero(ours | theirs)
    tally = seats.tally(metric, pool, np.arange(len(pool)))
    measured = tally.denominator[:, 0] > 0
    mean = tally.numerator.sum() / tally.denominator.sum()
    residuals = (tally.numerator - mean * tally.denominator)[measured, 0]
    squares = residuals * residuals
    if not squares.any():
        return 0.0
    of_a_seat = (squares * residuals).mean() / squares.mean() ** 1.5
    pool = pool[measured]
    share = ours[pool].mean()
    fewer = ours if share < 0.5 else theirs
    games = np.count_nonzero(np.bincount(seats.episode[pool[fewer[pool]]]))
    return float(of_a_seat * (1 - 2 * share) / (max(share, 1 - share) * games) ** 0.5)


def gaps_to_the_field(seats: Seats, policy: str, metrics: Sequence[Metric]) -> list[Gap]:
    """Between `policy` and everyone else, on metrics that have a better end."""
    directed = [metric for metric in without_twins(metrics, [seats]) if metric.better != "neither"]
    return gaps_between(seats, directed, seats.of(policy), ~seats.of(policy))


def too_skewed(gaps: Sequence[Gap]) -> list[str]:
    """The metrics that only their long tail keeps from being discoveries."""
    clear = {found.metric for found in discoveries(gaps)}
    trusting = discoveries([replace(found, p=found.p_without_skew or 0.0) for found in gaps])
    return list(dict.fromkeys(found.metric for found in trusting if found.metric not in clear))


def leaders(seats: Seats, policy: str, group: str, ranks_by: Metric | None = None) -> list[str]:
    """Of those that are ahead of `policy` in a role, the ones that succeed most. A few lucky games count for little.

    Where everyone is on one team, nobody is ahead, and its teammates stand in.
    """
    inside = seats.in_group(group) & seats.decided
    if not inside.any():
        return []
    success, holder = seats.succeeded[inside].astype(float), seats.policy[inside]
    games = np.bincount(holder, minlength=len(seats.policies))
    merit = np.bincount(holder, success - success.mean(), len(games)) / (games + 30)
    best = [seats.policies[n] for n in np.argsort(-merit, kind="stable") if games[n]]
    others = [name for name in best if name != policy]
    if seats.one_team or policy not in best:
        return others[:_LEADERS]
    own = _standing(seats, seats.of(policy) & inside, ranks_by)
    ahead = (name for name in others if _standing(seats, seats.of(name) & inside, ranks_by) > own)
    return list(islice(ahead, _LEADERS))


def _standing(seats: Seats, chosen: Mask, ranks_by: Metric | None) -> float:
    """More is better. With no metric to rank by, it is the share of wins, or else the score."""
    if ranks_by is None:
        return float((seats.won if seats.names_winner else seats.merit)[chosen].mean())
    found = estimate(seats.tally(ranks_by, np.flatnonzero(chosen)))
    return ranks_by.sign * found.value if found else -np.inf


def goes_with_winning(seats: Seats, metric: Metric, group: str) -> int:
    """Among all seats: 1 if winners have more of it, -1 if they have less, and 0 if that is not clear."""
    found = gap(seats, metric, group, seats.succeeded, seats.fell_short)
    return found.sign if found and found.p <= FALSE_DISCOVERY_RATE else 0


def find_leads(seats: Seats, policy: str, metrics: Sequence[Metric]) -> Iterator[Lead]:
    """Within each kind: those that go with winning, then those with a better end, and each clearest first.

    The first of the `metrics` is the one that policies are ranked by.
    """
    behaviours = {metric.name: metric for metric in without_twins(metrics, [seats]) if not metric.is_outcome}
    ours = seats.of(policy)
    leading = np.any(
        [seats.of(*leaders(seats, policy, group, metrics[0])) & seats.in_group(group) for group in seats.groups], axis=0
    )
    for kind, masks in {"leaders": (ours, leading), "wins": (ours & seats.succeeded, ours & seats.fell_short)}.items():
        found = discoveries(gaps_between(seats, list(behaviours.values()), *masks))
        linked = [Lead(kind, policy, g, goes_with_winning(seats, behaviours[g.metric], g.group)) for g in found]
        yield from sorted(
            linked, key=lambda lead: (not lead.with_winning, behaviours[lead.gap.metric].better == "neither")
        )
