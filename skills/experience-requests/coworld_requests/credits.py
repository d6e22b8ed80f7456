"""The account's balance."""

from coworld_shared.errors import PlatformError
from coworld_shared.platform.client import Client

DAILY_REFILL = 71
"""Credits, for an ordinary account."""
CREDITS_PER_EPISODE = (0.5, 3.3)
"""The range of quotes that has been seen. No route gives a price before a request exists."""


def cost_line(episodes: int) -> str:
    low, high = CREDITS_PER_EPISODE
    return (
        f"Cost: {episodes * low:,.0f} to {episodes * high:,.0f} credits, going by past quotes of {low} to {high} each."
    )


def balance_line(client: Client, episodes: int = 0) -> str:
    """Never an error: a player's token may not read the balance, and can still spend it."""
    try:
        account = client.credits()
    except PlatformError as error:
        if error.status not in (403, 404):
            raise
        return "Balance: unknown, as this login may not read it."
    short = account.enforced and account.balance < episodes * CREDITS_PER_EPISODE[1]
    warning = " It may not cover this; if it runs out, the same command resumes after a refill." if short else ""
    return f"Balance: {account.balance:,.1f} credits, refilled by {account.refill:,.0f} a day.{warning}"
