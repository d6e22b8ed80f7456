"""What the tuning rule gains in simulated worlds, beside the figures of the study that it was built from.

Usage: python benchmarks/tuning.py [SHARE]

SHARE is the part of the full number of runs to make, such as 0.1. Gains are true points of win rate.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from coworld_ab.rules import looks
from coworld_ab.rules.looks import Checkpoint
from coworld_ab.rules.open_lines import OpenLines
from coworld_shared.estimator import Tally
from coworld_tune.knobs import Choice, Knob, Number
from coworld_tune.rule import Floats, Tuning

LEVEL = 0.4
MOST_OF_THE_TEST = 640
Odds = Callable[[Floats], Floats]
"""The log-odds of a win, for [game, knob] values."""


def tuned(
    knobs: Sequence[Knob], odds: Odds, games: int, rounds: int, rng: Generator, *, scores: bool = False
) -> Floats:
    """The final values."""
    tuning = Tuning.start(knobs)
    size = games // rounds
    for _ in range(rounds):
        lists = [np.array(values, float) for values in tuning.lists.values()]
        positions = [rng.integers(len(values), size=size) for values in lists]
        chance = expit(odds(np.column_stack([values[own] for values, own in zip(lists, positions, strict=True)])))
        outcomes = chance + rng.normal(0, 0.245, size) if scores else (rng.random(size) < chance) * 1.0
        draws = [np.eye(len(values))[own] for values, own in zip(lists, positions, strict=True)]
        tuning = tuning.after(draws, outcomes, np.zeros(size, np.intp))
    return np.array(list(tuning.best.values()), float)


def rate(odds: Odds, values: Floats) -> float:
    return float(expit(odds(values[None]))[0])


def is_confirmed(level: float, rng: Generator) -> bool:
    """By the open rule at a lift of 10 points."""
    most = MOST_OF_THE_TEST // 2
    ones = np.ones((most, 1))
    sizes = range(looks.FIRST_LOOK, most + 1, looks.WAVE)
    base, cand = (Tally((rng.random((most, 1)) < each).astype(float), ones, ones, True) for each in (LEVEL, level))
    checkpoints = [Checkpoint(size, size, {"tuned": size}) for size in sizes]
    return OpenLines(0.1).replay({"tuned": (base, cand)}, checkpoints)["tuned"].state == "won"


def effects(world: str, number: int, rng: Generator) -> Floats:
    """Of so many switches, in log-odds."""
    gains = rng.uniform(3, 10, number)
    luck = rng.random(number)
    points = {
        "usual": np.select([luck < 0.6, luck < 0.8], [0, -5], gains),
        "lean": np.select([luck < 0.55, luck < 0.9, luck < 0.95], [0, -5, -20], gains),
        "smooth": rng.normal(-1, 4, number),
        "none": np.where(luck < 0.6, 0, -5),
    }[world]
    return np.asarray(logit(LEVEL + points / 100) - logit(LEVEL))


def switch_month(world: str, run: int, rng: Generator) -> float:
    """The gain counts only if the final A/B confirms it."""
    own = effects("usual" if world == "overlap" else world, 40, rng)

    def odds(on: Floats) -> Floats:
        if world != "overlap":
            return np.asarray(logit(LEVEL) + on @ own)
        gains = (on * np.maximum(own, 0)).reshape(-1, 5, 8).max(axis=2).sum(axis=1)
        return np.asarray(logit(LEVEL) + gains + on @ np.minimum(own, 0))

    kept = tuned([Choice(str(n), (0, 1)) for n in range(40)], odds, 3360, 5, rng)
    level = rate(odds, kept)
    return 100 * (level - LEVEL) if kept.any() and is_confirmed(level, rng) else 0


@dataclass(frozen=True)
class Surfaces:
    """A family of single peaks over numbers from -1 to 1, of which at most five matter."""

    seed: int
    start: float
    top: float
    knobs: int = 8
    nearer: float = 1
    """The peak is this many times nearer than the ranges suggest."""
    starts_at_the_peak: bool = False

    def odds(self, run: int) -> Odds:
        knobs = self.knobs
        active = min(knobs, 5)
        rng = np.random.default_rng(self.seed + knobs)
        peaks = rng.uniform(0.2, 0.7, (400, knobs)) * rng.choice([-1, 1], (400, knobs))
        skews = rng.choice([-1.5, 1.5], (400, knobs)) * (np.arange(400) % 2)[:, None] + 1e-6
        mixes = np.eye(active) + 0.25 * rng.normal(size=(400, active, active))
        mixes *= np.exp(rng.uniform(-0.6, 0.6, (400, 1, active)))
        skew = skews[run, :active]

        def distance(values: Floats, peak: Floats) -> Floats:
            skewed = np.expm1(skew * (values[:, :active] - peak)) / skew
            return np.asarray(((skewed @ mixes[run].T) ** 2).sum(axis=1))

        peak = peaks[run, :active] / self.nearer
        curve = (logit(self.top) - logit(self.start)) / distance(np.zeros((1, knobs)), peak)[0]
        if self.starts_at_the_peak:
            return lambda values: np.asarray(logit(self.start) - curve * distance(values, 0 * peak))
        return lambda values: np.asarray(logit(self.top) - curve * distance(values, peak))

    @property
    def numbers(self) -> list[Knob]:
        return [Number(str(n), 0, -1, 1) for n in range(self.knobs)]


def surface(family: Surfaces, games: int, rounds: int, scores: bool, run: int, rng: Generator) -> float:
    odds = family.odds(run)
    return 100 * (rate(odds, tuned(family.numbers, odds, games, rounds, rng, scores=scores)) - family.start)


def mixed(games: int, rounds: int, run: int, rng: Generator) -> float:
    """Eight numbers, twelve switches, and choices of three and five values."""
    family = Surfaces(2000, 0.4, 0.5)
    of_numbers = family.odds(run)
    switches = effects("usual", 12, rng)
    choices = [np.append(0, effects("smooth", size - 1, rng)) for size in (3, 5)]

    def odds(values: Floats) -> Floats:
        chosen = sum(own[values[:, 20 + n].astype(int)] for n, own in enumerate(choices))
        return np.asarray(of_numbers(values[:, :8]) + values[:, 8:20] @ switches + chosen)

    knobs = [*family.numbers, *(Choice(f"s{n}", (0, 1)) for n in range(12))]
    knobs += [Choice(f"c{size}", tuple(range(size))) for size in (3, 5)]
    return 100 * (rate(odds, tuned(knobs, odds, games, rounds, rng)) - LEVEL)


@dataclass(frozen=True)
class Case:
    name: str
    gain: Callable[[int, Generator], float]
    runs: int
    expected: float
    tolerance: float

    def measured(self, share: float = 1) -> float:
        rng = np.random.default_rng(0)
        return float(np.mean([self.gain(run, rng) for run in range(round(share * self.runs))]))


_SIZES = ((600, 3), (2000, 3), (500, 3), (5000, 10), (50_000, 10))
_SURFACES = {
    "room 10, 3 knobs": (Surfaces(1000, 0.4, 0.5, knobs=3), 0.5, (7.9, 8.8, 7.7, 9.3, 9.7)),
    "room 10": (Surfaces(1000, 0.4, 0.5), 0.5, (7.3, 8.2, 7.0, 8.8, 9.6)),
    "room 10, score": (Surfaces(1000, 0.4, 0.5), 0.5, (8.3, 8.9, 8.3, 9.4, 9.8)),
    "room 3": (Surfaces(1000, 0.4, 0.43), 0.5, (1.2, 1.8, 1.1, 2.1, 2.7)),
    "room 0": (Surfaces(1000, 0.4, 0.5, starts_at_the_peak=True), 0.5, (-1.1, -0.8, -1.2, -0.6, -0.3)),
    "steep": (Surfaces(2000, 0.15, 0.9), 1.5, (72.3, 73.1, 72.3, 74.3, 74.7)),
    "narrow": (Surfaces(2000, 0.4, 0.6, nearer=4), 3, (7.1, 13.3, 6.6, 18.0, 19.7)),
}


def cases() -> Iterator[Case]:
    for world, expected in {"usual": 42.3, "lean": 10.4, "smooth": 33.7, "none": 0.0, "overlap": 28.7}.items():
        yield Case(f"switch month, {world}", partial(switch_month, world), 4000, expected, 1)
    for name, (family, tolerance, figures) in _SURFACES.items():
        for (games, rounds), expected in zip(_SIZES, figures, strict=True):
            gain = partial(surface, family, games, rounds, name.endswith("score"))
            yield Case(f"{name}, {games:,} games in {rounds} rounds", gain, 200, expected, tolerance)
    for games, rounds, expected in ((600, 3, 19.5), (2000, 3, 25.3), (5000, 10, 27.6)):
        yield Case(f"mixed, {games:,} games in {rounds} rounds", partial(mixed, games, rounds), 300, expected, 1.5)


def main() -> None:
    share = float(sys.argv[1]) if sys.argv[1:] else 1
    every = list(cases())
    with ProcessPoolExecutor() as pool:
        for case, gain in zip(every, pool.map(Case.measured, every, [share] * len(every)), strict=True):
            verdict = "" if abs(gain - case.expected) <= case.tolerance else "  OUTSIDE ITS TOLERANCE"
            print(f"{case.name}: {gain:.1f}, against {case.expected} ± {case.tolerance}{verdict}", flush=True)


if __name__ == "__main__":
    main()
