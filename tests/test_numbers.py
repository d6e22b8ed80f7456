"""NaN, infinity, absurd sizes and `7.0`, wherever a person or a game can put them."""

import json
from pathlib import Path

import click
import pytest

from coworld_experiment.design import Design
from coworld_refit.config import Config
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.preferences import Preferences
from coworld_shared.schemas import with_whole_numbers
from support import cli, cli_json, commands, edit, error_of, write_duels, write_episode

ABSURD = ["nan", "inf", "-inf", "1e308", "1e-320", str(10**30)]
IN_JSON = ["NaN", "Infinity", "1e999", "1e308", "1e-320", str(10**30)]
GAME = "coworld-lab/games/duel/game.toml"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def is_numeric(param):
    types = getattr(param.type, "types", [param.type])
    return isinstance(types[0], click.types.IntParamType | click.types.FloatParamType) or param.metavar == "N"


def required(command):
    words = []
    for param in command.params:
        if param.required:
            value = getattr(param.type, "choices", "x")[0]
            words += [param.opts[0], value] if isinstance(param, click.Option) else [value] * abs(param.nargs)
    return words


def test_no_flag_of_any_command_takes_an_absurd_number():
    tried = set()
    for words, command in commands().items():
        for param in filter(is_numeric, command.params):
            tried.add(param.opts[-1])
            for number in ABSURD:
                typed = [param.opts[-1], number, *["1"] * (param.nargs - 1)]
                assert f"'{param.opts[-1]}'" in error_of(*words, *required(command), *typed, code=2), (words, typed)
    assert {"--budget", "--clip", "--credits", "--deadline", "--lift", "--num", "--sd", "--version"} <= tried


@pytest.mark.parametrize("value", [*IN_JSON, "[1, NaN]"])
def test_nor_does_an_override(value):
    assert "finite number" in error_of("request", "compose", "field", "--set", f"x={value}", code=2)


def test_a_rate_above_one_is_refused():
    assert "at most 1" in error_of("ab", "plan", "--rate", 40, "--budget", 100, code=2)


def test_a_whole_number_flag_may_end_in_point_zero(sample_warehouse):
    ask = ("query", sample_warehouse, "FROM range(9)", "--limit")
    assert len(cli_json(*ask, "7.0")["rows"]) == 7
    assert "'7.5' is not a whole number" in error_of(*ask, "7.5", code=2)


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("b.json", '{\n"game_config_overrides": {"speed": [@]}}', "request create b.json"),
        ("d.json", '{\n"predictions": {"if_true": [@, null]}}', "experiment check d.json"),
        ("refit.toml", "\nhalf_life_days = @", "refit fit"),
        (GAME, "[metrics.score]\nbounds = [0, @]", "survey duels"),
        ("user_preferences.md", "```toml\nbudget = @\n```", "ab plan"),
    ],
)
def test_no_typed_file_takes_an_absurd_number(name, text, command):
    write_duels(Path("duels"), "p:v1", [1, 0])
    for number in IN_JSON if name.endswith(".json") else ABSURD:
        write(name, text.replace("@", number))
        message = error_of(*command.split(), code=2)
        assert f"{name}, line 2" in message
        assert "finite number" in message


def test_a_64_bit_seed_is_not_absurd():
    write("user_preferences.md", "```toml\noverrides = { seed = 18446744073709551615 }\n```")
    assert Preferences().overrides({}) == {"seed": 2**64 - 1}


@pytest.mark.parametrize(
    "number", [float("nan"), float("inf"), 1e308, -1e150, 1e-320, 10**30, 10**400], ids="{!s:.8}".format
)
def test_an_episode_with_an_absurd_number_is_excluded_and_the_rest_are_judged(number):
    seats = ["p:v2", "rival:v1"]
    write_duels(Path("old"), "p:v1", [1, 0])
    new = write_duels(Path("new"), "p:v2", [1, 1, 0])
    write_episode(new, 3, seats, {"scores": [number, 0]})
    write_episode(new, 4, seats, {"scores": [1, 0], "gold": [number, 0]})
    in_the_row = [{"position": 0, "score": number}, {"position": 1, "score": 0}]
    write_episode(new, 5, seats, None, participant_scores=in_the_row)
    write_episode(new, 6, seats, {"scores": [1, 0]}, participant_scores=in_the_row)
    counted = cli_json("survey", new, "--highlight", "p:v2")["episodes"]
    assert (counted["found"], counted["usable"]) == (7, 3)
    assert cli_json("ab", "compare", "old", "new", "--target", "score")["deltas"][0]["cand"] == pytest.approx(2 / 3)


def test_the_reason_names_the_field_and_a_description_can_ignore_it():
    game = write_episode(Path("g"), 0, ["p:v1", "q:v1"], {"scores": [1, 0], "accuracy": [float("nan"), 0.5]})
    assert "`accuracy` holds nan" in read_episodes(game).episodes[0].detail
    write(GAME, 'ignore = ["accuracy"]')
    assert len(read_episodes(game).usable) == 1


def test_a_game_that_died_is_dead_whatever_its_numbers():
    write(GAME, 'failed_when = { status = ["crashed"] }')
    results = {"scores": [0, 0], "accuracy": [float("nan"), 0.5], "status": "crashed"}
    assert read_episodes(write_episode(Path("g"), 0, ["p:v1", "q:v1"], results)).episodes[0].dead


def test_an_absurd_count_of_kills_excludes_a_crewrift_game(games):
    edit(min(games.glob("*/results.json")), kills=[1e308] * 8)
    assert cli_json("build", games, "-o", "w", "--events-only")["episodes"]["excluded"] == {"unreadable_results": 1}


def test_an_absurd_place_in_its_request_excludes_a_game():
    edit(write_duels(Path("g"), "p:v1", [1, 0]) / "game-0000" / "episode.json", job_index=10**30)
    assert cli_json("build", "g", "-o", "w")["episodes"]["excluded"] == {"unreadable_row": 1}


def test_whole_numbers_are_made_only_where_the_schema_wants_them():
    optional = {"anyOf": [{"type": "integer"}, {"type": "null"}]}
    either = {"anyOf": [{"type": "integer"}, {"type": "number"}]}
    schema = {"properties": {"a": {"items": optional}, "b": {"type": "number"}, "c": either}}
    typed = {"a": [7.0, None], "b": 1.0, "c": 1.0, "free": 2.0}
    assert json.dumps(with_whole_numbers(typed, schema)) == '{"a": [7, null], "b": 1.0, "c": 1.0, "free": 2.0}'


def test_point_zero_in_typed_files():
    write("user_preferences.md", "```toml\nepisodes = 48.0\n```")
    assert repr(Preferences().fill("episodes")) == "48"
    config = Config.load(write("refit.toml", "min_games = 7.0\nsample_unit_ticks = 24.0"), None)
    assert repr((config.min_games, config.sample_unit_ticks)) == "(7, 24)"
    design = Design.read(write("d.json", '{"version": 1.0, "instrument": {"num": 12.0, "seats": 2.0}}'))
    assert repr((design.instrument.num, design.instrument.seats)) == "(12, 2)"
    write_duels(Path("duels"), "p:v1", [1, 0])
    write(GAME, "teams = { red = [0], blue = [1] }")
    clean = cli("game", "duels").stdout
    write(GAME, "teams = { red = [0.0], blue = [1.0] }")
    assert cli("game", "duels").stdout == clean


def test_a_design_with_point_zero_keeps_the_digest_that_the_release_gave_it():
    text = '{"instrument": {"num": 12.0, "overrides": {"a": 2.0}}, "predictions": {"if_true": [1.0, null]}}'
    assert Design.read(write("d.json", text)).digest == "cc94a06f88f8c7e2"
