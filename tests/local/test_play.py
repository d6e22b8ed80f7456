"""`play`: who sits where, seeds, what is kept, and who reads the games."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from support import asker, cli, cli_json, error_of, load
from toy_game import games_in, noted, replace_in, rows_in, seatings_in, seeds_in, write_toy


def play(games, *flags, player="old", out="out"):
    return cli_json("play", player, "-n", games, "--out", out, *flags)


def test_the_player_meets_each_rival_equally_from_each_seat():
    write_toy(rivals=["ann", "bob"])
    said = cli("play", "old", "-n", 8, "--out", "out").stdout
    assert Counter(seatings_in("out")) == {("old", "ann"): 2, ("ann", "old"): 2, ("old", "bob"): 2, ("bob", "old"): 2}
    assert said.startswith("A local screen: in 8 games, old ")
    assert "inferred from the manifest (--seating changes it)" in said
    assert said.endswith("survey out --highlight old\n")


def test_everyone_takes_every_seat_of_a_larger_table():
    write_toy(seats=3, rivals=["ann", "bob"])
    play(3)
    assert [sorted(slot) for slot in zip(*seatings_in("out"), strict=True)] == [["ann", "bob", "old"]] * 3


@pytest.mark.parametrize(
    ("teams", "flags", "seatings"),
    [
        ("rrbb", [], {"old old ann ann", "ann ann old old"}),
        ("rbrb", [], {"old ann old ann", "ann old ann old"}),
        ("", ["--seating", "2-blocks"], {"old old ann ann", "ann ann old old"}),
        ("rrbb", ["--seating", "solo"], {"old ann ann ann", "ann old ann ann", "ann ann old ann", "ann ann ann old"}),
        ("", ["--seating", "self-play"], {"old old old old"}),
    ],
)
def test_whole_teams_change_sides_unless_the_seating_is_named(teams, flags, seatings):
    slots = [{"team": {"r": "red", "b": "blue"}[team]} for team in teams]
    write_toy(seats=4, variant={"slots": slots} if teams else {})
    play(4, *flags)
    assert Counter(map(" ".join, seatings_in("out"))) == dict.fromkeys(seatings, 4 // len(seatings))


def test_a_rival_that_is_played_meets_the_others_and_not_itself():
    write_toy(rivals=["ann", "bob"])
    play(4, player="ann")
    assert set(seatings_in("out")) == {("ann", "bob"), ("bob", "ann")}


def test_flags_choose_the_rival_the_variant_and_the_config():
    write_toy(config={"size": 3, "speed": 1})
    play(1, "--opponent", "bob", "--variant", "long", "--set", "speed=2")
    (game,) = noted("game")
    assert [seat["name"] for seat in game["seats"]] == ["old", "bob"]
    assert game["config"].items() >= {"rounds": 9, "size": 3, "speed": 2}.items()


def test_a_named_league_gives_its_seating(serve):
    serve()
    write_toy()
    assert "inferred" not in " ".join(play(1, "--league", "crewrift", "--seating", "solo")["seating"])


def test_every_game_has_its_own_seed_and_a_seed_repeats_the_set():
    write_toy()
    first = play(6, out="first")
    again = play(6, "--seed", first["seed"], "--workers", 1, out="again")
    play(6, "--seed", first["seed"] + 1, out="other")
    assert len({*seeds_in("first"), *seeds_in("other")}) == 12
    assert (seeds_in("again"), seatings_in("again")) == (seeds_in("first"), seatings_in("first"))
    assert again["mean_score"] == first["mean_score"]
    assert {game["seed"] for game in noted("game")} == {*seeds_in("first"), *seeds_in("other")}


@pytest.mark.parametrize(
    ("schema", "takes_it"),
    [
        ({}, True),
        ({"additionalProperties": False}, False),
        ({"additionalProperties": False, "properties": {"seed": {"type": "integer"}}}, True),
        ({"properties": {"seed": {"type": "string"}}}, False),
    ],
)
def test_the_config_gets_the_seed_only_where_its_schema_allows(schema, takes_it):
    write_toy(schema=schema)
    said = " ".join(play(1)["seating"])
    (game,) = noted("game")
    assert game["config"].get("seed") == (game["seed"] if takes_it else None)
    assert ("takes no seed" in said) != takes_it


def test_a_game_with_a_small_range_of_seeds_does_not_play_its_fixed_seed_again_and_again():
    write_toy(schema={"properties": {"seed": {"type": "integer", "minimum": 1, "maximum": 9999}}}, variant={"seed": 7})
    play(4)
    seeds = {game["config"]["seed"] for game in noted("game")}
    assert len(seeds) == 4
    assert seeds <= set(range(1, 10_000))


def test_as_processes_the_game_and_its_players_get_the_seed_on_loopback():
    write_toy("server")
    assert play(2, player="new")["mean_score"] == 0.6
    assert seatings_in("out") == [("new", "ann"), ("ann", "new")]
    assert sorted(config["seed"] for config in noted("config")) == seeds_in("out")
    assert sorted(noted("player_seed")) == sorted(seeds_in("out") * 2)
    assert noted("host") == ["127.0.0.1"] * 2


def test_a_batch_program_is_started_once_for_each_worker():
    write_toy()
    play(30, "--workers", 2)
    assert len(set(noted("pid"))) <= 2


@pytest.mark.parametrize(("way", "variant", "workers"), [("server", {"tick_rate": 5}, 2), ("server", {}, 4)])
def test_a_game_in_real_time_gets_half_of_the_cores(monkeypatch, way, variant, workers):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {0, 1, 2, 3}, raising=False)
    write_toy(way, variant=variant)
    assert (
        f"{workers} at a time" in cli("ab", "run", "--local", "--baseline=old", "--candidate=new", "--dry-run").stdout
    )


def test_every_result_is_kept_but_only_the_first_and_the_failed_games_files():
    write_toy(old={"FAULT": "crash", "EVERY": 4})
    assert play(10, "--keep", 2)["episodes"]["found"] == 10
    for number, (game, seed) in enumerate(zip(games_in("out"), seeds_in("out"), strict=True)):
        has_failed = seed % 4 == 0
        assert (game / "results.json").exists() != has_failed
        assert (game / "logs").exists() == (number < 2 or has_failed)
        assert (game / "replay").exists() == (number < 2 and not has_failed)


@pytest.mark.parametrize(("replay", "usable"), [({"REPLAY": "same"}, 2), ({"REPLAY": "none"}, 6), ({}, 6)])
def test_equal_results_are_a_repeat_only_with_equal_replays_even_if_those_are_discarded(replay, usable):
    write_toy(old={"DICE": "loaded", **replay})
    played = play(6, "--keep", 0)
    assert not list(Path("out").rglob("replay"))
    assert played["episodes"]["usable"] == usable
    assert ("repeats" in [concern["code"] for concern in played["concerns"]]) == (usable == 2)
    play(6, "--keep", 0, "--opponent", "ann", player="new", out="new")
    assert (
        cli_json("ab", "compare", "out", "new", "--baseline=old", "--candidate=new")["episodes"]["baseline"]["usable"]
        == usable
    )


def test_the_same_folder_is_filled_up_until_a_player_changes():
    write_toy()
    play(2)
    before = rows_in("out")
    assert (play(5)["played"], play(5)["played"]) == (3, 0)
    assert rows_in("out")[:2] == before
    replace_in("play.toml", "env = {  }", "env = { SKILL = 5 }")
    done = cli("play", "old", "-n", 2, "--out", "out")
    assert "the player old changed, so this starts afresh" in done.stderr
    assert read_episodes("out").accounting.to_json()["found"] == 2


def test_a_folder_of_other_files_or_of_another_player_is_left_alone():
    write_toy()
    Path("mine").mkdir()
    Path("mine/game-1.txt").touch()
    assert "not local games of ours" in error_of("play", "old", "--out", "mine", code=2)
    play(1)
    assert "holds the games of old" in error_of("play", "new", "--out", "out", code=2)


def test_every_command_reads_the_games_as_they_are_and_shows_no_token():
    write_toy(old={"FAULT": "crash", "EVERY": 5})
    said = [cli("play", name, "-n", 10, "--out", f"out/{name}", "--keep", 6).output for name in ("old", "new")]
    surveyed = cli_json("survey", "out/old", "--highlight", "old", "--out", "pages/survey.html")
    assert (surveyed["highlight"], surveyed["episodes"]["usable"]) == ("old", 8)
    assert "local_games" in [concern["code"] for concern in surveyed["concerns"]]
    said.append(cli("build", "out/new", "--out", "pages/warehouse").output)
    assert asker(Path("pages/warehouse"))("select count(*) from episodes") == [(10,)]
    compared = cli_json("ab", "compare", "out/old", "out/new", "--out", "pages/ab")
    assert (compared["baseline"], compared["candidate"], compared["submit_with"]) == ("old", "new", None)
    assert {concern["code"]: concern["blocks"] for concern in compared["concerns"]}["local_games"] == "best"
    files = [file for folder in ("pages", "out") for file in Path(folder).rglob("*") if file.is_file()]
    shown = [*said, str(surveyed), str(compared)]
    shown += [file.read_text("latin-1") for file in files if file.name != "replay"]
    tokens = [token for game in noted("game") for token in game["config"]["tokens"]]
    assert len(set(tokens)) == 40
    assert not [token for token in tokens if token in "".join(shown)]


def test_a_game_with_a_config_and_no_row_is_local():
    write_toy("server")
    play(1)
    game = shutil.move(games_in("out")[0], "official")
    assert "tokens" not in str(load(Path(game, "episode.json")))
    Path(game, "episode.json").unlink()
    assert [episode.origin for episode in read_episodes(game).episodes] == ["local"]
