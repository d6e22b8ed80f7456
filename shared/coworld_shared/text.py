"""The one reader for text as people save it: any common encoding; JSON or TOML, with stray commas or a fence."""

import ast
import codecs
import json
import re
import sys
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from coworld_shared.errors import InputError
from coworld_shared.words import listing

MAX_TYPED_BYTES = 8 << 20
"""For a file that a person writes or names. What we store ourselves can be far larger."""
MAX_DEPTH = 64

# An unclosed string or comment matches too. If it did not, each later opening would be searched to the end again.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|(?://|#|```)[^\n]*|/\*.*?(?:\*/|\Z)|[\u00a0\u200b\ufeff]", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_TOML_LEFTOVERS = re.compile(rf"({_STRING}|'[^'\n]*'?|#[^\n]*)|//[^\n]*|,(?=[ \t]*}})")


def utf_16_kind(data: bytes) -> str | None:
    if len(data) > 1 and 0 in data[:2]:
        return "utf-16-le" if data[0] else "utf-16-be"
    return {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(data[:2])


def decode(data: bytes) -> str:
    """Text with `\\n` line ends from UTF-8, UTF-16 (PowerShell's `>`) or Windows-1252, with or without a BOM."""
    if kind := utf_16_kind(data):
        text = data.decode(kind, errors="replace").removeprefix("\ufeff")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a\0")


def unwrap_bytes_literal(log: bytes) -> bytes:
    """Logs sometimes arrive as Python's `b'...'`, all on one line."""
    try:
        content = ast.literal_eval(log.decode("ascii").strip()) if log.startswith((b"b'", b'b"')) else log
    except (ValueError, SyntaxError, RecursionError):
        return log
    return content if isinstance(content, bytes) else log


def read_text(path: Path, limit: int = MAX_TYPED_BYTES) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(min(limit, max(path.stat().st_size, MAX_TYPED_BYTES)) + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return _within(limit, data, str(path))


def read_standard_input() -> str:
    return _within(MAX_TYPED_BYTES, sys.stdin.buffer.read(MAX_TYPED_BYTES + 1), "Standard input")


def _within(limit: int, data: bytes, source: str) -> str:
    if len(data) > limit:
        raise InputError(f"{source} is over {limit >> 20} MB, too large to be the right file. Check the path.")
    return decode(data)


def read_json(path: Path) -> Any:
    return typed_json(read_text(path), str(path))


def typed_json(text: str, source: str) -> Any:
    """As `read_json`, for a caller that keeps the text to point at a line."""
    return _shallow(parse_json(text, source), source)


def _shallow(document: Any, source: str) -> Any:
    """`document`, unless it is nested so deeply that the code which walks it could overflow its stack."""
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        holders = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        if not (level := [inner for holder in holders for inner in holder]):
            return document
    raise InputError(f"{source} is nested too deeply: over {MAX_DEPTH} levels. Check that it is the right file.")


def parse_json(text: str, source: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        merged = dict(pairs)
        if len(merged) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise InputError(
                f"{place(source, key, text)}: it gives {key!r} twice in one object. Keep the one you mean."
            )
        return merged

    try:
        try:
            return json.loads(text, object_pairs_hook=unique)
        except json.JSONDecodeError:
            return json.loads(_TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text)), object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 1]
        fix = "Use straight double quotes." if found and found in "'\u2018\u201c\u201d" else "Fix that spot."
        raise InputError(
            f"{source} is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. {fix}"
        ) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{source} is nested too deeply or holds an absurdly long number. Check the file.") from error


def parse_toml(text: str, source: str) -> dict[str, Any]:
    """Dates come back as text, so that the result is plain JSON."""
    text = re.sub(r"(?m)^[ \t]*```.*|[\u00a0\u200b\ufeff]", " ", text)
    try:
        try:
            document = tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            document = tomllib.loads(_TOML_LEFTOVERS.sub(_blank, text))
        return dict(json.loads(json.dumps(_shallow(document, source), default=str)))
    except tomllib.TOMLDecodeError as error:
        fix = "Text needs straight quotes around it, and a Windows path needs 'single' ones."
        raise InputError(f"{source} is not valid TOML: {error}. {fix}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{source} is nested too deeply or holds an absurdly long number. Check the file.") from error


def lines_setting(key: str, text: str) -> list[int]:
    """The numbers of the lines of JSON or TOML that give `key` a value."""
    sets = re.compile(rf"""(?:^|[{{,])\s*+["'\[]?{re.escape(key)}["']?\s*[=:\]]""")
    return [number for number, line in enumerate(text.split("\n"), 1) if sets.search(line)]


def place(source: object, key: str, text: str) -> str:
    """`source`, and where in it `key` is set, for a message."""
    lines = lines_setting(key, text)
    return f"{source}, line{'s' * (len(lines) > 1)} {listing(lines, 4)}" if lines else str(source)


def _blank(match: re.Match[str]) -> str:
    """Keep a string; turn anything else into spaces, so that errors still point at the right line and column."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])
