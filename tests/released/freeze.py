"""Freeze what this release stores, for every later one to open. An archive is never made again.

./run python tests/released/freeze.py tests/released/stored-N.zip
./run python tests/released/freeze.py tests/released/paused-N.zip
./run python tests/released/freeze.py tests/released/open-N.zip
./run python tests/released/freeze.py tests/released/tuned-N.zip
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from coworld_bundle.sample import sample_episodes
from coworld_bundle.sandbox.server import sandbox
from coworld_bundle.sandbox.switches import Switches
from coworld_shared.episodes.reader import read_episodes
from live_platform import Coins, Live, upload_command
from support import SAMPLE, cli, request_body, write_duels
from toy_game import write_toy

DESIGN = {
    "format": "coworld-skills/experiment",
    "version": 1,
    **dict.fromkeys(("hypothesis", "mechanism", "where", "what_changes", "if_true", "decision_rule"), "v2 wins."),
    "if_false": "It does not.",
    "confounds": [{"confound": "Opponents", "answer": "The same."}],
    "instrument": {"kind": "query", "episodes": ["run/baseline", "run/candidate"], "policy": "p:v2", "against": "p:v1"},
    "measure": {"metric": "win_rate"},
    "predictions": {"if_true": [0.8, None], "if_false": [None, 0]},
}
OPEN_RUN = [
    *("ab", "run", "--baseline=p:v3", "--candidate=p:v4", "--league=Duel", "--out=open"),
    *("--until-decided", "--lift=50%", "--budget=200", "--guard=score"),
]
TUNE = 'file = "player/knobs.json"\nplayer = "new"\nupload = "false"\nknobs.x = { low = 0, high = 4 }\n'
HOSTED_TUNING = ["tune", "--league=Duel", "--baseline=p:v1", "--lift=40%", "--budget=370", "--out=hosted"]
LOCAL = [
    ["play", "old", "-n2", "--out=played"],
    ["ab", "run", "--local", "--baseline=old", "--candidate=new", "-n4", "--out=screen"],
    ["tune", "--local", "-n36", "--out=tuning"],
]


def store(scratch):
    """Use each skill that keeps something, and return the sandbox's address."""
    duels = [write_duels(scratch / v, f"p:{v}", wins) for v, wins in (("v1", [1] + [0] * 11), ("v2", [0] + [1] * 11))]
    duels += [write_duels(scratch / v, f"p:{v}", wins) for v, wins in (("v3", [1, 0, 0, 0] * 7), ("v4", [1] * 28))]
    with sandbox([*sample_episodes().episodes, *read_episodes(*duels).episodes], Switches(pace=0)) as running:
        os.environ["COGAMES_API_URL"] = running.url
        cli("fetch", running.state.create(request_body(episodes=2)).id, "--out", "downloads")
        cli("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "-n12", "--interval=0.1", "--out=run")
        cli(*OPEN_RUN, "--interval=0.1")
    shutil.rmtree("open/warehouse")  # large, and built again from the games
    cli("status", "note", "p:v4", "It never loses.")
    cli("status", "best", "p:v4", "--league=Duel")
    cli("build", "downloads", "--out", "warehouse")
    Path("design.json").write_text(json.dumps(DESIGN))
    cli("experiment", "approve", "design.json", "--by", "The author", "--words", "Yes.")
    cli("experiment", "run", "design.json")
    champion = {"schema": "crewborg-suspicion-weights/v1", "coefficients": {"witnessed_kills": 1}}
    Path("weights.json").write_text(json.dumps(champion))
    Path("refit.toml").write_text('weights = "weights.json"\nmin_games = 40\n')
    cli("refit", "run", "--episodes", SAMPLE)
    shutil.rmtree(".coworld-skills/refit/refit/warehouse")  # large, and of the same format as the other
    return running.url


def pause(scratch):
    """Run out of credits between the two arms of a second wave, and return the sandbox's address."""
    write_duels(Path("recorded/v1"), "p:v1", [1, 0, 0, 0, 0, 0, 0, 0, 0, 1])
    write_duels(Path("recorded/v2"), "p:v2", [0, 1, 1, 1, 1, 1, 1, 1, 1, 1])
    run = ("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "-n10", "--wave=4")
    with sandbox(read_episodes(Path("recorded")).episodes, Switches(pace=0, credits=13)) as running:
        cli(*run, "--interval=0.1", "--server", running.url, code=3)
    (warehouse,) = Path(".coworld-skills").glob("ab/*/warehouse")
    shutil.rmtree(warehouse)  # large, and built again from the games
    return running.url


def pause_after_a_look(scratch):
    """Stop an open run at its budget, one look short of its verdict, and return the sandbox's address."""
    write_duels(Path("recorded/v1"), "p:v1", [1, 0, 0, 0] * 7 + [0] * 14)
    write_duels(Path("recorded/v2"), "p:v2", [1, 0] * 14 + [1] * 14)
    run = ("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "--guard=score")
    with sandbox(read_episodes(Path("recorded")).episodes, Switches(pace=0)) as running:
        cli(*run, "--until-decided", "--lift=30%", "--budget=60", "--interval=0.1", "--server", running.url)
    (warehouse,) = Path(".coworld-skills").glob("ab/*/warehouse")
    shutil.rmtree(warehouse)
    return running.url


def tune(scratch):
    """Play, compare and tune locally, and pause a hosted tuning after its first round. Return the sandbox's address."""
    os.environ["TOY_NOTES"] = str(scratch / "notes")
    write_toy()
    Path("play.toml").write_text(Path("play.toml").read_text().replace(sys.executable, "python3"))
    Path("player").mkdir()
    Path("player/knobs.json").write_text('{"x": [1]}')
    shutil.copytree("player", scratch / "platform/v1")
    Path("tune.toml").write_text(TUNE.replace('"false"', json.dumps(upload_command(scratch / "platform"))))
    with contextlib.ExitStack() as stack:

        def start(games, **switches):
            return stack.enter_context(sandbox(read_episodes(games).episodes, Switches(pace=0, **switches)))

        server = Live(start, scratch / "platform", Coins(), credits=110).sandbox.url
        cli(*HOSTED_TUNING, "--server", server, code=3)
    for folder in Path("hosted").glob("round-*"):
        shutil.rmtree(folder)  # large, and of the same format as any download
    Path("tune.toml").write_text(TUNE)
    for command in LOCAL:
        cli(*command)
    shutil.rmtree("screen/warehouse")
    return server


def main(archive):
    use = {"stored": store, "paused": pause, "open": pause_after_a_look, "tuned": tune}[archive.name.partition("-")[0]]
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "player").resolve()
        (root / ".git").mkdir(parents=True)
        os.environ.update(HOME=scratch, SOFTMAX_CONFIG_DIR=scratch)
        with contextlib.chdir(root):
            server = use(Path(scratch))
        host = "@" + urlsplit(server).netloc.replace(":", "-")  # in the name of a run's folder
        with zipfile.ZipFile(archive, "x", zipfile.ZIP_DEFLATED) as frozen:
            for file in sorted(
                f for f in root.rglob("*") if f.is_file() and f.suffix != ".html" and not f.name.startswith(".lock")
            ):
                content = file.read_bytes()
                if file.suffix == ".json":
                    content = content.replace(server.encode(), b"<server>").replace(bytes(root), b"<root>")
                    content = content.replace(host.encode(), b"@<host>")
                name = file.relative_to(root).as_posix()
                frozen.writestr(name.replace(host, "@<host>"), content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
