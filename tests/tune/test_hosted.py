"""Hosted tunings, on a stand-in platform that plays each version as it was uploaded."""

import json
import shlex
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

from coworld_requests import vault
from live_platform import Coins
from support import cli, cli_json, dashboard_of, error_of, load, spawn

pytestmark = pytest.mark.slow

TUNE = ("tune", "--league=Duel", "--baseline=p:v1", "--lift=40%", "--interval=0.05")
ENOUGH = "--budget=370"
"""Three rounds of 100 games, and the 59 episodes that are kept back for an A/B at that lift."""
FILE = Path("player/knobs.json")


def test_from_the_first_upload_to_the_verdict_with_a_pause_for_credits(live):
    platform = live(credits=150)
    before = FILE.read_bytes()
    plan = cli(*TUNE, ENOUGH, "--dry-run").stdout
    assert "x: a number from 0 to 4; today 1" in plan
    assert "At 0.5 credits an episode: 3 rounds of about 227 games, 4 uploads" in plan
    assert "over up to 4 days" in plan
    assert (platform.versions, platform.spent) == (["p:v1"], 0)

    assert "the credits ran out" in cli(*TUNE, ENOUGH, code=3).stdout
    assert (platform.spent, FILE.read_bytes()) == (150, before)
    (folder,) = Path(".coworld-skills/tune").iterdir()
    top_line, said = dashboard_of(folder)
    assert "paused" in top_line
    assert all(words in said for words in ("the credits ran out", "150 charged", "p:v2 round-1 103 of 103"))
    (job,) = cli_json("status")["unfinished"]
    assert job["state"] == "paused (credits) after 1 round"

    platform.state.switches.credits = 1000
    result = cli_json(*shlex.split(job["resume"])[1:], "--interval=0.05")
    assert (result["verdict"], result["knobs"]["good"], result["trials"]) == (
        "improved",
        True,
        ["p:v2", "p:v3", "p:v4"],
    )
    assert [each["episodes"]["usable"] for each in result["rounds"]] == [103, 104, 104]
    assert (result["charged"], platform.spent, FILE.read_bytes()) == (367, 367, before)
    assert load(Path(result["tuned_file"])) == load(platform.store / "v5/knobs.json")
    assert load(Path(result["tuned_file"]))["about"] == "as people save it"

    top_line, said = dashboard_of(folder)
    assert "Finished" in top_line
    assert all(words in said for words in ("367 charged. The budget is 370.", "367 of 367", "p:v5 is better than p:v1"))

    status = cli_json("status")
    assert (status["best"], status["unfinished"], status["spent"]["credits"]) == ({"Duel": "p:v5"}, [], 367)
    assert "coworld submit p:v5" in status["next"]
    assert "trials, which pick at random" in cli("status", "p:v3").stdout
    assert "a trial version" in error_of("status", "best", "p:v3", code=2)
    assert "a trial version" in error_of("ab", "run", *TUNE[1:2], "--baseline=p:v4", "--candidate=p:v5", code=2)
    games = Path(result["folder"])
    compared = cli_json("ab", "compare", games / "ab/baseline", games / "round-3")
    assert "trial_version" in [concern["code"] for concern in compared["concerns"]]

    FILE.write_bytes(Path(result["tuned_file"]).read_bytes())
    assert cli_json(*TUNE, "--budget=900")["knobs"] == result["knobs"]
    cli(*TUNE, ENOUGH, "--baseline", platform.state.catalogue.versions["p:v1"]["policy_version_id"])
    assert (platform.spent, len(platform.versions)) == (367, 5)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--baseline=p:v1", "--budget=400"], "--budget 471 at 0.5 credits an episode"),
        (["--budget=999"], "No version is known to be the best"),
        (["--baseline=p:v1", "--budget=999", "--target=score"], "Give --lift"),
        (["--baseline=p:v1", "--budget=999", "--guard=opsfail"], "opsfail"),
    ],
)
def test_what_is_refused_before_any_upload(live, flags, words):
    platform = live()
    assert words in error_of("tune", "--league=Duel", *flags, code=2)
    assert (platform.versions, platform.spent) == (["p:v1"], 0)


def test_a_price_that_leaves_no_room_for_the_test_pauses_after_a_dozen_games(live):
    platform = live(price=2)
    assert "three rounds and the A/B need --budget 718" in cli(*TUNE, ENOUGH).stdout
    assert platform.spent == 24
    assert "target was win_rate, not score" in error_of(*TUNE, ENOUGH, "--target=score", code=2)
    Path("tune.toml").write_text(Path("tune.toml").read_text().replace("high = 4", "high = 8"))
    assert "knobs were edited (x), so this is a new tuning" in cli(*TUNE, "--budget=900", "--dry-run").stdout


class Broken(Coins):
    def __init__(self, **parts):
        super().__init__()
        vars(self).update(parts)


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"line": lambda picks: "hello"}, "picks in only 0 of 12"),
        ({"pick": lambda lists: {name: own[0] for name, own in lists.items()}}, "picked the same value"),
        ({"pick": lambda lists: {"good": True, "x": 3.5}}, "x was 3.5"),
        ({"result": lambda picks: None}, "crashed or hung in all 12"),
    ],
)
def test_a_policy_that_does_not_pick_as_it_should_costs_a_dozen_games(live, parts, words):
    platform = live(credits=36)
    platform.game = Broken(**parts)
    assert words in cli(*TUNE, ENOUGH, code=1).stderr
    if "line" not in parts:  # the platform may have lost the logs, so that version can be tried again
        assert "the version whose games could not be used" in cli(*TUNE, ENOUGH, code=1).stderr
    assert platform.spent == 12
    platform.game = Coins()
    Path("player/policy.py").write_text("mended")
    cli(*TUNE, "--budget=400", code=3)
    assert (platform.games_of("p:v2"), platform.games_of("p:v3")) == (12, 24)


def test_an_upload_that_is_answered_with_the_baseline_buys_nothing_and_marks_nothing(live):
    platform = live()
    (platform.store / "answer").write_text("v1")
    assert "answered with p:v1, which is the baseline" in cli(*TUNE, ENOUGH, code=1).stderr
    cli("status", "best", "p:v1")
    assert platform.spent == 0


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo no space left; false", "exit code 1: no space left"),
        ("echo done", "did not print"),
        ("echo Upload complete: p:v9", "the same server"),
    ],
)
def test_an_upload_that_fails_leaves_the_file_as_it_was(live, command, words):
    platform = live()
    before = FILE.read_bytes()
    lines = Path("tune.toml").read_text().split("\n")
    Path("tune.toml").write_text("\n".join([lines[0], f"upload = {json.dumps(command)}", *lines[2:]]))
    assert words in cli(*TUNE, ENOUGH, code=1).stderr
    assert (FILE.read_bytes(), platform.spent) == (before, 0)


def test_a_kill_during_an_upload_is_mended_by_the_next_command(live):
    platform = live()
    before = FILE.read_bytes()
    (platform.store / "hold").touch()
    with spawn(*TUNE, ENOUGH) as process:
        while not (platform.store / "holding").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert load(FILE)["good"] == [False, True]
    assert "holds a trial's lists" in cli("status").stdout
    assert "Put back player/knobs.json" in cli(*TUNE, ENOUGH, "--dry-run").stderr
    assert FILE.read_bytes() == before


def test_a_later_round_and_the_final_version_are_checked_too(live):
    platform = live(credits=103)
    cli(*TUNE, ENOUGH, code=3)
    platform.state.switches.credits = 1000
    honest = platform.game
    platform.game = lambda seats, folders: honest(seats, [each and platform.store / "v2" for each in folders])
    assert "did not come from this round's lists" in cli(*TUNE, ENOUGH, code=1).stderr
    assert platform.spent == 115

    def stale_at_the_end(seats, folders):
        return honest(seats, [platform.store / "v2" if each and each.name == "v6" else each for each in folders])

    platform.game = stale_at_the_end
    Path("player/policy.py").write_text("built anew")
    assert "p:v6 does not have the tuned values" in cli(*TUNE, "--budget=400", code=1).stderr
    assert cli_json("status")["best"] == {}
    Path("player/policy.py").write_text("built anew again")
    assert cli_json(*TUNE, "--budget=480")["ab"]["candidate"] == "p:v7"
    assert cli_json("status")["spent"]["credits"] == platform.spent <= 480


def test_values_that_all_do_harm_need_no_test(live):
    platform = live(Broken(result=lambda picks: int(not picks["good"])))
    Path("tune.toml").write_text(Path("tune.toml").read_text().partition("x = { low")[0])
    result = cli_json(*TUNE, ENOUGH)
    assert (result["knobs"], result["ab"], result["adopt_with"], platform.spent) == ({"good": False}, None, None, 103)


def test_an_ab_that_pauses_is_resumed_by_its_tuning_within_the_one_budget(live):
    platform = live(credits=340)
    assert cli_json(*TUNE, ENOUGH, code=3)["ab"]["stopped"] == "credits"
    (job,) = cli_json("status")["unfinished"]
    assert (job["state"], shlex.split(job["resume"])[1]) == ("paused (credits) in its A/B", "tune")
    platform.state.switches.credits = 1000
    assert cli_json(*TUNE, "--budget=345")["stopped"] == "budget"
    assert platform.spent <= 345
    assert "lift was 0.4, not 0.3" in error_of(*TUNE, ENOUGH, "--lift=30%", code=2)
    assert (cli_json(*TUNE, "--budget=900")["verdict"], platform.spent) == ("improved", 367)


def test_a_cancelled_tuning_buys_nothing_more(live):
    platform = live(credits=30)
    cli(*TUNE, ENOUGH, code=3)
    cli(*shlex.split(cli_json("status")["unfinished"][0]["cancel"])[1:])
    platform.state.switches.credits = 1000
    assert (cli_json(*TUNE, ENOUGH)["stopped"], cli_json("status")["unfinished"]) == ("cancelled", [])
    assert platform.spent == 30


def test_after_an_outage_the_same_version_goes_on_and_a_rival_can_be_changed(live):
    platform = live(Broken(line=lambda picks: ""), credits=36, rivals=("rival:v1", "other:v1"))
    cli(*TUNE, ENOUGH, "--opponent=rival:v1", code=1)
    platform.game = Coins()
    cli(*TUNE, "--budget=400", "--opponent=other:v1", code=3)
    assert (platform.games_of("p:v2"), platform.games_of("other:v1")) == (36, 24)


def test_an_upload_that_does_not_say_its_version_leaves_no_unmarked_trial(live):
    live()
    lines = Path("tune.toml").read_text().split("\n")
    Path("tune.toml").write_text("\n".join([lines[0], lines[1][:-1] + ' > /dev/null"', *lines[2:]]))
    assert "did not print" in cli(*TUNE, ENOUGH, code=1).stderr
    assert "a trial version" in error_of("status", "best", "p:v2", code=2)


def test_an_older_version_that_logs_nothing_cannot_win_the_test(live, store):
    shutil.copytree(store / "v1", store / "v2")
    (store / "v2/knobs.json").write_text('{"good": [true]}')
    honest = Coins()

    def game(seats, folders):
        if "p:v5" in seats:
            (store / "answer").write_text("v2")
        results, logs = honest(seats, folders)
        return results, {} if "p:v2" in seats else logs

    live(game)
    assert "its logs show no picks" in cli(*TUNE, ENOUGH, code=1).stderr
    assert cli_json("status")["best"] == {}


def test_cancelling_a_tuning_ends_its_test_and_keeps_the_file_that_was_tested(live):
    platform = live(credits=340)
    folder = Path(cli_json(*TUNE, ENOUGH, code=3)["folder"])
    shutil.rmtree(folder)
    cli("request", "cancel", folder)
    assert load(folder / "ab/ledger.json")["closed"]
    platform.state.switches.credits = 1000
    FILE.write_text(FILE.read_text().replace("as people save it", "edited"))
    result = cli_json(*TUNE, ENOUGH)
    assert (result["stopped"], platform.spent <= 340) == ("cancelled", True)
    assert (folder / "tuned.json").read_text() == (platform.store / "v5/knobs.json").read_text()
    assert "file_edited" in [concern["code"] for concern in result["concerns"]]
    assert "baseline has changed" in cli(*TUNE, "--baseline=p:v5", ENOUGH, "--dry-run").stdout


def test_a_tuning_that_changed_nothing_goes_on_with_a_larger_budget(live):
    platform = live(Broken(result=lambda picks: 1))
    assert cli_json(*TUNE, ENOUGH)["ab"] is None
    assert (len(cli_json(*TUNE, "--budget=470")["rounds"]), platform.spent) == (4, 411)


@pytest.mark.parametrize(("games", "most"), [(("p:v4", 104), 311), (("p:v5", 1), 339)])
def test_a_cancel_while_it_runs_stops_its_test_too(live, games, most):
    honest = Coins()
    played = Counter()

    def game(seats, folders):
        played.update(seats)
        if played[games[0]] == games[1]:
            vault.ask_to_stop(load(Path("run/ledger.json"))["job"])
        return honest(seats, folders)

    platform = live(game)
    assert cli_json(*TUNE, ENOUGH, "--out=run")["stopped"] == "cancelled"
    assert platform.spent <= most


def test_a_doubt_that_only_the_rounds_raised_keeps_the_winner_from_being_the_best_until_it_is_answered(live):
    honest = Coins()

    def game(seats, folders):
        results, logs = honest(seats, folders)
        is_a_trial = not {"p:v1", "p:v5"} & set(seats)
        return results | ({"forfeit": True} if is_a_trial and honest.dice.random() < 0.4 else {}), logs

    live(game)
    assert "Next: answer the question above" in cli(*TUNE, ENOUGH).stdout
    assert cli_json("status")["best"] == {}
    assert "Next: answer the open question" in cli("status").stdout
    for name, field, best in [("chess", "forfeit", {}), ("duel", "weather", {}), ("duel", "forfeit", {"Duel": "p:v5"})]:
        Path("coworld-lab/games", name).mkdir(parents=True, exist_ok=True)
        Path("coworld-lab/games", name, "game.toml").write_text(f"ordinary.{field} = true")
        concerns = [concern["code"] for concern in cli_json(*TUNE, ENOUGH)["concerns"]]
        assert ("read_before" in concerns, cli_json("status")["best"]) == (name == "duel", best)


def test_an_answer_about_the_last_rounds_leaves_the_doubt_that_the_first_raised(live):
    honest = Coins()

    def game(seats, folders):
        results, logs = honest(seats, folders)
        endings = {"p:v2": "crashed", "p:v3": "timeout", "p:v4": "timeout"}
        ending = next((endings[seat] for seat in seats if seat in endings), "done")
        return results | {"state": ending if honest.dice.random() < 0.4 else "done"}, logs

    live(game)
    assert '`state` is "timeout"' in cli(*TUNE, ENOUGH).stdout
    Path("coworld-lab/games/duel").mkdir(parents=True)
    Path("coworld-lab/games/duel/game.toml").write_text('ordinary.state = ["timeout"]')
    assert '`state` is "crashed"' in cli(*TUNE, ENOUGH).stdout
    assert cli_json("status")["best"] == {}
