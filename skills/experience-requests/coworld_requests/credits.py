"""The account's balance, and what an order is likely to take from it."""

from coworld_requests.budget import HIGHEST_PRICE, LOWEST_PRICE
from coworld_shared.errors import PlatformError
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Credits


def read_account(client: Client) -> Credits | None:
    """None when this login may not read the balance, which it can still spend."""
    try:
        return client.credits()
    except PlatformError as error:
        if error.status not in (403, 404):
            raise
        return None


def cost_line(episodes: int, usual_price: float | None, label: str = "Cost") -> str:
    if usual_price:
        basis = f"going by your recent requests in this game, at {usual_price:.2g} each"
        return f"{label}: about {max(1, episodes * usual_price):,.0f} credits, {basis}."
    return (
        f"{label}: {episodes * LOWEST_PRICE:,.0f} to {episodes * HIGHEST_PRICE:,.0f} credits, "
        f"since an episode has been charged or quoted at {LOWEST_PRICE} to {HIGHEST_PRICE}."
    )


def balance_line(account: Credits | None, most_needed: float = 0) -> str:
    if account is None:
        return "Balance: unknown, as this login may not read it."
    short = account.enforced and account.balance < most_needed
    warning = " It may not cover this; if it runs out, the same command resumes after a refill." if short else ""
    return f"Balance: {account.balance:,.1f} credits, refilled by {account.refill:,.0f} a day.{warning}"


def forecast(account: Credits | None, episodes: int, usual_price: float | None, label: str = "Cost") -> list[str]:
    """What a dry run says of money."""
    return [cost_line(episodes, usual_price, label), balance_line(account, episodes * (usual_price or HIGHEST_PRICE))]
