"""`play.toml`: drafting one, and what is said of a bad one."""

import json
import tomllib
from pathlib import Path

import pytest

from support import cli, cli_json, error_of
from toy_game import PYTHON, noted, replace_in, seatings_in, write_toy

BATCH = f'batch = "{PYTHON} batch.py"\n'


def download(runtime, starters):
    folder = Path("coworld/cow_1")
    folder.mkdir(parents=True)
    game = {"name": "dice", "player_runtime": runtime, "runnable": {"image": "dice:1", "run": ["dice", "--serve"]}}
    manifest = {"game": game, "player": starters, "variants": [{"id": "usual", "game_config": {"players": [{}, {}]}}]}
    (folder / "coworld_manifest.json").write_text(json.dumps(manifest))
    return folder


def test_a_draft_of_a_container_game_has_its_starters_as_rivals():
    download("platform-hosted", [{"id": "a.b", "image": "a:1", "run": ["a", "b c"], "env": {"SAY": 'é "x"'}}])
    assert cli("play", "--init").stdout.endswith("play mine -n 1\n")
    text = Path("play.toml").read_text()
    assert tomllib.loads(text) == {
        "manifest": "coworld/cow_1/coworld_manifest.json",
        "rivals": ["a.b"],
        "config": {},
        "players": {"mine": {"image": "IMAGE"}, "a.b": {"image": "a:1", "run": "a 'b c'", "env": {"SAY": 'é "x"'}}},
    }
    assert '# server = "dice --serve"' in text
    assert "exists already" in error_of("play", "--init", code=2)
    assert "Fill in" in error_of("play", "mine", code=2)


def test_a_draft_of_a_game_hosted_game_has_the_files_that_were_downloaded():
    folder = download("game-hosted", [{"id": "here", "file": "here.bas"}, {"id": "gone", "file": "sha256:0"}])
    (folder / "here.bas").touch()
    assert cli_json("play", "--init", folder / "coworld_manifest.json", "--play", "lab/p.toml")["rivals"] == ["here"]
    text = Path("lab/p.toml").read_text()
    assert tomllib.loads(text)["players"]["here"] == {"file": "../coworld/cow_1/here.bas"}
    assert "server" not in text
    assert "Fill in" in error_of("play", "mine", "--play", "lab/p.toml", code=2)


def test_without_a_file_or_a_download_the_way_to_get_one_is_given():
    assert "play --init" in error_of("play", "old", code=2)
    assert "coworld download" in error_of("play", "--init", code=2)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("rivals", "rival", "rival"),
        ('["ann"]', '["anne"]', "has no player anne"),
        ('["ann"]', "[ann]", "line 2"),
        ("manifest.json", "gone.json", "no manifest at gone.json"),
        ("[config]", 'server = "x"\n[config]', "both `server` and `batch`"),
        ("[config]", "timeout = 0\n[config]", "timeout"),
        ("[config]", "timeout = nan\n[config]", "timeout"),
        (f"{BATCH}[config]\n", f"[config]\n{BATCH}", "came after [config]"),
        ("[config]", "[config]\nseed = 3", "Use --seed"),
        ("[config]", '[config]\nrounds = "many"', "rounds"),
        ('[players."bob"]', '[players."Ann"]', "differ only in spelling"),
        ("SKILL = 0.6", "SKILL = [1]", "SKILL"),
        (BATCH, 'batch = ""\n', "empty"),
        (BATCH, "", "needs an `image`"),
        ('[players."old"]', '[players."old"]\nfile = "gone.bas"', "does not exist"),
    ],
)
def test_a_bad_file_is_refused_before_any_game(old, new, words):
    write_toy(schema={"properties": {"rounds": {"type": "integer"}}})
    replace_in("play.toml", old, new)
    assert words in error_of("play", "old", code=2)
    assert not noted("game")


def test_a_command_for_docker_with_an_open_quote_is_refused():
    write_toy(rivals=[])
    Path("play.toml").write_text('manifest = "manifest.json"\n[players.old]\nimage = "a"\nrun = "say \'it"')
    assert "`run`" in error_of("play", "old", code=2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read_from_any_folder(monkeypatch, encoding):
    write_toy(**{"zoë:v2": {}})
    text = Path("play.toml").read_text().replace("manifest.json", ".\\\\manifest.json").replace("\\u00eb", "ë")
    Path("play.toml").write_text(text, encoding, newline="\r\n")
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    assert cli_json("play", "zoë", "-n", 1, "--out", "out")["player"] == "zoë:v2"
    assert seatings_in("out") == [("zoë", "ann")]
