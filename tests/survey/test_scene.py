"""What the viewer is given to draw, checked against traces and results files, and which games get a viewer."""

import json
import re
import shlex
from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from coworld_survey.scene import Scenes
from coworld_survey.survey import survey
from coworld_survey.viewer import write_viewers
from coworld_warehouse.measurements import EventSource
from coworld_warehouse.query import Warehouse
from support import (
    BASE,
    CREWRIFT,
    GAMES,
    asker,
    built,
    cli,
    cli_json,
    copy,
    edit,
    error_of,
    load,
    stand_in,
    trace_rows,
    write_episode,
    write_trace,
)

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
    assert f"<h1>{headline}.</h1>" in viewed(game)


def viewed(*args):
    return Path(cli_json("view", *args)["page"]).read_text()


def drawn(page):
    return json.loads(re.search(r'<script id="scene"[^>]*>(.*?)</script>', page)[1])


@pytest.mark.parametrize(("stated", "length"), [({"ticks": 900}, 900), ({"ticks": 3}, None), ({"rounds": 9}, None)])
def test_a_game_with_no_map_has_the_length_that_its_results_give_or_none(tmp_path, stated, length):
    game = write_episode(tmp_path / "g", 0, ["a:v1", "b:v1"], {"scores": [1, 0], "winner": 0} | stated)
    (game / "events.json").write_text('[{"tick": 7, "kind": "goal"}]')
    page = viewed(game)
    assert (f"won, after {length} ticks.</h1>" if length else "won.</h1>") in page
    assert (drawn(page)["ticks"], "may have gone on" in page) == (length or 7, not length)


def test_a_game_with_a_dropped_seat_is_shown_up_to_where_it_ends_and_is_still_not_measured():
    ops = CREWRIFT / "ops"
    warehouse = cli_json("build", ops)["warehouse"]
    said = cli("survey", ops, "--highlight", "skipper", "--out", "s.html").stdout
    first = said.partition("Worth watching:\n")[2].splitlines()[1]
    page = viewed(*shlex.split(first.partition(" view ")[2]))
    scene = drawn(page)
    assert (scene["id"], scene["ticks"], scene["policy"]) == (id_of(ops / "ops-004"), 901, "skipper:v1")
    assert len(scene["tracks"]) == len(scene["actors"]) == 8
    assert "<h1>The game died" in page
    assert "only up to tick 901" in Path("s-games", f"{scene['id']}.html").read_text()
    went_on = viewed(ops / "ops-006")
    assert ("<h1>The imposter side won.</h1>" in went_on, drawn(went_on)["ticks"]) == (True, 1001)
    assert asker(warehouse)("SELECT count(DISTINCT episode_id) FROM states") == [(1,)]
    assert "before play began" in error_of("view", ops / "ops-001", code=2)


def test_what_an_expander_printed_before_it_lost_the_game_is_shown_without_it(tmp_path):
    game = copy(CREWRIFT / "ops" / "ops-006", tmp_path / "g")
    printed = tmp_path / "printed"
    printed.write_text("".join(json.dumps(row) + "\n" for row in trace_rows(game)))
    (game / "trace-24.jsonl.zst").unlink()
    expander = stand_in(tmp_path / "expander", f"print(open({str(printed)!r}).read(), end='')")
    cli("build", game, "--out", "w", "--expand-replay", expander, code=1)
    assert drawn(viewed(game, "--warehouse", "w"))["ticks"] == 1001
    assert "Give the episode's folder" in error_of("view", id_of(game), "--warehouse", "w", code=2)


def test_a_trace_that_breaks_off_in_a_vote_blames_nobody_for_missing_it(tmp_path):
    game = copy(GAME, tmp_path / "g")
    rows = trace_rows(game)
    opens = next(row["ts"] for row in rows if row["key"] == "phase" and row["value"]["phase"] == "Voting")
    write_trace(game, [row for row in rows if row["ts"] <= opens + 24])
    lines = [line[3] for line in drawn(viewed(game))["events"]]
    assert any(line.startswith("blue kills cyan") for line in lines)
    assert not [line for line in lines if "time out" in line]


def test_a_part_of_another_games_trace_is_not_shown(tmp_path):
    game = copy(GAME, tmp_path / "g")
    write_trace(game, [row for row in trace_rows(game) if row["ts"] <= 1200])
    edit(game / "results.json", kills=[0] * 8)
    assert "kills are" in error_of("view", game, code=2)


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
    assert list(viewers.links) == [id_of(GAME), id_of(games / "ab_base-003")]
    assert "ab_base-001" in Path(viewers.links[id_of(GAME)]).read_text()
    assert "no expander" in viewers.missing[id_of(games / "ab_base-002")]
    assert "the trace ends before the game does" in Path(viewers.links[id_of(games / "ab_base-003")]).read_text()
    assert "not in the warehouse" in viewers.missing[id_of(late)]
