"""Every seat of a set of episodes as flat arrays, so that each metric is measured once however it is then sliced."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coworld_shared.episodes.model import Episode
from coworld_shared.estimator import ALL, Appearance, Estimate, Floats, Mask, Tally, estimate
from coworld_shared.metric import Metric

Indexes = NDArray[np.intp]
_FEWEST_FOR_AN_INTERVAL = 5


def roles_in(played: Iterable[Appearance]) -> list[str | None]:
    """The roles that were held, by name, with None (unknown) last."""
    return sorted({seat.role for _, seats in played for seat in seats}, key=lambda role: (role is None, role))


def meaningful(metrics: Iterable[Metric], episodes: Sequence[Episode]) -> list[Metric]:
    """Without a win rate where nobody ever wins, as when all the seats share one score."""
    contested = any(seat.win for episode in episodes for seat in episode.seats)
    return [metric for metric in metrics if contested or metric.name != "win_rate"]


class Seats:
    def __init__(self, episodes: Sequence[Episode]) -> None:
        self.episodes = episodes
        self._seats = [(episode, seat) for episode in episodes for seat in episode.seats]
        self.episode: Indexes = np.repeat(np.arange(len(episodes)), [len(episode.seats) for episode in episodes])
        self.policies, self.policy = _coded([seat.policy for _, seat in self._seats])
        self.roles, self.role = _coded([seat.role or "" for _, seat in self._seats])
        self.score: Floats = np.array([seat.score for _, seat in self._seats], float)
        self.won: Mask = np.array([bool(seat.win) for _, seat in self._seats], bool)
        self.side: Indexes = np.array(
            [side for episode in episodes for side in episode.game.sides(episode.seats)], np.intp
        )
        """Equal, within an episode, for teammates."""
        self._measured: dict[str, Floats] = {}

    @property
    def groups(self) -> list[str]:
        """The roles, or just `ALL` in a game without them."""
        return [role for role in self.roles if role] or [ALL]

    @property
    def succeeded(self) -> Mask:
        """Won; or, in a game that nobody wins, scored above the median."""
        return self.won if self.won.any() else self.score > np.median(self.score)

    @property
    def one_team(self) -> bool:
        """Several policies play, and no seat ever has an opponent."""
        sides = set(zip(self.episode.tolist(), self.side.tolist(), strict=True))
        return len(self.policies) > 1 and len(sides) == len(self.episodes) < len(self.side)

    def of(self, *policies: str) -> Mask:
        return np.isin(self.policy, [self.policies.index(policy) for policy in policies if policy in self.policies])

    def in_group(self, group: str) -> Mask:
        return np.ones(len(self.role), bool) if group == ALL else np.asarray(self.role == self.roles.index(group))

    def measured(self, metric: Metric) -> Floats:
        """[seat, (numerator, denominator)], with a denominator of 0 where nothing was measured."""
        if metric.name not in self._measured:
            applies = np.array([metric.applies_to(role or None) for role in self.roles], bool)[self.role]
            chosen, measure = np.flatnonzero(applies), metric.measure
            pairs = np.zeros((len(self._seats), 2))
            pairs[chosen] = np.array([measure(*self._seats[n]) or (0, 0) for n in chosen.tolist()], float).reshape(
                -1, 2
            )
            self._measured[metric.name] = pairs * (pairs[:, 1:] > 0)
        return self._measured[metric.name]

    def tally(self, metric: Metric, chosen: Indexes, rows: Indexes | None = None) -> Tally:
        """The chosen seats, summed by episode: one row for every episode, or by `rows` if that numbers them anew."""
        numerator, denominator = self.measured(metric)[chosen].T
        size = len(self.episodes) if rows is None else 0
        sums = (
            np.bincount(self.episode[chosen] if rows is None else rows, values, size).astype(float)[:, None]
            for values in (numerator, denominator, denominator > 0)
        )
        return Tally(next(sums), next(sums), next(sums), metric.kind == "rate")

    def estimate(self, metric: Metric, chosen: Indexes, rows: Indexes | None = None) -> Estimate | None:
        """A mean of very few games gets no interval, and one of values that are never negative stays at 0 or above."""
        found = estimate(self.tally(metric, chosen, rows))
        if found is None or found.low is None or metric.kind == "rate":
            return found
        if found.episodes < _FEWEST_FOR_AN_INTERVAL:
            return replace(found, low=None, high=None)
        return replace(found, low=0.0) if found.low < 0 <= self.measured(metric).min() else found


def _coded(values: list[Any]) -> tuple[list[str], Indexes]:
    names = sorted(set(values))
    codes = {name: code for code, name in enumerate(names)}
    return names, np.array([codes[value] for value in values], np.intp)
