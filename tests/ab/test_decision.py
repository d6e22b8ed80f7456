from dataclasses import replace

import pytest

from coworld_ab.runs.decision import ArmProgress, Buy, Progress, Stop, Wait, decide
from coworld_requests.budget import Budget
from coworld_shared.accounting import Accounting


def arm(usable=0, running=0, dead=0, **facts):
    reasons = [None] * usable + ["player_error"] * dead
    return ArmProgress(usable + running + dead, Accounting.of(reasons), **facts)


def three_arms(first, second, **facts):
    arms = {"old": arm(10, is_baseline=True), "a": first, "b": second}
    return replace(Progress(arms, size=24, wave=10, budget=Budget(None)), **facts)


@pytest.mark.parametrize(
    ("progress", "step"),
    [
        (three_arms(arm(10), arm(10)), Buy({"old": 10, "a": 10, "b": 10})),
        (three_arms(arm(20, dead=3), arm(14, running=10)), Buy({"old": 10, "a": 4})),
        (three_arms(arm(20), arm(10), paired=True), Buy({"old": 4, "a": 4, "b": 4})),
        (three_arms(arm(10), arm(running=11), busy=True), Wait()),
        (three_arms(arm(10), arm(10, settled="futility")), Buy({"old": 10, "a": 10})),
        (three_arms(arm(10, settled="verdict"), arm(10, settled="futility"), busy=True), Stop("verdict")),
        (three_arms(arm(10), arm(dead=20)), Stop("dead games")),
        (three_arms(arm(10), arm(10), lacks_events=True), Stop("no events")),
        (three_arms(arm(10), arm(10), size=10), Stop("size")),
        (three_arms(arm(10), arm(10), ended="verdict", busy=True), Wait()),
        (three_arms(arm(10), arm(10), budget=Budget(50, 30, price=2)), Buy({"old": 3, "a": 3, "b": 3})),
        (three_arms(arm(10), arm(10), budget=Budget(35, 30, price=2)), Stop("budget")),
        (three_arms(arm(10), arm(10), budget=Budget(35, 30, price=2), busy=True), Wait()),
        (three_arms(arm(10), arm(4), budget=Budget(48, 30, price=2)), Buy({"old": 1, "a": 1, "b": 7})),
        (three_arms(arm(10), arm(9, running=1), budget=Budget(1000, 30, price=1), busy=True), Wait()),
        (three_arms(arm(10), arm(10), blocked="refused"), Stop("refused")),
        (three_arms(arm(10), arm(10), budget=Budget(50, 30, price=2), unsent=10), Buy()),
        (three_arms(arm(10), arm(10), budget=Budget(50, 30, price=2), unsent=11), Stop("budget")),
        (three_arms(arm(10), arm(10), unsent=10, blocked="credits"), Stop("credits")),
    ],
)
def test_the_next_step_of_a_run_with_three_arms(progress, step):
    assert decide(progress) == step


def test_a_budget_too_small_for_one_game_of_each_arm_at_the_accounts_price_stops_the_run():
    arms = {"old": arm(is_baseline=True), "new": arm()}
    unpriced = Progress(arms, size=24, wave=10, budget=Budget.of(3, []))
    assert decide(unpriced) == Buy({"old": 1, "new": 1})
    assert decide(replace(unpriced, budget=Budget.of(9, [], usual_price=8))) == Stop("budget")
