"""The target against each rival and on each side. A gain overall can hide a collapse in one of them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from coworld_ab.comparison import Delta
from coworld_ab.judging.arms import Arm
from coworld_ab.rules import planned
from coworld_shared.episodes.model import Episode
from coworld_shared.estimator import Indexes, Tally, differences, student
from coworld_shared.metric import Metric

_FEWEST_GAMES = 5


def rivals_of(episode: Episode, policy: str) -> set[str]:
    """The policies on a side where `policy` has no seat."""
    ours = {seat.side for seat in episode.seats_of(policy)}
    return {seat.policy for seat in episode.seats if seat.side not in ours}


def team_of(episode: Episode, policy: str) -> str | None:
    """The one team that `policy` was seated in. None also where a team is a role that the game deals."""
    teams = {seat.team for seat in episode.seats_of(policy) if seat.team != seat.role}
    return teams.pop() if len(teams) == 1 else None


def cells(base: Arm, cand: Arm, metric: Metric) -> tuple[Indexes, Indexes] | None:
    """Each game's cell, numbered alike in both arms. None unless both arms have at least two games in every cell."""
    keys = [[_cell(episode, arm.policy) for episode in arm.seats(metric).episodes] for arm in (base, cand)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys[0] + keys[1]))}
    in_base, in_cand = (np.array([numbers[key] for key in own], np.intp) for own in keys)
    if len(numbers) < 2 or base.paired:
        return None
    fewest = min(np.bincount(own, minlength=len(numbers)).min() for own in (in_base, in_cand))
    return (in_base, in_cand) if fewest >= 2 else None


def _cell(episode: Episode, policy: str) -> Hashable:
    """The variant and the number of seats; and, where the policy holds a whole team, its side and its rivals."""
    team = team_of(episode, policy)
    holds_it = team is not None and all(seat.policy == policy for seat in episode.seats if seat.team == team)
    matchup = (team, frozenset(rivals_of(episode, policy))) if holds_it else None
    return episode.variant, len(episode.seats), matchup


def collapses(base: Arm, cand: Arm, target: Metric, roles: Sequence[str]) -> list[Delta]:
    """The groups of games in which the target got worse beyond chance, under Holm's correction for their number."""
    in_base = [_groups(episode, base.policy) for episode in base.seats(target).episodes]
    in_cand = [_groups(episode, cand.policy) for episode in cand.seats(target).episodes]
    everywhere = set.intersection(*in_base, *in_cand) if in_base else set()
    tested = []
    for group in sorted(set().union(*in_base) - everywhere):
        before = _within(base, target, roles, [group in groups for groups in in_base])
        after = _within(cand, target, roles, [group in groups for groups in in_cand])
        tested += _compared(target, group, before, after)
    adjusted = planned.holm([delta.p for delta in tested])
    significant = [
        replace(delta, p=p) for delta, p in zip(tested, adjusted, strict=True) if p is not None and p <= planned.ALPHA
    ]
    return [delta for delta in significant if delta.diff * target.sign < 0]


def _groups(episode: Episode, policy: str) -> set[str]:
    team = team_of(episode, policy)
    return {f"against {rival}" for rival in rivals_of(episode, policy)} | ({f"on side {team}"} if team else set())


def _within(arm: Arm, metric: Metric, roles: Sequence[str], games: list[bool]) -> Tally:
    seats = arm.seats(metric)
    return seats.tally(metric, np.flatnonzero(np.array(games, bool)[seats.episode]), roles=roles)


def _compared(metric: Metric, group: str, base: Tally, cand: Tally) -> list[Delta]:
    found = differences(base, cand, np.array([len(base)]), np.array([len(cand)]))
    sizes = int(found.n_base[0]), int(found.n_cand[0])
    diff = float(found.diff[0])
    if min(sizes) < _FEWEST_GAMES or not diff:
        return []
    half, p = student(diff, float(found.se[0]), found.degrees_of_freedom[0]) if found.se[0] else (0.0, 0.0)
    values = float(found.base[0]), float(found.cand[0])
    return [Delta(metric.name, group, *values, diff, *base.possible(diff - half, diff + half), *sizes, p, "regressed")]
