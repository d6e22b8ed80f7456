"""A game that fails costs only itself, and nothing that we start outlives us."""

import signal
from pathlib import Path

import pytest

from coworld_ab.local.engines.table import Patience
from support import cli_json, error_of, spawn
from toy_game import PYTHON, games_in, noted, replace_in, rows_in, seeds_in, survivors, wait_until, write_toy


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("coworld_ab.local.engines.server._SECONDS_AFTER_A_CRASH", 0.7)


def the_one_failure(games=3):
    """Of so many games, whose seeds follow one another: the row, the folder, and what `play` said."""
    played = cli_json("play", "old", "-n", games, "--out", "out", "--keep", 0, "--workers", 1)
    assert (played["episodes"]["found"], played["episodes"]["usable"]) == (games, games - 1)
    (place,) = [place for place, seed in enumerate(seeds_in("out")) if seed % games == 0]
    wait_until(lambda: not survivors())
    return rows_in("out")[place], games_in("out")[place], "\n".join(played["failures"])


def blamed_in(row):
    slot = row.get("failed_policy_index")
    return None if slot is None else row["participants"][slot]["policy_name"]


@pytest.mark.parametrize(
    ("fault", "error_type", "blamed"),
    [
        ("die", "game_error", None),
        ("orphan", "game_error", None),
        ("hang", "hung", None),
        ("crash", "player_error", "ann"),
        ("garble", None, None),
    ],
)
def test_a_batch_program_loses_only_the_game_in_which_it_fails(fault, error_type, blamed):
    write_toy(ann={"FAULT": fault, "EVERY": 3}, timeout=3 if fault == "hang" else 60)
    row, game, said = the_one_failure()
    assert (row.get("error_type"), blamed_in(row)) == (error_type, blamed)
    assert f"about to {fault}" in (game / "logs/game.stderr.log").read_text()
    assert ("At fault: ann in 1" in said) == bool(blamed)


def test_a_batch_program_that_never_reads_a_large_config_is_a_hang():
    write_toy(variant={"map": "#" * 200_000}, timeout=0.3)
    replace_in("play.toml", f"{PYTHON} batch.py", "sleep 600")
    assert "It was stopped after 1 s" in error_of("play", "old", "-n", 1, code=1)


@pytest.mark.parametrize(
    ("fault", "error_type"),
    [("stillborn", "game_error"), ("die", "game_error"), ("quit", "game_error"), ("hang", "hung")],
)
def test_a_server_that_fails_loses_one_game_and_no_player_is_blamed(fault, error_type):
    write_toy("server", config={"fault": fault, "every": 2}, timeout=3 if fault == "hang" else 60)
    row, _, said = the_one_failure(2)
    assert (row["error_type"], blamed_in(row)) == (error_type, None)
    assert f"fault {fault}" in said
    assert not [token for config in noted("config") for token in config["tokens"] if token in said]


@pytest.mark.parametrize("name", ["old", "ann"])
def test_a_player_that_dies_is_blamed_and_its_log_is_shown(name):
    write_toy("server", **{name: {"FAULT": "crash", "EVERY": 2}})
    row, game, said = the_one_failure(2)
    assert (row["error_type"], blamed_in(row)) == ("player_error", name)
    assert "RuntimeError: no legal move" in said
    assert f"At fault: {name} in 1" in said
    kept = said + "".join(file.read_text() for file in game.rglob("*") if file.is_file())
    assert not [token for config in noted("config") for token in config["tokens"] if token in kept]


def test_a_server_that_lingers_after_its_results_is_ended_and_its_game_counts(monkeypatch):
    monkeypatch.setattr("coworld_ab.local.engines.server._QUIET_SECONDS", {True: 0.1, False: 10})
    write_toy("server", config={"fault": "linger"})
    assert cli_json("play", "old", "-n", 1)["episodes"]["usable"] == 1
    wait_until(lambda: not survivors())


def test_when_the_first_games_all_fail_no_more_are_played_and_the_log_says_why():
    write_toy(old={"FAULT": "die"})
    said = error_of("play", "old", "-n", 500, "--out", "out", "--workers", 1, code=1)
    assert "The first 3 games all failed" in said
    assert "| about to die" in said
    assert len(noted("game")) < 500
    assert "The last try failed" in error_of("play", "old", "-n", 1, "--out", "out", code=1)


def test_a_command_that_does_not_exist_is_named():
    write_toy("server")
    Path("player.py").unlink()
    assert "can't open file" in error_of("play", "old", "-n", 1, code=1)


def test_the_time_that_a_game_may_take_follows_the_games_so_far_unless_it_is_fixed():
    free, fixed = Patience(900), Patience(5, is_fixed=True)
    for seconds in (4, 7):
        assert free.limit == 900
        free.took(seconds)
        fixed.took(seconds)
    assert (free.limit, fixed.limit) == (70, 5)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
@pytest.mark.parametrize("way", ["batch", "server"])
@pytest.mark.slow
def test_no_process_outlives_us(way, how):
    write_toy(way, config={"fault": "hang"}, **({"old": {"FAULT": "hang"}} if way == "batch" else {}))
    with spawn("play", "old", "--workers", 2) as process:
        wait_until(lambda: len(noted("hung")) == (4 if way == "batch" else 2))
        assert survivors()
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
    wait_until(lambda: not survivors())
