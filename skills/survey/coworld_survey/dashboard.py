"""A live survey of running requests, served on loopback."""

import json
import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from coworld_artifacts.download import Download
from coworld_requests.handles import expand_handles
from coworld_requests.status import Status
from coworld_requests.watch import Watch
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.reader import scan
from coworld_shared.errors import CoworldError, InputError, PlatformError
from coworld_shared.loopback import Handler, serving
from coworld_shared.pages import render
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import EpisodeRow
from coworld_shared.policy import pick_policy
from coworld_shared.words import listing
from coworld_survey.errors import errors_of_ours
from coworld_survey.progress import Progress
from coworld_survey.survey import survey
from coworld_survey.wording import headline, how_it_did, page_context

_PAGES = Path(__file__).parent / "pages"
_MOST_IN_A_HEADLINE = 4


@dataclass(frozen=True)
class _View:
    """Replaced whole, so that the page never pairs one moment's panels with another's news."""

    panels: str = ""
    is_finished: bool = False
    problem: str = ""
    heard_at: float = field(default_factory=time.monotonic)


class Dashboard:
    """`refresh` and `follow` talk to the platform. The server only ever reads the last view."""

    def __init__(
        self, client: Client, download: Download, names: Sequence[str], highlight: str | None, interval: float
    ) -> None:
        self._client = client
        self._download = download
        self._names = names
        self._highlight = highlight
        self._interval = interval
        self._watch = Watch(client, interval, deadline_minutes=float("inf"))
        self._view = _View()
        self._unsent = 0
        self._surveyed: object = None
        self._episodes = EpisodeSet((), ())
        self._context: dict[str, object] = {}

    def refresh(self) -> None:
        ids, self._unsent = expand_handles(self._names, self._client.server)
        rows = self._watch.rows(ids)
        if not self._view.panels:
            self._refuse_what_cannot_be_shown(rows)
        self._download.want(rows, self._unsent)
        self._download.fetch()
        state = (self._download.settled, [row.status for row in rows if row.finished], len(rows))
        if state != self._surveyed:
            self._episodes = scan([self._download.folder])
            self._context = self._survey(rows)
            self._surveyed = state
        episodes = {episode.id: episode for episode in self._episodes.episodes}
        requests = [self._watch.requests[id_] for id_ in ids]
        panels = render(
            _PAGES / "live.html.j2",
            total=Progress.of(rows, episodes),
            requests=[
                (Status.of(each, self._client.server), Progress.of(each.episodes, episodes)) for each in requests
            ],
            unsent=self._unsent,
            **self._context,
        )
        self._view = _View(panels, not (self._watch.running or self._unsent or self._download.awaits_files))

    def follow(self, stop: threading.Event) -> None:
        """Until every game is in. If the platform goes away, the last panels stay up and this keeps trying."""
        while not (stop.is_set() or self._view.is_finished):
            try:
                self._watch.wait(self._download.settled, soon=self._download.awaits_files or bool(self._unsent))
                self.refresh()
            except (CoworldError, OSError) as error:
                self._view = replace(self._view, problem=str(error))
                stop.wait(self._interval)

    def _refuse_what_cannot_be_shown(self, rows: Sequence[EpisodeRow]) -> None:
        games = sorted({row.coworld_name for row in rows if row.coworld_name})
        if len(games) > 1:
            raise InputError(f"These requests are of different games ({listing(games)}). Start a dashboard for each.")
        if self._highlight and rows and not self._unsent and all(row.participants for row in rows):
            seated = ((seat.version_id, seat.label) for row in rows for seat in row.participants)
            pick_policy(self._highlight, seated, "these requests")

    def _survey(self, rows: Sequence[EpisodeRow]) -> dict[str, object]:
        episodes = self._episodes
        ours = [] if self._highlight else self._ours(rows)
        played = [policy for policy in ours if any(episode.seats_of(policy) for episode in episodes.usable)]
        try:
            found = survey(episodes, highlight=self._highlight or next(reversed(played), None))
        except InputError as error:
            title = "These games cannot be surveyed." if episodes.usable else "No usable game has finished yet."
            why = str(error) if episodes.episodes else ""
            return {"survey": None, "title": title, "why": why, "errors": errors_of_ours(episodes.episodes)}
        title = headline(found)
        if len(played) > 1:
            title = " ".join(how_it_did(found, policy) for policy in played[-_MOST_IN_A_HEADLINE:])
        return page_context(found) | {"title": title}

    def _ours(self, rows: Sequence[EpisodeRow]) -> list[str]:
        """The user's own policies, the newest version last. In an A/B, a rival plays the most games."""
        seats = {seat.label: seat for row in rows for seat in row.participants if seat.version_id in self._own_versions}
        return sorted(seats, key=lambda label: (seats[label].version or 0, label))

    @cached_property
    def _own_versions(self) -> set[str]:
        with suppress(PlatformError):
            return self._client.own_version_ids()
        return set()

    def serve(self, port: int) -> AbstractContextManager[str]:
        dashboard = self

        class Pages(Handler):
            def do_GET(self) -> None:
                if self.path == "/state":
                    self.reply(
                        200, json.dumps(dashboard._state()).encode(), "application/json", {"Cache-Control": "no-store"}
                    )
                elif self.path.partition("?")[0] == "/":
                    page = render(_PAGES / "dashboard.html.j2", panels=dashboard._view.panels)
                    self.reply(200, page.encode(errors="replace"), "text/html; charset=utf-8")
                else:
                    self.reply(404, b"Not found", "text/plain")

        return serving(Pages, port)

    def _state(self) -> dict[str, object]:
        view = self._view
        age = time.monotonic() - view.heard_at
        stale = not view.is_finished and bool(view.problem or age > 2 * self._interval + 3)
        return {
            "panels": view.panels,
            "age": age,
            "finished": view.is_finished,
            "stale": stale,
            "problem": view.problem,
        }
