import gzip
import json
import random
import struct
import zlib
from pathlib import Path

import pyarrow as pa
import pytest

from coworld_artifacts.inspection import inspect_file
from coworld_shared.errors import InputError
from support import BASE, CREWRIFT, GAMES, cli, cli_json, error_of, load, outside_data

GAME = BASE / "ab_base-001"
TAPE = zlib.decompress((GAME / "replay.z").read_bytes())


def inspected(data, name="file.json"):
    Path(name).write_bytes(data)
    return cli_json("inspect", name)


def text(value):
    return struct.pack("<H", len(value)) + value.encode()


def trace(folder):
    return [json.loads(line) for line in pa.input_stream(folder / "trace-24.jsonl.zst").read().splitlines()]


@pytest.mark.parametrize(
    "folder", [GAME, CREWRIFT / "field/field-002", CREWRIFT / "live/live-003"], ids=lambda p: p.name
)
def test_a_crewrift_replay_agrees_with_the_engines_own_expander(folder):
    facts, rows = cli_json("inspect", folder), trace(folder)
    assert facts["ticks"] + 1 == rows[-1]["value"]["tick_count"]
    assert {join["slot"]: join["name"] for join in facts["joins"]} == dict(
        enumerate(load(folder / "results.json")["names"])
    )
    traced = {(row["ts"], row["player"], row["value"]["text"]) for row in rows if row["key"] == "chat"}
    assert traced <= {(line["tick"], line["slot"], line["text"]) for line in facts["chat"]}
    assert "token" not in json.dumps(facts)


def test_the_replay_has_the_chat_that_the_trace_drops():
    assert len(cli_json("inspect", GAME)["chat"]) > sum(row["key"] == "chat" for row in trace(GAME))
    assert "cut at 2" in cli("inspect", GAME, "--limit", 2).stdout


def test_a_leave_shifts_the_join_order():
    assert [leave["slot"] for leave in cli_json("inspect", CREWRIFT / "live/live-003")["leaves"]] == [2, 0, 5]


@pytest.mark.parametrize(("pack", "name"), [(bytes, "none"), (zlib.compress, "zlib"), (gzip.compress, "gzip")])
def test_the_bytes_decide_not_the_name(pack, name):
    facts = inspected(pack(TAPE), "replay.json.z")
    assert (facts["kind"], facts["compression"]) == ("crewrift", name)


def test_a_cut_replay_gives_what_is_there_and_says_where_it_ends():
    facts = inspected(TAPE[:30001])
    assert "cut inside the record" in facts["damage"]
    assert 0 < facts["ticks"] < 3903


@pytest.mark.parametrize("version", [2, 3, 4])
def test_among_them(version):
    header = b"BITWORLD" + struct.pack("<H", version) + text("among_them") + text("1") + bytes(8) + text("{}")
    join = struct.pack("<BIB", 3, 0, 0) + text("Ada") + (struct.pack("<h", 5) + text("hush") if version > 2 else b"")
    chat = struct.pack("<BIB", 5, 1000, 0) + text("hi") if version == 4 else b""
    facts = inspected(header + join + struct.pack("<BIQ", 1, 1, 9) + chat + struct.pack("<BIQ", 1, 2, 9))
    assert (facts["kind"], facts["ticks"], facts["damage"]) == ("among_them", 2, None)
    assert facts["joins"] == [{"tick": 1, "slot": 5 if version > 2 else 0, "name": "Ada"}]
    assert facts["chat"] == ([{"tick": 25, "slot": 5, "text": "hi", "name": "Ada"}] if version == 4 else [])


def test_polyworld():
    facts = inspected(gzip.compress(b"POLYWORLDREPLAY" + struct.pack("<HH", 2, 4) + text("cogs_vs_clips") + bytes(99)))
    assert (facts["game"], facts["format_version"], facts["game_version"]) == ("cogs_vs_clips", 2, 4)
    assert "expander" in facts["note"]
    other = inspected(b"POLYWORLDREPLAY" + struct.pack("<HH", 2, 4) + text("gods_of_the_arena") + bytes(99))
    assert "Cogs" not in other["note"]


def test_paintarena():
    facts = cli_json("inspect", GAMES / "paintarena" / "pa02_greedy_sweep")
    assert ([seat["score"] for seat in facts["seats"]], facts["ticks"], facts["map_size"]) == ([73, 11], 100, [12, 8])
    assert "token" not in json.dumps(facts)


@pytest.mark.parametrize(
    ("name", "version", "ownership"),
    [
        ("v1_sequence.json.z", 1, None),
        ("v2_dinky7.json.gz", 2, None),
        ("v3_planky.json.z", 3, "collective_id"),
        ("v4_collective_tags_2026-02-19.json.z", 4, "collective_id"),
        ("v4_tags_200_ticks_2026-03-28.json.z", 4, "tags"),
    ],
)
def test_every_mettagrid_version(name, version, ownership):
    path = outside_data("public", "mettagrid-replays", name)
    facts, raw = cli_json("inspect", path), json.loads(zlib.decompress(path.read_bytes(), 47))
    assert (facts["format_version"], facts["junction_ownership"]) == (version, ownership)
    assert len(facts["seats"]) == raw["num_agents"]


def test_an_evaluation_summary_is_per_episode_and_merges_all_three_buckets():
    summary = {
        "episodes": 2,
        "policy_summaries": [{"agent_count": 6, "avg_agent_metrics": {"action.move.success": 1000}}] * 2,
        "avg_game_stats": {"cogs/aligned.junction.held": 2916},
        "avg_time_averaged_game_stats": {"cogs/aligned.junction.held": 1158},
        "per_episode_per_policy_avg_rewards": {"0": [3.0, None], "1": [5.0, 1.0]},
    }
    facts = inspected(json.dumps({"missions": [{"mission_name": "m", "mission_summary": summary}]}).encode("utf-16"))
    assert [(policy["mean_score"], policy["episodes"]) for policy in facts["policies"]] == [(4, 2), (1, 1)]
    values = [(row["stat"], row["value"]) for row in facts["stats"]]
    assert {("action.move.success", 500), ("death", 0)} < set(values)
    assert [value for stat, value in values if stat.startswith("cogs/")] == [2916, 1158]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b'{"detail": "x"}', "JSON of another kind"),
        (TAPE[:40], "cut short"),
        (b"\x89PNG", "no known game"),
    ],
    ids=["empty", "json", "header", "png"],
)
def test_what_is_not_a_replay_gets_a_clear_message(data, words):
    Path("f").write_bytes(data)
    assert words in error_of("inspect", "f", code=2)


def test_any_damage_gives_a_result_or_a_clear_error():
    rng, outcomes = random.Random(0), set()
    paint = gzip.decompress((GAMES / "paintarena" / "pa02_greedy_sweep" / "replay.json.gz").read_bytes())
    for _ in range(300):
        data = bytearray(rng.choice([TAPE[:4000], zlib.compress(TAPE[:4000]), paint]))
        for _ in range(rng.randint(1, 4)):
            data[rng.randrange(min(len(data), 2000))] = rng.randrange(256)
        Path("f").write_bytes(data[: rng.choice([None, rng.randrange(len(data))])])
        try:
            outcomes.add(inspect_file(Path("f"))["kind"])
        except InputError:
            outcomes.add("error")
    assert outcomes == {"crewrift", "paintarena", "error"}
