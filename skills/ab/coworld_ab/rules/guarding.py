"""Whether guards are cleared. They get one look, so they are tested with Student's t, on one side."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import stdtrit

from coworld_ab.guards import Guard
from coworld_shared.estimator import student
from coworld_shared.games.metrics import OF_THE_WINNER, OWN_FAILURES
from coworld_shared.metric import Estimate, Metric

YES_OR_NO = (OWN_FAILURES.name, *OF_THE_WINNER)
"""The rates that a seat either has or has not."""

_FALSE_ALARMS = 0.05
_ONE_SIDED = 1.645
_ENOUGH = _ONE_SIDED / (_ONE_SIDED + 0.842)
"""With an allowance of this share of its margin, a guard clears four harmless changes in five."""
MOST_TIMES_THE_GAMES = 16
"""A run does not play on for a margin that would take more."""
_PLAIN = 2
"""A harm so many allowances from the margin needs no more games, and stopping on it adds no error (Haybittle-Peto)."""


@dataclass(frozen=True)
class Guarded:
    """A guard's metric, and its change from the baseline to the candidate."""

    metric: Metric
    margin: float | None
    diff: float | None
    se: float = 0
    """0 where the games give no interval."""
    degrees_of_freedom: float = math.inf
    is_late: bool = False
    has_an_interval: bool = True
    """Not yet while a few games are in and more are out. Then `se` only says whether to play on."""
    se_at_the_margin: float = 0
    """Of a rate. Its own `se` is small just when few games happened to go wrong, so it must not decide when to stop."""


def clear(guarded: Sequence[Guarded]) -> list[Guard]:
    """Those with no margin fail only on a clear harm, and share one 5% chance of a false alarm (Bonferroni).

    A late guard takes nothing from the share of the first ones, or adding a few would clear one that had failed.
    """
    first = sum(each.margin is None and not each.is_late for each in guarded)
    tested = [_clear(each, first + each.is_late) for each in guarded]
    is_lost = any(not (guard.passed or guard.wants_more_games) for guard in tested)
    guards = []
    for each, guard in zip(guarded, tested, strict=True):
        final = guard if each.has_an_interval else _clear(replace(each, se=0), first)
        guards.append(replace(final, wants_more_games=guard.wants_more_games and not is_lost))
    return guards


def se_at_a_margin(base: Estimate, cand: Estimate, shift: float) -> float:
    """Of the difference of two yes-or-no rates, if it were really `shift` (Dunnett and Gent, 1977)."""
    games = base.episodes + cand.episodes
    pooled = (base.value * base.episodes + cand.value * cand.episodes) / games
    before = min(1 - max(0, shift), max(0, -shift, pooled - shift * cand.episodes / games))
    after = before + shift
    return math.sqrt(max(0, before * (1 - before) / base.episodes + after * (1 - after) / cand.episodes))


def games_to_clear(margin: float) -> int:
    """In each arm, for a yes-or-no rate whose harm never happens in either."""
    return math.ceil((_ONE_SIDED / _ENOUGH) ** 2 * (1 - margin) / margin)


def _clear(guarded: Guarded, sharing: int) -> Guard:
    name = guarded.metric.name
    diff = guarded.diff
    margin = guarded.margin
    if diff is None:
        return Guard(name, passed=False, margin=margin)
    harm = -guarded.metric.sign * diff
    if not guarded.se:
        return Guard(name, harm <= 0, diff, margin=margin)
    risk = _FALSE_ALARMS / sharing if margin is None else _FALSE_ALARMS
    multiplier = float(stdtrit(guarded.degrees_of_freedom, 1 - risk))
    allowance = multiplier * guarded.se
    passed = harm <= allowance if margin is None else harm + allowance <= margin
    half, _ = student(diff, guarded.se, guarded.degrees_of_freedom)
    widest = max(allowance, multiplier * guarded.se_at_the_margin)
    wants_more = margin is not None and _wants_more_games(harm, margin, widest)
    return Guard(name, passed, diff, diff - half, diff + half, margin, allowance, wants_more)


def _wants_more_games(harm: float, margin: float, allowance: float) -> bool:
    """It does not ask whether the guard passes now, so the guard still gets only one look."""
    enough = _ENOUGH * margin
    is_plain = abs(harm - margin) >= _PLAIN * allowance
    return enough < allowance <= math.sqrt(MOST_TIMES_THE_GAMES) * enough and not is_plain
