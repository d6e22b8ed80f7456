import signal
import sys
import time
from pathlib import Path

import pytest

from support import cli, cli_json, contents, error_of, require_program, spawn

PYTHON = ("--command", f"{sys.executable} -B {{probe}}")


@pytest.fixture
def engine(tmp_path):
    """A tiny engine, in a folder whose name a shell would trip on."""
    root = tmp_path / "tiny engine é;"
    files = {
        "src/tiny/rules.nim": "import units\nproc cooldown*(kills: int): int = Second * (20 + kills)\n",
        "lib/units.nim": "const Second* = 24\n",
        "nim.cfg": '--path:"lib"\n',
        "rules.py": "RANGE = 20\n",
        "map.txt": "croatoan",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    before = contents(root), sorted(root.rglob("*"))
    yield root
    assert (contents(root), sorted(root.rglob("*"))) == before


def program(name, text):
    Path(name).write_text(text)
    return name


def test_nim_runs_with_the_checkouts_own_paths_and_assets(engine):
    require_program("nim", "install Nim")
    source = 'import os, strutils, tiny/rules\necho cooldown(parseInt(paramStr(1))), " ", readFile("map.txt")\n'
    Path("my-probe.nim").write_text(source.replace("\n", "\r\n"), encoding="utf-16")
    result = cli_json("probe", "my-probe.nim", "2", "--engine", engine)
    assert result["stdout"] == Path(result["stdout_file"]).read_text() == "528 croatoan\n"


def test_a_nim_compile_error_is_shown(engine):
    require_program("nim", "install Nim")
    said = cli("probe", program("bad.nim", "echo nonesuch"), "--engine", engine, code=1).stdout
    assert "undeclared identifier: 'nonesuch'" in said
    assert "step 1 of 2 exited with 1" in said


def test_any_language_runs_by_template_and_what_it_leaves_is_moved_out(engine):
    source = "import os, rules\nos.makedirs('made/deep')\nopen('made/deep/x', 'w').write('kept')\n"
    source += "print(rules.RANGE)\nexit(4)"
    result = cli_json("probe", program("p.py", source), "--engine", engine, *PYTHON, code=1)
    assert (result["stdout"], result["exit_code"]) == ("20\n", 4)
    assert [Path(path, "deep/x").read_text() for path in result["moved"]] == ["kept"]


def test_a_change_to_the_checkouts_own_files_is_reported(engine):
    result = cli_json("probe", program("p.py", "open('map.txt', 'w')"), "--engine", engine, *PYTHON, code=1)
    assert result["changed"] == ["map.txt"]
    (engine / "map.txt").write_text("croatoan")


def test_a_hung_probe_is_stopped_with_what_it_had_printed(engine):
    source = "import time\nprint('so far', flush=True)\ntime.sleep(600)"
    result = cli_json("probe", program("p.py", source), "--engine", engine, *PYTHON, "--timeout", 1, code=1)
    assert (result["timed_out"], result["stdout"]) == (True, "so far\n")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_probe_cleans_up_or_the_next_one_does(engine, tmp_path, how):
    source = f"import time\nopen({str(tmp_path / 'started')!r}, 'w')\ntime.sleep(5)"
    process = spawn("probe", program("p.py", source), "--engine", engine, "--inside", "src", *PYTHON)
    while not (tmp_path / "started").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    process.send_signal(how)
    process.communicate()
    assert bool(list(engine.rglob("coworld_probe*"))) == (how == signal.SIGKILL)
    cli("probe", program("q.py", "pass"), "--engine", engine, *PYTHON)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "Only Nim is built in"),
        (("--command", "python3"), "No --command names {probe}"),
        (("--command", "no-such-compiler {probe}"), "`no-such-compiler` is not installed"),
        (("--command", "cc {probe} && ./a.out"), "Repeat --command for each step"),
        ((*PYTHON, "--inside", ".."), "is not a folder of the engine's checkout"),
    ],
)
def test_a_probe_that_cannot_run_says_why(engine, flags, message):
    assert message in error_of("probe", program("p.py", "pass"), "--engine", engine, *flags, code=2)
