"""A game.toml: what the conventions cannot tell about a game. It runs no code."""

import json
import re
import tomllib
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, cast

from coworld_shared.errors import InputError
from coworld_shared.files import lab_folder
from coworld_shared.games.rules import Rules
from coworld_shared.terminal import shown
from coworld_shared.text import lines_setting, parse_toml, read_text
from coworld_shared.words import plain

FILE_NAME = "game.toml"
_BUILT_IN = Path(__file__).with_name("described")
_NOT_RULES = ("name", "also_called", "versions", "variants")
_A_TABLE = re.compile(r"^(?=\[)", re.MULTILINE)
_AN_ANSWER = re.compile(r"^(?:failed_when|ordinary)\..*", re.MULTILINE)
_NAMES_A_PROGRAM = re.compile(r"^\s*(\[expander|(program|command|expander|path) *=)", re.MULTILINE)


@dataclass(frozen=True)
class Description:
    path: Path
    document: dict[str, Any]
    text: str = field(repr=False)

    @property
    def is_built_in(self) -> bool:
        return self.path.parent == _BUILT_IN

    def describes(self, game: str) -> bool:
        own = self.path.stem if self.is_built_in else self.path.parent.name
        names = [own, self.document.get("name", own), *self.document.get("also_called", ())]
        return plain(game) in map(plain, names)

    def rules(self, version: str | None, variant: str | None) -> Rules:
        """Those at the top, then those of each table whose pattern fits, in the file's order."""
        layers = [self.document]
        for key, actual in (("versions", version), ("variants", variant)):
            special = self.document.get(key, {}) if actual else {}
            layers += [special[name] for name in special if fnmatchcase(str(actual).lower(), name.lower())]
        return overlay(*({key: layer[key] for key in layer if key not in _NOT_RULES} for layer in layers))

    def place(self, key: str, value: str = "") -> str:
        """The file, and the line that sets `key`. Of several such lines, the one that has this `value`."""
        if self.is_built_in:
            return "the built-in description"
        lines = self.text.split("\n")
        setting = lines_setting(key, self.text)
        having = [number for number, line in enumerate(lines, 1) if value and value in line.partition("#")[0]]
        numbers = [number for number in setting if number in having] or having or setting
        return f"{shown(self.path)}, line {numbers[0]}" if numbers else shown(self.path)


def overlay(*layers: Any) -> Rules:
    """Later rules win. A table is replaced field by field, and `metrics` setting by setting."""
    rules: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            earlier = rules.get(key, {})
            if key == "metrics":
                value = {name: earlier.get(name, {}) | settings for name, settings in value.items()}
            rules[key] = earlier | value if key in ("failed_when", "ordinary", "events", "metrics") else value
    return cast(Rules, rules)


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name)


def games_folder() -> Path:
    return lab_folder("games")


@cache
def built_in_descriptions() -> list[Description]:
    texts = {path: path.read_text(encoding="utf-8") for path in sorted(_BUILT_IN.glob("*.toml"))}
    return [Description(path, tomllib.loads(text), text) for path, text in texts.items()]


def own_descriptions() -> list[Description]:
    return [_read(path) for path in sorted(games_folder().glob(f"*/{FILE_NAME}"))]


def _parsed(text: str, source: str) -> dict[str, Any]:
    """TOML forbids `failed_when.x = …` beside `failed_when = { … }`, but an answer may be added to any file."""
    try:
        return parse_toml(text, source)
    except InputError:
        top, *tables = _A_TABLE.split(text, maxsplit=1)
        answers = _AN_ANSWER.findall(top)
        if not answers:
            raise
    document = parse_toml("".join([_AN_ANSWER.sub("", top), *tables]), source)
    for key, fields in parse_toml("\n".join(answers), source).items():
        earlier = document.get(key, {})
        document[key] = earlier | fields if isinstance(earlier, dict) else earlier
    return document


def _read(path: Path) -> Description:
    from coworld_shared.schemas import document_problems, with_whole_numbers

    text = read_text(path)
    document = _parsed(text, shown(path))
    schema = json.loads(Path(__file__).with_name("description.schema.json").read_bytes())
    problems = document_problems(document, schema, text)
    if problems and _NAMES_A_PROGRAM.search(text):
        problems.insert(0, "A game.toml never names a program. Use --expand-replay, or `expander` in your preferences.")
    if problems:
        raise InputError("\n  ".join([f"{shown(path)} is not a valid description of a game.", *problems[:10]]))
    document = with_whole_numbers(document, schema)
    description = Description(path, document, text)
    for layer in (document, *document.get("versions", {}).values(), *document.get("variants", {}).values()):
        teams = layer.get("teams")
        slots = [slot for own in teams.values() for slot in own] if isinstance(teams, dict) else []
        if len(set(slots)) < len(slots):
            raise InputError(f"{description.place('teams')}: `teams` has a slot twice. Give each to one team.")
    return description
