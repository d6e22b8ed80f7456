"""Serving the page on loopback, and keeping it up to date."""

import json
import threading
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Protocol

from coworld_shared.errors import CoworldError, PlatformError
from coworld_shared.loopback import Handler, serving
from coworld_shared.pages import render
from coworld_survey.dashboard.panels import PAGES, News


class Feed(Protocol):
    def read(self) -> News:
        """How things stand now."""

    def wait(self) -> None:
        """Sleep until there may be news."""


@dataclass(frozen=True)
class _View:
    """Replaced whole, so that the page never pairs one moment's panels with another's status."""

    news: News
    problem: str = ""
    heard_at: float = field(default_factory=time.monotonic)


class Dashboard:
    """`follow` reads the feed. The server only ever reads the last view."""

    def __init__(self, feed: Feed, interval: float) -> None:
        self._feed = feed
        self._interval = interval
        self._view = _View(feed.read())

    def follow(self, stop: threading.Event) -> None:
        """Until nothing more will change. If the feed fails, the last panels stay up and this keeps trying."""
        while not (stop.is_set() or self._view.news.is_finished):
            try:
                self._feed.wait()
                self._view = _View(self._feed.read())
            except (CoworldError, OSError) as error:
                opening = "The platform is not answering. " if isinstance(error, PlatformError) else ""
                self._view = replace(self._view, problem=f"{opening}{error}")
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
                    page = render(PAGES / "dashboard.html.j2", news=dashboard._view.news)
                    self.reply(200, page.encode(errors="replace"), "text/html; charset=utf-8")
                else:
                    self.reply(404, b"Not found", "text/plain")

        return serving(Pages, port)

    def _state(self) -> dict[str, object]:
        view = self._view
        news = view.news
        age = time.monotonic() - view.heard_at
        stale = not news.is_finished and bool(view.problem or age > 2 * self._interval + 3)
        return {
            "panels": news.panels,
            "age": age,
            "finished": news.is_finished,
            "stale": stale,
            "problem": view.problem,
            "problem_html": render(PAGES / "problem.html.j2", problem=view.problem),
            "status": news.status,
            "needs_attention": news.needs_attention,
        }
