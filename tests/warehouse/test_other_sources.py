import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import GAMES, asker, built, cli, cli_json, load, outside_data, stand_in, write_episode

ROWS = [
    {"ts": 3, "player": 1, "key": "goal", "value": {"by": 2}},
    {"ts": 9, "player": -1, "key": "end", "value": "time"},
]
EXPECTED = [(3, 1, "b", "goal", '{"by":2}'), (9, -1, None, "end", '"time"')]
SQL = "SELECT ts, slot, policy_name, key, value FROM events ORDER BY ts"


@pytest.fixture
def game(tmp_path):
    return write_episode(tmp_path / "games", 0, ["a:v1", "b:v1"], {"scores": [0, 1]})


def test_paintarena_equals_its_official_grader(tmp_path):
    ask = built(tmp_path / "w", GAMES / "paintarena")
    for game in (GAMES / "paintarena").iterdir():
        grade, mine = load(game / "grade.json"), f"episode_id = '{load(game / 'episode.json')['id']}'"
        expected = (grade["score"], grade["margin_tiles"], grade["winner_slot"])
        assert ask(f"SELECT grade, margin_tiles, winner_slot FROM boards WHERE {mine}") == [expected]


def test_paintarena_equals_its_official_extractor(tmp_path):
    root = outside_data("recorded", "paintarena")
    rows = built(tmp_path / "w", root)("SELECT episode_id, slot, metric, numerator / denominator FROM seat_metrics")
    ours, checked = {tuple(key): value for *key, value in rows}, 0
    names = {"executed_transitions": "moves", "active_fraction": "active_fraction", "final_tiles": "final_tiles"}
    for episode in load(root.with_name("paintarena-official-stats.json"))["episodes"]:
        if (row := root / episode["provenance"]["episode_id"] / "episode.json").exists():
            for seat in episode["seats"]:
                for found in (m for m in seat["measurements"] if m["status"] == "measured"):
                    name, checked = names[found["metric_id"].rpartition(".")[2]], checked + 1
                    assert ours[load(row)["id"], int(seat["seat_id"]), name] == pytest.approx(found["value"])
    assert checked >= 50


@pytest.mark.parametrize("form", ["utf-8", "utf-16", "int16", "int64"])
def test_any_games_four_column_rows(game, tmp_path, form):
    if form.startswith("int"):
        table = pa.Table.from_pylist([row | {"value": json.dumps(row["value"]), "extra": 1} for row in ROWS])
        pq.write_table(table.set_column(1, "player", table["player"].cast(form)), game / "whatever.bin")
    else:
        (game / "log.txt").write_text("\r\n".join(map(json.dumps, ROWS)), encoding=form)
    assert built(tmp_path / "w", game)(SQL) == EXPECTED


def test_an_unknown_games_own_expander(game, tmp_path):
    (game / "replay").write_bytes(b"\0opaque")
    expander = stand_in(tmp_path / "x", f"print({chr(10).join(map(json.dumps, ROWS))!r})")
    cli("build", game, "--out", "w", "--expand-replay", expander)
    assert asker("w")(SQL) == EXPECTED


@pytest.mark.parametrize(
    "save", [json.dumps, lambda records: "\n".join(map(json.dumps, records))], ids=["array", "lines"]
)
def test_events_json(game, tmp_path, save):
    (game / "events.json").write_text(
        save([{"tick": 4, "kind": "cap", "agent": 0}, {"tick": 5, "kind": "x", "agent": "bob"}])
    )
    assert built(tmp_path / "w", game)(SQL) == [
        (4, 0, "a", "cap", '{"agent":0}'),
        (5, -1, None, "x", '{"agent":"bob"}'),
    ]


def test_telemetry_is_a_metric_where_silence_is_zero_and_no_log_is_missing(tmp_path):
    line = json.dumps({"tick": 7, "event": "it's hunting", "target": 3})
    for version in (1, 2):
        for index in range(7):
            game = write_episode(tmp_path / f"v{version}", index, [f"p:v{version}", "r:v1"], {"scores": [1, 0]})
            if index == 6:
                continue
            (game / "logs").mkdir()
            (game / "logs" / "policy_agent_0.log").write_text("starting {oops\n" + f"INFO {line}\n" * (version - 1))
            if version == 2:
                (game / "artifacts").mkdir()
                with zipfile.ZipFile(game / "artifacts" / "policy_artifact_0.zip", "w") as archive:
                    archive.writestr("telemetry.jsonl", f"{line}\n{line.replace('7', '8')}\n")
    main = cli_json("ab", "compare", tmp_path / "v1", tmp_path / "v2", "--target", "fired:it's hunting")["deltas"][0]
    assert (main["base"], main["cand"], main["n_base"]) == (0, 2, 6)
    ask = built("w", tmp_path / "v1", tmp_path / "v2")
    assert ask("SELECT DISTINCT ts, policy, value->>'target' FROM telemetry ORDER BY ts") == [
        (7, "p:v2", "3"),
        (8, "p:v2", "3"),
    ]
    fired = cli_json("query", "w", "--recipe", "fired")["rows"]
    assert [(row["policy"], row["per_game"]) for row in fired] == [("p:v1", 0), ("p:v2", 2)]
