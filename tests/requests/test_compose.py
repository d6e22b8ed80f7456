import json
from pathlib import Path

import pytest

from support import LINEUP, cli, cli_json, error_of, load

ROOKIE = ("--policy", "rookie:v1", "--league", "Crewrift")
ROBIN = "ply_8fb96697-c299-5333-ab6e-ced6c4006f0b"


@pytest.fixture(autouse=True)
def sandbox(serve):
    return serve()


def compose(*args):
    return cli_json("request", "compose", *args)


def seats(body):
    return [(*entry["player"].values(), entry["slot"]) for entry in body["roster"]]


def test_field_rotates_every_seat_through_a_pool_that_leaves_out_our_own_player():
    body = compose("field", *ROOKIE)
    assert seats(body) == [("rookie:v1", -1), *[(7, -1)] * 7]
    assert (body["num_episodes"], body["excluded_players"], "game_config_overrides" in body) == (24, [ROBIN], False)
    assert set(body["target"]) == {"league_id", "variant_id"}
    assert compose("field", *ROOKIE, "--random")["roster"][1]["player"] == {"random": True}


def test_role_pins_our_seat_forces_its_role_and_rotates_the_rest_in_whole_turns():
    body = compose("role", *ROOKIE, "--role", "Imposter", "--set", "imposterCount=2", "--private", "--title", "T")
    assert [slot for _, slot in seats(body)] == [0, *[-1] * 7]
    assert body["game_config_overrides"] == {"imposterCount": 2, "slots": [{"role": "imposter"}, *[{}] * 7]}
    assert (body["num_episodes"], body["private"], body["title"]) == (28, True, "T")


def test_ab_names_every_seat_and_differs_only_in_the_subject():
    base, cand = compose("ab", "--baseline", "rookie:v1", "--candidate", "rookie:v2", "--league", "Crewrift")
    assert [ref for ref, _ in seats(base)] == ["rookie:v1", *LINEUP]
    assert json.dumps(base).replace("baseline", "candidate").replace("rookie:v1", "rookie:v2") == json.dumps(cand)
    assert "coworld_id" in base["target"]


def test_natural_honours_included_and_excluded_players():
    body = compose("natural", *ROOKIE, "--include", "sam", "--include", "Lou", "--include", "Tim", "--exclude", "Tim")
    assert {ref for ref, _ in seats(body)} == {"rookie:v1", "steady:v3", "loudmouth:v2"}


def test_self_play_fills_every_seat_for_two_games():
    body = compose("self-play", *ROOKIE)
    assert ({ref for ref, _ in seats(body)}, len(body["roster"]), body["num_episodes"]) == ({"rookie:v1"}, 8, 2)


@pytest.mark.parametrize("kind", ["field", "natural", "self-play"])
def test_what_compose_writes_draws_no_warning(kind):
    cli("request", "compose", kind, *ROOKIE, "--out", "my body.json")
    assert cli_json("request", "create", "my body.json", "--check-schema")["warnings"] == []


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["role"], "Say which role"),
        (["field", "--role", "crew"], "leaves roles to the game"),
        (["natural", "--random"], "names every opponent"),
        (["field", "--top", 3, "--random"], "Choose one way"),
        (["field", "--exclude", "Samm"], "Did you mean Sam?"),
        (["ab"], "Give --baseline"),
        (["field", "--seats", 9], "only 8 seats"),
    ],
)
def test_a_question_that_contradicts_itself_is_refused(args, words):
    assert words in error_of("request", "compose", *args, *ROOKIE, code=2)


def test_resolve_keeps_the_command_lines_that_people_type(sandbox, monkeypatch, dead_server):
    monkeypatch.setenv("COGAMES_API_URL", dead_server)
    resolve = ("request", "--server", sandbox.url, "resolve")
    assert [v["policy"] for v in cli_json(*resolve, "--policy", "rookie")["policy_versions"]] == [
        "rookie:v2",
        "rookie:v1",
    ]
    assert len(cli_json(*resolve, "--policy", "rookie", "--version", 1)["policy_versions"]) == 1
    division = cli_json(*resolve, "--league", "crewrift")["division"]["id"]
    flags = ("--division", division, "--top", 2, "--exclude-policy-name", "rookie")
    assert [(row["rank"], row["policy"]) for row in cli_json(*resolve, *flags)["competitors"]] == [
        (2, LINEUP[0]),
        (3, LINEUP[1]),
    ]
    assert "Assumption: The leaderboard ranks players" in cli(*resolve, *flags).stdout


PREFERENCES = """# Mine
- **Always two imposters.** The league does.

```toml
policy = "Rookie:V1"
league = "Crewrift"
opponents = "top 3"
episodes = 16
overrides = { imposterCount = 2, maxTicks = 5000 }
```
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_preferences_give_defaults_flags_win_and_what_was_applied_is_named(encoding, monkeypatch):
    Path("user_preferences.md").write_bytes(PREFERENCES.replace("\n", "\r\n").encode(encoding))
    Path("deep").mkdir()
    monkeypatch.chdir("deep")
    text = cli("request", "compose", "field", "-n", 8, "--set", "maxTicks=9", "--out", "b.json").stdout
    body = load(Path("b.json"))
    assert (body["num_episodes"], seats(body)[1]) == (8, (3, -1))
    assert body["game_config_overrides"] == {"imposterCount": 2, "maxTicks": 9}
    named = 'policy = "Rookie:V1", league = "Crewrift", opponents = "top 3", overrides = {"imposterCount": 2}'
    assert f"From user_preferences.md: {named}\n" in text
    assert compose("field", "--random")["roster"][1]["player"] == {"random": True}
    assert "Give --policy" in error_of("request", "compose", "field", "--no-preferences", code=2)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("leage = 'x'", "Did you mean league?"),
        ("league = Crewrift", "line 4"),
        ("episodes = 'many'", "like episodes = 48"),
        ("[overrides]\nbudget = 3", "came after [overrides]"),
    ],
)
def test_a_wrong_preference_names_its_place_and_the_fix(line, words):
    Path("user_preferences.md").write_text(f"Prose.\n\n```toml\n{line}\n```\n")
    assert words in error_of("request", "compose", "field", *ROOKIE, code=2)


def test_self_play_refuses_opponents_unless_they_are_only_a_preference(serve):
    serve()
    Path("user_preferences.md").write_text('```toml\nopponents = "top 3"\n```')
    command = ("request", "compose", "self-play", "--policy", "rookie:v1", "--league", "Crewrift")
    assert "opponents" not in cli(*command).stdout
    assert "has every seat" in error_of(*command, "--opponent", "lazy:v1", code=2)
