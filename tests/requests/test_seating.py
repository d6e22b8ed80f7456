"""Each scheduler of the platform, as `request compose` copies it."""

from pathlib import Path

import pytest

from coworld_ab.hosted.lineup import wave
from coworld_requests.compose import turned
from support import cli, cli_json, error_of, load, outside_data, write_episode

COMPOSE = ("request", "compose", "natural", "--policy", "p:v1", "--league", "Duel")


@pytest.fixture
def league(serve):
    """A league of p, x, y and z, with the given scheduler and a variant for each number of seats."""
    write_episode(Path("games"), 0, ["p:v1", "x:v1", "y:v1", "z:v1"], {"scores": [1, 0, 0, 0]})
    (world,) = serve(Path("games")).state.catalogue.worlds

    def set_up(scheduler, seats=(4,), **more):
        configs = [{"num_agents": number} if number else {} for number in seats]
        world.manifest["variants"] = [{"id": f"v{n}", "game_config": config} for n, config in enumerate(configs)]
        world.league.update({"settings": {"ladder": {"scheduler": scheduler}}, **more})
        return world

    return set_up


def rosters(*flags):
    """For each body, the first letter of each entry's policy; in capitals where its slot is pinned."""
    found = cli_json(*COMPOSE, *flags)
    return [
        "".join(
            e["player"]["policy_ref"][0].upper() if e["slot"] == n else e["player"]["policy_ref"][0]
            for n, e in enumerate(body["roster"])
        )
        for body in (found if isinstance(found, list) else [found])
    ]


@pytest.mark.parametrize(
    ("scheduler", "seats", "expected"),
    [
        ({"strategy": "swiss_neighbor"}, [6], ["pxyzxy"]),
        ({"strategy": "team_pair"}, [4], ["PXPX", "XPXP", "PYPY", "YPYP", "PZPZ", "ZPZP"]),
        (
            {"strategy": "team_n", "team_count": 4, "team_layout": "blocks"},
            [8],
            ["PPXXYYZZ", "ZZPPXXYY", "YYZZPPXX", "XXYYZZPP"],
        ),
        ({"strategy": "team_n", "team_count": 2, "distinct_teammates": True}, [4], ["pxyz"]),
        ({"strategy": "clone_fill"}, [3], ["ppp"]),
        ({"strategy": "variable_seat", "seat_count_min": 2, "seat_count_max": 4}, [None], ["px", "pxy", "pxyz"]),
        ({"seat_count_min": 2, "seat_count_max": 4, "seat_count_weights": [0, 1, 2]}, [None], ["pxy", "pxyz"]),
        ({"strategy": "scaling_roster", "seat_rungs": [2, 3, 8]}, [None], ["pxy"]),
        ({"strategy": "scaling_roster", "seat_rungs": [2, 3], "rotate_seat_rungs": True}, [None], ["px", "pxy"]),
        ({"strategy": "random_fill", "variant_rotation": ["v1", "v0", "v1"]}, [2, 3], ["pxy", "px"]),
    ],
)
def test_the_leagues_seating(league, scheduler, seats, expected):
    league(scheduler, seats)
    assert rosters() == expected


def test_a_variant_that_the_league_repeats_gets_as_many_more_episodes_and_can_be_created(league):
    league({"strategy": "random_fill", "variant_rotation": ["v1", "v0", "v1"]}, [2, 3])
    cli(*COMPOSE, "-n", 18, "--out", "body.json")
    assert [body["num_episodes"] for body in load(Path("body.json"))] == [12, 6]
    assert cli_json("request", "create", "body.json", "--dry-run")["episodes"] == 18


def test_fillers_pad_a_thin_field_and_seeds_keep_their_seats(league):
    league(
        {"insufficient_players": "filler_policy"},
        [6],
        filler_policy_version_ids=["f0000000-0000-0000-0000-000000000000"],
    )
    assert rosters() == ["pxyzff"]
    league({}, seed_policy_number=1, seed_policy_version_ids=["e0000000-0000-0000-0000-000000000000"])
    assert rosters() == ["pxye"]


def test_each_rival_is_our_ally_in_turn(league):
    league({"strategy": "team_n", "team_count": 4, "allied_teams": [[0, 2], [1, 3]]})
    assert sorted(roster[roster.index("P") - 2] for roster in rosters()) == list("XXXXYYYYZZZZ")


def test_what_is_unlike_the_league_is_said(league):
    league({"strategy": "clone_fill", "seat_count": 3})
    assert "although the league seats 3" in cli(*COMPOSE, "--out", "a").stdout
    league({"strategy": "team_pair"})
    assert "not a multiple of 6" in cli(*COMPOSE, "-n", 8, "--out", "b").stderr


def test_flags_override_it(league):
    league({"strategy": "team_pair"})
    assert rosters("--seating", "solo") == ["pxyz"]
    assert rosters("--seating", "2-blocks", "--top", 1) == ["PPXX", "XXPP"]
    assert rosters("--seats", 2, "--opponent", "z:v1") == ["PZPZ", "ZPZP"]
    assert "do not divide into 3 teams" in error_of(*COMPOSE, "--seating", "3-blocks", code=2)


def test_every_published_manifest_composes_a_valid_request(league):
    files = sorted(outside_data("public", "manifests").glob("*.json"))
    assert len(files) == 29
    world = league({})
    for file in files:
        world.manifest.update(load(file))
        assert rosters()[0].lower().startswith("p"), file


def test_a_league_of_two_seats_is_a_gauntlet(league):
    league({"strategy": "round_robin"}, [2])
    assert rosters() == ["PX", "XP", "PY", "YP", "PZ", "ZP"]
    assert rosters("--opponent", "z:v1", "--opponent", "y:v1", "--opponent", "x:v1")[::2] == ["PZ", "PY", "PX"]
    assert rosters("--opponent", "z:v1") == ["pz"]


def test_a_league_that_grades_each_entrant_alone_ignores_its_scheduler(league):
    ladder = league({"strategy": "team_pair"}, [4, 3]).league["settings"]["ladder"]
    ladder["continuous"] = {"enabled": True, "variant_id": "v1", "seats_per_episode": 3}
    assert rosters() == ["ppp"]
    ladder["continuous"]["fixed_policy_version_ids"] = [f"{n}0000000-0000-0000-0000-000000000000" for n in "fe"]
    assert rosters() == ["PFE"]
    ladder["continuous"]["enabled"] = False
    assert rosters()[0] == "PXPX"


def test_a_ladder_that_is_switched_off_is_not_copied(league):
    league({"strategy": "team_pair"}).league["settings"]["ladder"]["enabled"] = False
    assert rosters() == ["pxyz"]
    assert "Seating, assumed, since the league's ladder is switched off" in cli(*COMPOSE).stdout


def test_the_headline_names_the_variants_of_the_rotation(league):
    league({"variant_rotation": ["v2", "v1"]}, [4, 4, 4])
    assert "(v2 and v1)" in cli(*COMPOSE).stdout.splitlines()[0]


def test_teammates_change_from_turn_to_turn_alike_in_both_arms():
    def seats_of_each_game(arm, waves, shuffles=True):
        cells = [{arm: {"roster": [{"player": name, "slot": -1} for name in ["ours", *"abcde"]]}}]
        parts = []
        for size in waves:
            parts += wave(cells, {arm: [size]}, parts, shuffles)
        bodies = (turned(part.body, game) for part in parts for game in range(part.episodes))
        return [[entry["player"] for entry in body["roster"]] for body in bodies]

    def neighbours(games):
        return {seats[seats.index("ours") - 1] for seats in games}

    games = seats_of_each_game("baseline", [28, 14, 18])
    assert games == seats_of_each_game("candidate", [5, 1, 54])
    assert [seats.index("ours") for seats in games].count(0) == 10
    assert len(neighbours(games)) > 3
    assert neighbours(seats_of_each_game("baseline", [28, 14, 18], shuffles=False)) == {"e"}
