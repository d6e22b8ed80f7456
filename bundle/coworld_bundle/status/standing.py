"""What the platform says today: our place in each league, and whether our evidence is still of today's league."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from coworld_requests.budget import Spending
from coworld_requests.journaling import take_bills
from coworld_requests.lookup import competitors, find_division, find_league, our_players
from coworld_shared import journal
from coworld_shared.best import best_in
from coworld_shared.errors import InputError, RefusedError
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


@dataclass(frozen=True)
class Look:
    """Our place, at one moment."""

    at: datetime
    league: str
    rank: int
    of: int
    rating: float
    server: str | None = None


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
    leagues = [find_league(client, named)] if named else []
    for league in () if named else client.leagues():
        is_entered = any(each.league_id == league.id for each in memberships)
        if is_entered or any(entry.league and entry.is_in(league.name) for entry in entries):
            leagues.append(league)
    leagues.sort(key=lambda league: not any(entry.is_in(league.name, league.coworld_name) for entry in entries))
    return [_standing(client, league, memberships, entries) for league in leagues[:_MOST_LEAGUES]]


def _standing(client: Client, league: League, memberships: list[Membership], entries: Sequence[Entry]) -> Standing:
    ours = [each for each in memberships if each.league_id == league.id]
    versions: dict[str, str] = {}
    for each in sorted(ours, key=lambda each: _state(each).startswith("out")):  # a version can be entered twice
        versions.setdefault(each.policy.label, _state(each))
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
    return Standing(league.name, now, earlier, versions, list(_changes(client, division, entries)))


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
    for look in today[1:]:
        _file_of(look).unlink(missing_ok=True)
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
        try:
            requests = [client.request(id_, patience=0) for id_ in entry.requests]
        except RefusedError:  # as after a sandbox's restart
            journal.write(replace(entry, finished=True, verdict="gone from the server"))
            continue
        costs = take_bills(client, requests)
        if all(request.finished for request in requests) and not any(cost.quote for cost in costs):
            spending = Spending.of(costs)  # an order of another checkout
            credits = entry.credits if spending.unknown or spending.charged is None else spending.charged
            journal.write(replace(entry, finished=True, credits=credits, estimated_episodes=spending.unknown))
