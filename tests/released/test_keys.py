"""`keys.txt` declares the keys of every `--json` answer. Its head says how to read it."""

import json
import re
import shlex
from itertools import takewhile
from pathlib import Path
from string import Template

import pytest

from support import (
    BASE,
    CAND,
    GAMES,
    SAMPLE,
    cli_json,
    commands,
    copy,
    edit,
    load,
    request_body,
    spawn,
    trace_rows,
    write_duels,
    write_trace,
)
from toy_game import write_toy

pytestmark = pytest.mark.slow

_, SHAPES, *PARAGRAPHS = Path(__file__).with_name("keys.txt").read_text().split("\n\n")
DESIGN = {
    "format": "coworld-skills/experiment",
    "version": 1,
    **dict.fromkeys(("hypothesis", "mechanism", "where", "what_changes", "if_true"), "v2 wins."),
    **dict.fromkeys(("if_false", "decision_rule"), "It does not."),
    "confounds": [{"confound": "Opponents", "answer": "The same."}],
    "instrument": {"kind": "query", "episodes": ["duels"], "policy": "p:v2", "against": "p:v1"},
    "measure": {"metric": "win_rate"},
    "predictions": {"if_true": [0.9, None], "if_false": [None, 0]},
}
SUMMARY = {
    "episodes": 1,
    "policy_summaries": [{"agent_count": 1, "avg_agent_metrics": {}}],
    "avg_game_stats": {},
    "avg_time_averaged_game_stats": {},
    "per_episode_per_policy_avg_rewards": {"0": [3.0]},
}
FILES = {
    "body.json": json.dumps(request_body(episodes=1)),
    "design.json": json.dumps(DESIGN),
    "engine/rules.txt": "",
    "knobs/tune.toml": 'file = "knobs.json"\nplayer = "new"\nupload = "false"\nknobs.x = { low = 0, high = 1 }',
    "knobs/choice.toml": 'file = "knobs.json"\nplayer = "new"\nknobs.y = { values = [1, 2] }',
    "knobs/knobs.json": '{"x": [0], "y": [1]}',
    "league.toml": 'league = "Duel"\nscrape_games = 1',
    "polyworld.replay": "POLYWORLDREPLAY\2\0\4\0\1\0x",
    "probe.sh": "echo 1",
    "refit.toml": 'episodes = "traced"\nweights = "weights.json"\nbuild = "true"\n'
    "min_games = 0\nmin_auc = 0\nchampion_margin = 1\nheld_out = 0.15",
    "summary.json": json.dumps({"missions": [{"mission_name": "m", "mission_summary": SUMMARY}]}),
    "user_preferences.md": "```toml\nbudget = 200\nepisodes = 4\n```",
    "weights.json": '{"schema": "crewborg-suspicion-weights/v1", "coefficients": {"witnessed_kills": 1}}',
}


def entries(paragraph):
    """The two sides of each line, after the paragraph's title."""
    return [line.split(" = ") for line in paragraph.splitlines()[1:]]


def paths_in(keys):
    """`a{b c[d]}` gives a, a.b, a.c and a.c.[].d, as tuples."""
    for name, shape in reversed(entries(SHAPES)):
        keys = re.sub(rf"\b{name}\b", shape, keys)
    outer = [()]
    for key, opens, closes in re.findall(r"([\w*]*)([{[]?)([]}]*)", keys):
        path = (*outer[-1], key) if key else outer[-1]
        yield path
        if opens:
            outer.append((*path, "[]") if opens == "[" else path)
        del outer[len(outer) - len(closes) :]


def has(value, path):
    if not path:
        return True
    key, *rest = path
    if key == "[]":
        return isinstance(value, list) and any(has(item, rest) for item in value)
    if not isinstance(value, dict):
        return False
    return any(has(item, rest) for name, item in value.items() if key in (name, "*"))


def answer_of(words):
    if words[0] == "!":
        return cli_json(*words[1:], code=1)
    if words[0] not in ("dashboard", "sandbox"):
        return cli_json(*words)
    with spawn(*words, "--json") as server:  # these serve until they are stopped
        try:
            return json.loads("".join(takewhile(lambda line: line != "}\n", server.stdout)) + "}")
        finally:
            server.kill()


def write_log(game, slot, lines):
    (game / "logs").mkdir(exist_ok=True)
    (game / "logs" / f"policy_agent_{slot}.log").write_text("\n".join(map(json.dumps, lines)))


@pytest.fixture
def names(serve, docker, sample_warehouse, monkeypatch, tmp_path):
    """Write what the commands need, rich enough to fill every list. Gives the `$names`."""
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    write_toy(old={"DICE": "loaded", "REPLAY": "same"})
    monkeypatch.setenv("TOY_NOTES", str(tmp_path / "notes"))
    for version, wins in (("v1", [None, *[1, 0, 0, 0] * 6]), ("v2", [0, 1] * 12)):
        for game in write_duels(Path("duels", version), f"p:{version}", wins).iterdir():
            edit(game / "episode.json", variant_name=version)  # a mismatch
            write_log(game, 0, [{"tick": 7, "event": "hunt"}])
    ranking = [{"slot": slot, "features": {}} for slot in range(8)]
    snapshot = {"event": "domain.suspicion_snapshot", "ranking": ranking}
    for game in BASE.iterdir():
        traced = copy(game, Path("traced", game.name))
        edit(traced / "episode.json", rehearsal=True)
        write_log(traced, 1, [snapshot | {"tick": tick} for tick in range(0, 3000, 100)])
    torn = copy(min(CAND.iterdir()), Path("torn"))
    write_trace(torn, trace_rows(torn)[:9])
    sandbox = serve(SAMPLE, Path("duels"), faults={"straggler": 1})
    roster = [{"player": {"policy_ref": ref}} for ref in ("p:v1", "rival:v1")]
    duel = {"target": {"league_name": "Duel"}, "roster": roster, "num_episodes": 2}
    return {
        "stuck": sandbox.state.create(duel).id,
        "request": sandbox.state.create(duel).id,
        "episode": load(min(CAND.glob("*/episode.json")))["id"],
        "duel": "--baseline p:v1 --candidate p:v2 --league Duel",
        "games": shlex.quote(str(GAMES)),
        "sample": shlex.quote(str(SAMPLE)),
        "warehouse": shlex.quote(str(sample_warehouse)),
    }


@pytest.mark.parametrize("paragraph", PARAGRAPHS, ids=lambda text: text.split()[1])
def test_no_declared_key_has_gone(paragraph, names):
    gone = []
    for line, keys in entries(paragraph):
        answer = answer_of(shlex.split(Template(line).substitute(names)))
        gone += [f"{line}: {'.'.join(path)}" for path in paths_in(keys) if not has(answer, path)]
    assert not gone, "\n".join(gone)


def test_every_command_with_json_is_declared():
    lines = [line.removeprefix("! ").split() for text in PARAGRAPHS for line, _ in entries(text)]
    for words, command in commands().items():
        if any("--json" in param.opts for param in command.params):
            assert list(words) in [line[: len(words)] for line in lines]
