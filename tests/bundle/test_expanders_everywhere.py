"""Hosted Crewrift games come with no trace, so every command that measures behaviour has to reach the expander."""

import json
from pathlib import Path

import pytest

from coworld_bundle.sample import SAMPLE_AB
from support import BASE, CAND, cli, cli_json, copy, error_of, stand_in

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
    return stand_in(tmp_path / "x", f"import pyarrow; say(pyarrow.input_stream({lookup}).read())")


def prefer(expander):
    Path("user_preferences.md").write_text(f'```toml\nexpander = "{expander}"\n```\n')


def calls(expander):
    return len(Path(f"{expander}.calls").read_text().splitlines())


@pytest.mark.parametrize("name", COMMANDS)
def test_without_one_the_answer_names_the_fix(expander, name):
    said = cli(*COMMANDS[name], code=1 if name == "check" else 2).output
    assert "ready_share is measured from events, and these games gave none" in said
    assert "--expand-replay" in said


def test_the_preferred_one_serves_a_comparison_a_plan_and_an_experiment(expander):
    prefer(expander)
    compared, planned, checked = (cli_json(*command) for command in COMMANDS.values())
    assert compared["preferences"] == planned["preferences"] == {"expander": str(expander)}
    assert (planned["noise"]["episodes"], checked["holds"]) == (GAMES, True)
    cli("experiment", "approve", "design.json", "--by", "Robin", "--words", "Yes.")
    assert cli_json("experiment", "run", "design.json")["diff"] == pytest.approx(-compared["deltas"][0]["diff"])
    assert calls(expander) == 3 * GAMES  # both arms once, and the plan's own folder


def test_what_was_expanded_is_not_expanded_again_in_passing_and_what_was_not_is_said(expander):
    held_back = Path("cand/ab_cand-001").rename("later")
    cli("build", "cand", "--expand-replay", expander, "--snapshot-every", 24, "--workers", 1)
    held_back.rename("cand/ab_cand-001")
    lacking = cli_json("ab", "plan", "--episodes", "cand", "--target", "idle_share", "--lift", 0.1, "--sd", 0.1)
    assert lacking["cautions"] == [f"Behaviour metrics leave out 1 of {GAMES} games: 1 built without events."]
    assert cli_json(*COMMANDS["plan"], "--expand-replay", expander)["cautions"] == []
    assert calls(expander) == GAMES


def test_a_run_that_cannot_measure_its_target_stops_buying_and_carries_on_with_an_expander(expander, serve):
    sandbox = serve(Path("base"), Path("cand"))
    run = ("ab", "run", *SAMPLE_AB, *SLOW, "-n", GAMES, "--wave", 2, "--interval", 0.2)
    paused = cli_json(*run, code=1)
    assert paused["stopped"] == "no events"
    assert sum(batch.body["num_episodes"] for batch in sandbox.state.batches.values()) <= 8
    done = cli_json(*run, "--expand-replay", expander)
    assert (done["stopped"], done["episodes"]["candidate"]["usable"]) == ("size", GAMES)
    assert done["deltas"][0]["cand"] < done["deltas"][0]["base"]


def test_a_refit_takes_the_preferred_one_unless_its_config_names_another(expander):
    prefer(expander)
    expand = ("refit", "expand", "--episodes", "base/ab_base-001")
    assert "--no-preferences" in cli(*expand, "--no-preferences").stdout.partition("Next:")[2]
    assert (cli_json(*expand)["preferences"], calls(expander)) == ({"expander": str(expander)}, 1)
    prefer("nowhere")
    assert "nowhere does not exist" in error_of(*expand, code=2)
    Path("refit.toml").write_text(f'expander = "{expander}"')
    assert "preferences" not in cli_json(*expand)
