"""The `fetch` and `inspect` commands."""

import sys
from pathlib import Path

import click

from coworld_artifacts.categories import CATEGORIES, LOGS, UNLISTED
from coworld_artifacts.selection import Selection
from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import (
    FOLDER,
    PATH,
    SELECTION_OPTIONS,
    deadline_option,
    gathered,
    interval_option,
    json_option,
    server_option,
)
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir
from coworld_shared.progress import progress
from coworld_shared.terminal import command_line


def _categories(
    include: tuple[str, ...], no_results: bool, no_replay: bool, no_events: bool, no_logs: bool, no_artifacts: bool
) -> tuple[str, ...]:
    left_out = {"results": no_results, "replay": no_replay, "events": no_events, "player_artifact": no_artifacts}
    left_out |= dict.fromkeys((*LOGS, *UNLISTED), no_logs)
    return tuple(category for category in include or CATEGORIES if not left_out.get(category))


@click.command("fetch", cls=Command)
@click.argument("ids", nargs=-1, metavar="[ID_OR_LINK]...")
@gathered("selection", Selection.from_flags, *SELECTION_OPTIONS)
@click.option("-o", "--out", type=FOLDER, help="Default: a folder named for the selection under .coworld-skills/.")
@gathered(
    "categories",
    _categories,
    click.option("--include", multiple=True, type=click.Choice(CATEGORIES), help="Only these files. Default: all."),
    click.option("--no-results", is_flag=True, help="Leave out results.json."),
    click.option("--no-replay", is_flag=True, help="Leave out replays."),
    click.option("--no-events", is_flag=True, help="Leave out the game's event files."),
    click.option("--no-logs", is_flag=True, help="Leave out all logs, annotations and player status."),
    click.option("--no-artifacts", is_flag=True, help="Leave out your seats' artifact zips."),
)
@click.option("--watch", is_flag=True, help="Keep downloading as episodes finish, until all are in.")
@interval_option
@deadline_option
@click.option("--max-attempts", type=click.IntRange(1, 10), default=4, show_default=True, help="Tries for each file.")
@click.option("--workers", type=click.IntRange(1, 64), default=32, show_default=True, help="Transfers at once.")
@click.option("--force", is_flag=True, help="Download again what is already there.")
@server_option
@json_option
def fetch(
    ids: tuple[str, ...],
    selection: Selection,
    out: Path | None,
    categories: tuple[str, ...],
    watch: bool,
    interval: float,
    deadline: float,
    max_attempts: int,
    workers: int,
    force: bool,
    server: str | None,
    as_json: bool,
) -> None:
    """Download episodes, and say exactly what is missing.

    Selectors repeat and mix. Rerun to resume or repair; exit code 1 means that something is still missing.

    \b
    Example:
      coworld-skills fetch --xreq xreq_... --watch
      coworld-skills fetch --policy rookie:v2 -n 200 --no-logs
    """
    from coworld_artifacts import wording
    from coworld_artifacts.download import Options
    from coworld_artifacts.fetch import fetch as fetch_selection
    from coworld_requests.watch import Watch
    from coworld_shared.platform.client import Client

    selection = selection.including(ids)
    if not selection.names:
        raise InputError("Say what to fetch: --xreq, --ereq, --round, --division or --policy.")
    options = Options(categories, workers, max_attempts, force)
    with Client.connect(server) as client, progress("Episodes fetched") as advance:
        folder = out or data_dir("episodes", selection.folder_name)
        watcher = Watch(client, interval, deadline) if watch else None
        fetched = fetch_selection(client, selection, folder, options, watch=watcher, advance=advance)
    lines = wording.text(fetched)
    if not fetched.totals.missing:
        lines.append(f"Next: {command_line('survey', folder)}")
    elif fetched.totals.finished < fetched.totals.requested and not watch:
        lines.append("Next: the same command with --watch, which waits for the rest.")
    else:
        lines.append("Next: the same command tries the missing files again. Analysis will say what it lacks.")
    answer(lines, wording.document(fetched), as_json)
    sys.exit(1 if fetched.totals.missing else 0)


@click.command(cls=Command)
@click.argument("file", type=PATH)
@click.option(
    "--limit", type=click.IntRange(min=0), default=200, show_default=True, help="Rows of each list; 0 for all."
)
@json_option
def inspect(file: Path, limit: int, as_json: bool) -> None:
    """Say what a replay is, and print what can be read without simulating it.

    FILE is a replay, a Cogs vs Clips evaluation summary, or one episode's folder or zip. --json is never cut.

    \b
    Example:
      coworld-skills inspect episodes/ereq_.../replay.replay
    """
    from coworld_artifacts.inspection import as_text, inspect_file

    facts = inspect_file(file)
    answer(as_text(facts, limit or None), facts, as_json)
