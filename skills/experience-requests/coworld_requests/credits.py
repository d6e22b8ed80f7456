"""The account's balance."""

from coworld_requests.budget import HIGHEST_PRICE, LOWEST_PRICE
from coworld_shared.errors import PlatformError
from coworld_shared.platform.client import Client


def cost_line(episodes: int) -> str:
    return (
        f"Cost: {episodes * LOWEST_PRICE:,.0f} to {episodes * HIGHEST_PRICE:,.0f} credits, "
        f"going by past quotes of {LOWEST_PRICE} to {HIGHEST_PRICE} each."
    )


def balance_line(client: Client, episodes: int = 0) -> str:
    """Never an error: a player's token may not read the balance, and can still spend it."""
    try:
        account = client.credits()
    except PlatformError as error:
        if error.status not in (403, 404):
            raise
        return "Balance: unknown, as this login may not read it."
    short = account.enforced and account.balance < episodes * HIGHEST_PRICE
    warning = " It may not cover this; if it runs out, the same command resumes after a refill." if short else ""
    return f"Balance: {account.balance:,.1f} credits, refilled by {account.refill:,.0f} a day.{warning}"
