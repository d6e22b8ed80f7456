"""Seeded property tests: whatever a replay, series or trace holds, there is a result or a clear error."""

import faulthandler
import gzip
import json
import os
import random
import zlib

import pytest

from coworld_shared.blobs import Blob
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.errors import InputError
from coworld_shared.replays.mettagrid import series
from coworld_shared.replays.tape import read_tape
from coworld_shared.text import decode, parse_json, parse_toml
from coworld_warehouse.build import build
from support import CREWRIFT, GAMES, cli_any, copy, edit, trace_rows

SEEDS = int(os.environ.get("COWORLD_SKILLS_SEEDS", 1))
FIELD = CREWRIFT / "field" / "field-002"
ODD = [None, True, -1, 0, 7, 2**31, -(2**63), 10**30, 1e308, 0.5, float("nan"), float("inf"), "", "x", "\ud800", [], {}]
ODD += [[None], [[]], [[0, None]], [[2**40, 1]], [1, 2], {"a": {}}]


@pytest.fixture(autouse=True)
def _no_hang():
    """A hang ends the run with its stack, instead of stalling it."""
    faulthandler.dump_traceback_later(600, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 3, 20])):
        at = rng.randrange(min(len(data), rng.choice([64, 2000, len(data)])) + 1)
        span = rng.choice([1, 4, 200, len(data)])
        data[at : at + rng.choice([0, 1, span])] = rng.choice(
            [b"", b"\xff" * 4, rng.randbytes(min(span, 200)), data[:at][-50:]]
        )
    return bytes(data)


def misshapen(document, rng):
    """A copy with one value, at any depth, swapped for an odd one or removed."""
    if not (isinstance(document, dict | list) and document) or rng.random() < 0.08:
        return rng.choice(ODD)
    changed, key = document.copy(), rng.choice(list(document) if isinstance(document, dict) else range(len(document)))
    if rng.random() < 0.08:
        del changed[key]
    else:
        changed[key] = misshapen(document[key], rng)
    return changed


def short_grid_replay():
    """A recorded Cogs vs Clips game, less its walls, its config and all but the start of each series."""
    document = json.loads(Blob(GAMES / "cogs-vs-clips" / "ab_candidate_s105" / "replay.json.z").read())
    things = [thing for thing in document["objects"] if "agent_id" in thing or thing["type_name"] == "junction"][-24:]
    things += [thing for thing in document["objects"] if "agent_id" in thing and thing not in things]
    objects = [{key: value[:12] if isinstance(value, list) else value for key, value in o.items()} for o in things]
    return {key: value for key, value in document.items() if key != "mg_config"} | {"objects": objects}


def assert_each_is_built_or_excluded(tmp_path, source, name, contents):
    """Also that `inspect` answers for each, and that one bad episode never takes a good one with it."""
    for number, content in enumerate([None, *contents]):
        folder = copy(source, tmp_path / "games" / str(number))
        (folder / "trace-1.jsonl.zst").unlink(missing_ok=True)
        edit(folder / "episode.json", id=f"ereq_{number}")
        if content is not None:
            (folder / name).write_bytes(content)
            if name.startswith("replay"):
                assert cli_any("inspect", folder / name, *["--json"] * (number % 2)) in (0, 1, 2)
    built = build(read_episodes(tmp_path / "games"), tmp_path / "warehouse")
    statuses = {record.episode_id: record for record in built.records}
    assert (built.accounting.found, statuses["ereq_0"].status) == (len(contents) + 1, "ok")
    assert all(record.status == "ok" or record.message for record in built.records)
    return built.accounting


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_tape_of_any_bytes(seed):
    rng, tape, outcomes = random.Random(seed), Blob(FIELD / "replay.z").read(), set()
    for _ in range(1500):
        try:
            outcomes.add(bool(read_tape(damaged(tape, rng), "tape").damage))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, False, "refused"}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_series_of_any_shape_starts_at_tick_0_and_goes_forward(seed):
    rng = random.Random(seed)
    for _ in range(5000):
        raw = misshapen(misshapen([[0, [1, 2]], [5, [2, 2]], [3, 4], [9, None]], rng), rng)
        ticks = [tick for tick, _ in series({"location": raw, "hp": raw}, rng.choice(["location", "hp"]))]
        assert ticks[0] == 0
        assert ticks == sorted(set(ticks))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_crewrift_replay_of_any_bytes(tmp_path, seed):
    rng, tape = random.Random(seed), Blob(FIELD / "replay.z").read()
    contents = [
        damaged(rng.choice([tape, tape, zlib.compress(tape), gzip.compress(tape, mtime=0)]), rng) for _ in range(40)
    ]
    assert_each_is_built_or_excluded(tmp_path, FIELD, "replay.z", contents)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_trace_of_any_bytes_or_shape(tmp_path, seed):
    rng = random.Random(seed)
    rows = [row for row in trace_rows(FIELD) if row["key"] != "player_state" or row["ts"] % 240 == 0]
    lines = [json.dumps(row, separators=(",", ":")).encode() for row in rows]
    contents = [damaged(b"\n".join(lines), rng) for _ in range(25)]
    contents += [damaged((FIELD / "trace-24.jsonl.zst").read_bytes(), rng) for _ in range(5)]
    for key in sorted({row["key"] for row in rows}) * 3:
        at = rng.choice([index for index, row in enumerate(rows) if row["key"] == key])
        line = json.dumps(misshapen(rows[at], rng), separators=(",", ":")).encode()
        contents.append(b"\n".join([*lines[:at], line, *lines[at + 1 :]]))
    counted = assert_each_is_built_or_excluded(tmp_path, FIELD, "trace-24.jsonl.zst", contents)
    assert counted.excluded["unreadable_trace"] > 10


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("game", ["cogs-vs-clips/ab_candidate_s105", "paintarena/pa02_greedy_sweep"])
def test_a_json_replay_of_any_bytes_or_shape(tmp_path, game, seed):
    rng, replay = random.Random(seed), next((GAMES / game).glob("replay*"))
    document = short_grid_replay() if "cogs" in game else json.loads(Blob(replay).read())
    contents = [damaged(json.dumps(document).encode(), rng) for _ in range(10)]
    for key in [*document, *["objects" if "cogs" in game else "frames"] * 60]:
        contents.append(json.dumps(document | {key: misshapen(document[key], rng)}).encode())
    for huge in (2**31 - 1, 10**12):  # a size that a file merely claims must never be allocated
        claims = [{"max_steps": huge}, {"num_agents": huge}, {"map_size": [huge, huge]}]
        claims += [
            {"config": document["config"] | {side: huge}} for side in ("width", "height") if "config" in document
        ]
        contents += [json.dumps(document | claim).encode() for claim in claims]
    counted = assert_each_is_built_or_excluded(tmp_path, GAMES / game, replay.name, contents)
    assert 1 < counted.usable < counted.found


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize(
    ("parse", "text"), [(parse_json, '{"a": [1, "x",], /* c */ "b": {}}'), (parse_toml, 'a = [1, "x"]\nb = { c = 2, }')]
)
def test_a_typed_file_of_any_bytes(parse, text, seed):
    rng, parsed = random.Random(seed), 0
    for _ in range(3000):
        try:
            parsed += parse(decode(damaged(text.encode(), rng)), "typed") is not None
        except InputError as error:
            assert str(error).startswith("typed ")  # noqa: PT017
    assert parsed > 0
