"""A toy game to play locally, with the programs in `local/programs`, and what they noted of their games."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from support import ROOT, load

PROGRAMS = ROOT / "tests" / "local" / "programs"
PYTHON = f"{shlex.quote(sys.executable)} -I -S -u"
PLAYERS = {"old": {}, "new": {"SKILL": 0.6}, "ann": {}, "bob": {}}


def write_toy(way="batch", *, seats=2, rivals=("ann",), schema=None, variant=None, config=None, timeout=None, **envs):
    """Write `play.toml` and what it names. Each further keyword is a player, with its environment."""
    tokens = {"type": "array", "minItems": seats, "maxItems": seats}
    config_schema = {"type": "object", **(schema or {})}
    config_schema["properties"] = {"tokens": tokens, **config_schema.get("properties", {})}
    numbers = {"type": "array", "items": {"type": "number"}}
    results_schema = {"type": "object", "properties": {"scores": numbers, "noise": numbers}}
    game = {"name": "dice", "version": "1", "config_schema": config_schema, "results_schema": results_schema}
    variants = [{"id": "usual", "game_config": variant or {}}, {"id": "long", "game_config": {"rounds": 9}}]
    Path("manifest.json").write_text(json.dumps({"game": game, "variants": variants}))
    for name in (f"{way}.py", "player.py"):
        shutil.copy(PROGRAMS / name, name)
    lines = settings({"manifest": "manifest.json", "rivals": list(rivals), way: f"{PYTHON} {way}.py"})
    lines += settings({"timeout": timeout} if timeout else {})
    lines += ["[config]", *settings(config or {})]
    for name, env in (PLAYERS | envs).items():
        lines += [f"[players.{json.dumps(name)}]", *settings({"run": f"{PYTHON} player.py"})]
        lines.append(f"env = {{ {', '.join(settings(env))} }}")
    Path("play.toml").write_text("\n".join(lines) + "\n")


def settings(values):
    return [f"{key} = {json.dumps(value)}" for key, value in values.items()]


def replace_in(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new, 1))


def noted(key):
    notes = map(json.loads, Path(os.environ["TOY_NOTES"]).read_text().split("\n")[:-1])
    return [note[key] for note in notes if key in note]


def games_in(folder):
    return sorted(Path(folder).glob("game-*"))


def rows_in(folder):
    return [load(game / "episode.json") for game in games_in(folder)]


def seatings_in(folder):
    return [tuple(seat["policy_name"] for seat in row["participants"]) for row in rows_in(folder)]


def seeds_in(folder):
    return [row["played_locally"]["seed"] for row in rows_in(folder)]


def wait_until(condition):
    """The limit only keeps a broken test from waiting for ever."""
    limit = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.02)


def survivors():
    """The noted processes that still run."""
    pids = ",".join(map(str, {*noted("pid"), *noted("hung")}))
    listed = subprocess.run(["ps", "-o", "pid=,stat=", "-p", pids], capture_output=True, text=True).stdout
    return [line for line in listed.splitlines() if "Z" not in line]
