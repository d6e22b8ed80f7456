import re
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from imports import PROJECT, requirements_of
from support import ROOT, cli, commands, spawn

LAUNCHERS = sorted([*ROOT.glob("skills/*/scripts/*.py"), *ROOT.glob("bundle/scripts/*.py")])


@pytest.mark.parametrize("command", list(commands()), ids=" ".join)
def test_every_command_has_an_example_and_a_place_in_the_readme(command):
    assert f"coworld-skills {' '.join(command)}" in cli(*command, "--help").stdout.partition("Example:")[2]
    assert f"`{' '.join(command)}`" in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("script", LAUNCHERS, ids=lambda path: path.name)
def test_a_launcher_names_exactly_the_packages_that_it_can_need(script):
    block = re.search(r"# /// script\n(.*?)# ///", script.read_text(), re.DOTALL)[1]
    header = tomllib.loads(re.sub(r"(?m)^# ?", "", block))
    assert header == {"requires-python": PROJECT["project"]["requires-python"], "dependencies": requirements_of(script)}


@pytest.mark.parametrize("script", LAUNCHERS, ids=lambda path: path.name)
def test_a_launcher_finds_the_bundle_through_a_link_and_loads_nothing_heavy_for_help(script, tmp_path):
    (tmp_path / "linked").symlink_to(script.parents[1])
    # -S leaves out the installed project, so only the launcher's own lines can find it.
    command = [sys.executable, "-S", "-X", "importtime", tmp_path / "linked" / "scripts" / script.name, "--help"]
    libraries = {"PYTHONPATH": click.__path__[0].removesuffix("click")}
    done = subprocess.run(command, capture_output=True, text=True, env=libraries)
    assert "Example:" in done.stdout, done.stderr[-2000:]
    assert not re.findall(r"\| +(duckdb|pyarrow|numpy|httpx|jinja2|jsonschema|scipy)$", done.stderr, re.MULTILINE)


def test_a_locale_that_cannot_spell_a_path_is_an_error_and_no_traceback(monkeypatch):
    Path("refit.toml").write_text('weights = "é/w.json"', encoding="utf-8")
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    process = spawn("refit", "run")
    assert process.communicate()[1].startswith("Error: ")
    assert process.returncode == 2


def test_the_library_loads_no_click_and_leaves_the_environment_alone():
    check = "import os, sys; before = dict(os.environ); import coworld_ab.judging.compare, coworld_warehouse.build"
    check += "; assert 'click' not in sys.modules and os.environ == before"
    subprocess.run([sys.executable, "-c", check], check=True, env={})
