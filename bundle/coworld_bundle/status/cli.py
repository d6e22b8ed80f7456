"""The `status` command."""

from dataclasses import replace
from pathlib import Path

import click

from coworld_shared.cli.command import Command, answer, page_path
from coworld_shared.cli.options import PATH, json_option, preferences_option, server_option
from coworld_shared.errors import InputError
from coworld_shared.files import write_file
from coworld_shared.preferences import Preferences
from coworld_shared.terminal import command_line, shown


@click.command(cls=Command)
@click.argument("words", nargs=-1, metavar="[WORD]... | note VERSION TEXT | best VERSION [WHY]")
@click.option("--league", metavar="NAME", help="Only this league; for `best`, the league that is meant.")
@click.option("-o", "--out", type=PATH, help="Also draw a page: the line of versions, and our standing over time.")
@server_option
@json_option
@preferences_option
def status(
    words: tuple[str, ...],
    league: str | None,
    out: Path | None,
    server: str | None,
    as_json: bool,
    preferences: Preferences,
) -> None:
    """Say what was tried, what it cost, which version is the best, and what to do next. It spends nothing.

    It reads the journal under coworld-lab/, which the other commands write and which is meant to be committed. With a
    login it adds our rank. With WORDs or a version, it searches the journal instead.

    \b
    Example:
      coworld-skills status
      coworld-skills status rookie:v2
      coworld-skills status note rookie:v2 "Hunts as soon as its kill is ready."
      coworld-skills status best rookie:v2 --league Crewrift
    """
    from coworld_bundle.status import wording
    from coworld_bundle.status.overview import matching, overview

    if words and words[0] in ("note", "best"):
        _add(words[0], words[1:], league, as_json, preferences)
        return
    found = overview(server, league, ask_the_platform=not words)
    if words:
        found = replace(found, entries=matching(found.entries, words))
    lines = wording.search_text(found.entries, words) if words else wording.text(found)
    document = wording.document(found)
    if out:
        from coworld_bundle.status.page import page as draw

        page = page_path(out, "status", "")
        write_file(page, draw(found, league, words))
        lines.insert(-1, f"Page: {shown(page)}")
        document["page"] = str(page.absolute())
    answer(lines, document, as_json)


def _add(verb: str, words: tuple[str, ...], league: str | None, as_json: bool, preferences: Preferences) -> None:
    from coworld_bundle.status.notes import add_note, call_best
    from coworld_bundle.status.taking_in import journal_of_today

    if not words:
        raise InputError(f"Name the version, as in: status {verb} rookie:v2")
    entries = journal_of_today().entries
    text = " ".join(words[1:])
    if verb == "note":
        entry = add_note(words[0], text, league, entries)
    else:
        entry = call_best(words[0], text, preferences.fill("league", league), entries)
    lines = [f"In the journal{f', for {entry.league}' if entry.league else ''}: {entry.question}"]
    lines.append(f"Next: commit coworld-lab/, and see {command_line('status')}")
    answer(lines, {"id": entry.id, "version": entry.versions[0], "league": entry.league}, as_json, preferences)
