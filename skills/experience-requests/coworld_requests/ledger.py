"""The record that makes creating requests safe to kill.

Every body is saved, with its idempotency key, before it is sent. Sending a saved body again returns the request
that it already made, so a rerun cannot pay twice, even when the first answer was lost.
"""

import re
import uuid
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, Self

from coworld_requests.compose import ROTATES
from coworld_shared.episodes.records import LEDGER_FILE
from coworld_shared.errors import InputError, PlatformError, QueueFullError
from coworld_shared.files import Format, data_dir
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json, Request

MAX_EPISODES = 100
"""Per request."""
QUEUE_CAP = 300
"""Episodes that one account may have waiting."""

KEY_PREFIX = "coworld-skills-"
_FORMAT = Format("ledger", 1)
_READ_BACK_PATIENCE = 31


@dataclass(frozen=True)
class Part:
    """One request. `sending` means that it may or may not exist; `dropped`, that it never will."""

    group: str
    body: Json
    state: Literal["saved", "sending", "created", "verified", "dropped"] = "saved"
    request_id: str | None = None
    quote: float | None = None

    @property
    def episodes(self) -> int:
        return int(self.body.get("num_episodes", 1))

    @property
    def unsent(self) -> bool:
        return self.state in ("saved", "sending")


def split(body: Json) -> list[dict[str, Any]]:
    """Bodies that each fit one request, in whole turns of the rotation so that seats stay balanced."""
    total = int(body.get("num_episodes", 1))
    turn = sum(entry.get("slot", ROTATES) == ROTATES for entry in body["roster"]) or 1
    size = total if total <= MAX_EPISODES else (MAX_EPISODES - MAX_EPISODES % turn or MAX_EPISODES)
    # A key of the user's own names the batch; each part still needs its own.
    key = body.get("idempotency_key") or f"{KEY_PREFIX}{uuid.uuid4()}"
    return [
        {**body, "num_episodes": min(size, total - start), "idempotency_key": f"{key[:190]}-{n}" if n else key}
        for n, start in enumerate(range(0, total, size))
    ]


class Ledger:
    """The requests of one job. Hold `files.locked(folder)` while changing it."""

    def __init__(self, folder: Path, server: str, about: Json, parts: list[Part], closed: bool = False) -> None:
        self.folder, self.server, self.about, self.parts, self.closed = folder, server, about, parts, closed

    @classmethod
    def start(cls, folder: Path, server: str, bodies: Mapping[str, Json], about: Json) -> Self:
        """Save one body per group. The groups' parts alternate, so that they are played at about the same time."""
        groups = ([Part(group, part) for part in split(body)] for group, body in bodies.items())
        ledger = cls(folder, server, about, [part for parts in zip_longest(*groups) for part in parts if part])
        ledger._save()
        return ledger

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / LEDGER_FILE).exists():
            return None
        saved = _FORMAT.load(folder / LEDGER_FILE)
        try:
            return cls(folder, saved["server"], saved["about"], [Part(**p) for p in saved["parts"]], saved["closed"])
        except (KeyError, TypeError) as error:
            raise InputError(f"{folder / LEDGER_FILE} is damaged ({error!r}). Restore it; do not edit it.") from error

    def add(self, bodies: Iterable[tuple[str, Json]]) -> None:
        """Save more bodies, each with its group, in one step."""
        self.parts += [Part(group, part) for group, body in bodies for part in split(body)]
        self._save()

    def request_ids(self, group: str | None = None) -> list[str]:
        return [part.request_id for part in self.parts if part.request_id and group in (None, part.group)]

    @property
    def unsent(self) -> bool:
        return any(part.unsent for part in self.parts)

    @property
    def quote(self) -> float | None:
        """The platform's estimate, in credits, for the parts created so far."""
        quotes = [part.quote for part in self.parts if part.quote is not None]
        return sum(quotes) if quotes else None

    def send_next(self, client: Client) -> bool:
        """Create the next part. False when there is none, or when the queue has no room for it yet."""
        index = next((index for index, part in enumerate(self.parts) if part.unsent), None)
        if index is None or self.closed:
            return False
        if self.parts[index].state == "saved" and not self._has_room(client, self.parts[index].episodes):
            return False
        try:
            self._create(client, index)
        except QueueFullError:
            return False
        return True

    def unverified(self, client: Client) -> list[tuple[int, Request]]:
        """Each part that is created but not yet checked, read back from the platform."""
        return [
            (index, client.request(part.request_id, patience=_READ_BACK_PATIENCE))
            for index, part in enumerate(self.parts)
            if part.state == "created" and part.request_id
        ]

    def mark_verified(self, index: int) -> None:
        self._update(index, state="verified")

    def annotate(self, **facts: Any) -> None:
        self.about = {**self.about, **facts}
        self._save()

    def close(self, client: Client, running: Collection[str] | None = None) -> None:
        """Send nothing more, and cancel whatever has not been played. Safe to repeat.

        A caller that knows which of the verified requests are still `running` spares a call for each of the others.
        """
        self.closed = True
        self._save()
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

    def _has_room(self, client: Client, episodes: int) -> bool:
        if sum(part.episodes for part in self.parts if part.request_id) + episodes <= QUEUE_CAP:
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
        self._save()

    def _save(self) -> None:
        content = {"server": self.server, "about": self.about, "closed": self.closed}
        _FORMAT.save(self.folder / LEDGER_FILE, content | {"parts": [asdict(p) for p in self.parts]}, durable=True)


def is_handle(name: str) -> bool:
    return re.fullmatch("batch_[0-9a-f]+", name) is not None


def handle_folder(handle: str, *, create: bool = False) -> Path:
    return data_dir("requests", handle, create=create)


def saved_ledgers(server: str) -> list[Ledger]:
    """Every handle's ledger for this server, oldest first."""
    files = sorted(handle_folder("").glob(f"*/{LEDGER_FILE}"), key=lambda file: file.stat().st_mtime)
    return [ledger for file in files if (ledger := Ledger.load(file.parent)) and ledger.server == server]


def open_handle(handle: str, server: str) -> Ledger:
    """The ledger behind a handle, the one name that `request create` gives to all the parts of a body."""
    ledger = Ledger.load(handle_folder(handle))
    if ledger is None:
        raise InputError(f"There is no {handle}. Check `request list`; a handle works only in the repo that made it.")
    if ledger.server != server:
        raise InputError(f"{handle} was made on {ledger.server}, not {server}. Pass --server {ledger.server}.")
    return ledger


def expand_handles(names: Iterable[str], server: str) -> tuple[list[str], int]:
    """The request ids behind ids and handles, and how many episodes those handles have yet to send."""
    ids, unsent = [], 0
    for name in names:
        ledger = open_handle(name, server) if is_handle(name) else None
        ids += ledger.request_ids() if ledger else [name]
        unsent += sum(part.episodes for part in ledger.parts if part.unsent) if ledger else 0
    return list(dict.fromkeys(ids)), unsent
