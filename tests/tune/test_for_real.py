"""The lines that the skill gives a policy, and the example on the official SDK's engine."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from live_platform import Live, upload_command
from support import COMMAND, ROOT, cli_json, load, require_program

SKILL = ROOT / "skills" / "tune"
PAINTER = ROOT / "examples" / "painter"
LISTS = {"steal": [0.6329, 1.0, 2.2329], "grab": [False, True], "route": ["near"]}


def blocks(language):
    text = (SKILL / "SKILL.md").read_text() + (SKILL / "references/policies.md").read_text()
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def in_python():
    main = "log_knobs(pick_knobs(team_seed()))\nfor _ in range(300): log_knobs(pick_knobs())"
    Path("policy.py").write_text(f"{blocks('python')}\n{main}")
    return [sys.executable, "-I", "-S", "policy.py"]


def in_nim():
    main = "logKnobs(pickKnobs(teamSeed()))\nfor _ in 1 .. 300: logKnobs(pickKnobs())"
    Path("policy.nim").write_text(f"{blocks('nim')}\n{main}")
    subprocess.run([require_program("nim", "install Nim"), "c", "--hints:off", "policy.nim"], check=True)
    return ["./policy"]


@pytest.mark.parametrize("build", [in_python, pytest.param(in_nim, marks=pytest.mark.slow)])
def test_the_lines_pick_at_random_alike_in_a_team_and_as_the_variable_says(build):
    Path("knobs.json").write_text(json.dumps(LISTS))
    command = build()

    def picks(game, slot=0, **env):
        env["COWORLD_PLAYER_WS_URL"] = f"ws://game-{game}.invalid:8080/player?slot={slot}&token=t{slot}"
        lines = subprocess.run(command, env=env, capture_output=True, check=True).stdout.splitlines()
        assert {json.loads(line)["event"] for line in lines} == {"knobs"}
        return [tuple(json.loads(line)["picks"].values()) for line in lines]

    alone = Counter(picks(0)[1:])
    assert alone.keys() == {(steal, grab, "near") for steal in LISTS["steal"] for grab in LISTS["grab"]}
    assert min(alone.values()) > 20
    teams = [(picks(game)[0], picks(game, 3)[0]) for game in range(8)]
    assert all(first == second for first, second in teams)
    assert len(set(teams)) > 2
    assert set(picks(0, COWORLD_KNOBS='{"steal": [3.5]}')) == {(3.5,)}


@pytest.fixture
def sdk(monkeypatch):
    require_program("coworld", "run `./run --group sdk pytest`")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.slow
def test_the_example_is_tuned_and_fresh_games_show_the_gain(sdk):
    shutil.copytree(PAINTER, "example")
    play = ("play", "greedy", "-n120", "--play=example/play.toml")
    before = cli_json(*play)["results"]["win"]
    result = cli_json("tune", "example/tune.toml", "--local", "--seed=1")
    subprocess.run(result["adopt_with"], shell=True, check=True)
    assert before < 50 < 85 < cli_json(*play)["results"]["win"]
    assert "knob_unused" not in [concern["code"] for concern in result["concerns"]]


class Engine:
    """Plays a game through the example's batch program, with the files of the version that was uploaded."""

    def __init__(self, process, scratch):
        self.process = process
        self.scratch = scratch
        self.games = 0

    def __call__(self, seats, folders):
        self.games += 1
        out = self.scratch / str(self.games)
        out.mkdir(parents=True)
        players = [
            {"run": f"python {folder}/greedy.py" if folder else "python rivals.py", "env": {"STYLE": label[:-3]}}
            for label, folder in zip(seats, folders, strict=True)
        ]
        config = load(PAINTER / "manifest.json")["variants"][0]["game_config"] | {"tokens": ["a", "b"]}
        print(
            json.dumps({"out": str(out), "seed": self.games, "config": config, "seats": players}),
            file=self.process.stdin,
        )
        self.process.stdin.flush()
        assert self.process.stdout.readline().strip() == str(out)
        logs = {slot: (out / f"logs/policy_agent_{slot}.log").read_text() for slot in (0, 1) if folders[slot]}
        return load(out / "results.json"), logs


@pytest.mark.slow
def test_the_example_on_hosted_games_from_first_upload_to_verdict_with_kills(sdk, hosted, tmp_path):
    store = tmp_path / "platform"
    Path("player").mkdir()
    for name in ("greedy.py", "knobs.json"):
        shutil.copy(PAINTER / name, "player")
    shutil.copytree("player", store / "v1")
    config = (PAINTER / "tune.toml").read_text().replace('"knobs.json"', '"player/knobs.json"')
    Path("tune.toml").write_text(f"upload = {json.dumps(upload_command(store))}\n{config}")
    batch = [sys.executable, "-B", "fast_games.py"]
    with subprocess.Popen(batch, cwd=PAINTER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        rivals = ("sweeper:v1", "thief:v1", "drifter:v1")
        platform = Live(hosted, store, Engine(process, tmp_path / "engine"), rivals, "paintarena")
        tune = shlex.split("tune --league PaintArena --baseline p:v1 --lift 25% --budget 600 --interval 0.05")
        moments = [
            lambda: len(platform.versions) == 2,
            lambda: platform.spent > 12,
            lambda: len(platform.versions) == 3,
            lambda: platform.games_of("p:v4") > 60,
            lambda: len(platform.versions) == 5,
            lambda: platform.games_of("p:v5"),
        ]
        for has_come in moments:
            with subprocess.Popen([*COMMAND, *tune], stdout=subprocess.DEVNULL) as run:
                while not has_come():
                    assert run.poll() is None
                    time.sleep(0.01)
                run.kill()
        result = cli_json(*tune)
    assert (result["verdict"], result["trials"]) == ("improved", ["p:v2", "p:v3", "p:v4"])
    assert result["charged"] == platform.spent == result["episodes"]["usable"] + 2 * platform.games_of("p:v5") <= 600
    assert Path("player/knobs.json").read_bytes() == (PAINTER / "knobs.json").read_bytes()
    assert list(cli_json("status")["best"].values()) == ["p:v5"]
