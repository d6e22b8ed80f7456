"""Small pieces of plain English shared by messages and pages."""

import difflib
from collections.abc import Iterable


def count(number: int, noun: str, plural: str | None = None) -> str:
    plural = plural or f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def listing(items: Iterable[object], limit: int = 12) -> str:
    """`a, b and c`, cut with a count of the rest."""
    names = [str(item) for item in items]
    if len(names) > limit:
        names = [*names[:limit], f"{len(names) - limit} more"]
    all_but_last = ", ".join(names[:-1])
    return " and ".join(filter(None, [all_but_last, *names[-1:]])) or "none"


def plain(name: str) -> str:
    """`Cogs vs Clips` and `cogs_vs_clips` are one name."""
    return "".join(filter(str.isalnum, name.casefold()))


def suggestion(typed: str, known: Iterable[str]) -> str:
    """` Did you mean x?`, or nothing when no name is close."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(typed.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]}?" if close else ""


def size(number: float) -> str:
    if number >= 1e9:
        return f"{number / 1e9:.1f} GB"
    if number >= 1e6:
        return f"{number / 1e6:.1f} MB"
    return f"{number / 1e3:.1f} KB"
