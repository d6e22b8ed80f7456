import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from coworld_ab.rules.planned import Schedule, analyse, critical_value, episodes_needed, holm, p_value
from coworld_shared.estimator import Tally


def tally(values, rate=True):
    column = np.array(values, dtype=float)[:, None]
    return Tally(column, np.ones_like(column), np.ones_like(column), rate)


def test_critical_values_by_hand():
    mixture_at_two = math.sqrt((1 + 1 / 23) * math.log(24 / 0.0001))
    assert critical_value(np.array([1.0, 0.64, 2.0])) == pytest.approx([2.326, 2.326 / 0.8, mixture_at_two])


def test_p_is_five_percent_exactly_on_the_boundary():
    fractions = np.array([0.05, 0.3, 1.0, 1.01, 5.0])
    assert p_value(critical_value(fractions), fractions) == pytest.approx(0.05, abs=1e-4)


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_fifteen_points_from_forty_percent_need_about_two_hundred_episodes():
    assert episodes_needed(0.4 * 0.6 + 0.55 * 0.45, 0.15) == 202


def test_no_verdict_falls_before_twenty_episodes_however_large_the_gap():
    losses, wins = tally([0] * 30), tally([1] * 30)
    assert analyse(losses, wins, Schedule(50, settled=(19, 30))).direction == 0
    assert analyse(losses, wins, Schedule(50, settled=(25, 30))).reached_at == 20


def test_the_first_crossing_stands_and_its_bound_with_it_while_the_estimate_uses_everything():
    base = tally([0] * 17 + [1] * 3 + [1, 0] * 10)
    cand = tally([1] * 15 + [0] * 5 + [0, 0, 0, 1, 1] * 4)
    found = analyse(base, cand, Schedule(40))
    assert (found.direction, found.reached_at, found.diff) == (1, 20, pytest.approx(23 / 40 - 13 / 40))
    assert 0 < found.low < found.diff


def test_a_crossing_that_later_games_contradict_is_no_verdict():
    found = analyse(tally([0] * 20 + [1] * 20), tally([1] * 20 + [0] * 20), Schedule(40))
    assert (found.direction, found.reached_at, found.diff) == (0, None, 0)


def test_an_interval_stays_within_what_is_possible():
    assert analyse(tally([0] * 20), tally([1] * 20), Schedule(100)).high == 1


def test_known_bounds_add_a_made_up_episode_at_each():
    values = np.array([2.0, 3, 5, 2, 3])
    padded = np.array([*values, 0, 10])
    bounded = replace(tally(values, False), bounds=(0, 10))
    assert analyse(bounded, bounded, Schedule()).se ** 2 == pytest.approx(2 * padded.var() / 6)


@pytest.mark.parametrize("order", [1, -1])
def test_the_arm_with_fewer_games_is_taken_to_be_as_noisy_as_the_other(order):
    many = np.array([0.0] * 190 + [-100] * 10)
    found = analyse(*[tally(many, False), tally([0] * 25, False)][::order], Schedule())
    assert found.se**2 == pytest.approx(many.var(ddof=1) * (1 / 200 + 1 / 25))


def test_many_small_cells_do_not_shrink_the_variance():
    games = tally([1, 0] * 18)
    in_cells = games.by_cell(np.arange(36) // 6)
    assert analyse(in_cells, in_cells, Schedule()).se >= analyse(games, games, Schedule()).se


def test_a_small_finished_comparison_is_students_t():
    a, b = [4.1, 5.2, 3.9, 6.0, 5.5], [7.7, 9.1, 6.2, 8.8]
    found, expected = analyse(tally(a, False), tally(b, False), Schedule()), stats.ttest_ind(b, a, equal_var=False)
    assert (found.method, found.direction) == ("t", 1)
    assert (found.p, found.low, found.high) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_two_games_that_never_vary_prove_nothing():
    assert analyse(tally([0, 0], False), tally([3, 3], False), Schedule()).direction == 0


@pytest.mark.parametrize(("rate", "low", "high"), [(0.40, 0.01, 0.055), (0.55, 0.78, 0.88)], ids=["same", "better"])
def test_looking_after_every_episode_keeps_its_error_rate_and_power(rate, low, high):
    rng = np.random.default_rng(0)
    runs = [analyse(tally(rng.random(210) < 0.4), tally(rng.random(210) < rate), Schedule(210)) for _ in range(1000)]
    assert low <= np.mean([found.direction != 0 for found in runs]) <= high
