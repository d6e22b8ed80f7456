"""The sandbox is only worth testing against if the platform's own client accepts it."""

import hashlib
import json
import subprocess

import pytest

from support import BASE, cli_json, request_body, require_program


@pytest.fixture
def official(serve, login):
    program = require_program("coworld", "run `./run --group sdk pytest`")
    sandbox = serve(pace=0.1, token="usr_sandbox")
    login(sandbox.url, "usr_sandbox")

    def run(*args, stdin=None):
        command = [program, *map(str, args), "--server", sandbox.url]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.slow
def test_it_creates_lists_watches_and_downloads(official, tmp_path):
    created = json.loads(official("xp-request", "create", "-", "--json", stdin=json.dumps(request_body(episodes=3))))
    listed = json.loads(official("xp-request", "list", "--mine", "--json"))
    assert [entry["id"] for entry in listed["entries"]] == [created["id"]]
    watched = official("xp-request", "watch", created["id"], "--until", "evidence", "--include", "results")
    assert all(f"{episode['id']} completed" in watched for episode in created["episodes"])
    assert "completed" in official("xp-request", "get", created["id"])
    folder = tmp_path / "official"
    official("xp-request", "download", created["id"], "--include", "results", "--include", "replay", "-d", folder)
    receipts = [json.loads(line) for line in (folder / "manifest.jsonl").read_text().splitlines()]
    recorded = [game / name for game in sorted(BASE.iterdir())[:3] for name in ("results.json", "replay.z")]
    assert {r["sha256"] for r in receipts} == {hashlib.sha256(file.read_bytes()).hexdigest() for file in recorded}
    # And what it wrote, we read: with no rows by slot, and by policy once they are saved beside it.
    assert cli_json("survey", folder)["highlight"] == "slot 0"
    (folder / "rows.json").write_text(official("xp-request", "episodes", created["id"], "--view", "results", "--json"))
    surveyed = cli_json("survey", folder)
    assert (surveyed["highlight"], surveyed["episodes"]["usable"]) == ("rookie:v1", 3)


@pytest.mark.parametrize("listing", ["leagues", "divisions", "memberships", "rounds"])
def test_its_models_accept_the_league_listings(official, listing):
    assert "Crewrift" in official(listing, "--json")
