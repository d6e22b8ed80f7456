"""The kinds of question that a request can ask, and the seating that each one needs."""

import math
from dataclasses import replace
from typing import Any

from coworld_requests.brief import Brief
from coworld_requests.checks import validate
from coworld_requests.compose import Setup, compose, fill, frozen_field
from coworld_requests.lookup import Arena, competitors, find_arena, find_division, our_players, policy_version
from coworld_shared.errors import InputError
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_shared.words import listing, suggestion

_USUAL_EPISODES = 24
_CRASH_TEST_EPISODES = 2


def bodies_for(
    client: Client, kind: str, subjects: dict[str, str], brief: Brief, title: str | None
) -> tuple[Arena, dict[str, Json]]:
    """Where the games would be played, and a valid body for each of `subjects`, by the same key."""
    arena = find_arena(client, league=brief.league, division=brief.division, variant=brief.variant)
    role = brief.role and brief.role.strip().lower()
    setup = Setup(arena, 0, role, brief.seats, brief.overrides, bool(brief.private))
    labels = {key: policy_version(client, typed).label for key, typed in subjects.items()}
    _check(kind, setup, brief, list(labels.values()))
    if kind == "self-play":
        setup = replace(setup, own_seats=setup.seats, episodes=brief.num or _CRASH_TEST_EPISODES)
    else:
        turn = max(1, setup.seats - (setup.own_seats if role else 0))
        setup = replace(setup, episodes=brief.num or math.ceil(_USUAL_EPISODES / turn) * turn)
    players, filters = _opponents(client, kind, setup, brief, list(labels.values()))
    bodies: dict[str, Json] = {}
    for key, label in labels.items():
        if kind == "ab":
            name = f"{title} ({key})" if title else f"A/B {key}: {label}"
        else:
            name = title or f"{label}: {kind}{f' as {role}' if role else ''}"
        bodies[key] = compose(setup, label, players, name) | filters
        validate(client, bodies[key])
    return arena, bodies


def _check(kind: str, setup: Setup, brief: Brief, labels: list[str]) -> None:
    forced = setup.arena.game.forced_roles(setup.arena.config(setup.overrides))
    picks_opponents = brief.opponents or brief.top or brief.random or brief.include or brief.exclude
    if kind == "self-play" and (picks_opponents or brief.seats != 1):
        raise InputError("In self-play our policy has every seat. Drop --seats and the flags that pick opponents.")
    if kind == "role" and not setup.role:
        raise InputError(f"Say which role to force, with --role. This game has {listing(setup.arena.game.roles)}.")
    if kind in ("field", "natural", "self-play") and setup.role:
        raise InputError(f"A {kind} request leaves roles to the game. Drop --role, or use `compose role`.")
    if kind in ("field", "natural") and forced:
        raise InputError(f"This variant or its overrides force roles, so it cannot be a {kind} request. Change them.")
    if len(set(labels)) < len(labels):
        raise InputError(f"Both arms are {labels[0]}. Give --baseline and --candidate different versions.")
    if sum(map(bool, (brief.opponents, brief.top, brief.random))) > 1:
        raise InputError("Choose one way to pick opponents: --opponent, --top or --random.")
    if brief.random and kind in ("ab", "natural"):
        raise InputError(
            f"A {kind} request names every opponent, so that a draw cannot pass for an effect. Drop --random."
        )
    if brief.opponents and (brief.include or brief.exclude):
        raise InputError("--include and --exclude choose among the league's players; drop them, or drop --opponent.")


def _opponents(
    client: Client, kind: str, setup: Setup, brief: Brief, subjects: list[str]
) -> tuple[list[Json], dict[str, Any]]:
    """A `player` selector for each other seat, and the filters on the pool if there is one."""
    free = setup.seats - setup.own_seats
    if not free:
        return [], {}
    if brief.opponents:
        named = fill([policy_version(client, typed).label for typed in brief.opponents], setup)
        return [{"policy_ref": label} for label in named], {}
    field = competitors(client, setup.arena.division or find_division(client, None, setup.arena.league))
    known = {name.casefold(): row.player_id for row in field for name in (row.player_id, row.player_name) if name}
    for typed in (*brief.include, *brief.exclude):
        if typed.strip().casefold() not in known:
            names = [row.player_name or row.player_id for row in field]
            raise InputError(
                f"No ranked player is called {typed}.{suggestion(typed, names)} They are {listing(names)}."
            )
    included = [known[typed.strip().casefold()] for typed in brief.include]
    excluded = [known[typed.strip().casefold()] for typed in brief.exclude]
    if kind in ("ab", "natural"):
        left_out = [row.player_id for row in field if included and row.player_id not in included]
        named = frozen_field(client, setup, subjects, [*excluded, *left_out], brief.top)
        return [{"policy_ref": label} for label in named], {}
    ours = [row.player_id for row in our_players(client, field, subjects) if row.player_id not in included]
    filters = {"included_players": included, "excluded_players": list(dict.fromkeys([*excluded, *ours]))}
    selector: Json = {"random": True} if brief.random else {"top_n": brief.top or min(free, 100)}
    return [selector] * free, {key: value for key, value in filters.items() if value}
