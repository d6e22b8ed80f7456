"""Spending that no row shows, such as a policy's or a game's model calls.

Only the account's own total has it, mixed with whatever else the account runs. So we read that total before a job has
games out and again when they are all in. Whatever no request's compute explains counts against the job.
"""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from coworld_shared.platform.models import Credits

WATCHED_SECONDS = 3 * 3600
"""A wave is over by then, even after an hour in the queue."""


@dataclass(frozen=True)
class Meter:
    """The account, just before a job bought games."""

    requests_before: int
    """How many of the job's own requests existed then."""
    at: float
    balance: float
    spent: float | None
    next_refill_at: datetime | None
    charges: dict[str, float]
    """The compute of the account's recent requests."""

    @classmethod
    def start(cls, account: Credits, requests_before: int, bills: Mapping[str, float]) -> Self:
        """`bills` are those that our own ledgers know, by request."""
        charges = _compute(account, bills)
        return cls(requests_before, time.time(), account.balance, account.spent, account.next_refill_at, charges)

    @property
    def was_left(self) -> bool:
        """So long ago that most of the time since was a pause."""
        return time.time() - self.at > WATCHED_SECONDS

    def drained(self, account: Credits, ours: Collection[str], bills: Mapping[str, float]) -> float:
        """What the account has spent since, less the compute of requests that are not `ours`."""
        others = {id_: credits for id_, credits in _compute(account, bills).items() if id_ not in ours}
        explained = sum(max(0, credits - self.charges.get(id_, 0)) for id_, credits in others.items())
        return self._spent_since(account) - explained

    def _spent_since(self, account: Credits) -> float:
        """The balance also falls by what is only held. So it is asked only where the total may have started anew."""
        was_refilled = account.next_refill_at != self.next_refill_at
        refill = min(account.refill, max(0, account.maximum - self.balance)) if was_refilled else 0
        by_balance = self.balance + refill - account.balance
        if self.spent is None or account.spent is None:
            return by_balance
        if account.spent < self.spent:
            return max(account.spent, by_balance)
        by_total = account.spent - self.spent
        return max(by_total, by_balance) if was_refilled else by_total


def _compute(account: Credits, bills: Mapping[str, float]) -> dict[str, float]:
    ids = {*bills, *(each.request_id for each in account.recent if each.request_id)}
    return {id_: max(account.charged_for(id_), bills.get(id_, 0)) for id_ in ids}
