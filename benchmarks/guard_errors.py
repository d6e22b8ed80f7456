"""How often guards stop a harmless change, or let a harmful one through, on coin flips."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from coworld_ab.rules.guarding import Guarded, clear
from coworld_ab.rules.planned import Schedule, analyse
from coworld_shared.estimator import Tally
from coworld_shared.games.metrics import OWN_FAILURES

GAMES = 139
"""In each arm: about what the open rule takes to find a gain."""
LEVEL = 0.2
Figures = dict[str, float]


def _arm(rate: float, rng: Generator) -> Tally:
    ones = np.ones((GAMES, 1))
    return Tally(rng.binomial(1, rate, (GAMES, 1)).astype(float), ones, ones, True)


def guards(number: int, harm: float, margin: float | None, rng: Generator) -> Figures:
    guarded = []
    for _ in range(number):
        found = analyse(_arm(LEVEL, rng), _arm(LEVEL + harm, rng), Schedule())
        assert found
        guarded.append(Guarded(OWN_FAILURES, margin, found.diff, found.se, found.degrees_of_freedom))
    return {"cleared": all(guard.passed for guard in clear(guarded))}


CASES: dict[str, Callable[[Generator], Figures]] = {
    "one harmless guard": partial(guards, 1, 0, None),
    "six harmless guards": partial(guards, 6, 0, None),
    "a guard that rises by 10 points": partial(guards, 1, 0.1, None),
    "a guard that rises by its margin of 10": partial(guards, 1, 0.1, 0.1),
    "a harmless guard with a margin of 10": partial(guards, 1, 0, 0.1),
}
