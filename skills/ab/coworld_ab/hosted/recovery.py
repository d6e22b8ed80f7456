"""Making sure that a job knows of every request that it has made, whatever became of its folder."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from coworld_ab.stored.record import RunRecord
from coworld_requests import vault
from coworld_requests.ledger import KEY_PREFIX, Ledger
from coworld_requests.ledger_record import Part
from coworld_requests.places import known_runs
from coworld_shared import journal
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.journal import Entry
from coworld_shared.platform.auth import typed_server
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json, Request
from coworld_shared.progress import note
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import count

_REQUESTS_SEARCHED = 3000
_CLOCK_SKEW = timedelta(hours=1)


def marked(part: Part, job: str) -> Json:
    """Its body, with a description by which any copy of the job can find the request in the account's list."""
    return {**part.body, "description": f"coworld-skills job {job}, {part.group}, cell {part.cell}"}


def take_in_strays(client: Client, ledger: Ledger[Any], cells: Sequence[Mapping[str, Json]]) -> None:
    """A copy of this job in another clone may have bought more. Its games are ours, and so is their cost."""
    strays = list(_strays(client, ledger, cells))[::-1]
    if strays:
        ledger.parts += strays
        ledger.save()
        note(f"Another copy of this run had made {count(len(strays), 'more request')}. They are part of it.")
    known = {part.request_id for part in ledger.parts}
    bought = {part.request_id for part in ledger.own_parts}
    for entry in journal.read().entries if bought else ():
        if entry.kind != "request" and bought.intersection(entry.requests) and not known.issuperset(entry.requests):
            raise _out_of_date(ledger.folder)


def _strays(client: Client, ledger: Ledger[Any], cells: Sequence[Mapping[str, Json]]) -> Iterator[Part]:
    """The newest first."""
    known = {part.request_id for part in ledger.parts}
    began = min((part.sent_at for part in ledger.own_parts if part.sent_at), default=None)
    if began is None:
        return
    since = datetime.fromtimestamp(began, UTC) - _CLOCK_SKEW

    def is_recent(request: Request) -> bool:
        return request.created_at is None or request.created_at >= since

    for request in takewhile(is_recent, islice(client.my_requests(), _REQUESTS_SEARCHED)):
        mark = re.fullmatch(
            rf"coworld-skills job {re.escape(ledger.job)}, (\S+), cell (\d+)", request.description or ""
        )
        if mark is None or request.id in known:
            continue
        known.add(request.id)
        group = mark[1]
        cell = int(mark[2])
        if cell >= len(cells) or group not in cells[cell]:
            raise _out_of_date(ledger.folder)
        body = {**cells[cell][group], "num_episodes": request.episode_count, "idempotency_key": KEY_PREFIX + request.id}
        sent_at = request.created_at.timestamp() if request.created_at else None
        yield Part(group, body, "verified", request.id, cell=cell, sent_at=sent_at, was_stopped=True)


def _out_of_date(folder: Path) -> CoworldError:
    return CoworldError(
        f"{shown(folder)} is an old copy: this run has since made requests that it does not know, so nothing was "
        "bought. Go on in the checkout that has the newer folder, or copy that folder here. To pay for a new run "
        "instead, pass a new --out."
    )


def refuse_a_second_start(client: Client, folder: Path, is_the_same: Mapping[str, object]) -> None:
    """The journal may know of an unfinished job here whose ledger is in another clone."""
    place = vault.place_id(folder)
    for entry in journal.read().entries:
        is_alike = all(getattr(entry, key) == value for key, value in is_the_same.items())
        is_here = entry.server == typed_server(client.server) and entry.place in (place, None)
        if is_alike and is_here and entry.requests and not entry.finished and not _is_held(entry):
            cancel = command_line("request", "cancel", *entry.requests, server=entry.server)
            raise InputError(
                f"This was begun on {entry.day}, and has cost {entry.credits:g} credits, but its ledger is not in this "
                f"repository. Starting here would pay again. Copy its folder to {shown(folder)}, or go on in the "
                f"checkout that has it. Or end it for good, and then repeat this command: {cancel}"
            )


def _is_held(entry: Entry) -> bool:
    """Of an entry that an earlier release wrote, which does not say where its run is."""
    return entry.place is None and any(entry.requests[0] in ledger.request_ids() for ledger in known_runs(RunRecord))
