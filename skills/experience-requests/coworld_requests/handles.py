"""A handle is the one name that `request create` gives to all the requests that it makes of some bodies."""

import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coworld_requests import vault
from coworld_requests.credits import read_account
from coworld_requests.ledger import LEDGER_FILE, Ledger
from coworld_shared.errors import InputError, RefusedError
from coworld_shared.files import data_dir, locked
from coworld_shared.platform.client import Client
from coworld_shared.platform.links import ids_in
from coworld_shared.platform.models import Request

PREFIX = "batch_"


@dataclass(frozen=True)
class Handle:
    """What a ledger of `request create` is about."""

    handle: str
    again: str | None = None
    """The label under which its bodies were bought once more."""
    league: str | None = None
    game: str | None = None
    game_version: str | None = None


def handle_folder(handle: str, *, create: bool = False) -> Path:
    return data_dir("requests", handle, create=create)


def request_names(typed: Iterable[str]) -> list[str]:
    """The request ids and handles in what a user typed."""
    names = []
    for text in typed:
        ids = ids_in(text)
        if not ids or not all(id_.startswith(("xreq_", PREFIX)) for id_ in ids):
            raise InputError(f"{text!r} is not a request. Give an xreq_ id, a batch_ handle, or the request's link.")
        names += ids
    return list(dict.fromkeys(names))


def saved_ledgers(server: str) -> list[Ledger[Handle]]:
    """Every handle's ledger for this server, oldest first."""
    ledgers = (Ledger.load(folder, Handle) for folder in order_folders())
    own = [ledger for ledger in ledgers if ledger and ledger.server == server]
    return sorted(own, key=lambda ledger: ledger.file.stat().st_mtime)


def order_folders() -> list[Path]:
    """Also those of another worktree, or that have been deleted."""
    here = (file.parent for file in handle_folder("").glob(f"*/{LEDGER_FILE}"))
    return list(dict.fromkeys([*here, *vault.places(Handle.__name__)]))


def expand_handles(names: Iterable[str], server: str) -> tuple[list[str], int]:
    """The request ids behind ids and handles, and how many episodes those handles have yet to send."""
    ids = []
    unsent = 0
    for name in names:
        if name.startswith(PREFIX):
            ledger = open_handle(name, server)
            ids += ledger.request_ids()
            unsent += ledger.unsent()
        else:
            ids.append(name)
    return list(dict.fromkeys(ids)), unsent


def cancel_all(client: Client, names: Iterable[str], ours: Collection[str]) -> None:
    """A request that is `ours` for certain may have vanished. Any other id that is not found is a slip."""
    for name in names:
        if name.startswith(PREFIX):
            with locked(handle_folder("", create=True)):
                open_handle(name, client.server).close(client)
        elif name not in ours or client.request_unless_gone(name):
            client.cancel_request(name)


def runs_inside(folder: Path) -> list[Path]:
    """Such as a tuning's A/B, whether or not its folder is here."""
    here = [file.parent.resolve() for file in folder.glob(f"*/{LEDGER_FILE}")]
    elsewhere = [run for run in vault.places("RunRecord") if run.parent == folder.resolve()]
    return list(dict.fromkeys([*here, *elsewhere]))


def cancel_runs(client: Client, folders: Collection[Path]) -> None:
    for folder in folders:
        vault.ask_to_stop(open_run(folder, client.server).job)
    for folder in folders:
        with running(folder):
            ledger = open_run(folder, client.server)
            ledger.close(client)
            if ledger.meter:  # so that what the account spends from now on is not laid to it
                requests = [request for id_ in ledger.request_ids() if (request := ledger.read(client, id_))]
                account = read_account(client)
                ledger.take_bills(requests, account)
                if all(request.finished for request in requests):
                    ledger.stop_the_meter(account)


@contextmanager
def running(folder: Path) -> Iterator[str]:
    """Be the only command that runs the job of this folder, from any worktree or copy. Gives the id for a new one."""
    new_job = uuid.uuid4().hex[:16]
    with vault.alone(vault.place_id(folder)), locked(folder), ExitStack() as stack:
        ledger = Ledger.load(folder, dict[str, Any])
        if ledger:
            stack.enter_context(vault.alone(ledger.job))
        if ledger is None or ledger.closed or not ledger.is_in_its_folder:
            stack.enter_context(vault.alone(new_job))
        yield new_job


def read_request(client: Client, request_id: str) -> Request | None:
    """None for an order's request that has vanished, which is then written off.

    Any other that is not found is a slip.
    """
    try:
        return client.request(request_id)
    except RefusedError as error:
        orders = [order for order in saved_ledgers(client.server) if request_id in order.request_ids()]
        if error.status != 404 or not orders:
            raise
    with locked(handle_folder("", create=True)):
        answers = [open_handle(order.about.handle, client.server).read(client, request_id) for order in orders]
    return answers[0]


def is_a_run(folder: Path) -> bool:
    return (folder / LEDGER_FILE).is_file() or vault.job_at(folder) is not None


def open_run(folder: Path, server: str) -> Ledger[dict[str, Any]]:
    """The requests of an A/B or an experiment, whatever they are about."""
    ledger = Ledger.load(folder, dict[str, Any])
    if ledger is None:
        raise InputError(f"{folder} holds no run. Give the folder that has its {LEDGER_FILE}.")
    if ledger.server != server:
        raise InputError(f"{folder} was run on {ledger.server}, not {server}. Pass --server {ledger.server}.")
    return ledger


def open_handle(handle: str, server: str) -> Ledger[Handle]:
    ledger = Ledger.load(handle_folder(handle), Handle)
    if ledger is None:
        raise InputError(f"There is no {handle}. Check `request list`; a handle works only in the repo that made it.")
    if ledger.server != server:
        raise InputError(f"{handle} was made on {ledger.server}, not {server}. Pass --server {ledger.server}.")
    return ledger
