"""`play`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from coworld_ab.cli.options import LocalFlags, local_options
from coworld_requests.brief import Brief
from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import FOLDER, brief_options, gathered, json_option, server_option
from coworld_shared.errors import InputError
from coworld_shared.files import project_root
from coworld_shared.progress import progress
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import count, listing

if TYPE_CHECKING:
    from coworld_ab.local.playing import Played

_USUAL_GAMES = 12


@click.command(cls=Command)
@click.argument("player", required=False)
@click.option("-n", "--num", "games", type=click.IntRange(1, 1_000_000), help=f"Games. Default: {_USUAL_GAMES}.")
@click.option("-o", "--out", type=FOLDER, help="The games' folder, which a rerun fills up. Default: a new one.")
@click.option("--keep", type=click.IntRange(min=0), help="Games that keep their replay and logs. Default: 100.")
@click.option("--init", is_flag=True, help="Draft a play.toml from the downloaded manifest, or the one given.")
@local_options
@gathered("brief", Brief, *brief_options("league", "variant", "role", "seating", "seats", "opponents", "overrides"))
@server_option
@json_option
def play(
    player: str | None,
    games: int | None,
    out: Path | None,
    keep: int | None,
    init: bool,
    local: LocalFlags,
    brief: Brief,
    server: str | None,
    as_json: bool,
) -> None:
    """Play a player of play.toml against its rivals, on this machine. It is free, and needs no login.

    Local games catch breakage and screen ideas. They say nothing about the league. Exit code 1 means that the first
    games all failed.

    \b
    Example:
      coworld-skills play --init
      coworld-skills play painter -n 60
    """
    from coworld_ab.local.playing import Stage, default_folder, play_games
    from coworld_ab.local.seating import league_named, seat_locally
    from coworld_ab.local.source import KEPT

    if init:
        if games or out or keep or brief != Brief():
            raise InputError("--init only drafts the file. Give it alone, or with a manifest or --play FILE.")
        _draft(local.play, player, as_json)
        return
    file = local.load()
    if player is None:
        raise InputError(f"Name the player, as in `play PLAYER -n 12`. {shown(file.path)} has {listing(file.players)}.")
    label = file.label(player)
    file = replace(file, rivals=tuple(rival for rival in file.rivals if rival != label))
    seated = seat_locally(file, brief, league_named(brief.league, server))
    stage = Stage(file, seated, [label], local.on_workers(), local.seed)
    folder = out or default_folder(label)
    with progress("Games played") as advance:
        played = play_games(stage, games or _USUAL_GAMES, folder, KEPT if keep is None else keep, advance)
    concerns = [asdict(concern) for concern in played.concerns]
    answer(_text(played, stage.lines()), played.to_json() | {"seating": stage.lines(), "concerns": concerns}, as_json)


def _text(played: "Played", setup: list[str]) -> list[str]:
    from coworld_survey.errors import errors_in

    episodes = played.episodes
    results = played.results
    did = f"scored {played.mean_score or 0:,.2f} on average"
    if results:
        did = f"won {results['win']:,}, drew {results['draw']:,}, lost {results['loss']:,} and {did}"
    lines = [f"A local screen: in {count(len(episodes.usable), 'game')}, {played.player} {did}."]
    if not played.new_games:
        lines.append("Nothing new was played: the folder had these games already, and we see no change since.")
    lines += [f"Episodes: {episodes.accounting}", *played.failures()]
    lines += errors_in(episodes.episodes[: played.keep], played.player).text()
    lines += [*setup, f"The seed was {played.seed}; --seed repeats these games."]
    if len(episodes.episodes) > played.keep:
        lines.append(f"The first {played.keep:,} games, and any that failed, keep their replays and logs (--keep).")
    lines += [f"Caution: {concern.text}" for concern in played.concerns]
    lines.append(f"Games: {shown(played.folder)}")
    return [*lines, f"Next: {command_line('survey', played.folder, '--highlight', played.player)}"]


def _draft(typed: Path | None, manifest: str | None, as_json: bool) -> None:
    from coworld_ab.local.drafting import OURS, draft
    from coworld_ab.local.play_file import PLAY_FILE

    path = typed or project_root() / PLAY_FILE
    rivals = draft(path, Path(manifest) if manifest else None)
    against = f"Its rivals are the game's starters: {listing(rivals)}." if rivals else "Add rivals, or it plays itself."
    lines = [f"Wrote {shown(path)}. Fill in the player `{OURS}`. {against}"]
    lines.append(f"Next: {command_line('play', OURS, '-n', 1, *(['--play', typed] if typed else []))}")
    answer(lines, {"file": str(path.absolute()), "rivals": rivals}, as_json)
