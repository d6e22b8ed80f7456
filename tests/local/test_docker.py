"""The Docker way, through the real official CLI. `docker` is a stand-in, so no real container is run."""

import importlib.util
import json
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from support import ROOT, cli, cli_json, error_of, load, spawn
from toy_game import PROGRAMS, PYTHON, games_in, noted, replace_in, rows_in, seeds_in, survivors, wait_until

pytestmark = pytest.mark.slow
MANIFEST = Path("coworld/cow_1/coworld_manifest.json")
POLICY = [sys.executable, str(ROOT / "examples" / "painter" / "policy.py")]
BROKEN = [sys.executable, "-c", "raise RuntimeError('no legal move')"]
STARTER = ["python", "-m", "coworld.examples.paintarena.player.player"]


@pytest.fixture
def engine(sdk, docker, tmp_path, monkeypatch):
    """The stand-in's folder."""
    folder = tmp_path / "engine"
    folder.mkdir()
    monkeypatch.setenv("TOY_DOCKER", str(folder))
    docker.write_text(f'#!/bin/sh\nexec {PYTHON} {shlex.quote(str(PROGRAMS / "docker.py"))} "$@"\n')
    assert shutil.which("docker") == str(docker)
    build(folder, POLICY)
    return folder


def build(engine, command):
    images = {"game:1": {"id": "sha256:game"}, "mine:1": {"id": f"sha256:{command}", "command": command}}
    (engine / "images.json").write_text(json.dumps(images))


def download(*, hosted=False):
    """PaintArena's manifest from the SDK. Its certification fixture plays 3 ticks, and its variant 20."""
    package = Path(importlib.util.find_spec("coworld").origin).parent
    template = (package / "examples/paintarena/coworld_manifest_template.json").read_text()
    manifest = json.loads(
        template.replace("{{PAINTARENA_IMAGE}}", "game:1").replace("{{COMMISSIONER_IMAGE}}", "game:1")
    )
    game = manifest["game"]
    game["version"] = "1.0.0"
    del game["replay_viewer"]
    manifest["certification"]["game_config"] |= {"max_ticks": 3, "tick_rate": 60}
    manifest["variants"][0]["game_config"] |= {"max_ticks": 20, "tick_rate": 30}
    MANIFEST.parent.mkdir(parents=True)
    if hosted:
        game |= {"name": "sums", "player_runtime": "game-hosted"}
        game["runnable"]["run"] = [sys.executable, str(PROGRAMS / "hosted.py")]
        game["config_schema"]["properties"]["seed"] = {"type": "integer"}
        game["results_schema"]["required"] = ["scores"]
        starter = {key: value for key, value in manifest["player"][0].items() if key not in ("image", "run")}
        manifest["player"] = [starter | {"file": "starter.py"}]
        MANIFEST.with_name("starter.py").write_text("1")
    MANIFEST.write_text(json.dumps(manifest))


def draft(*, hosted=False):
    download(hosted=hosted)
    cli("play", "--init")
    replace_in("play.toml", *(('"PLAYER_PATH"', '"mine.py"') if hosted else ('"IMAGE"', '"mine:1"')))
    Path("mine.py").write_text("2 + 3")


def nothing_is_left(engine):
    wait_until(lambda: not survivors() and not list(engine.glob("*.container")))


def test_each_image_runs_its_own_command_in_the_variant_and_not_the_fixture(engine, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    draft()
    replace_in("play.toml", '"mine:1"', '"mine:1"\nenv = { STYLE = "bold" }')
    played = cli_json("play", "mine", "-n", 2, "--out", "out", "--set", "width=5")
    assert (played["episodes"]["usable"], played["failures"]) == (2, [])
    assert [load(game / "results.json")["ticks"] for game in games_in("out")] == [20, 20]
    assert [load(game / "config.json")["width"] for game in games_in("out")] == [5, 5]
    players = [each for each in noted("container") if not each["port"]]
    ours = [each for each in players if each["image"] == "mine:1"]
    assert [(each["command"], each["env"]["STYLE"]) for each in ours] == [(POLICY, "bold")] * 2
    assert sorted(int(each["env"]["COWORLD_SEED"]) for each in ours) == seeds_in("out")
    assert sorted(each["env"]["COWORLD_PLAYER_WS_URL"].split("slot=")[1][0] for each in ours) == ["0", "1"]
    rivals = [(each["command"], "STYLE" in each["env"]) for each in players if each not in ours]
    assert rivals == [(STARTER, False)] * 2
    tokens = [each["env"]["COWORLD_PLAYER_WS_URL"].rpartition("=")[2] for each in players]
    kept = "".join(file.read_text() for file in Path("out").rglob("*") if file.is_file() and file.name != "replay")
    assert not [token for token in tokens if token in kept]
    assert not [*Path().rglob("AGENTS.md"), *Path().rglob("CLAUDE.md")]
    nothing_is_left(engine)


def test_game_hosted_files_take_turns_with_their_own_seeds_and_config(engine):
    draft(hosted=True)
    cli("play", "mine", "-n", 2, "--out", "out", "--set", "max_ticks=7")
    results = [load(game / "results.json") for game in games_in("out")]
    assert results == [{"scores": [5, 1], "ticks": 7}, {"scores": [1, 5], "ticks": 7}]
    assert [load(game / "config.json")["seed"] for game in games_in("out")] == seeds_in("out")
    Path("mine.py").write_text("1 / 0")
    said = error_of("play", "mine", "-n", 1, "--out", "out", code=1)
    assert "starts afresh" in said
    assert "mine stopped playing" in said
    assert "ZeroDivisionError" in error_of("play", "mine", "-n", 1, "--out", "out", "--set", "max_ticks=1", code=1)
    assert load(games_in("out")[0] / "results.json")["scores"] == [0, 1]
    nothing_is_left(engine)


@pytest.mark.parametrize("hosted", [False, True], ids=["image", "file"])
def test_doctors_smoke_step_passes_a_good_player_and_then_fails_a_broken_one(engine, serve, hosted):
    serve()
    steps = cli_json("doctor", "--league", "crewrift")["league"]["steps"]
    (smoke,) = [shlex.split(command)[1:] for step, command in steps.items() if step.startswith("Smoke test")]
    draft(hosted=hosted)
    assert "in 1 game, mine" in cli(*smoke).stdout
    build(engine, BROKEN)
    Path("mine.py").write_text("1 / 0")
    replace_in("play.toml", "[config]", "[config]\nplayer_connect_timeout_seconds = 5\n")
    said = error_of(*smoke, code=1)
    assert "mine stopped playing in slot 0" in said
    assert ("ZeroDivisionError" if hosted else "RuntimeError: no legal move") in said
    nothing_is_left(engine)


def test_a_game_that_waits_for_a_dead_player_is_ended_and_that_player_is_blamed(engine):
    draft()
    build(engine, BROKEN)
    replace_in("play.toml", "[config]", "timeout = 20\n[config]\nplayer_connect_timeout_seconds = 9000\n")
    assert "RuntimeError: no legal move" in error_of("play", "mine", "-n", 1, "--out", "out", code=1)
    assert [(row["error_type"], row["failed_policy_index"]) for row in rows_in("out")] == [("player_error", 0)]
    nothing_is_left(engine)


def test_an_image_that_was_never_built_is_named(engine):
    draft()
    replace_in("play.toml", "mine:1", "mine:2")
    assert "mine:2" in error_of("play", "mine", "-n", 1, code=1)


def test_an_image_that_was_built_again_is_another_player(engine):
    draft()
    cli("play", "mine", "-n", 1, "--out", "out")
    build(engine, [*POLICY, "again"])
    assert "the player mine changed" in cli("play", "mine", "-n", 1, "--out", "out").stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_no_container_outlives_us(engine, how):
    draft()
    with spawn("play", "mine", "-n", 1, "--set", "max_ticks=10000") as process:
        wait_until(lambda: len(noted("container")) == 3)
        process.send_signal(how)
    nothing_is_left(engine)


def test_a_folder_that_the_official_cli_wrote_by_itself_is_local(engine, sdk, dead_server):
    download(hosted=True)
    subprocess.run([sdk, "run-episode", MANIFEST, "-o", "own", "--server", dead_server], check=True)
    assert [(episode.origin, episode.excluded) for episode in read_episodes("own").episodes] == [("local", None)]
