"""Following some requests: their results are downloaded as they come, and surveyed."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from coworld_artifacts.download import Download
from coworld_requests.handles import expand_handles
from coworld_requests.status import Status
from coworld_requests.watch import Watch
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.reader import scan
from coworld_shared.errors import InputError, PlatformError
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import EpisodeRow, Request
from coworld_shared.policy import pick_policy
from coworld_shared.words import count, listing
from coworld_survey.dashboard.panels import News, draw, surveyed
from coworld_survey.dashboard.progress import Fate, Progress, Row, fate_of_a_row

_MOST_TRIES = 20
"""At a result that is unavailable. There is one try at each poll."""


class RequestsFeed:
    def __init__(
        self, client: Client, download: Download, names: Sequence[str], highlight: str | None, interval: float
    ) -> None:
        self._client = client
        self._download = download
        self._names = names
        self._highlight = highlight
        self._watch = Watch(client, interval, deadline_minutes=float("inf"))
        self._has_begun = False
        self._unsent = 0
        self._last_seen: dict[str, Request] = {}
        self._gone: list[str] = []
        self._unavailable: Counter[str] = Counter()
        """How many times in a row the platform has not given each episode's results."""
        self._surveyed: object = None
        self._episodes = EpisodeSet((), ())
        self._context: dict[str, object] = {}

    def read(self) -> News:
        ids, self._unsent = expand_handles(self._names, self._client.server)
        self._watch.rows([id_ for id_ in ids if id_ not in self._gone], self._look_up)
        rows = [row for id_ in ids if id_ in self._last_seen for row in self._last_seen[id_].episodes]
        if not self._has_begun:
            self._refuse_what_cannot_be_shown(rows)
        self._has_begun = True
        self._fetch(rows)
        self._survey(rows)
        bars = [self._bar(request_id) for request_id in ids]
        troubles = self._troubles()
        panels = draw("requests.html.j2", bars, unsent=self._unsent, troubles=troubles, **self._context)
        if self._watch.running or self._unsent or self._download.awaits_files or self._is_still_asking:
            return News(panels)
        if troubles:
            return News(panels, "Finished, but not every game is in.", is_finished=True, needs_attention=True)
        return News(panels, "Finished: every game of these requests is in.", is_finished=True)

    def wait(self) -> None:
        self._watch.wait(self._download.settled, soon=self._download.awaits_files or bool(self._unsent))

    def _look_up(self, request_id: str) -> Request | None:
        """None for a request that is gone. One that was typed, and is not found from the start, is a slip."""
        is_unchecked = request_id in self._names and not self._has_begun
        request = self._client.request(request_id) if is_unchecked else self._client.request_unless_gone(request_id)
        if request is None:
            self._gone.append(request_id)
        else:
            self._last_seen[request_id] = request
        return request

    def _fetch(self, rows: Sequence[EpisodeRow]) -> None:
        download = self._download
        download.want(rows, self._unsent)
        download.ask_again(id_ for id_, tries in self._unavailable.items() if tries < _MOST_TRIES)
        download.fetch()
        lacking = download.without_results()
        self._unavailable = Counter({id_: self._unavailable[id_] + 1 for id_ in lacking})

    @property
    def _is_still_asking(self) -> bool:
        return any(tries < _MOST_TRIES for tries in self._unavailable.values())

    def _troubles(self) -> list[str]:
        troubles = [
            f"The request {request_id} is gone: the platform says that it does not have it. Its games that were "
            "already here still count."
            for request_id in self._gone
        ]
        if self._unavailable:
            then = "This page keeps asking." if self._is_still_asking else "Start the dashboard again to ask again."
            troubles.append(
                f"The platform has not given the results of {count(len(self._unavailable), 'game')}. {then}"
            )
        return troubles

    def _bar(self, request_id: str) -> Row:
        request = self._last_seen.get(request_id)
        if request is None:
            return Row("Request", request_id, Progress(Counter()), "gone")
        episodes = {episode.id: episode for episode in self._episodes.episodes}
        status = Status.of(request, self._client.server)
        name = status.title or "Request"
        if request_id not in self._gone:
            return Row(name, request_id, Progress.of(request.episodes, episodes), status.eta, status.link)
        fates: Counter[Fate] = Counter()
        for row in request.episodes:
            fates[fate_of_a_row(row, episodes.get(row.id)) if row.finished else "gone"] += 1
        return Row(name, request_id, Progress(fates), "gone")

    def _refuse_what_cannot_be_shown(self, rows: Sequence[EpisodeRow]) -> None:
        games = sorted({row.coworld_name for row in rows if row.coworld_name})
        if len(games) > 1:
            raise InputError(f"These requests are of different games ({listing(games)}). Start a dashboard for each.")
        if self._highlight and rows and not self._unsent and all(row.participants for row in rows):
            seated = ((seat.version_id, seat.label) for row in rows for seat in row.participants)
            pick_policy(self._highlight, seated, "these requests")

    def _survey(self, rows: Sequence[EpisodeRow]) -> None:
        """Unless nothing has changed since the last time."""
        ended = [row.status for row in rows if row.finished]
        state = (self._download.settled, ended, len(rows), set(self._unavailable))
        if state != self._surveyed:
            self._episodes = scan([self._download.folder])
            self._context = surveyed(self._episodes, self._highlight, [] if self._highlight else self._ours(rows))
            self._surveyed = state

    def _ours(self, rows: Sequence[EpisodeRow]) -> list[str]:
        """The user's own policies, the newest version last. In an A/B, a rival plays the most games."""
        seats = {seat.label: seat for row in rows for seat in row.participants if seat.version_id in self._own_versions}
        return sorted(seats, key=lambda label: (seats[label].version or 0, label))

    @cached_property
    def _own_versions(self) -> set[str]:
        with suppress(PlatformError):
            return self._client.own_version_ids()
        return set()
