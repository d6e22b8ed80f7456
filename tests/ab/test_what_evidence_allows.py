"""Which step each kind of evidence allows: a verdict, the best version, or the command to submit."""

import json
import shlex
import shutil
import uuid
from pathlib import Path

import pytest

from coworld_shared.concerns import Concern, allows
from support import cli, cli_json, edit, error_of, load, more_is_better, write_episode

COMPARE = ("ab", "compare", "v1", "v2")
RUN = ("ab", "run", "--league=Duel", "--baseline=p:v1", "--candidate=p:v2", "--interval=0.05")
OPEN = ("--until-decided", "--lift=50%", "--budget=200")


def arm(version, wins, games=12, rival="rival:v1", folder=None, **fields):
    for index in range(games):
        won = wins[index % len(wins)]
        results = {"scores": [won, 1 - won], "winner": 1 - won, "gold": [index % 2 + 9 * (version == "v1"), 1]}
        write_episode(Path(folder or version), index, [f"p:{version}", rival], results, **fields)
    return Path(folder or version)


@pytest.fixture
def gain():
    return arm("v1", [0]), arm("v2", [1])


def blocks(result):
    return {concern["code"]: concern["blocks"] for concern in result["concerns"] if concern["blocks"]}


def best():
    return list(cli_json("status")["best"].values())


@pytest.mark.parametrize(
    ("blocked", "allowed"),
    [(None, [True] * 3), ("submission", [True, True, False]), ("best", [True, False, False]), ("verdict", [False] * 3)],
)
def test_a_concern_blocks_its_step_and_those_after_it(blocked, allowed):
    concerns = [Concern("note", ""), Concern("other", "", blocked)]
    assert [allows(step, concerns) for step in ("verdict", "best", "submission")] == allowed


def test_hosted_games_on_disk_allow_everything_with_a_note_of_what_was_not_checked(gain):
    result = cli_json(*COMPARE)
    assert (blocks(result), best()) == ({}, ["p:v2"])
    assert result["submit_with"].startswith("coworld submit p:v2")
    assert {"league_unchecked", "small_sample", "one_look"} <= {concern["code"] for concern in result["concerns"]}
    assert result["cautions"] == [concern["text"] for concern in result["concerns"]]


@pytest.mark.parametrize(("config", "code"), [(True, "local_games"), (False, "unknown_origin")])
def test_games_with_no_row_move_nothing(gain, config, code):
    for row in Path().glob("v?/*/episode.json"):
        row.unlink()
        if config:
            row.with_name("config.json").write_text("{}")
    result = cli_json(*COMPARE, "--baseline=slot 0", "--candidate=slot 0")
    assert (result["verdict"], blocks(result)) == ("improved", {code: "best", "unnamed_version": "best"})
    assert (result["submit_with"], result["confirm_with"], best()) == (None, None, [])
    assert blocks(cli_json("survey", "v2")) == {code: "best"}


def test_one_game_of_a_rehearsal_is_enough_to_block(gain):
    edit(Path("v1/game-0003/episode.json"), rehearsal=True)
    assert (blocks(cli_json(*COMPARE)), best()) == ({"rehearsal": "best"}, [])


def test_an_unfinished_game_keeps_a_gain_from_moving_anything():
    arm("v1", [0], 24), arm("v2", [1], 24)
    write_episode(Path("v2"), 24, ["p:v2", "rival:v1"], None, status="running")
    result = cli_json(*COMPARE)
    assert (result["verdict"], blocks(result), best()) == ("improved", {"unfinished": "best"}, [])


def test_a_version_of_another_player_may_be_the_best_and_is_not_submitted(gain):
    for row in Path().glob("v?/*/episode.json"):
        ours, rival = load(row)["participants"]
        edit(row, participants=[ours | {"player_id": f"ply_{row.parts[0]}"}, rival])
    result = cli_json(*COMPARE)
    assert (blocks(result), result["submit_with"], best()) == ({"other_player": "submission"}, None, ["p:v2"])
    assert "coworld submit" not in cli("status").stdout


@pytest.mark.parametrize("lines", [False, True], ids=["json", "json lines"])
def test_one_game_counts_once_although_its_replays_hold_other_tokens(gain, lines):
    for game in Path().glob("v?/*"):
        token = str(uuid.uuid4())
        parts = [{"config": {"tokens": [token]}}, {"frames": [game.parts[0]], "url": f"ws://x?token={token}"}]
        (game / "replay").write_text("\n".join(map(json.dumps, parts)) if lines else json.dumps(parts[0] | parts[1]))
        edit(game / "results.json", gold=[1, 1])
    assert "11 repeated" in error_of(*COMPARE, code=2)


def test_tokens_that_are_pieces_of_the_game_still_tell_two_games_apart(gain):
    for number, game in enumerate(Path().glob("v?/*")):
        (game / "replay").write_text(json.dumps({"frames": [{"tokens": ["red", f"a{number}"]}]}))
    assert cli_json(*COMPARE)["episodes"]["candidate"]["usable"] == 12


@pytest.mark.parametrize("wins", [([0], [1]), ([1], [0])], ids=["gain", "loss"])
def test_a_mismatch_withholds_either_verdict_and_accepting_it_allows_only_that(wins):
    arm("v1", wins[0]), arm("v2", wins[1], rival="other:v1")
    names = ("--baseline=p:v1", "--candidate=p:v2")
    cli("status", "best", "p:v2")
    result = cli_json(*COMPARE, *names)
    assert (result["verdict"], blocks(result)["mismatch"]) == ("inconclusive", "verdict")
    assert "roster" in result["withheld"]
    accepted = cli_json(*COMPARE, *names, "--accept-mismatch")
    assert (accepted["verdict"] != "inconclusive", blocks(accepted)["mismatch"]) == (True, "best")
    assert (accepted["mismatches"][0]["could_explain"], best()) == (True, ["p:v2"])


def test_games_that_failed_a_guard_cannot_be_read_again_without_it(gain):
    more_is_better("gold")
    cli(*COMPARE, "--guard=gold")
    assert blocks(cli_json(*COMPARE, "--guard=gold=20")) == {"exploratory": "best"}
    assert (len(cli_json("status")["entries"]), best()) == (2, [])


def test_a_duds_games_with_another_target_are_exploratory_and_the_same_question_is_not():
    arm("v1", [1, 0]), arm("v2", [1, 0])
    cli(*COMPARE)
    assert "exploratory" not in blocks(cli_json(*COMPARE, "--guard=score"))
    assert "exploratory" in blocks(cli_json(*COMPARE, "--target=gold", "--better=lower"))


def test_a_later_look_is_the_same_entry_and_other_games_are_another(gain):
    first = cli_json(*COMPARE)["journal"]
    arm("v1", [0], 14), arm("v2", [1], 14)
    assert cli_json(*COMPARE)["journal"] == first
    assert cli_json("ab", "compare", arm("v1", [1], folder="other"), "v2")["journal"] != first
    assert [entry["verdict"] for entry in cli_json("status")["entries"]] == ["inconclusive", "improved"]


@pytest.mark.parametrize(
    ("flags", "blocked", "dropped"),
    [
        (["--set", "maxTicks=5"], {"changed_config": "best"}, "--set"),
        (["--opponent=weak:v1"], {"picked_opponents": "submission"}, "--opponent"),
        (["--opponent=rival:v1", "--seating=solo", "--variant=default"], {}, None),
    ],
)
def test_a_run_is_compared_with_its_league(hosted, flags, blocked, dropped):
    against_another = arm("v1", [0], 8, "weak:v1", "w1"), arm("v2", [1], 8, "weak:v1", "w2")
    hosted(arm("v1", [0]), arm("v2", [1]), *against_another)
    assert ("A gain" in cli(*RUN, "-n8", *flags, "--dry-run").stdout) == bool(blocked)
    result = cli_json(*RUN, "-n8", *flags)
    assert (result["verdict"], blocks(result)) == ("improved", blocked)
    assert best() == ([] if "best" in blocked.values() else ["p:v2"])
    assert ("coworld submit" in cli("status").stdout) == (not blocked)
    if dropped:
        assert dropped not in result["confirm_with"]
        assert follow(result["confirm_with"])["submit_with"]


def follow(command):
    words = shlex.split(command.partition("coworld-skills ")[2])
    return cli_json(*(word for word in words if word != "--dry-run"), "--interval=0.05")


def test_a_win_against_saved_games_is_the_best_and_waits_for_a_fresh_test_against_our_league_version(hosted):
    sandbox = hosted(arm("v1", [0], 60), arm("v2", [1, 0, 0, 0], 28), arm("v3", [1], 60))
    cli("status", "best", "p:v2", "--league=Duel")
    cli(*RUN, "-n4")
    result = cli_json("ab", "run", "--league=Duel", "--candidate=p:v3", *OPEN, "--interval=0.05")
    assert (result["baseline"], blocks(result), best()) == ("p:v2", {"saved_games": "submission"}, ["p:v3"])
    assert "--baseline p:v1 --candidate p:v3" in result["confirm_with"]
    assert "about 56 episodes. Cost: about 56 credits" in result["confirm_cost"]
    advice = cli_json("status")["next"]
    assert advice.endswith(result["confirm_with"])
    assert "56 credits" in advice
    balance = sandbox.state.balance
    confirmed = follow(advice)
    assert (confirmed["reused"], balance - sandbox.state.balance) == (None, 56)
    assert confirmed["submit_with"] in cli_json("status")["next"]


def test_a_follow_up_on_a_runs_games_moves_nothing_wherever_they_are_copied(hosted):
    hosted(arm("v1", [0]), arm("v2", [1]))
    Path("g.sql").write_text(
        "-- better: lower\nSELECT episode_id, slot, score AS numerator, 1 AS denominator FROM episode_players"
    )
    assert blocks(cli_json(*RUN, "-n8", "--guard=g.sql", "--out=run"))["failed_guard"] == "best"
    assert blocks(cli_json("ab", "compare", "run/baseline", "run/candidate")) == {"exploratory": "best"}
    for folder in ("baseline", "candidate"):
        shutil.move(f"run/{folder}", f"copy/{folder}")
    shutil.rmtree("run")
    result = cli_json("ab", "compare", "copy/baseline", "copy/candidate")
    assert (blocks(result), result["submit_with"], best()) == ({"exploratory": "best"}, None, [])


def test_a_rehearsals_league_is_not_in_a_real_command(serve, gain):
    sandbox = serve(arm("v3", [0]), arm("v4", [1]))
    cli("ab", "run", "--league=Duel", "--baseline=p:v3", "--candidate=p:v4", "-n2")
    assert "LEAGUE_ID" in cli_json(*COMPARE)["submit_with"]
    assert sandbox.state.catalogue.worlds[0].league["id"] not in cli_json("status")["next"]


def test_a_real_runs_league_is(hosted, gain):
    sandbox = hosted(arm("v3", [0]), arm("v4", [1]))
    cli("ab", "run", "--league=Duel", "--baseline=p:v3", "--candidate=p:v4", "-n2")
    league_id = sandbox.state.catalogue.worlds[0].league["id"]
    assert cli_json(*COMPARE)["submit_with"] == f"coworld submit p:v2 --league {league_id} --server {sandbox.url}"


def test_a_verdict_stands_when_the_platform_stops_the_games_that_were_still_running(hosted, monkeypatch):
    sandbox = hosted(arm("v1", [0], 30), arm("v2", [1], 30), faults={"cancel-running": 1})
    create = sandbox.state.create

    def finish_only_the_first_24(body):
        batch = create(body)
        for play in batch.plays[24:]:
            play.ends += 3600
        return batch

    monkeypatch.setattr(sandbox.state, "create", finish_only_the_first_24)
    result = cli_json(*RUN, "-n30", "--wave=30")
    assert result["episodes"]["candidate"]["excluded"] == {"cancelled": 6}
    assert (result["complete"], result["charged"], blocks(result), best()) == (True, 60, {}, ["p:v2"])
    assert "cut_off" in [concern["code"] for concern in result["concerns"]]


def test_a_run_that_outlives_the_leagues_build_says_so_and_supports_no_submission(hosted):
    sandbox = hosted(arm("v1", [0], 24), arm("v2", [1], 24))
    cli(*RUN, "-n24", "--budget=30")
    sandbox.state.catalogue.worlds[0].coworld["version"] = "9"
    result = cli(*RUN, "-n24", "--json")
    assert "the league has moved on to 9" in result.stderr
    assert blocks(json.loads(result.stdout)) == {"old_build": "submission"}


def test_status_offers_a_newer_gains_test_until_a_real_one_has_been_run(hosted):
    hosted(arm("v1", [0], 24), arm("v2", [1], 24))
    cli("status", "best", "p:v1", "--league=Duel")
    cli(*RUN, "-n12", "--set=maxTicks=5")
    cli(*RUN, "-n2", "--out=tiny")
    assert "test the latest gain" in cli_json("status")["next"]
