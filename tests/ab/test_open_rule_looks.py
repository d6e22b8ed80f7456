"""The open rule from one look to the next, worked by hand from the lines in docs/statistics.md."""

import math

import numpy as np
import pytest

from coworld_ab.guards import Guard
from coworld_ab.rules.looks import Checkpoint, baseline_games, expected_games
from coworld_ab.rules.open_lines import OpenLines
from coworld_shared.estimator import Tally

FAILED = [Guard("score", passed=False)]


def scores(mean, games, square=10):
    """Above and below the mean in turn. The mean of the first n, if n is even, has a variance of square / (n - 1)."""
    return mean + math.sqrt(square) * np.resize([1.0, -1.0], games)


def tally(*stretches):
    values = np.concatenate(stretches)[:, None]
    return Tally(values, np.ones_like(values), np.ones_like(values), False)


def looks(*sizes, names="a", **facts):
    return [Checkpoint(size, size, dict.fromkeys(names, size), **facts) for size in sizes]


def alone(gain, *sizes, lift=1, square=10, **facts):
    """As it comes, tau is 1.35 at 28 games, 2.05 at 42 and 2.75 at 56."""
    arms = {"a": (tally(scores(0, 56, square)), tally(scores(gain, 56, square)))}
    return OpenLines(lift, **facts).replay(arms, looks(*sizes))["a"]


def race(gains, tau=4, lift=1, saved=False, **facts):
    """After one look, at 28 games."""
    names = "abc"[: len(gains)]
    square = 13.5 * lift**2 / tau
    base = tally(scores(0, 28, square))
    arms = {name: (base, tally(scores(gain, 28, square))) for name, gain in zip(names, gains, strict=True)}
    lines = OpenLines(lift, candidates=len(gains), has_saved_games=saved)
    return list(lines.replay(arms, looks(28, names=names, **facts)).values())


def states(*args, **facts):
    return [course.state for course in race(*args, **facts)]


@pytest.mark.parametrize(
    ("sizes", "gain_that_wins"),
    [
        ([28], 3.7941),  # (5.3 + 0.405 - 0.583) / 1.35
        ([28, 42], 2.6474),  # tau has risen by 0.7, so g is 0.4878: (5.3 + 0.615 - 0.4878) / 2.05
        ([28, 42, 56], 2.0499),  # and by 0.7 again: (5.3 + 0.825 - 0.4878) / 2.75
    ],
)
def test_the_allowance_for_looking_in_steps_goes_by_the_look_before(sizes, gain_that_wins):
    short = alone(gain_that_wins - 0.001, *sizes)
    assert (short.state, short.analysis.reached_at, short.futile_at) == ("playing", None, None)
    assert short.analysis.low == pytest.approx(-0.001, abs=1e-4)
    enough = alone(gain_that_wins + 0.001, *sizes)
    assert (enough.state, enough.analysis.reached_at) == ("won", sizes[-1])


def test_a_first_look_with_little_information_allows_for_all_of_it():
    """tau is 0.25, so g is 0.2915: (5.3 + 0.075 - 0.2915) / 0.25."""
    assert alone(0, 28, square=54).analysis.high == pytest.approx(20.334)


def test_a_look_that_has_lost_information_allows_nothing_for_its_step():
    """Wild games take tau from 1.35 down to 42 * 41 / 1960, or 0.8786: (5.3 + 0.2636) / 0.8786."""
    games = tally(scores(0, 28), scores(0, 14, square=50))
    course = OpenLines(1).replay({"a": (games, games)}, looks(28, 42))["a"]
    assert course.analysis.high == pytest.approx(6.3325, abs=1e-4)


def test_only_the_look_that_stops_has_the_narrow_interval():
    first, last = alone(3, 28, 42).analysis.path()
    assert (first.n, first.high - 3) == (28, pytest.approx(3.7941, abs=1e-4))
    assert (last.n, last.high - 3) == (42, pytest.approx(2.3 / math.sqrt(2.05)))


def test_games_after_the_last_look_do_not_count():
    base = tally(scores(0, 28), scores(-50, 14))
    cand = tally(scores(1, 28), scores(50, 14))
    course = OpenLines(1).replay({"a": (base, cand)}, looks(28))["a"]
    found = course.analysis
    assert (course.state, found.diff, found.n_base, found.n_cand) == ("playing", pytest.approx(1), 28, 28)


def test_a_look_at_more_games_than_are_left_reads_those_that_are():
    found = alone(1, 70).analysis
    assert (found.n_base, found.n_cand) == (56, 56)


def test_before_any_look_there_is_an_estimate_from_every_game_and_no_interval():
    found = alone(9).analysis
    assert (found.diff, found.n_cand, found.low, found.high, found.direction) == (pytest.approx(9), 56, None, None, 0)


@pytest.mark.parametrize(("base", "cand", "state"), [(20, 20, "won"), (19, 28, "playing"), (28, 19, "playing")])
def test_a_look_needs_twenty_games_of_each_arm(base, cand, state):
    arms = {"a": (tally(scores(0, base)), tally(scores(50, cand)))}
    assert OpenLines(1).replay(arms, [Checkpoint(cand, base, {"a": cand})])["a"].state == state


def test_pairing_takes_out_the_luck_that_both_versions_shared():
    assert [alone(0.5, 28, paired=paired).state for paired in (False, True)] == ["playing", "won"]


def test_arms_that_never_differ_have_no_interval():
    found = alone(0, 28, square=0).analysis
    assert (found.low, found.high) == (None, None)
    assert alone(2, 28, square=0).analysis.low == pytest.approx(2)


@pytest.mark.parametrize("lift", [0.1, 10])
@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([1.49], ["won"]),
        ([1.47], ["playing"]),
        ([0.2], ["playing"]),
        ([0.19], ["dropped"]),
        ([1.83, 1.1, 1.07], ["playing", "playing", "outrun"]),
    ],
)
def test_the_units_of_the_target_change_nothing(lift, gains, expected):
    """At tau = 4, the lines are at 1.479 and 0.196 lifts, and one that trails by 0.75 leaves."""
    assert states([gain * lift for gain in gains], lift=lift) == expected


@pytest.mark.parametrize(
    ("tau", "gain", "state"),
    [
        (19.5, 0.5425, "won"),  # the upper line is at 0.5419, and 2.4 standard errors are 0.5435
        (20.9, 0.5253, "won"),  # the line would be at 0.5257, and they are 0.5250
        (20.9, 0.5247, "dropped"),
    ],
)
def test_from_a_tau_of_twenty_it_takes_2_4_standard_errors(tau, gain, state):
    assert states([gain], tau) == [state]


def test_a_race_keeps_its_own_line_past_a_tau_of_twenty():
    """(5.3 + 1.3 ln 2 + 7.5 - 0.583) / 25 is 0.5247, where one candidate would need 0.48."""
    assert states([0.524, 0], 25) == ["dropped", "dropped"]
    assert states([0.525, 0], 25) == ["won", "dropped"]
    assert states([0.6, 0.55], 25) == ["won", "outrun"]


def test_saved_games_buy_no_patience_in_a_race():
    assert states([0.2, 0.19], saved=True) == ["playing", "dropped"]


def test_a_dud_is_futile_and_a_clear_loss_is_a_verdict():
    (dud,), (loss,) = race([0.1]), race([-2])
    assert (dud.futile_at, dud.analysis.reached_at, dud.analysis.high) == (28, None, pytest.approx(0.1 + 1.15))
    assert (loss.futile_at, loss.analysis.reached_at, loss.analysis.direction) == (None, 28, -1)


def test_where_lower_is_better_a_rise_is_the_loss():
    course = alone(3, 28, sign=-1)
    assert (course.state, course.analysis.direction) == ("dropped", 1)


def test_a_candidate_that_fails_a_guard_outruns_nobody():
    """For two, the upper line is at 1.705."""
    assert states([1.6, 0.5]) == ["playing", "outrun"]
    assert states([1.6, 0.5], failed_guards={"a": FAILED}) == ["playing", "playing"]


def test_a_disqualified_candidate_keeps_its_gain_and_the_guards_that_it_failed():
    first, second = race([2, 0.5], failed_guards={"a": FAILED, "b": FAILED})
    assert (first.state, first.failed_guards, first.analysis.direction) == ("disqualified", FAILED, 1)
    assert (first.analysis.low, first.analysis.high) == pytest.approx((2 - 1.15, 2 + 1.15))
    assert (second.state, second.failed_guards) == ("playing", [])


def test_the_leader_is_the_best_once_its_dead_games_are_allowed_for():
    assert states([2.5, 2.2], handicaps={"a": 0.5}) == ["outrun", "won"]


def test_a_gain_that_only_its_dead_games_take_below_the_line_is_distrusted():
    assert states([1], handicaps={"a": 0.9}) == ["distrusted"]
    assert states([0.5], 25, handicaps={"a": 0.1}) == ["distrusted"]


def test_a_crashing_candidate_that_shows_no_gain_yet_plays_on():
    assert states([1], crashing=["a"]) == ["playing"]


def test_the_games_that_a_run_is_likely_to_take():
    """0.5 / 0.1² is 50, times 3.6, 6.1 and 11.5. No run ends before its first look."""
    assert expected_games(0.5, 0.1) == {"dud": 180, "gain": 305, "tail": 575}
    assert expected_games(0.5, 1) == {"dud": 28, "gain": 28, "tail": 28}


def test_a_shared_baseline_is_rounded_up_to_a_whole_game():
    """28 times the root of three is 48.5."""
    assert baseline_games(28, 3) == 49


def test_a_candidate_that_has_stopped_is_not_looked_at_again():
    arms = {"a": (tally(scores(0, 42)), tally(scores(-1, 28), scores(50, 14)))}
    course = OpenLines(1).replay(arms, looks(28, 42))["a"]
    assert (course.state, course.analysis.n_cand) == ("dropped", 28)


def test_a_candidate_that_missed_a_look_has_left_the_race():
    games = tally(scores(0, 28))
    arms = {"a": (games, games), "b": (games, tally(scores(-50, 4))), "c": (games, tally(scores(0, 1)))}
    found = OpenLines(1, candidates=3).replay(arms, looks(28))
    assert [course.state for course in found.values()] == ["playing", "dying", "dying"]
    assert (found["b"].analysis.direction, found["c"].analysis) == (0, None)


def test_a_guard_disqualifies_as_it_stood_at_the_look_that_was_crossed():
    """For two, the upper line is at 4.46 and then at 3.09."""
    base = tally(scores(0, 42))
    arms = {"a": (base, tally(scores(4, 42))), "b": (base, base)}
    checkpoints = [*looks(28, names="ab"), *looks(42, names="ab", failed_guards={"a": FAILED})]
    course = OpenLines(1, candidates=2).replay(arms, checkpoints)["a"]
    assert (course.state, course.failed_guards) == ("disqualified", FAILED)


def test_a_leader_whose_games_never_vary_does_not_outrun_itself():
    steady = tally(scores(1, 28, square=0))
    found = OpenLines(1, candidates=2).replay(
        dict.fromkeys("ab", (tally(scores(0, 28, square=54)), steady)), looks(28, names="ab")
    )
    assert [course.state for course in found.values()] == ["playing", "playing"]
