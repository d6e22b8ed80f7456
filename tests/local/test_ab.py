"""`ab run --local`."""

import shlex
from collections import Counter
from pathlib import Path

import pytest

from support import cli, cli_json, commands, error_of, spawn
from toy_game import noted, replace_in, rows_in, seatings_in, seeds_in, wait_until, write_toy

PAIR = ["ab", "run", "--local", "--baseline", "old", "--candidate", "new", "--out", "run"]
RUN = [*PAIR, "--seed", 1]
OPEN = ["--until-decided", "--lift", "20%"]


def blocks(answer):
    return {concern["code"]: concern["blocks"] for concern in answer["concerns"]}


def test_a_gain_is_only_a_screen_and_ends_with_the_way_to_hosted_games():
    write_toy(**{"old:v1": {}, "new:v2": {"SKILL": 0.6}})
    command = [{"old": "old:v1", "new": "new:v2"}.get(word, word) for word in [*RUN, *OPEN]]
    answer = cli_json(*command)
    assert (answer["verdict"], answer["submit_with"]) == ("improved", None)
    assert blocks(answer)["local_games"] == "best"
    said = cli(*command).stdout
    assert "screen" in said.splitlines()[0]
    assert "coworld submit" not in said + Path("run/report.html").read_text()
    assert "coworld upload-policy IMAGE --name new\n" in said
    assert answer["confirm_with"] in said
    program, *words = shlex.split(answer["confirm_with"])
    assert (program, *words[:2]) == ("coworld-skills", "ab", "run")
    asked = commands()["ab", "run"].make_context("run", words[2:]).params
    assert (asked["is_local"], asked["baseline"], asked["until_decided"]) == (False, "old:v1", True)
    status = cli_json("status")
    assert not any(status["best"].values())
    assert [entry["verdict"] for entry in status["entries"]] == ["improved"]
    assert {entry.name for entry in Path(".coworld-skills").glob("[!.]*")} <= {"journal", "locks"}


@pytest.mark.parametrize(("skill", "verdict"), [(0.6, "improved"), (-0.6, "regressed"), (0, "inconclusive")])
def test_a_planned_run(skill, verdict):
    write_toy(new={"SKILL": skill})
    assert cli_json(*RUN, "-n", 40, "--target", "score")["verdict"] == verdict
    assert not set(seeds_in("run/baseline")) & set(seeds_in("run/candidate"))
    assert seatings_in("run/candidate")[:2] == [("new", "ann"), ("ann", "new")]


def test_an_open_run_drops_a_dud():
    write_toy(new={"SKILL": -0.1})
    assert cli_json(*RUN, *OPEN)["state"] == "dropped"


def test_a_race_goes_on_without_a_candidate_that_always_crashes():
    write_toy(broken={"FAULT": "crash"}, dud={})
    answer = cli_json(*RUN, "--candidate", "broken", "--candidate", "dud", "--lift", "20%")
    assert answer["winner"] == "new"
    assert [each["candidate"] for each in answer["candidates"] if each["verdict"] == "improved"] == ["new"]


def test_a_candidate_that_always_crashes_stops_the_run():
    write_toy(new={"FAULT": "crash"})
    assert "new stopped playing" in error_of(*RUN, code=1)


def test_one_early_failure_does_not_stop_a_run_in_small_waves():
    write_toy(ann={"FAULT": "crash", "EVERY": 50})
    answer = cli_json(*PAIR, "--paired", 50, "--wave", 1, "-n", 6)
    assert answer["episodes"]["baseline"]["excluded"] == {"player_error": 1}


def test_a_guard_that_fails_leaves_no_upload_to_do_and_stays_with_the_run():
    write_toy(new={"SKILL": 0.6, "NOISE": -1})
    Path("coworld-lab/games/dice").mkdir(parents=True)
    Path("coworld-lab/games/dice/game.toml").write_text('[metrics.noise]\nbetter = "higher"\n')
    answer = cli_json(*RUN, "-n", 40, "--guard", "noise")
    assert [(guard["metric"], guard["passed"]) for guard in answer["guards"]] == [("noise", False)]
    assert cli_json(*RUN, "-n", 40)["guards"] == answer["guards"]
    assert "upload-policy" not in cli(*RUN, "-n", 40).stdout


@pytest.mark.parametrize(("flags", "kept"), [([], 2), (["--guard", "ops_fail_rate"], 6)])
def test_every_game_keeps_its_logs_if_the_answer_is_read_from_them(monkeypatch, flags, kept):
    monkeypatch.setattr("coworld_ab.local.run.KEPT", 2)
    write_toy(new={})
    answer = cli_json(*RUN, "-n", 6, "--no-futility", *flags)
    assert len(list(Path("run/candidate").glob("*/logs"))) == kept
    assert ("files_discarded" in blocks(answer)) == (kept == 2)


def test_two_spellings_of_the_same_player_are_not_two_arms():
    write_toy(**{"mine:v2": {}})
    assert "Both arms are mine:v2" in error_of(*RUN[:3], "--baseline", "mine", "--candidate", "mine:v2", code=2)


def test_head_to_head_mirrors_the_sides_and_seats_no_rival_at_a_table_for_two():
    write_toy(rivals=["ann", "bob"])
    said = cli(*RUN, "--head-to-head", *OPEN).stdout
    seatings = Counter(seatings_in("run/candidate"))
    assert seatings.keys() == {("new", "old"), ("old", "new")}
    assert seatings["new", "old"] == seatings["old", "new"]
    assert "IMPROVED" in said
    assert "none" not in said
    assert seatings_in("run/candidate")[:2] == [("new", "old"), ("old", "new")]


def test_paired_arms_play_the_same_seeds_in_the_same_seats():
    write_toy(rivals=["ann", "bob"])
    assert cli_json(*PAIR, "--paired", 100, "-n", 8, "--no-futility")["paired"]
    assert seeds_in("run/baseline") == seeds_in("run/candidate") == list(range(100, 108))
    assert str(seatings_in("run/baseline")).replace("old", "new") == str(seatings_in("run/candidate"))


def test_one_game_again_and_again_counts_once_and_ends_the_run():
    write_toy(ann={"DICE": "loaded", "REPLAY": "same"})
    answer = cli_json(*RUN, "-n", 40, "--target", "score")
    assert [arm["usable"] for arm in answer["episodes"].values()] == [2, 2]  # one from each seat


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--budget", 5], "cannot take --budget"),
        (["--paired", 5], "cannot take --seed"),
        (["--opponent", "old"], "both an arm and a rival"),
        (["--candidate", "OLD", "--lift", "5%"], "old"),
        (["--target", "scor"], "score"),
    ],
)
def test_what_makes_no_sense_is_refused_before_any_game(flags, words):
    write_toy()
    assert words in error_of(*RUN, *flags, code=2)
    assert not noted("game")


@pytest.mark.slow
def test_a_killed_run_resumes_and_ends_as_if_it_had_never_been_killed(tmp_path):
    write_toy()
    gate = (
        "    if len(open(os.environ['TOY_NOTES']).readlines()) == 12:\n        note(hung=0)\n        time.sleep(600)\n"
    )
    replace_in("batch.py", "    play(game)\n", f"{gate}    play(game)\n")
    command = [*RUN, "-n", 20, "--workers", 1, "--no-futility"]
    with spawn(*command) as process:
        wait_until(lambda: noted("hung"))
        process.kill()
    before = rows_in("run/candidate")
    resumed = cli_json(*command)
    assert rows_in("run/candidate")[: len(before)] == before
    assert len(noted("game")) == len(rows_in("run/candidate")) + len(rows_in("run/baseline")) + 1
    assert resumed["deltas"] == cli_json(*command, "--out", tmp_path / "whole")["deltas"]


@pytest.mark.parametrize(
    ("name", "old", "new", "changed"),
    [
        ("play.toml", "SKILL = 0.6", "SKILL = 0.7", "the player new"),
        ("play.toml", "[config]", "[config]\nsize = 2", "the config"),
        ("manifest.json", '"version": "1"', '"version": "2"', "the game and manifest.json"),
        ("batch.py", "import json", "import json ", "batch.py"),
        ("lib/helper.py", "1", "2", "lib/helper.py"),
        ("prompt.md", "1", "2", "prompt.md"),
        ("table.csv", "1", "2", "table.csv"),
        ("README.md", "1", "2", None),
        ("debug.log", "1", "2", None),
        ("teed.txt", "", "2", None),
    ],
)
def test_a_run_starts_afresh_when_a_player_or_the_game_has_changed(name, old, new, changed):
    write_toy(old={"TABLE": "table.csv"})
    Path("lib").mkdir()
    for each in ("lib/helper.py", "prompt.md", "table.csv", "README.md", "debug.log"):
        Path(each).write_text("1")
    Path("teed.txt").touch()
    cli("play", "new", "-n", 2, "--opponent", "old", "--out", "out")
    replace_in(name, old, new)
    said = cli("play", "new", "-n", 2, "--opponent", "old", "--out", "out").stderr
    assert len(noted("game")) == (4 if changed else 2)
    assert not changed or f"{changed} changed, so this starts afresh" in said


def test_no_game_of_the_earlier_player_counts_in_the_new_verdict():
    write_toy()
    assert cli_json(*RUN, "-n", 40)["verdict"] == "improved"
    replace_in("play.toml", "SKILL = 0.6", "SKILL = -0.6")
    assert cli_json(*RUN, "-n", 40)["verdict"] == "regressed"


def test_a_player_that_is_edited_during_the_run_gets_no_verdict():
    write_toy(new={"SKILL": 0.6, "FAULT": "edit"})
    Path("weights.json").write_text("0")
    answer = cli_json(*RUN, "-n", 40)
    assert blocks(answer)["changed_meanwhile"] == "verdict"
    assert (answer["verdict"], answer["winner"], answer["upload_with"]) == ("inconclusive", None, None)
