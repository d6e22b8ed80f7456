"""Creating the requests of hand-written or composed bodies, under one handle."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from coworld_requests.budget import LOWEST_QUOTE, Budget
from coworld_requests.checks import Origin, as_the_platform_spells_it, validate
from coworld_requests.credits import read_account
from coworld_requests.handles import PREFIX, Handle, handle_folder, saved_ledgers
from coworld_requests.interruption import interruptible, still_costing
from coworld_requests.journaling import record_order
from coworld_requests.ledger import Ledger, split
from coworld_requests.ledger_record import LedgerRecord, Part
from coworld_requests.pitfalls import pitfalls
from coworld_requests.repeats import LABELS, with_what_was_bought
from coworld_requests.schemas import with_integers
from coworld_requests.submit import submit
from coworld_requests.watch import Watch
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.files import digest, locked
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Credits, Json
from coworld_shared.progress import note
from coworld_shared.text import read_standard_input, read_text, typed_json
from coworld_shared.words import count

MOST_EPISODES = 10_000
"""In one body: months of credits, so more is a slip of the finger."""

Bodies = dict[str, tuple[Json, Origin]]
"""By the name of their file."""


@dataclass(frozen=True)
class Order:
    """Bodies that are valid, and not yet sent."""

    about: Handle
    """Its handle is the same for the same bodies, whatever their titles, so that a rerun cannot pay twice."""
    parts: list[Part]
    """Each fits one request. Those of different bodies alternate, so that they are played at about the same time."""
    warnings: list[str]
    account: Credits | None
    usual_price: float | None

    @property
    def handle(self) -> str:
        return self.about.handle

    @property
    def episodes(self) -> int:
        return sum(part.episodes for part in self.parts)

    def ledger(self, server: str) -> Ledger[Handle]:
        """As it stands now, with whatever another order has bought of the same bodies. It is not saved."""
        folder = handle_folder(self.handle)
        new = LedgerRecord(server, self.about, parts=self.parts)
        ledger = Ledger.load(folder, Handle) or Ledger(folder, new)
        others = [other.parts for other in saved_ledgers(server) if other.about.again == self.about.again]
        ledger.parts = with_what_was_bought(ledger.parts, others)
        ledger.usual_price = self.usual_price
        return ledger


def cancelled_elsewhere(ledger: Ledger[Handle]) -> list[str]:
    """The other orders that bought some of its bodies, and have been cancelled."""
    shared = {part.request_id for part in ledger.parts if part.shared}
    closed = (other for other in saved_ledgers(ledger.server) if other.closed and other.folder != ledger.folder)
    return [other.about.handle for other in closed if shared.intersection(other.request_ids())]


def read_bodies(paths: Sequence[Path]) -> Bodies:
    """`-` is standard input."""
    bodies: Bodies = {}
    for path in paths:
        if str(path) == "-":
            name = "stdin"
            origin = Origin("Standard input", read_standard_input())
        else:
            name = path.stem
            origin = Origin(str(path), read_text(path))
        for body in _bodies_in(origin):
            if any(body == earlier for earlier, _ in bodies.values()):
                raise InputError(f"{path} repeats a body given before it. Raise num_episodes instead.")
            bodies[f"{name}-{len(bodies) + 1}" if name in bodies else name] = body, origin
    return bodies


def _bodies_in(origin: Origin) -> Iterator[Json]:
    """A file holds one body, or a list of them."""
    document = typed_json(origin.text, origin.name)
    for body in document if isinstance(document, list) and document else [document]:
        if not isinstance(body, dict):
            raise InputError(f"{origin.name} should hold a JSON object with a `roster`. `request compose` writes one.")
        episodes = body.get("num_episodes")
        if isinstance(episodes, float) and episodes.is_integer():
            body["num_episodes"] = episodes = int(episodes)
        if isinstance(episodes, int) and episodes > MOST_EPISODES:
            raise InputError(f"{origin.name} asks for {episodes:,} episodes; the most is {MOST_EPISODES:,}.")
        yield body


def prepare(client: Client, bodies: Bodies, again: str | None, preferred_overrides: Json) -> Order:
    files = {origin.name for _, origin in bodies.values()}
    groups = []
    games = []
    prices = []
    account = read_account(client)
    warnings: list[str] = []
    for name, (typed, origin) in bodies.items():
        arena = validate(client, typed, origin)
        prices.append(account.price_in(arena.coworld.name) if account else None)
        body = with_integers(as_the_platform_spells_it(client, typed), client.openapi())
        warnings += pitfalls(client, name, body, arena, preferred_overrides, one_of_several=len(files) > 1)
        games.append(digest({key: value for key, value in body.items() if key not in LABELS}))
        if again:  # the author's own key would only return the first batch
            body.pop("idempotency_key", None)
        groups.append([Part(name, part) for part in split(body)])
    handle = PREFIX + digest([client.server, sorted(games), again], 10)
    parts = [part for turn in zip_longest(*groups) for part in turn if part]
    usual_price = max(filter(None, prices)) if all(prices) else None
    about = Handle(
        handle, again, arena.league.name if arena.league else None, arena.coworld.name, arena.coworld.version
    )
    return Order(about, parts, list(dict.fromkeys(warnings)), account, usual_price)


def refuse_if_futile(client: Client, ledger: Ledger[Handle], limit: float | None) -> None:
    """An order that this server has lost, or that the budget is most unlikely to finish, is not begun."""
    if ledger.created and not any(client.request_unless_gone(id_) for id_ in ledger.request_ids()):
        raise InputError(
            f"{ledger.about.handle} was created, but this server no longer has it (a sandbox that was "
            "restarted?). To request it anew, add --again LABEL."
        )
    if limit is None or any(part.may_exist for part in ledger.parts):
        return
    price = ledger.usual_price or LOWEST_QUOTE
    basis = "your recent requests in this game" if ledger.usual_price else "the lowest quote seen"
    affordable = Budget(limit, price=price).affords(ledger.unsent())
    if affordable < ledger.unsent():
        raise CoworldError(
            f"At {price:.2g} credits each ({basis}), {count(ledger.unsent(), 'episode')} would pass the budget of "
            f"{limit:g}, which buys {affordable}. Nothing was sent."
        )


def create(client: Client, order: Order, limit: float | None, interval: float, deadline: float) -> Ledger[Handle]:
    """Send every part, waiting for room in the queue, or for a price, for up to `deadline` minutes at a time."""
    watch = Watch(client)
    created = -1
    moved_at = time.monotonic()
    with interruptible(lambda: still_costing(order.ledger(client.server), watch, order.handle)):
        while True:
            # One lock for all orders, since they can share a body. It is free between tries, for `cancel`.
            with locked(handle_folder("", create=True)):
                ledger = order.ledger(client.server)
                ledger.save()
                try:
                    awaited = _send_within(limit, client, ledger)
                finally:
                    record_order(ledger)
            if awaited is None:
                return ledger
            if ledger.created != created:
                created = ledger.created
                moved_at = time.monotonic()
                waiting = f"{count(ledger.unsent(), 'episode')} of {order.handle} wait for {awaited}."
                note(f"{waiting} Meanwhile: fetch --xreq {order.handle} --watch")
            if time.monotonic() - moved_at >= deadline * 60:
                return ledger
            time.sleep(interval)


def _send_within(limit: float | None, client: Client, ledger: Ledger[Handle]) -> str | None:
    """What the rest of the order waits for, if anything."""
    ids = ledger.request_ids() if limit is not None and ledger.unsent() else []
    earlier = [request for id_ in ids if (request := ledger.read(client, id_))]
    if earlier:
        ledger.take_bills(earlier, read_account(client))
    submit(client, ledger, limit)
    budget = ledger.budget(limit)
    if any(part.over_budget and not part.shared for part in ledger.parts) and not ledger.closed:
        ledger.close(client, shared_too=False)
        raise CoworldError(
            f"At the quoted {budget.price:.2g} credits each, {ledger.about.handle} passes the budget, so the episodes "
            "not yet played were cancelled; any that had started are charged. To request it anew, add --again LABEL."
        )
    rest = ledger.unsent()
    if ledger.next_unsent() is None:
        return None
    if budget.affords(rest) == rest:
        return "room in the queue"
    has_a_price = any(part.quote or part.bill.price is not None for part in ledger.parts)
    if not has_a_price and sum(request.finished for request in earlier) < len(ledger.request_ids()):
        return "the first game's charge, since the platform gave no quote"
    raise CoworldError(
        f"{ledger.about.handle} has {count(ledger.created, 'episode')}, for {budget.committed:.3g} credits. The other "
        f"{rest:,}, at {budget.price:.2g} each, would pass the budget of {limit:g}, so they were not sent. "
        f"The same command with --budget {math.ceil(budget.committed + rest * budget.price)} carries on."
    )
