"""Every seat of a set of episodes as flat arrays, so that each metric is measured once however it is then sliced."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain, compress, starmap

import numpy as np

from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_shared.estimator import ALL, Floats, Indexes, Mask, Tally
from coworld_shared.games.scoresheet import Measure
from coworld_shared.metric import Metric

NO_ROLE = ""


class Seats:
    """`measures` are by the metric's name. With a policy as `only`, the other seats are left out."""

    def __init__(self, episodes: Sequence[Episode], measures: Mapping[str, Measure], only: str | None = None) -> None:
        self.episodes = episodes
        self.measures = measures
        held = [episode.seats_of(only) if only else episode.seats for episode in episodes]
        self._in_their_games = [(game, seat) for game, seats in zip(episodes, held, strict=True) for seat in seats]
        self._seats = [seat for _, seat in self._in_their_games]
        self.episode: Indexes = np.repeat(np.arange(len(episodes)), [len(seats) for seats in held])
        self.policies, self.policy = _coded([seat.policy for seat in self._seats])
        self.roles, self.role = _coded([seat.role or NO_ROLE for seat in self._seats])
        self.score: Floats = np.array([seat.score for seat in self._seats], float)
        self.won: Mask = np.array([seat.result == "win" for seat in self._seats], bool)
        self.names_winner = any(seat.result for seat in self._seats)
        self.has_draws = any(seat.result == "draw" for seat in self._seats)
        self._fractions: dict[str, Floats] = {}
        self._go_negative: set[str] = set()

    @cached_property
    def side(self) -> Indexes:
        """Equal, within an episode, for teammates."""
        first: dict[tuple[int, str | int], int] = {}
        held = zip(self.episode.tolist(), self._seats, strict=True)
        return np.array([first.setdefault((game, seat.side), seat.slot) for game, seat in held], np.intp)

    @cached_property
    def slot(self) -> Indexes:
        return np.array([seat.slot for seat in self._seats], np.intp)

    @cached_property
    def teams(self) -> tuple[list[str], Indexes]:
        """The teams' names, and each seat's place among them. A seat that plays for itself has an empty name."""
        return _coded([seat.team or "" for seat in self._seats])

    @cached_property
    def drew(self) -> Mask:
        return np.array([seat.result == "draw" for seat in self._seats], bool)

    @property
    def groups(self) -> list[str]:
        """The roles, or just `ALL` in a game without them."""
        return [role for role in self.roles if role != NO_ROLE] or [ALL]

    @property
    def succeeded(self) -> Mask:
        """Won; or, in a game that names no winner, scored better than the median."""
        if self.names_winner:
            return self.won
        merit = self.merit
        return np.asarray(merit > np.median(merit))

    @cached_property
    def decided(self) -> Mask:
        """False in a game whose results name no winner, although others' do."""
        return np.array([bool(seat.result) or not self.names_winner for seat in self._seats], bool)

    @property
    def fell_short(self) -> Mask:
        return self.decided & ~self.succeeded

    @property
    def success(self) -> str:
        """The same in words."""
        return "winning" if self.names_winner else "a good score"

    @property
    def score_sign(self) -> int:
        return self.episodes[0].game.score_sign

    @cached_property
    def merit(self) -> Floats:
        """The score, negated where less is better."""
        return self.score_sign * self.score

    @cached_property
    def side_in_game(self) -> Indexes:
        """A number for each side of each episode."""
        return np.unique(self.episode * (int(self.side.max()) + 1) + self.side, return_inverse=True)[1]

    @cached_property
    def side_merit(self) -> Floats:
        """For each seat, the mean merit of its side."""
        side = self.side_in_game
        return np.asarray((np.bincount(side, self.merit) / np.bincount(side))[side])

    @cached_property
    def has_teams(self) -> bool:
        return any(seat.team for seat in self._seats)

    @cached_property
    def one_team(self) -> bool:
        """Several policies play, and no seat ever has an opponent."""
        return len(self.policies) > 1 and int(self.side_in_game.max()) + 1 == len(self.episodes) < len(self.side)

    def of(self, *policies: str) -> Mask:
        return np.array([name in policies for name in self.policies], bool)[self.policy]

    def rivals_of(self, policy: str) -> Mask:
        """The seats of every side that the policy is not on."""
        return ~np.isin(self.side_in_game, self.side_in_game[self.of(policy)])

    def in_group(self, group: str) -> Mask:
        if group == ALL:
            return np.ones(len(self.role), bool)
        return np.asarray(self.role == self.roles.index(group))

    def tally(
        self, metric: Metric, chosen: Indexes | None = None, rows: Indexes | None = None, roles: Sequence[str] = (ALL,)
    ) -> Tally:
        """The `chosen` seats (default: all), summed within each episode, with a column for each of `roles`.

        Every episode has a row, unless `rows` gives each chosen seat's.
        """
        fractions = self._measured(metric)
        if chosen is None:
            chosen = np.arange(len(self._seats))
        height = len(self.episodes) if rows is None else int(rows.max(initial=-1)) + 1
        if rows is None:
            rows = self.episode[chosen]
        numerator, denominator = fractions.take(chosen, axis=0).T
        if metric.clip:
            low, high = metric.clip
            numerator = np.clip(numerator, low * denominator, high * denominator)
        sums = np.zeros((3, height, len(roles)))
        for column, role in enumerate(roles):
            inside = 1.0 if role == ALL else np.array([role == held for held in self.roles], bool)[self.role[chosen]]
            for sum_, values in zip(sums, (numerator, denominator, denominator > 0), strict=True):
                sum_[:, column] = np.bincount(rows, values * inside, height)
        never_negative = metric.name not in self._go_negative
        return Tally(sums[0], sums[1], sums[2], metric.kind == "rate", never_negative, metric.clip or metric.bounds)

    def values(self, metric: Metric) -> Floats:
        """For each seat, with NaN where nothing was measured."""
        numerator, denominator = self._measured(metric).T
        return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))

    def _measured(self, metric: Metric) -> Floats:
        """[seat, (numerator, denominator)], with both 0 where nothing was measured."""
        if metric.name not in self._fractions:
            measure = self.measures[metric.name]
            applies = np.array([metric.applies_to(role) for role in self.roles], bool)
            chosen = np.flatnonzero(applies[self.role])
            wanted = compress(self._in_their_games, applies[self.role].tolist())
            found = [fraction or (0, 0) for fraction in starmap(measure, wanted)]
            fractions = np.zeros((len(self._seats), 2))
            fractions[chosen] = np.fromiter(chain.from_iterable(found), float).reshape(-1, 2)
            fractions[fractions[:, 1] <= 0] = 0
            _require_within_bounds(metric, fractions)
            self._fractions[metric.name] = fractions
            if (fractions < 0).any():
                self._go_negative.add(metric.name)
        return self._fractions[metric.name]


def _require_within_bounds(metric: Metric, fractions: Floats) -> None:
    """Bounds let a verdict fall sooner, so a promise that the games break must not stand."""
    if metric.bounds:
        low, high = metric.bounds
        measured = fractions[fractions[:, 1] > 0]
        for value in measured[:, 0] / measured[:, 1]:
            if not low <= value <= high:
                raise InputError(
                    f"A seat's {metric.name} is {value:g}, outside the `bounds` in its game.toml or SQL. Correct them."
                )


def _coded(values: list[str]) -> tuple[list[str], Indexes]:
    names = sorted(set(values))
    codes = {name: code for code, name in enumerate(names)}
    return names, np.array([codes[value] for value in values], np.intp)
