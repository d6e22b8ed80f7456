"""An expander is slow, so it runs once for a replay, and with positions only when they are wanted."""

import json
import os
from pathlib import Path

import pyarrow as pa
import pytest

from coworld_warehouse.decoding.trace_cache import trim
from coworld_warehouse.definitions.metrics import behaviour_metrics
from coworld_warehouse.definitions.needs import Needs
from coworld_warehouse.games.crewrift.thinning import thinned
from support import (
    BASE,
    CAND,
    CREWRIFT,
    asker,
    built,
    cli,
    cli_json,
    copy,
    error_of,
    stand_in,
    trace_rows,
    write_episode,
    write_trace,
)

pytestmark = pytest.mark.slow

FINE = CREWRIFT / "field" / "field-002"


def calls(expander):
    """The cadence that each call asked for."""
    file = Path(f"{expander}.calls")
    lines = file.read_text().splitlines() if file.exists() else []
    return [int(line.split()[3]) if "--snapshot-every" in line else 0 for line in lines]


def hosted(source, folder, number=1):
    for game in sorted(source.iterdir())[:number] if source.name.startswith("ab_") else [source]:
        for trace in copy(game, Path(folder, game.name)).glob("trace*"):
            trace.unlink()
    return folder


@pytest.fixture
def expander(tmp_path):
    games = [*BASE.iterdir(), *CAND.iterdir(), FINE]
    by_size = {(game / "replay.z").stat().st_size: str(game) for game in games}
    body = f"""game = pathlib.Path({by_size}[replay.stat().st_size])
finest = sorted(game.glob("trace-*"))[0]
say(unzstd(finest if "1" in sys.argv else game / "trace-24.jsonl.zst"))"""
    return stand_in(tmp_path / "x", body)


def test_a_thinned_trace_is_what_the_expander_prints_at_that_cadence():
    fine, coarse = (pa.input_stream(FINE / f"trace-{cadence}.jsonl.zst").read() for cadence in (1, 24))
    assert thinned(fine, 24) == coarse


def test_other_warehouses_take_the_kept_trace_and_get_the_same_rows(expander):
    games = hosted(FINE, "games")
    for out, flags in {"fine": [], "coarse": ["--snapshot-every", 24], "bare": ["--events-only"]}.items():
        cli("build", games, "--out", out, "--expand-replay", expander, *flags)
    assert calls(expander) == [1]
    everything = "SELECT slot, metric, numerator, denominator FROM seat_metrics ORDER BY ALL"
    assert asker("coarse")(everything) == built("direct", FINE, cadence=24)(everything)
    assert asker("bare")(everything) == built("direct", FINE, cadence=0)(everything)
    cli("build", games, "--out", "fine", "--expand-replay", expander, "--force")
    assert calls(expander) == [1, 1]


def test_a_coarser_or_damaged_kept_trace_is_not_used(expander):
    games = hosted(FINE, "games")
    cli("build", games, "--out", "a", "--expand-replay", expander, "--snapshot-every", 24)
    cli("build", games, "--out", "b", "--expand-replay", expander)
    for file in Path(".coworld-skills/traces").rglob("*.zst"):
        file.write_bytes(file.read_bytes()[:500])
    assert cli_json("build", games, "--out", "c", "--expand-replay", expander)["episodes"]["usable"] == 1
    assert calls(expander) == [24, 1, 1]


def test_the_traces_used_longest_ago_go_first(tmp_path):
    for age, name in enumerate("abc"):
        file = tmp_path / "traces" / name / "1.zst"
        file.parent.mkdir(parents=True)
        file.write_bytes(bytes(100))
        os.utime(file, (0, 1000 - age))
    trim(tmp_path / "traces", limit=250)
    assert sorted(folder.name for folder in (tmp_path / "traces").iterdir()) == ["a", "b"]


@pytest.mark.usefixtures("one_core")
def test_positions_are_expanded_only_once_a_metric_needs_them(expander):
    compare = ("ab", "compare", hosted(BASE, "base", 3), hosted(CAND, "cand", 3), "--expand-replay", expander)
    said = cli(*compare, "--target", "ejected_rate").stdout
    assert calls(expander) == [0] * 6
    assert "6 games of 6 were expanded without positions" in said
    assert cli_json(*compare, "--target", "ready_share")["deltas"][0]["n_base"] == 3
    cli(*compare, "--target", "ejected_rate")
    assert calls(expander) == [0] * 6 + [1] * 6


def test_a_metric_is_marked_as_needing_snapshots_exactly_when_it_does(sample_warehouse):
    without = built("bare", BASE, cadence=0)
    for each in behaviour_metrics("crewrift"):
        sql = f"""SELECT episode_id, slot, numerator, denominator FROM seat_metrics WHERE metric = '{each.metric.name}'
            AND episode_id IN (SELECT episode_id FROM episode_players WHERE policy = 'rookie:v1') ORDER BY ALL"""
        assert (without(sql) != asker(sample_warehouse)(sql)) == Needs.of(each.sql, "crewrift").snapshots, each.source


def test_a_metric_is_marked_as_varying_with_the_cadence_if_it_does():
    fine, coarse = built("fine", FINE, cadence=1), built("coarse", FINE, cadence=24)
    sql = "SELECT metric, slot, numerator, denominator FROM seat_metrics"
    varying = {row[0] for row in set(fine(sql)) ^ set(coarse(sql))}
    assert varying == {e.metric.name for e in behaviour_metrics("crewrift") if Needs.of(e.sql, "crewrift").one_cadence}


def test_arms_of_different_cadences_get_no_verdict_on_a_metric_that_varies_with_it():
    for arm, source in (("base", BASE), ("cand", CAND)):
        for game in sorted(source.iterdir())[:6]:
            rows = trace_rows(game)
            rows[0]["value"]["snapshot_every_ticks"] = 24 if arm == "base" else 12
            write_trace(copy(game, Path(arm, game.name)), rows)
    varying = cli_json("ab", "compare", "base", "cand", "--target", "idle_share")
    assert [(each["what"], each["could_explain"]) for each in varying["mismatches"]] == [("snapshot cadence", True)]
    exact = cli_json("ab", "compare", "base", "cand", "--target", "ready_share")
    assert exact["mismatches"] == []
    assert any("different cadences" in line and "idle_share" in line for line in exact["cautions"])


@pytest.mark.parametrize("where", ["variable", "path"])
@pytest.mark.usefixtures("one_core")
def test_an_installed_expander_is_found_and_serves_only_where_it_is_needed(expander, monkeypatch, where):
    if where == "variable":
        monkeypatch.setenv("CREWRIFT_EXPAND_REPLAY", str(expander))
    else:
        expander.with_name("crewrift-expand-replay").symlink_to(expander)
        monkeypatch.setenv("PATH", f"{expander.parent}{os.pathsep}{os.environ['PATH']}")
    hosted(CAND, "games")
    copy(FINE, Path("games/traced"))
    other = Path("games/other")
    other.mkdir()
    (other / "results.json").write_text(json.dumps({"scores": [1, 0]}))
    (other / "replay").write_bytes(b"\0opaque")
    assert cli_json("build", "games", "--out", "w")["built"] == 3
    assert asker("w")("SELECT count(*) FILTER (has_events), count(expander) FROM episodes") == [(2, 1)]
    assert cli_json("build", "games", "--out", "w")["built"] == 0
    assert calls(expander) == [1]


def test_a_variable_that_names_nothing_is_an_error_for_crewrift_alone(monkeypatch):
    monkeypatch.setenv("CREWRIFT_EXPAND_REPLAY", "/nowhere/expander")
    assert "Correct CREWRIFT_EXPAND_REPLAY" in error_of("build", FINE, code=2)
    cli("build", CREWRIFT.parent / "paintarena")


def test_a_query_across_cadences_is_cautioned_only_where_that_matters():
    built("w", FINE, cadence=1)
    built("w", BASE / "ab_base-001")
    assert "different cadences" in cli("query", "w", "--recipe", "idleness").stderr
    assert cli("query", "w", "--recipe", "voting").stderr == ""


def test_a_failed_expansion_leaves_the_events_that_were_there(expander, tmp_path):
    games = hosted(BASE, "games", 2)
    cli("build", games, "--out", "w", "--expand-replay", expander, "--events-only")
    kills = asker("w")("SELECT count(*) FROM kills")
    result = cli_json("build", games, "--out", "w", "--expand-replay", stand_in(tmp_path / "bad", "sys.exit(3)"))
    assert (result["episodes"]["usable"], result["built"]) == (2, 0)
    assert "2 episodes could not be expanded again" in result["warnings"][0]
    assert asker("w")("SELECT count(*) FROM kills") == kills != [(0,)]


@pytest.mark.usefixtures("one_core")
def test_a_late_log_is_read_with_or_without_the_expander_and_costs_no_snapshots(expander):
    arms = hosted(BASE, "base", 2), hosted(CAND, "cand", 2)
    ask = asker(cli_json("build", *arms, "--expand-replay", expander, "--snapshot-every", 24)["warehouse"])
    log = Path("base/ab_base-001/policy_agent_0.log")
    log.write_text("first")
    cli("ab", "compare", *arms, "--expand-replay", expander)
    assert ask("SELECT DISTINCT cadence, (SELECT text FROM logs) FROM episodes") == [(24, "first")]
    log.write_text("second")
    cli("build", *arms)
    assert ask("SELECT DISTINCT cadence, (SELECT text FROM logs) FROM episodes") == [(24, "second")]
    assert calls(expander) == [24] * 4


def test_a_game_whose_replay_cannot_be_read_said_nothing_that_is_known():
    arms = hosted(BASE, "base", 3), hosted(CAND, "cand", 3)
    Path("cand/ab_cand-001/replay.z").unlink()
    Path("said.sql").write_text(
        "-- better: higher\nSELECT episode_id, slot, count(text) AS numerator, 1 AS denominator "
        "FROM episode_players LEFT JOIN chat USING (episode_id, slot) GROUP BY ALL"
    )
    main = cli_json("ab", "compare", *arms, "--target", "said.sql")["deltas"][0]
    assert (main["n_base"], main["n_cand"]) == (3, 2)


def with_events_of_its_own():
    game = write_episode(Path("games"), 0, ["a:v1", "b:v1"], {"scores": [1, 0]})
    (game / "replay.json").write_text('{"events": [{"tick": 1, "kind": "own"}]}')
    return game


def kinds_after_a_build(expander, *flags):
    cli("build", "games", "-o", "w", "--expand-replay", expander, *flags)
    return asker("w")("SELECT key FROM events")


@pytest.mark.parametrize("trouble", ["a crash", "no replay"])
def test_expanded_events_outlast_a_crash_or_their_replay_and_a_late_log_is_still_read(trouble, tmp_path):
    game = with_events_of_its_own()
    expander = stand_in(tmp_path / "x", """print('{"tick": 1, "kind": "rich"}')""")
    assert kinds_after_a_build(expander) == [("rich",)]
    if trouble == "a crash":
        stand_in(expander, "sys.exit('boom')")
    else:
        (game / "replay.json").unlink()
    (game / "policy_agent_0.log").write_text("late")
    assert kinds_after_a_build(expander) == [("rich",)]
    assert asker("w")("SELECT count(*) FROM logs") == [(1,)]


def test_a_forced_build_throws_away_the_traces_of_every_cadence(tmp_path):
    with_events_of_its_own()
    output = tmp_path / "output"
    wrapper = stand_in(tmp_path / "x", f"print(open('{output}').read())")
    output.write_text('{"tick": 1, "kind": "old"}')
    kinds_after_a_build(wrapper, "--snapshot-every=24")
    output.write_text('{"tick": 1, "kind": "new"}')
    kinds_after_a_build(wrapper, "--force")
    assert kinds_after_a_build(wrapper, "--snapshot-every=24") == [("new",)]
