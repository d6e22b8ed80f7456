import json
import zlib

import pytest

from coworld_shared.replays.mettagrid import series
from support import GAMES, built, load, outside_data

EXACT = ("oxygen", "carbon", "germanium", "silicon", "heart", "aligner", "scrambler", "miner", "scout")


def check_against_the_engine(ask, game, unseen_deaths=0):
    truth, mine = load(game / "truth.json"), f"WHERE episode_id = '{load(game / 'episode.json')['id']}'"
    held = truth["junction_ticks_held"]
    totals = (truth["num_junctions"], held["cogs"], held["clips"])
    assert ask(f"SELECT junctions, cogs_ticks, clips_ticks FROM territory {mine}") == [totals]
    states = dict(ask(f"SELECT state, sum(tick_end - tick_start) FROM junctions {mine} GROUP BY ALL"))
    assert states == {state: ticks for state, ticks in truth["junction_ticks_by_state"]["net"].items() if ticks}
    aligned = sorted((a["engine_step"] - 1, a["slot"], a["junction_id"], "heart") for a in truth["alignments"])
    assert ask(f"SELECT ts, slot, junction, method FROM alignments {mine} ORDER BY ALL") == aligned
    died = {(death["engine_step"] - 1, death["slot"]) for death in truth["deaths"]}
    found = set(ask(f"SELECT ts, slot FROM agent_deaths {mine}"))
    assert (found - died, len(died - found)) == (set(), unseen_deaths)
    gains = ask(f"SELECT slot, item, sum(change) FROM inventory {mine} AND change > 0 AND item IN {EXACT} GROUP BY ALL")
    assert set(gains) == {
        (a["slot"], item, n) for a in truth["agents"] for item, n in a["gained"].items() if item in EXACT
    }
    for slot, still in ask(f"SELECT slot, longest_stillness_ticks FROM agents {mine}"):
        assert 0 <= truth["agents"][slot]["max_steps_without_motion"] - still <= 18
    last = truth["snapshots"][-1]
    where = ask(
        f"SELECT x, y FROM positions {mine} AND {last['engine_step'] - 1} - ts BETWEEN 0 AND ticks - 1 ORDER BY slot"
    )
    assert where == [tuple(agent["location"]) for agent in last["agents"]]


@pytest.mark.parametrize("game", sorted((GAMES / "cogs-vs-clips").iterdir()), ids=lambda path: path.name)
def test_tables_equal_the_running_engines_own_counters(tmp_path, game):
    check_against_the_engine(built(tmp_path / "w", game), game)


@pytest.mark.slow
def test_so_does_every_recorded_game(tmp_path):
    root = outside_data("recorded", "cogs-vs-clips")
    ask = built(tmp_path / "w", root)
    for game in root.glob("*/*/"):
        check_against_the_engine(ask, game, unseen_deaths=int(game.name == "full_scramble_s12"))


def test_every_published_format_version_builds_and_matches_its_own_totals(tmp_path):
    root = outside_data("public", "mettagrid-replays")
    for name in ("v1_sequence.json.z", "v2_pens.json.z", "v2_early_cvc.json.z"):
        ask = built(tmp_path / name, root / name)
        assert ask("SELECT count(*) > 0, (SELECT count(*) FROM junctions) FROM positions") == [(True, 0)]
    ask = built(tmp_path / "collective", root / "v4_collective_tags_2026-02-19.json.z")
    assert ask("SELECT sum(junctions_aligned) FROM agents") == [(8 * 4.625,)]
    ask = built(tmp_path / "contested", root / "v4_tags_contested_2026-03-31.json.z")
    assert ask("SELECT both_ticks FROM territory") == [(27276,)]
    assert ask("SELECT count(slot), count(*) FILTER (held_ticks = 0) FROM alignments") == [(230, 3)]


@pytest.mark.parametrize(
    ("name", "raw", "expected"),
    [
        ("inventory", [[2, 200]], [(0, [[2, 200]])]),
        ("inventory", [[0, []], [2, [[1, 3]]]], [(0, []), (2, [[1, 3]])]),
        ("location", [4, 5], [(0, [4, 5])]),
        ("color", 7, [(0, 7)]),
        ("color", None, [(0, 0)]),
        ("color", [[9, 2], [3, 1]], [(0, 0), (3, 1), (9, 2)]),
        ("color", [[0, 1], [3, 1], [3, 2], None, [5, None]], [(0, 1), (3, 2)]),
    ],
)
def test_a_field_is_a_constant_or_a_series_however_it_is_malformed(name, raw, expected):
    assert series({name: raw}, name) == expected


def play(tmp_path, agents, item_names, junction=()):
    objects = [{"agent_id": slot, "location": [20 + slot, 20], **agent} for slot, agent in enumerate(agents)]
    objects.append({"id": 99, "type_name": "junction", "location": [5, 5], "tag_ids": list(junction)})
    objects.append({"id": 98, "type_name": "hub", "location": [1, 1], "tag_ids": [1]})
    replay = {"version": 4, "action_names": [], "item_names": item_names, "tags": {"net:cogs": 1, "net:clips": 2}}
    replay |= {"max_steps": 100, "objects": objects, "infos": {"episode_rewards": [1] * len(agents)}}
    (tmp_path / "r.json.z").write_bytes(zlib.compress(json.dumps(replay).encode()))
    return built(tmp_path / "w", tmp_path / "r.json.z")


def test_without_actions_the_neighbour_is_credited_and_doubt_is_reported(tmp_path):
    away = [9, 9]
    near = {"location": [[0, away], [10, [5, 4]], [20, away], [29, [4, 5]], [30, away], [50, [5, 4]], [60, away]]}
    also = {"location": [[0, away], [50, [6, 5]], [60, away]]}
    tags = [[0, []], [10, [1]], [15, [1, 2]], [20, [2]], [30, [1]], [40, []], [50, [1]], [55, []], [80, [1]]]
    ask = play(tmp_path, [near, also], [], tags)
    assert ask("SELECT ts, slot, method, held_ticks FROM alignments ORDER BY ts") == [
        (10, 0, "adjacent", 10),
        (30, 0, "adjacent_before", 10),
        (50, None, "ambiguous", 5),
        (80, None, "unknown", 20),
    ]
    assert ask("SELECT cogs_ticks, clips_ticks, both_ticks FROM territory") == [(45, 15, 5)]


@pytest.mark.parametrize(
    "item_names",
    [["hp", "miner", "scout", "carbon"], {"hp": 0, "miner": 1, "scout": 2, "carbon": 3}],
    ids=["list", "map"],
)
def test_gear_lost_to_a_death_is_no_role_switch_and_recovery_is_timed(tmp_path, item_names):
    stock = [
        [0, [[0, 9]]],
        [5, [[0, 9], [1, 1], [3, 20]]],
        [10, [[1, 1], [3, 20]]],
        [11, [[3, 4]]],
        [30, [[0, 9], [3, 4]]],
    ]
    stock += [[51, [[0, 9], [2, 1], [3, 4], [7, 1]]], [70, [[0, 9], [1, 1], [3, 4], [7, 1]]]]
    ask = play(tmp_path, [{"inventory": stock}], item_names)
    assert ask("SELECT ts, zero_hp_ticks, gear_lost, cargo_lost, recovery_ticks FROM agent_deaths") == [
        (10, 20, "miner", 16, 40)
    ]
    assert ask("SELECT role_switches, death_loop, longest_stillness_ticks FROM agents") == [(1, False, 99)]
    assert ask("SELECT item FROM inventory WHERE item LIKE 'item%'") == [("item_7",)]


def test_without_item_names_deaths_are_unknown_not_zero(tmp_path):
    assert play(tmp_path, [{"inventory": [[0, 9]]}], None)("SELECT deaths, death_loop FROM agents") == [(None, None)]
