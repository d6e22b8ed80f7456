"""A game that could not show something is left out of its metric. One that could, and did not, counts as zero."""

from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from coworld_warehouse.definitions.needs import Needs
from coworld_warehouse.measurements import EventSource, measure
from support import BASE, built, cli, copy, stand_in, trace_rows, write_episode, write_trace


def values(names, source=None):
    """Of seat 0 in each game of the folder `games`."""
    episodes = read_episodes("games")
    found = measure(episodes, names, source or EventSource())
    measures = (found.measures[found.wanted[name].name] for name in names)
    return [[(each(game, game.seats[0]) or [None])[0] for game in episodes.usable] for each in measures]


def duel(index, events):
    game = write_episode(Path("games"), index, ["a:v1", "b:v1"], {"scores": [index, 1]})
    (game / "events.json").write_text(events)


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("SELECT slot, kills FROM episode_players", set()),
        ("SELECT 1 FROM telemetry WHERE event = 'following' -- from votes", set()),
        ("SELECT 1 FROM episode_players, stored.kills", {"kills"}),
        ("SELECT 1 FROM (SELECT tasks FROM episode_players) AS p, votes JOIN chat USING (slot)", {"votes", "chat"}),
        ("SELECT (SELECT count(*) FROM votes), kills FROM episode_players", {"votes"}),
    ],
)
def test_only_what_sql_reads_from_is_a_table(sql, tables):
    assert Needs.of(sql, "crewrift").event_tables == tables


def test_stored_metrics_may_need_snapshots():
    assert Needs.of("FROM seat_metrics WHERE metric = 'idle_share'", "crewrift").snapshots


def test_a_game_without_snapshots_saw_nobody_only_for_want_of_them():
    for game, cadence in (("ab_base-001", 24), ("ab_base-002", 0)):
        built("w", copy(BASE / game, Path("games", game)), cadence=cadence)
    seen = "count(target_slot) AS numerator, 1 AS denominator FROM seats LEFT JOIN visibility USING (episode_id, slot)"
    Path("seen.sql").write_text(f"SELECT episode_id, slot, {seen} GROUP BY ALL")
    found = values(["seen.sql", "event:player_visible_interval"], EventSource(Path("w"), "never"))
    assert [[value and "some" for value in each] for each in found] == [["some", None]] * 2


def test_a_trace_without_snapshots_is_topped_up_by_an_expander():
    game = copy(BASE / "ab_base-001", Path("games/one"))
    rows = [row for row in trace_rows(game) if not row["key"].endswith(("_state", "_visible_interval"))]
    rows[0]["value"]["snapshot_every_ticks"] = 0
    write_trace(game, rows)
    cli("build", "games")
    whole = f"say(unzstd('{BASE}/ab_base-001/trace-24.jsonl.zst'))"
    assert values(["idle_share"], EventSource(None, "always", (str(stand_in(Path("x").absolute(), whole)),)))[0][0] > 0


def test_an_empty_list_of_events_counts_as_none_of_each():
    duel(0, '[{"tick": 1, "kind": "kill", "seat": 0}]')
    duel(1, "[]")
    assert values(["event:kill"]) == [[1, 0]]


def test_one_metric_does_not_see_the_temporary_table_of_another():
    duel(0, "[]")
    for number in (1, 2):
        Path(f"m{number}.sql").write_text(
            f"CREATE TEMP TABLE IF NOT EXISTS t AS SELECT episode_id, slot, {number} AS n FROM episode_players;"
            "SELECT episode_id, slot, n AS numerator, 1 AS denominator FROM t"
        )
    assert values(["m1.sql", "m2.sql"]) == [[1], [2]]
