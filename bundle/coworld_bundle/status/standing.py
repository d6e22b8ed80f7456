"""What the platform says today: our place in each league, and whether our evidence is still of today's league."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from textwrap import shorten

from coworld_requests.budget import Spending
from coworld_requests.journaling import take_bills
from coworld_requests.lookup import competitors, find_division, find_league, our_players
from coworld_shared import git, journal
from coworld_shared.best import best_in
from coworld_shared.episodes.model import NEVER
from coworld_shared.errors import InputError, PlatformError
from coworld_shared.failures import redact
from coworld_shared.files import lab_folder, slug
from coworld_shared.journal import Entry
from coworld_shared.platform.auth import typed_server
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Division, League, Membership
from coworld_shared.records import Format
from coworld_shared.words import listing

_MOST_LEAGUES = 4
_MOST_VERSIONS = 4
_MOST_REQUESTS = 12
_NEWEST_ROUNDS = 20
_QUIET = timedelta(days=2)


@dataclass(frozen=True)
class Look:
    """Our place, at one moment."""

    at: datetime
    league: str
    rank: int
    of: int
    rating: float
    server: str | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.rating):
            raise ValueError("its rating is no number")


@dataclass(frozen=True)
class Standing:
    league: str
    now: Look | None
    earlier: list[Look]
    """The oldest first."""
    versions: dict[str, str]
    """The state of each that was submitted, the newest first."""
    changes: list[str] = field(default_factory=list)
    """Since our evidence."""
    quiet_since: datetime | None = None
    """The league's last round, if that was days ago."""


_FORMAT = Format("standing", Look)


def looks() -> list[Look]:
    """The oldest first. A damaged one only leaves a gap in a chart."""
    found = []
    for file in lab_folder("standings").glob("*.json"):
        with suppress(InputError, OSError):
            found.append(_FORMAT.load(file))
    return sorted(filter(None, found), key=lambda look: look.at.timestamp())


def standings(client: Client, entries: Sequence[Entry], named: str | None) -> list[Standing]:
    """In the league that is `named`, or else in those that we have entered or worked on."""
    memberships = sorted(
        client.my_memberships(), key=lambda each: (each.policy.version, each.policy.name), reverse=True
    )
    entries = [
        entry for entry in entries if entry.kind == "note" or entry.server in (None, typed_server(client.server))
    ]
    submissions = _submissions(client)
    leagues = [find_league(client, named)] if named else []
    for league in () if named else client.leagues():
        is_entered = any(each.league_id == league.id for each in memberships) or league.id in submissions
        if is_entered or any(entry.league and entry.is_in(league.name) for entry in entries):
            leagues.append(league)
    leagues.sort(key=lambda league: not any(entry.is_in(league.name, league.coworld_name) for entry in entries))
    shown = leagues[:_MOST_LEAGUES]
    return [_standing(client, each, memberships, submissions.get(each.id, {}), entries) for each in shown]


def _submissions(client: Client) -> dict[str, dict[str, str]]:
    """By league, the state of each version whose latest submission is pending or was rejected."""
    found = []
    with suppress(PlatformError):  # not every login may list them
        found = sorted(client.my_submissions(), key=lambda each: each.created_at or NEVER)
    newest = {(each.league_id, each.policy.label): each for each in found}
    states: dict[str, dict[str, str]] = {}
    for (league_id, label), each in reversed(newest.items()):
        if each.status in ("pending", "processing"):
            states.setdefault(league_id, {})[label] = "pending"
        elif each.status in ("rejected", "failed"):
            why = f": {shorten(redact(each.notes), 160, placeholder=' ...')}" if each.notes else ""
            states.setdefault(league_id, {})[label] = f"out ({each.status}{why})"
    return states


def _standing(
    client: Client, league: League, memberships: list[Membership], unplaced: dict[str, str], entries: Sequence[Entry]
) -> Standing:
    ours = [each for each in memberships if each.league_id == league.id]
    versions: dict[str, str] = {}
    for each in sorted(ours, key=lambda each: _state(each).startswith("out")):  # a version can be entered twice
        versions.setdefault(each.policy.label, _state(each))
    playing = {label: state for label, state in versions.items() if not state.startswith("out")}
    versions = {**unplaced, **versions, **unplaced, **playing}
    versions = dict(list(versions.items())[:_MOST_VERSIONS])
    server = typed_server(client.server)
    earlier = [look for look in looks() if (look.league, look.server) == (league.name, server)]
    try:
        division = find_division(client, next((each.division_id for each in ours if each.is_champion), None), league)
    except InputError:
        return Standing(league.name, None, earlier, versions)
    board = client.leaderboard(division.id)
    rows = [row for row in board if row.rank and row.player_id in {each.player_id for each in ours}]
    now = None
    if rows:
        row = min(rows, key=lambda row: row.rank or 0)
        now = Look(journal.now(), league.name, row.rank or 0, len(board), round(row.score, 2), server)
        _keep(now, earlier)
    changes = list(_changes(client, division, entries))
    return Standing(league.name, now, earlier, versions, changes, _quiet_since(client, division))


def _quiet_since(client: Client, division: Division) -> datetime | None:
    dates = []
    with suppress(PlatformError):
        dates = [each.created_at for each in islice(client.rounds(division.id), _NEWEST_ROUNDS) if each.created_at]
    return max(dates) if dates and journal.now() - max(dates) > _QUIET else None


def _state(membership: Membership) -> str:
    if membership.status == "competing":
        return "champion" if membership.is_champion else "benched"
    if membership.status in ("submitted", "qualifying", "pending"):
        return "qualifying"
    return f"out ({membership.status})"


def _keep(now: Look, earlier: Sequence[Look]) -> None:
    """If it has moved. A rating moves with every round, so of each day only the first look and the last are kept."""
    if not journal.is_on() or (earlier and replace(earlier[-1], at=now.at) == now):
        return
    today = [look for look in earlier if look.at.date() == now.at.date()]
    with suppress(OSError):  # the checkout may be read-only
        for file in git.untracked([_file_of(look) for look in today[1:]]):
            file.unlink(missing_ok=True)
        _FORMAT.save(_file_of(now), now)


def _file_of(look: Look) -> Path:
    return lab_folder("standings") / f"{slug(look.league)}-{look.at:%Y%m%dT%H%M%S%f}.json"


def _changes(client: Client, division: Division, entries: Sequence[Entry]) -> Iterator[str]:
    """Since the evidence for the best version, or else since the latest."""
    league = division.league
    best = best_in(entries, league.name, league.coworld_name)
    played = [e for e in entries if e.game_version and e.results and e.is_in(league.name, league.coworld_name)]
    if not played:
        return
    evidence = best.entry if best and best.entry in played else played[-1]
    version = client.coworld(league.coworld_id).version if league.coworld_id else evidence.game_version
    if version != evidence.game_version:
        yield f"The game is at version {version}; our evidence of {evidence.day} is from {evidence.game_version}."
    if evidence.leaders:
        field_ = competitors(client, division)
        ours = our_players(client, field_, evidence.versions)
        today = [row.policy.label for row in field_ if row.policy and row not in ours][: len(evidence.leaders)]
        new = [label for label in today if label not in evidence.leaders]
        if new:
            yield f"The leaders have changed since our evidence of {evidence.day}: it never met {listing(new, 4)}."


def settle_requests(client: Client, entries: Sequence[Entry]) -> None:
    """Learn what the orders that were last seen running have cost, and whether they are over."""
    server = typed_server(client.server)
    waiting = [entry for entry in entries if entry.kind == "request" and not entry.finished and entry.server == server]
    for entry in waiting[-_MOST_REQUESTS:]:
        answers = {id_: client.request_unless_gone(id_, patience=0) for id_ in entry.requests}
        requests = list(filter(None, answers.values()))
        if not requests:  # as after a sandbox's restart
            journal.write(replace(entry, finished=True, verdict="gone from the server"))
            continue
        try:
            costs = take_bills(client, requests, [id_ for id_, request in answers.items() if request is None])
        except OSError:  # the checkout is read-only
            continue
        if (
            len(requests) == len(answers)
            and all(request.finished for request in requests)
            and not any(cost.quote for cost in costs)
        ):
            spending = Spending.of(costs)  # an order of another checkout
            credits = entry.credits if spending.unknown or spending.charged is None else spending.charged
            journal.write(replace(entry, finished=True, credits=credits, estimated_episodes=spending.unknown))
