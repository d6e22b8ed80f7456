"""`play` beside a bare loop that starts the same programs with the same number of workers.

./run --group sdk python benchmarks/local_play.py [batch] [processes]

As processes, both play `examples/painter` on the SDK's real server. The batch program plays no game at all, and only
writes files of a real game's size, so that all of our own cost shows. Each run is a whole command, start-up included.
"""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

PAINTER = Path(__file__).resolve().parents[1] / "examples" / "painter"
WORKERS, RUNS = 2, 3
GAMES = {"batch": (1_000, 10_000), "processes": (24,)}
FILES = {"batch": "play.toml", "processes": "processes.toml"}
IDLE_BATCH = """
import json, os, sys
frames = json.dumps([[tick % 3 - 1] * 120 for tick in range(100)])
for line in sys.stdin:
    game = json.loads(line)
    out, seed = game["out"], game["seed"]
    scores = [seed % 47, seed % 43]
    files = {"results.json": json.dumps({"scores": scores, "painted_tiles": scores, "ticks": 100})}
    files["replay"] = '{"config": %s, "seed": %d, "frames": %s}' % (json.dumps(game["config"]), seed, frames)
    files |= {f"logs/policy_agent_{slot}.log": "a line of the log\\n" * 20 for slot in (0, 1)}
    os.mkdir(out + "/logs")
    for name, text in files.items():
        with open(f"{out}/{name}", "w") as file:
            file.write(text)
    print(out, flush=True)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """At the peak of the largest process."""


def bare_games(play: dict[str, Any], numbers: range) -> Iterator[dict[str, Any]]:
    variant = json.loads(Path(play["manifest"]).read_text())["variants"][0]["game_config"]
    config = variant | play.get("config", {}) | {"tokens": ["a" * 24, "b" * 24]}
    for number in numbers:
        out = Path("out", str(number)).absolute()
        out.mkdir(parents=True)
        names = ["painter", play["rivals"][number % len(play["rivals"])]]
        seats = [{"name": name, "env": {}} | play["players"][name] for name in names]
        yield {"out": str(out), "seed": number, "config": config, "seats": seats}


def bare_batch(play: dict[str, Any], numbers: range) -> None:
    with subprocess.Popen(play["batch"], shell=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        assert program.stdin
        assert program.stdout
        for game in bare_games(play, numbers):
            program.stdin.write(f"{json.dumps(game)}\n".encode())
            program.stdin.flush()
            program.stdout.readline()


def bare_processes(play: dict[str, Any], numbers: range) -> None:
    for game in bare_games(play, numbers):
        out = Path(game["out"])
        (out / "config.json").write_text(json.dumps(game["config"]))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        files = {"CONFIG": "config.json", "RESULTS": "results.json", "SAVE_REPLAY": "replay"}
        env = {f"COGAME_{what}_URI": (out / name).as_uri() for what, name in files.items()}
        started = [start(play["server"], env | {"COGAME_HOST": "127.0.0.1", "COGAME_PORT": str(port)})]
        while not is_healthy(port):
            time.sleep(0.02)
        for slot, seat in enumerate(game["seats"]):
            address = f"ws://127.0.0.1:{port}/player?slot={slot}&token={game['config']['tokens'][slot]}"
            started.append(start(seat["run"], seat["env"] | {"COWORLD_PLAYER_WS_URL": address}))
        for process in started:
            process.wait()


def start(command: str, env: dict[str, str]) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, shell=True, env=os.environ | env, stdout=quiet, stderr=quiet)


def is_healthy(port: int) -> bool:
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    return False


def bare_loop(way: str, games: int) -> None:
    play = tomllib.loads(Path(FILES[way]).read_text())
    loop = bare_batch if way == "batch" else bare_processes
    with ThreadPoolExecutor(WORKERS) as threads:
        list(threads.map(lambda first: loop(play, range(first, games, WORKERS)), range(WORKERS)))


def cost_of(command: list[str], games: int) -> Cost:
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    assert (status, len(list(Path("out").glob("*/results.json")))) == (0, games), command
    shutil.rmtree("out")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def median(costs: list[Cost]) -> Cost:
    seconds = statistics.median(cost.seconds for cost in costs)
    cpu_seconds = statistics.median(cost.cpu_seconds for cost in costs)
    return Cost(seconds, cpu_seconds, max(cost.megabytes for cost in costs))


def compare(way: str, games: int) -> None:
    play = ["coworld-skills", "play", "painter", f"--play={FILES[way]}", f"--workers={WORKERS}", "--out=out"]
    commands = {"bare loop": [sys.executable, __file__, "bare", way, str(games)], "play": [*play, f"--num={games}"]}
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(RUNS):
        for name, command in commands.items():
            costs[name].append(cost_of(command, games))
    bare, ours = map(median, costs.values())
    print(f"{way}, {games:,} games")
    for name, cost in zip(commands, (bare, ours), strict=True):
        each = ", ".join(f"{run.seconds:.1f}" for run in costs[name])
        print(f"  {name:10} {cost.seconds:6.2f} s ({each})  {cost.cpu_seconds:6.2f} s of CPU  {cost.megabytes:4.0f} MB")
    added = 1000 * (ours.seconds - bare.seconds) / games
    added_cpu = 1000 * (ours.cpu_seconds - bare.cpu_seconds) / games
    share = bare.seconds / ours.seconds
    print(f"  {share:.0%} of its games an hour; {added:+.2f} ms a game, and {added_cpu:+.2f} ms of CPU", flush=True)


def main(ways: list[str]) -> None:
    with tempfile.TemporaryDirectory() as home:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.update(HOME=home, SOFTMAX_CONFIG_DIR=home, COGAMES_API_URL="http://127.0.0.1:9", PATH=path)
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.chdir(shutil.copytree(PAINTER, Path(home, "painter")))
        Path("fast_games.py").write_text(IDLE_BATCH)
        for way in ways:
            for games in GAMES[way]:
                compare(way, games)


if __name__ == "__main__":
    if sys.argv[1:2] == ["bare"]:
        bare_loop(sys.argv[2], int(sys.argv[3]))
    else:
        main(sys.argv[1:] or list(GAMES))
