"""What the run loop buys and decides, under both rules, on games that are dealt in memory."""

import pytest

from coworld_ab.rules.rule import Pace
from in_memory import Scenario

POOR = [1, 0, 0, 0]


def test_a_verdict_stops_the_spending():
    run = Scenario([0], [1], num=150).run()
    assert (run.best.verdict, run.best.reached_at, run.stopped, run.bought) == ("improved", 20, "verdict", [24, 24])
    assert run.result["supports_submission"]


@pytest.mark.parametrize(("futility", "stopped"), [(True, "futility"), (False, "size")])
def test_it_gives_up_once_a_gain_is_unlikely_to_show(futility, stopped):
    run = Scenario([1, 0], [1, 0], num=100, lift=0.2, pace=Pace(futility=futility)).run()
    assert (run.best.verdict, run.stopped) == ("inconclusive", stopped)
    assert (sum(run.bought) < 150) == futility


def test_a_margin_needs_the_remaining_games():
    run = Scenario([1, 0], [1, 0], num=100, lift=0.2, margin=0.1).run()
    assert (run.stopped, run.bought) == ("size", [100, 100])


def test_giving_up_claims_no_more_than_the_interval_shows():
    run = Scenario([1, 0], [1, 0], num=50, lift=0.1, pace=Pace(5)).run()
    assert "unlikely to show a gain. The interval still allows the lift, +10 points." in run.text


def test_dead_games_are_replaced_up_to_the_usable_count():
    run = Scenario([1, None, 0], [1, 0], num=6).run()
    assert [counted.usable for counted in run.best.episodes.values()] == [6, 6]
    assert run.bought == [9, 6]


def test_a_policy_that_always_crashes_is_not_bought_again_and_again():
    run = Scenario([1, 0], [None], num=100).run()
    assert (run.stopped, run.bought) == ("dead games", [24, 24])


def test_a_paused_run_allows_nothing_and_a_larger_budget_carries_it_on():
    scenario = Scenario([1, 0], [1, 0], num=20)
    assert (scenario.run(25).stopped, scenario.bought) == ("budget", [12, 12])
    assert "unfinished" in [concern.code for concern in scenario.best.concerns]
    assert (scenario.run(50).stopped, scenario.bought) == ("size", [20, 20])


def test_an_experiment_plays_on_past_a_gain_that_is_too_small_to_matter():
    """70% against 20% is plain long before it is clear of 35 points."""
    games = [1, 0, 0, 0, 0], [1, 1, 0, 1, 1, 0, 1, 1, 0, 1]
    plain = Scenario(*games, num=200, lift=0.15).run()
    strict = Scenario(*games, num=200, lift=0.15, pace=Pace(beyond=0.35)).run()
    assert plain.best.main.low < 0.35 < strict.best.main.low
    assert plain.bought < strict.bought


def test_an_open_run_buys_nothing_short_of_a_look():
    scenario = Scenario([1, 0], [1, 1, 0], lift=0.15)
    assert (scenario.run(83).stopped, scenario.bought) == ("budget", [28, 28])
    assert scenario.ending.progress.budget_needed == 84
    assert scenario.run(84).bought == [42, 42]
    assert [look.size for look in scenario.record.checkpoints] == [28, 42]


def test_an_open_run_stops_when_its_games_begin_to_die():
    run = Scenario([1, 0] * 14 + [None] * 150, [1, 1, 0] * 9 + [1] + [None] * 150, lift=0.15).run()
    assert (run.stopped, run.bought) == ("dead games", [56, 56])


@pytest.mark.parametrize("size", [{"lift": 0.4}, {"num": 40}], ids=["open", "planned"])
def test_a_gain_that_crashes_could_explain_is_not_trusted(size):
    run = Scenario(POOR, [1, 1, None], **size).run()
    assert (run.best.verdict, run.best.main.cand, run.stopped) == ("inconclusive", 1, "verdict")
    assert "crashed" in run.result["withheld"]
    assert {concern.code: concern.blocks for concern in run.best.concerns}["dead_games"] == "verdict"


def test_one_stray_crash_does_not_cost_a_clear_gain_its_verdict():
    assert Scenario(POOR, [None] + [1] * 99, num=40).run().best.verdict == "improved"


def test_a_race_drops_losers_and_goes_on_without_one_that_crashes():
    run = Scenario(POOR, [0, 0, 1, 0], [None], [1], lift=0.4).run()
    assert [result.state for result in run.field] == ["dropped", "dying", "won"]
    assert run.bought[0] in range(40, 50)  # 28 times the root of two, or of three


def scoring(wins, *scores):
    return [(won, score) for score in scores for won in wins]


def test_a_race_goes_on_when_its_leader_fails_a_guard():
    """p:v2 wins every game and scores nothing. p:v3 wins half, and scores as the baseline does."""
    games = scoring(POOR, 9, 11), scoring([1], 0, 1), scoring([1, 0], 9, 11)
    assert [result.state for result in Scenario(*games, lift=0.3).run().field] == ["won", "outrun"]
    run = Scenario(*games, lift=0.3, guards=("score",)).run()
    assert [result.state for result in run.field] == ["disqualified", "won"]
    assert (run.best.candidate, run.result["supports_submission"]) == ("p:v3", True)
    assert run.bought[1] == 28 < run.bought[2]
    assert "disqualified; guard score failed" in run.text


def test_a_race_whose_only_gain_fails_a_guard_has_no_winner():
    run = Scenario(scoring(POOR, 9, 11), scoring([1], 0, 1), scoring(POOR, 9, 11), lift=0.3, guards=("score",)).run()
    assert [result.has_won for result in run.field] == [False, False]
    assert not run.result["supports_submission"]
    assert run.text.startswith("Nobody won")


def test_a_guard_that_failed_at_its_look_stays_failed_when_the_baseline_later_sinks():
    sinking = scoring(POOR, 9, 11) * 5 + scoring(POOR, -90, -91) * 50
    run = Scenario(sinking, scoring([1], 0, 1), scoring([1, 0], 9, 11), lift=0.3, guards=("score",)).run()
    assert run.bought[0] > 40
    assert [guard.passed for guard in run.field[0].guards] == [False]


@pytest.mark.parametrize("size", [{"lift": 0.15}, {"num": 200}], ids=["open", "planned"])
def test_a_large_gain_plays_on_until_a_margin_can_be_cleared(size):
    games = [1, 0, 0, 0], [1, 1, 1, 0]
    bare = Scenario(*games, **size).run(1000)
    guarded = Scenario(*games, guards=("ops_fail_rate=5%",), **size).run(1000)
    assert (guarded.best.verdict, guarded.best.guards[0].passed) == ("improved", True)
    assert bare.bought[1] < guarded.bought[1] <= 140


def test_so_does_the_leader_of_a_race():
    race = Scenario([1, 0, 0, 0], [1, 1, 1, 0], [1, 0, 0, 0], lift=0.15, guards=("ops_fail_rate=5%",)).run(1000)
    assert (race.best.candidate, race.best.state, race.best.guards[0].passed) == ("p:v2", "won", True)


def test_a_margin_that_is_out_of_reach_buys_nothing_and_blames_no_fault():
    run = Scenario([1, 0, 0, 0], [1, 1, 1, 0], lift=0.15, guards=("ops_fail_rate=0.1%",)).run(1000)
    assert (run.bought, run.best.guards[0].passed) == ([28, 28], False)
    assert "FAILED for want of games" in run.text
    assert "there may be nothing to mend" in run.text


def test_a_planned_run_plays_on_for_the_margin_of_an_unbounded_metric():
    run = Scenario(scoring([1, 0, 0, 0], 1, 2, 3), scoring([1], 1, 2, 3), num=200, guards=("score=0.3",)).run()
    assert (run.best.verdict, run.best.guards[0].passed, run.stopped) == ("improved", True, "verdict")


def test_no_weaker_candidate_wins_while_the_leader_waits_for_its_margin():
    games = scoring([0], 5, 7), scoring([1], 5, 7), scoring([1, 0], 15, 17)
    assert Scenario(*games, lift=0.15, guards=("score=0.5",)).run(2000).best.candidate == "p:v2"


def test_a_margin_buys_nothing_once_another_guard_has_failed():
    guards = ("score", "ops_fail_rate=3%")
    assert Scenario(scoring([0], 9, 11), scoring([1], 1, 3), lift=0.15, guards=guards).run(999).bought == [28, 28]
