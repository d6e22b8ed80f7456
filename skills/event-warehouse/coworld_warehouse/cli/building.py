"""The `build` and `stream` commands."""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_artifacts.cli import describe
from coworld_artifacts.options import selection_options
from coworld_requests.options import deadline_option, interval_option
from coworld_shared.command import (
    FOLDER,
    PATH,
    Command,
    answer,
    command_line,
    json_option,
    options,
    server_option,
    shown,
    withdraw_preference,
)
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir
from coworld_shared.progress import note, progress
from coworld_shared.words import count
from coworld_warehouse.store import default_folder

if TYPE_CHECKING:
    from coworld_artifacts.fetch import Fetched
    from coworld_artifacts.selection import Selection
    from coworld_warehouse.build import Built
    from coworld_warehouse.settings import Settings
    from coworld_warehouse.workers import Workers

expander_option = click.option(
    "--expand-replay",
    "expanders",
    multiple=True,
    metavar="PROGRAM",
    help="The game's expander; repeat for several versions. Not needed where a trace lies beside the replay.",
)


def refuse_expanders(expanders: tuple[str, ...]) -> None:
    """For a command that was given a --warehouse, which it only reads."""
    if expanders and not withdraw_preference("expander"):
        raise InputError("--warehouse is read as it is. Drop it, or `build` into it with --expand-replay first.")


_build_options = options(
    click.option("-o", "--out", type=FOLDER, help="The warehouse. Default: one under .coworld-skills/."),
    expander_option,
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
    click.option("--workers", type=click.IntRange(1, 256), help="Processes. Default: one for each core."),
    click.option("--scheduler", metavar="ADDRESS", help="Build on this Dask cluster, which must share our storage."),
    server_option,
    json_option,
)


def _how(flags: dict[str, Any]) -> tuple["Settings", "Workers"]:
    from coworld_warehouse.settings import Settings
    from coworld_warehouse.workers import Workers

    cadence = 0 if flags["events_only"] else flags["snapshot_every"]
    settings = Settings.finding(
        flags["expanders"], cadence=cadence, timeout=flags["timeout"], memory_mb=flags["memory"]
    )
    return settings, Workers(flags["workers"], flags["scheduler"])


@click.command(cls=Command, preferences=("expander",))
@click.argument("paths", nargs=-1, type=PATH, metavar="[DIR]...")
@click.option("--episodes", multiple=True, type=PATH, metavar="DIR", help="A folder of episodes; the same as DIR.")
@selection_options
@_build_options
@click.option("--force", is_flag=True, help="Build everything again.")
def build(
    paths: tuple[Path, ...], episodes: tuple[Path, ...], selection: "Selection", force: bool, **flags: Any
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

    sources, fetched, (settings, workers) = [*paths, *episodes], None, _how(flags)
    if not (sources or selection.names):
        raise InputError("Say what to build from: --episodes DIR, or --xreq, --round, --episode or --policy.")
    if selection.names:
        from coworld_artifacts.fetch import fetch
        from coworld_shared.platform.client import Client

        with Client.connect(flags["server"]) as client, progress("Episodes fetched") as advance:
            fetched = fetch(client, selection, data_dir("episodes", selection.folder_name), advance=advance)
        sources.append(fetched.folder)
    found = read_episodes(*sources)
    out = flags["out"] or default_folder(sources)
    with progress("Episodes built") as advance:
        built = build_warehouse(found, out, settings, workers=workers, force=force, advance=advance)
    _report(built, built.new, fetched, flags["as_json"])


@click.command(cls=Command, preferences=("expander",))
@click.option("--xreq", multiple=True, required=True, metavar="ID", help="A request, a batch handle, or its link.")
@click.option("--batch-n", type=click.IntRange(min=1), default=10, show_default=True, help="Build when this many wait,")
@click.option("--batch-secs", type=click.FloatRange(min=0), default=120, show_default=True, help="or after this long.")
@interval_option
@deadline_option
@_build_options
def stream(
    xreq: tuple[str, ...], batch_n: int, batch_secs: float, interval: float, deadline: float, **flags: Any
) -> None:
    """Watch requests, and build the warehouse in batches while they run.

    The warehouse can be queried all the while. Rerun to resume.

    \b
    Example:
      coworld-skills stream --xreq batch_... --expand-replay tools/expand_replay
    """
    from coworld_artifacts.fetch import fetch
    from coworld_artifacts.selection import Selection
    from coworld_requests.watch import Watch
    from coworld_shared.episodes.reader import scan
    from coworld_shared.platform.client import Client
    from coworld_warehouse.build import build as build_warehouse

    selection, (settings, workers) = Selection().including(xreq), _how(flags)
    downloads = data_dir("episodes", selection.folder_name)
    out = flags["out"] or default_folder([downloads])
    folded, new, folded_at, said = 0, 0, time.monotonic(), set[str]()

    def fold() -> "Built":
        nonlocal new, folded_at
        built = build_warehouse(scan([downloads]), out, settings, workers=workers)
        new, folded_at = new + built.new, time.monotonic()
        return built

    def on_arrival(settled: int) -> None:
        nonlocal folded
        if settled - folded >= batch_n or (settled > folded and time.monotonic() - folded_at >= batch_secs):
            built, folded = fold(), settled
            note(f"{shown(out)}: {built.accounting}")
            if built.warnings and not said:
                said.add(built.warnings[0])
                note(f"Warning: {built.warnings[0]}")

    with Client.connect(flags["server"]) as client:
        fetched = fetch(client, selection, downloads, watch=Watch(client, interval, deadline), on_arrival=on_arrival)
    built = fold()
    _report(built, new, fetched, flags["as_json"])


def _report(built: "Built", new: int, fetched: "Fetched | None", as_json: bool) -> None:
    lines, download = describe(fetched) if fetched else ([], None)
    already = len(built.records) - new
    lines += [
        f"Episodes: {built.accounting}",
        f"Built {new:,} into {shown(built.folder)}; {already:,} were there already. "
        f"It now holds {count(built.held, 'episode')} in all.",
    ]
    aside = [record for record in built.records if record.status != "ok" and record.message]
    for record in {record.status: record for record in reversed(aside)}.values():
        lines.append(f"  {record.status}, as in {record.episode_id}: {record.message}")
    lines += [f"Warning: {warning}" for warning in built.warnings]
    if built.accounting.usable:
        lines.append(f"Next: {command_line('query', built.folder, '--recipes')}")
    else:
        lines.append(
            f"None of the {count(built.accounting.found, 'episode')} could be used, so there is nothing to query."
        )
    document = {
        "warehouse": str(built.folder.absolute()),
        "episodes": built.accounting.to_json(),
        "built": new,
        "held": built.held,
    }
    quarantined = [{"episode_id": r.episode_id, "reason": r.status, "detail": r.message} for r in aside]
    answer(lines, document | {"excluded": quarantined, "warnings": built.warnings, "download": download}, as_json)
    sys.exit(1 if not built.accounting.usable or (fetched and fetched.reckoning.missing) else 0)
