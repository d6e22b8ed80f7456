"""The overview as one screen of text, and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from textwrap import shorten
from typing import Any

import msgspec

from coworld_bundle.status.next_step import next_step
from coworld_bundle.status.overview import Overview, Spent
from coworld_bundle.status.standing import Look, Standing
from coworld_shared.best import Best
from coworld_shared.journal import Entry
from coworld_shared.terminal import command_line
from coworld_shared.words import count, listing

_AT_LENGTH = 600
_WIDEST = 240
_MOST = {"leagues": 4, "unfinished": 3, "recent": 6, "refuted": 3, "warnings": 3, "found": 20}


def text(found: Overview) -> list[str]:
    lines = [*_cut(found.warnings, "warnings", "Warning: "), *_best(found)]
    for job in found.unfinished[: _MOST["unfinished"]]:
        lines.append(f"Unfinished: {_short(job.question)} {job.credits:g} credits so far; {job.state}.")
        lines += [
            f"  {name}: {command}" for name, command in (("Resume", job.resume), ("Cancel", job.cancel)) if command
        ]
    if found.unfinished[_MOST["unfinished"] :]:
        lines.append(f"... and {len(found.unfinished) - _MOST['unfinished']} more unfinished; --json has all.")
    done = [entry for entry in reversed(found.entries) if entry.finished]
    refuted = [entry for entry in done if entry.verdict == "refuted"]
    learned = [entry for entry in done if entry.verdict != "refuted" and entry.kind != "request"]
    for title, entries, part in (("Recent:", learned, "recent"), ("Refuted:", refuted, "refuted")):
        if entries:
            lines += [title, *_cut([line(entry) for entry in entries[: _MOST[part]]], part, "  ", len(entries))]
    lines += [spent(found.entries)] if found.entries else []
    for standing in found.standings:
        lines += [place(standing), *(f"  {change}" for change in standing.changes)]
        if standing.quiet_since:
            lines.append(f"  {quiet(standing)}")
    if found.unchecked:
        lines.append(f"Not checked: rank, submissions, the game's version and the leaders. {found.unchecked}.")
    return [*lines, f"Next: {next_step(found)}"]


def _best(found: Overview) -> Iterator[str]:
    for league, best in list(found.best.items())[-_MOST["leagues"] :]:
        yield _short(f"Best in {league}: {best.version}, {best.basis}. {evidence(best)}")
        notes = [
            each for each in found.entries if each.kind == "note" and not each.winner and best.version in each.versions
        ]
        yield from (f"  {_short(note.question)}" for note in notes[-1:])
    if found.best:
        return
    if not found.entries:
        yield "The journal is empty: nothing has been tried here yet."
    why = " A rehearsal never makes one." * any(entry.rehearsal for entry in found.entries)
    yield f"No version is known to be the best.{why} If the human knows: {command_line('status', 'best', 'NAME:vN')}"


def evidence(best: Best) -> str:
    """The figures of the version that won or regressed."""
    entry = best.entry
    tested = best.version if entry.winner == best.version else next(iter(entry.losers), None)
    estimate = next((result.estimate for result in entry.results if result.version == tested), "")
    names_its_metric = entry.kind == "experiment"
    return estimate if names_its_metric or not estimate else f"{entry.metric} {estimate}"


def line(entry: Entry, *, at_length: bool = False) -> str:
    cost = f" {count(entry.games, 'game')}, {entry.credits:g} credits." if entry.credits else ""
    words = str(entry)
    if entry.results[1:]:
        fates = listing(f"{result.version} {result.verdict}" for result in entry.results)
        first = entry.results[0]
        words = f"{replace(entry, verdict=None, results=[])} {fates}. {first.version}: {first.estimate}"
    setup = f" ({entry.setup})" if entry.setup else ""
    finding = f" Finding: {_short(entry.finding, _AT_LENGTH if at_length else 100)}" if entry.finding else ""
    return f"{_short(words, _AT_LENGTH if at_length else _WIDEST)}{setup}{cost}{finding}"


def _short(words: str, width: int = _WIDEST) -> str:
    return shorten(words[: 4 * width], width, placeholder=" ...")


def _cut(lines: Sequence[str], part: str, prefix: str, total: int | None = None) -> list[str]:
    shown = [prefix + each for each in lines[: _MOST[part]]]
    rest = (total or len(lines)) - len(shown)
    return [*shown, f"{prefix}... and {rest:,} more; `status WORD` searches, and --json has all."] if rest else shown


def spent(entries: Sequence[Entry]) -> str:
    total = Spent.of(entries)
    words = f"Credits spent: {total.credits:,g}, of which {total.last_week:,g} in the last week."
    if total.rehearsal:
        words += f" Rehearsals took {total.rehearsal:,g} pretend ones."
    unbilled = sum(entry.estimated_episodes for entry in entries)
    return f"{words} That counts {count(unbilled, 'episode')} at an estimate." if unbilled else words


def place(standing: Standing) -> str:
    now = standing.now
    words = f"{standing.league} now: not ranked."
    if now:
        movement = _movement(now, standing.earlier)
        words = f"{standing.league} now: rank {now.rank} of {now.of}, rating {now.rating:,g}{movement}."
    states = listing(f"{version} is {state}" for version, state in standing.versions.items())
    return f"{words} {states}." if standing.versions else f"{words} No version is submitted."


def quiet(standing: Standing) -> str:
    """Of a league that has a `quiet_since`."""
    return f"It has made no rounds since {standing.quiet_since:%Y-%m-%d}, so no rank or submission moves."


def _movement(now: Look, earlier: Sequence[Look]) -> str:
    """Since the last look that differed, and since the first."""
    others = [look for look in earlier if (look.rank, look.rating) != (now.rank, now.rating)]
    if not others:
        return f"; unchanged since {earlier[0].at:%Y-%m-%d}" if earlier else ""
    then = {look.at.date(): look for look in (others[0], others[-1])}.values()
    return "; was " + " and ".join(f"rank {look.rank} at {look.rating:,g} on {look.at:%Y-%m-%d}" for look in then)


def search_text(entries: Sequence[Entry], words: Sequence[str]) -> list[str]:
    if not entries:
        return [f"Nothing in the journal has {listing(words)}.", f"Next: {command_line('status')}"]
    lines = [
        line(entry, at_length=True) + " Unfinished." * (not entry.finished) for entry in entries[::-1][: _MOST["found"]]
    ]
    head = f"{count(len(entries), 'entry', 'entries')} with {listing(words)}, the newest first:"
    return [head, *_cut(lines, "found", "  ", len(entries)), spent(entries)]


def document(found: Overview) -> dict[str, Any]:
    return {
        "best": {league: best.version for league, best in found.best.items()},
        "evidence": {league: best.entry.id for league, best in found.best.items()},
        "entries": msgspec.to_builtins(found.entries[::-1]),
        "unfinished": list(map(asdict, found.unfinished)),
        "spent": asdict(found.spent),
        "standings": msgspec.to_builtins(found.standings),
        "unchecked": found.unchecked,
        "warnings": found.warnings,
        "next": next_step(found),
    }
