"""What the comments of a metric's SQL say of it. A misread direction would reverse a verdict, so a doubt is refused."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coworld_shared.errors import InputError
from coworld_shared.words import listing, suggestion

_KEYS = ("meaning", "kind", "better", "roles", "bounds")
_CHOICES = {"kind": ("rate", "bounded", "unbounded"), "better": ("higher", "lower", "neither")}
_COMMENT = re.compile(r"""'[^']*'?|"[^"]*"?|--+([^\n]*)|/\*+(.*?)(?:\*/|\Z)""", re.DOTALL)
_SETTING = re.compile(r"[\s*@#!-]*(\w[\w ]{0,30}?)\s*[:=]\s*(.*?)[\s*]*")
_DIRECTION = re.compile(r"\b(?:(lower|less|fewer|smaller|shorter|low)|higher|more|larger|bigger|longer|high)\b")
_PREFERENCE = re.compile(rf"{_DIRECTION.pattern}(?: \w+)? (?:is|are|=) better\s*(?:[.,;)]|$)", re.MULTILINE)
_PRAISE = re.compile(r"\b(?:bett?er|worse|is (?:best|worst|good|bad)|minimi[sz]e|maximi[sz]e)\b")
_SOUNDS_LIKE_A_DIRECTION = re.compile(r"^\W*(?:\w+\W+)?(?:lower|higher|min|max|up|down|asc|desc)\W*$")
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d+)?")


def read_header(sql: str, path: Path) -> dict[str, Any]:
    """The fields of a `Metric`, from `key: value` or `key = value` in any comment."""
    facts: dict[str, Any] = {}
    remarks = []
    for line in _comment_lines(sql):
        setting = _SETTING.fullmatch(line)
        key = setting[1].lower() if setting else ""
        if setting and key in _KEYS:
            value = _value(key, setting[2], path)
            if facts.setdefault(key, value) != value:
                raise InputError(f"{path} gives `{key}` twice. Keep the one you mean.")
        elif setting and _is_a_slip(key, setting[2]):
            hint = suggestion(key, _KEYS) or f" The keys are {listing(_KEYS)}."
            raise InputError(f"{path}: `{line.strip()}` sets nothing, since `{key}` is not a key.{hint}")
        else:
            remarks.append(line.strip())
    if "better" not in facts:
        facts |= _direction_in_words(remarks, facts.get("meaning", ""), path)
    if "bounds" in facts and facts.get("kind") != "rate":
        facts["kind"] = "bounded"
    return {"meaning": f"Defined in {path.name}."} | facts


def _comment_lines(sql: str) -> Iterator[str]:
    for token in _COMMENT.finditer(sql):
        yield from (token[1] or token[2] or "").splitlines()


def _value(key: str, typed: str, path: Path) -> Any:
    if key == "meaning":
        return typed
    if key == "roles":
        return tuple(re.findall(r"[^\s,\[\]\"']+", typed.lower()))
    if key == "bounds":
        bounds = tuple(map(float, _NUMBER.findall(typed)))
        if len(bounds) != 2 or bounds[0] >= bounds[1]:
            raise InputError(f"{path}: `bounds: {typed}` should be a seat's lowest value and its highest, as in 0, 10.")
        return bounds
    word = _word(typed)
    if word not in _CHOICES[key]:
        raise InputError(f"{path}: `-- {key}: {typed}` should be one of {listing(_CHOICES[key])}.")
    return word


def _word(typed: str) -> str:
    return typed.lower().strip("\"'.,; ")


def _is_a_slip(key: str, value: str) -> bool:
    is_a_choice = any(_word(value) in choices for choices in _CHOICES.values())
    return (
        is_a_choice
        or key == "role"
        or (len(value.split()) <= 2 and bool(difflib.get_close_matches(key, _KEYS, cutoff=0.8)))
    )


def _direction_in_words(remarks: list[str], meaning: str, path: Path) -> dict[str, str]:
    """Such as "lower is better"."""
    lines = [line.lower().replace("_", " ") for line in (*remarks, meaning)]
    said = {"lower" if found[1] else "higher" for line in lines for found in _PREFERENCE.finditer(line)}
    for typed, line in zip((*remarks, meaning), lines, strict=True):
        is_denied = _PREFERENCE.search(line) and re.search(r"\b(?:not|never)\b", line)
        rest = _PREFERENCE.sub("", line)
        if len(said) > 1 or is_denied or _PRAISE.search(rest) or _SOUNDS_LIKE_A_DIRECTION.search(rest):
            raise InputError(f"{path}: `{typed}` is not plain. Add a line `-- better: lower` or `-- better: higher`.")
    return {"better": said.pop()} if said else {}
