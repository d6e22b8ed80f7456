"""Games that tempt a wrong verdict, through `compare`, its wording and an experiment's ruling."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from coworld_ab.comparison import Comparison
from coworld_ab.judging.arms import Arm
from coworld_ab.judging.compare import compare
from coworld_ab.question import Terms
from coworld_ab.reporting import wording
from coworld_ab.runs.referee import Match
from coworld_experiment.design import Design
from coworld_experiment.ruling import from_run
from coworld_shared.concerns import codes
from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.estimator import Floats
from coworld_shared.games.metrics import OWN_FAILURES, SCORED
from coworld_shared.games.scoresheet import Seat
from coworld_shared.metric import Metric
from coworld_shared.platform.models import Participant
from coworld_warehouse.measurements import Measurements

RATE = Metric("value", "", "rate")
NARROW = Metric("value", "", "bounded")
ANYTHING = Metric("value", "")
Figures = dict[str, float]


def _match(
    metric: Metric,
    base: Floats,
    cand: Floats,
    planned: int | None = None,
    lift: float | None = None,
    margin: float | None = None,
) -> Match:
    measures = {"value": SCORED, "score": SCORED, OWN_FAILURES.name: lambda sheet, seat: (seat.at_fault, 1)}
    found = Measurements({"value": metric}, measures, {"value": metric}, frozenset())
    arms = []
    for policy, values in (("old", base), ("new", cand)):
        seats = (Seat(0, policy, Participant(0), score=float(value)) for value in values)
        games = tuple(
            Episode(id=f"{policy}{n}", path=Path(), job_index=n, seats=(seat,)) for n, seat in enumerate(seats)
        )
        arms.append(Arm(policy, EpisodeSet(games, (), planned=planned, is_planned=bool(planned)), found))
    old, new = arms
    return Match(old, new, compare(old, new, Terms(target="value", lift=lift, margin=margin)))


def _coins(rate: float, games: int, rng: Generator) -> Floats:
    return (rng.random(games) < rate).astype(float)


def _as_a_run(gain: float, planned: int, lift: float, rng: Generator) -> Comparison:
    """It stops at the end of the wave that decides, and the next wave has been played as well."""
    base = _coins(0.4, planned, rng)
    cand = _coins(0.4 + gain, planned, rng)
    whole = _match(RATE, base, cand, planned, lift=lift).comparison
    stop = whole.reached_at or whole.futile_at or planned
    stop = min(planned, stop + -stop % 14 + 14 * bool(whole.reached_at))
    return _match(RATE, base[:stop], cand[:stop], planned, lift=lift).comparison


def too_small_for_its_lift(rng: Generator) -> Figures:
    result = _as_a_run(0.1, 50, 0.1, rng)
    said = " ".join(wording.explanation(result))
    denies_it = "falls short of the lift" in said or "out of reach" in said
    return {"denies the lift": denies_it, "against its interval": denies_it and (result.deltas[0].high or 0) >= 0.1}


def interval_and_verdict(rng: Generator) -> Figures:
    result = _as_a_run(0.15, 210, 0.15, rng)
    low = result.deltas[0].low or 0
    high = result.deltas[0].high or 0
    return {
        "improved": result.verdict == "improved",
        "with zero in its interval": result.verdict == "improved" and low <= 0,
        "beyond 100 points": high > 1,
        "interval covers": low <= 0.15 <= high,
    }


def at_the_edge_of_false(rng: Generator) -> Figures:
    """Counted if the interval ever clears the edge, since a run could stop there."""
    fields = {"measure": {"metric": "value"}, "predictions": {"if_false": [0, 0.1], "if_true": [0.25, None]}}
    match = _match(RATE, _coins(0.4, 210, rng), _coins(0.5, 210, rng), 210)
    ever = any(look.low is not None and look.low > 0.1 for look in match.comparison.path)
    return {"confirmed": ever or from_run(Design(Path("design.json"), fields), match).result == "confirmed"}


def a_rare_loss(metric: Metric, rng: Generator) -> Figures:
    def games(number: int) -> Floats:
        usual: Floats = rng.normal(0, 1, number).clip(-3, 3)
        return usual - 100 * _coins(0.05, number, rng)

    return {"improved": _match(metric, games(200), games(25)).comparison.verdict == "improved"}


def a_gain_that_hides_a_loss(metric: Metric, rng: Generator) -> Figures:
    """It gains 2, and loses 100 in one game of 50."""
    base = rng.normal(0, 1, 50).clip(-3, 3)
    cand = rng.normal(2, 1, 50).clip(-1, 5) - 100 * _coins(0.02, 50, rng)
    result = _match(metric, base, cand).comparison
    is_improved = result.verdict == "improved"
    return {"improved": is_improved, "with no caution": is_improved and "no_bounds" not in codes(result.concerns)}


def no_spread_seen(metric: Metric, rng: Generator) -> Figures:
    """The true difference is 0.05."""
    result = _match(metric, np.zeros(28), _coins(0.05, 28, rng), margin=0.04).comparison
    return {"equivalent": result.verdict == "equivalent"}


CASES: dict[str, Callable[[Generator], Figures]] = {
    "-n 50, a gain equal to a lift of 10": too_small_for_its_lift,
    "planned, +15": interval_and_verdict,
    "a true effect at the edge of if_false": at_the_edge_of_false,
    "a rare loss, 200 games against 25": partial(a_rare_loss, ANYTHING),
    "the same, called bounded": partial(a_rare_loss, NARROW),
    "gains 2 and rarely loses 100, no bounds": partial(a_gain_that_hides_a_loss, ANYTHING),
    "the same, with bounds": partial(a_gain_that_hides_a_loss, Metric("value", "", "bounded", bounds=(-101, 5))),
    "no spread in 28 games": partial(no_spread_seen, NARROW),
    "the same, as a rate": partial(no_spread_seen, RATE),
}
