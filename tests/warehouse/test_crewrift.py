"""Expected values come from the engine's own counters, the raw trace, the older tool, or arithmetic by hand."""

import json
import math
from collections import Counter
from itertools import combinations

import pyarrow.parquet as pq
import pytest

from coworld_shared.replays.tape import Said
from coworld_warehouse.games.crewrift import chat
from support import BASE, CREWRIFT, SAMPLE, asker, built, copy, load, outside_data, trace_rows, write_trace

FIELD = CREWRIFT / "field" / "field-002"


@pytest.fixture(scope="module")
def ask(sample_warehouse):
    return asker(sample_warehouse)


@pytest.fixture(scope="module")
def fine(tmp_path_factory):
    return built(tmp_path_factory.mktemp("fine"), FIELD, cadence=1)


@pytest.mark.parametrize(
    ("counter", "rows"),
    [
        ("kills", "kills"),
        ("kills", "kill_opportunities WHERE converted"),
        ("tasks", "task_attempts WHERE outcome = 'completed'"),
        ("vote_players", "votes WHERE choice = 'player'"),
        ("vote_skip", "votes WHERE choice = 'skip'"),
        ("vote_timeout", "votes WHERE choice = 'missed'"),
    ],
)
def test_tables_agree_with_the_engines_counters_seat_by_seat(ask, counter, rows):
    expected = {
        (load(game / "episode.json")["id"], slot, number)
        for game in SAMPLE.glob("*/*/")
        for slot, number in enumerate(load(game / "results.json")[counter])
        if number
    }
    assert set(ask(f"SELECT episode_id, slot, count(*) FROM {rows} GROUP BY ALL")) == expected


def test_so_do_the_recorded_games_of_both_engines(tmp_path):
    root = outside_data("recorded", "crewrift")
    ask = built(tmp_path / "w", root / "field_v2", root / "legacy", root / "live", root / "ops", root / "legacy_ops")
    results = {load(file)["id"]: load(file.with_name("results.json")) for file in root.glob("*/*/episode.json")}
    votes = ask(
        "SELECT episode_id, slot, count(*) FILTER (choice = 'player'), count(*) FILTER (choice = 'skip'), "
        "count(*) FILTER (choice = 'missed') FROM votes GROUP BY ALL"
    )
    assert len(votes) > 600
    for id_, slot, *counts in votes:
        assert counts == [results[id_][key][slot] for key in ("vote_players", "vote_skip", "vote_timeout")]


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")], ids=["as printed", "saved again"])
def test_events_gives_back_every_row_of_the_trace(tmp_path, separators):
    game, rows = copy(FIELD, tmp_path / "g"), trace_rows(FIELD)
    if separators[0] != ",":
        next(row for row in rows if row["key"] == "player_state")["value"]["mood"] = "new: field"
    write_trace(game, rows, separators)
    over = next(row["ts"] for row in rows if row["value"].get("phase") == "GameOver")
    tag = {"episode_id": load(game / "episode.json")["id"]}
    expected = Counter(
        (row["ts"], row["player"], row["key"], json.dumps(row["value"] | tag, sort_keys=True))
        for row in rows
        if row["ts"] <= over or row["key"] == "trace_complete"
    )
    found = built(tmp_path / "w", game)("SELECT ts, slot, key, value FROM events WHERE value->>'source' = 'replay'")
    found = Counter((*head, json.dumps(json.loads(value), sort_keys=True)) for *head, value in found)
    assert not expected - found
    assert {key for _, _, key, _ in found - expected} <= {"chat"}


def test_the_views_keep_the_columns_and_derived_keys_that_users_query(ask):
    columns = [name for name, *_ in ask("DESCRIBE events")]
    assert columns == ["ts", "episode_id", "slot", "policy_version", "policy_name", "role", "key", "value"]
    seats = "episode_id slot policy_version policy_name role score win tasks kills identity_source"
    assert [name for name, *_ in ask("DESCRIBE episode_players")][:10] == seats.split()
    assert ask("SELECT DISTINCT slot, policy_name, role FROM events WHERE key = 'phase'") == [(-1, None, None)]
    span = "tick_start tick_end duration_ticks last_observed_tick ended_by boundary_precision"
    values = dict(ask("SELECT key, any_value(value) FROM events WHERE key != 'player_state' GROUP BY ALL"))
    for key, fields in {
        "proximity_interval": f"{span} player_a player_b min_distance median_distance max_distance rooms sample_count",
        "isolation_interval": f"{span} player_a player_b isolated_fraction",
        "following_interval": f"{span} follower target alignment_ratio lag_ratio",
        "chase_interval": f"{span} chaser target start_distance end_distance",
        "near_body_interval": f"{span} victim_slot min_distance median_distance rooms",
        "task_attempt": "task outcome reason",
        "headed_to": "target_kind target_name origin_room",
        "arrived_at": "target_kind target_name",
    }.items():
        assert {*fields.split(), "schema_version", "source", "confidence", "episode_id", "phase"} <= set(
            json.loads(values[key])
        )


def test_the_deciding_tick_is_kept_and_the_end_screens_phantoms_are_not(tmp_path):
    game = CREWRIFT / "live" / "live-003"
    ask, tasks = built(tmp_path / "w", game), sum(load(game / "results.json")["tasks"])
    assert sum(row["key"] == "completed_task" for row in trace_rows(game)) > tasks
    assert ask("SELECT count(*) FROM events WHERE key = 'completed_task'") == [(tasks,)]
    assert ask("SELECT count(*) FROM events WHERE key = 'revived'") == [(0,)]
    assert ask("SELECT arg_min(phase, tick_start), arg_max(phase, tick_start) FROM phases") == [("Lobby", "GameOver")]


def test_time_is_ticks_of_play_not_rows(tmp_path, fine):
    ask = built(tmp_path / "w", CREWRIFT / "ops" / "ops-007")  # ended by a limit of 1,200 ticks of play
    assert ask("SELECT DISTINCT sum(play_ticks) FROM states GROUP BY slot") == [(1200,)]
    assert ask("SELECT max(alive_ticks) FROM seats") == [(1200,)]
    coarse = built(tmp_path / "coarse", FIELD)
    assert (fine("SELECT cadence FROM episodes"), coarse("SELECT cadence FROM episodes")) == ([(1,)], [(24,)])
    for sql in (
        "SELECT slot, sum(play_ticks) FROM states WHERE alive GROUP BY ALL ORDER BY ALL",
        "SELECT slot, tick_start, tick_end FROM kill_readiness ORDER BY ALL",
        "FROM kills ORDER BY ts",
        "FROM kill_opportunities ORDER BY ALL",
    ):
        assert fine(sql) == coarse(sql) != []
    assert fine("SELECT slot, alive_ticks FROM seats ORDER BY ALL") == fine(
        "SELECT slot, count(*) FROM states WHERE alive AND phase = 'Playing' GROUP BY ALL ORDER BY ALL"
    )


def test_readiness_and_idleness_equal_a_count_of_the_raw_ticks(fine):
    states = {(r["ts"], r["player"]): r["value"] for r in trace_rows(FIELD, 1) if r["key"] == "player_state"}
    living = {key: state for key, state in states.items() if state["phase"] == "Playing" and state["alive"]}
    ready = Counter(slot for (_, slot), s in living.items() if s["role"] == "imposter" and not s["kill_cooldown"])
    assert dict(fine("SELECT slot, sum(tick_end - tick_start) FROM kill_readiness GROUP BY ALL")) == ready
    idle = Counter(
        slot
        for (ts, slot), s in living.items()
        if s["active_task"] < 0 and all(s[axis] == states[ts + 1, slot][axis] for axis in "xy")
    )
    assert dict(fine("SELECT slot, idle_ticks FROM seats WHERE idle_ticks > 0")) == idle


def test_proximity_equals_a_plain_scan_of_the_raw_ticks(fine):
    ticks, expected = {}, []
    for row in trace_rows(FIELD, 1):
        if row["key"] == "player_state" and row["value"]["phase"] == "Playing" and row["value"]["alive"]:
            ticks.setdefault(row["ts"], {})[row["player"]] = (row["value"]["x"], row["value"]["y"])
    for a, b in combinations(range(8), 2):
        run = []
        for ts in range(max(ticks) + 2):
            here = ticks.get(ts, {})
            if a in here and b in here and math.dist(here[a], here[b]) <= 32:
                others = [place for slot, place in here.items() if slot not in (a, b)]
                run.append(all(math.dist(place, here[own]) > 44 for place in others for own in (a, b)))
                continue
            if len(run) >= 24:
                expected.append((a, b, ts - len(run), ts, pytest.approx(sum(run) / len(run), abs=1e-3)))
            run = []
    assert (
        fine("SELECT slot, other_slot, tick_start, tick_end, isolated_fraction FROM proximity ORDER BY ALL") == expected
    )


@pytest.mark.parametrize("key", ["proximity_interval", "isolation_interval", "headed_to"])
def test_within_play_derived_events_equal_the_older_tools(fine, key):
    theirs = pq.read_table(outside_data("public", "incumbent-derived", "field-002", f"{key}.parquet"))
    play = fine("SELECT tick_start, tick_end FROM phases WHERE phase = 'Playing'")
    fields = (
        "tick_start",
        "tick_end",
        "player_a",
        "player_b",
        "min_distance",
        "median_distance",
        "rooms",
        "target_name",
    )

    def inside(texts):
        values = (v for v in map(json.loads, texts) if any(a < v["tick_start"] <= v["tick_end"] < b for a, b in play))
        return sorted(json.dumps([value.get(field) for field in fields]) for value in values)

    ours = [value for (value,) in fine(f"SELECT value FROM events WHERE key = '{key}'")]
    assert inside(ours) == inside(theirs["value"].to_pylist()) != []


@pytest.mark.parametrize(
    "table", ["proximity", "following", "near_body", "routes", "room_visits", "task_attempts", "freezes"]
)
def test_no_interval_reaches_outside_play(ask, table):
    ((rows, inside),) = ask(
        f"SELECT count(*), count(p.phase) FROM {table} AS t LEFT JOIN phases AS p ON p.episode_id = t.episode_id "
        "AND p.phase = 'Playing' AND t.tick_start >= p.tick_start AND t.tick_end <= p.tick_end"
    )
    assert rows == inside > 0


def test_following_names_one_follower_who_is_behind(fine):
    rows = fine("SELECT slot, target_slot, tick_start, tick_end FROM following")
    assert rows
    assert not {(b, a, start, end) for a, b, start, end in rows} & set(rows)
    at = {(ts, slot): complex(x, y) for ts, slot, x, y in fine("SELECT ts, slot, x, y FROM states")}
    for a, b, start, end in rows:  # while both walk, the target goes away from the follower more than towards it
        walking = [t for t in range(start, end - 1) if at[t + 1, a] != at[t, a]]
        away = [((at[t, b] - at[t, a]) * (at[t + 1, b] - at[t, b]).conjugate()).real for t in walking]
        assert sum(step > 0 for step in away) > sum(step < 0 for step in away)


def test_the_whole_chat_is_there_and_the_trace_has_its_first_six_lines(ask):
    traced = {
        (load(game / "episode.json")["id"], row["ts"], row["player"], row["value"]["text"])
        for game in sorted(BASE.iterdir())[:6]
        for row in trace_rows(game)
        if row["key"] == "chat"
    }
    ours = f"SELECT episode_id, ts, slot, text FROM chat WHERE episode_id IN {tuple({line[0] for line in traced})}"
    assert set(ask(ours)) > traced
    assert len(ask(f"{ours} QUALIFY row_number() OVER (PARTITION BY episode_id, meeting) <= 6")) == len(traced)


def test_refused_chat_is_left_out():
    attempts = [
        Said(5, 0, "too early"),
        Said(10, 0, "a"),
        Said(60, 0, "too soon"),
        Said(70, 1, "dead"),
        Said(110, 0, "b"),
    ]
    assert [line.text for line, _ in chat.heard(attempts, [(1, 10, 200)], {1: 8}, 100)] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Blue is SUS", ("accuses", 1)),
        ("red saw them: green, blue", ("accuses", 2)),
        ("blue is not sus, don't vote", ("defends", 1)),
        ("it wasn\u2019t green", ("defends", 2)),
        ("i was bored, sus", (None, None)),
        ("with blue", (None, 1)),
    ],
)
def test_whom_a_line_accuses_or_defends(text, expected):
    assert chat.stance(Said(0, 0, text), {"red": 0, "blue": 1, "green": 2}) == expected


def test_ejections_are_the_sole_leader_of_their_meeting_and_murders_are_deaths_too(ask):
    ((ejections, in_meetings, murders, kills),) = ask(
        "SELECT count(*) FILTER (cause = 'ejection'), (SELECT count(ejected_slot) FROM meetings), "
        "count(*) FILTER (cause = 'murder'), (SELECT sum(kills) FROM episode_players) FROM deaths"
    )
    assert (ejections, murders) == (in_meetings, kills)
    assert ask(
        "SELECT DISTINCT ejected_slot = (SELECT mode(target_slot) FROM votes AS v WHERE v.episode_id = m.episode_id "
        "AND v.meeting = m.meeting), ts - called_at FROM meetings AS m WHERE ejected_slot IS NOT NULL"
    ) == [(True, 72)]


def test_kills_have_a_place_witnesses_and_the_other_partys_policy(ask):
    assert ask("SELECT DISTINCT role, victim_role, x IS NULL OR room IS NULL FROM kills") == [
        ("imposter", "crew", False)
    ]
    game = BASE / "ab_base-001"
    rows, crew, id_ = trace_rows(game), load(game / "results.json")["crew"], load(game / "episode.json")["id"]
    for ts, killer, victim, witnesses in ask(
        f"SELECT ts, slot, victim_slot, witnesses FROM kills WHERE episode_id = '{id_}'"
    ):
        sightings = (
            r for r in rows if r["key"] == "player_visible_interval" and r["ts"] <= ts < r["value"]["tick_end"]
        )
        watching = {r["player"] for r in sightings if r["value"]["target_slot"] == killer and crew[r["player"]]}
        assert witnesses == sorted(watching - {victim})


def test_the_planted_wait_of_400_ticks_shows_in_the_latency(ask):
    latency = "SELECT policy, sum(numerator) / sum(denominator) FROM seat_metrics WHERE metric = 'ready_to_kill_ticks'"
    mean = dict(ask(f"{latency} GROUP BY ALL"))
    assert mean["rookie:v1"] - mean["rookie:v2"] == pytest.approx(400, abs=150)


def test_an_older_expanders_roles_and_mixed_up_killers_are_put_right(tmp_path):
    game, rows = copy(BASE / "ab_base-001", tmp_path / "g"), trace_rows(BASE / "ab_base-001")
    for row in rows:
        if row["key"] == "player_manifest":
            row["value"]["role"] = "crew"
        if row["key"] == "kill":
            row["player"] = 0
    write_trace(game, rows)
    (game / "results.json").unlink()  # so the roles can only come from the trace
    ask = built(tmp_path / "w", game)
    assert ask("SELECT slot, role, count(*) FROM kills GROUP BY ALL ORDER BY ALL") == [
        (0, "imposter", 1),
        (1, "imposter", 2),
    ]


def test_without_snapshots_what_needs_them_is_missing_not_zero(tmp_path):
    ask = built(tmp_path / "w", FIELD, cadence=0)
    assert ask("SELECT DISTINCT ready_ticks, witnesses FROM kills") == [(None, None)]
    measured = {metric for (metric,) in ask("SELECT DISTINCT metric FROM seat_metrics")}
    assert {"skip_rate", "first_kill_ticks"} <= measured
    assert not measured & {"idle_share", "kill_conversion", "trailed_share", "ready_share", "witnessed_kill_rate"}
