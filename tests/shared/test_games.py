"""Games that have no code: by the conventions, and by a game.toml."""

import json
from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from support import asker, cli, cli_json, edit, error_of, load, write_episode

FOUR = ["a:v1", "b:v1", "c:v1", "d:v1"]
SCORES = {"scores": [1, 2, 3, 4]}
RED_BLUE = ["red", "blue", "red", "blue"]


def one(results, **row):
    write_episode(Path("games"), 0, FOUR, results and SCORES | results, **row)
    return read_episodes("games").episodes[0]


def describe(text, encoding="utf-8"):
    file = Path("coworld-lab/games/duel/game.toml")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding=encoding)
    return file


def summary(episode):
    """A letter for each seat's result, and for each seat the slot of the first on its side."""
    sides = [seat.side for seat in episode.seats]
    return "".join((seat.result or "-")[0] for seat in episode.seats), [sides.index(side) for side in sides]


ALONE = [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ({"day": 7}, ("----", ALONE)),
        ({"wins": [0, 2, 1, 0], "outcome": "time_limit"}, ("----", ALONE)),
        ({"win": [True, False, False, False]}, ("wlll", ALONE)),
        ({"win": [False] * 4, "team": RED_BLUE}, ("dddd", [0, 1, 0, 1])),
        ({"win": [False] * 4, "teamScore": 3}, ("llll", [0] * 4)),
        ({"winnerSlot": 2, "team": RED_BLUE}, ("llwl", ALONE)),
        ({"winner_slot": None}, ("dddd", ALONE)),
        (
            {"winner": "Blue", "players": [{"slot": n, "team": RED_BLUE[n]} for n in (3, 2, 1, 0)]},
            ("lwlw", [0, 1, 0, 1]),
        ),
        ({"winner": 0, "team_scores": [3, 7]}, ("wwll", [0, 0, 2, 2])),
        ({"winner": "wolf", "roles": ["sheep", "wolf", "sheep", "sheep"]}, ("lwll", [0, 1, 0, 0])),
        ({"winner": 3, "team": [1, 2, 3, 4]}, ("lllw", ALONE)),
        ({"winner": 1, "team": ["red", "red", "blue", "blue"]}, ("llww", [0, 0, 2, 2])),
        ({"winner": 1, "team": ["red", "red", "blue", "blue"], "scores": [1, 1, 0, 0]}, ("wwll", [0, 0, 2, 2])),
        ({"winner": 1, "team": ["red", "red", "blue", "blue"], "scores": [1] * 4}, ("----", [0, 0, 2, 2])),
        ({"winner": 0, "names": ["b:v1", "a:v1", "c:v1", "d:v1"], "scores": [9, 0, 0, 0]}, ("lwll", ALONE)),
        ({"winner": 3, "score": 4}, ("lllw", ALONE)),
        ({"winner_slot": None, "winner": "red", "team": RED_BLUE}, ("wlwl", [0, 1, 0, 1])),
        ({"win": False}, ("llll", [0] * 4)),
        ({"winner": "somebody else"}, ("----", ALONE)),
        ({"roles": ["juror"] * 4}, ("----", ALONE)),
        ({"outcome": [1, 0.5, 0.5, 0]}, ("wddl", ALONE)),
    ],
)
def test_the_winner_and_the_sides_by_convention(results, expected):
    assert summary(one(results)) == expected


def test_a_row_alone_gives_teams_from_its_config():
    scores = [{"position": slot, "score": (1, -1)[slot % 2]} for slot in range(4)]
    config = {"slots": [{"team": team} for team in RED_BLUE * 2]}
    assert summary(one(None, participant_scores=scores, game_config=config)) == ("wlwl", [0, 1, 0, 1])


def test_failures_fallbacks_and_numbers():
    assert one({"end_reason": "sim_fault"}).excluded == "sim_fault"
    lists = {"kills": [0, 5, None, 1], "roundTicks": [9] * 4, "laps": [1, 2], "llmTurns": [6] * 4}
    episode = one({"reason": "deadline", "deadSeats": [False, True, False, False], "fallbackTurns": [2] * 4} | lists)
    assert (episode.excluded, [seat.at_fault for seat in episode.seats]) == (None, [False, True, False, False])
    manifest = {"game": {"name": "Duel", "results_schema": {"properties": {"kills": {"description": "Tags made."}}}}}
    Path("coworld_manifest.json").write_text(json.dumps(manifest))
    metrics = {row["policy"]: row["metrics"] for row in cli_json("survey", "games")["policies"]}
    values = {name: found["value"] for name, found in metrics["b:v1"].items()}
    assert values == {
        "score": 2,
        "win_rate": 0,
        "outscored_share": 1 / 3,
        "kills": 5,
        "llmTurns": 6,
        "fallbackTurns": 2,
        "fallback_share": 0.25,
        "ops_fail_rate": 1,
    }
    assert "kills" not in metrics["c:v1"]
    assert "Tags made." in cli("game", "games").stdout


def test_results_in_join_order_are_put_in_the_order_of_the_seats():
    episode = one({"names": ["d:v1", "a:v1", "b:v1", "c:v1"], "win": [True, False, False, False]})
    assert [(seat.score, seat.result) for seat in episode.seats] == [(2, "loss"), (3, "loss"), (4, "loss"), (1, "win")]
    assert one({"names": list("wxyz")}, coworld_name="Planet Wars").excluded == "unmatched_names"


def test_people_are_not_one_policy():
    for index, name in enumerate(["Ada", "Bo"]):
        folder = write_episode(Path("games"), index, FOUR[:2], {"scores": [1, 0]})
        seats = load(folder / "episode.json")["participants"]
        edit(
            folder / "episode.json",
            participants=[seats[0], {"position": 1, "kind": "human", "user_id": name, "name": name}],
        )
    assert read_episodes("games").policies == {"a:v1", "Ada (human Ada)", "Bo (human Bo)"}


@pytest.mark.parametrize(
    ("name", "results", "expected"),
    [
        (
            "among_them",
            {"crew": [0, 1, 1, 1], "imposter": [1, 0, 0, 0], "kills": [0] * 4, "win": [1, 0, 0, 0]},
            ("wlll", [0, 1, 1, 1]),
        ),
        ("battlecode", {"wins": [2, 1, 0, 0]}, ("wlll", ALONE)),
        ("tribal_village", {"team_scores": [9, 2]}, ("wwll", [0, 0, 2, 2])),
        ("tribunal", {"scores": [-1, 0.3, 1, 0]}, ("lwwl", ALONE)),
    ],
)
def test_built_in_descriptions(name, results, expected):
    episode = one(results, coworld_name=name)
    assert (episode.game_name, summary(episode)) == (name, expected)


def test_a_description_corrects_the_answer_by_version_and_the_warehouse_follows():
    for index, (version, ended) in enumerate(
        [("1.0", "RedTeam"), ("1.0", "clock"), ("2.1", "RedTeam"), ("1.0", "bug")]
    ):
        write_episode(Path("games"), index, FOUR, SCORES | {"ended": ended}, coworld_version=version)
    cli("build", "games", "--out", "w")
    assert "names no winner" in cli("survey", "games").stdout
    file = Path(cli_json("game", "games", "--init")["description"])
    assert "exists already" in error_of("game", "games", "--init", code=2)
    text = file.read_text().replace('# teams = "none"', "teams = { red = [0, 1], blue = [2, 3] }")
    text = text.replace(
        '\n# winner = "none"  #', '\nwinner = "ended"\ndraw_when = ["clock"]\nfailed_when = { ended = ["bug"] }  #'
    )
    describe(text + '[versions."2.*"]\nwinner = "most scores"\n', "utf-16")
    cli("build", "games", "--out", "w")
    results = (
        "SELECT team, result FROM episode_players JOIN episodes USING (episode_id) WHERE slot = 0 ORDER BY created_at"
    )
    assert asker("w")(results) == [("red", "win"), ("red", "draw"), ("red", "loss")]
    said = cli("survey", "games", "--highlight", "a:v1").stdout
    assert said.startswith("a:v1 wins 33% and draws 33% of its 3 games")
    assert "Assumed" not in said
    assert "game.toml, line 4" in cli("game", "games").stdout


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('\nwiner = "win"', "Line 2: winer is not a known key. Did you mean winner?"),
        ('\n\nwinner = "most kils"', "game.toml, line 3: `winner` names the field `kils`"),
        ('failed_when = { status = ["x"] }', "game.toml, line 1: `failed_when` names the field `status`"),
        (
            '\n[metrics.kils]\nbetter = "higher"',
            "game.toml, line 2: this game has no metric `kils`. Did you mean kills?",
        ),
        ('target = "deaths"', "game.toml, line 1: this game has no metric `deaths`"),
        ("[metrics.kills]\nbounds = [0, 2]", "kills is 3, outside the `bounds`"),
    ],
)
def test_a_wrong_description_is_an_error_with_its_place(text, words):
    one({"kills": [0, 1, 2, 3]})
    describe(text)
    assert words in error_of("survey", "games", code=2)


def test_a_target_a_direction_and_sql_beside_the_description():
    for version, deaths in (("v1", 5), ("v2", 2)):
        for index in range(6):
            results = {"scores": [1, 2], "deaths": [deaths + index % 2, 0]}
            write_episode(Path(version), index, [f"p:{version}", "rival:v1"], results)
    folder = describe('target = "deaths"\n[metrics.deaths]\nbetter = "lower"').parent
    compared = cli_json("ab", "compare", "v1", "v2")
    assert (compared["target"], compared["verdict"]) == ("deaths", "improved")
    for kind, sql in (("metrics", "episode_id, slot, 7 AS numerator, 1 AS denominator"), ("recipes", "count(*) AS n")):
        (folder / kind).mkdir()
        (folder / kind / "mine.sql").write_text(f"SELECT {sql} FROM episode_players")
    surveyed = cli_json("survey", "v1", "--metric", "mine")
    assert surveyed["policies"][0]["metrics"]["mine"]["value"] == 7
    assert cli_json("query", surveyed["warehouse"], "--recipe", "mine")["rows"] == [{"n": 12}]


def test_a_list_of_dead_seats_follows_the_order_of_the_results():
    episode = one({"names": ["b:v1", "a:v1", "c:v1", "d:v1"], "deadSeats": [0]})
    assert [seat.policy for seat in episode.seats if seat.at_fault] == ["b:v1"]


@pytest.mark.parametrize(
    ("teams", "words"),
    [
        ("{ red = [0, 1], blue = [1, 2, 3] }", "has a slot twice"),
        ("{ red = [1, 2], blue = [3, 4] }", "leaves seats without a team"),
        ('"3 blocks"', "leaves seats without a team"),
        ('"ticks"', "leaves seats without a team"),
        ('"ticks blocks"', "leaves seats without a team"),
    ],
)
def test_teams_that_fit_no_game_are_an_error(teams, words):
    one({"ticks": 900})
    describe(f"name = 'dual'\nteams = {teams}")
    assert f"game.toml, line 2: `teams` {words}" in error_of("game", "games", code=2)


def test_where_less_is_better_the_lowest_score_comes_first():
    describe("[metrics.score]\nbetter = 'lower'")
    one({"ticks": 900})
    found = cli_json("survey", "games", "--highlight", "a:v1")
    assert (found["benchmark"]["first_alone"], found["watch"]) == (1, [])
    cli("build", "games", "--out", "w")
    shares = "SELECT metric, numerator FROM seat_metrics WHERE slot = 0 AND metric IN ('win_rate', 'outscored_share')"
    assert dict(asker("w")(shares)) == {"win_rate": 1, "outscored_share": 1}


def test_a_warehouse_says_when_its_description_has_changed():
    one({"ticks": 900})
    cli("build", "games", "--out", "w")
    describe('teams = "2 blocks"')
    assert "is not the one that judged 1 episode" in cli("query", "w", "SELECT 1").stderr
    cli("build", "games", "--out", "w")
    assert cli("query", "w", "SELECT 1").stderr == ""


def test_an_unedited_description_changes_nothing_for_other_games():
    one({"ticks": 900})
    cli("game", "games", "--init")
    assert summary(one({"winner": "red", "team": RED_BLUE})) == ("wlwl", [0, 1, 0, 1])
