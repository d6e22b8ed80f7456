"""The `build` and `stream` commands."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from coworld_artifacts.selection import Selection
from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import (
    FOLDER,
    PATH,
    SELECTION_OPTIONS,
    deadline_option,
    expander_option,
    gathered,
    interval_option,
    json_option,
    preferences_option,
    server_option,
)
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir
from coworld_shared.preferences import Preferences
from coworld_shared.progress import progress
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import count

if TYPE_CHECKING:
    from coworld_artifacts.fetch import Fetched
    from coworld_warehouse.build import Built
    from coworld_warehouse.building.settings import Settings


def _settings(snapshot_every: int, events_only: bool, timeout: float, memory: int) -> "Settings":
    from coworld_warehouse.building.settings import Settings

    return Settings(cadence=0 if events_only else snapshot_every, timeout=timeout, memory_mb=memory)


_out_option = click.option("-o", "--out", type=FOLDER, help="The warehouse. Default: one under .coworld-skills/.")
_settings_options = gathered(
    "settings",
    _settings,
    click.option(
        "--snapshot-every", type=click.IntRange(min=0), default=1, show_default=True, help="Ticks between snapshots."
    ),
    click.option("--events-only", is_flag=True, help="No snapshots: far faster, but no positions or visibility."),
    click.option(
        "--timeout", type=click.FloatRange(0.1, 86400), default=120, show_default=True, help="Seconds per replay."
    ),
    click.option(
        "--memory", type=click.IntRange(min=16), default=4096, show_default=True, help="MB for each expander."
    ),
)
_workers_option = click.option(
    "--workers", type=click.IntRange(1, 256), help="Processes. Default: one a core, up to 8."
)
_scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Build on this Dask cluster, which must share our storage."
)


@click.command(cls=Command)
@click.argument("paths", nargs=-1, type=PATH, metavar="[DIR]...")
@click.option("--episodes", multiple=True, type=PATH, metavar="DIR", help="A folder of episodes; the same as DIR.")
@gathered("selection", Selection.from_flags, *SELECTION_OPTIONS)
@_out_option
@expander_option
@_settings_options
@_workers_option
@_scheduler_option
@server_option
@json_option
@preferences_option
@click.option("--force", is_flag=True, help="Build everything again.")
def build(
    paths: tuple[Path, ...],
    episodes: tuple[Path, ...],
    selection: Selection,
    force: bool,
    out: Path | None,
    expanders: tuple[str, ...],
    settings: "Settings",
    workers: int | None,
    scheduler: str | None,
    server: str | None,
    as_json: bool,
    preferences: Preferences,
) -> None:
    """Fold episodes into a DuckDB/Parquet warehouse, from folders or straight from the platform.

    Only what is new or changed is built, so rerun it freely, also after a kill.

    \b
    Example:
      coworld-skills build episodes/
      coworld-skills build --policy rookie:v2 -n 200 --expand-replay tools/expand_replay
    """
    from coworld_shared.episodes.reader import read_episodes
    from coworld_warehouse.build import build as build_warehouse
    from coworld_warehouse.build import default_folder
    from coworld_warehouse.building.workers import Workers

    settings = settings.with_expanders(preferences.expanders(expanders))
    sources = [*paths, *episodes]
    fetched = None
    if not (sources or selection.names):
        raise InputError("Say what to build from: --episodes DIR, or --xreq, --round, --episode or --policy.")
    if selection.names:
        from coworld_artifacts.fetch import fetch
        from coworld_shared.platform.client import Client

        with Client.connect(server) as client, progress("Episodes fetched") as advance:
            fetched = fetch(client, selection, data_dir("episodes", selection.folder_name), advance=advance)
        sources.append(fetched.folder)
    found = read_episodes(*sources).within(selection.period)
    out = out or default_folder(sources)
    with progress("Episodes built") as advance:
        built = build_warehouse(found, out, settings, workers=Workers(workers, scheduler), force=force, advance=advance)
    if found.left_out:
        built = replace(built, warnings=[*built.warnings, found.left_out])
    _report(built, fetched, as_json, preferences)


@click.command(cls=Command)
@click.option("--xreq", multiple=True, required=True, metavar="ID", help="A request, a batch handle, or its link.")
@click.option("--batch-n", type=click.IntRange(min=1), default=10, show_default=True, help="Build when this many wait,")
@click.option("--batch-secs", type=click.FloatRange(min=0), default=120, show_default=True, help="or after this long.")
@interval_option
@deadline_option
@_out_option
@expander_option
@_settings_options
@_workers_option
@_scheduler_option
@server_option
@json_option
@preferences_option
def stream(
    xreq: tuple[str, ...],
    batch_n: int,
    batch_secs: float,
    interval: float,
    deadline: float,
    out: Path | None,
    expanders: tuple[str, ...],
    settings: "Settings",
    workers: int | None,
    scheduler: str | None,
    server: str | None,
    as_json: bool,
    preferences: Preferences,
) -> None:
    """Watch requests, and build the warehouse in batches while they run.

    The warehouse can be queried all the while. Rerun to resume.

    \b
    Example:
      coworld-skills stream --xreq batch_... --expand-replay tools/expand_replay
    """
    from coworld_artifacts.fetch import fetch
    from coworld_requests.watch import Watch
    from coworld_shared.platform.client import Client
    from coworld_warehouse.build import default_folder
    from coworld_warehouse.building.workers import Workers
    from coworld_warehouse.streaming import Stream

    settings = settings.with_expanders(preferences.expanders(expanders))
    selection = Selection().including(xreq)
    downloads = data_dir("episodes", selection.folder_name)
    out = out or default_folder([downloads])
    batches = Stream(downloads, out, settings, Workers(workers, scheduler), batch_n, batch_secs)
    with Client.connect(server) as client:
        watch = Watch(client, interval, deadline)
        fetched = fetch(client, selection, downloads, watch=watch, on_arrival=batches.on_arrival)
    _report(batches.fold(), fetched, as_json, preferences)


def _report(built: "Built", fetched: "Fetched | None", as_json: bool, preferences: Preferences) -> None:
    lines = []
    download = None
    if fetched:
        from coworld_artifacts import wording

        lines = wording.text(fetched)
        download = wording.document(fetched)
    already = len(built.records) - built.new
    lines += [
        f"Episodes: {built.accounting}",
        f"Built {built.new:,} into {shown(built.folder)}; {already:,} were there already. "
        f"It now holds {count(built.held, 'episode')} in all.",
    ]
    aside = [record for record in built.records if record.status != "ok" and record.message]
    for record in {record.status: record for record in reversed(aside)}.values():
        lines.append(f"  {record.status}, as in {record.episode_id}: {record.message}")
    with_results = sum(record.has_results for record in aside)
    if with_results:
        lines.append(f"Of those excluded, {with_results:,} lost only their events: their results are in the warehouse.")
    lines += [f"Warning: {warning}" for warning in built.warnings]
    if built.accounting.usable or with_results:
        lines.append(f"Next: {command_line('query', built.folder, '--recipes')}")
    else:
        lines.append(
            f"None of the {count(built.accounting.found, 'episode')} could be used, so there is nothing to query."
        )
    document = {
        "warehouse": str(built.folder.absolute()),
        "episodes": built.accounting.to_json(),
        "built": built.new,
        "held": built.held,
    }
    quarantined = [{"episode_id": r.episode_id, "reason": r.status, "detail": r.message} for r in aside]
    answer(
        lines,
        document | {"excluded": quarantined, "warnings": built.warnings, "download": download},
        as_json,
        preferences,
    )
    sys.exit(1 if not built.accounting.usable or (fetched and fetched.totals.missing) else 0)
