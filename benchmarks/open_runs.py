"""Open runs, chains and races on coin flips, bought by `decide` and judged by the open rule."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from coworld_ab.rules import looks
from coworld_ab.rules.contest import Course
from coworld_ab.rules.looks import Checkpoint
from coworld_ab.rules.open_lines import OpenLines
from coworld_ab.runs.decision import ArmProgress, Buy, Progress, decide
from coworld_requests.budget import Budget
from coworld_shared.accounting import Accounting
from coworld_shared.estimator import Floats, Tally

LEVEL = 0.4
LIFT = 0.15
BASELINE = "baseline"
CHAIN = {-0.075: 0.2, 0.0: 0.45, 0.075: 0.15, 0.15: 0.2}
"""The gains of a chain's candidates, and how often each comes."""
Figures = dict[str, float]


def _tally(wins: Floats, cells: int) -> Tally:
    ones = np.ones((len(wins), 1))
    tally = Tally(wins[:, None], ones, ones, True)
    return tally.by_cell(np.arange(len(wins)) % cells) if cells > 1 else tally


def race(
    gains: Sequence[float], saved: Floats, rng: Generator, cells: int = 1
) -> tuple[dict[str, Course], dict[str, Floats]]:
    """How each candidate fared, and every arm's games."""
    rates = {BASELINE: LEVEL} | {str(n): LEVEL + gain for n, gain in enumerate(gains)}
    games = dict.fromkeys(rates, np.zeros(0)) | {BASELINE: saved}
    rule = OpenLines(LIFT, candidates=len(gains), has_saved_games=bool(len(saved)))
    courses = {arm: Course(None, "playing") for arm in rates if arm != BASELINE}
    checkpoints: list[Checkpoint] = []
    wave = math.ceil(looks.WAVE / cells) * cells
    while True:
        arms = {}
        for arm, wins in games.items():
            counted = Accounting(None, len(wins), len(wins), {})
            is_out = arm != BASELINE and courses[arm].state != "playing"
            reused = len(saved) * (arm == BASELINE)
            arms[arm] = ArmProgress(len(wins), counted, arm == BASELINE, "verdict" if is_out else None, reused=reused)
        progress = Progress(arms, looks.next_look(checkpoints, wave), wave, Budget(None), cells, is_open=True)
        progress = progress.as_a_race()
        if progress.has_reached_a_look:
            racing = {arm: len(games[arm]) for arm in progress.playing if arm != BASELINE}
            checkpoints.append(Checkpoint(progress.size, len(games[BASELINE]), racing))
            base = _tally(games[BASELINE], cells)
            courses = rule.replay({arm: (base, _tally(games[arm], cells)) for arm in courses}, checkpoints)
            continue
        step = decide(progress)
        if not isinstance(step, Buy):
            return courses, games
        for arm, episodes in step.episodes.items():
            games[arm] = np.append(games[arm], rng.random(episodes) < rates[arm])


def one_test(gains: Sequence[float], saved: int, rng: Generator, cells: int = 1) -> Figures:
    """`improved` is a win for the first candidate if it has a gain, and otherwise for any."""
    courses, games = race(gains, (rng.random(saved) < LEVEL).astype(float), rng, cells)
    counted = ["0"] if gains[0] else list(courses)
    found = courses["0"].analysis
    assert found
    low = found.low or 0
    high = found.high or 0
    return {
        "episodes": sum(map(len, games.values())) - saved,
        "improved": any(courses[arm].state == "won" for arm in counted),
        "interval covers": low <= gains[0] <= high,
        "improved with zero in its interval": courses["0"].state == "won" and low <= 0,
    }


def chain(length: int, rng: Generator) -> Figures:
    """A winner's games become the baseline's, with their luck, and with the level set back to where it began."""
    saved = np.zeros(0)
    bought = 0
    wins: dict[float, list[bool]] = {gain: [] for gain in CHAIN}
    for gain in rng.choice(list(CHAIN), length, p=list(CHAIN.values())):
        courses, games = race([gain], saved, rng)
        bought += sum(map(len, games.values())) - len(saved)
        wins[gain].append(courses["0"].state == "won")
        saved = games["0"] - gain if wins[gain][-1] else games[BASELINE]
    return {
        "episodes each": bought / length,
        "duds improved": sum(wins[0]),
        "/duds improved": len(wins[0]),
        "power": sum(wins[LIFT]),
        "/power": len(wins[LIFT]),
    }


CASES: dict[str, Callable[[Generator], Figures]] = {
    "first test, no gain": partial(one_test, [0], 0),
    "first test, +15": partial(one_test, [LIFT], 0),
    "200 saved, no gain": partial(one_test, [0], 200),
    "200 saved, +15": partial(one_test, [LIFT], 200),
    "chain of five": partial(chain, 5),
    "chain of ten": partial(chain, 10),
    "race of four, one +15": partial(one_test, [LIFT, 0, 0, 0], 0),
    "race of eight, one +15": partial(one_test, [LIFT, *[0] * 7], 0),
    "race of eight duds": partial(one_test, [0] * 8, 0),
    "six cells, no gain": partial(one_test, [0], 0, cells=6),
    "six cells, +15": partial(one_test, [LIFT], 0, cells=6),
}
