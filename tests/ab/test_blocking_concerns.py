"""Each of these concerns keeps a result from the step that docs/evidence.md names."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from in_memory import Scenario
from support import BASE, cli, cli_json, copy, edit, load, write_episode


def arm(version, wins, seats=("rival:v1",), has_logs=False, results=None, **fields):
    for index in range(12):
        won = wins[index % len(wins)]
        own = {"scores": [won, 1 - won], "winner": 1 - won} | (results or {})
        folder = write_episode(Path("games", version), index, [f"p:{version}", *seats], own, **fields)
        if has_logs:
            (folder / "logs").mkdir()
            (folder / "logs/policy_agent_0.log").write_text("ok\n")


def compared(*flags):
    return cli_json("ab", "compare", "games/v1", "games/v2", "--baseline=p:v1", "--candidate=p:v2", *flags)


def blocks(result):
    return {concern["code"]: concern["blocks"] for concern in result["concerns"] if concern["blocks"]}


def test_a_gain_in_neither_wins_nor_score_does_not_make_a_version_the_best():
    arm("v1", [1, 0], results={"gold": [1, 1]})
    arm("v2", [1, 0], results={"gold": [9, 1]})
    result = compared("--target=gold", "--better=higher")
    assert (result["verdict"], blocks(result)) == ("improved", {"no_gain_in_outcome": "best"})


def test_a_gain_in_self_play_does_not():
    for version, score in (("v1", 1), ("v2", 9)):
        arm(version, [1], seats=[f"p:{version}"], results={"scores": [score, score], "winner": None})
    result = compared("--target=score")
    assert (result["verdict"], blocks(result)) == ("improved", {"self_play": "best"})


@pytest.mark.parametrize(("version", "blocked"), [("1", None), (None, "verdict")])
def test_a_gap_of_over_a_day_withholds_the_verdict_unless_the_game_is_known_to_be_the_same(version, blocked):
    arm("v1", [0], coworld_version=version)
    arm("v2", [1], coworld_version=version, created_at="2026-01-02T01:00:00Z")
    assert blocks(compared()).get("mismatch") == blocked


def test_accepting_games_that_were_played_for_the_policy_allows_only_the_verdict():
    arm("v1", [0], results={"llmTurns": [0, 9], "fallbackTurns": [9, 0]})
    arm("v2", [1], results={"llmTurns": [9, 9], "fallbackTurns": [0, 0]})
    result = compared("--accept-mismatch")
    assert (result["verdict"], blocks(result)["unlike_games"]) == ("improved", "best")


@pytest.mark.parametrize(
    ("flag", "code", "blocked"),
    [("--target=ops_fail_rate", "unlike_games", "verdict"), ("--guard=ops_fail_rate", "mismatch", "best")],
)
def test_a_candidate_with_no_logs_cannot_show_that_it_crashes_no_more(flag, code, blocked):
    arm("v1", [0], has_logs=True)
    arm("v2", [1])
    assert blocks(compared(flag))[code] == blocked


def test_another_logins_version_is_not_submitted():
    scenario = Scenario([0], [1], num=20)
    scenario.record.lineup = replace(scenario.record.lineup, not_ours=["p:v2"])
    assert blocks(scenario.run().result) == {"other_player": "submission"}


def test_a_target_that_was_edited_after_its_first_result_is_exploratory(hosted):
    arm("v1", [0])
    arm("v2", [1])
    hosted(Path("games"))
    sql = "-- better: higher\nSELECT episode_id, slot, score AS numerator, 1 AS denominator FROM episode_players"
    run = ("ab", "run", "--league=Duel", "--baseline=p:v1", "--candidate=p:v2", "--target=g.sql", "-n6")
    Path("g.sql").write_text(sql)
    assert "exploratory" not in blocks(cli_json(*run, "--interval=0.05"))
    Path("g.sql").write_text(sql.replace("score", "2 * score"))
    assert blocks(cli_json(*run))["exploratory"] == "best"


def test_a_survey_of_forced_roles_says_that_its_games_are_not_the_leagues():
    for game in sorted(BASE.iterdir())[:2]:
        row = copy(game, Path("games", game.name)) / "episode.json"
        edit(row, game_config=load(row)["game_config"] | {"slots": [{"role": "imposter"}]})
    assert blocks(cli_json("survey", "games"))["forced_role"] == "best"


@pytest.mark.parametrize(
    ("wins", "ruling", "blocked"),
    [
        ([1], "confirmed", {"query": "best"}),
        ([1, 0, 0, 0, 0, 0], "refuted", {"query": "best", "not_confirmed": "best"}),
    ],
)
def test_an_experiment_moves_nothing_by_a_query_or_unless_it_is_confirmed(wins, ruling, blocked):
    arm("v1", [1, 0, 0, 0, 0, 0])
    arm("v2", wins)
    words = ("hypothesis", "mechanism", "where", "what_changes", "if_true", "decision_rule")
    design = dict.fromkeys(words, "v2 wins.") | {
        "format": "coworld-skills/experiment",
        "version": 1,
        "if_false": "It does not.",
        "confounds": [{"confound": "Opponents", "answer": "The same."}],
        "instrument": {"kind": "query", "episodes": ["games"], "policy": "p:v2", "against": "p:v1"},
        "measure": {"metric": "win_rate"},
        "predictions": {"if_true": [0.6, None], "if_false": [None, 0]},
    }
    Path("design.json").write_text(json.dumps(design))
    cli("experiment", "approve", "design.json", "--by", "Robin", "--words", "Yes.")
    outcome = cli_json("experiment", "run", "design.json")
    assert (outcome["result"], blocks(outcome)) == (ruling, blocked)


def test_a_run_that_paused_on_a_withdrawn_rival_moves_nothing_although_all_its_games_are_in(hosted):
    arm("v1", [1, 0])
    arm("v2", [1, 0])
    hosted(Path("games"), faults={"withdrawn": 3})
    run = ("ab", "run", "--league=Duel", "--baseline=p:v1", "--candidate=p:v2", "-n12", "--wave=6", "--interval=0.05")
    result = cli_json(*run, code=1)
    assert (result["stopped"], result["complete"], blocks(result)["unfinished"]) == ("refused", True, "best")


@pytest.mark.parametrize(
    ("base", "cand", "code"),
    [([1], [0], "regressed"), ([(1, 1)], [(0, 9)], "no_gain"), ([1, 0], [1, 0], "no_gain")],
    ids=["a loss", "fewer wins and a higher score", "no change"],
)
def test_a_version_has_regressed_only_if_no_outcome_improved(base, cand, code):
    assert blocks(Scenario(base, cand, num=12).run().result)[code] == "best"


def test_a_loss_in_another_metric_is_no_regression_in_the_outcome():
    arm("v1", [1, 0], results={"gold": [9, 1]})
    arm("v2", [1, 0], results={"gold": [1, 1]})
    result = compared("--target=gold", "--better=higher")
    assert (result["verdict"], blocks(result)) == ("regressed", {"no_gain": "best"})


@pytest.mark.parametrize(
    ("guards", "blocked"),
    [
        ((), {"other_metric_regressed"}),
        (("score",), {"other_metric_regressed", "failed_guard"}),
        (("score=9",), set()),
    ],
)
def test_only_a_guards_margin_excuses_a_fall_in_its_metric(guards, blocked):
    run = Scenario([(0, 8), (0, 9)], [(1, 2), (1, 3)], num=12, guards=guards).run()
    assert blocks(run.result) == dict.fromkeys(blocked, "best")


@pytest.mark.parametrize(
    ("base", "cand", "terms", "is_said"),
    [
        ([(1, 2)], [(1, 2)], {}, True),
        ([(1, 2), (1, 3)], [(1, 2), (1, 3)], {}, False),
        ([(1, 2), (1, 3)], [(1, 2), (1, 3)], {"margin": 5}, True),
        ([(1, 2), (1, 3)], [(1, 8), (1, 9)], {}, True),
        ([(1, 2), (1, 3)], [(1, 8), (1, 9)], {"clip": (0, 10)}, False),
        ([(1, 9)], [(1, 2)], {}, False),
    ],
    ids=["never varied", "inconclusive", "equivalent", "a gain", "a clipped gain", "a loss"],
)
def test_a_score_with_no_bounds_warns_where_a_rare_loss_could_undo_the_answer(base, cand, terms, is_said):
    run = Scenario(base, cand, num=12, target="score", **terms).run()
    assert ("no_bounds" in [concern.code for concern in run.best.concerns]) == is_said


def test_accepting_a_mismatch_does_not_make_a_harmless_one_block():
    arm("v1", [0])
    arm("v2", [1], created_at="2026-01-02T01:00:00Z")
    result = compared("--accept-mismatch")
    assert ([each["what"] for each in result["mismatches"]], blocks(result)) == (["time window"], {})


@pytest.mark.parametrize("known", ["v?", "v1", "v2"])
def test_versions_that_are_not_known_to_be_of_two_players_may_be_submitted(known):
    arm("v1", [0])
    arm("v2", [1])
    for row in Path("games").glob(f"{known}/*/episode.json"):
        ours, rival = load(row)["participants"]
        edit(row, participants=[ours | {"player_id": "ply_1"}, rival])
    assert blocks(compared()) == {}


def test_games_that_name_no_winner_can_still_be_judged_by_score():
    arm("v1", [0])
    arm("v2", [1])
    for game in sorted(Path("games/v2").iterdir())[:6]:
        (game / "results.json").write_text(json.dumps({"scores": [1, 0]}))
    assert blocks(compared("--target=win_rate"))["unknown_winners"] == "verdict"
    assert compared("--target=score")["verdict"] == "improved"
