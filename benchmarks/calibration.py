"""How often the verdict code is wrong, and how many episodes it spends, in seeded simulations.

./run python benchmarks/calibration.py SEATS.csv [RUNS [WORD]]

SEATS.csv has one row for each seat of real league games: episode, slot, policy, role, score, win, tasks, kills, clean.
With a WORD, only the cases that have it in their name are run.
"""

import csv
import math
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.random import Generator

import guard_errors
import open_runs
import traps
from coworld_ab.judging.judge import Judgement, judge
from coworld_ab.rules.contest import Contest, Measured
from coworld_ab.rules.planned import Schedule
from coworld_ab.rules.rule import PlannedRule
from coworld_shared.estimator import ALL, Floats, Tally
from coworld_shared.games.metrics import OWN_FAILURES, SCORE, WIN_RATE
from coworld_shared.metric import Metric

ROLES = ["crew", "imposter"]
COLUMNS = {"win": WIN_RATE, "score": SCORE} | {name: Metric(name, "") for name in ("tasks", "kills")}
PLANNED, WAVE = 200, 14
Figures = dict[str, float]


def league(path: Path, seats: int) -> Floats:
    """[episode, role, column then seat count]: the subject's seat, or the game's first few seats as one policy."""
    with path.open(newline="", encoding="utf-8") as file:
        games = [list(rows) for _, rows in groupby(csv.DictReader(file), lambda row: row["episode"])]
    games = [game for game in games if all(row["clean"] == "1" for row in game)]
    sums = np.zeros((len(games), len(ROLES), len(COLUMNS) + 1))
    for index, game in enumerate(games):
        for row in game[:seats] if seats > 1 else [row for row in game if row["policy"] == "subject"]:
            sums[index, ROLES.index(row["role"])] += [*(float(row[column]) for column in COLUMNS), 1]
    return sums


def _judged(base: Floats, cand: Floats, settled: tuple[int, int] | None = None) -> Judgement:
    measured = []
    for n, metric in enumerate(COLUMNS.values()):
        a, b = (Tally(arm[..., n], arm[..., -1], arm[..., -1], metric.kind == "rate") for arm in (base, cand))
        measured.append(Measured(metric, ROLES, a, b, settled))
    schedule = Schedule(PLANNED)
    target, *others = measured
    return judge(target, target.analyse(schedule), others, schedule)


def _errors(*looks: Judgement) -> Figures:
    scan = (d for look in looks for d in look.deltas if (d.metric, d.group) != (WIN_RATE.name, ALL))
    return {
        "false verdict": any(look.verdict != "inconclusive" for look in looks),
        "false flag in the scan": any(delta.verdict != "inconclusive" for delta in scan),
    }


def identical(games: Floats, rng: Generator, *, played: int = PLANNED, dead: float = 0.0) -> Figures:
    base, cand = rng.choice(games, played), rng.choice(games, played)
    return _errors(_judged(base, cand[rng.random(played) >= dead]))


def one_arm_sooner(games: Floats, rng: Generator) -> Figures:
    """The candidate's wins end 30% sooner. Each look sees only the games that have ended, as a run does."""
    arms = rng.choice(games, PLANNED), rng.choice(games, PLANNED)
    lengths = rng.uniform(20, 60, (2, PLANNED))
    lengths[1, arms[1][..., 0].any(axis=1)] *= 0.7
    ends, looks = np.arange(PLANNED) + lengths, []
    for now in (100, 180):
        a, b = ends <= now
        looks.append(_judged(arms[0][a], arms[1][b], (int(a.argmin()), int(b.argmin()))))
    return _errors(*looks, _judged(*arms))


def _rate(happened: Floats) -> Tally:
    ones = np.ones((len(happened), 1))
    return Tally(happened[:, None] * ones, ones, ones, True)


def gain(true: float, rng: Generator, planned: int = 210, lift: float = 0.15) -> Figures:
    base, cand = (_rate(rng.binomial(1, rate, planned).astype(float)) for rate in (0.4, 0.4 + true))
    main = Measured(WIN_RATE, [ALL], base, cand).analyse(Schedule(planned))
    assert main
    reached, futile = main.reached_at or math.inf, main.futile_at(1, lift) or math.inf
    stop = min(reached, futile, planned)
    return {
        "improved": main.direction > 0 and reached <= futile,
        "episodes per arm": stop,
        "episodes to the end of that wave": min(planned, math.ceil(stop / WAVE) * WAVE),
    }


def crashes_when_losing(chance: float, rng: Generator) -> Figures:
    base, cand = rng.binomial(1, 0.4, (2, PLANNED)) * 1.0
    crashed = (cand == 0) & (rng.random(PLANNED) < chance)
    wins = Measured(WIN_RATE, [ALL], _rate(base), _rate(cand[~crashed]))
    deaths = Measured(OWN_FAILURES, [ALL], _rate(np.zeros(PLANNED)), _rate(crashed * 1.0))
    course = PlannedRule().course(Contest(wins, Schedule(PLANNED), (PLANNED, len(wins.cand)), deaths))
    assert course.analysis
    return {"improved": course.analysis.direction > 0 and not course.is_distrusted}


def cases(seats: Path) -> dict[str, Callable[[Generator], Figures]]:
    one = league(seats, 1)
    return {
        "identical": partial(identical, one),
        "six seats": partial(identical, league(seats, 6)),
        "extended fivefold": partial(identical, one, played=5 * PLANNED),
        "one arm sooner": partial(one_arm_sooner, one),
        "half of one arm dead": partial(identical, one, dead=0.5),
        "15 points from 40%": partial(gain, 0.15),
        "no gain": partial(gain, 0.0),
        "crashes in every loss": partial(crashes_when_losing, 1.0),
        "crashes in a third of losses": partial(crashes_when_losing, 1 / 3),
        **open_runs.CASES,
        **guard_errors.CASES,
        **traps.CASES,
    }


def simulate(case: Callable[[Generator], Figures], runs: int) -> Figures:
    """The mean of each figure; or its share of another, whose name is the same after a slash."""
    rng = np.random.default_rng(0)
    outcomes = [case(rng) for _ in range(runs)]
    means = {key: float(np.mean([outcome[key] for outcome in outcomes])) for key in outcomes[0]}
    return {key: mean / means.get(f"/{key}", 1) for key, mean in means.items() if not key.startswith("/")}


def main() -> None:
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    runs = int(sys.argv[2]) if len(sys.argv) > 2 else 10_000
    named = {name: case for name, case in cases(Path(sys.argv[1])).items() if "".join(sys.argv[3:]) in name}
    fewer = dict.fromkeys(traps.CASES, 5) | {name: 2 for name in named if name.startswith(("race", "chain"))}
    sizes = [runs // fewer.get(name, 1) for name in named]  # those cases are the slowest
    with ProcessPoolExecutor() as pool:
        for name, means in zip(named, pool.map(simulate, named.values(), sizes), strict=True):
            shown = (f"{key} {mean:{'.0f' if key.startswith('episodes') else '.2%'}}" for key, mean in means.items())
            print(f"{name}: {', '.join(shown)}", flush=True)


if __name__ == "__main__":
    main()
