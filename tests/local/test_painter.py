"""`examples/painter`, on the official SDK's own engine."""

import shutil
from pathlib import Path

import pytest

from support import ROOT, cli, cli_json, load
from toy_game import games_in, replace_in

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sdk")]


@pytest.fixture(autouse=True)
def _painter():
    shutil.copytree(ROOT / "examples" / "painter", ".", dirs_exist_ok=True)


def test_its_weakness_shows_and_mending_it_is_a_gain():
    played = cli_json("play", "painter", "-n", 30, "--seed", 1, "--out", "out")
    assert played["episodes"]["usable"] == 30
    assert '"event": "idle"' in "".join(log.read_text() for log in Path("out").rglob("*.log"))
    assert cli_json("survey", "out")["highlight"] == "painter"
    cli("view", games_in("out")[0], "--out", "view.html")
    for token in load(games_in("out")[0] / "replay")["config"].get("tokens", []):
        assert token not in Path("view.html").read_text()
    shutil.copy("policy.py", "mended.py")
    replace_in("mended.py", "board.tiles_of(NOBODY)", "board.tiles_of(NOBODY) + board.tiles_of(1 - board.slot)")
    replace_in("play.toml", "[players.painter]", '[players.mended]\nrun = "python mended.py"\n[players.painter]')
    run = ["ab", "run", "--local", "--baseline", "painter", "--candidate", "mended", "--seed", 1]
    assert cli_json(*run, "--until-decided", "--lift", "10%")["verdict"] == "improved"


def test_a_policy_that_raises_is_blamed_by_the_batch_program():
    replace_in("policy.py", "return step", "return stepp")
    said = cli("play", "painter", code=1).stderr
    assert "painter stopped playing" in said
    assert "NameError" in said


def test_it_plays_as_processes_against_the_real_server():
    played = cli_json("play", "painter", "-n", 2, "--play", "processes.toml", "--out", "out")
    assert (played["episodes"]["usable"], played["failures"]) == (2, [])
    assert [load(game / "results.json")["ticks"] for game in games_in("out")] == [100, 100]
    assert played["mean_score"] > 1  # a player that never moves keeps one tile
    cli("view", games_in("out")[0], "--out", "view.html")
    for token in load(games_in("out")[0] / "replay")["config"]["tokens"]:
        assert token not in Path("view.html").read_text()
