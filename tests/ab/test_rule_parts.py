"""What the rules make of guards, dead games and a finished comparison, worked by hand from docs/statistics.md."""

from dataclasses import replace

import numpy as np
import pytest

from coworld_ab.comparison import Comparison, Delta, Needed
from coworld_ab.question import Question
from coworld_ab.rules.contest import Contest, Measured, handicap
from coworld_ab.rules.guarding import Guarded, clear
from coworld_ab.rules.looks import Checkpoint
from coworld_ab.rules.planned import Schedule
from coworld_ab.rules.rule import OpenRule, Pace, PlannedRule, look_at, rule_for
from coworld_shared.accounting import Accounting
from coworld_shared.concerns import Concern
from coworld_shared.estimator import Tally
from coworld_shared.metric import Metric

GOLD = Metric("gold", "", "bounded")
DAMAGE = Metric("damage", "", "bounded", "lower")
WINS = Metric("wins", "", "rate")
CRASHES = Metric("crashes", "", "rate", "lower", counts_dead_games=True)


def measured(metric, base, cand, seats=1):
    """Each game's value for a seat. None is a game with nothing to measure."""

    def tally(values):
        held = np.array([[0.0 if value is None else seats] for value in values])
        return Tally(held * [[value or 0] for value in values], held, held, metric.kind == "rate")

    return Measured(metric, ["all"], tally(base), tally(cand))


def contest(target, deaths=None, planned=None, **facts):
    return Contest(target, Schedule(planned), (len(target.base), len(target.cand)), deaths, **facts)


def dying(base, cand, games=100):
    return measured(CRASHES, [1] * base + [0] * (games - base), [1] * cand + [0] * (games - cand))


@pytest.mark.parametrize(("metric", "worse"), [(GOLD, -1), (DAMAGE, 1), (replace(GOLD, better="neither"), -1)])
@pytest.mark.parametrize(
    ("harm", "se", "margin", "passed"),
    [
        (3.28, 2, None, True),  # 1.645 standard errors are 3.29
        (3.30, 2, None, False),
        (-9, 2, None, True),
        (1.70, 2, 5, True),
        (1.72, 2, 5, False),
        (0, 0, None, True),
        (0.01, 0, None, False),
        (0.01, 0, 5, False),
    ],
)
def test_a_guard_is_cleared_by_the_end_of_its_metric_that_is_bad(metric, worse, harm, se, margin, passed):
    (guard,) = clear([Guarded(metric, margin, worse * harm, se)])
    assert (guard.passed, guard.margin) == (passed, margin)


def test_only_guards_with_no_margin_share_their_false_alarms():
    guards = clear([Guarded(GOLD, None, 1, 1)] * 6 + [Guarded(GOLD, 5, 1, 1)])
    assert [guard.allowance for guard in guards] == pytest.approx([2.394] * 6 + [1.645], abs=1e-3)
    assert (guards[0].low, guards[0].high) == pytest.approx((1 - 1.96, 1 + 1.96), abs=1e-3)


def test_a_guard_that_was_not_measured_fails():
    assert not clear([Guarded(GOLD, 5, None)])[0].passed


@pytest.mark.parametrize(
    ("target", "explained"),
    [
        (measured(WINS, [0.5, 0.5], [1, 0.5]), 0.075),
        (measured(replace(WINS, better="lower"), [0.5, 0.5], [0.5, 0.3]), 0.06),
        (measured(GOLD, [2, None, 30], [8, 12], seats=2), 0.8),
        (measured(GOLD, [9, 30], [6, 14]), 0.4),
        (measured(DAMAGE, [2, 30], [8, 12]), 2),
        (measured(CRASHES, [1, 0], [0, 0]), 0),
        (measured(GOLD, [None, None], [8, 12]), 0),
        (measured(GOLD, [8, 12], [None, None]), 0),
    ],
)
def test_a_tenth_more_dead_games_could_explain_a_tenth_of_the_way_to_the_worst_outcome(target, explained):
    assert handicap(target, 0.1) == pytest.approx(explained)
    assert handicap(target, -0.1) == 0


@pytest.mark.parametrize(
    ("deaths", "explained", "crashing"),
    [(None, 0, []), (dying(9, 0), 0, []), (dying(0, 0), 0, []), (dying(0, 5), 0.05, []), (dying(0, 7), 0.07, ["a"])],
)
def test_a_look_records_an_excess_of_dead_games_and_whether_it_is_two_standard_errors(deaths, explained, crashing):
    """Five in 100 against none are 1.9 standard errors, and seven are 2.4."""
    look = look_at({"a": contest(measured(WINS, [1, 0] * 20, [1] * 28), deaths)}, {})
    assert (look.handicaps["a"], look.crashing) == (pytest.approx(explained), crashing)
    assert (look.size, look.baseline, look.candidates) == (28, 40, {"a": 28})


def test_a_target_that_counts_dead_games_is_not_flattered_by_them():
    assert look_at({"a": contest(dying(60, 9), dying(0, 9))}, {}).crashing == []


def test_a_look_is_the_size_of_its_smallest_candidate():
    contests = {name: contest(measured(WINS, [1] * 40, [1] * games)) for name, games in (("a", 30), ("b", 28))}
    assert look_at(contests, {}).size == 28


@pytest.mark.parametrize(
    ("target", "deaths", "is_distrusted"),
    [
        (measured(WINS, [0] * 100, [1] * 100), None, False),
        (measured(WINS, [0] * 100, [1] * 100), dying(0, 5), False),
        (measured(WINS, [0] * 100, [1] * 100), dying(0, 7), True),
        (measured(WINS, [1] * 100, [0] * 100), dying(0, 7), False),
        (measured(WINS, [0] * 100, [1] * 100), dying(7, 0), False),
        (measured(GOLD, [-900] + [9, 11] * 50, [49, 51] * 50), dying(0, 5), True),
        (dying(60, 7), dying(0, 7), False),
    ],
    ids=[
        "none",
        "within chance",
        "beyond chance",
        "a loss",
        "the baseline's",
        "could undo it",
        "the target counts them",
    ],
)
def test_which_dead_games_cost_a_planned_gain_its_verdict(target, deaths, is_distrusted):
    assert PlannedRule().course(contest(target, deaths)).is_distrusted == is_distrusted


def test_an_undecided_comparison_says_how_many_games_would_settle_it():
    """Each arm's variance is 100 * 50/49. So a gap of 2 takes 9.3 * 204.1 / 4 games, and 50 games find 6.16."""
    target = measured(GOLD, [-10, 10] * 25, [-8, 12] * 25)
    course = PlannedRule().course(contest(target, planned=50))
    assert (course.needed, course.lift) == (Needed(475, 425), pytest.approx(6.161, abs=1e-3))
    assert PlannedRule(lift=3).course(contest(target, planned=50)).lift == 3
    assert PlannedRule().course(contest(target, complete=False)).needed is None


def test_a_decided_comparison_needs_no_more_games():
    course = PlannedRule().course(contest(measured(GOLD, [-1, 1] * 25, [-10, -8] * 25), planned=100))
    assert (course.analysis.direction, course.needed, course.futile_at) == (-1, None, None)


def test_dead_games_are_never_paired_and_a_long_tail_takes_fifty_games():
    paired = Schedule(paired=True)
    score = replace(measured(Metric("score", ""), [1], [1]), settled=(3, 4))
    assert score.on(paired) == Schedule(settled=(3, 4), paired=True, minimum=50)
    assert dying(0, 0).on(paired) == Schedule(paired=False, minimum=20)


def test_an_easier_draw_of_cells_is_no_gain():
    """Both score 10 in one cell and 0 in the other."""
    games = measured(GOLD, [10, 10, 0, 0, 0, 0], [10, 10, 10, 10, 0, 0])
    cells = np.array([0, 0, 1, 1, 1, 1]), np.array([0, 0, 0, 0, 1, 1])
    assert replace(games, cells=cells).analyse(Schedule()).diff == 0


@pytest.mark.parametrize(
    ("rule", "cells", "seats", "wave"),
    [
        (PlannedRule(), 1, 8, 16),
        (PlannedRule(), 3, 5, 15),
        (PlannedRule(), 10, 10, 100),
        (PlannedRule(), 13, 8, 13),
        (PlannedRule(pace=Pace(5)), 3, 8, 6),
        (OpenRule(1), 1, 8, 14),
        (OpenRule(1), 6, 8, 18),
        (OpenRule(1, pace=Pace(5)), 3, 8, 6),
    ],
)
def test_a_wave_is_whole_rounds_and_whole_turns_where_one_request_holds_them(rule, cells, seats, wave):
    assert rule.wave(cells, seats) == wave


def test_a_planned_size_is_cut_to_whole_rounds():
    assert PlannedRule(50).goal(6) == 48


@pytest.mark.parametrize(("facts", "state"), [({}, "dropped"), ({"has_saved_games": True}, "playing")])
def test_a_run_is_more_patient_against_saved_games(facts, state):
    """tau is 3.375, so the lower line is at 0.10 lifts, or at -0.16."""
    question = Question("p:v1", "p:v2", until_decided=True, lift=0.5)
    rule = rule_for(question, Pace(), [Checkpoint(28, 28, {"a": 28})], **facts)
    assert rule.courses({"a": contest(measured(GOLD, [-1, 1] * 14, [-1, 1] * 14))})["a"].state == state


def result(verdict="inconclusive", interval=(None, None), metric=GOLD, usable=28, **facts):
    main = Delta(metric.name, "all", 0, 0, 0, *interval, usable, usable, None, verdict)
    episodes = {"candidate": Accounting.of([None] * usable)}
    return replace(
        Comparison(verdict, metric.name, "p:v1", "p:v2", episodes, [main], {metric.name: metric}, True, None), **facts
    )


UNLIKE = [Concern("unlike_games", "Other allies.", "verdict")]


@pytest.mark.parametrize(
    ("found", "busy", "settled"),
    [
        (result("improved", (2.1, 9), lift=3), False, "verdict"),
        (result("improved", (2.1, 9), lift=3), True, None),
        (result("improved", (2, 5), lift=3), False, None),
        (result("improved", (1, 4.9), lift=3), False, "verdict"),
        (result("improved", (1, 2.5)), False, None),
        (result("improved", (-9, -2.1), DAMAGE, lift=3), False, "verdict"),
        (result("improved", (-9, -1), DAMAGE, lift=3), False, None),
        (result("improved"), False, None),
        (result("regressed", (-9, -1)), True, "verdict"),
        (result(concerns=UNLIKE), True, "verdict"),
    ],
)
def test_a_gain_must_be_clear_of_two_or_short_of_two_plus_the_lift(found, busy, settled):
    assert PlannedRule(pace=Pace(beyond=2)).settles(found, busy=busy) == settled


@pytest.mark.parametrize(
    ("found", "looks", "settled"),
    [
        (result("regressed", state="dropped"), 1, "verdict"),
        (result(state="dropped"), 1, "futility"),
        (result(state="playing", concerns=UNLIKE), 0, None),
        (result(state="playing", concerns=UNLIKE), 1, "verdict"),
        (result(state="playing", concerns=UNLIKE, usable=29), 1, None),
        (result(state="playing", concerns=UNLIKE, usable=42), 2, "verdict"),
        (result(state="playing", concerns=UNLIKE, usable=56), 3, "verdict"),
        (result(state="playing", deltas=[]), 4, None),
        (result(state="playing", deltas=[]), 5, "futility"),
        (result(state="playing"), 5, None),
    ],
)
def test_an_open_run_ends_at_a_look_if_its_games_are_unlike_or_its_target_is_never_measured(found, looks, settled):
    checkpoints = [Checkpoint(size, size, {}) for size in (28, 42, 56, 70, 84)[:looks]]
    assert OpenRule(1, checkpoints).settles(found, busy=False) == settled


@pytest.mark.parametrize(
    ("found", "pace", "settled"),
    [
        (result("improved", (1, 9)), Pace(), "verdict"),
        (result(), Pace(), None),
        (result(futile_at=20), Pace(), "futility"),
        (result(futile_at=20), Pace(futility=False), None),
        (result(futile_at=20, margin=1), Pace(), None),
    ],
)
def test_a_planned_run_stops_at_once_on_a_gain_and_on_futility_unless_told_otherwise(found, pace, settled):
    assert PlannedRule(pace=pace).settles(found, busy=True) == settled


def test_the_first_look_of_an_open_run_is_at_28_games():
    assert OpenRule(1).goal(1) == 28
