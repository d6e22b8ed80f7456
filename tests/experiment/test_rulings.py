"""What an experiment may not call confirmed, and what its approval covers."""

import json
from pathlib import Path

import pytest

from support import cli, cli_json, edit, error_of, write_duels, write_episode

pytestmark = pytest.mark.slow

QUERY = {"kind": "query", "episodes": ["games"], "policy": "p:v2", "against": "p:v1"}
RUN = {"kind": "run", "baseline": "p:v1", "policy": "p:v2", "league": "Duel", "num": 24}


def approve(instrument, if_false=(None, 0), code=0, **measure):
    """The claim is that p:v2 wins at least 50 points more often."""
    words = ("hypothesis", "mechanism", "where", "what_changes", "if_true", "decision_rule")
    design = dict.fromkeys(words, "v2 wins.") | {
        "format": "coworld-skills/experiment",
        "version": 1,
        "if_false": "It does not.",
        "confounds": [{"confound": "Opponents", "answer": "The same."}],
        "instrument": instrument,
        "measure": {"metric": "win_rate"} | measure,
        "predictions": {"if_true": [0.5, None], "if_false": list(if_false)},
    }
    Path("design.json").write_text(json.dumps(design))
    return cli("experiment", "approve", "design.json", "--by", "Robin", "--words", "Yes.", code=code).output


def record(base, cand):
    write_duels(Path("games/v1"), "p:v1", base)
    write_duels(Path("games/v2"), "p:v2", cand)
    return Path("games")


def test_an_interval_that_allows_both_predictions_is_inconclusive():
    """16 wins in 24 against 10 is a gain of 0.25, give or take 0.29."""
    record([1] * 10 + [0] * 14, [1] * 16 + [0] * 8)
    approve(QUERY)
    outcome = cli_json("experiment", "run", "design.json")
    assert outcome["low"] < 0 < 0.5 < outcome["high"]
    assert outcome["result"] == "inconclusive"


def test_a_gain_that_crashes_could_explain_is_not_confirmed(serve):
    serve(record([1, 0, 0, 0] * 6, [1, None] * 24))
    approve(RUN)
    outcome = cli_json("experiment", "run", "design.json", "--interval", 0.1)
    assert outcome["low"] > 0
    assert outcome["result"] == "inconclusive"
    assert "crashed, hung or disconnected" in outcome["evidence"]


def test_an_edit_to_the_metrics_sql_needs_a_new_approval():
    sql = "SELECT episode_id, slot, score AS numerator, 1 AS denominator FROM episode_players"
    Path("points.sql").write_text(sql)
    approve(RUN | {"num": 50}, metric="points.sql", sd=0.1, why_it_matters="Points win games.")
    cli("experiment", "run", "design.json", "--dry-run")
    Path("points.sql").write_text(sql.replace("score", "-score"))
    assert "has changed" in error_of("experiment", "run", "design.json", "--dry-run", code=1)


def test_a_loss_in_games_that_were_played_for_the_candidate_refutes_nothing(serve):
    for index in range(24):
        for version, won in (("v1", 1), ("v2", 0)):
            results = {"scores": [won, 1 - won], "llmTurns": [9 * won, 9], "fallbackTurns": [9 - 9 * won, 0]}
            write_episode(Path("games", version), index, [f"p:{version}", "rival:v1"], results)
    serve(Path("games"))
    approve(RUN)
    outcome = cli_json("experiment", "run", "design.json", "--interval", 0.1)
    assert (outcome["result"], outcome["backwards"]) == ("inconclusive", True)


def test_a_query_on_wins_is_not_confirmed_where_only_some_games_name_a_winner():
    for index in range(48):
        winner = index % 4 > 0
        write_episode(Path("games/v1"), index, ["p:v1", "x:v1"], {"scores": [1 - winner, +winner], "winner": +winner})
        results = {"scores": [0.5, 0.5]} if index % 2 else {"scores": [1, 0], "winner": 0}
        write_episode(Path("games/v2"), index, ["p:v2", "x:v1"], results)
    approve(QUERY)
    outcome = cli_json("experiment", "run", "design.json")
    assert (outcome["result"], outcome["low"] > 0.5) == ("inconclusive", True)


@pytest.mark.parametrize("instrument", [QUERY, RUN | {"num": 50}])
def test_a_games_own_number_is_not_taken_for_another_games_metric_of_that_name(instrument):
    for index in range(40):
        results = {"scores": [1, 0], "kills": [index % 4 / 10, 0]}
        write_episode(Path("games"), index, [f"p:v{1 + index % 2}", "x:v1"], results)
    approve(instrument, metric="kills", sd=0.1, why_it_matters="Kills win games.")
    cli("experiment", "report", "design.json", "--out", "page.html")
    assert "<code>kills</code>" in Path("page.html").read_text()


@pytest.mark.parametrize(("cand", "result"), [([1, 0, 0, 0], "refuted"), ([1, 1, 1, 1, 0], "confirmed")])
def test_a_run_goes_on_past_a_gain_that_if_false_allows(serve, cand, result):
    serve(record([0] * 100, (cand * 25)[:100]))
    approve(RUN | {"num": 100}, if_false=(0, 0.25))
    outcome = cli_json("experiment", "run", "design.json", "--budget", 999, "--interval", 0.05)
    assert outcome["result"] == result


def test_a_policy_that_is_ahead_of_all_has_no_leaders_to_be_compared_with():
    write_duels(Path("games"), "p:v2", [1, 1, 0] * 8)
    assert "No policy is ahead of p:v2" in approve(QUERY | {"against": "leaders"}, code=1)


def test_a_lead_is_not_tested_on_the_games_that_suggested_it():
    def play(folder, games):
        for index in range(games):
            won = int(index % 5 < 2)
            results = {"scores": [won, 1 - won], "gold": [8 + index % 3, 2 + index % 4]}
            write_episode(Path("games", folder), index, ["p:v2", "p:v1"], results)

    play("old", 30)
    assert [lead["metric"] for lead in cli_json("survey", "games", "--highlight=p:v2")["leads"]] == ["gold"]
    gold = {"metric": "gold", "why_it_matters": "Gold wins games."}
    play("new", 200)
    assert "in 30 of these 230 games" in approve(QUERY, code=1, **gold)
    assert "the other 200 games" in cli("experiment", "check", "design.json", code=1).stdout
    approve(QUERY | {"unseen": True}, **gold)
    cli("survey", "games", "--highlight=p:v2")  # too late to have suggested it
    assert "200 usable, 30 excluded (30 seen" in cli("experiment", "run", "design.json").stdout


@pytest.mark.parametrize("spelling", ["score", "Score"])
def test_a_confirmed_loss_supports_no_submission_however_it_is_spelled(spelling):
    record([1] * 24, [0, 0, 0, 1] * 6)
    approve(QUERY, metric=spelling)
    edit(Path("design.json"), predictions={"if_true": [None, -0.5], "if_false": [0, None]})
    cli("experiment", "approve", "design.json", "--by", "Robin", "--words", "Yes.")
    outcome = cli_json("experiment", "run", "design.json")
    assert (outcome["result"], outcome["is_a_loss"]) == ("confirmed", True)
    assert {each["code"]: each["blocks"] for each in outcome["concerns"]}["predicts_a_loss"] == "best"


def test_games_do_not_carry_over_to_a_measure_whose_sql_has_changed(serve):
    serve(record([0, 0, 0, 1] * 12, [1] * 48))
    for sign in "-+":
        select = f"SELECT episode_id, slot, {sign}score AS numerator, 1 AS denominator FROM episode_players"
        Path("m.sql").write_text(f"-- kind: bounded\n-- better: higher\n{select}")
        approve(RUN, metric="m.sql", sd=0.1, why_it_matters="It is the score.")
        cli("experiment", "run", "design.json", "--interval=0.05")
    assert sorted(entry["verdict"] for entry in cli_json("status")["entries"]) == ["confirmed", "refuted"]


@pytest.mark.parametrize("budget", [9, 99], ids=["paused", "finished"])
def test_a_rehearsal_does_not_answer_for_another_server(serve, hosted, budget):
    serve(record([0] * 24, [1] * 24))
    approve(RUN)
    run = ("experiment", "run", "design.json", "--interval=0.05")
    cli(*run, f"--budget={budget}", code=int(budget == 9))
    real = hosted(write_duels(Path("real/v1"), "p:v1", [1] * 24), write_duels(Path("real/v2"), "p:v2", [0] * 24))
    assert "Would play" in cli(*run, "--dry-run").stdout
    assert not real.state.batches
    assert cli_json(*run)["result"] == cli_json(*run)["result"] == "refuted"
    status = cli_json("status")
    assert [(entry["rehearsal"], entry["finished"]) for entry in status["entries"]] == [(False, True), (True, True)]
    assert status["spent"]["credits"] == 1000 - real.state.balance == 48


@pytest.mark.parametrize(("guard", "best"), [("ops_fail_rate=50%", {"Duel": "p:v2"}), ("ops_fail_rate=1%", {})])
def test_a_confirmed_gain_is_the_best_unless_a_guard_is_not_cleared(hosted, guard, best):
    hosted(record([0] * 24, [1] * 24))
    approve(RUN)
    edit(Path("design.json"), guards=[guard])
    cli("experiment", "approve", "design.json", "--by", "Robin", "--words", "Yes.")
    said = cli("experiment", "run", "design.json").stdout
    assert (cli_json("status")["best"], "coworld submit" in said) == (best, bool(best))


@pytest.mark.parametrize("sign", [1, -1], ids=["refuted gain", "confirmed loss"])
def test_an_experiment_that_finds_the_best_version_worse_takes_its_place_away(hosted, sign):
    hosted(record([1] * 24, [0] * 24))
    cli("status", "best", "p:v2", "--league=Duel")
    approve(RUN)
    if sign < 0:
        edit(Path("design.json"), predictions={"if_true": [None, -0.5], "if_false": [0, None]})
        cli("experiment", "approve", "design.json", "--by", "Robin", "--words", "Yes.")
    cli("experiment", "run", "design.json")
    assert cli_json("status")["best"] == {"Duel": "p:v1"}
