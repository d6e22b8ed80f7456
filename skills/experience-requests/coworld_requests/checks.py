"""Is this body valid, before it is sent? Did the platform seat what it asked for, afterwards?"""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from coworld_requests.compose import ROTATES
from coworld_requests.ledger import MAX_EPISODES
from coworld_requests.lookup import Arena, find_arena, find_division, find_league, policy_version
from coworld_requests.schemas import body_problems, config_problems
from coworld_shared.errors import InputError
from coworld_shared.games.game import Game
from coworld_shared.games.registry import game_for
from coworld_shared.games.results import Results
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import EpisodeRow, Json, Participant, Request
from coworld_shared.policy import PolicyRef
from coworld_shared.schemas import with_line
from coworld_shared.words import count


@dataclass(frozen=True)
class Origin:
    """The file that a body was typed in."""

    name: str
    text: str


def validate(client: Client, body: Json, origin: Origin | None = None) -> Arena:
    """Raise unless the live schemas accept `body`, whose count may be more than one request holds."""
    episodes = body.get("num_episodes")
    one_part = {**body, "num_episodes": min(episodes, MAX_EPISODES)} if type(episodes) is int else body
    _refuse(body_problems(one_part, client.openapi()), origin)
    target = {key: body.get(key) for key in ("coworld_id", "variant_id")} | (body.get("target") or {})
    arena = find_arena(
        client,
        league=target.get("league_id") or target.get("league_name"),
        division=target.get("division_id") or target.get("division_name"),
        coworld_id=target.get("coworld_id"),
        variant=target.get("variant_id"),
    )
    if not target.get("variant_id"):  # what the platform does with a body that names none
        arena = replace(arena, variant=next(iter(arena.coworld.variants)))
    overrides = body.get("game_config_overrides") or {}
    seats = arena.seats(overrides) or len(body["roster"])
    _refuse(
        [*_roster_problems(body, arena, seats), *config_problems(arena.coworld, arena.variant, overrides, seats)],
        origin,
    )
    return arena


def as_the_platform_spells_it(client: Client, body: Json) -> Json:
    """A valid body, with each policy looked up and each league or division name exact: `Rookie:V2` is `rookie:v2`."""
    exact = copy.deepcopy(dict(body))
    for player in (entry["player"] for entry in exact["roster"]):
        if player.get("policy_ref") and not PolicyRef.parse(player["policy_ref"]).is_id:
            player["policy_ref"] = policy_version(client, player["policy_ref"]).label
    target = exact.get("target") or {}
    league = find_league(client, target["league_name"]) if target.get("league_name") else None
    if league:
        target["league_name"] = league.name
    if target.get("division_name"):
        league = league or (find_league(client, target["league_id"]) if target.get("league_id") else None)
        target["division_name"] = find_division(client, target["division_name"], league).name
    return exact


def _refuse(problems: list[str], origin: Origin | None) -> None:
    if problems:
        lines = problems if len(problems) <= 12 else [*problems[:10], f"and {len(problems) - 10} more."]
        what = f"The request in {origin.name}" if origin else "The request"
        lines = [with_line(line, origin.text) for line in lines] if origin else lines
        raise InputError("\n  ".join([f"{what} is not valid, so nothing was sent.", *lines]))


def _roster_problems(body: Json, arena: Arena, seats: int) -> Iterator[str]:
    roster = body["roster"]
    if len(roster) != seats:
        yield f"roster has {count(len(roster), 'entry', 'entries')}; it needs one for each of the {seats} seats."
    taken = set()
    for index, entry in enumerate(roster):
        slot, chosen = entry.get("slot", ROTATES), [key for key, value in entry["player"].items() if value]
        if len(chosen) != 1:
            yield f"roster[{index}].player must set exactly one of policy_ref, top_n and random."
        elif chosen != ["policy_ref"] and arena.league is None:
            yield f"roster[{index}].player.{chosen[0]} draws from a pool, so the target must be a league or division."
        if slot >= seats:
            yield f"roster[{index}].slot is {slot}, but the seats run from 0 to {seats - 1}."
        elif slot in taken and slot != ROTATES:
            yield f"roster[{index}].slot pins seat {slot}, which is already taken."
        taken.add(slot)


def seating_problems(request: Request, body: Json) -> list[str]:
    """How a request as read back differs from its body: count, versions, slots, forced roles."""
    game = game_for(request.coworld_name)
    problems = Counter(problem for row in request.episodes for problem in _row_problems(row, game, body))
    lines = [f"{problem} in {count(number, 'episode')}" for problem, number in problems.items()]
    asked = body.get("num_episodes", 1)
    if {request.episode_count, len(request.episodes)} != {asked}:
        lines.insert(0, f"it has {len(request.episodes)} episodes, not {asked}")
    return lines


def _row_problems(row: EpisodeRow, game: Game, body: Json) -> Iterator[str]:
    if len(row.participants) != len(body["roster"]):
        yield f"there are {len(row.participants)} seats, not {len(body['roster'])},"
        return
    free = {seat.slot: seat for seat in row.participants}
    for entry in sorted(body["roster"], key=lambda entry: entry.get("slot", ROTATES) == ROTATES):
        ref, slot = entry["player"].get("policy_ref"), entry.get("slot", ROTATES)
        if slot != ROTATES:
            seat = free.pop(slot, None)
            if ref and not (seat and _holds(seat, ref)):
                yield f"seat {slot} does not hold {ref}"
        elif ref and not free.pop(next((n for n, seat in free.items() if _holds(seat, ref)), -1), None):
            yield f"{ref} lacks a seat"
    if _order_matters(row, body) and not _is_a_rotation_of(body, row):
        yield "the seats are not in the roster's order, which decides who is on whose side,"
    if row.config is not None:
        for slot, role in game.forced_roles(body.get("game_config_overrides") or {}).items():
            if game.forced_roles(row.config).get(slot) != role:
                yield f"seat {slot} is not forced to be {role}"


def _holds(seat: Participant, ref: str) -> bool:
    return ref == seat.version_id or PolicyRef.parse(ref).covers(seat.label)


def _order_matters(row: EpisodeRow, body: Json) -> bool:
    """Only where every entry rotates is their order known."""
    roster = body["roster"]
    if any(entry.get("slot", ROTATES) != ROTATES for entry in roster):
        return False
    first = roster[0]["player"]
    holds_several = "policy_ref" in first and [entry["player"] for entry in roster].count(first) > 1
    return holds_several or bool(configured_teams(row.config or {}, len(roster)))


def _is_a_rotation_of(body: Json, row: EpisodeRow) -> bool:
    refs = [entry["player"].get("policy_ref") for entry in body["roster"]]
    turns = (row.participants[start:] + row.participants[:start] for start in range(len(refs)))
    return any(all(not ref or _holds(seat, ref) for seat, ref in zip(seats, refs, strict=True)) for seats in turns)


def configured_teams(config: Json, seats: int) -> list[Any]:
    """Each slot's team, if the config says."""
    return Results([0.0] * seats, None, config).by_seat("config.slots.team") or []
