import json
import shutil
from pathlib import Path

import pytest

from live_platform import Coins, Live, upload_command

KNOBS = "[knobs]\ngood = { values = [false, true] }\nx = { low = 0, high = 4 }\n"


@pytest.fixture
def store(tmp_path):
    """A player with two knobs, its `tune.toml`, and the folder of the stand-in platform, which has it as p:v1."""
    store = tmp_path / "platform"
    Path("player").mkdir()
    Path("player/knobs.json").write_text('{"good": [false],   "x": [1], "about": "as people save it"}')
    shutil.copytree("player", store / "v1")
    Path("tune.toml").write_text(f'file = "player/knobs.json"\nupload = {json.dumps(upload_command(store))}\n{KNOBS}')
    return store


@pytest.fixture
def live(hosted, store):
    return lambda game=None, **more: Live(hosted, store, game or Coins(), **more)
