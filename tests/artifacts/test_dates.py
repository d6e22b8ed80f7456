"""Games by date, and folders that stay out of git."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from support import cli, cli_json, error_of, write_episode

NOON = datetime.now(UTC).replace(hour=12, minute=0, second=0)


def day(ago):
    return f"{NOON - timedelta(days=ago):%Y-%m-%d}"


@pytest.fixture
def dated(tmp_path):
    """One game at noon of each of the ten days before today."""
    for ago in range(10, 0, -1):
        created = (NOON - timedelta(days=ago)).isoformat()
        write_episode(tmp_path / "games", -ago + 10, ["p:v1", "x:v1"], {"scores": [ago, 0]}, created_at=created)
    return tmp_path / "games"


@pytest.mark.parametrize(
    ("flags", "games"),
    [
        (["--since", day(3)], 3),
        (["--until", day(8)], 3),
        (["--since", day(5), "--until", day(5)], 1),
        (["--since", "2w"], 10),
    ],
)
def test_survey_build_and_fetch_take_the_same_games(dated, serve, flags, games):
    assert cli_json("survey", dated, *flags)["episodes"]["usable"] == games
    assert cli_json("build", dated, *flags)["held"] == games
    serve(dated)
    assert cli_json("fetch", "--policy=p:v1", *flags)["fetched"] == games
    assert cli_json("fetch", "--division=Competition", *flags)["fetched"] == games


def test_an_age_counts_back_from_now_and_what_is_left_out_is_said(dated):
    write_episode(dated, 99, ["p:v1", "x:v1"], {"scores": [1, 0]}, created_at=None)
    hours = (datetime.now(UTC) - NOON) / timedelta(hours=1) + 60
    assert "Left out: 9 episodes" in cli("survey", dated, "--since", f"{hours:.1f}h").stdout
    assert "1 of them undated" in cli("build", dated, "--since=30d").stdout


def test_the_limit_counts_only_games_of_those_dates(dated, serve):
    serve(dated)
    cli("fetch", "--policy=p:v1", "--until", day(6), "-n2", "--out=got")
    assert cli_json("survey", "got", "--highlight=p:v1")["benchmark"]["mean"] == 6.5


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--since=3"], "such as 3d"),
        (["--since=1d", "--until=2d"], "Swap them"),
        (["--until=2001-01-01"], "of those dates"),
    ],
)
def test_bad_dates(dated, flags, words):
    assert words in error_of("survey", dated, *flags, code=2)


def test_a_folder_that_we_create_in_a_repository_ignores_itself(dated, serve, tmp_path):
    serve(dated)
    Path("mine").mkdir()
    for folder in ("new/games", "mine", tmp_path / "outside"):
        cli("fetch", "--policy=p:v1", "-n1", "--out", folder)
    cli("build", "mine", "--out=warehouse")
    ignored = sorted(str(file.parent) for file in Path().rglob(".gitignore") if file.read_text() == "*\n")
    assert [folder for folder in ignored if folder != ".coworld-skills"] == ["new/games", "warehouse"]
    assert not (tmp_path / "outside" / ".gitignore").exists()
