"""What lies among the episodes and is none is skipped, and named."""

import errno
import os
from pathlib import Path

import pytest

from support import cli, cli_json, error_of, write_duels

STRANGERS = {"tests": '{"passed": 3}', "model": '{"scores": [0.9, 0.8, 0.7]}', "list": "[1]"}


@pytest.fixture
def littered(monkeypatch):
    folder = write_duels(Path("new"), "p:v2", [1, 0, 1])
    for name, text in STRANGERS.items():
        (folder / name).mkdir()
        (folder / name / "results.json").write_text(text)
    (folder / "lines").mkdir()
    (folder / "lines" / "results.json").write_text("{}\n{}\n")
    (folder / "loop").symlink_to("loop")
    (folder / "game-0000" / "up").symlink_to("..")
    (folder / "gone").symlink_to("nowhere")
    (folder / "locked").mkdir()
    scandir = os.scandir

    def as_another_user(path):
        if str(path).endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", as_another_user)
    write_duels(Path("old"), "p:v1", [1, 0, 0])
    return [
        *(f"new/{name}/results.json" for name in STRANGERS),
        "new/lines",
        "new/loop",
        "new/game-0000/up",
        "new/gone",
        "new/locked",
    ]


@pytest.mark.parametrize("command", ["survey new", "build new -o w", "ab compare old new"])
def test_each_is_named_and_stops_nothing(command, littered):
    text = cli(*command.split()).stdout
    assert [name for name in littered if f"{name} (" not in text] == []
    assert "3 found, 3 usable" in text


def test_with_no_episode_the_error_names_what_was_skipped(littered):
    assert "new/locked (permission denied)" in error_of("survey", "new/locked", code=2)


def test_results_alone_are_still_episodes():
    for name in "ab":
        Path("bare", name).mkdir(parents=True)
        Path("bare", name, "results.json").write_text('{"scores": [1, 0]}')
    assert cli_json("survey", "bare")["episodes"]["usable"] == 2
