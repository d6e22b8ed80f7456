"""The `game` command."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import PATH, json_option, server_option
from coworld_shared.errors import InputError
from coworld_shared.terminal import command_line, shown, table
from coworld_shared.words import listing

if TYPE_CHECKING:
    from coworld_bundle.understanding import Understanding


@click.command(cls=Command)
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@click.option("--league", metavar="ID|NAME", help="Go by this league's manifest and ladder, in place of episodes.")
@click.option("--init", is_flag=True, help="Write it as coworld-lab/games/NAME/game.toml, for you to correct.")
@server_option
@json_option
def game(paths: tuple[Path, ...], league: str | None, init: bool, server: str | None, as_json: bool) -> None:
    """Show how a game is understood: its sides, winner, failures and metrics, and where each fact came from.

    \b
    Example:
      coworld-skills game episodes/
      coworld-skills game --league Crewrift --init
    """
    from coworld_bundle import understanding

    if bool(paths) == bool(league):
        raise InputError("Give either a folder of the game's episodes, or --league NAME.")
    seating = []
    if league:
        from coworld_requests.lookup import find_arena
        from coworld_shared.platform.client import Client

        with Client.connect(server) as client:
            arena = find_arena(client, league=league)
        found = understanding.of_league(arena)
        is_off = arena.league is not None and arena.league.ladder_is_off
        without = "its ladder is switched off" if is_off else "it publishes no ladder"
        seating = [f"The league: {arena.ladder or without}."]
    else:
        from coworld_shared.episodes.reader import read_episodes

        found = understanding.of_episodes(read_episodes(*paths))
    again = command_line("game", *(paths or ["--league", league]), server=server)
    file = found.description
    then = f"Next, if any of that is wrong: {f'edit {shown(file)}' if file else f'{again} --init'}"
    if found.concerns:
        then = f"Next: answer each question from the game's own rules and source, and look again with {again}"
    if init:
        file = understanding.write_description(found)
        then = f"Wrote {shown(file)}. Next: correct it, commit it, and look again with {again}"
    document = asdict(found) | {"description": file and str(file), "league": seating[0] if seating else None}
    answer([f"Game: {found.game}", *seating, *_text(found), "", then], document, as_json)


def _text(found: "Understanding") -> Iterator[str]:
    from coworld_shared.episodes.assumptions import in_words
    from coworld_shared.games.rules import NONE

    if found.episodes:
        yield f"Episodes: {found.episodes}"
    if found.results:
        yield f"Their seats: {listing(f'{number:,} {result}' for result, number in found.results.items())}."
    rows = [[in_words(fact.key, fact.rule), fact.source] for fact in found.facts]
    if found.is_coded:
        rows.append(["roles, teams, the winner and failures, unless stated here", "the built-in game's code"])
    if any(fact.key == "winner" and fact.rule == NONE for fact in found.facts):
        score = next(metric for metric in found.metrics if metric.name == "score")
        rows.append([f"a {score.better} score is better", "[metrics.score] in a game.toml; by default, higher"])
    rows.append([f"an A/B is decided by {found.target}", found.target_source])
    yield from ["", *table(["understood", "from"], rows), ""]
    yield from table(["metric", "better", "meaning"], ([m.name, m.better, m.meaning[:100]] for m in found.metrics))
    read = [[field.name, listing(field.read_as)] for field in found.fields if field.read_as]
    if read:
        yield from ["", *table(["field of the results", "read as"], read)]
    unread = [field.name for field in found.fields if not field.read_as]
    if unread:
        yield f"Not read: {listing(unread, 60)}."
    for concern in found.concerns:
        yield from ["", f"Question: {concern.text}"]
