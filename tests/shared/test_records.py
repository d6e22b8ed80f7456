from dataclasses import dataclass
from pathlib import Path

import pytest

from coworld_shared.errors import InputError
from coworld_shared.records import Format

FILE = Path("note.json")


@dataclass
class First:
    text: str


@dataclass
class Third:
    words: list[str]


FIRST = Format("note", First)
THIRD = Format("note", Third, (lambda old: {"line": old["text"]}, lambda old: {"words": old["line"].split()}))


def test_an_older_record_goes_through_each_upgrade_in_turn():
    FIRST.save(FILE, First("a b"))
    assert THIRD.load(FILE) == Third(["a", "b"])
    second = {"format": "coworld-skills/note", "version": 2, "line": "c"}
    assert THIRD.decode(second, FILE) == Third(["c"])


def test_a_newer_record_is_refused():
    THIRD.save(FILE, Third([]))
    with pytest.raises(InputError, match=r"version 3.*Upgrade"):
        FIRST.load(FILE)


@pytest.mark.parametrize("ending", ["", ', "version": 1}', ', "version": 1, "text": 7}', ', "text": "a"}'])
def test_a_damaged_record_is_named(ending):
    FILE.write_text('{"format": "coworld-skills/note"' + ending)
    with pytest.raises(InputError, match=r"note\.json is damaged"):
        FIRST.load(FILE)
