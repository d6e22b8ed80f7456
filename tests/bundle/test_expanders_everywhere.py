"""Hosted Crewrift games come with no trace, so every command that measures behaviour has to reach the expander."""

import json
from pathlib import Path

import pytest

from coworld_bundle.sample import SAMPLE_AB
from support import BASE, CAND, cli, cli_json, copy, edit, error_of, stand_in

pytestmark = pytest.mark.usefixtures("one_core")
GAMES = 10
SLOW = ("--target", "ready_share")
DESIGN = {
    "format": "coworld-skills/experiment",
    "version": 1,
    **dict.fromkeys(("hypothesis", "mechanism", "where", "what_changes", "if_true", "decision_rule"), "It waits."),
    "if_false": "It does not.",
    "confounds": [{"confound": "Crews", "answer": "The same."}],
    "instrument": {"kind": "query", "episodes": ["base", "cand"], "policy": "rookie:v1", "against": "rookie:v2"},
    "measure": {"metric": "ready_share", "role": "imposter", "why_it_matters": "Fewer kills."},
    "predictions": {"if_true": [0.5, None], "if_false": [None, 0]},
}
COMMANDS = {
    "compare": ("ab", "compare", "base", "cand", *SLOW),
    "plan": ("ab", "plan", "--episodes", "cand", *SLOW, "--role", "imposter", "--lift", 0.1),
    "check": ("experiment", "check", "design.json"),
}


@pytest.fixture
def expander(tmp_path):
    """Lays out `base` and `cand` without their traces, which only this expander can give."""
    by_size = {}
    for arm, source in (("base", BASE), ("cand", CAND)):
        for game in sorted(source.iterdir())[:GAMES]:
            (copy(game, Path(arm, game.name)) / "trace-24.jsonl.zst").unlink()
            by_size[(game / "replay.z").stat().st_size] = str(game / "trace-24.jsonl.zst")
    Path("design.json").write_text(json.dumps(DESIGN))
    assert len(by_size) == 2 * GAMES
    lookup = f"{by_size}[replay.stat().st_size]"
    return stand_in(tmp_path / "x", f"say(unzstd({lookup}))")


def prefer(expander):
    Path("user_preferences.md").write_text(f'```toml\nexpander = "{expander}"\n```\n')


def calls(expander):
    return len(Path(f"{expander}.calls").read_text().splitlines())


@pytest.mark.parametrize("name", COMMANDS)
def test_without_one_the_answer_names_the_fix(expander, name):
    said = cli(*COMMANDS[name], code=1 if name == "check" else 2).output
    assert "ready_share is measured from events, and these games gave none" in said
    assert "--expand-replay" in said


@pytest.mark.slow
def test_the_preferred_one_serves_a_comparison_a_plan_and_an_experiment(expander):
    prefer(expander)
    compared, planned, checked = (cli_json(*command) for command in COMMANDS.values())
    assert compared["preferences"] == planned["preferences"] == {"expander": str(expander)}
    assert (planned["noise"]["episodes"], checked["holds"]) == (GAMES, True)
    cli("experiment", "approve", "design.json", "--by", "Robin", "--words", "Yes.")
    assert cli_json("experiment", "run", "design.json")["diff"] == pytest.approx(-compared["deltas"][0]["diff"])
    assert calls(expander) == 2 * GAMES  # both arms once, whichever command asks


def test_what_was_expanded_is_not_expanded_again_in_passing_and_what_was_not_is_said(expander):
    held_back = Path("cand/ab_cand-001").rename("later")
    cli("build", "cand", "--expand-replay", expander, "--snapshot-every", 24, "--workers", 1)
    held_back.rename("cand/ab_cand-001")
    lacking = cli_json("ab", "plan", "--episodes", "cand", "--target", "idle_share", "--lift", 0.1, "--sd", 0.1)
    assert lacking["cautions"] == [f"Behaviour metrics leave out 1 of {GAMES} games: 1 built without events."]
    assert cli_json(*COMMANDS["plan"], "--expand-replay", expander)["cautions"] == []
    assert calls(expander) == GAMES


@pytest.mark.parametrize("target", ["ready_share", "mine.sql"])
@pytest.mark.slow
def test_a_run_that_cannot_measure_its_target_buys_one_wave_and_carries_on_with_an_expander(expander, serve, target):
    Path("mine.sql").write_text("SELECT episode_id, slot, 1 + x % 2 AS numerator, 1 AS denominator FROM states")
    sandbox = serve(Path("base"), Path("cand"), pace=0.2)
    run = ("ab", "run", *SAMPLE_AB, "--target", target, "-n", 4, "--wave", 2, "--interval", 0.2)
    assert "No expander is set" in cli(*run, "--dry-run").stdout
    paused = cli(*run, code=1).stdout
    assert "was not measured in enough of these games" in paused
    assert "with a working --expand-replay carries on" in paused
    assert [batch.body["num_episodes"] for batch in sandbox.state.batches.values()] == [2, 2]
    done = cli_json(*run, "--expand-replay", expander)
    assert (done["stopped"], done["deltas"][0]["n_base"], done["deltas"][0]["n_cand"]) == ("size", 4, 4)


def test_an_experiment_is_not_judged_while_a_guard_cannot_be_measured(expander, serve):
    serve(Path("base"), Path("cand"))
    run = {"kind": "run", "baseline": "rookie:v1", "policy": "rookie:v2", "league": "Crewrift", "num": 20}
    measure = DESIGN["measure"] | {"metric": "kills", "sd": 0.1}
    edit(Path("design.json"), instrument=run, measure=measure, guards=["ready_share"])
    cli("experiment", "approve", "design.json", "--by", "Robin", "--words", "Yes.")
    assert "--expand-replay" in cli("experiment", "run", "design.json", "--interval", 0.2, code=1).stderr
    assert [record["result"] for record in cli_json("experiment", "list")["experiments"]] == [None]


def test_the_viewer_finds_what_was_built_and_a_given_warehouse_is_only_read(expander):
    cli("build", "base/ab_base-001", "--expand-replay", expander, "--out", "w")
    for command in (("view", "base/ab_base-001"), COMMANDS["compare"]):
        assert "read as it is" in error_of(*command, "--warehouse", "w", "--expand-replay", expander, code=2)
    Path("one").mkdir()
    Path("base/ab_base-001").rename("one/game")
    cli("build", "one", "--expand-replay", expander)
    assert Path(cli_json("view", "one/game")["page"]).exists()
    assert calls(expander) == 1


def test_a_refit_takes_the_preferred_one_unless_its_config_names_another(expander):
    prefer(expander)
    expand = ("refit", "expand", "--episodes", "base/ab_base-001")
    assert "--no-preferences" in cli(*expand, "--no-preferences").stdout.partition("Next:")[2]
    assert (cli_json(*expand)["preferences"], calls(expander)) == ({"expander": str(expander)}, 1)
    prefer("nowhere")
    assert "nowhere does not exist" in error_of(*expand, code=2)
    Path("refit.toml").write_text(f'expander = "{expander}"')
    assert "preferences" not in cli_json(*expand)


def test_a_new_file_beside_a_replay_never_costs_what_the_expander_made(expander):
    game = Path("base/ab_base-001")
    cli("build", game, "--expand-replay", expander)
    (game / "policy_agent_0.log").write_text('{"tick": 1, "event": "hunt"}')
    assert Path(cli_json("view", game)["page"]).exists()
    assert cli_json("build", game)["built"] == 0
    assert cli_json("build", game, "--expand-replay", expander)["built"] == 1
