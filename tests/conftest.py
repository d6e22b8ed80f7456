import gc
import importlib.util
import os
import socket
from collections import Counter
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from coworld_bundle.sample import sample_episodes
from coworld_bundle.sandbox.play import Play
from coworld_bundle.sandbox.server import sandbox
from coworld_bundle.sandbox.switches import Switches
from coworld_shared.episodes.reader import read_episodes
from support import BASE, SAMPLE, built, cli, copy, require_program

# The tests start hundreds of processes, and each would compile its imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The workers already fill the cores, and the idle threads of these libraries spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_finish():
    """What is imported by now lives to the end, so the garbage collector need not go through it again and again."""
    gc.freeze()


@pytest.fixture(scope="session")
def dead_server():
    """A loopback address that refuses connections: the port is ours, and nothing listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def _scratch_home(tmp_path, monkeypatch, dead_server):
    """No test can find a real login, reach the real platform, or write into the checkout."""
    for name in ("home", "repo/.git"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SOFTMAX_CONFIG_DIR", str(tmp_path / "home" / ".softmax"))
    monkeypatch.setenv("COGAMES_API_URL", dead_server)
    monkeypatch.delenv("COWORLD_SKILLS_RUNNER", raising=False)
    monkeypatch.delenv("CREWRIFT_EXPAND_REPLAY", raising=False)
    monkeypatch.chdir(tmp_path / "repo")


@pytest.fixture(scope="session")
def sample():
    return sample_episodes()


@pytest.fixture
def serve(sample, monkeypatch):
    """Start a sandbox, on the sample games by default, and make it the default server."""
    with ExitStack() as stack:

        def start(*paths, pace=0.0, faults=(), **switches):
            episodes = read_episodes(*paths) if paths else sample
            running = stack.enter_context(
                sandbox(episodes.episodes, Switches(pace, faults=Counter(faults), **switches))
            )
            monkeypatch.setenv("COGAMES_API_URL", running.url)
            return running

        yield start


@pytest.fixture
def hosted(serve, monkeypatch):
    """As `serve`, but its rows do not say that they are the sandbox's, so they pass for the platform's."""

    def start(*paths, **switches):
        row = Play.row
        monkeypatch.setattr(Play, "row", lambda *args: row(*args) | {"rehearsal": None})
        return serve(*paths, **switches)

    return start


@pytest.fixture
def quick_retries(monkeypatch):
    """A call that failed is tried again at once. `shared/test_session.py` checks the pauses themselves."""
    monkeypatch.setattr("coworld_shared.platform.session.Session._pause", lambda self, seconds: None)
    for module in ("coworld_shared.platform.client", "coworld_artifacts.download"):
        monkeypatch.setattr(f"{module}.time", SimpleNamespace(sleep=lambda seconds: None))


@pytest.fixture
def one_core(monkeypatch):
    """A build starts no processes of its own accord."""
    monkeypatch.setattr(os, "cpu_count", lambda: 1)


@pytest.fixture
def login(tmp_path):
    def save(server, token):
        path = tmp_path / "home" / ".softmax" / "credentials.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"tokens:\n  {server}: {token}\n")
        return path

    return save


@pytest.fixture
def docker(tmp_path, monkeypatch):
    """A stand-in on the PATH, so that no test talks to a real engine."""
    program = tmp_path / "bin" / "docker"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\necho 28.0\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return program


@pytest.fixture
def games(tmp_path):
    """Three of the sample games, to do with as a test likes."""
    for game in sorted(BASE.iterdir())[:3]:
        copy(game, tmp_path / "games" / game.name)
    return tmp_path / "games"


@pytest.fixture(scope="session")
def sample_warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "warehouse"
    built(folder, SAMPLE)
    return folder


@pytest.fixture(scope="session")
def sample_refit(tmp_path_factory):
    """The work folder of a refit that has expanded the sample games. Copy it."""
    work = tmp_path_factory.mktemp("expanded")
    cli("refit", "expand", "--episodes", SAMPLE, "--out", work, "--no-preferences")
    return work


@pytest.fixture(scope="module")
def browser():
    chromium = require_program("chromium", "install Chromium")
    if not importlib.util.find_spec("playwright"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Playwright: run `./run --group browser pytest`")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium, args=quiet)) as opened,
    ):
        yield opened
