"""What the viewer is given to draw, checked against traces and results files, and which games get a viewer."""

import json
from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from coworld_survey.scene import Scenes
from coworld_survey.survey import survey
from coworld_survey.viewer import write_viewers
from coworld_warehouse.measurements import EventSource
from coworld_warehouse.query import Warehouse
from support import BASE, CREWRIFT, GAMES, built, cli, cli_json, copy, load, trace_rows, write_episode, write_trace

GAME = BASE / "ab_base-001"


def id_of(game):
    return load(game / "episode.json")["id"]


def scene_in(warehouse, game):
    with Warehouse(warehouse) as opened:
        return Scenes(opened).of(id_of(game))


def scene_of(game, cadence=24):
    built(Path("w"), game, cadence=cadence)
    return scene_in("w", game)


def last_counts(scene, label):
    return {slot: [0, *values][-1] for slot, name, _, _, _, values in scene["counters"] if name == label}


def share_covered(boxes, places, margin=0):
    def inside(x, y):
        return any(
            -margin <= x - box[0] <= box[2] + margin and -margin <= y - box[1] <= box[3] + margin for box in boxes
        )

    return sum(inside(x, y) for x, y in places) / len(places)


def test_one_games_floor_holds_the_steps_between_its_snapshots(tmp_path):
    game = copy(CREWRIFT / "field" / "field-002", tmp_path / "g")
    states = [row["value"] for row in trace_rows(game, cadence=1) if row["key"] == "player_state"]
    write_trace(game, trace_rows(game))
    scene = scene_of(game)
    corridors = [(s["x"], s["y"]) for s in states if s["alive"] and s["phase"] == "Playing" and not s["inside_room"]]
    ((games, strips),) = scene["floor"]
    assert games == 1
    assert share_covered(strips, corridors[::7], margin=5) > 0.9


@pytest.mark.parametrize(("state", "is_floor"), [({}, True), ({"alive": False}, False), ({"phase": "Voting"}, False)])
def test_only_the_living_in_play_make_floor(tmp_path, state, is_floor):
    game = copy(GAME, tmp_path / "g")
    rows = trace_rows(game)
    strayed = next(row for row in rows if (row["key"], row["ts"], row["player"]) == ("player_state", 1008, 3))
    strayed["value"] |= {"x": 1200, "y": 630} | state
    write_trace(game, rows)
    strips = scene_of(game)["floor"][0][1]
    assert share_covered(strips, [(1200, 630)]) == is_floor
    assert not share_covered(strips, [(x, y) for x in range(1060, 1190, 5) for y in range(400, 640, 5)])  # a jump


def test_a_floor_is_of_one_map_and_of_a_bounded_number_of_games(games, sample_warehouse):
    assert scene_in(sample_warehouse, GAME)["floor"][0][0] == 40
    other = games / "ab_base-003"
    rows = trace_rows(other)
    next(row for row in rows if row["key"] == "map_geometry")["value"]["rooms"][0]["w"] += 10
    write_trace(other, rows)
    built(Path("w"), games)
    with Warehouse("w") as opened:
        scenes = Scenes(opened)
        assert [scenes.of(id_of(game))["floor"][0][0] for game in (GAME, other)] == [2, 1]


def test_a_narrowed_warehouse_keeps_the_games_that_were_named(tmp_path):
    games = [write_episode(tmp_path / "g", n, ["a:v1", "b:v1"], {"scores": [1, 0]}) for n in range(520)]
    built(Path("w"), tmp_path / "g")
    with Warehouse("w") as opened:
        named = list(opened.store.records)[-1]
        opened.narrow_to([named, "absent"])
        ids = [id_ for (id_,) in opened.rows("SELECT episode_id FROM episodes")]
    assert named in ids
    assert 128 <= len(ids) < len(games)


@pytest.mark.parametrize("cadence", [24, 0])
def test_tasks_and_kills_end_at_the_results_with_or_without_positions(cadence):
    scene = scene_of(GAME, cadence)
    results = load(GAME / "results.json")
    assert last_counts(scene, "tasks") == dict(list(enumerate(results["tasks"]))[2:])
    assert last_counts(scene, "kills") == dict(enumerate(results["kills"][:2]))
    assert last_counts(scene, "crew tasks") == {None: sum(results["tasks"])}
    assert any("kills cyan" in line[3] for line in scene["events"])
    assert (bool(scene["board"]), "without positions" in str(scene["notes"])) == (cadence > 0, cadence == 0)


@pytest.mark.parametrize("game", sorted((GAMES / "cogs-vs-clips").iterdir()), ids=lambda game: game.name)
def test_the_cogs_running_score_ends_at_the_result_and_every_named_junction_has_a_label(game):
    scene = scene_of(game)
    assert last_counts(scene, "score")[None] == pytest.approx(load(game / "results.json")["scores"][0], abs=0.001)
    places = {name: [x, y] for x, y, name in scene["labels"]}
    named = [(text.partition("junction ")[2], place) for _, _, _, text, *place in scene["events"] if "junction" in text]
    assert named
    assert all(places[text.split()[0].rstrip(",")] == place for text, place in named)


def test_a_long_timeline_keeps_its_rare_events_and_says_what_it_left_out(tmp_path):
    game = write_episode(tmp_path / "g", 0, ["a:v1", "b:v1"], {"scores": [1, 0]})
    steps = [{"tick": tick, "kind": "step", "seat": 0} for tick in range(6000)]
    (game / "events.json").write_text(json.dumps([*steps, {"tick": 6000, "kind": "goal", "seat": 1, "by": "head"}]))
    scene = scene_of(game)
    assert (len(scene["events"]), scene["events"][-1][:4]) == (5000, [6000, 1, True, "seat 1 goal: by head"])
    assert "5,000 of 6,001 events" in scene["notes"][-1]


@pytest.mark.parametrize(
    ("results", "headline"),
    [
        ({"scores": [3, 1], "winner": 0}, "a:v1 won"),
        ({"scores": [1, 1], "win": [True, True]}, "Every seat won"),
        ({"scores": [2, 2]}, "The score was 2.00"),
        ({"scores": [5, 2]}, "Scores ran from 2.00 to 5.00"),
    ],
)
def test_the_headline_names_a_winner_only_where_the_game_does(tmp_path, results, headline):
    game = write_episode(tmp_path / "g", 0, ["a:v1", "b:v1"], results)
    (game / "events.json").write_text('[{"tick": 7, "kind": "end"}]')
    assert f"<h1>{headline}, after 7 ticks." in Path(cli_json("view", game)["page"]).read_text()


def viewers_of(*folders, warehouse=None):
    found = survey(read_episodes(*folders), highlight="rookie:v1", source=EventSource(warehouse, build="never"))
    named = {pick.episode_id for pick in found.shortlist} | dict(found.benchmark.worst).keys()
    viewers = write_viewers(found, Path("s.html"))
    assert sorted([*viewers.links, *viewers.missing]) == sorted(named)
    return viewers


def test_each_game_that_a_survey_names_has_a_viewer_or_a_reason(games):
    assert all("needs a warehouse" in why for why in viewers_of(games).missing.values())
    (games / "ab_base-002" / "trace-24.jsonl.zst").unlink()
    write_trace(games / "ab_base-003", trace_rows(games / "ab_base-003")[:300])
    cli("build", games, "--out", "w")
    late = copy(BASE / "ab_base-004", games / "ab_base-004")
    viewers = viewers_of(games, warehouse=Path("w"))
    assert list(viewers.links) == [id_of(GAME)]
    assert "ab_base-001" in Path(viewers.links[id_of(GAME)]).read_text()
    assert "no expander" in viewers.missing[id_of(games / "ab_base-002")]
    assert "the trace ends before the game does" in viewers.missing[id_of(games / "ab_base-003")]
    assert "not in the warehouse" in viewers.missing[id_of(late)]
