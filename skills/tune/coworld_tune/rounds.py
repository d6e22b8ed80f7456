"""Applying the rule to the stored rounds, one after the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coworld_shared.games.metrics import WIN_RATE
from coworld_tune.knobs import Knob
from coworld_tune.rule import Floats, Indexes, Tuning, centred_ranks
from coworld_tune.sample import Row, Sample

_FEWEST_OF_EACH = 10
"""With fewer wins or losses than this in a round, they say too little."""
_ROUNDING = 1e-9
_FEWEST_TO_DISAGREE = 3
"""One or two odd games are no reason to distrust the margin."""


@dataclass(frozen=True)
class Round:
    """Its arrays have the games whose picks are known."""

    before: Tuning
    sample: Sample

    @cached_property
    def after(self) -> Tuning:
        return self.before.after(self.draws, self.outcomes(self.sample.logged), self.cells)

    @cached_property
    def draws(self) -> list[Floats]:
        """By knob: [game, position]."""
        rows = self.sample.logged
        seats = np.array([len(row.picks) for row in rows], np.intp)
        game = np.repeat(np.arange(len(rows)), seats)
        lists = self.sample.lists.values()
        picks = np.array([seat for row in rows for seat in row.picks], np.intp).reshape(-1, len(lists))
        draws = [np.zeros((len(rows), len(values))) for values in lists]
        for own, positions in zip(draws, picks.T, strict=True):
            np.add.at(own, (game, positions), 1 / seats[game])
        return draws

    @cached_property
    def cells(self) -> Indexes:
        return np.array([row.cell for row in self.sample.logged], np.intp)

    @cached_property
    def ranks(self) -> Floats:
        return centred_ranks(self.outcomes(self.sample.logged), self.cells)

    @cached_property
    def crashed(self) -> Floats:
        return np.array([row.value is None for row in self.sample.logged], float)

    @cached_property
    def values(self) -> Floats:
        """Of the target itself. A crash counts as the worst that any game gave."""
        sign = self.sample.target.sign
        signed = [None if row.value is None else sign * row.value for row in self.sample.logged]
        worst = min((value for value in signed if value is not None), default=0)
        if self.sample.target.kind == "rate":
            worst = min(0, sign)
        return np.array([sign * (worst if value is None else value) for value in signed], float)

    @cached_property
    def is_ranked_on_margins(self) -> bool:
        return self._needs_margins and not self.margins_disagree

    @cached_property
    def margins_disagree(self) -> bool:
        """They are needed, and point the other way from who won."""
        if not self._needs_margins:
            return False
        played = [row for row in self.sample.logged if row.value is not None]
        return _the_leader_mostly_lost(played) or _wins_have_the_smaller_margins(played)

    @cached_property
    def _needs_margins(self) -> bool:
        """The margin can mislead, so it stands in only where nearly every game was won, or nearly every one lost."""
        target = self.sample.target
        played = [row for row in self.sample.logged if row.value is not None]
        if target.name != WIN_RATE.name or any(row.margin is None for row in played):
            return False
        wins = sum(bool(row.value) for row in played)
        return min(wins, len(played) - wins) < _FEWEST_OF_EACH

    def outcomes(self, rows: Sequence[Row]) -> Floats:
        """What the rule ranks."""
        outcomes = np.full(len(rows), -np.inf)
        for index, row in enumerate(rows):
            if row.value is not None:
                outcome = row.margin if self.is_ranked_on_margins and row.margin is not None else row.value
                outcomes[index] = self.sample.target.sign * outcome
        return outcomes

    def centred(self, values: Floats) -> Floats:
        """Less the mean of each game's cell."""
        means = np.bincount(self.cells, values) / np.maximum(1, np.bincount(self.cells))
        return np.asarray(values - means[self.cells])


def _the_leader_mostly_lost(played: Sequence[Row]) -> bool:
    leader_won = [(row.margin > 0) == bool(row.value) for row in played if row.margin and not row.is_a_draw]
    return len(leader_won) >= _FEWEST_TO_DISAGREE and 2 * sum(leader_won) < len(leader_won)


def _wins_have_the_smaller_margins(played: Sequence[Row]) -> bool:
    """Than the losses and draws of their cells."""
    won = np.array([bool(row.value) for row in played])
    if min(won.sum(), (~won).sum()) < _FEWEST_TO_DISAGREE:
        return False
    margins = np.array([row.margin for row in played], float)
    ranks = centred_ranks(margins, np.array([row.cell for row in played], np.intp))
    return bool(ranks[won].sum() < -_ROUNDING)


@dataclass(frozen=True)
class Course:
    """A tuning's finished rounds."""

    knobs: Sequence[Knob]
    rounds: tuple[Round, ...] = ()

    @property
    def now(self) -> Tuning:
        return self.rounds[-1].after if self.rounds else Tuning.start(self.knobs)

    @property
    def games(self) -> int:
        """All that were played, whether or not they could be used."""
        return sum(each.sample.accounting.found for each in self.rounds)

    def then(self, sample: Sample) -> "Course":
        return Course(self.knobs, (*self.rounds, Round(self.now, sample)))
