"""Sending a ledger's requests, and checking each one before more is spent."""

from coworld_requests.checks import seating_problems
from coworld_requests.credits import CREDITS_PER_EPISODE
from coworld_requests.ledger import KEY_PREFIX, Ledger
from coworld_shared.errors import CoworldError
from coworld_shared.platform.client import Client
from coworld_shared.progress import note
from coworld_shared.words import count


class SeatingError(CoworldError):
    """The platform created something other than what the body asked for."""


class BudgetError(CoworldError):
    """Carrying on would spend more than was allowed."""


def submit(client: Client, ledger: Ledger, budget: float | None = None) -> None:
    """Create every part that the queue has room for, reading each back. Call again while `ledger.unsent`."""
    while True:
        fresh = ledger.unverified(client)
        for index, request in fresh:
            part = ledger.parts[index]
            if problems := seating_problems(request, part.body):
                if not part.body["idempotency_key"].startswith(KEY_PREFIX):  # it may be someone's earlier request
                    raise SeatingError(
                        f"{request.id} is not what was asked for: {'; '.join(problems)}. The body's idempotency_key "
                        "may belong to an earlier request, so it was left running. Remove the key, or cancel it."
                    )
                ledger.close(client)
                raise SeatingError(
                    f"{request.id} is not what was asked for: {'; '.join(problems)}. It would answer a different "
                    "question, so the episodes not yet played were cancelled. If the body is right, the fault "
                    "is the platform's; `request create --again LABEL` asks anew."
                )
            ledger.mark_verified(index)
            quote = "" if part.quote is None else f", quoted at {part.quote:g} credits"
            if part.episodes > 1 or sum(p.episodes == 1 for p in ledger.parts) <= 8:  # a paired run makes hundreds
                note(
                    f"Created {request.id} ({part.group}, {count(part.episodes, 'episode')}{quote}); seating verified."
                )
        if budget is not None:
            _keep_within(budget, client, ledger, just_created=bool(fresh))
        if not ledger.send_next(client):
            return


def _keep_within(budget: float, client: Client, ledger: Ledger, *, just_created: bool) -> None:
    """Nothing is quoted in advance, so the first part is judged by the lowest known price and the rest by its quote."""
    created = sum(part.episodes for part in ledger.parts if part.request_id)
    spent = ledger.quote or 0.0
    price = spent / created if ledger.quote is not None else CREDITS_PER_EPISODE[0]
    if spent > budget and just_created and not ledger.closed:
        ledger.close(client)
        raise BudgetError(
            f"The quote, {spent:g} credits, is over the budget of {budget:g}, so the episodes not yet played were "
            f"cancelled; any that had started are charged. The budget buys {int(budget / price)} episodes."
        )
    upcoming = next((part.episodes for part in ledger.parts if part.state == "saved"), 0)
    if upcoming and not ledger.closed and spent + upcoming * price > budget:
        raise BudgetError(
            f"{count(created, 'episode')} requested for {spent:g} credits; {upcoming} more, at {price:.2g} or more "
            f"each, would pass the budget of {budget:g}. Ask for fewer, or raise --budget to carry on."
        )
