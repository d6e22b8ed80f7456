"""The tuning rule, as pure functions of each round's games. docs/statistics.md gives it in words.

Every game draws a value of every knob at random. So one set of games compares the values of all the knobs at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from coworld_tune.knobs import Choice, Knob, Lists, Number, Value

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]

LOW, CENTRE, HIGH = range(3)
"""The positions in a number's list."""
KEEP = 1
DROP = -1.5
_FIRST_STEP = 0.2
_NARROW = 1.5
_FULL_MOVE = 2.5


def centred_ranks(outcomes: Floats, cells: Indexes) -> Floats:
    """Each game's rank among those of its cell, from -1/2 to 1/2. Equal outcomes share their ranks."""
    ranks = np.zeros(len(outcomes))
    for cell in np.unique(cells):
        own = outcomes[cells == cell]
        ordered = np.sort(own)
        below = np.searchsorted(ordered, own, "left")
        up_to = np.searchsorted(ordered, own, "right")
        ranks[cells == cell] = (below + up_to) / (2 * len(own)) - 0.5
    return ranks


def z_of(terms: Floats) -> float:
    """If each term's sign is a coin's, this is about standard normal."""
    spread = math.sqrt(float(terms @ terms))
    return float(terms.sum()) / spread if spread else 0


def versus(draws: Floats, ranks: Floats, first: int, second: int) -> float:
    """How much better the games that drew one position ranked than those that drew another.

    `draws` is [game, position]: the share of our seats that drew each position of a knob's list.
    """
    return z_of((draws[:, first] - draws[:, second]) * ranks)


@dataclass(frozen=True)
class Dial:
    """The search for a number. Its list has the centre, and one step to either side."""

    knob: Number
    place: float
    step: float = _FIRST_STEP

    @property
    def values(self) -> list[Value]:
        knob = self.knob
        low, centre, high = (knob.at(self.place + side * self.step) for side in (-1, 0, 1))
        if knob.whole:
            low = max(int(knob.low), min(low, centre - 1))
            high = min(int(knob.high), max(high, centre + 1))
        return [low, centre, high]

    @property
    def best(self) -> Value:
        return self.knob.at(self.place)

    def after(self, draws: Floats, ranks: Floats, games_so_far: int) -> Self:
        beats_both_ends = min(versus(draws, ranks, CENTRE, end) for end in (LOW, HIGH)) >= _NARROW
        step = self.step / 2 if beats_both_ends else self.step
        slope = float(np.clip(versus(draws, ranks, HIGH, LOW) / _FULL_MOVE, -1, 1))
        move = step * slope * math.sqrt(len(ranks) / games_so_far)
        return replace(self, place=min(1, max(0, self.place + move)), step=step)


@dataclass(frozen=True)
class Pooled:
    """A `z` over several rounds, each weighted by the root of its games (Stouffer)."""

    total: float = 0
    games: float = 0

    @property
    def z(self) -> float:
        return self.total / math.sqrt(self.games) if self.games else 0

    def adding(self, z: float, games: float) -> "Pooled":
        return Pooled(self.total + math.sqrt(games) * z, self.games + games)


@dataclass(frozen=True)
class Ballot:
    """The search for a choice. Each value is tried against today's until it is dropped."""

    knob: Choice
    scores: tuple[Pooled, ...]
    """By the knob's values."""

    @property
    def live(self) -> list[int]:
        """The indexes of the values that are still in its list. Today's is never dropped."""
        return [index for index, score in enumerate(self.scores) if score.z > DROP]

    @property
    def values(self) -> list[Value]:
        return [self.knob.values[index] for index in self.live]

    @property
    def best(self) -> Value:
        leader = max(self.live, key=lambda index: self.scores[index].z)
        return self.knob.values[leader if self.scores[leader].z >= KEEP else 0]

    def after(self, draws: Floats, ranks: Floats, games_so_far: int) -> Self:
        scores = list(self.scores)
        for position, index in enumerate(self.live[1:], 1):
            games = float(draws[:, [position, 0]].sum())
            scores[index] = scores[index].adding(versus(draws, ranks, position, 0), games)
        return replace(self, scores=tuple(scores))


@dataclass(frozen=True)
class Tuning:
    searches: tuple[Dial | Ballot, ...]
    games: int = 0

    @classmethod
    def start(cls, knobs: Sequence[Knob]) -> Self:
        return cls(tuple(map(_start, knobs)))

    @property
    def lists(self) -> Lists:
        """For the next round."""
        return {search.knob.name: search.values for search in self.searches}

    @property
    def best(self) -> dict[str, Value]:
        return {search.knob.name: search.best for search in self.searches}

    @property
    def is_settled(self) -> bool:
        """Every value but today's has been dropped, so more games could show nothing."""
        return all(len(search.values) == 1 for search in self.searches)

    def after(self, draws: Sequence[Floats], outcomes: Floats, cells: Indexes) -> Self:
        """One round later. `draws` are by knob. More is better in `outcomes`, and a crash is minus infinity."""
        if not len(outcomes):
            return self
        games = self.games + len(outcomes)
        ranks = centred_ranks(outcomes, cells)
        searches = (search.after(own, ranks, games) for search, own in zip(self.searches, draws, strict=True))
        return replace(self, searches=tuple(searches), games=games)


def _start(knob: Knob) -> Dial | Ballot:
    if isinstance(knob, Number):
        return Dial(knob, knob.place(knob.today))
    return Ballot(knob, (Pooled(),) * len(knob.values))
