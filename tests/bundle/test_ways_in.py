"""Real installs, from outside the checkout. They use the package index, through the installers' own caches."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from coworld_bundle.vendoring.contents import bundle_files
from support import BASE, ROOT, cli, contents, require_program

pytestmark = pytest.mark.slow

REAL_HOME = Path.home()
VERDICT = "IMPROVED: rookie:v2 is better than rookie:v1 on kills"
CONFLICTING = """
[project]
name = "my-player"
version = "1"
requires-python = "==3.8.*"
dependencies = ["click==7.0", "no-such-package-of-ours"]

[tool.uv]
constraint-dependencies = ["click<8"]
"""


def run(*command):
    """With the test's scratch home, but the real one's index settings and caches."""
    shared = {"XDG_CACHE_HOME": str(REAL_HOME / ".cache"), "XDG_CONFIG_HOME": str(REAL_HOME / ".config")}
    env = {key: value for key, value in (shared | os.environ).items() if key not in ("VIRTUAL_ENV", "PYTHONPATH")}
    done = subprocess.run(command, capture_output=True, text=True, env=env | {"UV_PYTHON": sys._base_executable})
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def uv():
    return os.environ.get("UV") or require_program("uv", "run the tests with ./run")


@pytest.fixture
def source(tmp_path):
    """A git repository of this checkout as it is now, litter and all."""
    folder = tmp_path / "source"
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".git", ".venv", ".uv", ".*_cache", ".coworld-skills", "tests")
    )
    (folder / "skills/ab/scripts/__pycache__").mkdir(exist_ok=True)
    (folder / "skills/ab/scripts/__pycache__/ab.pyc").touch()
    for words in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.com commit -qm all"):
        run("git", "-C", folder, *words.split())
    return folder


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_the_wheel_and_a_git_address_install_and_run_the_demo(uv, source, tmp_path, installer):
    run(uv, "build", "--quiet", source, "--out-dir", tmp_path / "dist")  # the wheel is built from the sdist
    wheel, python = next((tmp_path / "dist").glob("*.whl")), tmp_path / "venv/bin/python"
    run(sys.executable, "-m", "venv", tmp_path / "venv", *["--without-pip"] * (installer == "uv"))
    pip, flags = ([uv, "pip"], ["--python", python]) if installer == "uv" else ([python, "-m", "pip"], [])
    for number, package in enumerate([wheel, f"git+{source.as_uri()}"]):
        run(*pip, "install", *flags, "--no-compile", package)
        assert VERDICT in run(python.with_name("coworld-skills"), "demo")
        run(python.with_name("coworld-skills"), "vendor", f"player-{number}")
        vendored = contents(Path(f"player-{number}/tools/coworld-skills"))
        assert vendored.pop(".vendored.json")
        assert vendored == bundle_files()
        assert not list((tmp_path / "venv").glob("lib/*/site-packages/coworld_bundle/tree/**/ab.pyc"))
        run(*pip, "uninstall", *(flags or ["--yes"]), "coworld-skills")


@pytest.mark.parametrize("vendored", [False, True])
def test_a_script_runs_through_a_link_in_a_repo_whose_own_project_conflicts(uv, vendored, tmp_path, monkeypatch):
    repo = tmp_path / "mon joueur é"
    (repo / "src").mkdir(parents=True)
    (repo / "pyproject.toml").write_text(CONFLICTING)
    (repo / "src" / "click.py").write_text("raise SystemExit('the wrong click')")
    if vendored:
        cli("vendor", repo)
    else:
        (repo / ".claude/skills").mkdir(parents=True)
        (repo / ".claude/skills/survey").symlink_to(ROOT / "skills/survey")
    before = sorted(repo.iterdir())
    monkeypatch.chdir(repo / "src")
    said = run(uv, "run", "../.claude/skills/survey/scripts/survey.py", BASE, "--out", tmp_path / "page.html")
    assert said.startswith("rookie:v1 wins 54% of its 24 games.")
    assert "Example:" in run(uv, "run", "../.claude/skills/survey/../../bundle/scripts/coworld_skills.py", "--help")
    assert (sorted(repo.iterdir()), (repo / "pyproject.toml").read_text()) == (before, CONFLICTING)


def test_run_works_in_a_vendored_copy_with_nothing_but_its_own_files(uv, monkeypatch):
    cli("vendor", ".")
    monkeypatch.setenv("PATH", f"{Path(uv).parent}{os.pathsep}{os.environ['PATH']}")
    assert "Example:" in run("tools/coworld-skills/run", "coworld-skills", "refit", "--help")
