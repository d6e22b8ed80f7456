"""Following a run, hosted or local, from its folder.

The run downloads or plays the games, and it alone judges them, so the page cannot disagree with it. The platform is
asked only about the games that the run is still waiting for.
"""

import functools
import operator
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from coworld_requests.budget import Spending
from coworld_requests.ledger_record import Part
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.errors import PlatformError
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Request
from coworld_shared.policy import pick_policy
from coworld_shared.terminal import shown
from coworld_survey.dashboard.panels import News, draw, surveyed
from coworld_survey.dashboard.progress import Fate, Progress, Row, fate_of_a_row, fate_on_disk, has_ended
from coworld_survey.dashboard.run_folder import Games, RunFolder, RunState

_STOPPED = "The run's command has stopped, and the run is not over. The same command carries on."
_CLOSED = "The run was cancelled or has stopped buying, and its command is not running. That command writes its report."


@dataclass
class _Answers:
    """What the platform says of the requests that the run is waiting for."""

    requests: dict[str, Request] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    problem: str = ""


class RunFeed:
    def __init__(self, folder: Path, server: str | None, highlight: str | None, interval: float) -> None:
        """`server` is that of a hosted run."""
        self._folder = RunFolder(folder)
        self._server = server
        self._highlight = highlight
        self._interval = interval
        self._has_begun = False
        self._surveyed: tuple[list[EpisodeSet], str | None] | None = None
        self._context: dict[str, object] = {}

    def read(self) -> News:
        run = self._folder.read()
        self._survey(run)
        self._has_begun = True
        answers = self._ask(run)
        report = self._folder.folder / "report.html"
        panels = draw(
            "run.html.j2",
            [self._bar(games, run, answers) for games in run.games],
            run=run,
            spending=Spending.of([cost for ledger in run.ledgers for cost in ledger.costs]),
            troubles=list(_troubles(answers)),
            report=shown(report) if run.is_over and report.exists() else None,
            **self._context,
        )
        if run.is_over:
            return News(panels, "Finished: the run is over.", is_finished=True)
        if run.is_running:
            return News(panels, "The run is going on")
        if run.is_closed:
            return News(panels, _CLOSED, needs_attention=True)
        if run.bulletin.state == "paused":
            return News(panels, "The run has paused, and is not over.", needs_attention=True)
        return News(panels, _STOPPED, needs_attention=True)

    def wait(self) -> None:
        time.sleep(self._interval)

    def _survey(self, run: RunState) -> None:
        """Of a tuning's A/B once it has begun, since the trial versions before it play at random."""
        judged = [games for games in run.games if not run.test or games.folder.parent != self._folder.folder]
        sets = [games.episodes for games in judged]
        if self._highlight and not self._has_begun:
            self._refuse_an_unknown_policy(run)
        highlight = self._highlight or (run.test or run.bulletin).highlight
        if self._surveyed == (sets, highlight):
            return
        episodes = functools.reduce(operator.add, sets) if sets else EpisodeSet((), (self._folder.folder,))
        has_played = any(episode.seats_of(highlight or "") for episode in episodes.usable)
        ours = [games.version for games in judged if games.version]
        self._context = surveyed(episodes, highlight if has_played else self._highlight, ours)
        self._surveyed = sets, highlight

    def _refuse_an_unknown_policy(self, run: RunState) -> None:
        seats = [seat for games in run.games for episode in games.episodes.episodes for seat in episode.seats]
        known = [(seat.who.version_id, seat.policy) for seat in seats]
        if known:
            known += [(None, version) for version in run.bulletin.versions.values()]
            pick_policy(str(self._highlight), known, shown(self._folder.folder))

    def _ask(self, run: RunState) -> _Answers:
        """The page does without the platform, if it has to."""
        parts = [part for games in run.games for part in _awaited_parts(games, run)]
        answers = _Answers(gone=[str(part.request_id) for part in parts if part.has_vanished])
        # A request that the run has not read back yet may be too new to be found.
        awaited = [str(part.request_id) for part in parts if part.state == "verified" and not part.has_vanished]
        if not awaited or run.bulletin.state == "over":
            return answers
        try:
            with Client.connect(self._server, patient=False) as client:
                for request_id in awaited:
                    request = client.request_unless_gone(request_id, patience=0)
                    if request is None:
                        answers.gone.append(request_id)
                    else:
                        answers.requests[request_id] = request
        except PlatformError as error:
            answers.problem = str(error)
        return answers

    def _bar(self, games: Games, run: RunState, answers: _Answers) -> Row:
        episodes = games.episodes
        ended = {episode.id: episode for episode in episodes.episodes if has_ended(episode)}
        fates: Counter[Fate] = Counter(map(fate_on_disk, ended.values()))
        for part in _awaited_parts(games, run):
            request = answers.requests.get(part.request_id or "")
            if request:
                fates.update(fate_of_a_row(row, None) for row in request.episodes if row.id not in ended)
            elif part.request_id in answers.gone:
                fates["gone"] += part.episodes - _ended_by_request(episodes)[part.request_id]
        ordered = sum(part.episodes for part in _parts(games, run)) if run.ledgers else episodes.requested or 0
        fates["waiting"] += max(0, ordered - fates.total())
        remark = ""
        if episodes.is_planned and episodes.planned and episodes.growing:
            unordered = max(0, episodes.planned - fates["usable"] - Progress(fates).to_come)
            fates["waiting"] += unordered
            remark = f"{unordered:,} not ordered yet" if unordered else ""
        place = games.folder.relative_to(self._folder.folder).as_posix()
        has_both_names = games.version and place != "."
        return Row(games.version or place, place if has_both_names else "", Progress(fates), remark)


def _parts(games: Games, run: RunState) -> list[Part]:
    """The requests that fill this folder."""
    parts = [part for ledger in run.ledgers if ledger.folder == games.folder.parent for part in ledger.parts]
    return [part for part in parts if part.group == games.folder.name and part.state != "dropped"]


def _awaited_parts(games: Games, run: RunState) -> list[Part]:
    ended = _ended_by_request(games.episodes)
    return [part for part in _parts(games, run) if part.request_id and ended[part.request_id] < part.episodes]


def _ended_by_request(episodes: EpisodeSet) -> Counter[str | None]:
    return Counter(episode.request_id for episode in episodes.episodes if has_ended(episode))


def _troubles(answers: _Answers) -> Iterator[str]:
    for request_id in answers.gone:
        yield f"The request {request_id} is gone from the platform. The run writes it off, and counts its cost."
    if answers.problem:
        yield f"The platform could not be asked about the games that are still out. {answers.problem}"
