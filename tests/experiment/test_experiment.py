import html
import json
from pathlib import Path

import pytest

from support import BASE, SAMPLE, cli, cli_json, error_of, outside_data, write_duels

WORDS = {
    "format": "coworld-skills/experiment",
    "version": 1,
    "hypothesis": "rookie:v1 is <b>slow</b> to kill once ready.",
    "mechanism": "It waits to be alone with a victim.",
    "where": "imposter.py, choose_victim",
    "what_changes": "The policy in the imposter's seat",
    "if_true": "Its kills come later.",
    "if_false": "They come as soon.",
    "decision_rule": "If confirmed, shorten the wait.",
    "confounds": [{"confound": "Stronger crews", "answer": "Both sides meet the same field."}],
}
RUN = {"kind": "run", "baseline": "p:v1", "policy": "p:v2", "league": "Duel", "num": 40}
GAIN = {"if_true": [0.4, None], "if_false": [None, 0]}


def design(**changes):
    fields = WORDS | {"instrument": RUN, "measure": {"metric": "win_rate"}, "predictions": GAIN} | changes
    Path("design.json").write_text(json.dumps(fields))
    return "design.json"


def approved(**changes):
    cli("experiment", "approve", design(**changes), "--by", "Robin", "--words", "Yes.")
    return "design.json"


def test_a_sound_design_holds_and_is_told_of_the_free_query():
    checked = cli_json("experiment", "check", design())
    assert (checked["holds"], [point["code"] for point in checked["points"]]) == (True, ["cheaper"])


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"mechanism": " "}, "blank"),
        ({"if_false": WORDS["if_true"]}, "overlap"),
        ({"predictions": GAIN | {"if_false": [None, 0.5]}}, "overlap"),
        ({"predictions": GAIN | {"if_true": [0, None]}}, "unfalsifiable"),
        ({"predictions": GAIN | {"if_true": [40, None]}}, "unfalsifiable"),
        ({"what_changes": "The wait and the route"}, "one_thing"),
        ({"instrument": RUN | {"num": 10}}, "power"),
        ({"instrument": RUN | {"overrides": {"killCooldownTicks": 1}}}, "config"),
        ({"instrument": RUN | {"league": "Crewrift"}}, "roles"),
        ({"measure": {"metric": "kills", "role": "imposter", "sd": 0.1}}, "link"),
        ({"measure": {"metric": "kils"}}, "instrument"),
        ({"confounds": [{"confound": "Stronger crews", "answer": ""}]}, "confound"),
    ],
)
def test_each_fault_fails_the_check_and_blocks_approval(changes, code):
    points = cli_json("experiment", "check", design(**changes), code=1)["points"]
    assert [point["code"] for point in points if point["fails"]] == [code]
    assert "cannot be approved" in error_of("experiment", "approve", "design.json", "--by", "R", "--words", "Y", code=1)


def test_nothing_runs_unapproved_or_changed():
    assert "has not been approved" in error_of("experiment", "run", design(), code=1)
    approved()
    assert "has changed" in error_of("experiment", "run", design(predictions=GAIN | {"if_true": [0.5, None]}), code=1)


@pytest.mark.parametrize(
    ("base", "cand", "result", "backwards"),
    [([0, 0, 0, 1], [1, 1, 1, 1], "confirmed", False), ([1, 1, 1, 1], [0, 0, 0, 1], "refuted", True)],
)
def test_a_matched_run_is_judged_once_and_listed(serve, tmp_path, base, cand, result, backwards):
    sandbox = serve(write_duels(tmp_path / "a", "p:v1", base * 10), write_duels(tmp_path / "b", "p:v2", cand * 10))
    outcome = cli_json("experiment", "run", approved(), "--interval", 0.2)
    assert (outcome["result"], outcome["backwards"]) == (result, backwards)
    page = Path(outcome["page"]).read_text()
    assert "&lt;b&gt;slow" in page
    assert f"<h1>The games {'refute this idea' if backwards else 'bear this idea out'}: “" in page
    cards = {card.split()[0]: card.partition("</div>")[0] for card in page.split("<h3>If it is ")[1:]}
    assert list(cards) == ["wrong", "right"]  # a gain is predicted, and the chart has gains on the right
    assert [side for side in cards if "this one held" in cards[side]] == ["wrong" if backwards else "right"]
    calls = sandbox.state.calls.total()
    assert cli_json("experiment", "run", "design.json") == outcome
    assert sandbox.state.calls.total() == calls
    assert [record["result"] for record in cli_json("experiment", "list")["experiments"]] == [result]
    notes = [point["code"] for point in cli_json("experiment", "check", design(mechanism="Another."))["points"]]
    assert ("refuted_before" in notes) == (result == "refuted")


@pytest.mark.parametrize(
    ("edit", "carries_over"),
    [
        ({"hypothesis": "Reworded.", "confounds": [{"confound": "a", "answer": "b"}]}, True),
        ({"guards": ["score"]}, False),
    ],
)
def test_an_edited_design_keeps_its_paid_games_if_the_setup_is_the_same(serve, tmp_path, edit, carries_over):
    sandbox = serve(write_duels(tmp_path / "a", "p:v1", [0] * 80), write_duels(tmp_path / "b", "p:v2", [1] * 80))
    run = ("experiment", "run", "design.json", "--interval", 0.1)
    approved()
    assert "stopped at its budget" in error_of(*run, "--budget", 20, code=1)
    design(**edit)
    words = "so they carry over" if carries_over else "do not carry over, since its guards changed"
    assert words in error_of(*run, code=1)
    approved(**edit)
    done = cli(*run, "--budget", 40)
    assert (done.stdout.split(":")[0], words in done.stderr) == ("CONFIRMED", True)
    assert 1000 - sandbox.state.balance == (40 if carries_over else 60)


def test_when_a_rival_is_withdrawn_the_paid_games_are_judged(serve, tmp_path):
    games = write_duels(tmp_path / "a", "p:v1", [0, 1] * 20), write_duels(tmp_path / "b", "p:v2", [0, 1] * 20)
    serve(*games, faults={"withdrawn": 3})
    said = error_of("experiment", "run", approved(), code=1)
    assert "On the games that were paid for, it is inconclusive" in said
    assert "instrument.opponents" in said


def test_a_failed_validity_check_makes_it_inconclusive(serve, tmp_path):
    serve(write_duels(tmp_path / "a", "p:v1", [0, 0, 0, 1] * 10), write_duels(tmp_path / "b", "p:v2", [1] * 40))
    validity = [{"metric": "win_rate", "of": "other", "range": [0.4, 0.6]}]
    outcome = cli_json("experiment", "run", approved(validity=validity), "--interval", 0.2)
    assert outcome["result"] == "inconclusive"
    assert "not valid" in outcome["evidence"]


@pytest.mark.slow
def test_slow_to_kill_is_confirmed_and_its_reverse_refuted():
    games = outside_data("recorded", "crewrift", "field")
    query = {
        "instrument": {"kind": "query", "episodes": [str(games)], "policy": "rookie:v1"},
        "measure": {"metric": "ready_to_kill_ticks", "role": "imposter", "why_it_matters": "Fewer kills."},
    }
    slow = cli_json("experiment", "run", approved(**query, predictions=GAIN | {"if_true": [400, None]}))
    fast = cli_json(
        "experiment", "run", approved(**query, predictions={"if_true": [None, -400], "if_false": [0, None]})
    )
    assert (slow["result"], fast["result"], fast["backwards"]) == ("confirmed", "refuted", True)
    assert slow["diff"] == pytest.approx(650 - 168, abs=2)


def test_a_query_on_the_sample_games_with_a_guard():
    query = {
        "instrument": {"kind": "query", "episodes": [str(SAMPLE)], "policy": "rookie:v1", "against": "rookie:v2"},
        "measure": {"metric": "ready_to_kill_ticks", "role": "imposter", "why_it_matters": "Fewer kills."},
        "predictions": GAIN | {"if_true": [400, None]},
    }
    outcome = cli_json("experiment", "run", approved(**query, guards=["kills", "win_rate"]))
    assert (outcome["result"], outcome["failed_guards"]) == ("confirmed", ["kills"])
    assert [line.split()[1:3] for line in outcome["guards"]] == [["kills", "FAILED:"], ["win_rate", "held,"]]
    assert outcome["diff"] == pytest.approx(579 - 125, abs=2)


def test_a_new_design_reads_back_and_names_its_blanks():
    cli("experiment", "new", "ideas/a.json", "--policy", "rookie:v1", "--hypothesis", 'It "waits"', "--episodes", BASE)
    assert "Fill in mechanism, where" in cli("experiment", "check", "ideas/a.json", code=1).stdout
    assert "exists already" in error_of("experiment", "new", "ideas/a.json", code=2)


def test_a_design_starts_from_a_lead():
    gap = {"policy": "p:v1", "metric": "kills", "group": "imposter", "value": 1, "other": 2}
    Path("survey.json").write_text(json.dumps({"leads": [gap | {"number": 1, "kind": "leaders"}]}))
    cli("experiment", "new", "a.json", "--survey", "survey.json")
    assert '"if_true": [null, -0.5], "if_false": [0, null]' in Path("a.json").read_text()


def test_the_older_tools_design_renders():
    older = {key: WORDS[key] for key in ("hypothesis", "what_changes", "if_true", "if_false", "decision_rule")} | {
        "instrument": {"kind": "warehouse query", "summary": "Count kills", "detail": "By policy"},
        "confounds": ["Stronger crews"],
        "verdict": {"result": "refuted", "evidence": "No gap was seen"},
    }
    Path("old.json").write_text(json.dumps(older))
    cli("experiment", "report", "old.json", "--out", "old.html")
    page = Path("old.html").read_text()
    assert all(words in page for words in ("Count kills", "Stronger crews", "No gap was seen", "They come as soon."))


def test_a_run_must_state_what_the_owner_prefers():
    Path("user_preferences.md").write_text("```toml\nprivate = true\n```")
    assert "state instrument.private" in cli("experiment", "check", design(), code=1).stdout
    cli("experiment", "check", "design.json", "--no-preferences")
    cli("experiment", "check", design(instrument=RUN | {"private": True}))


def test_an_approval_survives_a_move_with_games_that_lie_beside_the_repository(tmp_path):
    for version, wins in (("v1", [0, 0, 0, 1]), ("v2", [1, 1, 1, 0])):
        write_duels(tmp_path / "games" / version, f"p:{version}", wins * 10)
    approved(instrument={"kind": "query", "episodes": ["../games"], "policy": "p:v2", "against": "p:v1"})
    (tmp_path / "moved").mkdir()
    for name in ("games", "repo"):
        (tmp_path / name).rename(tmp_path / "moved" / name)
    assert cli_json("experiment", "run", "design.json")["diff"] == pytest.approx(0.5)


def test_editing_a_finished_design_keeps_its_verdict_page(serve, tmp_path):
    serve(write_duels(tmp_path / "a", "p:v1", [0, 0, 0, 1] * 10), write_duels(tmp_path / "b", "p:v2", [1] * 40))
    page = Path(cli_json("experiment", "run", approved(), "--interval", 0.2)["page"])
    verdict = page.read_text()
    for _ in range(2):
        said = cli("experiment", "report", design(hypothesis="Another idea.")).stdout
        assert "edited after it was confirmed" in said
        assert "<h1>An idea to test: “Another idea.”" in page.read_text()
        assert Path(said.partition("kept as ")[2].partition(".\n")[0]).read_text() == verdict


def test_the_approval_page_prices_the_episodes_of_both_versions():
    checks = [{"metric": "fired:hunt", "of": "other", "range": [None, 0]}]
    path = design(instrument=RUN | {"num": 50, "overrides": {"map": "big"}}, validity=checks)
    page = html.unescape(Path(cli_json("experiment", "report", path)["page"]).read_text())
    assert all(words in page for words in ("15 to 330 credits", "100 episodes, 50 for each version"))
    assert all(words in page for words in ("fired:hunt of p:v1 is 0 or less", 'map = "big"'))
