"""Fetching a selection, once or for as long as its requests run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from coworld_artifacts.download import Options, Totals, downloading
from coworld_artifacts.history import past_rows
from coworld_artifacts.selection import Selection
from coworld_requests.handles import expand_handles
from coworld_requests.interruption import interruptible, still_running
from coworld_requests.journaling import take_bills
from coworld_requests.watch import Watch
from coworld_shared.errors import InputError
from coworld_shared.platform.client import Client
from coworld_shared.progress import Advance, silent
from coworld_shared.words import count, listing


@dataclass(frozen=True)
class Fetched:
    folder: Path
    totals: Totals
    notes: list[str]


def fetch(
    client: Client,
    selection: Selection,
    folder: Path,
    options: Options | None = None,
    *,
    watch: Watch | None = None,
    advance: Advance = silent,
    on_arrival: Callable[[int], None] = lambda settled: None,
) -> Fetched:
    """Download what `folder` lacks of `selection`. With a `watch`, carry on until the last file has arrived."""
    watcher = watch or Watch(client)
    rows, notes = past_rows(client, selection)
    request_ids, unsent = expand_handles(selection.requests, client.server)
    period = selection.period
    named = [*rows, *watcher.rows(request_ids)]
    outside = sum(not period.holds(row.created_at) for row in named)
    if outside:
        notes.append(f"Left out: {count(outside, 'episode')} not created {period.typed}.")
    if outside == len(named) and not unsent:
        what = f"{listing(selection.names)} {period.typed}".strip()
        raise InputError(f"The platform has no finished episodes for {what}. Check the selection.")
    with downloading(client, folder, options or Options()) as download, interruptible(lambda: still_running(watcher)):
        while True:
            download.want((row for row in (*rows, *watcher.rows(request_ids)) if period.holds(row.created_at)), unsent)
            download.fetch(advance)
            on_arrival(download.settled)
            loose = any(not row.finished and row.request_id not in request_ids for row in rows)
            soon = bool(download.awaits_files or unsent or loose)
            if watch is None or not (watcher.running or soon):
                break
            if not watcher.wait(download.settled, soon=soon):
                notes.append("Stopped waiting: nothing moved before the deadline. The same command carries on.")
                break
            request_ids, unsent = expand_handles(selection.requests, client.server)
            rows = [row if row.finished else client.episode(row.id) for row in rows]
        take_bills(client, watcher.requests.values())
        return Fetched(folder, download.totals(), notes)
