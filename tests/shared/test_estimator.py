import numpy as np
import pytest
from scipy import stats

from coworld_shared.estimator import Tally, differences, estimate


def tally(numerators, seats=1, *, rate=False):
    numerators = np.array(numerators, dtype=float).reshape(len(numerators), -1)
    held = np.broadcast_to(np.array(seats, dtype=float).reshape(-1, numerators.shape[1]), numerators.shape)
    return Tally(numerators, held, held, rate)


def whole(base, cand, **options):
    return differences(base, cand, np.array([len(base)]), np.array([len(cand)]), **options)


def test_a_mean_has_students_interval():
    values = [3, 0, 1, 4, 2, 2, 5]
    found = estimate(tally(values))
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


@pytest.mark.parametrize("wins", [0, 1, 13, 30])
def test_a_rate_has_wilsons_interval(wins):
    found = estimate(tally([1] * wins + [0] * (30 - wins), rate=True))
    assert (found.low, found.high) == pytest.approx(tuple(stats.binomtest(wins, 30).proportion_ci(method="wilson")))


def test_six_seats_that_share_their_fate_are_one_piece_of_evidence():
    wins = np.array([1] * 12 + [0] * 18)
    one, six = estimate(tally(wins, rate=True)), estimate(tally(6 * wins, 6, rate=True))
    assert (six.low, six.high) == pytest.approx((one.low, one.high))
    other = np.array([1] * 20 + [0] * 10)
    assert whole(tally(6 * wins, 6, rate=True), tally(6 * other, 6, rate=True)).se == pytest.approx(
        whole(tally(wins, rate=True), tally(other, rate=True)).se
    )


def test_nothing_measured_is_not_zero_and_no_spread_is_not_certainty():
    assert estimate(tally([0, 0], 0)) is None
    assert estimate(tally([8.1, 8.1, 8.1])).low is None


def test_every_prefix_agrees_with_welchs_test():
    rng = np.random.default_rng(1)
    a, b = rng.normal(1e6, 1, 40), rng.normal(1e6 + 1, 3, 40)
    upto = np.arange(2, 41)
    found = differences(tally(a), tally(b), upto, upto)
    expected = [stats.ttest_ind(b[:n], a[:n], equal_var=False) for n in upto]
    assert found.diff / found.se == pytest.approx([test.statistic for test in expected], rel=1e-5)
    assert found.degrees_of_freedom == pytest.approx([test.df for test in expected], rel=1e-5)


def test_pairs_agree_with_the_paired_t_test():
    rng = np.random.default_rng(2)
    a = rng.normal(0, 10, 12)
    b = a + rng.normal(1, 1, 12)
    found = whole(tally(a), tally(b), paired=True)
    assert found.diff / found.se == pytest.approx(stats.ttest_rel(b, a).statistic)


def test_a_rare_rate_adds_one_success_and_one_failure_to_the_variance_only():
    found = whole(tally([0] * 20, rate=True), tally([1] * 2 + [0] * 18, rate=True))
    assert found.diff == pytest.approx(0.1)
    assert found.se**2 == pytest.approx((1 / 22 * 21 / 22 + 3 / 22 * 19 / 22) / 21)


def test_a_lucky_deal_of_roles_is_not_a_gain():
    def arm(crew, imposter):  # wins a quarter as crew, and three quarters as imposter
        wins = [[n % 4 == 0, 0] for n in range(crew)] + [[0, n % 4 != 0] for n in range(imposter)]
        return tally(wins, [[1, 0]] * crew + [[0, 1]] * imposter, rate=True)

    found = whole(arm(32, 8), arm(8, 32))
    assert (found.base, found.cand, found.diff) == (0.5, 0.5, 0)


def test_both_roles_in_one_episode_are_summed_before_squaring():
    crew = np.array([1.0, 0, 1, 0, 0, 1])
    self_play = tally(np.column_stack([crew, 1 - crew]), [1, 1])
    assert whole(self_play, self_play).se == pytest.approx(0, abs=1e-8)
