"""Saved games: what earlier runs bought of a version, in the identical setup, is a later run's baseline.

They are taken all or none, and never by their results. The new ledger lists their requests, so that they are
downloaded, counted and written off like its own.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from coworld_ab.comparison import Reused
from coworld_ab.hosted.resuming import spelled_one_way
from coworld_ab.question import Question
from coworld_ab.stored.record import BASELINE, CANDIDATE, Lineup, RunRecord
from coworld_requests.budget import Bill
from coworld_requests.compose import ROTATES
from coworld_requests.ledger import Ledger
from coworld_requests.ledger_record import Part
from coworld_requests.places import known_runs
from coworld_shared.episodes.model import NEVER
from coworld_shared.errors import RefusedError
from coworld_shared.files import digest
from coworld_shared.games.metrics import OUTCOMES
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json, Request
from coworld_shared.text import read_text
from coworld_warehouse.definitions.metrics import find_metric, sql_file

_LONGEST_KEPT = timedelta(days=7)
_NOT_THE_SETUP = ("title", "num_episodes", "private")


@dataclass(frozen=True)
class Start:
    """What a new run begins with."""

    lineup: Lineup
    parts: list[Part] = field(default_factory=list)
    reused: Reused | None = None
    folders: list[Path] = field(default_factory=list)
    """Of the episodes that are on disk already."""
    declined: str | None = None
    """Why there are earlier games of the baseline, and none is reused."""

    def link_games(self, folder: Path) -> None:
        """Files are only ever replaced whole, so they can be shared. What cannot be linked is downloaded again."""
        for episode in self.folders:
            with suppress(OSError):
                shutil.copytree(episode, folder / BASELINE / episode.name, copy_function=os.link)


@dataclass(frozen=True)
class _Source:
    """One arm of an earlier run, which played today's baseline."""

    ledger: Ledger[RunRecord]
    arm: str

    @property
    def cells(self) -> list[Json]:
        return [bodies[self.arm] for bodies in self.ledger.about.lineup.cells]

    @property
    def parts(self) -> list[Part]:
        return [part for part in self.ledger.parts if part.group == self.arm and part.state == "verified"]


def start_from_saved(client: Client, question: Question, lineup: Lineup) -> Start:
    """`lineup` is today's. The one that is returned keeps the saved games' roster."""
    if not question.until_decided or question.fresh or question.head_to_head:
        return Start(lineup)
    sources = _since_the_last_fresh_start(list(_sources(client.server, lineup.baseline)))
    start = _from_sources(client, question, lineup, sources)
    as_before = _against_one_rival(question, lineup)
    if sources and as_before and not start.reused:
        earlier = _from_sources(client, question, as_before, sources)
        return earlier if earlier.reused else start
    return start


def _against_one_rival(question: Question, lineup: Lineup) -> Lineup | None:
    """A gauntlet of duels as an earlier release seated it: only the best rival, with the two seats taken in turn."""
    rosters = [bodies[BASELINE]["roster"] for bodies in lineup.cells]
    if (
        question.opponents
        or question.top
        or any(len(roster) != 2 or roster[0]["slot"] == ROTATES for roster in rosters)
    ):
        return None
    cells: list[dict[str, Json]] = []
    for bodies in (bodies for bodies in lineup.cells if bodies[BASELINE]["roster"] == rosters[0]):
        rotating = {arm: [{**entry, "slot": ROTATES} for entry in body["roster"]] for arm, body in bodies.items()}
        cells.append({arm: {**body, "roster": rotating[arm]} for arm, body in bodies.items()})
    return replace(lineup, bodies=cells[0], more_cells=cells[1:], opponents=lineup.opponents[:1])


def _from_sources(client: Client, question: Question, lineup: Lineup, sources: list[_Source]) -> Start:
    requests: dict[str, Request | None] = {}
    tests = {
        "were played in another setup or game version": lambda source: _has_the_setup(source, question, lineup),
        "were played before this target was named": lambda source: _suits_the_target(source, lineup),
        "are over a week old, or gone from the platform": lambda source: _is_recent(client, source, lineup, requests),
    }
    for why, passes in tests.items():
        kept = list(filter(passes, sources))
        if sources and not kept:
            return Start(lineup, declined=f"No saved games are reused: those of {lineup.baseline} {why}.")
        sources = kept
    if not sources:
        return Start(lineup)
    newest = sources[-1]
    sources = [source for source in sources if _setup(source.cells) == _setup(newest.cells)]
    sources = [each for each in sources if each.ledger.about.lineup.shuffles == newest.ledger.about.lineup.shuffles]
    return _start(lineup, sources, {id_: request for id_, request in requests.items() if request})


def _sources(server: str, baseline: str) -> Iterator[_Source]:
    """The oldest first. Games on fixed seeds, or against the other version, are no sample of the field."""
    for ledger in known_runs(RunRecord):
        question = ledger.about.question
        if ledger.server == server and question.paired is None and not question.head_to_head:
            sources = (_Source(ledger, arm) for arm, label in ledger.about.lineup.policies.items() if label == baseline)
            yield from (source for source in sources if source.parts)


def _since_the_last_fresh_start(sources: list[_Source]) -> list[_Source]:
    """Games that were once declined stay declined, in that setup."""
    kept: list[_Source] = []
    for source in sources:
        if source.ledger.about.question.fresh and source.arm == BASELINE:
            setup = _setup(source.cells, rivals=False)
            kept = [earlier for earlier in kept if _setup(earlier.cells, rivals=False) != setup]
        kept.append(source)
    return kept


def _setup(cells: Sequence[Json], *, rivals: bool = True) -> list[Json]:
    """All that the bodies ask for. Without `rivals`, their seats are kept and their names are not."""
    setup: list[Json] = []
    for body in cells:
        facts = {key: value for key, value in body.items() if key not in _NOT_THE_SETUP}
        if not rivals:
            facts["roster"] = [entry["slot"] for entry in body["roster"]]
        setup.append(facts)
    return setup


def _has_the_setup(source: _Source, question: Question, lineup: Lineup) -> bool:
    """The same games as today's; or the same request for the league's field, which has only moved on since."""
    today = [bodies[BASELINE] for bodies in lineup.cells]
    if _setup(source.cells) == _setup(today):
        return True
    briefs = (spelled_one_way(each).brief for each in (question, source.ledger.about.question))
    now, then = (replace(brief, num=None, private=None) for brief in briefs)
    return not now.opponents and now == then and _setup(source.cells, rivals=False) == _setup(today, rivals=False)


def _suits_the_target(source: _Source, lineup: Lineup) -> bool:
    """A target that was picked for looking bad in these games would find them unlucky, and any candidate better."""
    game = lineup.game
    about = source.ledger.about
    file = sql_file(lineup.target, game)
    if file:
        return about.target_sql == digest(read_text(file))
    name = find_metric(lineup.target, game).name
    if name in (*OUTCOMES, game.default_target(game.traits([]))):
        return True
    return not about.target_sql and about.question.target.strip().lower().removesuffix("_mean") == name.lower()


def _is_recent(client: Client, source: _Source, today: Lineup, requests: dict[str, Request | None]) -> bool:
    """Old games drop out by their age alone. But a roster that the field has left behind goes with its oldest game.

    `requests` keeps what was read, with None for one that is old or gone.
    """
    ids = [str(part.request_id) for part in source.parts]
    for id_ in (id_ for id_ in ids if id_ not in requests):
        requests[id_] = None
        with suppress(RefusedError):
            request = client.request(id_, patience=0)
            if datetime.now(UTC) - (request.created_at or NEVER) <= _LONGEST_KEPT:
                requests[id_] = request
    is_todays_roster = _setup(source.cells) == _setup([bodies[BASELINE] for bodies in today.cells])
    return (any if is_todays_roster else all)(requests[id_] for id_ in ids)


def _is_whole(part: Part, request: Request) -> bool:
    """Of a request that is unfinished, or was stopped in mid-game, only the short games have come in."""
    rows = [row for row in request.episodes if row.id not in part.hung]
    return all(row.finished and not (row.status == "cancelled" and row.has_started) for row in rows)


def _start(today: Lineup, sources: list[_Source], requests: dict[str, Request]) -> Start:
    parts: dict[str, Part] = {}
    folders: dict[str, Path] = {}
    for source in sources:
        for part in source.parts:
            request = requests.get(str(part.request_id))
            if request and _is_whole(part, request):
                parts.setdefault(request.id, replace(part, group=BASELINE, reused=True))
                on_disk = (source.ledger.folder / source.arm / row.id for row in request.episodes)
                folders |= {folder.name: folder for folder in on_disk if folder.is_dir()}
    hung = {id_ for part in parts.values() for id_ in part.hung}
    rows = [row for id_ in parts for row in requests[id_].episodes if row.status == "completed" and row.id not in hung]
    if not rows:
        return Start(today)
    earlier = sources[-1].ledger.about.lineup
    oldest = min(requests[id_].created_at or NEVER for id_ in parts)
    reused = Reused(
        games=len(rows),
        age_days=round((datetime.now(UTC) - oldest) / timedelta(days=1), 2),
        credits=round(sum(_cost(part, requests[id_]) for id_, part in parts.items()), 2),
        tries=sum(len(source.ledger.about.lineup.candidates) for source in sources if source.arm == BASELINE),
        left=sorted(set(earlier.opponents) - set(today.opponents)),
        joined=sorted(set(today.opponents) - set(earlier.opponents)),
    )
    lineup = _with_the_roster_of(sources[-1].cells, today)
    lineup = replace(lineup, opponents=earlier.opponents, seating=earlier.seating, shuffles=earlier.shuffles)
    return Start(lineup, list(parts.values()), reused, list(folders.values()))


def _cost(part: Part, request: Request) -> float:
    return max(part.bill.credits, Bill.of(request, None).credits) or part.quote or 0


def _with_the_roster_of(saved: Sequence[Json], today: Lineup) -> Lineup:
    """Each arm's subject keeps its own seats, and the saved rivals take the others."""
    cells = []
    for bodies, earlier in zip(today.cells, saved, strict=True):
        pairs = zip(bodies[BASELINE]["roster"], bodies[CANDIDATE]["roster"], strict=True)
        ours = [old != new for old, new in pairs]
        cell: dict[str, Json] = {}
        for arm, body in bodies.items():
            entries = zip(ours, body["roster"], earlier["roster"], strict=True)
            cell[arm] = {**body, "roster": [own if is_ours else rival for is_ours, own, rival in entries]}
        cells.append(cell)
    return replace(today, bodies=cells[0], more_cells=cells[1:])
