"""The errors in one log: Python's tracebacks, Nim's, a BASIC program's failure, and exceptions logged as JSON."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from pathlib import PurePosixPath

from coworld_shared.blobs import Blob
from coworld_shared.episodes.logs import end_of, logs_in
from coworld_shared.errors import InputError

END_BYTES = 64 << 10
"""What stopped a seat is at the end of its log, so only this much need be read of every episode."""
_LONGEST_ERROR = 64 << 10
_HELD_WHOLE = 1 << 20
_LINES_KEPT = 6
_MOST_KINDS = 200
_TRACEBACK = "Traceback (most recent call last)"
_BASIC = "BASIC error:"
_NIM = ("Error: unhandled exception:", "SIGSEGV: Illegal storage access")
_NO_LOG = ("No logs collected for pod ", "Failed to collect Kubernetes logs ", "No player log was written by ")
_TRUNCATED = "[truncated by the runner at "
"""The platform writes these in place of a log, and at the end of one that it cut."""

_DRESSING = re.compile(r"\x1b\[[0-9;]*m|^\d{4}-\d\d-\d\dT[\d:.]+Z |^ +[|+] (?:Exception Group )?", re.MULTILINE)
_PYTHON = re.compile(r'(?P<body>(?:\n+ .*)+)\n+(?P<kind>[A-Za-z_][\w.<>]*)(?=:|"|$).*', re.MULTILINE)
_PYTHON_FRAME = re.compile(r'^ +File "(.*)", line \d+(?:, in (.+))?', re.MULTILINE)
_OUTERMOST = ("<module>", "_run_module_as_main", "")
_CHAINED = re.compile(r"\s*(?:During handling of the above exception|The above exception was the direct cause)")
_NIM_FRAME = re.compile(r"^(.*\.nim)\(\d+\) +(\S+)$", re.MULTILINE)
_NIM_FRAMES = re.compile(r"(?:\n.*\.nim\(\d+\) +\S+)+")
_EXCEPTION = re.compile(r"(?:[\w.]+\.)?([A-Z]\w*(?:Error|Exception|Defect)|Exception)(?=[:(]|$)")
_JSON_MARKS = ("rror", "xception", '"exc')
_SAYS_WHAT_IT_IS = ("event", "type", "kind", "level", "severity", "key")
_OF_AN_ERROR = re.compile(
    r"(?:^|[^a-z])(?:err|error|exc|exception|fatal|critical|crash)(?:$|[^a-z]|[A-Z])", re.IGNORECASE
)
_HANG_UP = re.compile(r"ConnectionClosed|WebSocket\w*Closed|ConnectionReset|BrokenPipe|(?i:socket (?:is )?closed)")


@dataclass(frozen=True)
class LoggedError:
    signature: str
    """Without line numbers or values, so that it is the same in every game and version."""
    lines: tuple[str, ...]
    """Up to its last. They may hold secrets."""
    is_fatal: bool = False
    """Its form shows that the program ended."""
    is_outermost: bool = False
    """It reached the top of the program, where it was fatal unless it was caught there."""
    is_last: bool = False
    """Nothing follows it in the log."""

    @property
    def is_a_hang_up(self) -> bool:
        """The game closed the connection, as it also does when it is over."""
        return bool(_HANG_UP.search(self.lines[-1]))


@dataclass(frozen=True)
class Reading:
    errors: tuple[LoggedError, ...] = ()
    """The last of each signature, in the log's order."""
    is_whole: bool = True


def read_log(blob: Blob, last_bytes: int | None = None) -> Reading | None:
    """None if the log cannot be read, or only says that there is none. An unchanged file is read once."""
    try:
        stat = blob.path.stat()
    except OSError:
        return None
    if blob.member or (last_bytes and stat.st_size <= last_bytes):
        last_bytes = None
    return _read(blob, last_bytes, stat.st_size, stat.st_mtime_ns, stat.st_ino)


def last_lines(blob: Blob) -> tuple[str, ...]:
    text = ""
    try:
        for block in _blocks(blob, end_of(blob, _LONGEST_ERROR)):
            text = f"{text}\n{block}"[-_LONGEST_ERROR:]
    except InputError:
        return ()
    return _ending(text)


@lru_cache(100_000)
def _read(blob: Blob, last_bytes: int | None, size: int, *version: int) -> Reading | None:
    errors: dict[str, LoggedError] = {}
    caught_at_the_top = set()
    text = ""
    try:
        end = end_of(blob, last_bytes or size + 1) if last_bytes or size <= _HELD_WHOLE else None
        is_whole = end is None or last_bytes is None
        for text, limit in _windows(_blocks(blob, end)):
            for error in _errors_in(text, limit):
                earlier = errors.pop(error.signature, None)
                if earlier and earlier.is_outermost:
                    caught_at_the_top.add(error.signature)
                errors[error.signature] = error
                if error.signature in caught_at_the_top:
                    errors[error.signature] = replace(error, is_outermost=False)
                if len(errors) > _MOST_KINDS:
                    del errors[next(iter(errors))]
                    is_whole = False
    except InputError:
        return None
    if text.lstrip()[:100].startswith(_NO_LOG):
        return None
    return Reading(tuple(errors.values()), is_whole and _TRUNCATED not in text[-100:])


def _blocks(blob: Blob, end: str | None) -> Iterable[str]:
    return chain.from_iterable(log.blocks for log in logs_in(blob)) if end is None else [end]


def _windows(blocks: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Overlapping stretches of the text. An error that starts before a stretch's limit also ends within it."""
    text = ""
    for block in blocks:
        if len(text) > 2 * _LONGEST_ERROR:
            limit = text.rfind("\n", 0, len(text) - _LONGEST_ERROR) + 1
            yield text, limit
            text = text[limit:]
        text = f"{text}\n{block}"
    yield text, len(text)


def _errors_in(text: str, limit: int) -> Iterator[LoggedError]:
    yield from _json_errors(text, limit)  # first, so that one never hides the traceback that ended the program
    marks = [(at, mark) for mark in (_TRACEBACK, _BASIC, *_NIM) for at in _places(mark, text, limit)]
    marks.sort()
    ends = [at for at, _ in marks[1:]]
    for (at, mark), following in zip(marks, [*ends, len(text)], strict=False):
        before = _DRESSING.sub("", text[max(0, at - 1000) : at])
        own = _DRESSING.sub("", text[at : min(following, at + _LONGEST_ERROR)])
        is_final = limit == following == len(text) <= at + _LONGEST_ERROR
        starts_a_line = before.endswith("\n")
        error = None
        if mark == _TRACEBACK:
            leads_to_a_nim_error = _NIM_FRAME.search(own) and text.startswith(_NIM, following)
            if not leads_to_a_nim_error:
                error = _traceback(own, starts_a_line=starts_a_line, is_final=is_final)
        elif starts_a_line:
            error = _fatal_line(mark, before, own.partition("\n")[0])
        if error:
            yield error


def _json_errors(text: str, limit: int) -> Iterator[LoggedError]:
    """The policy caught these, since it lived to log them. One with a traceback in it is read as a traceback."""
    starts = {text.rfind("\n", 0, at) + 1 for mark in _JSON_MARKS for at in _places(mark, text, limit)}
    for start in sorted(starts):
        end = text.find("\n", start, start + _LONGEST_ERROR)
        line = _DRESSING.sub("", text[start : end if end >= 0 else start + _LONGEST_ERROR]).strip()
        if not line.startswith("{") or _TRACEBACK in line:
            continue
        try:
            kind = _exception_in(json.loads(line))
        except (ValueError, RecursionError):
            continue
        if kind:
            yield LoggedError(f"{kind}, logged as JSON", (line,))


def _exception_in(record: dict[str, object]) -> str | None:
    """Its class, if the record says that it is of an error. A game's refusal of a move names no class."""
    tags = [str(record[key]) for key in _SAYS_WHAT_IT_IS if key in record]
    is_tagged = any(map(_OF_AN_ERROR.search, tags))
    for key, value in record.items():
        if is_tagged or _OF_AN_ERROR.search(key):
            texts = value.values() if isinstance(value, dict) else [value]
            named = next(filter(None, (_EXCEPTION.match(each) for each in texts if isinstance(each, str))), None)
            if named:
                return named[1]
    has_one = any(tag.casefold() == "exception" for tag in tags) or isinstance(record.get("exception"), str)
    return "An exception" if has_one and record.get("exception") != "" else None


def _places(mark: str, text: str, limit: int) -> Iterator[int]:
    at = text.find(mark)
    while 0 <= at < limit:
        yield at
        at = text.find(mark, at + 1)


def _traceback(text: str, *, starts_a_line: bool, is_final: bool) -> LoggedError | None:
    rest = text.removeprefix(_TRACEBACK).removeprefix(":")
    if rest.startswith("\\n"):  # a logger put it in a JSON string
        rest = rest.partition("\n")[0].replace("\\n", "\n").replace('\\"', '"')
    nim = _NIM_FRAMES.match(rest)
    if nim:
        return LoggedError(f"A stack trace{_where(_NIM_FRAME.findall(nim[0]))}", _ending(nim[0]))
    python = _PYTHON.match(rest)
    frames = _PYTHON_FRAME.findall(python["body"]) if python else []
    if not python or not frames or _CHAINED.match(rest, python.end()):
        return None
    return LoggedError(
        python["kind"] + _where(frames),
        _ending(python[0]),
        is_outermost=starts_a_line and frames[0][1] in _OUTERMOST,
        is_last=is_final and not rest[python.end() :].strip(),
    )


def _fatal_line(mark: str, before: str, line: str) -> LoggedError:
    lines = _ending(before.partition("\n")[2] + line)
    kind = re.search(r"\[(\w+)\]$", line.rstrip())
    if mark == _BASIC:
        signature = re.sub(r"\b\d+\b", "N", line.strip())
    else:
        frames = _NIM_FRAME.findall(before.rstrip().rpartition("\n\n")[2])
        own = [frame for frame in frames if "/lib/" not in frame[0] and frame[1] != "sysFatal"]
        signature = (kind[1] if kind else mark.partition(":")[0]) + _where(own or frames)
    return LoggedError(signature, lines, is_fatal=True)


def _where(frames: list[tuple[str, str]]) -> str:
    if not frames:
        return ""
    file, function = frames[-1]
    name = PurePosixPath(file.replace("\\", "/")).name
    return f" in {function} ({name})" if function else f" in {name}"


def _ending(text: str) -> tuple[str, ...]:
    """Lines that only underline another are left out."""
    lines = [line.rstrip() for line in text.rstrip().split("\n")[-3 * _LINES_KEPT :] if line.strip(" ~^\t")]
    return tuple(lines[-_LINES_KEPT:])
