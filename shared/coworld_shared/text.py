"""The one reader for text as people save it: any common encoding; JSON or TOML, with stray commas or a fence."""

import ast
import json
import re
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from coworld_shared.errors import InputError
from coworld_shared.words import listing

MAX_TYPED_BYTES = 8 << 20
"""For a file that a person writes or names. What we store ourselves can be far larger."""
MAX_DEPTH = 64
SMALLEST_NUMBER = 1e-100
LARGEST_NUMBER = 1e20
"""In size. Any 64-bit seed fits, and no variance of such numbers overflows."""
LONGEST_LINE = 32 << 20
"""Of a log."""
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")

# An unclosed string or comment matches too. If it did not, each later opening would be searched to the end again.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|(?://|#|```)[^\n]*|/\*.*?(?:\*/|\Z)|[\u00a0\u200b\ufeff]", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_TOML_LEFTOVERS = re.compile(rf"({_STRING}|'[^'\n]*'?|#[^\n]*)|//[^\n]*|,(?=[ \t]*}})")


class AbsurdNumberError(InputError):
    """The text is well formed, but no setting could have this number."""


def decode(data: bytes) -> str:
    """A file that a person typed, with `\\n` line ends."""
    import chardet

    encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    return _plain_line_ends(data.decode(encoding or "utf-8", errors="replace"))


def decode_output(data: bytes) -> str:
    """What a program printed, with `\\n` line ends. PowerShell's `>` saves it as UTF-16."""
    return _plain_line_ends(data.decode(json.detect_encoding(data), errors="replace"))


def _plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a\0")


def unwrap_bytes_literal(log: bytes) -> bytes:
    """Logs sometimes arrive as Python's `b'...'`, all on one line."""
    if len(log) > LONGEST_LINE or not log.startswith((b"b'", b'b"')):
        return log
    try:
        content = ast.literal_eval(log.decode("ascii").strip())
    except (ValueError, SyntaxError, RecursionError):
        return log
    return content if isinstance(content, bytes) else log


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return _read_typed(stream, str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def read_standard_input() -> str:
    return _read_typed(sys.stdin.buffer, "Standard input")


def _read_typed(stream: BinaryIO, source: str) -> str:
    data = stream.read(MAX_TYPED_BYTES + 1)
    if len(data) > MAX_TYPED_BYTES:
        raise InputError(
            f"{source} is over {MAX_TYPED_BYTES >> 20} MB, too large to be the right file. Check the path."
        )
    return decode(data)


def read_json(path: Path) -> Any:
    """For a file that a program wrote, where a p-value or a weight may be as small as it likes."""
    return _shallow(parse_json(read_text(path), str(path)), str(path))


def typed_json(text: str, source: str) -> Any:
    """For what a person typed."""
    return _sane(_shallow(parse_json(text, source), source), source, text)


def is_absurd(number: float, smallest: float = SMALLEST_NUMBER, largest: float = LARGEST_NUMBER) -> bool:
    """True of NaN and of infinity too."""
    return number != 0 and not smallest <= abs(number) <= largest


def _sane(document: Any, source: str, text: str) -> Any:
    for key, number in _numbers(document, ""):
        if is_absurd(number):
            what = f"`{key}`" if key else "it"
            raise AbsurdNumberError(
                f"{place(source, key, text)}: {what} cannot be {number!s:.40}. "
                "Give a finite number of an ordinary size, or leave it out."
            )
    return document


def _numbers(value: Any, key: str) -> Iterator[tuple[str, float]]:
    """Each with the nearest key above it."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _numbers(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _numbers(inner, key)
    elif isinstance(value, int | float):
        yield key, value


def _shallow(document: Any, source: str) -> Any:
    """`document`, unless it is nested so deeply that the code which walks it could overflow its stack."""
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        in_objects = [inner for item in level if isinstance(item, dict) for inner in item.values()]
        in_lists = [inner for item in level if isinstance(item, list) for inner in item]
        level = in_objects + in_lists
        if not level:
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


def parse_saved_json(data: bytes, source: str) -> Any:
    """JSON that a program wrote, and that a person may since have edited."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return parse_json(decode(data), source)


def parse_toml(text: str, source: str) -> dict[str, Any]:
    """Dates come back as text, so that the result is plain JSON."""
    text = re.sub(r"(?m)^[ \t]*```.*|[\u00a0\u200b\ufeff]", " ", text)
    try:
        try:
            document = tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            document = tomllib.loads(_TOML_LEFTOVERS.sub(_blank, text))
        _sane(_shallow(document, source), source, text)
        return dict(json.loads(json.dumps(document, default=str)))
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
    if not lines:
        return str(source)
    noun = "line" if len(lines) == 1 else "lines"
    return f"{source}, {noun} {listing(lines, 4)}"


def _blank(match: re.Match[str]) -> str:
    """Keep a string; turn anything else into spaces, so that errors still point at the right line and column."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])
