"""The kinds of question that a request can ask, and the seating that each one needs."""

from dataclasses import dataclass, replace
from typing import Any

from coworld_requests.compose import Setup, compose, fill, frozen_field
from coworld_requests.lookup import competitors, find_division, our_players, policy_version
from coworld_shared.errors import InputError
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_shared.words import listing, suggestion

_USUAL_EPISODES = 24
_CRASH_TEST_EPISODES = 2


@dataclass(frozen=True)
class Opposition:
    """Who fills the other seats: named versions, or a pool of the best `top` or of everyone."""

    named: tuple[str, ...] = ()
    top: int | None = None
    random: bool = False
    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()


def bodies_for(
    client: Client, kind: str, subjects: dict[str, str], setup: Setup, opposition: Opposition, title: str | None
) -> dict[str, Json]:
    """One body for each of `subjects`, by the same key. A `setup.episodes` of 0 asks for a sensible count."""
    labels = {key: policy_version(client, typed).label for key, typed in subjects.items()}
    _check(kind, setup, opposition, list(labels.values()))
    if kind == "self-play":
        setup = replace(setup, own_seats=setup.seats, episodes=setup.episodes or _CRASH_TEST_EPISODES)
    turn = max(1, setup.seats - (setup.own_seats if setup.role else 0))
    setup = replace(setup, episodes=setup.episodes or -(-_USUAL_EPISODES // turn) * turn)
    players, filters = _opponents(client, kind, setup, opposition, list(labels.values()))
    bodies: dict[str, Json] = {}
    for key, label in labels.items():
        usual = f"A/B {key}: {label}" if kind == "ab" else f"{label}: {kind}{f' as {setup.role}' if setup.role else ''}"
        own = title and (f"{title} ({key})" if kind == "ab" else title)
        bodies[key] = compose(setup, label, players, own or usual) | filters
    return bodies


def _check(kind: str, setup: Setup, opposition: Opposition, labels: list[str]) -> None:
    forced = setup.arena.game.forced_roles(setup.arena.config(setup.overrides))
    if kind == "role" and not setup.role:
        raise InputError(f"Say which role to force, with --role. This game has {listing(setup.arena.game.roles)}.")
    if kind in ("field", "natural", "self-play") and setup.role:
        raise InputError(f"A {kind} request leaves roles to the game. Drop --role, or use `compose role`.")
    if kind in ("field", "natural") and forced:
        raise InputError(f"This variant or its overrides force roles, so it cannot be a {kind} request. Change them.")
    if len(set(labels)) < len(labels):
        raise InputError(f"Both arms are {labels[0]}. Give --baseline and --candidate different versions.")
    if sum(map(bool, (opposition.named, opposition.top, opposition.random))) > 1:
        raise InputError("Choose one way to pick opponents: --opponent, --top or --random.")
    if opposition.random and kind in ("ab", "natural"):
        raise InputError(
            f"A {kind} request names every opponent, so that a draw cannot pass for an effect. Drop --random."
        )
    if opposition.named and (opposition.included or opposition.excluded):
        raise InputError("--include and --exclude choose among the league's players; drop them, or drop --opponent.")


def _opponents(
    client: Client, kind: str, setup: Setup, opposition: Opposition, subjects: list[str]
) -> tuple[list[Json], dict[str, Any]]:
    """A `player` selector for each other seat, and the filters on the pool if there is one."""
    free = setup.seats - setup.own_seats
    if not free:
        return [], {}
    if opposition.named:
        named = fill([policy_version(client, typed).label for typed in opposition.named], setup)
        return [{"policy_ref": label} for label in named], {}
    field = competitors(client, setup.arena.division or find_division(client, None, setup.arena.league))
    known = {name.casefold(): row.player_id for row in field for name in (row.player_id, row.player_name) if name}
    for typed in (*opposition.included, *opposition.excluded):
        if typed.strip().casefold() not in known:
            names = [row.player_name or row.player_id for row in field]
            raise InputError(
                f"No ranked player is called {typed}.{suggestion(typed, names)} They are {listing(names)}."
            )
    included, excluded = (
        [known[t.strip().casefold()] for t in typed] for typed in (opposition.included, opposition.excluded)
    )
    if kind in ("ab", "natural"):
        left_out = [row.player_id for row in field if included and row.player_id not in included]
        named = frozen_field(client, setup, subjects, [*excluded, *left_out], opposition.top)
        return [{"policy_ref": label} for label in named], {}
    ours = [row.player_id for row in our_players(client, field, subjects) if row.player_id not in included]
    filters = {"included_players": included, "excluded_players": list(dict.fromkeys([*excluded, *ours]))}
    selector: Json = {"random": True} if opposition.random else {"top_n": opposition.top or min(free, 100)}
    return [selector] * free, {key: value for key, value in filters.items() if value}
