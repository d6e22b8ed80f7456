"""Local tunings, on a game of dice."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from support import cli, cli_json, dashboard_of, error_of, load

BATCH = """
import json, random, sys
from pathlib import Path
for line in sys.stdin:
    game = json.loads(line)
    out = Path(game["out"])
    slot = next(slot for slot, seat in enumerate(game["seats"]) if seat["name"] == "mine")
    seat = game["seats"][slot]
    lists = json.loads(SOURCE)
    knobs = {name: values[0] for name, values in lists.items()}
    (out / "logs").mkdir()
    (out / f"logs/policy_agent_{slot}.log").write_text(json.dumps({"event": "knobs", "picks": knobs}))
    scores = [random.Random(game["seed"]).gauss(0, 1)] * 2
    scores[slot] = knobs["good"] - abs(knobs["x"] - 3) / 2
    if knobs["crash"]:
        (out / "player_failure.json").write_text(json.dumps({"message": "no", "failed_policy_index": slot}))
    else:
        (out / "results.json").write_text(json.dumps({"scores": scores}))
    print(out, flush=True)
"""
KNOBS = {"good": [False], "x": [1], "crash": [False], "idle": ["a"]}
RANGES = """
good = { values = [false, true] }
x = { low = 0, high = 4 }
crash = { values = [false, true] }
idle = { values = ["a", "b"] }
"""
TUNE = ("tune", "--local", "--seed=1", "--target=score")


def write(source='seat["env"]["COWORLD_KNOBS"]', mine="", batch=True, game=None, knobs=KNOBS):
    Path("mine").mkdir()
    Path("mine/knobs.json").write_text(json.dumps(knobs))
    Path("batch.py").write_text(BATCH.replace("SOURCE", source))
    schema = {"properties": {"tokens": {"minItems": 2, "maxItems": 2}}}
    about = {"name": "dice", "config_schema": schema} | (game or {})
    Path("manifest.json").write_text(json.dumps({"game": about, "variants": [{"id": "usual", "game_config": {}}]}))
    way = f"batch = {json.dumps(shlex.join([sys.executable, '-I', '-S', 'batch.py']))}" * batch
    Path("play.toml").write_text(
        f'manifest = "manifest.json"\nrivals = "other"\n{way}\n[players.other]\n[players.mine]\n{mine}'
    )
    Path("tune.toml").write_text(f'file = "mine/knobs.json"\nplayer = "mine"\n[knobs]{RANGES}')


def codes(result):
    return {concern["code"]: concern["text"] for concern in result["concerns"]}


def test_it_finds_what_helps_says_what_is_unused_and_goes_on_with_more_games():
    write()
    result = cli_json(*TUNE, "-n180")
    top_line, said = dashboard_of(result["folder"])
    assert "Finished" in top_line
    assert all(words in said for words in ("good from false to true", "In all 180 of 180", "only a screen"))
    assert {each["name"]: each["evidence"] for each in result["findings"]} == {
        "good": "helps",
        "x": "helps",
        "crash": "crashes",
        "idle": "no sign",
    }
    assert (result["knobs"]["good"], result["knobs"]["crash"], result["verdict"]) == (True, False, None)
    assert codes(result)["knob_unused"].startswith("Changing idle changed nothing")
    assert load(Path("mine/knobs.json")) == KNOBS
    assert load(Path(result["tuned_file"])) == {name: [value] for name, value in result["knobs"].items()}
    assert "--candidate mine:vN --league dice --target score" in result["confirm_with"]
    assert "The path of x" in Path(result["report"]).read_text()
    status = cli_json("status")
    assert (status["best"], [entry["kind"] for entry in status["entries"]]) == ({}, ["tune"])

    more = cli_json(*TUNE, "-n240")
    assert (more["rounds"][:3], more["episodes"]["found"]) == (result["rounds"], 240)
    assert cli_json(*TUNE, "-n180", "--out=again", "--workers=1")["knobs"] == result["knobs"]


def test_a_player_that_is_a_folder_plays_as_a_copy_with_its_file_replaced():
    write('Path(seat["file"], "knobs.json").read_text()', 'file = "mine"')
    result = cli_json(*TUNE, "-n120")
    assert (result["knobs"]["good"], load(Path("mine/knobs.json"))) == (True, KNOBS)
    assert not list(Path(result["folder"]).rglob("knobs.json"))


def test_a_policy_that_ignores_the_variable_is_stopped():
    write('Path("mine/knobs.json").read_text()')
    Path("batch.py").write_text(Path("batch.py").read_text().replace('game["seed"]', ""))
    assert "must read its lists from the variable COWORLD_KNOBS" in cli(*TUNE, code=1).stderr


def test_so_is_one_that_ignores_it_and_logs_nothing():
    write('Path("mine/knobs.json").read_text()')
    Path("batch.py").write_text(Path("batch.py").read_text().replace('"event": "knobs"', '"event": "hello"'))
    assert "No knob changed anything" in cli(*TUNE, code=1).stderr


def test_a_policy_that_is_broken_today_is_stopped():
    write(knobs=KNOBS | {"crash": [True]})
    assert "With today's values, all 6 games failed" in cli(*TUNE, code=1).stderr


def test_games_that_no_seed_repeats_cannot_show_an_unused_knob():
    write()
    Path("batch.py").write_text(Path("batch.py").read_text().replace('game["seed"]', ""))
    assert codes(cli_json(*TUNE, "-n36")).keys() == {"local_games", "knobs_unchecked"}


@pytest.mark.parametrize(("file", "words"), [("batch.py", "a single file"), (".git", "is not in it")])
def test_a_game_hosted_player_must_be_a_folder_with_the_file(file, words):
    write(mine=f'file = "{file}"', batch=False, game={"player_runtime": "game-hosted"})
    assert words in error_of(*TUNE, code=2)


def test_a_doubt_about_the_results_reaches_the_answer():
    write()
    batch = Path("batch.py")
    batch.write_text(batch.read_text().replace('{"scores": scores}', '{"scores": scores, "state": "timeout"}'))
    assert '`state` is "timeout"' in codes(cli_json(*TUNE, "-n", 36))["unread"]
    Path("coworld-lab/games/dice").mkdir(parents=True)
    Path("coworld-lab/games/dice/game.toml").write_text("ordinary.state = true")
    again = cli(*TUNE, "-n", 36)
    assert "the description changed" in again.output
    assert "`state`" not in again.output


def test_a_doubt_is_answered_for_a_game_that_is_known_only_by_its_results():
    write()
    batch = Path("batch.py")
    results = '{"scores": scores, "painted_tiles": scores, "state": "timeout"}'
    batch.write_text(batch.read_text().replace('{"scores": scores}', results))
    description = Path("coworld-lab/games/paintarena/game.toml")
    description.parent.mkdir(parents=True)
    description.write_text("ordinary.weather = true")
    assert str(description) in codes(cli_json(*TUNE, "-n", 36))["unread"]
    description.write_text("ordinary.state = true")
    assert "`state`" not in cli(*TUNE, "-n", 36).output


def test_the_hosted_test_asks_for_a_baseline_until_a_best_version_is_known():
    write()
    said = cli(*TUNE, "-n", 36).stdout
    assert said.index("upload today's policy") < said.index("adopt the values") < said.index("--baseline mine:vM")
    cli("status", "best", "mine:v3")
    assert "vM" not in cli(*TUNE, "-n", 36).stdout
