"""The record that makes creating requests safe to kill.

Every body is saved, with its idempotency key, before it is sent. Sending a saved body again returns the request
that it already made, so a rerun cannot pay twice, even when the first answer was lost.
"""

import uuid
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from coworld_requests.budget import HIGHEST_PRICE, Budget
from coworld_requests.compose import turn_of, turned
from coworld_shared.errors import PlatformError, QueueFullError
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_shared.records import Format

LEDGER_FILE = "ledger.json"
MAX_EPISODES = 100
"""Per request."""
QUEUE_CAP = 300
"""Episodes that one account may have waiting."""
KEY_PREFIX = "coworld-skills-"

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

    @property
    def episodes(self) -> int:
        return int(self.body.get("num_episodes", 1))

    @property
    def unsent(self) -> bool:
        return self.state in ("saved", "sending")


@dataclass(frozen=True)
class LedgerRecord(Generic[About]):
    server: str
    about: About
    """What the requests are for. Each kind of job has a type of its own."""
    closed: bool = False
    """Nothing more will be sent."""
    parts: list[Part] = field(default_factory=list)


def split(body: Json, most: int = MAX_EPISODES) -> list[Json]:
    """Bodies of at `most` this many episodes, in whole turns of the rotation so that seats stay balanced."""
    total = int(body.get("num_episodes", 1))
    whole_turns = most - most % turn_of(body)
    size = total if total <= most else whole_turns or most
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
        self.parts = list(record.parts)

    @staticmethod
    def load(folder: Path, about: type[About]) -> "Ledger[About] | None":
        record = _format(about).load(folder / LEDGER_FILE)
        return Ledger(folder, record) if record else None

    def save(self) -> None:
        record = LedgerRecord(self.server, self.about, self.closed, self.parts)
        _format(type(self.about)).save(self.folder / LEDGER_FILE, record, durable=True)

    def add(self, parts: Iterable[Part]) -> None:
        """Save more parts in one step, each with a key."""
        self.parts += [replace(part, body=body) for part in parts for body in split(part.body)]
        self.save()

    def request_ids(self, group: str | None = None) -> list[str]:
        return [part.request_id for part in self.parts if part.request_id and group in (None, part.group)]

    def unsent(self, group: str | None = None) -> int:
        """In episodes."""
        return sum(part.episodes for part in self.parts if part.unsent and group in (None, part.group))

    @property
    def created(self) -> int:
        """In episodes."""
        return sum(part.episodes for part in self.parts if part.request_id)

    @property
    def quote(self) -> float | None:
        """The platform's estimate, in credits, for the parts created so far."""
        quotes = [part.quote for part in self.parts if part.quote is not None]
        return sum(quotes) if quotes else None

    def budget(self, limit: float | None) -> Budget:
        """A request that has no quote is counted at the expected price."""
        quoted = sum(part.episodes for part in self.parts if part.quote is not None)
        price = HIGHEST_PRICE if self.quote is None else self.quote / quoted
        bought = sum(part.episodes for part in self.parts if part.request_id or part.state == "sending")
        return Budget(limit, price * bought, price)

    def next_unsent(self) -> int | None:
        """Its index. None also when the ledger is closed."""
        waiting = (index for index, part in enumerate(self.parts) if part.unsent and not self.closed)
        return next(waiting, None)

    def divide(self, index: int, episodes: int) -> None:
        """Cut a part that is only saved into one of at most this many `episodes`, and the rest."""
        part = self.parts[index]
        first = split(part.body, episodes)[0]
        key = f"{first['idempotency_key'][:180]}-rest-{len(self.parts)}"
        rest = {
            **turned(first, first["num_episodes"]),
            "num_episodes": part.episodes - first["num_episodes"],
            "idempotency_key": key,
        }
        self.parts[index : index + 1] = [replace(part, body=first), replace(part, body=rest)]
        self.save()

    def send_next(self, client: Client, limit: float | None) -> bool:
        """Create the next part. False when there is none, or when the budget or the queue has no room for it."""
        index = self.next_unsent()
        if index is None:
            return False
        part = self.parts[index]
        if part.state == "saved":  # one that is `sending` may be paid for already, so it is always asked for again
            is_affordable = self.budget(limit).affords(part.episodes) == part.episodes
            if not (is_affordable and self._queue_has_room(client, part.episodes)):
                return False
        try:
            self._create(client, index)
        except QueueFullError:
            return False
        return True

    def mark_verified(self, index: int) -> None:
        self._update(index, state="verified")

    def close(self, client: Client, running: Collection[str] | None = None) -> None:
        """Send nothing more, and cancel whatever has not been played. Safe to repeat.

        A caller that knows which of the verified requests are still `running` spares a call for each of the others.
        """
        self.closed = True
        self.save()
        for index, part in enumerate(self.parts):
            if part.state == "sending":  # the only way to learn its id is to ask again
                try:
                    self._create(client, index)
                except PlatformError:
                    if self.parts[index].state == "sending":
                        raise
            if self.parts[index].state == "saved":
                self._update(index, state="dropped")
            request_id = self.parts[index].request_id
            if request_id and (running is None or request_id in running or part.state != "verified"):
                client.cancel_request(request_id)

    def _queue_has_room(self, client: Client, episodes: int) -> bool:
        if self.created + episodes <= QUEUE_CAP:
            return True
        ours = set(self.request_ids())
        waiting = 0
        for request in client.my_requests():  # newest first, so ours come early
            waiting += request.pending
            ours.discard(request.id)
            if not ours:
                break
        return waiting + episodes <= QUEUE_CAP

    def _create(self, client: Client, index: int) -> None:
        self._update(index, state="sending")
        try:
            request = client.create_request(self.parts[index].body)
        except PlatformError as error:
            # A known key is answered before these checks run, so each proves that no request exists.
            if isinstance(error, QueueFullError) or error.status in (400, 402, 404, 409, 422):
                self._update(index, state="saved")
            raise
        self._update(index, state="created", request_id=request.id, quote=request.quote)

    def _update(self, index: int, **changes: Any) -> None:
        self.parts[index] = replace(self.parts[index], **changes)
        self.save()


def _format(about: type[About]) -> Format[LedgerRecord[About]]:
    return Format("ledger", LedgerRecord[about])  # type: ignore[valid-type]
