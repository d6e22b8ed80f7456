"""`tune.toml`, which gives each knob's range, and the policy's own file, which gives today's values."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from coworld_shared.errors import InputError
from coworld_shared.files import nearest, typed_path
from coworld_shared.schemas import document_problems
from coworld_shared.terminal import shown
from coworld_shared.text import parse_toml, place, read_text, typed_json
from coworld_shared.words import listing, suggestion
from coworld_tune.knobs import Choice, Knob, Lists, Number, spelled
from coworld_tune.swap import at_rest

TUNE_FILE = "tune.toml"
_SCHEMA = json.loads(Path(__file__).with_name("tune.schema.json").read_text(encoding="utf-8"))
_KEYS = ("file", "player", "upload")


@dataclass(frozen=True)
class Config:
    path: Path
    file: Path
    """The one that the policy reads."""
    content: dict[str, Any]
    """Of that file, with whatever in it is not tuned."""
    knobs: list[Knob]
    player: str | None = None
    upload: str | None = None

    @classmethod
    def load(cls, typed: Path | None) -> Self:
        path = typed or nearest(TUNE_FILE)
        if path is None:
            raise InputError(f"There is no {TUNE_FILE} here. Write one as the tune skill shows, or name yours.")
        text = read_text(path)
        document = _valid(text, shown(path))
        folder = path.resolve().parent
        file = (folder / typed_path(document["file"].replace("\\", "/"))).resolve()
        if not file.is_file():
            raise InputError(f"{shown(path)} names the file {shown(file)}, which does not exist.")
        with at_rest(file):
            content = read_values(file)
        knobs = []
        for name, facts in document["knobs"].items():
            where = f"{place(shown(path), name, text)}: the knob {name}"
            knobs.append(_knob(name, facts, _today(name, content, file), where))
        return cls(folder / path.name, file, content, knobs, document.get("player"), document.get("upload"))


def read_values(file: Path) -> dict[str, Any]:
    content = typed_json(read_text(file), shown(file))
    if not isinstance(content, dict):
        raise InputError(f'{shown(file)} should give each knob a list of one value, as in {{"steal": [1.0]}}.')
    several = [name for name, values in content.items() if isinstance(values, list) and len(values) != 1]
    if several:
        raise InputError(
            f"In {shown(file)}, {listing(several, 4)} must have exactly one value, which is today's. "
            "The policy picks from each list at random, so a finished version has one value in each."
        )
    return content


def with_lists(content: dict[str, Any], lists: Lists) -> str:
    """The text of the policy's file, with these lists in it. Each knob has a line."""
    lines = (f"  {spelled(name)}: {spelled(values)}" for name, values in (content | lists).items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _valid(text: str, source: str) -> dict[str, Any]:
    document = parse_toml(text, source)
    knobs = document.get("knobs")
    strays = [key for key in _KEYS if isinstance(knobs, dict) and isinstance(knobs.get(key), str)]
    if strays:  # TOML puts every key below `[knobs]` inside it
        raise InputError(f"{source}: {listing(strays)} came after [knobs]. Move that above it.")
    problems = document_problems(document, _SCHEMA, text)
    if problems:
        raise InputError("\n  ".join([f"{source} is not valid.", *problems[:10]]))
    return document


def _today(name: str, content: dict[str, Any], file: Path) -> Any:
    if name not in content:
        fix = suggestion(name, content) or f" Add it with today's value, as in {spelled(name)}: [1.0]."
        raise InputError(f"{shown(file)} has no knob {name}.{fix}")
    if not isinstance(content[name], list):
        example = f"{spelled(name)}: [{spelled(content[name])}]"
        raise InputError(f"In {shown(file)}, {name} must be a list for the policy to pick from, as in {example}.")
    return content[name][0]


def _knob(name: str, facts: dict[str, Any], today: Any, where: str) -> Knob:
    if facts.keys() == {"values"}:
        return _choice(name, facts["values"], today, where)
    if "values" in facts or not {"low", "high"} <= facts.keys():
        raise InputError(f"{where} needs either `low` and `high`, or `values` alone.")
    low = facts["low"]
    high = facts["high"]
    if not low < high:
        raise InputError(f"{where} needs a `low` that is below its `high`.")
    if facts.get("log") and low <= 0:
        raise InputError(f"{where} has `log`, so its `low` must be above 0.")
    if type(today) not in (int, float) or not low <= today <= high:
        raise InputError(f"{where} is {spelled(today)} today, which is not a number from {low:g} to {high:g}.")
    if facts.get("whole"):
        if any(number != int(number) for number in (low, high, today)):
            raise InputError(f"{where} is `whole`, so its `low`, its `high` and today's value must be whole numbers.")
        today = int(today)
    return Number(name, today, float(low), float(high), facts.get("whole", False), facts.get("log", False))


def _choice(name: str, values: list[Any], today: Any, where: str) -> Choice:
    others = [value for value in values if (value, type(value) is bool) != (today, type(today) is bool)]
    if len(others) == len(values):
        raise InputError(
            f"{where} is {spelled(today)} today. Add that to its `values`, since all are compared with it."
        )
    return Choice(name, (today, *others))
