"""Giving up a run that the platform refused before all its arms had begun. One arm alone answers nothing."""

import shutil
from datetime import UTC, datetime

from coworld_ab.hosted.source import Platform
from coworld_ab.stored.journaling import record_run
from coworld_ab.stored.record import RunRecord
from coworld_requests import vault
from coworld_requests.ledger import LEDGER_FILE, Ledger
from coworld_shared.platform.auth import typed_server
from coworld_shared.platform.client import Client
from coworld_shared.progress import note
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import listing
from coworld_survey.dashboard.bulletin import BULLETIN_FILE
from coworld_warehouse.measurements import RUN_WAREHOUSE


def abandon_unless_begun(source: Platform) -> bool:
    """Cancel it, keep its games aside, and free the folder for another try."""
    ledger: Ledger[RunRecord] = source.ledger
    begun = {part.group for part in ledger.parts if part.state == "verified"}
    if begun >= source.downloads.keys():
        return False
    ledger.about.stopped = "refused"
    ledger.close(source.client)
    source.collect(None)
    set_aside(source.client, ledger)
    return True


def set_aside(client: Client, ledger: Ledger[RunRecord]) -> None:
    """Free the folder of a run that was refused before both arms had begun. Safe to repeat."""
    ledger.close(client)
    record_run(ledger.folder)
    aside = ledger.folder / f"abandoned-{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
    aside.mkdir()
    shutil.rmtree(ledger.folder / RUN_WAREHOUSE, ignore_errors=True)
    for name in (*ledger.about.lineup.policies, BULLETIN_FILE, LEDGER_FILE):
        if (ledger.folder / name).exists():
            (ledger.folder / name).rename(aside / name)
    vault.forget(ledger.folder)
    if ledger.about.reused:
        note("The run began with saved games, and so with their roster. If one of those rivals is gone, add --fresh.")
    bought = [part.request_id for part in ledger.own_parts if part.request_id]
    if bought:
        fetch = command_line("fetch", *bought, "--watch", server=typed_server(ledger.server))
        note(
            f"Cancelled {listing(bought)}, since one arm alone answers nothing. Its finished games are "
            f"in {shown(aside)}. For any that were still running: {fetch}"
        )
