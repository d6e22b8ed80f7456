"""Where a run stops buying, on each side of every limit in docs/money.md and docs/statistics.md."""

from dataclasses import replace

import pytest

from coworld_ab.runs.decision import ArmProgress, Buy, Progress, Stop, Wait, decide
from coworld_requests.budget import Budget
from coworld_shared.accounting import Accounting


def arm(usable=0, running=0, dead=0, why="player_error", **facts):
    return ArmProgress(usable + running + dead, Accounting.of([None] * usable + [why] * dead), **facts)


def run(old, new, *, size=24, wave=10, **facts):
    arms = {"old": replace(old, is_baseline=True), "new": new}
    return replace(Progress(arms, size, wave, Budget(None)), **facts)


def gives_up(new, **facts):
    return decide(run(arm(2), new, **facts)) == Stop("dead games")


def test_it_gives_up_at_four_times_its_size():
    assert not gives_up(arm(20, dead=75))
    assert gives_up(arm(20, dead=76))


def test_saved_games_do_not_count_towards_giving_up():
    assert not gives_up(arm(20, dead=76, reused=1))


def test_it_gives_up_when_28_games_in_a_row_die():
    assert not gives_up(arm(10, dead=28, lost_in_a_row=27))
    assert gives_up(arm(10, dead=28, lost_in_a_row=28))


@pytest.mark.parametrize(("size", "wave", "enough"), [(50, 14, 28), (50, 2, 10), (6, 14, 6), (2, 14, 4)])
def test_it_gives_up_when_its_first_two_waves_all_die(size, wave, enough):
    """A tiny wave is too few to tell by, and a small run need not lose more than its size."""
    assert not gives_up(arm(dead=enough - 1), size=size, wave=wave)
    assert gives_up(arm(dead=enough), size=size, wave=wave)
    assert not gives_up(arm(1, dead=enough), size=size, wave=wave)


@pytest.mark.parametrize(("usable", "wave", "enough"), [(9, 10, 9), (1, 14, 7), (1, 2, 4)])
def test_it_gives_up_when_most_of_its_games_repeat(usable, wave, enough):
    assert not gives_up(arm(usable, dead=enough - 1, why="repeated"), wave=wave)
    assert gives_up(arm(usable, dead=enough, why="repeated"), wave=wave)


@pytest.mark.parametrize(("why", "enough"), [("recordings_exhausted", 1), ("config_error", 3)])
def test_it_does_not_keep_paying_for_a_failure_that_must_recur(why, enough):
    assert not gives_up(arm(10, dead=3, own_losses={why: enough - 1}))
    assert gives_up(arm(10, dead=3, own_losses={why: enough}))


def test_an_arm_that_is_full_cannot_end_the_run_by_its_dead_games():
    assert decide(run(arm(20), arm(24, dead=80))) == Buy({"old": 4})


@pytest.mark.parametrize("why", ["unfinished", "still_downloading"])
def test_a_game_that_is_on_its_way_is_not_replaced(why):
    assert decide(run(arm(24), arm(20, dead=3, why=why))) == Buy({"new": 1})


def test_an_arm_with_more_games_than_it_needs_is_not_short():
    progress = run(arm(40), arm(20))
    assert (progress.short, decide(progress)) == ({"old": 0, "new": 4}, Buy({"new": 4}))


def test_a_budget_takes_nothing_back_from_an_arm_that_is_far_ahead():
    assert decide(run(arm(23), arm(2), budget=Budget(5, price=1))) == Buy({"new": 5})


def test_an_arm_with_a_size_of_its_own_gives_up_at_four_times_that():
    assert not gives_up(arm(30, dead=129, size=40))
    assert gives_up(arm(30, dead=130, size=40))


@pytest.mark.parametrize(
    ("running", "facts", "step"),
    [
        (10, {}, Buy({"old": 10, "new": 10})),
        (11, {}, Wait()),
        (1, {"budget": Budget(1000)}, Wait()),
        (1, {"is_open": True}, Wait()),
    ],
)
def test_only_a_planned_run_with_no_budget_has_two_waves_out(running, facts, step):
    assert decide(run(arm(), arm(running=running), busy=True, **facts)) == step


@pytest.mark.parametrize(
    ("old", "new", "credits", "step"),
    [
        (6, 6, 100, Buy({"old": 12, "new": 12})),
        (6, 6, 23, Buy({"old": 6, "new": 6})),
        (6, 4, 15, Buy({"old": 6, "new": 8})),
        (6, 4, 13, Buy({"new": 2})),
        (6, 6, 11, Stop("budget")),
        (8, 4, 3, Buy({"new": 2})),
    ],
)
def test_a_budget_cuts_each_arm_to_whole_rounds_of_its_six_cells(old, new, credits, step):
    assert decide(run(arm(old), arm(new), wave=12, round=6, budget=Budget(credits, price=1))) == step


def test_a_budget_cuts_paired_arms_alike():
    assert decide(run(arm(10), arm(4), paired=True, budget=Budget(9, price=1))) == Buy({"old": 4, "new": 4})


@pytest.mark.parametrize(("limit", "step"), [(1, Buy({"old": 1, "new": 1})), (0.99, Stop("budget"))])
def test_a_budget_under_half_a_credit_for_each_arm_buys_nothing(limit, step):
    assert decide(run(arm(), arm(), budget=Budget.of(limit, []))) == step


@pytest.mark.parametrize(("limit", "games"), [(30, 2), (79, 2), (80, 12)])
def test_with_no_price_yet_a_few_games_go_first_unless_the_highest_quote_leaves_room(limit, games):
    """Two waves of 12 cost 79.2 credits at 3.3."""
    progress = run(arm(), arm(), wave=12, round=3, budget=Budget.of(limit, []))
    assert decide(progress) == Buy({"old": games, "new": games})


def test_an_open_run_may_buy_its_first_wave_although_the_look_seems_out_of_reach():
    facts = {"size": 28, "wave": 14, "is_open": True, "budget": Budget(20, price=1)}
    assert decide(run(arm(28, reused=28), arm(), **facts)) == Buy({"new": 2})
    assert decide(run(arm(28, reused=28), arm(1), **facts)) == Stop("budget")


def test_the_budget_that_would_finish_the_run_is_rounded_up():
    """30.2 so far, and 4 + 6 more at 2.5."""
    assert run(arm(20), arm(18), budget=Budget(31, 30.2, price=2.5)).budget_needed == 56


def test_a_run_that_someone_cancelled_buys_no_more():
    assert decide(run(arm(2), arm(2), was_cancelled=True)) == Stop("cancelled")


def test_a_metric_that_cannot_be_measured_gets_one_wave_and_no_verdict():
    assert decide(run(arm(), arm(), lacks_events=True)) == Buy({"old": 10, "new": 10})
    assert decide(run(arm(running=10), arm(running=10), lacks_events=True, busy=True)) == Wait()
    assert decide(run(arm(10), arm(), lacks_events=True)) == Stop("no events")
    assert decide(run(arm(10), arm(10, settled="futility"), lacks_events=True)) == Stop("no events")


FULL = run(arm(24), arm(24), is_open=True)


@pytest.mark.parametrize(
    "progress",
    [
        replace(FULL, is_open=False),
        replace(FULL, busy=True),
        replace(FULL, unsent=1),
        replace(FULL, lacks_events=True),
        run(arm(24), arm(23, dead=1), is_open=True),
        run(arm(24), arm(23, running=1), is_open=True),
        run(arm(24), arm(24, settled="verdict"), is_open=True),
    ],
    ids=["planned", "busy", "unsent", "no events", "not replaced", "running", "no candidate left"],
)
def test_a_look_waits_for_the_whole_wave(progress):
    assert FULL.has_reached_a_look
    assert not progress.has_reached_a_look


def race(*candidates):
    arms = {"old": arm(is_baseline=True), **dict(zip("abcd", candidates, strict=False))}
    return Progress(arms, size=28, wave=14, budget=Budget(None), is_open=True).as_a_race()


def test_a_races_baseline_gets_its_larger_share_at_the_same_pace():
    """Its 56 games, or 40, take two waves, as the candidates' 28 do."""
    assert decide(race(arm(), arm(), arm(), arm())) == Buy({"old": 28, "a": 14, "b": 14, "c": 14, "d": 14})
    assert decide(race(arm(), arm())) == Buy({"old": 28, "a": 14, "b": 14})


def test_a_races_baseline_follows_the_number_that_are_still_in():
    assert race(arm(), arm(), arm(dead=28), arm(28, settled="verdict")).short == {"old": 40, "a": 28, "b": 28}


def test_a_candidate_that_has_its_games_stays_in_the_race_however_many_died():
    assert race(arm(), arm(28, dead=90)).short == {"old": 40, "a": 28, "b": 0}


def test_a_race_in_which_every_candidate_dies_says_so():
    assert decide(race(arm(dead=28), arm(dead=28))) == Stop("dead games")
