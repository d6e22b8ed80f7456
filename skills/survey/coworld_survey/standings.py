"""Every policy version's metrics, overall and by role."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coworld_shared.estimator import ALL, Mask, estimate
from coworld_shared.metric import Estimate, Metric
from coworld_shared.seats import Seats


@dataclass(frozen=True)
class Standing:
    policy: str
    group: str
    episodes: int
    seats: int
    metrics: dict[str, Estimate]
    strength: Estimate | None = None


def standings(
    seats: Seats, with_dead: Seats, metrics: Sequence[Metric], strengths: dict[tuple[str, str], Estimate]
) -> list[Standing]:
    """`with_dead` also has the games that died, which only a metric that is about them counts."""
    ordinary, of_deaths = ([m for m in metrics if m.counts_dead_games is flag] for flag in (False, True))
    rows = []
    for policy in with_dead.policies:
        for group in dict.fromkeys([ALL, *seats.groups]):
            chosen = seats.of(policy) & seats.in_group(group)
            episodes, figures = _estimates(seats, chosen, ordinary)
            if group == ALL:
                figures |= _estimates(with_dead, with_dead.of(policy), of_deaths)[1]
            if episodes or group == ALL:
                rows.append(
                    Standing(policy, group, episodes, int(chosen.sum()), figures, strengths.get((policy, group)))
                )
    return rows


def _estimates(seats: Seats, mask: Mask, metrics: Sequence[Metric]) -> tuple[int, dict[str, Estimate]]:
    chosen = np.flatnonzero(mask)
    episodes, rows = np.unique(seats.episode[chosen], return_inverse=True)
    return len(episodes), {m.name: found for m in metrics if (found := estimate(seats.tally(m, chosen, rows)))}
