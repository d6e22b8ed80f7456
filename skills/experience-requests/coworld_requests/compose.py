"""Writing a request's body, so that it answers the question that was asked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from typing import Any

from coworld_requests.lookup import Arena, competitors, find_division, our_players
from coworld_shared.errors import InputError
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json

ROTATES = -1


@dataclass(frozen=True)
class Setup:
    """Everything about a request but who plays."""

    arena: Arena
    episodes: int
    role: str | None = None
    """Forced on our seats, which are then pinned, since a role belongs to a seat."""
    own_seats: int = 1
    overrides: Json = field(default_factory=dict)
    private: bool = False

    @property
    def seats(self) -> int:
        seats = self.arena.seats(self.overrides)
        if seats is None:
            raise InputError(f"{self.arena.coworld.name} does not say how many seats it has. Write the body by hand.")
        if self.own_seats > seats:
            raise InputError(f"--seats is {self.own_seats}, but {self.arena.coworld.name} has only {seats} seats.")
        return seats


def turn_of(body: Json) -> int:
    """The episodes in which each rotating entry of the roster takes each free seat once."""
    return sum(entry.get("slot", ROTATES) == ROTATES for entry in body["roster"]) or 1


def turned(body: Json, episodes: int) -> Json:
    """A body whose rotation starts where that of `body` stands after this many `episodes`."""
    if not episodes % turn_of(body):
        return body
    pinned = [entry for entry in body["roster"] if entry.get("slot", ROTATES) != ROTATES]
    rotating = [entry for entry in body["roster"] if entry.get("slot", ROTATES) == ROTATES]
    cut = -episodes % len(rotating)
    return {**body, "roster": pinned + rotating[cut:] + rotating[:cut]}


def fill(opponents: Sequence[str], setup: Setup) -> list[str]:
    """One opponent for each seat that is not ours. A short list goes round again from its start."""
    wanted = setup.seats - setup.own_seats
    if len(opponents) > wanted:
        raise InputError(f"{len(opponents)} opponents were named, but only {wanted} seats are free. Drop some.")
    return list(islice(cycle(opponents), wanted))


def frozen_field(
    client: Client, setup: Setup, subjects: Collection[str], without: Collection[str] = (), top: int | None = None
) -> list[str]:
    """Today's best rivals as explicit versions: never our own players, nor those whose ids are in `without`."""
    wanted = setup.seats - setup.own_seats
    if not wanted:
        return []
    division = setup.arena.division or find_division(client, None, setup.arena.league)
    ranked = competitors(client, division)
    ours = our_players(client, ranked, subjects)
    rivals = [row.policy.label for row in ranked if row.policy and row not in ours and row.player_id not in without]
    if not rivals:
        raise InputError(f"Nobody else is ranked in {division.name}. Name the opponents with --opponent NAME:vN.")
    return fill(rivals[: min(wanted, top or wanted)], setup)


def compose(setup: Setup, subject: str, opponents: Sequence[Json], title: str) -> dict[str, Any]:
    """A body seating `subject` and one `player` selector for each other seat.

    With only explicit versions, the target is the exact game version, so that a league's daily upgrade cannot fall
    between two requests that are meant to match. Pool seats need the league itself.
    """
    arena, overrides = setup.arena, dict(setup.overrides)
    ours = range(setup.own_seats)
    if setup.role:
        overrides |= arena.game.force_roles(dict.fromkeys(ours, setup.role), arena.config(overrides), setup.seats)
    roster = [{"player": {"policy_ref": subject}, "slot": slot if setup.role else ROTATES} for slot in ours]
    roster += [{"player": dict(player), "slot": ROTATES} for player in opponents]
    if all("policy_ref" in player for player in opponents):
        target = {"coworld_id": arena.coworld.id}
    elif arena.division:
        target = {"division_id": arena.division.id}
    elif arena.league:
        target = {"league_id": arena.league.id}
    else:
        raise InputError("Opponents drawn from a pool need a --league or --division to draw from.")
    body = {"title": title, "target": target | {"variant_id": arena.variant}, "roster": roster}
    extras = {"game_config_overrides": overrides, "private": setup.private}
    return body | {"num_episodes": setup.episodes} | {key: value for key, value in extras.items() if value}
