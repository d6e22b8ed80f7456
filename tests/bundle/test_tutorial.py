"""The tutorial's commands, and the output that it shows of them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import ROOT, require_program


@pytest.mark.slow
def test_each_command_prints_what_the_tutorial_shows(monkeypatch):
    require_program("coworld", "run `./run --group sdk pytest`")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.copytree(ROOT / "examples/painter", Path(), dirs_exist_ok=True)
    blocks = re.findall(r"^```(sh|text)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL | re.MULTILINE)
    address = said = ""
    with ExitStack() as stack:
        for language, block in blocks:
            if language == "text":
                assert [line for line in block.splitlines() if line not in said.splitlines()] == [], said
            elif " sandbox " in block:
                words = shlex.split(block.replace("8900", "0"))
                sandbox = stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE, text=True))
                stack.callback(sandbox.kill)
                address = sandbox.stdout.readline().split()[-1]
            else:
                script = block.replace("http://127.0.0.1:8900", address)
                said = subprocess.run(["sh", "-ec", script], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert len(blocks) > 15
