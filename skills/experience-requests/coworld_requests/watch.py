"""Following requests while they run."""

import time
from collections.abc import Callable, Iterable

from coworld_requests.handles import read_request
from coworld_shared.errors import PlatformError
from coworld_shared.platform.client import MAX_IDS, Client
from coworld_shared.platform.models import EpisodeRow, Request

_LONG_POLL_SECONDS = 25.0
_SHORTEST_GAP_SECONDS = 0.5


class Watch:
    """Knows each request's rows, and sleeps until one of them changes.

    The change feed is only a doorbell. Rows always come from the request itself, and all are read again whenever the
    feed is quiet or broken, so a missed change costs time and never an episode.
    """

    def __init__(self, client: Client, interval: float = 15, deadline_minutes: float = 90) -> None:
        self.requests: dict[str, Request] = {}
        self.server = client.server
        self._client = client
        self._interval = interval
        self.deadline = deadline_minutes * 60
        """In seconds."""
        self._stale: set[str] = set()
        self._gone: set[str] = set()
        self._feed: tuple[list[str], str | None] = ([], None)
        self._progress: object = None
        self._moved_at = time.monotonic()

    def rows(self, request_ids: Iterable[str], read: Callable[[str], Request | None] | None = None) -> list[EpisodeRow]:
        """`read` may give None for a request that is gone. Without it, only an order's may be."""
        rows: list[EpisodeRow] = []
        for request_id in (id_ for id_ in request_ids if id_ not in self._gone):
            if request_id not in self.requests or request_id in self._stale:
                request = read(request_id) if read else read_request(self._client, request_id)
                if request is None:
                    self.requests.pop(request_id, None)
                    self._gone.add(request_id)
                    continue
                self.requests[request_id] = request
                self._stale.discard(request_id)
            rows += self.requests[request_id].episodes
        return rows

    def forget(self, request_id: str) -> None:
        """It has just been changed, so it is read again, and the deadline starts anew."""
        self._stale.add(request_id)
        self._progress = None

    @property
    def running(self) -> list[str]:
        return [request_id for request_id, request in self.requests.items() if not request.finished]

    def wait(self, settled: int = 0, *, soon: bool = False) -> bool:
        """Sleep until there may be news. False, at once, when nothing has moved for the whole deadline.

        `settled` is the caller's own measure of progress. `soon` says that it waits for something that the feed does
        not announce, such as a late file.
        """
        progress = (settled, [row.status for request in self.requests.values() for row in request.episodes])
        started = time.monotonic()
        if progress != self._progress:
            self._progress = progress
            self._moved_at = started
        left = self.deadline - (started - self._moved_at)
        if left <= 0:
            return False
        # Look again quickly after news and ever less often without any.
        pause = min(self._interval, left, max(_SHORTEST_GAP_SECONDS, (started - self._moved_at) / 2))
        moved = self._listen(pause if soon else min(_LONG_POLL_SECONDS, self._interval, left))
        running = set(self.running)
        changed = running.intersection(moved or ())
        self._stale = changed or running
        if moved:
            pause = min(pause, _SHORTEST_GAP_SECONDS)
        elif moved is None and not soon:
            pause = min(self._interval, left)
        time.sleep(max(0.0, pause - (time.monotonic() - started)))
        return True

    def _listen(self, seconds: float) -> set[str] | None:
        """The requests that changed, waiting up to `seconds` for one. None when the feed is of no use."""
        ids, cursor = self._feed
        if not set(self.running[:MAX_IDS]) <= set(ids):
            ids = self.running[:MAX_IDS]
            cursor = None
        if not self.running:
            return None
        moved: set[str] = set()
        try:
            while True:
                page = self._client.changes(ids, cursor, seconds if cursor and not moved else 0)
                moved |= page.request_ids
                cursor = page.cursor
                if not page.has_more:
                    break
        except PlatformError:
            self._feed = (ids, None)  # an expired cursor starts over; a missing route means polling
            return None
        self._feed = (ids, cursor)
        return moved | set(self.running[MAX_IDS:])
