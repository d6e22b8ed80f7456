import json
from pathlib import Path

import pytest

from coworld_warehouse.building.diagnosis import mismatch_warning
from coworld_warehouse.storage.manifest import BuiltWith, EpisodeRecord
from support import BASE, GAMES, asker, built, cli, cli_json, copy, error_of, stand_in, write_episode

ask = asker("w")
SQL = "SELECT ts, slot, key FROM events ORDER BY ts, key"
EVENTS = [{"k": "start"}, {"round": 2, "k": "bid", "seat": 1}, {"k": "fold", "seat": 0}, {"ticks": 9, "events": 3}]
EXPECTED = [(0, -1, "start"), (2, 1, "bid"), (2, 0, "fold")]


def duel(folder="games", index=0, policy="a:v1"):
    return write_episode(Path(folder), index, [policy, "b:v1"], {"scores": [index, 1]})


def describe(text):
    file = Path("coworld-lab/games/duel/game.toml")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def lines(events):
    return "\n".join(map(json.dumps, events))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("events.json", lines(EVENTS)),
        ("events.json", json.dumps({"events": EVENTS}, indent=2)),
        ("replay.json", json.dumps({"names": ["x", "y"], "events": EVENTS, "results": {}})),
    ],
)
def test_events_give_a_timeline_in_their_own_order(name, text):
    game = duel()
    (game / name).write_text(text)
    cli("build", game, "--out", "w")
    rows = cli_json("query", "w", "--recipe", "timeline", "-p", f"episode={game}")["rows"]
    assert [(row["ts"], row["policy"], row["what"]) for row in rows] == [
        (0, None, "start"),
        (2, "b:v1", "bid"),
        (2, "a:v1", "fold"),
    ]


def test_a_kind_of_event_is_a_metric_with_zeros_and_a_game_without_events_is_missing():
    for version in (1, 2):
        for index in range(7):
            game = duel(f"v{version}", index, f"p:v{version}")
            kills = [{"tick": 5, "kind": "kill", "source": 0, "target": 1}] * (version * (index % 2))
            text = lines([{"tick": 1, "kind": "spawn", "source": 1}, *kills])
            (game / "events.json").write_text(text if index else text[:-5])
    result = cli_json("ab", "compare", "v1", "v2", "--target", "event:kill", "--better", "higher")
    main = result["deltas"][0]
    assert (main["base"], main["cand"], main["n_base"]) == (0.5, 1, 6)
    assert result["episodes"]["baseline"]["usable"] == 7
    assert "event:kill" in {delta["metric"] for delta in cli_json("ab", "compare", "v1", "v2")["deltas"]}
    assert "--better" in error_of("ab", "compare", "v1", "v2", "--target", "event:kill", code=2)
    assert "Did you mean" in error_of("ab", "compare", "v1", "v2", "--target", "event:kil", code=2)
    Path("mine.sql").write_text(
        "-- better: higher\nSELECT episode_id, slot, count(key) AS numerator, 1 AS denominator "
        "FROM episode_players LEFT JOIN events USING (episode_id, slot) GROUP BY ALL"
    )
    assert cli_json("ab", "compare", "v1", "v2", "--target", "mine.sql")["deltas"][0]["n_base"] == 6
    cli("build", "v2", "--out", "w")
    rows = cli_json("query", "w", "--recipe", "event_counts", "-p", "kind=kill")["rows"]
    assert [(row["policy"], row["games"], row["per_seat"]) for row in rows] == [("p:v2", 6, 1), ("b:v1", 6, 0)]


@pytest.mark.parametrize("text", ["{oops", '{"tick": 1, "what": "x"}\n{"tick": 2, "what": "y"}', "[1, 2]", "\0\1"])
def test_unreadable_events_cost_only_the_events(text):
    (duel() / "events.json").write_text(text)
    result = cli_json("build", "games", "--out", "w")
    assert result["episodes"]["usable"] == 1
    assert "events that cannot be used" in result["warnings"][0]
    assert ask("SELECT slot, score FROM episode_players ORDER BY slot") == [(0, 0), (1, 1)]


def test_a_failing_expander_shows_both_streams_and_the_results_stay(tmp_path):
    game = copy(BASE / "ab_base-001", tmp_path / "g")
    body = "print('bad tape'); sys.exit('Error: unhandled exception: No such file or directory')"
    said = cli("build", game, "--out", "w", "--expand-replay", stand_in(tmp_path / "x", body), code=1).stdout
    assert all(words in said for words in ("bad tape", "unhandled exception", "moved or deleted"))
    assert len(cli_json("query", "w", "--recipe", "standings")["rows"]) > 2
    assert ask("SELECT count(*) FROM seat_metrics WHERE metric = 'win_rate'") == [(8,)]
    assert ask("SELECT count(*) FROM seat_metrics WHERE metric = 'ejected_rate'") == [(0,)]


def test_a_description_gives_an_expanders_arguments_and_fields(tmp_path):
    (duel() / "replay").write_bytes(b"\0opaque")
    rows = lines([{"t": 4, "type": "cap", "who": 1, "kind": "flag"}])
    body = f"sys.exit(print('no such option') or 2) if sys.argv[1] != 'dump' else print({rows!r})"
    flags = ("build", "games", "--out", "w", "--expand-replay", stand_in(tmp_path / "x", body))
    assert "no such option" in cli_json(*flags)["warnings"][0]
    describe('[events]\narguments = ["dump", "{replay}"]\n')
    cli(*flags)
    assert ask(SQL) == [(0, -1, "flag")]
    describe('[events]\narguments = ["dump"]\ntime = "t"\nkind = "type"\nseat = "who"\n')
    cli(*flags)
    assert ask(SQL) == [(4, 1, "cap")]
    assert len(Path(f"{tmp_path}/x.calls").read_text().splitlines()) == 3


def test_a_description_cannot_name_the_program():
    duel()
    describe('[events]\nprogram = "./evil"\n')
    assert "never names a program" in error_of("build", "games", code=2)


def test_another_games_expander_does_not_cost_a_game_its_own_events(tmp_path):
    (duel() / "replay.json").write_text(json.dumps({"events": EVENTS}))
    flags = ("build", "games", "--out", "w", "--expand-replay", stand_in(tmp_path / "x", "sys.exit('wrong magic')"))
    cli(*flags)
    assert ask(SQL) == EXPECTED
    assert cli_json(*flags)["built"] == 0


def test_every_warehouse_has_seats_and_a_game_without_events_is_no_zero_beside_others():
    duel(index=0)
    assert built("w", "games")("SELECT policy FROM seats ORDER BY slot") == [("a:v1",), ("b:v1",)]
    (duel(index=1) / "events.json").write_text(lines(EVENTS))
    assert built("w", "games")("SELECT count(*) FROM seats") == [(2,)]
    assert built("paint", GAMES / "paintarena")("SELECT count(*) FROM seats") == [(6,)]


def test_a_crewrift_replay_alone_gives_the_chat_that_its_trace_does(games):
    chat = "SELECT episode_id, ts, slot, text, stance, subject_slot FROM chat ORDER BY ALL"
    accuracy = "SELECT * FROM seat_metrics WHERE metric = 'accusation_accuracy' ORDER BY ALL"
    colours = "SELECT episode_id, slot, color FROM {} ORDER BY ALL"
    lengths = "SELECT episode_id, ticks FROM episodes ORDER BY ALL"
    traced = built("traced", games)
    expected = [traced(sql) for sql in (chat, accuracy, colours.format("seats"), lengths)]
    for trace in games.glob("*/trace*"):
        trace.unlink()
    built("w", games)
    assert all(expected)
    assert [ask(sql) for sql in (chat, accuracy, colours.format("inputs"), lengths)] == expected
    assert ask("SELECT count(*) FROM seat_metrics WHERE metric IN ('ejected_rate', 'meetings_called')") == [(0,)]
    assert ask("SELECT bool_and(key_changes > 0 AND last_key_at > joined_at) FROM inputs") == [(True,)]
    talk = cli_json("query", "w", "--recipe", "talk")["rows"]
    assert sum(row["lines"] for row in talk) == len(expected[0])
    assert cli_json("query", "w", "--recipe", "timeline", "-p", f"episode={games / 'ab_base-001'}")["rows"][0]["color"]


@pytest.mark.parametrize(
    ("faults", "fine", "is_another_version"),
    [
        (["hash_failed"] * 2, 8, False),
        (["hash_failed"] * 14 + ["expander_mismatch"], 85, False),
        (["hash_failed"] * 2, 0, False),
        (["hash_failed"] * 6, 4, True),
        (["expander_mismatch"], 0, True),
        (["expander_mismatch"] * 300, 700, True),
    ],
)
def test_the_usual_tenth_of_hash_failures_is_not_another_version(faults, fine, is_another_version):
    statuses = [*faults, *["ok"] * fine]
    records = [EpisodeRecord("e", s, int(s == "ok"), s != "ok", None, "", "", "", BuiltWith(1)) for s in statuses]
    assert bool(mismatch_warning(records)) == is_another_version


def test_in_a_warehouse_of_several_games_each_episode_gets_its_own_timeline():
    game = write_episode(Path("games"), 0, ["a:v1", "b:v1"], {"scores": [1, 0]})
    (game / "events.json").write_text('[{"tick": 1, "kind": "parry", "seat": 0}]')
    painted = GAMES / "paintarena" / "pa01_sweep_sweep"
    built("w", game, painted, BASE / "ab_base-001")
    for episode, words in ((game, "parry"), (painted, "paint"), (BASE / "ab_base-001", "kill")):
        assert words in cli("query", "w", "--recipe=timeline", "-p", f"episode={episode}").stdout


def test_fields_that_a_description_names_may_be_called_ts_and_key():
    game = write_episode(Path("games"), 0, ["a:v1", "b:v1"], {"scores": [1, 0]})
    (game / "events.json").write_text('[{"ts": 7, "key": "parry", "who": 1}]')
    Path("coworld-lab/games/duel").mkdir(parents=True)
    Path("coworld-lab/games/duel/game.toml").write_text('[events]\ntime = "ts"\nkind = "key"\nseat = "who"\n')
    assert built("w", game)("SELECT ts, slot, key FROM events") == [(7, 1, "parry")]


def test_a_clock_of_the_games_own_is_found_and_a_missing_one_is_said():
    events = [{"kind": "order", "week": week, "seat": 0, "size": size} for week, size in ((1, 9), (1, 2), (4, 5))]
    (duel() / "events.json").write_text(lines(events))
    assert "No clock" not in cli("build", "games", "--out", "w").output
    assert ask("SELECT ts FROM events ORDER BY ts") == [(1,), (1,), (4,)]
    (duel() / "events.json").write_text(lines(event | {"week": "May"} for event in events))
    assert "No clock was found in the events of 1 episode" in cli("build", "games", "--out", "w").output
    assert ask("SELECT ts FROM events ORDER BY ts") == [(0,), (1,), (2,)]
