"""Creating the requests of hand-written or composed bodies, under one handle."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from coworld_requests.budget import HIGHEST_PRICE, LOWEST_PRICE, Budget
from coworld_requests.checks import Origin, as_the_platform_spells_it, validate
from coworld_requests.handles import PREFIX, Handle, handle_folder, saved_ledgers
from coworld_requests.ledger import Ledger, LedgerRecord, Part, split
from coworld_requests.pitfalls import pitfalls
from coworld_requests.submit import submit
from coworld_shared.errors import CoworldError, InputError, RefusedError
from coworld_shared.files import digest, locked
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_shared.progress import note
from coworld_shared.text import read_standard_input, read_text, typed_json
from coworld_shared.words import count

_LABELS = ("title", "description", "notes")
MOST_EPISODES = 10_000
"""In one body: months of credits, so more is a slip of the finger."""

Bodies = dict[str, tuple[Json, Origin]]
"""By the name of their file."""


@dataclass(frozen=True)
class Order:
    """Bodies that are valid, and not yet sent."""

    handle: str
    """The same for the same bodies, whatever their titles, so that a rerun cannot pay twice."""
    parts: list[Part]
    """Each fits one request. Those of different bodies alternate, so that they are played at about the same time."""
    warnings: list[str]
    earlier: Ledger[Handle] | None

    @property
    def episodes(self) -> int:
        return sum(part.episodes for part in self.parts)

    @property
    def is_begun(self) -> bool:
        return bool(self.earlier and self.earlier.created)

    @property
    def is_done(self) -> bool:
        parts = self.earlier.parts if self.earlier else []
        return self.is_begun and all(part.state in ("verified", "dropped") for part in parts)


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
    warnings: list[str] = []
    for name, (typed, origin) in bodies.items():
        arena = validate(client, typed, origin)
        body = dict(as_the_platform_spells_it(client, typed))
        warnings += pitfalls(client, name, body, arena, preferred_overrides, one_of_several=len(files) > 1)
        games.append(digest({key: value for key, value in body.items() if key not in _LABELS}))
        if again:  # the author's own key would only return the first batch
            body.pop("idempotency_key", None)
        groups.append([Part(name, part) for part in split(body)])
    handle = PREFIX + digest([client.server, sorted(games), again], 10)
    parts = [part for turn in zip_longest(*groups) for part in turn if part]
    return Order(handle, parts, list(dict.fromkeys(warnings)), Ledger.load(handle_folder(handle), Handle))


def refuse_if_futile(client: Client, order: Order, limit: float | None) -> None:
    """An order that this server has lost, or that the budget is most unlikely to finish, is not begun."""
    if order.earlier and order.is_done:
        try:
            client.request(order.earlier.request_ids()[0])
        except RefusedError as error:
            raise InputError(
                f"{order.handle} was created, but this server no longer has it (a sandbox that was restarted?). "
                "To request it anew, add --again LABEL."
            ) from error
    if order.is_begun or limit is None:
        return
    if not Budget(limit).affords(1):
        raise CoworldError(f"One episode can cost {HIGHEST_PRICE} credits, more than the budget. Nothing was sent.")
    price = LOWEST_PRICE
    basis = "the lowest price seen"
    for ledger in saved_ledgers(client.server):
        if ledger.quote is not None:
            price = ledger.budget(limit).price
            basis = "your last quote"
    affordable = Budget(limit, price=price).affords(order.episodes)
    if affordable < order.episodes:
        raise CoworldError(
            f"At {price:.2g} credits each ({basis}), {order.episodes} episodes would pass the budget of {limit:g}, "
            f"which buys {affordable}. Nothing was sent."
        )


def create(client: Client, order: Order, limit: float | None, interval: float, deadline: float) -> Ledger[Handle]:
    """Send every part, waiting for room in the queue for up to `deadline` minutes at a time."""
    folder = handle_folder(order.handle, create=True)
    created = -1
    moved_at = time.monotonic()
    while True:
        with locked(folder):  # released while waiting, so that `cancel` can get in
            ledger = Ledger.load(folder, Handle)
            if ledger is None:
                ledger = Ledger(folder, LedgerRecord(client.server, Handle(order.handle)))
                ledger.add(order.parts)
            _send_within(limit, client, ledger)
        if ledger.next_unsent() is None:
            return ledger
        if ledger.created != created:
            created = ledger.created
            moved_at = time.monotonic()
            waiting = f"{count(ledger.unsent(), 'episode')} of {order.handle} wait for room in the queue."
            note(f"{waiting} Meanwhile: fetch --xreq {order.handle} --watch")
        if time.monotonic() - moved_at >= deadline * 60:
            return ledger
        time.sleep(interval)


def _send_within(limit: float | None, client: Client, ledger: Ledger[Handle]) -> None:
    """Until a quote gives the price, the first request is cut down to what the budget surely covers."""
    before = ledger.created
    first = ledger.parts[0]
    affordable = ledger.budget(limit).affords(first.episodes)
    if first.state == "saved" and not ledger.closed and 0 < affordable < first.episodes:
        ledger.divide(0, affordable)
    submit(client, ledger, limit)
    budget = ledger.budget(limit)
    if limit is not None and ledger.created > before and (ledger.quote or 0) > limit:
        ledger.close(client)
        raise CoworldError(
            f"The quote, {ledger.quote:g} credits, is over the budget of {limit:g}, so the episodes not yet played "
            f"were cancelled; any that had started are charged. The budget buys {int(limit / budget.price)} episodes."
        )
    upcoming = ledger.next_unsent()
    episodes = 0 if upcoming is None else ledger.parts[upcoming].episodes
    if budget.affords(episodes) < episodes:
        raise CoworldError(
            f"{count(ledger.created, 'episode')} requested for {budget.committed:g} credits; {episodes} more, at "
            f"{budget.price:.2g} each, would pass the budget of {limit:g}. Raise --budget to carry on."
        )
