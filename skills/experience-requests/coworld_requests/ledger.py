"""The record that makes creating requests safe to kill.

Every body is saved, with its idempotency key, before it is sent. Sending a saved body again returns the request
that it already made, so a rerun cannot pay twice, even when the first answer was lost.
"""

import time
import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from coworld_requests.budget import Bill, Budget, Cost, Spending
from coworld_requests.compose import turn_of, turned
from coworld_shared.errors import PlatformError, QueueFullError
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Credits, Json, Request
from coworld_shared.records import Format

LEDGER_FILE = "ledger.json"
MAX_EPISODES = 100
"""Per request."""
QUEUE_CAP = 300
"""Episodes that one account may have waiting."""
KEY_PREFIX = "coworld-skills-"
LISTED_WITHIN_SECONDS = 5
"""A new request can be missing from the listing at first."""

_CLOCK_SKEW_SECONDS = 600
_REQUESTS_SEARCHED = 1000

About = TypeVar("About")


@dataclass(frozen=True)
class Part:
    """One request. `sending` means that it may or may not exist; `dropped`, that it never will."""

    group: str
    body: Json
    state: Literal["saved", "sending", "created", "verified", "dropped"] = "saved"
    request_id: str | None = None
    quote: float | None = None
    cell: int = 0
    """Which of a run's seatings it asks for."""
    sent_at: float | None = None
    bill: Bill = Bill(0, 0)  # noqa: RUF009
    over_budget: bool = False
    """It was cancelled at once, since its quote passed the budget."""
    hung: tuple[str, ...] = ()
    """Its episodes that never finished. It was cancelled, and a late result of theirs is ignored."""
    reused: bool = False
    """An earlier job bought it, so it costs this one nothing."""
    shared: bool = False
    """Another order had the same body, and bought it."""

    @property
    def episodes(self) -> int:
        return int(self.body.get("num_episodes", 1))

    @property
    def unsent(self) -> bool:
        return self.state in ("saved", "sending")

    @property
    def may_exist(self) -> bool:
        return self.state not in ("saved", "dropped")


@dataclass(frozen=True)
class LedgerRecord(Generic[About]):
    server: str
    about: About
    """What the requests are for. Each kind of job has a type of its own."""
    closed: bool = False
    """Nothing more will be sent."""
    rehearsal: bool | None = None
    """The sandbox deals its games. None until one has been read."""
    parts: list[Part] = field(kw_only=True)
    """No default: a ledger that had lost them would buy everything again."""

    def __post_init__(self) -> None:
        for part in self.parts:
            if not {"idempotency_key", "roster"} <= part.body.keys():
                raise ValueError("a body lacks its `idempotency_key` or its `roster`")
            if not all("player" in entry for entry in part.body["roster"]):
                raise ValueError("a seat lacks its `player`")


def split(body: Json) -> list[Json]:
    """Bodies that each fit one request, in whole turns of the rotation so that seats stay balanced."""
    total = int(body.get("num_episodes", 1))
    whole_turns = MAX_EPISODES - MAX_EPISODES % turn_of(body)
    size = total if total <= MAX_EPISODES else whole_turns or MAX_EPISODES
    # A key of the user's own names the batch; each part still needs its own.
    key = body.get("idempotency_key") or f"{KEY_PREFIX}{uuid.uuid4()}"
    return [
        {**body, "num_episodes": min(size, total - start), "idempotency_key": f"{key[:190]}-{n}" if n else key}
        for n, start in enumerate(range(0, total, size))
    ]


class Ledger(Generic[About]):
    """The requests of one job. Hold `files.locked(folder)` while changing it."""

    def __init__(self, folder: Path, record: LedgerRecord[About]) -> None:
        self.folder = folder
        self.server = record.server
        self.about = record.about
        self.closed = record.closed
        self.rehearsal = record.rehearsal
        self.parts = list(record.parts)
        self.usual_price: float | None = None
        """What the account has lately paid for an episode of this game. It is looked up anew by each command."""

    @staticmethod
    def load(folder: Path, about: type[About]) -> "Ledger[About] | None":
        record = _format(about).load(folder / LEDGER_FILE)
        return Ledger(folder, record) if record else None

    def save(self) -> None:
        record = LedgerRecord(self.server, self.about, self.closed, self.rehearsal, parts=self.parts)
        _format(type(self.about)).save(self.folder / LEDGER_FILE, record, durable=True)

    def add(self, parts: Iterable[Part]) -> None:
        """Save more parts in one step, each with a key."""
        self.parts += [replace(part, body=body) for part in parts for body in split(part.body)]
        self.save()

    def request_ids(self, group: str | None = None) -> list[str]:
        return [part.request_id for part in self.parts if part.request_id and group in (None, part.group)]

    @property
    def own_parts(self) -> list[Part]:
        return [part for part in self.parts if not part.reused]

    def unsent(self, group: str | None = None) -> int:
        """In episodes."""
        return sum(part.episodes for part in self.parts if part.unsent and group in (None, part.group))

    @property
    def created(self) -> int:
        """In episodes."""
        return sum(part.episodes for part in self.own_parts if part.request_id)

    @property
    def spending(self) -> Spending:
        return Spending.of(self.costs)

    def budget(self, limit: float | None) -> Budget:
        return Budget.of(limit, self.costs, self.usual_price)

    @property
    def costs(self) -> list[Cost]:
        return [Cost(part.episodes, part.quote, part.bill) for part in self.own_parts if part.may_exist]

    def take_bills(self, requests: Iterable[Request], account: Credits | None) -> None:
        """Note what these have been charged. A charge that the platform no longer shows is kept."""
        bills = {}
        for request in requests:
            bills[request.id] = Bill.of(request, account)
            self.rehearsal = request.is_rehearsal
        before = list(self.parts)
        for index, part in enumerate(before):
            bill = bills.get(part.request_id or "")
            if bill and bill.credits >= part.bill.credits:
                self.parts[index] = replace(part, bill=bill)
        if self.parts != before:
            self.save()

    def next_unsent(self) -> int | None:
        """Its index. None also when the ledger is closed."""
        waiting = (index for index, part in enumerate(self.parts) if part.unsent and not self.closed)
        return next(waiting, None)

    def discard_saved(self, start: int) -> None:
        """Forget the parts from this index on that were certainly never bought."""
        self.parts[start:] = [part for part in self.parts[start:] if part.state != "saved"]
        self.save()

    def send_next(self, client: Client, limit: float | None) -> bool:
        """Create the next part. False when there is none, or when the budget or the queue has no room for it.

        Half of an order answers nothing, so the budget must cover all that is saved.
        """
        index = self.next_unsent()
        if index is None:
            return False
        budget = self.budget(limit)
        if self.parts[index].state == "sending":  # the budget counts it already
            return self._recover(client, index) if budget.is_passed else self._create(client, index)
        if budget.must_learn_the_price(self.unsent()):
            self._cut_off_one_episode(index)
        elif budget.affords(self.unsent()) < self.unsent():
            return False
        return self._queue_has_room(client, self.parts[index].episodes) and self._create(client, index)

    def _recover(self, client: Client, index: int) -> bool:
        """Learn what became of a part whose answer was lost, without buying it. False when the queue is full.

        Only asking again gives its id. But asking buys it if it does not exist, so the account's list comes first.
        """
        part = self.parts[index]
        if not self._may_be_listed(client, part):
            age = time.time() - (part.sent_at or 0)
            time.sleep(min(LISTED_WITHIN_SECONDS, max(0, LISTED_WITHIN_SECONDS - age)))
            if not self._may_be_listed(client, part):
                self.update(index, state="saved")
                return True
        return self._create(client, index)

    def _may_be_listed(self, client: Client, part: Part) -> bool:
        """A listing shows no keys, so any recent request of this size that we do not know may be the one."""
        ours = self.request_ids()
        since = (part.sent_at or 0) - _CLOCK_SKEW_SECONDS
        for request in islice(client.my_requests(), _REQUESTS_SEARCHED):
            is_recent = request.created_at is None or request.created_at.timestamp() >= since
            if is_recent and request.episode_count == part.episodes and request.id not in ours:
                return True
        return False

    def _cut_off_one_episode(self, index: int) -> None:
        part = self.parts[index]
        if part.episodes > 1:
            key = f"{part.body['idempotency_key'][:190]}-rest"
            rest = {**turned(part.body, 1), "num_episodes": part.episodes - 1, "idempotency_key": key}
            self.parts[index : index + 1] = [
                replace(part, body={**part.body, "num_episodes": 1}),
                replace(part, body=rest),
            ]
            self.save()

    def close(self, client: Client, running: Collection[str] | None = None, *, shared_too: bool = True) -> None:
        """Send nothing more, and cancel whatever has not been played. Safe to repeat.

        A caller that knows which of the verified requests are still `running` spares a call for each of the others.
        """
        self.closed = True
        self.save()
        for index, part in enumerate(self.parts):
            if part.state == "sending":
                try:
                    self._recover(client, index)
                except PlatformError:
                    if self.parts[index].state == "sending":
                        raise
            if self.parts[index].state == "saved":
                self.update(index, state="dropped")
            request_id = self.parts[index].request_id
            may_be_running = running is None or request_id in running or part.state != "verified"
            if request_id and may_be_running and not part.reused and (shared_too or not part.shared):
                client.cancel_request(request_id)

    def _queue_has_room(self, client: Client, episodes: int) -> bool:
        if self.created + episodes <= QUEUE_CAP:
            return True
        ours = {part.request_id for part in self.own_parts if part.request_id}
        waiting = 0
        for request in client.my_requests():  # newest first, so ours come early
            waiting += request.pending
            ours.discard(request.id)
            if not ours:
                break
        return waiting + episodes <= QUEUE_CAP

    def _create(self, client: Client, index: int) -> bool:
        """False when the queue is full."""
        self.update(index, state="sending", sent_at=self.parts[index].sent_at or time.time())
        try:
            request = client.create_request(self.parts[index].body)
        except PlatformError as error:
            # A known key is answered before these checks run, so each proves that no request exists.
            if isinstance(error, QueueFullError) or error.status in (400, 402, 404, 409, 422):
                self.update(index, state="saved", sent_at=None)
            if isinstance(error, QueueFullError):
                return False
            raise
        self.update(index, state="created", request_id=request.id, quote=request.quote)
        return True

    def update(self, index: int, **changes: Any) -> None:
        self.parts[index] = replace(self.parts[index], **changes)
        self.save()


def _format(about: type[About]) -> Format[LedgerRecord[About]]:
    return Format("ledger", LedgerRecord[about])  # type: ignore[valid-type]
