import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import BASE, SAMPLE, cli, cli_json, contents, copy, edit, error_of, load, spawn

WEIGHTS = Path("player/weights.json")
OLD = json.dumps({"schema": "crewborg-suspicion-weights/v1", "coefficients": {"witnessed_kills": 1.0}}).encode()
WAITS = "until test -e go.done; do sleep 0.05; done"
LOADS_NEW = f"{sys.executable} player/check.py"


@pytest.fixture(scope="session")
def fitted(tmp_path_factory, sample_refit):
    work = shutil.copytree(sample_refit, tmp_path_factory.mktemp("refit") / "work")
    for stage in ("dataset", "fit"):
        cli("refit", stage, "--episodes", SAMPLE, "--out", work, "--no-preferences")
    return work


@pytest.fixture
def player(fitted):
    """A repository with a weak champion and a fitted candidate. Call it to write the config."""
    subprocess.run(["git", "init", "-q"], check=True)
    shutil.copytree(fitted, ".coworld-skills/refit/refit")
    Path(".gitignore").write_text(".coworld-skills/\n*.done\n")
    WEIGHTS.parent.mkdir()
    WEIGHTS.write_bytes(OLD)
    Path("player/check.py").write_text(
        "import json, pathlib\n"
        "assert 'cv_auc' in json.loads(pathlib.Path(__file__).resolve().with_name('weights.json').read_text())\n"
    )

    def configure(more="", **keys):
        keys = {"weights": str(WEIGHTS), "episodes": str(SAMPLE), "min_games": 40} | keys
        Path("refit.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()) + more)

    configure()
    return configure


def logged(name, then="true"):
    return f"echo {name} >> steps.done; {then}"


def steps():
    return Path("steps.done").read_text().split() if Path("steps.done").exists() else []


def test_a_passing_candidate_is_tested_swapped_in_shipped_once_and_can_be_rolled_back(player):
    WEIGHTS.chmod(0o640)
    player(
        test=LOADS_NEW,
        smoke='grep -q cv_auc "$REFIT_WEIGHTS"',
        build=logged("build", LOADS_NEW),
        upload=logged("upload"),
    )
    assert cli_json("refit", "run", "--dry-run")["status"] == "passed"
    assert (WEIGHTS.read_bytes(), steps()) == (OLD, [])
    result = cli_json("refit", "run")
    assert {gate["state"] for gate in result["gates"]} == {"passed"}
    assert result["gates"][2]["detail"].startswith("Better, beyond chance")
    assert (result["status"], steps()) == ("vendored", ["build", "upload"])
    assert (WEIGHTS.read_bytes(), WEIGHTS.stat().st_mode & 0o777) == (Path(result["candidate"]).read_bytes(), 0o640)
    assert (cli_json("refit", "run")["status"], steps()) == ("current", ["build", "upload"])
    cli("refit", "vendor", "--rollback", "--dry-run")
    assert WEIGHTS.read_bytes() != OLD
    cli("refit", "vendor", "--rollback")
    assert WEIGHTS.read_bytes() == OLD
    assert "nothing to roll back" in error_of("refit", "vendor", "--rollback", code=2)


@pytest.mark.parametrize(
    ("gate", "keys", "champion", "words"),
    [
        ("games", {"min_games": 500}, {}, "48 games; `min_games` is 500"),
        ("auc", {"min_auc": 0.99}, {}, "`min_auc` is 0.99"),
        ("champion", {"champion_margin": -0.9}, {}, "Not better by"),
        ("champion", {}, {"coefficients": ["oops"]}, "is not a weights file"),
        ("champion", {}, {"coefficients": {"renamed": 5}}, "most of its weight is on renamed"),
        ("constants", {}, {"sample_unit_ticks": 12}, "samples every 12 ticks"),
        ("constants", {}, {"schema": "other/v2"}, "has the schema other/v2"),
        ("constants", {"more": "constants = { killRange = 30 }"}, {}, "is 30, but it is 20 in 48 of the games"),
        ("constants", {"more": "constants = { kil_range = 20 }"}, {}, "No game's config has `kil_range`"),
        ("test", {"test": "echo broken > player/weights.json; echo oh no; exit 3"}, {}, "exited with 3: oh no"),
        ("smoke", {"test": LOADS_NEW, "smoke": "sleep 60", "timeout": 1}, {}, "ran for over 1 s"),
    ],
)
def test_a_failed_gate_is_named_and_nothing_is_touched(player, gate, keys, champion, words):
    player(build=logged("build"), **keys)
    edit(WEIGHTS, **champion)
    before = contents(Path("player"))
    result = cli("refit", "run" if "more" in keys else "vendor", code=1)
    assert result.stdout.startswith(f"Stopped at the {gate} gate.")
    assert words in result.stdout
    assert (contents(Path("player")), steps()) == (before, [])


def test_a_better_champion_keeps_its_place(player):
    best = load(Path(".coworld-skills/refit/refit/candidate.json"))  # it has seen the held-out games
    WEIGHTS.write_text(json.dumps(best | {"intercept": best["intercept"] + 1e-6}))
    result = cli_json("refit", "vendor", code=1)
    assert result["failed_gates"] == ["champion"]
    assert result["evaluation"]["champion"]["gap"]["log_loss"]["value"] > 0
    assert "may have been fitted to the held-out games" in " ".join(result["cautions"])


def test_only_games_that_the_champion_never_saw_are_held_out(player, tmp_path, monkeypatch):
    monkeypatch.setattr("coworld_refit.evaluation.FEWEST_UNSEEN_GAMES", 4)
    edit(WEIGHTS, newest_game="2026-12-01T00:00:20+00:00")  # each arm has three later games
    evaluation = cli_json("refit", "eval")["evaluation"]
    assert (evaluation["held_out_games"], evaluation["champion"]["unseen"]) == (6, True)


def test_a_test_that_reads_the_champion_instead_of_the_candidate_fails(player):
    Path("clock").write_text("x")
    os.utime("clock", (0, 0))
    Path("clock").read_text()
    if not Path("clock").stat().st_atime:
        pytest.skip("this file system keeps no access times")
    player(test="true", smoke=f"cat {WEIGHTS.absolute()}")
    *_, test, smoke = cli_json("refit", "vendor", code=1)["gates"]
    assert (test["state"], "opened no weights file" in test["detail"]) == ("passed", True)
    assert (smoke["state"], "read the champion's file" in smoke["detail"]) == ("failed", True)


def test_git_in_a_test_command_stays_inside_the_copy(player):
    player(test=f'cd "$(git rev-parse --show-toplevel)" && {LOADS_NEW} && git clean -fdxq')
    cli("refit", "vendor", "--dry-run")
    assert WEIGHTS.read_bytes() == OLD


def test_a_work_folder_is_never_somebody_elses_and_never_holds_the_champion():
    Path("exp/trial").mkdir(parents=True)
    assert "has trial, which no refit made" in error_of("refit", "run", "-o", "exp", code=2)
    assert "the refit's own files" in error_of("refit", "run", "-o", ".", "--weights", "candidate.json", code=2)


def test_vendor_refuses_a_fit_of_other_games(player):
    assert "made from other games" in error_of("refit", "vendor", "--episodes", BASE, code=2)


def test_a_link_is_followed_and_the_trial_still_sees_the_candidate(player):
    WEIGHTS.rename("real.json")
    WEIGHTS.symlink_to(Path("real.json").absolute())
    player(test=LOADS_NEW)
    cli("refit", "vendor")
    assert WEIGHTS.is_symlink()
    assert "cv_auc" in load(Path("real.json"))


def test_a_champion_that_is_edited_during_the_gates_is_left_alone(player):
    player(test='echo " " >> "$REFIT_HOME/player/weights.json"')
    assert "changed while the gates ran" in error_of("refit", "vendor", code=1)
    assert WEIGHTS.read_bytes() == OLD + b" \n"


def test_a_failed_build_puts_the_champion_back_and_a_failed_submit_resumes(player):
    player(build=logged("build", f"echo >> {WEIGHTS}; false"), upload=logged("upload"))
    assert "The build command failed; weights.json is back as it was." in cli("refit", "vendor", code=1).stdout
    assert (WEIGHTS.read_bytes(), steps()) == (OLD, ["build"])
    player(upload=logged("upload"), submit=logged("submit", "test -e open.done"))
    assert cli_json("refit", "vendor", code=1)["shipped"]["restored"] is False
    Path("open.done").touch()
    cli("refit", "vendor", "--shuffle-labels", code=2)  # a control has no dataset yet, and finishes nothing
    assert steps() == ["build", "upload", "submit"]
    cli("refit", "vendor")
    assert steps() == ["build", "upload", "submit", "submit"]


def killed_during(step, how):
    process = spawn("refit", "vendor")
    while step not in steps():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    process.send_signal(how)
    process.wait()
    Path("go.done").touch()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.slow
def test_a_kill_during_the_gates_leaves_the_champion_and_the_rerun_finishes(player, how):
    player(test='cd "$REFIT_HOME"; ' + logged("test", WAITS))
    before = contents(Path("player"))
    killed_during("test", how)
    assert contents(Path("player")) == before
    assert cli_json("refit", "vendor")["status"] == "vendored"


@pytest.mark.parametrize(("how", "uploads"), [(signal.SIGKILL, 1), (signal.SIGHUP, 2)])
@pytest.mark.slow
def test_a_kill_after_the_swap_is_finished_first_and_an_upload_that_outlives_it_is_not_repeated(player, how, uploads):
    commands = {"build": logged("build", f"echo >> {WEIGHTS}"), "submit": logged("submit")}
    player(upload=logged("upload", f"{WAITS}; sleep 2"), **commands)
    killed_during("upload", how)
    player(upload=logged("upload"), min_games=500, **commands)  # tonight's refit fails, whatever became of the last
    cli("refit", "vendor", code=1)
    assert steps() == ["build", *["upload"] * uploads, "submit"]
    cli("refit", "vendor", "--rollback")
    assert WEIGHTS.read_bytes() == OLD


def test_an_interrupted_build_puts_the_champion_back(player):
    player(build=logged("build", WAITS))
    killed_during("build", signal.SIGTERM)
    assert WEIGHTS.read_bytes() == OLD


def test_a_swap_that_dies_half_written_leaves_the_champion(player, monkeypatch):
    def dies(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copymode", dies)
        cli("refit", "vendor", code=1)
    assert contents(Path("player")).keys() == {"weights.json", "check.py"}
    assert WEIGHTS.read_bytes() == OLD
    assert cli_json("refit", "vendor")["status"] == "vendored"


def test_scraping_goes_newest_round_first_and_only_appends(serve):
    sandbox = serve()
    Path("refit.toml").write_text('league = "Crewrift"\nscrape_games = 1')
    first = cli_json("refit", "scrape")
    assert (first["rounds"], first["episodes"], first["older_rounds"]) == (1, 24, 1)
    ledger = Path(".coworld-skills/refit/refit/scrape.json")
    assert [entry["number"] for entry in load(ledger)["rounds"].values()] == [2]
    had = contents(ledger.with_name("episodes"))
    Path("refit.toml").write_text('league = "Crewrift"')
    assert cli_json("refit", "scrape")["new_rounds"] == 1
    assert had.items() < contents(ledger.with_name("episodes")).items()
    calls = sandbox.state.calls.total()
    result = cli_json("refit", "run", code=1)
    assert (result["games"], result["failed_gates"]) == (48, ["games"])
    assert load(Path(result["candidate"]))["rehearsal"] is True
    assert sandbox.state.calls.total() - calls == 3, "the leagues, the divisions and the rounds"


def test_scraping_keeps_dead_games_and_asks_again_for_a_round_with_gaps(serve, tmp_path):
    games = copy(BASE, tmp_path / "league")
    edit(games / "ab_base-001" / "results.json", connect_timeout=[1] + [0] * 7)
    serve(games, faults={"late-files": 1})
    Path("refit.toml").write_text('league = "Crewrift"')
    assert cli_json("refit", "scrape", code=1)["missing"] > 0
    assert cli_json("refit", "scrape")["missing"] == 0
    assert cli_json("refit", "expand")["episodes"] == {
        "requested": 24,
        "found": 24,
        "usable": 23,
        "excluded": {"connect_timeout": 1},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('weights = "w.json"\nmin_game = 3', "Line 2: min_game is not a known key. Did you mean min_games?"),
        ('min_auc = "high"', "Line 1: min_auc: 'high' is not of type 'number'"),
        ('[constants]\nkill_range = 20\ntest = "pytest"', "test came after [constants]"),
        ("\nweights = w.json", "line 2"),
        ('since = "01/02/2026"', "Write it like 2026-10-01"),
        ('weights = "nowhere/w.json"', "is in a folder that does not exist"),
        ('episodes = "~nobody-at-all/games"', "does not exist"),
        ("", "Say which games to learn from"),
    ],
)
def test_a_bad_config_names_its_fault(text, message):
    Path("refit.toml").write_text(text)
    assert message in error_of("refit", "run", code=2)


def test_the_page_has_every_part_and_keeps_text_as_text(player):
    player(test="echo '<script>x</script>'; false")
    page = Path(cli_json("refit", "vendor", code=1)["report"]).read_text()
    for part in ("Against the champion", "better than skipping", "come true", "more games help", "keep its direction"):
        assert part in page
    assert "&lt;script&gt;x" in page
    assert "<script" not in page


def test_json_has_every_caution_that_the_text_has(player):
    printed = [line for line in cli("refit", "eval").stdout.splitlines() if line.startswith("Caution: ")]
    assert "live accuracy is unchecked" in printed[-1]
    assert [f"Caution: {caution}" for caution in cli_json("refit", "eval")["cautions"]] == printed
