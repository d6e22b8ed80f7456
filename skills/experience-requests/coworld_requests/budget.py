"""The one rule on spending: nothing is sent when charged plus held plus its expected price passes the budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from coworld_shared.platform.models import Credits, Request
from coworld_shared.words import count

LOWEST_PRICE = 0.15
LOWEST_QUOTE = 0.5
HIGHEST_PRICE = 3.3
"""Credits for an episode, of the charges and quotes that have been seen. No route gives a price in advance."""
DAILY_REFILL = 71
"""Credits, for an ordinary account."""

_CREDITS_PER_USD = 10
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Bill:
    """What the platform has charged for one request so far."""

    credits: float
    episodes: int
    """Those whose charge is known. One that was cancelled before it started is free."""
    price: float | None = None
    """The mean charge of a game that was played to its end."""
    is_over: bool = False
    """None of its episodes is left to play."""

    @classmethod
    def of(cls, request: Request, account: Credits | None) -> Self:
        """From the rows. The account's own figure for a request that is over counts too, and the higher stands."""
        per_usd = account.per_usd if account else _CREDITS_PER_USD
        finished = [row for row in request.episodes if row.finished]
        charges = {row.id: per_usd * row.cost_usd for row in finished if row.cost_usd is not None}
        free = [row for row in finished if row.id not in charges and not row.has_started]
        completed = [row.id for row in finished if row.status == "completed"]
        total = account.charged_for(request.id) if account and request.finished else 0
        if total > sum(charges.values()) + _ROUNDING:
            return cls(total, len(finished), total / len(completed) if completed else None, is_over=True)
        prices = [charges[id_] for id_ in completed if id_ in charges]
        price = sum(prices) / len(prices) if prices else None
        return cls(sum(charges.values()), len(charges) + len(free), price, request.finished)


@dataclass(frozen=True)
class Cost:
    """Of one request that exists, or may."""

    episodes: int
    quote: float | None
    bill: Bill
    unexplained: float = 0
    """Its share of what the account spent, beyond all compute, while it was out."""

    @property
    def quoted_price(self) -> float:
        return (self.quote or 0) / self.episodes


@dataclass(frozen=True)
class Budget:
    limit: float | None
    committed: float = 0
    """The credits that were charged, and those held for episodes whose charge is not known yet."""
    price: float = HIGHEST_PRICE
    """Expected of the next episode."""
    priced_by: Literal["guess", "account", "job"] = "job"

    @classmethod
    def of(cls, limit: float | None, costs: Sequence[Cost], usual_price: float | None = None) -> Self:
        """`costs` are a job's, oldest first. `usual_price` is what the account has lately paid in this game."""
        price = _expected_price(costs, usual_price)
        beyond_compute = unexplained_price(costs)
        latest_quote = _latest_quote(costs)
        committed = sum(cost.unexplained for cost in costs)
        for cost in costs:
            each = price
            if cost.quote and latest_quote:
                each *= cost.quoted_price / latest_quote
            if not cost.unexplained:
                each += beyond_compute
            committed += cost.bill.credits + each * (cost.episodes - cost.bill.episodes)
        if costs:
            return cls(limit, committed, price + beyond_compute, "job")
        return cls(limit, committed, price, "guess" if usual_price is None else "account")

    def must_learn_the_price(self, episodes: int) -> bool:
        """From a first request of one episode. Past charges spare it that, if the budget has room to spare too."""
        if self.limit is None or self.priced_by == "job":
            return False
        if self.priced_by == "guess":
            return self.limit >= LOWEST_QUOTE
        has_room = Budget(self.limit).affords(episodes) == episodes
        return bool(self.affords(1)) and not has_room

    def may_fall_short_of(self, episodes: int) -> bool:
        """At the highest price that is known."""
        return replace(self, price=max(self.price, HIGHEST_PRICE)).affords(episodes) < episodes

    def affords(self, episodes: int) -> int:
        """How many of these `episodes` may be bought."""
        if self.limit is None or not self.price:
            return episodes
        room = max(0, self.limit - self.committed)
        return int(min(episodes, room / self.price + _ROUNDING))

    @property
    def is_passed(self) -> bool:
        return self.limit is not None and self.committed > self.limit + _ROUNDING * max(1, self.price)


def _expected_price(costs: Sequence[Cost], usual_price: float | None) -> float:
    """Charges say more than quotes, which have been both over and under. A quote that has risen since still counts."""
    latest_quote = _latest_quote(costs)
    charged = [cost for cost in costs if cost.bill.price is not None]
    if not charged:
        return max(latest_quote, usual_price or 0) or HIGHEST_PRICE
    latest = charged[-1]
    total = sum((cost.bill.price or 0) * cost.bill.episodes for cost in charged)
    mean = total / sum(cost.bill.episodes for cost in charged)
    price = max(mean, latest.bill.price or 0)
    if latest.quote:
        return price * max(1, latest_quote / latest.quoted_price)
    return price


def unexplained_price(costs: Sequence[Cost]) -> float:
    """For an episode: the mean, or that of the latest request that is in, if that is higher."""
    played = [cost for cost in costs if cost.bill.price is not None or cost.unexplained]
    if not played:
        return 0
    mean = sum(cost.unexplained for cost in played) / sum(cost.episodes for cost in played)
    return max(mean, played[-1].unexplained / played[-1].episodes)


def _latest_quote(costs: Sequence[Cost]) -> float:
    """For an episode; 0 without one."""
    return next((cost.quoted_price for cost in reversed(costs) if cost.quote), 0)


@dataclass(frozen=True)
class Spending:
    """Quoted against charged, for a whole job."""

    quoted: float | None
    charged: float | None
    unknown: int
    """Episodes whose charge the platform has not given."""
    unexplained: float = 0
    """The part of `charged` that only the account's total showed."""

    @classmethod
    def of(cls, costs: Sequence[Cost]) -> Self:
        quotes = [cost.quote for cost in costs if cost.quote is not None]
        charges = [cost.bill.credits + cost.unexplained for cost in costs if cost.bill.episodes or cost.unexplained]
        unknown = sum(cost.episodes - cost.bill.episodes for cost in costs)
        quoted = round(sum(quotes), 6) if quotes else None
        charged = round(sum(charges), 6) if charges else None
        return cls(quoted, charged, unknown, round(sum(cost.unexplained for cost in costs), 6))

    def __str__(self) -> str:
        quoted = "none quoted" if self.quoted is None else f"{round(self.quoted, 2):g} quoted"
        if self.charged is None:
            return f"Credits: {quoted}; the platform has given no charge{' yet' * bool(self.unknown)}."
        rest = (
            f", and {count(self.unknown, 'episode')} not billed yet, which may cost as much as the others"
            if self.unknown
            else ""
        )
        said = f"Credits: {quoted}, {round(self.charged, 2):g} charged{rest}."
        if not self.unexplained:
            return said
        return (
            f"{said} That includes {round(self.unexplained, 2):g} that the account spent while these games were out, "
            "and that no request explains. Model calls cost so, and it counts against the budget."
        )


def episodes_for(balance: float) -> tuple[int, int]:
    """The fewest and the most, at past prices."""
    return int(max(0, balance) / HIGHEST_PRICE), int(max(0, balance) / LOWEST_PRICE)
