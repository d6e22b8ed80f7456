"""Defaults from the optional `toml` block of user_preferences.md. The prose around it is for agents to read."""

import json
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from coworld_shared.errors import InputError
from coworld_shared.files import PREFERENCES_FILE, nearest, typed_path
from coworld_shared.text import parse_toml, place, read_text
from coworld_shared.words import listing, suggestion

T = TypeVar("T")

_BLOCK = re.compile(r"^[ \t]*(`{3,}|~{3,})(?![^\n]*`)[ \t]*([\w-]*)[^\n]*\n(.*?)(^[ \t]*\1|\Z)", re.M | re.S)
# An unclosed comment matches too. If it did not, each later opening would be searched to the end again.
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)


def _text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _texts(value: Any) -> bool:
    return _text(value) or (isinstance(value, list) and all(map(_text, value)))


_KEYS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "policy": (_text, '"rookie:v2"'),
    "league": (_text, '"Crewrift"'),
    "division": (_text, '"Competition"'),
    "opponents": (_texts, '"top 7", "random" or ["steady:v3", "lazy:v1"]'),
    "episodes": (lambda value: type(value) in (int, float) and value in range(1, 10_001), "48"),
    "overrides": (lambda value: isinstance(value, dict), "{ imposterCount = 2 }"),
    "budget": (lambda value: type(value) in (int, float) and value > 0, "150"),
    "private": (lambda value: type(value) is bool, "true"),
    "guards": (_texts, '["ops_fail_rate", "tasks"]'),
    "journal": (lambda value: type(value) is bool, "false"),
    "expander": (_texts, '"tools/expand_replay"'),
}

# What looks like a setting, with any quotes, backticks or bold around its parts. `budget` and `private` guard money
# and secrets, so they count anywhere in a line, and with a colon. The others count only where they start a line.
_MARKS = r"[ \t\u00a0`*_\"']*+"
_BULLET = rf"[-+>\d. \t]*+{_MARKS}"
_WHOLE_VALUE = r"(?:\$?\d[\d.,]*+|true|false|yes|no|on|off)(?: credits?|(?! ?\w))"
_SETTING = re.compile(rf"{_BULLET}({'|'.join(_KEYS)}){_MARKS}= *(?:[\"'\[{{\d]|true|false)", re.IGNORECASE)
_GUARDS = (
    re.compile(rf"(?<![a-z0-9-])(budget|private){_MARKS}(?:=|[:|]{_MARKS}{_WHOLE_VALUE})", re.IGNORECASE),
    re.compile(rf"^{_BULLET}(budget|private){_MARKS}(?::{_MARKS}(?:\d|true)|{_WHOLE_VALUE})", re.IGNORECASE),
)


class Preferences:
    """A command asks for the ones that it has a use for. Its answer then names those that were `used`."""

    def __init__(self, ignored: bool = False) -> None:
        self.ignored = ignored
        self.used: dict[str, Any] = {}

    @cached_property
    def path(self) -> Path | None:
        return None if self.ignored else nearest(PREFERENCES_FILE)

    @cached_property
    def values(self) -> dict[str, Any]:
        return _read(self.path) if self.path else {}

    def fill(self, key: str, typed: T | None = None) -> T | None:
        """The flag, if one was `typed`, else the preference."""
        if typed is not None or key not in self.values:
            return typed
        preferred: T = self.values[key]
        self.used[key] = preferred
        return preferred

    def overrides(self, typed: Mapping[str, Any]) -> dict[str, Any]:
        preferred = {key: value for key, value in self.values.get("overrides", {}).items() if key not in typed}
        if preferred:
            self.used["overrides"] = preferred
        return {**preferred, **typed}

    def expanders(self, typed: tuple[str, ...]) -> tuple[str, ...]:
        """A preferred one is looked for beside the preferences first."""
        if typed or self.path is None:
            return typed
        preferred: str | list[str] = self.fill("expander") or []
        found = []
        for name in [preferred] if isinstance(preferred, str) else preferred:
            beside = self.path.parent / typed_path(name)
            found.append(str(beside if beside.exists() else typed_path(name)))
        return tuple(found)


def describe(values: Mapping[str, Any]) -> str:
    settings = ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
    return f"From {PREFERENCES_FILE}: {settings}"


def _read(path: Path) -> dict[str, Any]:
    # Blank lines stand in for all that is left out, so that the parser's line numbers are those of the file.
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n") if found[1] else found[0], read_text(path))
    values: dict[str, Any] = {}
    for block in filter(_holds_settings, _BLOCK.finditer(text)):
        above = text.count("\n", 0, block.start(3))
        for typed, value in parse_toml("\n" * above + block[3], f"The block in {path}").items():
            key = typed.lower()
            where = place(path, typed, text)
            if key not in _KEYS:
                hint = suggestion(key, _KEYS) or f" The keys are {listing(_KEYS)}."
                raise InputError(f"{where}: `{typed}` is not a preference.{hint}")
            if key in values:
                raise InputError(f"{where}: it sets `{key}` twice. Keep the one you mean.")
            is_valid, example = _KEYS[key]
            if not is_valid(value):
                raise InputError(f"{where}: `{key}` cannot be {value!r}. Write it like {key} = {example}.")
            values[key] = int(value) if key == "episodes" else value
    # TOML puts every key below `[overrides]` inside it, where a preference would be sent to the game.
    strays = [key for key in values.get("overrides", {}) if key in _KEYS]
    if strays:
        raise InputError(f"{path}: {listing(strays)} came after [overrides]. Move that table to the end of the block.")
    _refuse_settings_in_prose(path, text, values)
    return values


def _holds_settings(block: re.Match[str]) -> bool:
    """It is marked `toml`, or it has no mark and sets a preference."""
    if block[2]:
        return block[2].lower() == "toml"
    return any(map(_SETTING.match, block[3].split("\n")))


def _refuse_settings_in_prose(path: Path, text: str, values: Mapping[str, Any]) -> None:
    """Prose may repeat what a block says, as when it gives the reason."""
    prose = _BLOCK.sub(lambda block: "\n" * block[0].count("\n") if _holds_settings(block) else block[0], text)
    for number, line in enumerate(prose.split("\n"), 1):
        guards = [found for guard in _GUARDS for found in guard.finditer(line)]
        for found in filter(None, [_SETTING.match(line), *guards]):
            key = found[1].lower()
            stated = re.escape(json.dumps(values.get(key)).strip('"'))
            is_repeated = re.search(rf"{key}{_MARKS}[=:|]{_MARKS}{stated}(?![.,]?\w)", line, re.IGNORECASE)
            is_commented_out = re.match(rf"\s*# *{key} *=", line)
            if not (is_repeated or is_commented_out):
                raise InputError(
                    f"{path}, line {number}: `{key}` is set outside a ```toml block, where no script reads it. "
                    f"Move it into one, written like {key} = {_KEYS[key][1]}, or reword the line if it is no setting."
                )
