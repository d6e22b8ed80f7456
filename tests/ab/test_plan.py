import pytest

from coworld_ab.planning import sizing
from coworld_warehouse.definitions.metrics import find_metric
from support import BASE, cli, cli_json, error_of, outside_data


def test_the_size_of_a_rate_by_hand():
    plan = cli_json("ab", "plan", "--lift", "15%", "--rate", 0.4, "--price", 0.5)
    assert plan["per_arm"] == 202  # 9.3 * (0.4 * 0.6 + 0.55 * 0.45) / 0.15 ** 2, rounded up
    assert (plan["requested"], plan["credits"], plan["hopeless"]) == (404, [202, 202], False)


def test_what_a_budget_resolves():
    budget = cli_json("ab", "plan", "--budget", 100, "--price", 0.5)["budget"]
    assert (budget["per_arm"], budget["resolves"]) == ([100], [pytest.approx(0.2156, abs=1e-4)])


def test_a_hopeless_design_is_not_offered_as_the_next_step():
    text = cli("ab", "plan", "--lift", "1%").stdout
    assert "Do not run this" in text
    assert "For `ab run`" not in text
    assert "For `ab run`: --target win_rate --lift 0.3 --until-decided" in cli("ab", "plan", "--lift", "30%").stdout


def test_the_open_rules_expected_cost_by_hand():
    expected = cli_json("ab", "plan", "--lift", "15%", "--rate", 0.4, "--price", 0.5)["until_decided"]
    # 3.6, 6.1 and 11.5 times (0.24 + 0.2475) / 0.15 ** 2, in each of two arms
    assert {case: each["episodes"] for case, each in expected.items()} == {"dud": 156, "gain": 264, "tail": 498}
    assert expected["dud"]["credits"] == [78, 78]


def test_the_noise_comes_from_earlier_games():
    flags = ("ab", "plan", "--target", "kills", "--lift", 1)
    assert "--sd" in error_of(*flags, code=2)
    noise = cli_json(*flags, "--episodes", BASE, "--policy", "rookie:v1")["noise"]
    assert noise["episodes"] == 24
    assert 0.3 < noise["variance"] < 2


def test_a_cheaper_metric_is_offered():
    games = outside_data("recorded", "crewrift", "field")
    plan = cli_json("ab", "plan", "--lift", "5%", "--episodes", games, "--policy", "rookie:v1")
    assert plan["cheaper"]
    assert all(offer["per_arm"] < plan["per_arm"] for offer in plan["cheaper"])


def test_the_smallest_run_allows_for_games_that_give_no_value():
    noise, metric = sizing.Noise(0.5, 0.001, 100, measured=0.8), find_metric("win_rate")
    assert sizing.size(metric, noise, 0.3).per_arm == 25  # the rule needs 20 that do
