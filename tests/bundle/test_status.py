"""The journal and `status`, as someone meets them who has no memory of yesterday."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import status_cost
from coworld_bundle.sandbox import routes
from coworld_shared.best import submit_command
from support import (
    SAMPLE,
    cli,
    cli_json,
    contents,
    error_of,
    load,
    more_is_better,
    request_body,
    require_program,
    write_duels,
    write_episode,
)

RUN = ("ab", "run", "--league=Duel", "-n20", "--interval=0.05")
JOURNAL = Path("coworld-lab/journal")
WINS = {"v1": [1, 0, 0, 0, 0], "v2": [1], "v3": [1], "v4": [1, 0]}


@pytest.fixture
def league(serve, hosted, tmp_path):
    def start(rehearsal=False, **switches):
        for version, wins in WINS.items():
            for index in range(45):
                won = wins[index % len(wins)]
                results = {"scores": [won, 1 - won], "winner": 1 - won, "gold": [index % 2 + 9 * (version == "v4"), 1]}
                write_episode(tmp_path / "games" / version, index, [f"p:{version}", "rival:v1"], results)
        return (serve if rehearsal else hosted)(tmp_path / "games", **switches)

    return start


def ab(baseline, candidate, *flags, **code):
    return cli(*RUN, f"--baseline=p:{baseline}", f"--candidate=p:{candidate}", *flags, **code).stdout


def clone():
    shutil.rmtree(".git/coworld-skills", ignore_errors=True)
    """Only what git would carry."""
    shutil.rmtree(".coworld-skills")


def follow(text, label):
    """Run the command that a line of the text offers."""
    line = next(line for line in text.splitlines() if label in line)
    return cli(*shlex.split(line.partition("coworld-skills ")[2]), *["--interval=0.05"] * (label == "Resume"))


def test_a_clone_knows_the_verdict_the_cost_the_finding_and_the_best_version(league):
    sandbox = league(faults={"high-quote": 1})
    subprocess.run(
        "git init -q && git -c user.name=a -c user.email=a@b.c commit -qm x --allow-empty", shell=True, check=True
    )
    said = ab("v1", "v2", "--out=run")
    league_id = sandbox.state.catalogue.worlds[0].league["id"]
    assert f"coworld submit p:v2 --league {league_id} --server {sandbox.url}" in said
    Path("finding.md").write_text(f"It hunts at once; see {Path.cwd()}/notes.md, token=hush-hush-1")
    cli("ab", "report", "run/comparison.json", "--finding=finding.md")
    before = contents(JOURNAL)
    ab("v1", "v2", "--out=run")
    cli("status")
    assert contents(JOURNAL) == before
    assert not [text for text in before.values() if b"hush" in text or bytes(Path.cwd()) in text]
    clone()
    shutil.rmtree("run")
    status = cli_json("status")
    (entry,) = status["entries"]
    assert status["best"] == {"Duel": "p:v2"}
    assert (entry["kind"], entry["verdict"], entry["rehearsal"]) == ("ab", "improved", False)
    assert (entry["credits"], entry["games"]) == (pytest.approx(1000 - sandbox.state.balance), 40)
    assert set(entry["requests"]) == set(sandbox.state.batches)
    assert entry["commit"] == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True)[:12]
    text = cli("status").stdout
    assert "Best in Duel: p:v2, since it beat p:v1" in text
    assert "Finding: It hunts at once; see notes.md" in text
    assert "ask the human whether to submit p:v2" in text
    assert ab("v1", "v2", "--dry-run").startswith("Already answered on")


def test_only_a_real_result_that_beats_the_best_moves_it_or_the_humans_word(league):
    league()
    cli("status", "best", "p:v4", "--league=duel")
    ab("v1", "v2")
    assert cli_json("status")["best"] == {"Duel": "p:v4"}
    more_is_better("gold")
    ab("v4", "v3", "--guard=gold")
    more_is_better()
    assert cli_json("status")["best"] == {"Duel": "p:v4"}
    ab("v4", "v3", "--out=again")
    assert cli_json("status")["best"] == {"Duel": "p:v3"}
    cli("status", "best", "P:V1")
    assert cli_json("status")["best"] == {"Duel": "p:v1"}


def test_a_rehearsal_never_moves_it_and_its_credits_are_apart(league):
    league(rehearsal=True)
    assert "coworld submit" not in ab("v1", "v2")
    status = cli_json("status")
    assert (status["best"], status["spent"]) == ({}, {"credits": 0, "last_week": 0, "rehearsal": 40})
    assert "on the real platform" in status["next"]


def test_the_baseline_defaults_to_the_best_and_a_rerun_keeps_its_own(league):
    sandbox = league()
    assert "status best" in error_of(*RUN, "--candidate=p:v2", code=2)
    cli("status", "best", "p:v1")
    assert "The baseline is p:v1, the best version in Duel" in cli(*RUN, "--candidate=p:v2").stdout
    assert cli_json(*RUN, "--candidate=p:v2")["baseline"] == "p:v1"
    assert sandbox.state.balance == 1000 - 40
    assert cli_json(*RUN, "--candidate=p:v3", "--dry-run")["baseline"] == "p:v2"
    assert cli_json("request", "compose", "ab", "--candidate=p:v3", "--league=Duel")[0]["title"].endswith("p:v2")
    clone()
    assert "cannot be the candidate too" in error_of(*RUN, "--candidate=p:v2", code=2)


def test_what_is_unfinished_comes_with_a_command_that_resumes_it_into_the_same_entry(league):
    sandbox = league()
    Path("user_preferences.md").write_text("```toml\nprivate = true\n```")
    ab("v1", "v2", "--budget=24", "--set", 'map="big one"', "--guard=score", "--target=score", "--clip", -1, 1)
    Path("user_preferences.md").write_text("```toml\nepisodes = 7\n```")
    text = cli("status").stdout
    assert "24 credits so far; paused at its budget" in text
    assert follow(text, "Resume").stdout.startswith("IMPROVED")
    (entry,) = cli_json("status")["entries"]
    assert (entry["finished"], entry["credits"], sandbox.state.balance) == (True, 40, 960)


@pytest.mark.parametrize("in_a_clone", [False, True])
def test_and_with_one_that_cancels_it(league, in_a_clone):
    sandbox = league(pace=3600)
    ab("v1", "v2", "--deadline=0", code=1)
    if in_a_clone:
        clone()
    follow(cli("status").stdout, "Cancel")
    assert all(batch.cancelled for batch in sandbox.state.batches.values())
    assert cli_json("status")["unfinished"] == []


@pytest.mark.parametrize("in_a_clone", [False, True])
def test_an_order_is_counted_once_and_at_its_charge_when_that_is_known(serve, in_a_clone):
    sandbox = serve(pace=3600, faults={"high-quote": 1})
    for name, version in (("a", "v1"), ("b", "v2")):
        Path(f"{name}.json").write_text(json.dumps(request_body(f"rookie:{version}", episodes=5)))
    cli("request", "create", "a.json")
    cli("request", "create", "a.json", "b.json")
    status = cli_json("status")
    assert ([entry["credits"] for entry in status["entries"]], len(status["unfinished"])) == ([5, 5], 2)
    for play in sandbox.state.all_plays():
        play.starts = play.ends = 0
    if in_a_clone:
        clone()
    status = cli_json("status")
    assert ([entry["credits"] for entry in status["entries"]], status["unfinished"]) == ([1, 1], [])


def test_our_standing_and_what_has_changed_since_our_evidence(league, monkeypatch):
    sandbox = league()
    ab("v1", "v2")
    assert "Duel now: rank 1 of 2, rating 999. p:v1 is champion." in cli("status").stdout
    (world,) = sandbox.state.catalogue.worlds
    ours, rival = world.champions
    world.champions[:] = [rival | {"version": 9}, ours]
    world.coworld["version"] = "2"
    newest = {"id": sandbox.state.catalogue.versions["p:v2"]["policy_version_id"], "version": 2, "name": "p"}
    place = next(n for n, (_, _, handler) in enumerate(routes.ROUTES) if handler is routes.memberships)

    def with_a_newcomer(call):
        rows = routes.memberships(call)
        return [*rows, rows[-1] | {"policy_version": newest, "status": "qualifying", "is_champion": False}]

    monkeypatch.setattr(
        "coworld_bundle.sandbox.server.ROUTES", [(*routes.ROUTES[place][:2], with_a_newcomer), *routes.ROUTES]
    )
    text = cli("status", "--out=status.html").stdout
    assert "rank 2 of 2, rating 998; was rank 1 at 999 on" in text
    assert "p:v2 is qualifying and p:v1 is champion" in text
    assert "The game is at version 2" in text
    assert "it never met rival:v9" in text
    assert "<polyline" in Path("status.html").read_text()


@pytest.mark.parametrize("server", ["", "https://platform.invalid"])
def test_offline_it_says_what_it_could_not_check(server, monkeypatch, dead_server):
    monkeypatch.setenv("COGAMES_API_URL", server or dead_server)
    assert "Not checked: rank, submissions" in cli("status").stdout
    assert [path.name for path in Path().iterdir()] == [".git"]


def test_it_stays_short_and_can_be_searched_and_names_a_damaged_entry():
    status_cost.fill(300)
    cli("status", "note", "p:v12", "Tries <b>the", "vents</b>.")
    next(JOURNAL.glob("ab-7.*json")).rename(JOURNAL / "ab-7.json").write_text("<<<<<<< HEAD")
    text = cli("status", "--out=page.html").stdout
    assert len(text.splitlines()) < 20
    assert "Skipped: coworld-lab/journal/ab-7.json is damaged" in text
    assert "Credits spent: 38,870" in text
    assert "<b>the" not in Path("page.html").read_text()
    assert [entry["kind"] for entry in cli_json("status", "p:v12")["entries"]] == ["note", "ab"]
    assert len(cli_json("status", "VENTS")["entries"]) == 1


def test_a_preference_turns_it_off_and_status_still_reads_this_checkout(league):
    league()
    Path("user_preferences.md").write_text("```toml\njournal = false\n```")
    ab("v1", "v2", "--no-preferences")
    assert cli_json("status")["best"] == {"Duel": "p:v2"}
    assert "journal is off" in error_of("status", "note", "p:v1", "x", code=2)
    assert not Path("coworld-lab").exists()


def test_an_experiment_is_remembered_in_a_clone_and_a_rehearsal_is_marked(league):
    league(rehearsal=True)
    words = dict.fromkeys(("hypothesis", "mechanism", "where", "what_changes", "if_true", "decision_rule"), "v1 wins.")
    design = words | {"format": "coworld-skills/experiment", "version": 1, "if_false": "No."}
    design |= {"confounds": [{"confound": "a", "answer": "b"}], "measure": {"metric": "win_rate"}}
    design |= {"instrument": {"kind": "run", "baseline": "p:v2", "policy": "p:v1", "league": "Duel", "num": 20}}
    Path("d.json").write_text(json.dumps(design | {"predictions": {"if_true": [0.6, None], "if_false": [None, 0]}}))
    cli("experiment", "approve", "d.json", "--by=Robin", "--words=Yes.")
    cli("experiment", "run", "d.json", "--budget=24", code=1)
    assert "experiment run d.json --budget 48" in cli("status").stdout
    cli("experiment", "run", "d.json")
    assert "refuted (rehearsal)" in cli("experiment", "list").stdout
    clone()
    assert [(each["kind"], each["credits"]) for each in cli_json("status")["entries"]] == [("experiment", 40)]
    assert "Refuted:\n" in cli("status").stdout
    assert cli("experiment", "check", "d.json").stdout.startswith("note refuted_before: This was refuted on")


def test_weights_that_were_fitted_on_sandbox_games_draw_a_warning():
    Path("refit.toml").write_text('weights = "w.json"')
    for fitted_on, warnings in (({}, 0), ({"rehearsal": True}, 1)):
        Path("w.json").write_text(json.dumps({"coefficients": {}} | fitted_on))
        assert len(cli_json("status")["warnings"]) == warnings


@pytest.mark.slow
def test_a_refit_and_its_rollback_are_remembered():
    Path("refit.toml").write_text('weights = "w.json"\nmin_games = 40')
    cli("refit", "run", "--episodes", SAMPLE)
    cli("refit", "run", "--episodes", SAMPLE)
    cli("refit", "vendor", "--rollback")
    assert [entry["verdict"] for entry in cli_json("status")["entries"]] == ["rolled back", "vendored"]
    assert load(next(file for file in JOURNAL.iterdir() if b"vendored" in file.read_bytes()))["weights"] == "w.json"


def test_the_official_cli_would_take_the_command_that_we_print():
    """It is only parsed."""
    require_program("coworld", "run `./run --group sdk pytest`")
    words = shlex.split(submit_command("my bot:v2", "league_1", "http://127.0.0.1:9"))
    parse = (
        "import json, sys, typer, coworld.cli; command = typer.main.get_command(coworld.cli.app).commands[sys.argv[1]];"
        "print(json.dumps(command.make_context('x', sys.argv[2:]).params, default=str))"
    )
    parsed = json.loads(subprocess.check_output([sys.executable, "-c", parse, *words[1:]]))
    assert (parsed["policy"], parsed["league"], parsed["server"]) == ("my bot:v2", "league_1", "http://127.0.0.1:9")


def test_the_next_step_after_a_rehearsal_keeps_its_terms(league):
    league(rehearsal=True)
    terms = ["--lift", "0.5", "--guard", "score", "--until-decided", "--budget", "80"]
    cli("ab", "run", "--league=Duel", "--baseline=p:v1", "--candidate=p:v2", "--interval=0.05", *terms)
    status = cli("status").stdout
    assert " ".join(terms) in status
    assert "The guard score held (+" in cli("status", "p:v2").stdout


def test_the_humans_word_holds_before_any_league_is_known_and_for_a_new_name(league):
    league()
    cli("status", "best", "p:v4")
    ab("v1", "v2")
    assert list(cli_json("status")["best"].values()) == ["p:v4"]
    cli("status", "best", "fresh:v1")
    assert cli_json("status")["best"]["Duel"] == "fresh:v1"


def test_with_the_journal_off_a_run_asks_for_its_baseline(league):
    league()
    Path("user_preferences.md").write_text("```toml\njournal = false\n```")
    assert "The journal is off" in error_of(*RUN, "--candidate=p:v2", code=2)


def test_the_command_that_resumes_a_run_repeats_how_it_was_asked_for(serve):
    serve(write_duels(Path("old"), "p:v1", [1, 0] * 15), write_duels(Path("new"), "q:v1", [0, 1] * 15))
    flags = ("--opponent=rival:v1", "--no-futility", "--wave=5", "--budget=20")
    cli(*RUN, "--baseline=p:v1", "--candidate=q", *flags)
    status = cli("status").stdout
    assert "--wave 5 --no-futility" in status
    assert "20 and 20 games" in follow(status, "Resume").stdout


def test_a_clone_can_cancel_every_request_of_a_race(league):
    sandbox = league(pace=60)
    race = [f"--candidate=p:v{number}" for number in (2, 3, 4)]
    cli("ab", "run", "--league=Duel", "--baseline=p:v1", *race, "--lift=40%", "--budget=900", "--deadline=0", code=1)
    clone()
    follow(cli("status").stdout, "Cancel")
    assert [batch.cancelled for batch in sandbox.state.batches.values()] == [True] * 5
