"""Which behaviours set a policy apart. Many are tried, so these are leads to test and never findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coworld_shared.estimator import Mask, differences, student
from coworld_shared.metric import Metric
from coworld_shared.seats import Seats
from coworld_shared.twins import without_twins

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


def _gaps(seats: Seats, metrics: Sequence[Metric], ours: Mask, theirs: Mask) -> list[Gap]:
    tried = (gap(seats, m, group, ours, theirs) for group in seats.groups for m in metrics if not m.counts_dead_games)
    return [found for found in tried if found]


def against_the_field(seats: Seats, policy: str, metrics: Sequence[Metric]) -> list[Gap]:
    """Strengths and weaknesses: where `policy` differs from everyone else, on metrics that have a better end."""
    directed = [metric for metric in without_twins(metrics, [seats]) if metric.better != "neither"]
    return discoveries(_gaps(seats, directed, seats.of(policy), ~seats.of(policy)))


def leaders(seats: Seats, policy: str, group: str) -> list[str]:
    """The others that succeed most in a role. A few lucky games count for little."""
    inside = seats.in_group(group) & seats.decided
    if not inside.any():
        return []
    success, holder = seats.succeeded[inside].astype(float), seats.policy[inside]
    games = np.bincount(holder, minlength=len(seats.policies))
    merit = np.bincount(holder, success - success.mean(), len(games)) / (games + 30)
    best = (seats.policies[n] for n in np.argsort(-merit, kind="stable") if games[n])
    return [name for name in best if name != policy][:_LEADERS]


def goes_with_winning(seats: Seats, metric: Metric, group: str) -> int:
    """Among all seats: 1 if winners have more of it, -1 if they have less, and 0 if that is not clear."""
    found = gap(seats, metric, group, seats.succeeded, seats.fell_short)
    return found.sign if found and found.p <= FALSE_DISCOVERY_RATE else 0


def find_leads(seats: Seats, policy: str, metrics: Sequence[Metric]) -> Iterator[Lead]:
    """Within each kind: those that go with winning, then those with a better end, and each clearest first."""
    behaviours = {metric.name: metric for metric in without_twins(metrics, [seats]) if not metric.is_outcome}
    ours = seats.of(policy)
    leading = np.any(
        [seats.of(*leaders(seats, policy, group)) & seats.in_group(group) for group in seats.groups], axis=0
    )
    for kind, masks in {"leaders": (ours, leading), "wins": (ours & seats.succeeded, ours & seats.fell_short)}.items():
        found = discoveries(_gaps(seats, list(behaviours.values()), *masks))
        linked = [Lead(kind, policy, g, goes_with_winning(seats, behaviours[g.metric], g.group)) for g in found]
        yield from sorted(
            linked, key=lambda lead: (not lead.with_winning, behaviours[lead.gap.metric].better == "neither")
        )
