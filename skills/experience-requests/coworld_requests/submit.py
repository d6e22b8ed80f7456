"""Sending a ledger's requests, and checking each one before more is spent."""

from typing import Any

from coworld_requests.checks import seating_problems
from coworld_requests.ledger import KEY_PREFIX, READ_BACK_SECONDS, Ledger
from coworld_requests.ledger_record import Part
from coworld_shared.errors import CoworldError
from coworld_shared.platform.client import Client
from coworld_shared.progress import note
from coworld_shared.words import count

_WORTH_A_LINE_EACH = 2
"""A race, a gauntlet or a paired run makes many requests at a time."""


class SeatingError(CoworldError):
    """The platform created something other than what the body asked for."""


def submit(client: Client, ledger: Ledger[Any], limit: float | None, *, buy: bool = True) -> None:
    """Create every part that the budget and the queue have room for, and read each back.

    Without `buy`, only learn what became of the parts that were on their way.
    """
    verified = []
    while True:
        for index, part in enumerate(ledger.parts):
            if part.state == "created":
                _cancel_if_over_budget(client, ledger, index, limit)
                _verify(client, ledger, ledger.parts[index])
                ledger.update(index, state="verified")
                verified += [] if ledger.parts[index].has_vanished else [part]
        upcoming = ledger.next_unsent()
        is_on_its_way = upcoming is not None and ledger.parts[upcoming].state == "sending"
        if not ((buy or is_on_its_way) and ledger.send_next(client, limit)):
            break
    _announce(verified)


def _cancel_if_over_budget(client: Client, ledger: Ledger[Any], index: int, limit: float | None) -> None:
    """Before anything else, since an episode is charged once it starts."""
    part = ledger.parts[index]
    if part.over_budget or (part.quote and ledger.budget(limit).is_passed):
        ledger.update(index, over_budget=True)
        ledger.cancel(client, str(part.request_id), patience=READ_BACK_SECONDS)
        note(f"Cancelled {part.request_id}: its quote, {part.quote:g} credits, passes the budget.")


def _verify(client: Client, ledger: Ledger[Any], part: Part) -> None:
    request = None if part.has_vanished else ledger.read(client, str(part.request_id))
    if request is None:
        return
    ledger.take_bills([request], None)
    problems = seating_problems(request, part.body)
    if problems:
        fault = f"{request.id} is not what was asked for: {'; '.join(problems)}."
        if not part.body["idempotency_key"].startswith(KEY_PREFIX):
            raise SeatingError(
                f"{fault} The body's idempotency_key may belong to an earlier request, so it was left running. "
                "Remove the key, or cancel it."
            )
        ledger.close(client)
        raise SeatingError(
            f"{fault} It would answer a different question, so the episodes not yet played were cancelled. "
            "If the body is right, the fault is the platform's; `request create --again LABEL` asks anew."
        )


def _announce(parts: list[Part]) -> None:
    if len(parts) > _WORTH_A_LINE_EACH:
        episodes = count(sum(part.episodes for part in parts), "episode")
        note(f"Created {len(parts)} requests ({episodes}); seating verified.")
        return
    for part in parts:
        quote = "" if part.quote is None else f", with a quote of {part.quote:g}"
        note(f"Created {part.request_id} ({part.group}, {count(part.episodes, 'episode')}{quote}); seating verified.")
