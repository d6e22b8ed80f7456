"""Player status and annotations, which no manifest lists."""

import json
from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from coworld_shared.errors import PlatformError
from coworld_warehouse.query import Warehouse
from support import cli, cli_json, contents, request_body, write_duels

NOTE = {"schema_version": 1, "time": 120, "kind": "intent", "function": "go_home", "args": {}}
STATUS = {"schema_version": "1", "players": [{"slot": 0, "state": "exited", "exit_code": 1}]}


@pytest.fixture
def hosted(serve):
    """Six games. Only the oldest has an annotation and a bad exit."""
    first = min(write_duels(Path("recorded"), "p:v1", [1, 0] * 3).iterdir())
    (first / "policy_annotations_0.jsonl").write_text(json.dumps(NOTE) + "\n")
    (first / "player_status.json").write_text(json.dumps(STATUS))
    return serve("recorded")


def fetch(*args):
    return cli_json("fetch", "--policy", "p:v1", "--out", "got", *args)


def test_both_arrive_and_are_read(hosted):
    assert fetch()["missing"] == 0
    assert [episode.seats[0].at_fault for episode in read_episodes("got").episodes] == [True, *[False] * 5]
    cli("build", "got", "-o", "w")
    rows = Warehouse(Path("w")).query("SELECT slot, ts, event FROM telemetry").rows
    assert list(map(tuple, rows)) == [(0, 120, "go_home")]


def test_a_rerun_asks_only_for_what_is_damaged(hosted):
    fetch()
    whole = contents(Path("got"))
    next(Path("got").glob("*/logs/policy_annotations_0.jsonl")).write_text("torn")
    next(Path("got").glob("*/player_status.json")).unlink()
    hosted.state.calls.clear()
    assert fetch()["repaired"] == 2
    assert (hosted.state.calls["artifact"], hosted.state.calls["annotations"]) == (1, 1)
    assert contents(Path("got")) == whole


def test_no_logs_leaves_both_out(hosted):
    fetch("--no-logs")
    assert hosted.state.calls["artifact"] == hosted.state.calls["annotations"] == 0
    fetch("--include", "annotations")
    assert len(list(Path("got").glob("*/logs/policy_annotations_0.jsonl"))) == 1


def test_a_game_that_has_neither_costs_two_calls(serve):
    sandbox = serve()
    request = sandbox.state.create(request_body(episodes=12)).id
    for _ in range(2):
        assert cli_json("fetch", request, "--out", "got")["missing"] == 0
        assert (sandbox.state.calls["artifact"], sandbox.state.calls["annotations"]) == (2, 0)


def test_the_official_clis_one_file_for_all_seats_is_read_by_seat():
    (folder,) = write_duels(Path("g"), "p:v1", [1]).iterdir()
    lines = [NOTE | {"participant_slot": 0}, NOTE | {"participant_slot": 1, "function": "mine"}]
    (folder / "annotations.jsonl").write_text("\n".join(map(json.dumps, lines)))
    cli("build", "g", "-o", "w")
    rows = Warehouse(Path("w")).query("SELECT slot, event FROM telemetry ORDER BY slot").rows
    assert list(map(tuple, rows)) == [(0, "go_home"), (1, "mine")]


def test_a_login_that_may_not_read_a_status_does_not_delete_the_saved_one(hosted, monkeypatch):
    def refuse(client, episode_id):
        raise PlatformError("Forbidden.", 403)

    fetch()
    monkeypatch.setattr("coworld_shared.platform.client.Client.player_status", refuse)
    fetch("--force")
    assert len(list(Path("got").glob("*/player_status.json"))) == 6
