"""`tune.toml`, the policy's file, and the swap of the one for an upload."""

from pathlib import Path

import pytest

from coworld_shared.errors import CoworldError
from coworld_tune.config import Config
from coworld_tune.swap import holding
from support import error_of


def write(knob="x = { low = 0, high = 4 }", values='{"x": [1]}', head='file = "knobs.json"\nupload = "false"'):
    Path("tune.toml").write_text(f"{head}\n[knobs]\n{knob}\n")
    Path("knobs.json").write_text(values)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"values": '{"xx": [1]}'}, "has no knob x"),
        ({"values": '{"x": 1}'}, 'as in "x": [1]'),
        ({"values": '{"x": [1], "y": [1, 2]}'}, "y must have exactly one value"),
        ({"values": "[1]"}, "a list of one value"),
        ({"values": '{"x": [5]}'}, "5 today, which is not a number from 0 to 4"),
        ({"values": '{"x": [true]}'}, "true today"),
        ({"knob": "x = { low = 4, high = 0 }"}, "below its `high`"),
        ({"knob": "x = { low = 0, high = 4, log = true }"}, "above 0"),
        ({"knob": "x = { low = 0.5, high = 4, whole = true }"}, "whole numbers"),
        ({"knob": "x = { low = 0 }"}, "either `low` and `high`"),
        ({"knob": "x = { low = 0, hihg = 4 }"}, "high?"),
        ({"knob": "x = { values = [true, false] }"}, "Add that to its `values`"),
        ({"knob": "x = { values = [1, 1.0] }"}, "non-unique"),
        ({"knob": ""}, "knobs"),
        ({"knob": 'x = { values = [1, 2] }\nplayer = "p"'}, "player came after [knobs]"),
        ({"head": 'file = "other.json"'}, "does not exist"),
        ({"head": 'file = "knobs.json"'}, "needs `upload`"),
    ],
)
def test_a_wrong_file_is_refused_before_the_platform_is_asked(change, words):
    write(**change)
    assert words in error_of("tune", "--league=Duel", "--budget=999", code=2)


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--local", "--budget=9"], "cannot take --budget"), (["-n600"], "cannot take -n"), ([], "needs --budget")],
)
def test_flags_that_do_not_go_together(flags, words):
    write()
    assert words in error_of("tune", *flags, code=2)


def test_a_file_is_put_back_byte_for_byte_through_a_link():
    write(values='\ufeff{"x": [1],} // mine\r\n')
    Path("knobs.json").rename("real.json").chmod(0o640)
    Path("knobs.json").symlink_to("real.json")
    before = Path("real.json").read_bytes()
    with pytest.raises(KeyboardInterrupt), holding(Config.load(None).file, "lists"):
        raise KeyboardInterrupt(Path("knobs.json").read_text())
    assert (Path("knobs.json").is_symlink(), Path("real.json").read_bytes()) == (True, before)
    assert Path("real.json").stat().st_mode & 0o777 == 0o640


def test_an_edit_during_an_upload_is_kept_and_so_is_what_the_file_had():
    write()
    with pytest.raises(CoworldError, match="was edited") as raised, holding(Config.load(None).file, "lists"):
        Path("knobs.json").write_text('{"x": [2]}')
    (kept,) = Path(".coworld-skills").rglob("*-knobs.json")
    assert (kept.read_text(), str(kept) in str(raised.value)) == ('{"x": [1]}', True)
    assert Config.load(None).knobs[0].today == 2
