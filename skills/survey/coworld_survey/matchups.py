"""Who beats whom, who wins with whom, and how strong each policy is once its company is allowed for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from coworld_shared.estimator import ALL, Floats, Indexes, Mask, estimate, ratio
from coworld_shared.metric import Estimate, Metric
from coworld_shared.seats import NO_ROLE, Seats
from coworld_survey.chance import of_losing_so_often

_PRIOR_SD, _ROLE_PRIOR_SD = 1.0, 3.0
"""Log-odds. The prior keeps a policy that never lost finite, and says that large strengths need evidence."""
_ROWS_AT_ONCE = 20_000
_FALSE_ALARM_RATE = 0.05
"""For all of a policy's rivals together."""


@dataclass(frozen=True)
class Teammate:
    policy: str
    group: str
    result: Estimate


@dataclass(frozen=True)
class Deficit:
    """A rival that a policy is behind."""

    rival: str
    share: Estimate
    is_clear: bool
    """It is beyond chance, allowing for the number of rivals."""


@dataclass(frozen=True)
class _Meetings:
    """Between the opposing seats of two policies, with an entry for each game in which they met."""

    wins: Floats
    losses: Floats
    total: Floats

    @property
    def share(self) -> Estimate:
        draws = self.total - self.wins - self.losses
        return ratio(self.wins + draws / 2, self.total, is_rate=True)

    @property
    def chance(self) -> float:
        """Of doing this badly against an equal. A game weighs as one meeting, however many it held."""
        return of_losing_so_often(float((self.wins / self.total).sum()), float((self.losses / self.total).sum()))


def _pairs(episode: Indexes, chosen: Mask) -> tuple[Indexes, Indexes]:
    """Every pair of chosen items of one episode, the earlier first. Items are sorted by episode."""
    index = np.flatnonzero(chosen)
    firsts = [index[:0]]
    seconds = [index[:0]]
    for gap in range(1, int(np.bincount(episode[index]).max(initial=0))):
        same = episode[index[:-gap]] == episode[index[gap:]]
        firsts.append(index[:-gap][same])
        seconds.append(index[gap:][same])
    return np.concatenate(firsts), np.concatenate(seconds)


def _result(seats: Seats, first: Indexes, second: Indexes) -> Floats:
    """1 if the first seat's side beat the second's, and a half for a draw.

    Scores decide where the game names no winner, and between losers who play for themselves with no roles.
    """
    by_result = np.sign(seats.won[first].astype(float) - seats.won[second])
    by_score = np.sign(seats.side_merit[first] - seats.side_merit[second])
    if seats.names_winner:
        someone_won = np.bincount(seats.episode, seats.won)[seats.episode[first]] > 0
        are_alike = seats.roles == [NO_ROLE] and not seats.has_teams
        by_score = by_score * (someone_won & are_alike)
    return np.asarray(0.5 + 0.5 * np.where(by_result != 0, by_result, by_score))


def head_to_head(seats: Seats, policies: Sequence[str]) -> dict[tuple[str, str], Estimate]:
    """The row policy's share of its meetings with the column policy's opposing seats."""
    return {(row, column): met.share for row, column, met in _meetings(seats, policies)}


def deficits(seats: Seats, policy: str) -> list[Deficit]:
    """The clearest first."""
    rivals = {rival: met for _, rival, met in _meetings(seats, seats.policies, only=policy)}
    behind = [rival for rival, met in rivals.items() if met.losses.sum() > met.wins.sum()]
    behind.sort(key=lambda rival: rivals[rival].chance)
    return [
        Deficit(rival, rivals[rival].share, is_clear=rivals[rival].chance * len(rivals) <= _FALSE_ALARM_RATE)
        for rival in behind
    ]


def _meetings(seats: Seats, policies: Sequence[str], only: str | None = None) -> Iterator[tuple[str, str, _Meetings]]:
    """Of each policy with each other. `only` keeps those of one."""
    first, second = _pairs(seats.episode, seats.of(*policies) & seats.decided)
    opposed = (seats.side[first] != seats.side[second]) & (seats.policy[first] != seats.policy[second])
    first, second = np.concatenate([first[opposed], second[opposed]]), np.concatenate([second[opposed], first[opposed]])
    if only:
        ours = seats.of(only)[first]
        first = first[ours]
        second = second[ours]
    cell = seats.policy[first] * len(seats.policies) + seats.policy[second]
    won = _result(seats, first, second)
    order = np.argsort(cell, kind="stable")
    codes, starts = np.unique(cell[order], return_index=True)
    for code, rows in zip(codes.tolist(), np.split(order, starts[1:]), strict=False):
        episodes = np.unique(seats.episode[first[rows]], return_inverse=True)[1]
        wins = np.bincount(episodes, won[rows] == 1).astype(float)
        losses = np.bincount(episodes, won[rows] == 0).astype(float)
        total = np.bincount(episodes).astype(float)
        row, column = divmod(code, len(seats.policies))
        yield seats.policies[row], seats.policies[column], _Meetings(wins, losses, total)


def teammates(seats: Seats, policy: str, metric: Metric) -> list[Teammate]:
    """How `policy` does in the games where each other policy is on its side."""
    team = seats.side_in_game
    found = []
    for other in (other for other in seats.policies if other != policy):
        together = seats.of(policy) & np.isin(team, team[seats.of(other)])
        for group in seats.groups:
            if result := estimate(seats.tally(metric, np.flatnonzero(together & seats.in_group(group)))):
                found.append(Teammate(other, group, result))
    return sorted(found, key=lambda mate: (mate.group, -mate.result.value))


def strengths(seats: Seats) -> dict[tuple[str, str], Estimate]:
    """Bradley and Terry's (1952) model for teams: a side's strength is the sum over its seats of policy-in-role terms.

    Each is reported in log-odds against the average seat of its role, with a Laplace interval. A game of k sides is
    k(k-1)/2 pairs, weighted 2/k so that it counts as k - 1 comparisons. Synergy between policies is not modelled.
    """
    side = seats.side_in_game
    leader = np.unique(side, return_index=True)[1]
    terms, term = np.unique(seats.policy * len(seats.roles) + seats.role, return_inverse=True)
    features = np.zeros((len(leader), len(terms) + len(seats.roles)), np.float32)
    np.add.at(features, (side, term), 1)
    features[np.arange(len(leader)), len(terms) + seats.role[leader]] = 1
    first, second = _pairs(seats.episode[leader], seats.decided[leader])
    if not len(first):
        return {}
    won = _result(seats, leader[first], leader[second])
    weight = 2 / np.bincount(seats.episode[leader])[seats.episode[leader[first]]]
    prior = np.repeat([_PRIOR_SD**-2, _ROLE_PRIOR_SD**-2], [len(terms), len(seats.roles)])
    theta = np.zeros(len(prior))
    for _ in range(30):  # Newton's method, which takes about five
        gradient, curvature = -prior * theta, np.diag(prior)
        for start in range(0, len(first), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            x = (features[first[rows]] - features[second[rows]]).astype(float)
            chance = 0.5 + 0.5 * np.tanh(x @ theta / 2)
            gradient += x.T @ (weight[rows] * (won[rows] - chance))
            curvature += (x.T * (weight[rows] * chance * (1 - chance))) @ x
        step = np.linalg.solve(curvature, gradient)
        theta += step
        if abs(step).max() < 1e-5:
            break
    covariance, held, found = np.linalg.inv(curvature), np.bincount(term), {}
    for index, code in enumerate(terms.tolist()):
        policy, role = divmod(code, len(seats.roles))
        peers = held * (terms % len(seats.roles) == role)
        contrast = np.pad(np.eye(1, len(terms), index)[0] - peers / peers.sum(), (0, len(seats.roles)))
        value, half = float(contrast @ theta), 1.96 * float(contrast @ covariance @ contrast) ** 0.5
        if half:
            episodes = len(np.unique(seats.episode[term == index]))
            found[seats.policies[policy], seats.roles[role] or ALL] = Estimate(
                value, value - half, value + half, episodes
            )
    return found
