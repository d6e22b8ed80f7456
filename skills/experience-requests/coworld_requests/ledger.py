"""The record that makes creating requests safe to kill.

Every body is saved, with its idempotency key, before it is sent. Sending a saved body again returns the request
that it already made, so a rerun cannot pay twice, even when the first answer was lost.
"""

import time
import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Generic

from coworld_requests import vault
from coworld_requests.budget import HIGHEST_PRICE, Bill, Budget, Cost, Spending, unexplained_price
from coworld_requests.compose import turn_of, turned
from coworld_requests.ledger_record import About, LedgerRecord, Part, is_ahead, job_of, ledger_format
from coworld_requests.meter import WATCHED_SECONDS, Meter
from coworld_shared.errors import InputError, PermitError, PlatformError, QueueFullError, RefusedError
from coworld_shared.files import keep_out_of_git
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Credits, Json, Request
from coworld_shared.progress import note
from coworld_shared.records import DamagedError

LEDGER_FILE = "ledger.json"
MAX_EPISODES = 100
"""Per request."""
QUEUE_CAP = 300
"""Episodes that one account may have waiting."""
KEY_PREFIX = "coworld-skills-"
LISTED_WITHIN_SECONDS = 5
"""A new request can be missing from the listing at first."""
WRITTEN_BY_A_JOB = (
    *(LEDGER_FILE, "bulletin.json", "comparison.json", "tuned.json", "report.html", ".lock*", ".*.part"),
    *("baseline/", "candidate*/", "abandoned-*/", "warehouse/", "round-*/", "samples/", "uploads/", "ab/", "ab.*/"),
)
"""Patterns for all that any kind of job puts in its folder."""
READ_BACK_SECONDS = 31
DEMO_MARKER = ".made-by-demo"
"""In the folder of a run that is not to be remembered."""

_NOTHING_TO_SPEAK_OF = 0.01
_CLOCK_SKEW_SECONDS = 600
_REQUESTS_SEARCHED = 1000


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
        self.job = job_of(record) or uuid.uuid4().hex[:16]
        self.revision = record.revision
        self.meter = record.meter
        self.usual_price: float | None = None
        """What the account has lately paid for an episode of this game. It is looked up anew by each command."""

    @staticmethod
    def load(folder: Path, about: type[About]) -> "Ledger[About] | None":
        """Of the job that is in this folder, or was: from the folder or from the vault, whichever knows more."""
        try:
            record = ledger_format(about).load(folder / LEDGER_FILE)
        except DamagedError as error:
            if vault.job_at(folder) is None:
                raise
            raise DamagedError(f"{error} Or delete that one file, and its second copy is used.") from error
        job = job_of(record) if record else vault.job_at(folder)
        copy = None
        with suppress(DamagedError):  # also one of another kind of job
            copy = ledger_format(about).load(vault.copy_of(job)) if job else None
        if copy and (record is None or is_ahead(copy, record)):
            return Ledger(folder, copy)
        return Ledger(folder, record) if record else None

    @property
    def is_in_its_folder(self) -> bool:
        return (self.folder / LEDGER_FILE).exists()

    @property
    def file(self) -> Path:
        return self.folder / LEDGER_FILE if self.is_in_its_folder else vault.copy_of(self.job)

    def save(self) -> None:
        self.revision += 1
        state = self.closed, self.rehearsal, self.job, self.revision, self.meter
        record = LedgerRecord(self.server, self.about, *state, parts=self.parts)
        kind = type(self.about)
        if not (self.folder / DEMO_MARKER).exists():
            ledger_format(kind).save(vault.copy_of(self.job, create=True), record, durable=True)
            if kind is not dict:
                vault.remember(self.folder, self.job, kind.__name__)
        ledger_format(kind).save(self.folder / LEDGER_FILE, record, durable=True)
        keep_out_of_git(self.folder, WRITTEN_BY_A_JOB)

    def add(self, parts: Iterable[Part]) -> None:
        """Save more parts in one step, each with a key."""
        self.parts += [replace(part, body=body) for part in parts for body in split(part.body)]
        self.save()

    def request_ids(self, group: str | None = None) -> list[str]:
        """Of the requests that the platform still has."""
        parts = (part for part in self.parts if group in (None, part.group) and not part.has_vanished)
        return [part.request_id for part in parts if part.request_id]

    def read(self, client: Client, request_id: str) -> Request | None:
        """None if the request has vanished. It is then written off."""
        index = next(index for index, part in enumerate(self.parts) if part.request_id == request_id)
        part = self.parts[index]
        is_new = time.time() - (part.sent_at or 0) < READ_BACK_SECONDS and part.state != "verified"
        request = client.request_unless_gone(request_id, patience=READ_BACK_SECONDS if is_new else 2)
        if request is None:
            self.update(index, has_vanished=True, state="verified")
            note(
                f"The platform no longer has {request_id}, so it is written off. Whatever it may have cost still "
                "counts."
            )
        return request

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
        return [part.cost for part in self.own_parts if part.may_exist]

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

    def start_the_meter(self, account: Credits | None) -> None:
        """Before a purchase. It is saved with that."""
        if account and self.meter is None:
            self.meter = Meter.start(
                account, sum(bool(part.request_id) for part in self.own_parts), _recent_bills(self.server, time.time())
            )

    def stop_the_meter(self, account: Credits | None) -> float:
        """Once no game is out, and every bill is taken.

        Gives what no request explains, which the last ones now bear.
        """
        meter = self.meter
        if meter is None or account is None or any(part.state == "sending" for part in self.parts):
            return 0
        own = [index for index, part in enumerate(self.parts) if part.request_id and not part.reused]
        latest = own[meter.requests_before :]
        costs = [self.parts[index].cost for index in latest]
        episodes = sum(cost.episodes for cost in costs)
        ours = [str(self.parts[index].request_id) for index in own]
        unexplained = (
            meter.drained(account, ours, _recent_bills(self.server, meter.at))
            - Budget.of(None, costs, self.usual_price).committed
        )
        if meter.was_left:
            unexplained = min(unexplained, episodes * max(HIGHEST_PRICE, unexplained_price(self.costs)))
        if unexplained < _NOTHING_TO_SPEAK_OF or not episodes:
            unexplained = 0
        for index in latest if unexplained else ():
            self.parts[index] = replace(
                self.parts[index], unexplained=unexplained * self.parts[index].episodes / episodes
            )
        self.meter = None
        self.save()
        return unexplained

    def reopen(self) -> None:
        """Let a closed job buy again."""
        self.parts = [replace(part, was_stopped=True) for part in self.parts if part.state != "dropped"]
        self.closed = False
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
                self.cancel(client, request_id)

    def cancel(self, client: Client, request_id: str, *, patience: float = 0) -> None:
        try:
            if request_id in self.request_ids():
                client.cancel_request(request_id, patience=patience)
        except RefusedError as error:
            if error.status != 404:
                raise
            if self.read(client, request_id):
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
        is_a_first_try = self.parts[index].state == "saved"
        self.update(index, state="sending", sent_at=self.parts[index].sent_at or time.time())
        try:
            request = client.create_request(self.parts[index].body)
        except PlatformError as error:
            # A known key is answered before these checks run, so each proves that no request exists.
            is_refused = isinstance(error, QueueFullError) or error.status in (400, 402, 404, 409, 422)
            if is_refused or (isinstance(error, PermitError) and is_a_first_try):
                self.update(index, state="saved", sent_at=None)
            if isinstance(error, QueueFullError):
                return False
            raise
        self.update(index, state="created", request_id=request.id, quote=request.quote)
        return True

    def update(self, index: int, **changes: Any) -> None:
        self.parts[index] = replace(self.parts[index], **changes)
        self.save()


def _recent_bills(server: str, moment: float) -> dict[str, float]:
    """The compute of this repository's requests of around then and since. The account lists only its newest few."""
    since = moment - WATCHED_SECONDS
    bills: dict[str, float] = {}
    for file in vault.ledgers_since(since):
        with suppress(InputError, OSError):
            record = ledger_format(dict[str, Any]).load(file)
            own = (
                part
                for part in (record.parts if record and record.server == server else ())
                if not part.reused and (part.sent_at or 0) >= since
            )
            bills |= {part.request_id: part.bill.credits for part in own if part.request_id}
    return bills
