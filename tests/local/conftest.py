import os
import sys
from pathlib import Path

import pytest

from support import require_program


@pytest.fixture(autouse=True)
def _notes(tmp_path, monkeypatch):
    """Where the toy programs note what they were given. It is outside the repository, whose files are watched."""
    (tmp_path / "notes").touch()
    monkeypatch.setenv("TOY_NOTES", str(tmp_path / "notes"))


@pytest.fixture
def sdk(monkeypatch):
    """The official CLI, with `python` meaning the one that has the SDK, as it does under `./run`."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return require_program("coworld", "run `./run --group sdk pytest`")
