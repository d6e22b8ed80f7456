import json
import shutil
from collections import Counter, defaultdict
from itertools import groupby
from math import dist

import pyarrow.parquet as pq
import pytest

from support import BASE, CAND, CREWRIFT, GAMES, cli, cli_json, copy, edit, error_of, load, trace_rows, write_trace

FIELD = CREWRIFT / "field" / "field-002"


def dataset(tmp_path, *sources, config="", name="work"):
    (tmp_path / "refit.toml").write_text(config)
    flags = [tmp_path / "refit.toml", "--out", tmp_path / name, *(f"--episodes={source}" for source in sources)]
    cli("refit", "expand", *flags)
    result = cli_json("refit", "dataset", *flags)
    return result, pq.read_table(result["dataset"]).to_pylist()


def by_pair(rows, features):
    return {(r["_decision_tick"], r["_observer_slot"], r["_suspect_slot"]): {f: r[f] for f in features} for r in rows}


def known_before(trace, decision):
    """The rows by key, and where each living player was at each tick of play."""
    of = defaultdict(list)
    for row in trace:
        if row["ts"] < decision:
            of[row["key"]].append((row["ts"], row["player"], row["value"]))
    at = {(ts, slot): (v["x"], v["y"]) for ts, slot, v in of["player_state"] if v["phase"] == "Playing" and v["alive"]}
    return of, at


def watched_by_hand(of, at, decision, observer, suspect):
    """What one observer saw and heard of one suspect, walking the raw trace as a player would."""

    def sees(target, tick, kind="player"):
        return any(
            slot == observer and v["target_slot"] == target and v["tick_start"] <= tick < v["tick_end"]
            for _, slot, v in of[f"{kind}_visible_interval"]
        )

    def inside(tick, kind, pad):
        x, y = at[tick, suspect]
        places = of["map_geometry"][0][2][kind]
        return any(-pad <= x - r["x"] < r["w"] + pad and -pad <= y - r["y"] < r["h"] + pad for r in places)

    samples = [t for t in range(0, decision, 24) if (t, suspect) in at and (t, observer) in at and sees(suspect, t)]
    gaps = {t: dist(at[t, suspect], at[t, observer]) for t in samples}
    streaks = [len(list(run)) for near, run in groupby(gaps.get(t, 99) <= 60 for t in range(0, decision, 24)) if near]
    vents = {t for t in samples if inside(t, "vents", 4)}
    bodies = {slot: (v["x"], v["y"]) for _, slot, v in of["body_state"]}
    kills = [(ts, slot, v["victim_slot"]) for ts, slot, v in of["kill"]]
    calls = [ts for key in ("vote_called_body", "vote_called_button") for ts, _, _ in of[key]]
    votes = {(sum(c <= ts for c in calls), slot): v.get("target_slot") for ts, slot, v in of["vote_cast"]}
    theirs = {meeting: target for (meeting, slot), target in votes.items() if slot == suspect}
    return {
        "observed_samples": len(samples),
        "tail_obs_samples": sum(streaks),
        "tail_obs_max_run": max(streaks, default=0),
        "copresence_killrange_samples": sum(gap <= 28 for gap in gaps.values()),
        "task_site_dwell_samples": sum(inside(t, "tasks", 0) for t in samples),
        "vent_visits": sum(t - 24 not in vents for t in vents),
        "near_body_bodies": sum(
            any(sees(body, t, "body") and dist(place, at[t, suspect]) <= 32 for t in samples)
            for body, place in bodies.items()
        ),
        "follow_death_samples": sum(
            died - 144 <= t <= died and (t, who) in at and sees(who, t) and dist(at[t, who], at[t, suspect]) <= 48
            for died, _, who in kills
            for t in samples
        ),
        "witnessed_kills": sum(
            killer == suspect and sees(suspect, t) and (sees(who, t - 1) or sees(who, t, "body"))
            for t, killer, who in kills
        ),
        "tasks_completed_watched": sum(slot == suspect and sees(suspect, t) for t, slot, _ in of["completed_task"]),
        "reported_bodies": sum(slot == suspect for _, slot, _ in of["vote_called_body"]),
        "button_calls_made": sum(slot == suspect for _, slot, _ in of["vote_called_button"]),
        "votes_cast": sum(target is not None for target in theirs.values()),
        "votes_skipped": sum(target is None for target in theirs.values()),
        "voted_against_observer": sum(target == observer for target in theirs.values()),
        "vote_agreement_with_observer": sum(t is not None and votes.get((m, observer)) == t for m, t in theirs.items()),
    }


def test_every_row_equals_a_walk_through_the_raw_trace(tmp_path):
    folders, totals = [FIELD, *sorted(BASE.iterdir())[:8], *sorted(CAND.iterdir())[:4]], Counter()
    _, rows = dataset(tmp_path, *folders)
    for folder in folders:
        trace, imposters = trace_rows(folder), load(folder / "results.json")["imposter"]
        ours = [row for row in rows if row["episode_id"] == load(folder / "episode.json")["id"]]
        expected = {}
        for tick in (row["ts"] for row in trace if row["key"].startswith("vote_called")):
            living = [
                r["player"] for r in trace if r["key"] == "player_state" and r["ts"] == tick and r["value"]["alive"]
            ]
            pairs = [(o, s) for o in living for s in living if o != s and not imposters[o]]
            of, at = known_before(trace, tick)
            expected |= {(tick, *pair): watched_by_hand(of, at, tick, *pair) for pair in pairs}
        for counts in expected.values():
            totals.update(counts)
        assert by_pair(ours, totals) == expected
        assert all(row["label"] == imposters[row["_suspect_slot"]] for row in ours)
    assert min(totals.values()) > 0, "every feature must be exercised"


def test_chat_counts_from_the_next_meeting_and_a_defence_outranks_an_accusation(tmp_path):
    source = BASE / "ab_base-002"
    game, trace = copy(source, tmp_path / "game"), [row for row in trace_rows(source) if row["key"] != "chat"]
    first, second = [row["ts"] for row in trace if row["key"].startswith("vote_called")][:2]
    (game / "replay.z").unlink()
    a, b = [r["player"] for r in trace if r["key"] == "player_state" and r["ts"] == second and r["value"]["alive"]][:2]
    colour = next(r["value"]["color"] for r in trace if r["key"] == "player_manifest" and r["player"] == b)
    for delay, text in enumerate([f"{colour} is sus", f"vote {colour}", f"{colour} is not sus", "so sus"], 1):
        trace.append({"ts": first + delay, "player": a, "key": "chat", "value": {"text": text}})
    write_trace(game, sorted(trace, key=lambda row: row["ts"]))
    names = ("accusations_made", "times_accused", "times_defended")
    said = {(t, s): tuple(v.values()) for (t, _, s), v in by_pair(dataset(tmp_path, game)[1], names).items()}
    assert (said[second, a], said[second, b]) == ((2, 0, 0), (0, 2, 1))
    assert {counts for (tick, _), counts in said.items() if tick == first} == {(0, 0, 0)}


@pytest.mark.parametrize("meeting", [0, 1])
def test_nothing_from_the_decision_onwards_can_change_a_row(tmp_path, meeting):
    source = BASE / "ab_base-002"
    game, trace = copy(source, tmp_path / "game"), trace_rows(source)
    (game / "replay.z").unlink()
    result, before = dataset(tmp_path, game)
    decision = sorted({row["_decision_tick"] for row in before})[meeting]
    for row in (row for row in trace if row["ts"] >= decision):
        value = row["value"]
        if row["key"] in ("player_state", "body_state"):
            value |= {"x": 200, "y": 270}  # everyone on one task station
        elif row["key"] == "chat":
            value["text"] = "red and blue are sus"
        elif row["key"] == "vote_cast" and "target_slot" in value:
            value["target_slot"] = 1
        elif row["key"].endswith("_visible_interval"):
            value["tick_end"] += 500
        elif row["key"] == "kill":  # a later death must not make suspects of those who walked with the victim
            row["ts"] = decision
    write_trace(game, sorted(trace, key=lambda row: row["ts"]) if meeting else trace)
    after = by_pair(dataset(tmp_path, game)[1], result["features"])
    before = by_pair(before, result["features"])
    assert {k: v for k, v in after.items() if k[0] <= decision} == {k: v for k, v in before.items() if k[0] <= decision}
    assert after != before


def test_a_finer_trace_gives_the_same_rows_and_one_off_the_grid_is_refused(tmp_path):
    fine = copy(FIELD, tmp_path / "fine")
    (fine / "trace-24.jsonl.zst").unlink()
    assert dataset(tmp_path, fine, name="a")[1] == dataset(tmp_path, FIELD, name="b")[1]
    result, _ = dataset(tmp_path, fine, BASE / "ab_base-001", config="sample_unit_ticks = 10")
    assert result["episodes"]["excluded"] == {"off_grid": 1}


def test_damaged_and_dead_games_are_skipped_and_counted(tmp_path, games):
    (games / "ab_base-001" / "trace-24.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd garbage")
    (games / "ab_base-002" / "results.json").write_text('{"scores": [1, ')
    result, rows = dataset(tmp_path, games, CREWRIFT / "ops" / "ops-001")
    assert result["episodes"]["excluded"] == {"unreadable_file": 1, "unreadable_results": 1, "connect_timeout": 1}
    assert {row["episode_id"] for row in rows} == {load(games / "ab_base-003" / "episode.json")["id"]}
    assert "times_defended is always 0" in " ".join(result["cautions"])


def test_since_leaves_out_older_games(tmp_path, games):
    edit(games / "ab_base-001" / "episode.json", created_at="2026-06-01T00:00:00Z")
    assert dataset(tmp_path, games, config="since = 2026-07-01")[0]["episodes"]["excluded"] == {"too_old": 1}


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    """The dataset of the baseline games."""
    flags = ("--episodes", BASE, "--out", tmp_path_factory.mktemp("truth"), "--no-preferences")
    cli("refit", "expand", *flags)
    result = cli_json("refit", "dataset", *flags)
    return result, pq.read_table(result["dataset"]).to_pylist()


def traced_games(tmp_path, truth, distort):
    """The baseline games, with the log of a player in seats 1 and 2 whose counters `distort` the true ones."""
    games = copy(BASE, tmp_path / "traced")
    result, rows = truth
    colours = ["red", "blue", "green", "pink", "orange", "yellow", "purple", "cyan"]
    folders = {load(folder / "episode.json")["id"]: folder for folder in games.iterdir()}
    rankings = defaultdict(list)
    for row in (row for row in rows if row["_observer_slot"] in (1, 2)):
        entry = {"color": colours[row["_suspect_slot"]], "features": distort({f: row[f] for f in result["features"]})}
        rankings[row["episode_id"], row["_observer_slot"], row["_decision_tick"]].append(entry)
    for (id_, slot, tick), ranking in rankings.items():
        (folders[id_] / "logs").mkdir(exist_ok=True)
        with (folders[id_] / "logs" / f"policy_agent_{slot}.log").open("a") as log:
            print(
                json.dumps({"tick": tick + 3, "event": "domain.suspicion_snapshot", "data": {"ranking": ranking}}),
                file=log,
            )
    return games, sum(map(len, rankings.values()))


def test_parity_names_the_features_that_the_player_counts_differently(tmp_path, truth):
    games, rows = traced_games(
        tmp_path, truth, lambda f: f | {"observed_samples": 24 * f["observed_samples"], "tasks_completed_watched": 0}
    )
    ran = cli_json("refit", "run", "--episodes", games, "--min-games", 0, "--out", tmp_path / "work")
    parity = ran["evaluation"]["parity"]
    assert {f["feature"] for f in parity["features"] if f["differs"]} == {"observed_samples", "tasks_completed_watched"}
    assert parity["rows"] == rows
    assert parity["traced_auc"]["value"] < parity["replay_auc"]["value"] - 0.03
    result, table = dataset(tmp_path, games, config='features = "traced"')
    assert len(table) == rows
    assert all(row["observed_samples"] == 24 * row["_replay.observed_samples"] for row in table)
    assert "tasks_completed_watched is always 0" in " ".join(result["cautions"])


def test_a_player_that_logs_bins_and_omits_zeros_agrees(tmp_path, truth):
    def binned(features):
        seen = features.pop("observed_samples")
        name = "0to10" if seen <= 10 else "10to40" if seen <= 40 else "gt40"
        return {key: value for key, value in (features | {f"observed_samples__{name}": seen > 0}).items() if value}

    games, _ = traced_games(tmp_path, truth, binned)
    parity = cli_json("refit", "run", "--episodes", games, "--min-games", 0)["evaluation"]["parity"]
    assert {feature["agreement"] for feature in parity["features"]} == {1, None}
    assert parity["traced_auc"] == parity["replay_auc"]


@pytest.fixture(scope="module")
def field_refit(tmp_path_factory):
    work = tmp_path_factory.mktemp("field")
    cli("refit", "expand", "--episodes", FIELD, "--out", work, "--no-preferences")
    return work


@pytest.mark.parametrize(
    ("features", "source", "message"),
    [
        ("traced", FIELD, "No usable `domain.suspicion_snapshot`"),
        ("suspicion", GAMES / "paintarena", "For another game, set `features` to a .sql file"),
        ("SELECT episode_id, score FROM episode_players", FIELD, "gives no label"),
        ("SELECT episode_id, win AS label FROM episode_players", FIELD, "gives no feature"),
        ("SELECT episode_id, win AS label, role FROM episode_players", FIELD, "`role` is string, not a number"),
        ("SELECT episode_id, score AS label, slot FROM episode_players", FIELD, "`label` must be 0 or 1"),
        ("SELECT episode_id, true AS label, died_at FROM seats", FIELD, "`died_at` is null in"),
        ("SELECT episode_id, win AS label, 1 / slot AS x FROM episode_players", FIELD, "x is infinite"),
        ("SELECT 'e' AS episode_id, true AS label, 1 AS x", FIELD, "must be an episode's id"),
        ("SELECT episode_id, win AS label, slot FROM episode_players WHERE false", FIELD, "The dataset is empty"),
    ],
)
def test_a_source_that_cannot_give_rows_says_why(tmp_path, field_refit, features, source, message):
    if source == FIELD:
        shutil.copytree(field_refit, tmp_path / "work")
    if features.startswith("SELECT"):
        (tmp_path / "rows.sql").write_text(features)
        features = "rows.sql"
    (tmp_path / "refit.toml").write_text(f'features = "{features}"')
    flags = ("--episodes", source, "--out", tmp_path / "work")
    assert message in error_of("refit", "run", tmp_path / "refit.toml", *flags, code=2)
