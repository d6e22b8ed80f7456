"""What a ledger tells the journal."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal

from coworld_requests import vault
from coworld_requests.budget import Bill, Budget, Cost, Spending
from coworld_requests.credits import read_account
from coworld_requests.handles import Handle, handle_folder, open_handle, saved_ledgers
from coworld_requests.ledger import Ledger
from coworld_requests.ledger_record import Part
from coworld_shared import journal
from coworld_shared.files import digest, locked
from coworld_shared.journal import Entry
from coworld_shared.platform.auth import is_loopback, typed_server
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Request
from coworld_shared.secrets import without_secrets
from coworld_shared.words import count, listing

_SURELY_OVER = timedelta(days=1)


def bought(ledger: Ledger[Any]) -> list[Part]:
    """The requests that this job, and no other, has paid for."""
    return [part for part in ledger.own_parts if part.request_id and not part.shared]


def entry_id(ledger: Ledger[Any]) -> str | None:
    """None until it has bought anything."""
    parts = bought(ledger)
    return digest(parts[0].request_id, 10) if parts else None


def paid_entry(
    ledger: Ledger[Any], kind: Literal["ab", "experiment", "tune", "request"], question: str
) -> Entry | None:
    """With all that a ledger alone can say."""
    id_ = entry_id(ledger)
    if id_ is None:
        return None
    parts = bought(ledger)
    costs = [part.cost for part in parts]
    price = Budget.of(None, costs).price
    server = typed_server(ledger.server)
    return Entry(
        id=id_,
        kind=kind,
        at=journal.modified(ledger.file),
        question=question,
        finished=False,
        rehearsal=is_loopback(ledger.server) if ledger.rehearsal is None else ledger.rehearsal,
        credits=round(sum(_credits(cost, price) for cost in costs), 2),
        estimated_episodes=Spending.of(costs).unknown,
        games=sum(part.episodes for part in parts),
        server=server and without_secrets(server),
        step=ledger.revision,
        place=vault.place_id(ledger.folder),
        requests=[str(part.request_id) for part in parts],
    )


def _credits(cost: Cost, expected_price: float) -> float:
    return (
        cost.bill.credits
        + cost.unexplained
        + (cost.episodes - cost.bill.episodes) * (cost.quoted_price or expected_price)
    )


def recent_price(game: str | None) -> float | None:
    """What an episode cost in the latest job of this game whose charges are all known. With no game, of any."""
    for entry in reversed(journal.read().entries):
        is_billed = entry.credits and entry.games and not (entry.rehearsal or entry.estimated_episodes)
        if is_billed and (game is None or entry.is_in(None, game)):
            return entry.credits / entry.games
    return None


def record_order(ledger: Ledger[Handle], *, is_now: bool = True) -> Entry | None:
    parts = bought(ledger)
    titles = dict.fromkeys(part.body.get("title") or part.group for part in parts)
    entry = paid_entry(ledger, "request", f"{count(sum(p.episodes for p in parts), 'episode')}: {listing(titles, 3)}.")
    if entry is None:
        return None
    is_over = all(part.bill.is_over or part.has_vanished for part in parts) or journal.now() - entry.at > _SURELY_OVER
    first_seats = (part.body["roster"][0]["player"].get("policy_ref") for part in parts)
    about = ledger.about
    entry = replace(
        entry,
        finished=is_over,
        verdict="cancelled" if ledger.closed else None,
        versions=list(dict.fromkeys(filter(None, first_seats))),
        league=about.league,
        game=about.game,
        game_version=about.game_version,
    )
    return journal.write(entry, is_now=is_now)


def take_bills(client: Client, requests: Collection[Request], vanished: Collection[str] = ()) -> Sequence[Cost]:
    """What these have cost, which also goes into the ledger and the journal of any order that holds one.

    The platform gives a quote only once, so it is known only of a request that an order holds.
    """
    ids = {request.id for request in requests}
    orders = (
        [ledger for ledger in saved_ledgers(client.server) if ids.intersection(ledger.request_ids())] if ids else []
    )
    account = read_account(client) if orders else None
    for order in orders:
        with locked(handle_folder("")):
            ledger = open_handle(order.about.handle, client.server)
            ledger.take_bills(requests, account)
            for id_ in set(vanished).intersection(ledger.request_ids()):
                ledger.read(client, id_)
            record_order(ledger)
    quotes = {part.request_id: part.quote for order in orders for part in order.parts}
    return [Cost(each.episode_count, quotes.get(each.id), Bill.of(each, account)) for each in requests]


def record_cancelling(request_ids: Collection[str]) -> None:
    """A run of another checkout has no ledger here, so this is the only word of its end."""
    for entry in journal.read().entries:
        if not entry.finished and entry.kind != "request" and entry.requests and entry.requests[-1] in request_ids:
            journal.write(replace(entry, finished=True, verdict="cancelled"))
