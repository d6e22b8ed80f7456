"""Our own seats' logs and annotations, as tables."""

import json
from pathlib import Path

from coworld_shared.episodes.reader import read_episodes
from coworld_warehouse.building.seat_logs import read_logs_again
from coworld_warehouse.query import Warehouse
from coworld_warehouse.storage.store import Store
from support import cli, write_duels

PRINTED = '{"time":120,"kind":"intent","function":"go_home","args":{}}'
SERVED = {"schema_version": 1, "time": 120.0, "kind": "intent", "function": "go_home", "args": {}, "seq": 0}


def ask(sql):
    return [tuple(row) for row in Warehouse(Path("w")).query(sql).rows]


def built(files, games=1):
    folders = sorted(write_duels(Path("g"), "p:v1", [1] * games).iterdir())
    for folder in folders:
        for name, content in files.items():
            (folder / name).write_bytes(content.encode())
    cli("build", "g", "-o", "w")
    return folders


def test_lines_keep_their_numbers_across_blocks_and_line_ends():
    built({"policy_agent_0.log": "first\r\n\r\n" + "filler, filler\r\n" * 100_000 + "x" * 2_500_000 + "\nlast"})
    assert ask("SELECT policy, file, line, text FROM logs WHERE length(text) < 6 ORDER BY line") == [
        ("p:v1", "policy_agent_0.log", 1, "first"),
        ("p:v1", "policy_agent_0.log", 100_004, "last"),
    ]


def test_no_secret_reaches_a_table(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "plain+looking/SESAME")
    lines = [
        "using plain+looking/SESAME",
        "Authorization: Basic SESAME",
        "sent Bearer SESAME12345",
        "run --api-key SESAME",
        "ws://game/player?slot=0&t=SESAME",
        "sk-SESAME0123456789abcdef ghp_SESAME0123456789abcdef ply_SESAME01234",
        "SESAME@example.com",
        '{"event": "call", "tokens": 12, "api_key": "SESAME-SESAME", "note": "password=SESAME"}',
    ]
    built({"policy_agent_0.log": "\n".join(lines)})
    assert ask("SELECT count(*), count(*) FILTER (text LIKE '%SESAME%') FROM logs") == [(len(lines), 0)]
    ((value,),) = ask("SELECT value FROM telemetry")
    assert json.loads(value) == {"event": "call", "tokens": 12, "api_key": "<hidden>", "note": "password=<hidden>"}


def test_an_annotation_is_telemetry_once_though_it_was_also_printed():
    served = [SERVED | {"participant_slot": 0}, SERVED | {"participant_slot": 0, "time": 130.5, "function": "mine"}]
    built({"policy_agent_0.log": PRINTED, "policy_annotations_0.jsonl": "\n".join(map(json.dumps, served))})
    assert ask("SELECT slot, ts, event FROM telemetry ORDER BY ts") == [(0, 120, "go_home"), (0, 130, "mine")]
    assert ask("SELECT text FROM logs") == [(PRINTED,)]


def test_a_batch_without_the_table_gains_it_an_episode_at_a_time():
    folders = built({"policy_agent_0.log": PRINTED}, games=2)
    store = Store.open(Path("w"))
    (batch,) = store.batches
    store.batches[batch].remove("logs")
    for done, folder in enumerate(folders, 1):
        read_logs_again(store, batch, read_episodes(folder).episodes)
        store.publish()
        assert ask("SELECT count(*), count(DISTINCT episode_id) FROM logs") == [(done, done)]
        assert ask("SELECT count(*) FROM telemetry") == [(2,)]


def test_the_log_of_a_game_that_died_can_be_searched_and_is_no_telemetry():
    for folder in write_duels(Path("g"), "p:v1", [1, None]).iterdir():
        (folder / "policy_agent_0.log").write_text('{"event": "hunt"}\n')
    cli("build", "g", "-o", "w")
    assert ask("SELECT excluded FROM logs JOIN episodes USING (episode_id) ORDER BY ALL") == [
        ("player_error",),
        (None,),
    ]
    assert ask("SELECT count(*) FROM telemetry") == [(1,)]
