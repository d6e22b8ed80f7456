"""A live survey of running requests, served on loopback."""

import json
import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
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


@dataclass(frozen=True)
class _Shown:
    """Replaced whole, so that the page never hears "finished" beside the panels of an earlier moment."""

    panels: str
    finished: bool
    heard_at: float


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
        self._shown = _Shown("", finished=False, heard_at=time.monotonic())
        self._problem = ""
        self._unsent = 0
        self._surveyed: object = None
        self._context: dict[str, object] = {}

    @property
    def finished(self) -> bool:
        return self._shown.finished

    def refresh(self) -> None:
        ids, self._unsent = expand_handles(self._names, self._client.server)
        rows = self._watch.rows(ids)
        self._download.want(rows, self._unsent)
        self._download.fetch()
        progress = (self._download.settled, self._unsent, [row.status for row in rows])
        if progress != self._surveyed:
            episodes = scan([self._download.folder])
            try:
                self._context = page_context(survey(episodes, highlight=self._highlight))
            except InputError as error:  # nothing usable yet, or nothing of the highlighted policy's
                why = str(error) if episodes.episodes else ""
                self._context = {"survey": None, "why": why, "errors": errors_of_ours(episodes.episodes)}
            self._surveyed = progress
        statuses = [Status.of(self._watch.requests[id_], self._client.server) for id_ in ids]
        panels = render(_PAGES / "live.html.j2", statuses=statuses, unsent=self._unsent, **self._context)
        finished = not (self._watch.running or self._unsent or self._download.awaits_files)
        self._shown = _Shown(panels, finished, time.monotonic())
        self._problem = ""

    def follow(self, stop: threading.Event) -> None:
        """Until every game is in. If the platform goes away, the last panels stay up and this keeps trying."""
        while not (stop.is_set() or self.finished):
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
                    page = render(_PAGES / "dashboard.html.j2", panels=dashboard._shown.panels)
                    self.reply(200, page.encode(errors="replace"), "text/html; charset=utf-8")
                else:
                    self.reply(404, b"Not found", "text/plain")

        return serving(Pages, port)

    def _state(self) -> dict[str, object]:
        shown = self._shown
        age = time.monotonic() - shown.heard_at
        finished = shown.finished
        stale = not finished and bool(self._problem or age > 2 * self._interval + 3)
        return {"panels": shown.panels, "age": age, "finished": finished, "stale": stale, "problem": self._problem}
