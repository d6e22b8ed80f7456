import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from coworld_bundle.doctor.issue import draft
from coworld_shared.failures import redact
from support import cli_json, error_of, require_program

pytestmark = pytest.mark.usefixtures("docker")
ID = "7c63ee6f-a007-5f4d-8f0b-ea02b0e6beca"


def checks(*flags, code=0):
    return {check["name"]: check for check in cli_json("doctor", *flags, code=code)["checks"]}


def states(found, *names):
    return [found[name]["state"] for name in names]


def test_a_ready_machine(serve, login):
    login(serve(token="usr_secret_1", credits=100).url, "usr_secret_1")
    found = checks()
    assert list(found) == ["uv", "docker", "server", "login", "credits", "source", "expander", "disk"]
    assert states(found, "docker", "server", "login", "credits", "expander") == ["ok", "ok", "ok", "ok", "warn"]
    assert "30 to 666 episodes" in found["credits"]["detail"]


@pytest.mark.usefixtures("quick_retries")
def test_every_fault_comes_with_its_fix(docker, monkeypatch):
    docker.write_text("#!/bin/sh\nexit 1")
    monkeypatch.setenv("PATH", str(docker.parent))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e8))
    Path("user_preferences.md").write_text('```toml\nexpander = "tools/gone"\n```')
    found = checks("--league", "Crewrift", code=1)
    assert states(found, "uv", "docker", "credits") == ["warn", "warn", "skip"]
    assert states(found, "server", "login", "expander", "disk", "league") == ["fail"] * 5
    assert all(found[name]["fix"] for name in ("uv", "docker", "server", "login", "expander", "disk"))


def test_a_refused_or_anonymous_login_and_a_thin_balance(serve, login, monkeypatch):
    login(serve(token="usr_right").url, "usr_wrong")
    found = checks(code=1)
    assert states(found, "server", "login") == ["ok", "fail"]
    assert "softmax login --server http://127.0.0.1" in found["login"]["fix"]
    serve(credits=2)
    assert states(checks(), "credits") == ["warn"]
    monkeypatch.setattr("coworld_shared.platform.session.Session.get", lambda *_: {"subject_type": "anonymous"})
    assert states(checks(code=1), "server", "login") == ["ok", "fail"]


def league_with(serve, **game):
    world = serve().state.catalogue.worlds[0]
    world.manifest["game"] |= game
    return world, cli_json("doctor", "--league", "crewrift")["league"]


def test_each_runtime_gets_its_own_commands(serve):
    world, league = league_with(serve, docs={"readme": {"type": "uri", "value": "https://example.com/rules"}})
    commands = "\n".join(league["steps"].values())
    assert (league["kind"], league["links"]) == ("platform-hosted", {"Rules": "https://example.com/rules"})
    assert "docker build --platform=linux/amd64" in commands
    assert f"play --init coworld/{world.id}/coworld_manifest.json\n" in commands
    assert "play mine -n 1\n" in commands
    commands = "\n".join(league_with(serve, player_runtime="game-hosted")[1]["steps"].values())
    assert "coworld upload-policy --file PLAYER_PATH" in commands
    assert "play mine -n 1\n" in commands
    assert "run-episode" not in commands
    assert "docker" not in commands


@pytest.mark.parametrize("runtime", ["platform-hosted", "game-hosted"])
@pytest.mark.slow
def test_the_official_cli_has_every_command_and_flag_that_is_printed(serve, monkeypatch, runtime):
    program = require_program("coworld", "run `./run --group sdk pytest`")
    monkeypatch.setenv("COLUMNS", "300")
    for words in map(shlex.split, league_with(serve, player_runtime=runtime)[1]["steps"].values()):
        if words[0] == "coworld" and (runtime == "platform-hosted" or "--file" in words):
            usage = subprocess.check_output([program, words[1], "--help"], text=True).split()
            assert {word for word in words if word.startswith("-")} <= set(usage)


@pytest.mark.usefixtures("quick_retries")
def test_a_report_is_about_the_last_failure_and_links_its_ids(serve, login):
    login(serve(token="usr_secret_1").url, "usr_secret_1")
    error_of("request", "monitor", f"xreq_{ID}", "--once", code=2)
    text = cli_json("doctor", "--report", "--expected", "``` I sent usr_secret_1", "--out", "issue.md")["issue"]
    assert text == Path("issue.md").read_text()
    for words in (
        f"coworld-skills request monitor xreq_{ID} --once",
        "HTTP 404",
        f"- `xreq_{ID}`",
        "````\n``` I sent <hidden>\n````",
    ):
        assert words in text


def test_a_report_links_to_the_observatory():
    text = draft(
        "https://platform.invalid/api", [], None, command="x", expected=None, observed=None, ids=[f"ereq_{ID}"]
    )
    assert f"https://platform.invalid/observatory/v2?tab=overview&detail=episode-request:ereq_{ID}" in text


@pytest.mark.parametrize(
    "text",
    [
        "curl -H 'Authorization: Bearer hunter22hunter22'",
        "Authorization: Token hunter22",
        "Cookie: a=1; b=hunter22",
        "sandbox --token hunter22",
        "upload-policy x --secret-env MY_MODEL=hunter22",
        "OPENAI_API_KEY='hunter22 x' run",
        '{"tokens": ["a", "hunter22"], "seed": 1}',
        "GET https://bucket.example.com/a?X-Amz-Credential=x&sig=hunter22",
        "ws://localhost/player?slot=1&t=hunter22",
        "https://me:hunter22@example.com/",
        "token ply_hunter22hunter22",
        "requester hunter22@example.com",
    ],
)
def test_secrets_are_hidden(text):
    assert "hunter22" not in redact(text)


def test_what_an_issue_needs_is_not_hidden():
    text = f"ply_{ID} plays rookie:v2 with expand@0123abcd; idempotency_key: abcde12345; Basic authentication, HTTP 404"
    assert redact(f"{text} in {Path.home()}/x") == f"{text} in ~/x"
