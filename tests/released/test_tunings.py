"""The local games and the tunings that a release stored."""

import shutil
from pathlib import Path

import pytest

from live_platform import Coins, Live, upload_command
from support import cli, cli_json, load

pytestmark = pytest.mark.parametrize("stored", sorted(Path(__file__).parent.glob("tuned-*.zip")), indirect=True)


def test_local_runs_are_reported_and_not_played_again(stored):
    assert cli_json("play", "old", "-n2", "--out=played")["played"] == 0
    saved = load(Path("screen/comparison.json"))
    again = cli_json("ab", "run", "--local", "--baseline=old", "--candidate=new", "-n4", "--out=screen")
    assert again["deltas"][0] == saved["deltas"][0]
    tuned = load(Path("tuning/tuned.json"))
    assert [cli_json("tune", "--local", "-n36", "--out=tuning")["knobs"]["x"]] == tuned["x"]
    assert not list(Path().rglob(".earlier"))


def test_a_hosted_tuning_goes_on_from_its_first_round(stored, serve, tmp_path, monkeypatch, dead_server):
    monkeypatch.setattr("coworld_shared.platform.client._READ_BACK_SECONDS", ())
    store = tmp_path / "platform"
    shutil.copytree("player", store / "v1")
    for version, upload in zip(("v2", "v3"), load(Path("hosted/ledger.json"))["about"]["uploads"], strict=True):
        shutil.copytree("player", store / version)
        (store / version / "knobs.json").write_text(upload["text"])
    platform = Live(serve, store, Coins(), credits=12)
    for file in Path().rglob("*.json"):
        file.write_text(file.read_text().replace(dead_server, platform.sandbox.url))
    tune = Path("tune.toml")
    tune.write_text(tune.read_text().replace('"false"', f"'''{upload_command(store)} '''"))
    assert "after 1 round" in cli("status").stdout
    result = cli_json("tune", "--league=Duel", "--budget=400", "--interval=0.05", "--out=hosted", code=3)
    assert (result["episodes"]["usable"], result["charged"], platform.games_of("p:v3")) == (103, 122, 12)
