"""Helpers that the tests share."""

import html
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
import msgspec
import pyarrow as pa
import pytest
from click.testing import CliRunner

from coworld_bundle.cli import main
from coworld_bundle.sample import SAMPLE
from coworld_shared.episodes.reader import read_episodes
from coworld_warehouse.build import build
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.query import Warehouse

ROOT = Path(__file__).parents[1]
GAMES = ROOT / "tests" / "games"
CREWRIFT = GAMES / "crewrift"
BASE, CAND = SAMPLE / "ab_base", SAMPLE / "ab_cand"
LINEUP = ["steady:v3", "loudmouth:v2", "skipper:v1", "timid:v1", "lazy:v1", "blinkers:v1", "steady:v3"]
COMMAND = [sys.executable, "-m", "coworld_bundle"]


def commands(group=main, prefix=()):
    """Each command, by the words that call it."""
    found = {}
    for name, command in group.commands.items():
        found |= commands(command, (*prefix, name)) if isinstance(command, click.Group) else {(*prefix, name): command}
    return found


def cli(*args, code=0, stdin=None):
    """Run a command in this process, and insist on its exit code."""
    result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False, input=stdin)
    assert result.exit_code == code, result.output
    return result


def cli_any(*args):
    """The exit code of a command that may fail, but never with a traceback."""
    return CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False).exit_code


def cli_json(*args, code=0):
    return json.loads(cli(*args, "--json", code=code).stdout)


def error_of(*args, code):
    """The one message that a failing command gives."""
    result = cli(*args, code=code)
    assert result.stdout == ""
    assert [line.startswith("Error: ") for line in result.stderr.splitlines()].count(True) == 1
    return result.stderr


def spawn(*args):
    return subprocess.Popen([*COMMAND, *map(str, args)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def outside_data(*parts):
    """A path in the larger data set, which is kept outside the repository."""
    path = Path(os.environ.get("COWORLD_SKILLS_DATA", ROOT.parent / "shared" / "data")).joinpath(*parts)
    if not path.exists():
        pytest.skip("needs the larger data set; see COWORLD_SKILLS_DATA in docs/architecture.md")
    return path


def require_program(name, how):
    """A program that a user may lack, but CI may not."""
    found = shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}: {how}")
    return found


def copy(source, destination):
    """A writable copy, whatever the source's permissions."""
    for file in source.rglob("*"):
        if file.is_file():
            target = destination / file.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(file.read_bytes())
    return destination


def load(path):
    return json.loads(path.read_text())


def edit(path, **changes):
    path.write_text(json.dumps(load(path) | changes))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


def write_episode(root, index, policies, results, **fields):
    """A made-up episode, created `index` seconds into the day."""
    participants = [
        {"position": slot, "policy_name": label.rpartition(":v")[0], "version": int(label.rpartition(":v")[2])}
        | {"policy_version_id": str(uuid.uuid5(uuid.NAMESPACE_URL, label))}
        for slot, label in enumerate(policies)
    ]
    row = {
        "id": f"ereq_{uuid.uuid5(uuid.NAMESPACE_URL, f'{root}/{index}')}",
        "status": "completed",
        "coworld_name": "duel",
        "coworld_version": "1",
        "participants": participants,
        "created_at": (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=index)).isoformat(),
    }
    folder = root / f"game-{index:04}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "episode.json").write_text(json.dumps(row | fields))
    if results is not None:
        (folder / "results.json").write_text(json.dumps(results))
    return folder


def write_duels(root, policy, outcomes):
    """Two-seat games of an unknown Coworld: 1 is a win for `policy`, 0 a loss, None its own crash."""
    for index, won in enumerate(outcomes):
        crash = {"status": "failed", "error_type": "player_error", "failed_policy_index": 0} if won is None else {}
        write_episode(root, index, [policy, "rival:v1"], None if crash else {"scores": [won, 1 - won]}, **crash)
    return root


def request_body(subject="rookie:v1", episodes=4, **more):
    """A body that the sample games fit."""
    roster = [{"player": {"policy_ref": subject}, "slot": 0}, *({"player": {"policy_ref": ref}} for ref in LINEUP)]
    overrides = {"slots": [{"role": "imposter"}, *[{}] * 7]}
    body = {"target": {"league_name": "Crewrift"}, "roster": roster, "game_config_overrides": overrides}
    return body | {"num_episodes": episodes} | more


def kill_at_random_points(sandbox, args, seed, *, most_calls, kills=6):
    """Start a command again and again, killing it each time after a seeded number of calls to the sandbox."""
    rng = random.Random(seed)
    for _ in range(kills):
        goal, process = sandbox.state.calls.total() + rng.randint(1, most_calls), spawn(*args)
        while sandbox.state.calls.total() < goal and process.poll() is None:
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.01))
        process.kill()
        process.communicate()


def trace_rows(folder, cadence=24):
    trace = pa.input_stream(folder / f"trace-{cadence}.jsonl.zst").read()
    return msgspec.json.Decoder().decode_lines(trace)


def write_trace(folder, rows, separators=(",", ":")):
    """Replace an episode's traces with these rows."""
    for old in folder.glob("trace*"):
        old.unlink()
    (folder / "trace.jsonl").write_text("".join(json.dumps(row, separators=separators) + "\n" for row in rows))


def built(out, *paths, cadence=24):
    """A warehouse of `paths`, as a function from SQL to rows."""
    build(read_episodes(*paths), out, Settings(cadence=cadence))
    return asker(out)


def asker(warehouse):
    def ask(sql):
        with Warehouse(warehouse) as opened:
            return opened.query(sql).rows

    return ask


def stand_in(path, body):
    """An expander that does `body`, with `replay`, `trace` (the one recorded beside it) and `unzstd` at hand."""
    path.write_text(
        f"#!{sys.executable}\nimport os, pathlib, sys, time\nreplay = pathlib.Path(sys.argv[-1])\n"
        f"print(*sys.argv[1:], file=open({str(path) + '.calls'!r}, 'a'))\n"
        "def unzstd(file):\n"
        "    sys.modules['numpy'] = None\n"  # pyarrow starts in a third of the time without it
        "    import pyarrow\n"
        "    return pyarrow.input_stream(file).read()\n"
        "def trace():\n    return unzstd(replay.with_name('trace-24.jsonl.zst'))\n"
        f"say = sys.stdout.buffer.write\n{body}\n"
    )
    path.chmod(0o755)
    return path


def more_is_better(*metrics):
    """Describe the made-up game."""
    file = Path("coworld-lab/games/duel/game.toml")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f'[metrics.{name}]\nbetter = "higher"\n' for name in metrics))


def words_of(page):
    """The text of some HTML, as a reader sees it."""
    body = re.sub(r"(?s)<(style|script|title)\b.*?</\1>|</?code\b[^>]*>", "", page)
    body = re.sub(r'<span class="word">(.*?)</span>', r"\1", body)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def dashboard_of(*typed):
    """Its top line and the text of its panels, at one moment."""
    from coworld_survey.dashboard.feeds import feed_for

    with feed_for(list(map(str, typed)), None, None, 0.05) as feed:
        news = feed.read()
    return news.status, words_of(news.panels)
