"""A live survey of running requests, served on loopback."""

import json
import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from coworld_artifacts.download import Download
from coworld_requests.handles import expand_handles
from coworld_requests.status import Status
from coworld_requests.watch import Watch
from coworld_shared.episodes.reader import scan
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.loopback import Handler, serving
from coworld_shared.pages import render
from coworld_shared.platform.client import Client
from coworld_survey.errors import errors_of_ours
from coworld_survey.survey import survey
from coworld_survey.wording import page_context

_PAGES = Path(__file__).parent / "pages"


class Dashboard:
    """`refresh` and `follow` talk to the platform. The server only ever reads the last good panels."""

    def __init__(
        self, client: Client, download: Download, names: Sequence[str], highlight: str | None, interval: float
    ) -> None:
        self._client = client
        self._download = download
        self._names = names
        self._highlight = highlight
        self._interval = interval
        self._watch = Watch(client, interval, deadline_minutes=float("inf"))
        self._panels = self._problem = ""
        self._heard_at = time.monotonic()
        self._unsent = 0
        self._settled = -1
        self._context: dict[str, object] = {}

    @property
    def finished(self) -> bool:
        return not (self._watch.running or self._unsent or self._download.awaits_files)

    def refresh(self) -> None:
        ids, self._unsent = expand_handles(self._names, self._client.server)
        self._download.want(self._watch.rows(ids), self._unsent)
        self._download.fetch()
        if self._download.settled != self._settled:
            episodes = scan([self._download.folder])
            try:
                self._context = page_context(survey(episodes, highlight=self._highlight))
            except InputError as error:  # nothing usable yet, or nothing of the highlighted policy's
                why = str(error) if episodes.episodes else ""
                self._context = {"survey": None, "why": why, "errors": errors_of_ours(episodes.episodes)}
            self._settled = self._download.settled
        statuses = [Status.of(self._watch.requests[id_], self._client.server) for id_ in ids]
        self._panels = render(_PAGES / "live.html.j2", statuses=statuses, unsent=self._unsent, **self._context)
        self._heard_at, self._problem = time.monotonic(), ""

    def follow(self, stop: threading.Event) -> None:
        """Until every game is in. If the platform goes away, the last panels stay up and this keeps trying."""
        while not (stop.is_set() or (self.finished and not self._problem)):
            try:
                self._watch.wait(self._download.settled, soon=self._download.awaits_files or bool(self._unsent))
                self.refresh()
            except (CoworldError, OSError) as error:
                self._problem = str(error)
                stop.wait(self._interval)

    def serve(self, port: int) -> AbstractContextManager[str]:
        dashboard = self

        class Pages(Handler):
            def do_GET(self) -> None:
                if self.path == "/state":
                    self.reply(
                        200, json.dumps(dashboard._state()).encode(), "application/json", {"Cache-Control": "no-store"}
                    )
                elif self.path.partition("?")[0] == "/":
                    page = render(_PAGES / "dashboard.html.j2", panels=dashboard._panels)
                    self.reply(200, page.encode(errors="replace"), "text/html; charset=utf-8")
                else:
                    self.reply(404, b"Not found", "text/plain")

        return serving(Pages, port)

    def _state(self) -> dict[str, object]:
        age, finished = time.monotonic() - self._heard_at, self.finished and not self._problem
        stale = not finished and bool(self._problem or age > 2 * self._interval + 3)
        return {"panels": self._panels, "age": age, "finished": finished, "stale": stale, "problem": self._problem}
