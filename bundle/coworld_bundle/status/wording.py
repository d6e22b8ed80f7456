"""The overview as one screen of text, as JSON, and as a page."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from textwrap import shorten
from typing import Any

import msgspec

from coworld_bundle.status.overview import Overview, Spent
from coworld_bundle.status.standing import Look, Standing, looks
from coworld_shared.best import basis, submit_command
from coworld_shared.journal import Entry
from coworld_shared.terminal import command_line
from coworld_shared.words import count, listing

_AT_LENGTH = 600
_WIDEST = 240
_MOST = {"leagues": 4, "unfinished": 3, "recent": 6, "refuted": 3, "warnings": 3, "found": 20, "steps": 60}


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
    if found.unchecked:
        lines.append(f"Not checked: rank, submissions, the game's version and the leaders. {found.unchecked}.")
    return [*lines, f"Next: {next_step(found)}"]


def _best(found: Overview) -> Iterator[str]:
    for league, entry in list(found.best.items())[-_MOST["leagues"] :]:
        evidence = f" {entry.metric} {entry.results[0].estimate}" if entry.results else ""
        yield _short(f"Best in {league}: {entry.winner}, {basis(entry)}.{evidence}")
        notes = [
            each for each in found.entries if each.kind == "note" and not each.winner and entry.winner in each.versions
        ]
        yield from (f"  {_short(note.question)}" for note in notes[-1:])
    if found.best:
        return
    if not found.entries:
        yield "The journal is empty: nothing has been tried here yet."
    why = " A rehearsal never makes one." * any(entry.rehearsal for entry in found.entries)
    yield f"No version is known to be the best.{why} If the human knows: {command_line('status', 'best', 'NAME:vN')}"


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


def _movement(now: Look, earlier: Sequence[Look]) -> str:
    """Since the last look that differed, and since the first."""
    others = [look for look in earlier if (look.rank, look.rating) != (now.rank, now.rating)]
    if not others:
        return f"; unchanged since {earlier[0].at:%Y-%m-%d}" if earlier else ""
    then = {look.at.date(): look for look in (others[0], others[-1])}.values()
    return "; was " + " and ".join(f"rank {look.rank} at {look.rating:,g} on {look.at:%Y-%m-%d}" for look in then)


def next_step(found: Overview) -> str:
    if found.unfinished and found.unfinished[0].resume:
        return f"if the human agrees, finish what is unfinished: {found.unfinished[0].resume}"
    for league, entry in reversed(found.best.items()):
        standing = next((each for each in found.standings if each.league == league), None)
        if standing and standing.changes:
            return f"the league has changed, so survey it again: {_fetch_command(entry)}"
        if entry.kind != "note" and not (standing and entry.winner in standing.versions):
            command = submit_command(str(entry.winner), entry.league_id, entry.server)
            unless = "" if standing else ", unless that is done"
            return f"ask the human whether to submit {entry.winner}{unless}. Only they run: {command}"
    if found.best:
        return f"find the next weakness, in free league games: {_fetch_command(list(found.best.values())[-1])}"
    in_a_league = (entry for entry in found.entries if entry.baseline and entry.league)
    gains = [entry for entry in in_a_league if entry.verdict in ("improved", "confirmed")]
    if gains:
        entry = gains[-1]
        pair = ["--baseline", entry.baseline, "--candidate", entry.results[0].version, "--league", entry.league]
        where = "on the real platform" if entry.rehearsal else "in the league's own games"
        return f"test the latest gain {where}: {command_line('ab', 'run', *pair, *entry.terms, '--dry-run')}"
    return f"see which leagues and versions there are: {command_line('request', 'resolve')}"


def _fetch_command(entry: Entry) -> str:
    return command_line("fetch", "--policy", entry.winner, "--since", "3d", server=entry.server)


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
        "best": {league: entry.winner for league, entry in found.best.items()},
        "evidence": {league: entry.id for league, entry in found.best.items()},
        "entries": msgspec.to_builtins(found.entries[::-1]),
        "unfinished": list(map(asdict, found.unfinished)),
        "spent": asdict(found.spent),
        "standings": msgspec.to_builtins(found.standings),
        "unchecked": found.unchecked,
        "warnings": found.warnings,
        "next": next_step(found),
    }


def page(found: Overview) -> str:
    from coworld_shared.pages import render

    history: dict[str, list[Look]] = {}
    for look in looks():
        history.setdefault(f"{look.league}{' on ' + look.server if look.server else ''}", []).append(look)
    steps = [entry for entry in found.entries if entry.baseline and entry.results]
    notes = {
        entry.versions[0]: entry.question
        for entry in found.entries
        if entry.kind == "note" and not entry.winner and entry.versions
    }
    return render(
        Path(__file__).with_name("status.html.j2"),
        found=found,
        steps=steps[-_MOST["steps"] :],
        earlier_steps=max(0, len(steps) - _MOST["steps"]),
        others=[entry for entry in found.entries if not (entry.baseline and entry.results) and entry.kind != "request"][
            ::-1
        ][: _MOST["found"]],
        notes=notes,
        history=history,
        basis=basis,
        place=place,
        next_step=next_step(found),
    )
