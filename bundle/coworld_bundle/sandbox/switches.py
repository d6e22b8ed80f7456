"""How the sandbox behaves, and the ways in which it can be made to misbehave."""

import threading
from collections import Counter
from dataclasses import dataclass, field

FAULTS = {
    "rate-limit": "an API call gets the marked 429, with Retry-After",
    "server-error": "an API call gets a 503 in plain text",
    "queue-full": "a create call gets the unmarked 429",
    "no-credits": "a create call gets 402",
    "permit-required": "a create call gets 403, for want of the human's permit",
    "vanished": "a new request is played and charged, but once it has been read it is never found again",
    "lost-create": "a create call takes effect, but its answer is lost",
    "new-404": "reading a request gets 404",
    "wrong-seats": "a new request is dealt its seats in reverse",
    "straggler": "a new request's first episode never finishes",
    "feed-down": "the change feed gets 404",
    "feed-expired": "a feed cursor gets 410",
    "late-files": "a manifest lists a finished episode's files as pending",
    "expired-url": "storage answers 403",
    "cut-download": "storage hangs up half way",
    "hostile-name": "a manifest gives a file a name that climbs out of its folder",
    "no-results": "results are listed as unavailable",
    "forbidden-results": "a manifest that includes results gets 403",
    "rival-logs": "a manifest lists rivals' logs, as unavailable",
    "retried": "a new request's first episode fails, and is played again once its files have been asked for",
    "leaky-error": "a new request's first episode fails, with a token and a signed URL in its error",
}
CONDITIONS = {
    "price-rise": "an episode is quoted and charged at three times the price",
    "low-quote": "an episode is charged three times its quote",
    "high-quote": "an episode is charged a fifth of its quote",
    "model-calls": "an episode drains three times its charge more, which only the account's total shows",
    "new-build": "the league has moved to another build of its game",
    "no-quote": "a new request comes with no quote",
    "no-charges": "neither rows nor the account say what was charged",
    "withdrawn": "the last rival in a roster has been withdrawn, so a create call gets 400",
    "opted-out": "a private request that names the best rival gets 409",
    "player-token": "only the caller's own memberships are listed",
    "empty-divisions": "above its division, a league has an empty one and one for qualifying",
    "cancel-running": "cancelling a request also stops its running episodes, which are charged all the same",
    "model-limit": "a league limits each seat's spending on models to 5 cents",
}
"""These last. With `=N` they begin at the Nth request."""


@dataclass
class Switches:
    pace: float = 0.25
    """Seconds between the starts of a request's episodes. Each then takes 4 to 12 times as long."""
    latency: float = 0.0
    """Seconds added to every answer."""
    clone: bool = False
    """Deal recordings again when they run out. For load tests only: statistics on clones mean nothing."""
    token: str | None = None
    """The bearer token to insist on."""
    credits: float = 1000.0
    faults: Counter[str] = field(default_factory=Counter)
    """How many more times each of `FAULTS` strikes, and at which request each of `CONDITIONS` begins."""
    price: float = 1.0
    """The credits that an episode is charged."""
    quote: float | None = None
    """And quoted at. Default: the price."""
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def strikes(self, fault: str) -> bool:
        with self._lock:
            if self.faults[fault] <= 0:
                return False
            self.faults[fault] -= 1
            return True
