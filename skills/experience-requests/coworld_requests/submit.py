"""Sending a ledger's requests, and checking each one before more is spent."""

from typing import Any

from coworld_requests.checks import seating_problems
from coworld_requests.ledger import KEY_PREFIX, Ledger, Part
from coworld_shared.errors import CoworldError
from coworld_shared.platform.client import Client
from coworld_shared.progress import note
from coworld_shared.words import count

_READ_BACK_SECONDS = 31
_WORTH_A_LINE_EACH = 4
"""A gauntlet or a paired run makes dozens of requests at a time."""


class SeatingError(CoworldError):
    """The platform created something other than what the body asked for."""


def submit(client: Client, ledger: Ledger[Any], limit: float | None) -> None:
    """Create every part that the budget and the queue have room for, and read each back."""
    verified = []
    while True:
        for index, part in enumerate(ledger.parts):
            if part.state == "created":
                _verify(client, ledger, part)
                ledger.mark_verified(index)
                verified.append(part)
        if not ledger.send_next(client, limit):
            break
    _announce(verified)


def _verify(client: Client, ledger: Ledger[Any], part: Part) -> None:
    request = client.request(str(part.request_id), patience=_READ_BACK_SECONDS)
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
        quote = "" if part.quote is None else f", quoted at {part.quote:g} credits"
        note(f"Created {part.request_id} ({part.group}, {count(part.episodes, 'episode')}{quote}); seating verified.")
