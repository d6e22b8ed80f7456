"""How often guards stop a harmless change, or let a harmful one through, on coin flips."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from coworld_ab.rules.guarding import Guarded, clear, se_at_a_margin
from coworld_ab.rules.looks import FIRST_LOOK, WAVE
from coworld_ab.rules.planned import Schedule, analyse
from coworld_shared.estimator import Tally
from coworld_shared.games.metrics import OWN_FAILURES
from coworld_shared.metric import Estimate

GAMES = 139
"""In each arm: about what the open rule takes to find a gain."""
LEVEL = 0.2
Figures = dict[str, float]


def _arm(rate: float, rng: Generator, games: int = GAMES) -> Tally:
    ones = np.ones((games, 1))
    return Tally(rng.binomial(1, rate, (games, 1)).astype(float), ones, ones, True)


def guards(number: int, harm: float, margin: float | None, rng: Generator) -> Figures:
    guarded = []
    for _ in range(number):
        found = analyse(_arm(LEVEL, rng), _arm(LEVEL + harm, rng), Schedule())
        assert found
        guarded.append(Guarded(OWN_FAILURES, margin, found.diff, found.se, found.degrees_of_freedom))
    return {"cleared": all(guard.passed for guard in clear(guarded))}


def playing_on(level: float, harm: float, margin: float, rng: Generator) -> Figures:
    """After a gain at the first look, the run goes on until its guard wants no more games."""
    base, cand = (_arm(rate, rng, 2000) for rate in (level, level + harm))
    for games in range(FIRST_LOOK, len(base), WAVE):
        ones = base.denominator[:games]
        before, after = (Tally(arm.numerator[:games], ones, ones, True) for arm in (base, cand))
        found = analyse(before, after, Schedule())
        assert found
        rates = Estimate(found.base, None, None, games), Estimate(found.cand, None, None, games)
        guarded = Guarded(OWN_FAILURES, margin, found.diff, found.se, found.degrees_of_freedom)
        (guard,) = clear([replace(guarded, se_at_the_margin=se_at_a_margin(*rates, margin))])
        if not guard.wants_more_games:
            break
    return {"cleared": guard.passed, "episodes per arm": games}


CASES: dict[str, Callable[[Generator], Figures]] = {
    "one harmless guard": partial(guards, 1, 0, None),
    "six harmless guards": partial(guards, 6, 0, None),
    "a guard that rises by 10 points": partial(guards, 1, 0.1, None),
    "a guard that rises by its margin of 10": partial(guards, 1, 0.1, 0.1),
    "a harmless guard with a margin of 10": partial(guards, 1, 0, 0.1),
    "playing on, a guard that rises by its margin of 10": partial(playing_on, LEVEL, 0.1, 0.1),
    "playing on, a harmless guard with a margin of 10": partial(playing_on, LEVEL, 0, 0.1),
    "playing on, a guard that rises from 0 by its margin of 5": partial(playing_on, 0, 0.05, 0.05),
}
