"""When the open rule looks, what it records of a look, and how many games it is likely to take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from coworld_ab.guards import Guard

WAVE = 14
FIRST_LOOK = 28
FALSE_GAINS = 0.02
"""The share of duds that are called `improved`."""
WIDEST_VARIANCE = 0.5
"""Of two rates, summed."""

_GAMES_PER_UNIT = {"dud": 3.6, "gain": 6.1, "tail": 11.5}
"""Per arm, over (variance of A + variance of B) / lift². One real gain in twenty takes longer than the tail."""


@dataclass(frozen=True)
class Checkpoint:
    """A look, as a run records it, so that a replay gives the same verdict."""

    size: int
    """The usable games of each candidate."""
    baseline: int
    """The games that count for the target."""
    candidates: dict[str, int]
    """The same, of those still in the race."""
    handicaps: dict[str, float] = field(default_factory=dict)
    """How much of a candidate's gain its extra dead games could explain."""
    crashing: list[str] = field(default_factory=list)
    """The candidates that kill more of their games than the baseline does, beyond chance. They cannot win."""
    failed_guards: dict[str, list[Guard]] = field(default_factory=dict)
    """The candidates whose guards want more games or, in a race, fail on these. They cannot win at this look."""
    waits_if_flat: bool = False
    """An earlier release dropped a candidate at once if the arms had not differed, and its runs stay as they ended."""


def next_look(checkpoints: Sequence[Checkpoint], wave: int) -> int:
    """The usable games that each candidate needs for it."""
    if not checkpoints:
        return math.ceil(FIRST_LOOK / wave) * wave
    return checkpoints[-1].size + wave


def baseline_games(look: int, in_the_race: int, round_: int = 1) -> int:
    """A baseline that several share is worth more games. In whole rounds of the cells."""
    return math.ceil(math.sqrt(in_the_race) * look / round_) * round_


def expected_games(variance: float, lift: float) -> dict[str, int]:
    """Per arm, for a dud, a real gain and its long tail. `variance` is the two arms' per-episode variances, summed."""
    return {case: max(FIRST_LOOK, round(games * variance / lift**2)) for case, games in _GAMES_PER_UNIT.items()}
