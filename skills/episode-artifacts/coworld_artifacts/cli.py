"""The `fetch` and `inspect` commands."""

import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_artifacts.categories import CATEGORIES, LOGS
from coworld_artifacts.options import selection_options
from coworld_requests.options import deadline_option, interval_option
from coworld_shared.accounting import explain
from coworld_shared.command import FOLDER, PATH, Command, answer, command_line, json_option, server_option, shown
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir
from coworld_shared.progress import progress
from coworld_shared.words import count, listing, size

if TYPE_CHECKING:
    from coworld_artifacts.fetch import Fetched
    from coworld_artifacts.selection import Selection

_LEAVE_OUT = {
    "no_results": ("results",),
    "no_replay": ("replay",),
    "no_events": ("events",),
    "no_logs": LOGS,
    "no_artifacts": ("player_artifact",),
}


@click.command("fetch", cls=Command)
@click.argument("ids", nargs=-1, metavar="[ID_OR_LINK]...")
@selection_options
@click.option("-o", "--out", type=FOLDER, help="Default: a folder named for the selection under .coworld-skills/.")
@click.option("--include", multiple=True, type=click.Choice(CATEGORIES), help="Only these files. Default: all.")
@click.option("--no-results", is_flag=True, help="Leave out results.json.")
@click.option("--no-replay", is_flag=True, help="Leave out replays.")
@click.option("--no-events", is_flag=True, help="Leave out the game's event files.")
@click.option("--no-logs", is_flag=True, help="Leave out the game's logs and your seats' logs.")
@click.option("--no-artifacts", is_flag=True, help="Leave out your seats' artifact zips.")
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
    selection: "Selection",
    out: Path | None,
    include: tuple[str, ...],
    watch: bool,
    interval: float,
    deadline: float,
    max_attempts: int,
    workers: int,
    force: bool,
    server: str | None,
    as_json: bool,
    **leave_out: bool,
) -> None:
    """Download episodes, and say exactly what is missing.

    Selectors repeat and mix. Rerun to resume or repair; exit code 1 means that something is still missing.

    \b
    Example:
      coworld-skills fetch --xreq xreq_... --watch
      coworld-skills fetch --policy rookie:v2 -n 200 --no-logs
    """
    from coworld_artifacts.download import Options
    from coworld_artifacts.fetch import fetch as fetch_selection
    from coworld_requests.watch import Watch
    from coworld_shared.platform.client import Client

    selection = selection.including(ids)
    if not selection.names:
        raise InputError("Say what to fetch: --xreq, --ereq, --round, --division or --policy.")
    dropped = {category for flag, categories in _LEAVE_OUT.items() if leave_out[flag] for category in categories}
    options = Options(tuple(c for c in include or CATEGORIES if c not in dropped), workers, max_attempts, force)
    with Client.connect(server) as client, progress("Episodes fetched") as advance:
        folder = out or data_dir("episodes", selection.folder_name)
        watcher = Watch(client, interval, deadline) if watch else None
        fetched = fetch_selection(client, selection, folder, options, watch=watcher, advance=advance)
    lines, document = describe(fetched)
    if not fetched.reckoning.missing:
        lines.append(f"Next: {command_line('survey', folder)}")
    elif fetched.reckoning.finished < fetched.reckoning.requested and not watch:
        lines.append("Next: the same command with --watch, which waits for the rest.")
    else:
        lines.append("Next: the same command tries the missing files again. Analysis will say what it lacks.")
    answer(lines, document, as_json)
    sys.exit(1 if fetched.reckoning.missing else 0)


def describe(fetched: "Fetched") -> tuple[list[str], dict[str, Any]]:
    """The reckoning, as text and as JSON."""
    sums = fetched.reckoning
    lines = [
        f"{sums.requested:,} requested, {sums.finished:,} finished, {sums.fetched:,} fetched, {sums.missing:,} missing "
        f"({size(sums.transferred_bytes)} downloaded) in {shown(fetched.folder)}"
    ]
    if others := [f"{n:,} {status}" for status, n in sums.statuses.items() if status in ("failed", "cancelled")]:
        lines.append(f"Of those finished, {listing(others)}; their rows are saved, and analysis excludes them.")
    lines += [f"  {number:,} {error}: {explain(error)}" for error, number in sums.errors.items()]
    if sums.repaired:
        lines.append(f"{count(sums.repaired, 'file')} had been damaged or deleted, and had to be fetched again.")
    kinds = Counter((gap.category, gap.why) for gap in sums.gaps)
    for (category, why), number in kinds.most_common(10):
        first = next(gap.episode_id for gap in sums.gaps if (gap.category, gap.why) == (category, why))
        what = count(number, f"{category} file" if category else "episode")
        lines.append(f"Missing {what}: {why} ({first}{' and others; --json lists all' if number > 1 else ''})")
    if unsent := sums.requested - sum(sums.statuses.values()):
        lines.append(f"Missing {count(unsent, 'episode')}: not sent yet; `request create` must still be running.")
    document = {"folder": str(fetched.folder.absolute()), **asdict(sums), "missing": sums.missing}
    return lines + fetched.notes, document | {"notes": fetched.notes}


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
