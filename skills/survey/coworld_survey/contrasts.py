"""The splits in which a policy does better or worse than in its other games, by more than chance."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coworld_shared.estimator import Floats, Indexes, Mask
from coworld_shared.games.metrics import DRAW_RATE, OUTSCORED_SHARE, WIN_RATE
from coworld_shared.metric import Metric
from coworld_shared.seats import Seats
from coworld_survey.chance import of_standing_apart
from coworld_survey.splits import By, Part, Split, result_of

_FALSE_ALARM_RATE = 0.05
"""For all the splits of one survey together."""
_FEWEST_GAMES = 5


@dataclass(frozen=True)
class Contrast:
    split: Split
    metric: Metric
    sign: int
    """1 if the metric is higher in this split than elsewhere, and -1 if it is lower."""

    @property
    def is_bad_news(self) -> bool:
        """It does worse there, or draws more."""
        return self.sign > 0 if self.metric.name == DRAW_RATE.name else self.sign != self.metric.sign


@dataclass(frozen=True)
class _Outcome:
    """A metric, for one seat of each game in which it was measured."""

    metric: Metric
    seats: Indexes
    values: Floats


def contrasts(seats: Seats, policy: str, splits: Sequence[Split], metrics: Mapping[str, Metric]) -> list[Contrast]:
    """The clearest first. Once one is found, games are compared only within it or only outside it.

    So a collapse is named once, and not again for each slot or rival that happens to overlap it.
    """
    outcomes = _outcomes(seats, metrics, _one_seat_a_game(seats, policy))
    found: list[Contrast] = []
    for outcome in outcomes:
        tried = _worth_trying(seats, splits, outcome)
        questions = _questions(tried, outcome)
        while True:
            known = [contrast.split.part for contrast in found]
            clear = []
            for split, sign, p in _tests(seats, tried, known, outcome):
                # Bonferroni's correction. Each kind has an equal share, so many rivals cannot drown out two sides.
                adjusted = p * len(outcomes) * len(questions) * questions[split.part.by]
                if adjusted <= _FALSE_ALARM_RATE and sign == _plain_sign(seats, policy, outcome.metric, split.part):
                    clear.append((p, Contrast(split, outcome.metric, sign)))
            if not clear:
                break
            found.append(_clearest(clear))
    return found


def _one_seat_a_game(seats: Seats, policy: str) -> Indexes:
    """Seats of one game rise and fall together, so one stands for them all. It is drawn the same way every time."""
    ours = np.flatnonzero(seats.of(policy))
    _, first, held = np.unique(seats.episode[ours], return_index=True, return_counts=True)
    drawn = np.random.default_rng(0).random(len(held)) * held
    return ours[first + drawn.astype(np.intp)]


def _outcomes(seats: Seats, metrics: Mapping[str, Metric], sample: Indexes) -> list[_Outcome]:
    """What is compared, the survey's own ranking first. One that only repeats another is left out."""
    names = [next(iter(metrics)), WIN_RATE.name if seats.names_winner else "score", OUTSCORED_SHARE.name]
    if seats.has_draws:
        names.append(DRAW_RATE.name)
    distinct: dict[bytes, _Outcome] = {}
    for name in names:
        if name in metrics:
            outcome = _outcome(seats, metrics[name], sample)
            distinct.setdefault(outcome.values.tobytes(), outcome)
    return list(distinct.values())


def _outcome(seats: Seats, metric: Metric, sample: Indexes) -> _Outcome:
    """A draw is half a win. Ranks stand in for numbers that may have a long tail."""
    tally = seats.tally(metric, sample, np.arange(len(sample)))
    has_value = tally.denominator[:, 0] > 0
    measured = sample[has_value]
    values = tally.numerator[has_value, 0] / tally.denominator[has_value, 0]
    if metric.name == WIN_RATE.name:
        values = values + seats.drew[measured] / 2
    elif metric.kind != "rate":
        _, place, ties = np.unique(values, return_inverse=True, return_counts=True)
        values = (ties.cumsum() - ties / 2)[place]
    return _Outcome(metric, measured, values)


def _worth_trying(seats: Seats, splits: Sequence[Split], outcome: _Outcome) -> list[Split]:
    """Those with some games both inside and outside, and with like games to compare."""
    games = len(outcome.seats)
    sizes = [int(split.part.seats[outcome.seats].sum()) for split in splits]
    large = [split for split, size in zip(splits, sizes, strict=True) if min(size, games - size) >= _FEWEST_GAMES]
    return [split for split, _, _ in _tests(seats, large, [], outcome)]


def _questions(splits: Sequence[Split], outcome: _Outcome) -> Counter[By]:
    """How many there are of each kind. Red against the rest and blue against the rest may be one question."""
    divisions = set()
    for split in splits:
        inside = split.part.seats[outcome.seats]
        divisions.add((split.part.by, (inside == inside[0]).tobytes()))
    return Counter(by for by, _ in divisions)


def _tests(
    seats: Seats, splits: Sequence[Split], known: Sequence[Part], outcome: _Outcome
) -> Iterator[tuple[Split, int, float]]:
    """Like is compared with like: one role with the same role, and a slot with the other slots of its side."""
    alike = _strata([seats.role[outcome.seats], *(part.seats[outcome.seats] for part in known)])
    alike_in_side = _strata([alike, seats.teams[1][outcome.seats]])
    for split in splits:
        strata = alike_in_side if split.part.by == "slot" else alike
        tested = of_standing_apart(outcome.values, split.part.seats[outcome.seats], strata)
        if tested:
            yield split, *tested


def _strata(columns: Sequence[Indexes | Mask]) -> Indexes:
    """A number for each combination of the columns' values."""
    strata = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        strata = np.unique(strata * (int(column.max(initial=0)) + 1) + column, return_inverse=True)[1]
    return strata


def _plain_sign(seats: Seats, policy: str, metric: Metric, part: Part) -> int:
    """The way that the figures which a reader is shown point. A claim must agree with them."""
    ours = seats.of(policy)
    means = []
    for chosen in (ours & part.seats, ours & ~part.seats):
        result = result_of(seats, metric, chosen)
        draws = seats.drew[chosen & seats.decided].mean() if metric.name == WIN_RATE.name else 0
        means.append(result.value + draws / 2 if result else 0)
    return int(np.sign(means[0] - means[1]))


def _clearest(clear: Sequence[tuple[float, Contrast]]) -> Contrast:
    """Worse as blue is the same fact as better as red. Of such twins, the worse is the one to name."""
    least = min(p for p, _ in clear)
    twins = [contrast for p, contrast in clear if p <= least * (1 + 1e-6)]
    return max(twins, key=lambda contrast: contrast.is_bad_news)
