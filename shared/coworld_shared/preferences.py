"""Defaults from the optional `toml` block of user_preferences.md. The prose around it is for agents to read."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coworld_shared.errors import InputError
from coworld_shared.files import PREFERENCES_FILE, nearest, typed_path
from coworld_shared.text import parse_toml, place, read_text
from coworld_shared.words import listing, suggestion

FILE_NAME = PREFERENCES_FILE

_BLOCK = re.compile(r"^[ \t]*(`{3,}|~{3,})[ \t]*toml\b[^\n]*\n(.*?)(^[ \t]*\1|\Z)", re.I | re.M | re.S)
_POOL = re.compile(r"\s*top[\s_-]*(?:n\s*=?\s*)?([0-9]+)\s*", re.IGNORECASE)


def _text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _texts(value: Any) -> bool:
    return _text(value) or (isinstance(value, list) and all(map(_text, value)))


_KEYS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "policy": (_text, '"rookie:v2"'),
    "league": (_text, '"Crewrift"'),
    "division": (_text, '"Competition"'),
    "opponents": (_texts, '"top 7", "random" or ["steady:v3", "lazy:v1"]'),
    "episodes": (lambda value: type(value) is int and value > 0, "48"),
    "overrides": (lambda value: isinstance(value, dict), "{ imposterCount = 2 }"),
    "budget": (lambda value: type(value) in (int, float) and value > 0, "150"),
    "private": (lambda value: type(value) is bool, "true"),
    "expander": (_texts, '"tools/expand_replay"'),
}


@dataclass(frozen=True)
class Preferences:
    path: Path | None
    values: dict[str, Any]

    def flags(self, key: str) -> dict[str, Any]:
        """One preference as the values of the flags that it stands for."""
        value = self.values[key]
        if key == "opponents" and isinstance(value, str):
            if pool := _POOL.fullmatch(value):
                return {"top": int(pool[1])}
            return {"random": True} if value.strip().lower() == "random" else {"opponents": (value,)}
        if key == "expander" and self.path:
            typed = [typed_path(item) for item in ([value] if isinstance(value, str) else value)]
            beside = [self.path.parent / item for item in typed]
            return {"expanders": tuple(str(b if b.exists() else t) for b, t in zip(beside, typed, strict=True))}
        return {"num" if key == "episodes" else key: tuple(value) if isinstance(value, list) else value}


def describe(applied: dict[str, Any]) -> str:
    values = ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in applied.items())
    return f"From {FILE_NAME}: {values}"


def _without_comment(comment: re.Match[str]) -> str:
    return "\n" * comment[0].count("\n") if comment[1] else comment[0]


def load_preferences() -> Preferences:
    if (path := nearest(FILE_NAME)) is None:
        return Preferences(None, {})
    text = re.sub(r"<!--.*?(-->|\Z)", _without_comment, read_text(path), flags=re.DOTALL)
    values: dict[str, Any] = {}
    for block in _BLOCK.finditer(text):
        # Leading blank lines make the parser's line numbers those of the file.
        found = parse_toml("\n" * text.count("\n", 0, block.start(2)) + block[2], f"The block in {path}")
        for typed, value in found.items():
            key, where = typed.lower(), place(path, typed, text)
            if key not in _KEYS:
                hint = suggestion(key, _KEYS) or f" The keys are {listing(_KEYS)}."
                raise InputError(f"{where}: `{typed}` is not a preference.{hint}")
            if key in values:
                raise InputError(f"{where}: it sets `{key}` twice. Keep the one you mean.")
            if not _KEYS[key][0](value):
                raise InputError(f"{where}: `{key}` cannot be {value!r}. Write it like {key} = {_KEYS[key][1]}.")
            values[key] = value
    # TOML puts every key below `[overrides]` inside it, where a preference would be sent to the game.
    if strays := [key for key in values.get("overrides", {}) if key in _KEYS]:
        raise InputError(f"{path}: {listing(strays)} came after [overrides]. Move that table to the end of the block.")
    return Preferences(path, values)
