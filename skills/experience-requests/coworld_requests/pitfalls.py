"""Designs that the platform accepts, and that give a misleading answer."""

import re
from collections.abc import Iterator

from coworld_requests.checks import configured_teams
from coworld_requests.compose import MODEL_LIMIT, ROTATES
from coworld_requests.lookup import Arena, competitors, find_division, our_players
from coworld_shared.files import PREFERENCES_FILE
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_shared.policy import PolicyRef
from coworld_shared.words import listing, suggestion

_SOUNDS_LIKE_AB = re.compile(r"(?<![a-z])(a/b|a-b|ab|baseline|candidate|control|arm)(?![a-z])", re.IGNORECASE)


def pitfalls(
    client: Client, name: str, body: Json, arena: Arena, preferred_overrides: Json, *, one_of_several: bool = False
) -> Iterator[str]:
    roster, episodes = body["roster"], body.get("num_episodes", 1)
    overrides = body.get("game_config_overrides") or {}
    named = [entry["player"]["policy_ref"] for entry in roster if entry["player"].get("policy_ref")]
    rotating = [entry["player"] for entry in roster if entry.get("slot", ROTATES) == ROTATES]
    pinned = {entry.get("slot", ROTATES) for entry in roster}
    if len(named) < len(roster):
        yield from _own_champion(client, body, arena, named)
        words = " ".join(str(body.get(key) or "") for key in ("title", "description", "notes", "idempotency_key"))
        versions = {PolicyRef.parse(ref) for ref in named}
        two_versions = len({ref.name for ref in versions}) < len(versions)
        if one_of_several or two_versions or _SOUNDS_LIKE_AB.search(f"{name} {words}"):
            yield (
                "This looks like an A/B, but pool seats are redrawn for every episode, and a drawn partner can move a "
                "win rate more than your change does. Name every seat (`compose ab`)."
            )
    for key, wanted in preferred_overrides.items():
        if (actual := arena.config(overrides).get(key)) != wanted:
            yield f"{PREFERENCES_FILE} asks for {key} = {wanted!r}, but these games would have {actual!r}."
    for league in client.leagues() if arena.league is None and body.get(MODEL_LIMIT) is None else ():
        if league.coworld_name == arena.coworld.name and league.model_limit_usd is not None:
            yield (
                f"This targets the bare Coworld, so nothing limits its players' spending on models. For the limit of "
                f'{league.name}, add "{MODEL_LIMIT}": {league.model_limit_usd * len(roster):g}.'
            )
    if _splits_a_team(body, arena):
        yield (
            "This roster splits a team between policies, so these are not the league's games. A whole team needs its "
            "slots pinned: `request compose` does that."
        )
    forced = arena.game.forced_roles(arena.config(overrides))
    if loose := sorted(set(forced) - pinned):
        yield (
            f"A role is forced on seat {listing(loose)}, which rotates: it falls to whoever sits there. "
            "Pin your policy to that seat with `slot`."
        )
    if forced:
        yield (
            f"Forcing {listing(sorted(set(forced.values())))} says nothing about the other roles, and can hide a gap "
            "that the league would show. Confirm the result with natural roles."
        )
    seed = overrides.get("seed")
    if type(seed) is int and seed >= 0 and episodes > 1:
        yield (
            f"All {episodes} episodes get seed {seed}, so deterministic players repeat one game. "
            "Remove the seed, or ask for one episode."
        )
    order_matters = any(player.get("policy_ref") for player in rotating) and any(p != rotating[0] for p in rotating)
    if order_matters and episodes % len(rotating):
        turn = len(rotating)
        counts = listing(filter(None, (episodes // turn * turn, (episodes // turn + 1) * turn))).replace(
            " and ", " or "
        )
        yield f"{episodes} episodes leave the rotation of {turn} seats unbalanced; {counts} would even it out."


def _splits_a_team(body: Json, arena: Arena) -> bool:
    """In a league where one policy holds a whole team; or, where none says, when the roster seems to be meant so."""
    roster = body["roster"]
    seats = len(roster)
    refs = [entry["player"].get("policy_ref") or f"drawn {n}" for n, entry in enumerate(roster)]
    if arena.ladder:
        teams = arena.ladder.team_of_each_seat(seats) if arena.ladder.whole_teams else []
    else:
        teams = configured_teams(arena.config(body.get("game_config_overrides") or {}), seats)
        teams = teams if refs.count(refs[0]) > 1 else []
    pinned = {
        entry["slot"]: ref for entry, ref in zip(roster, refs, strict=True) if entry.get("slot", ROTATES) != ROTATES
    }
    rotating = [ref for entry, ref in zip(roster, refs, strict=True) if entry.get("slot", ROTATES) == ROTATES]
    free = [slot for slot in range(seats) if slot not in pinned]
    for turn in range(min(len(rotating), body.get("num_episodes", 1)) or 1):
        seated = pinned | {free[(n + turn) % len(free)]: ref for n, ref in enumerate(rotating)}
        if len({(str(team), seated[slot]) for slot, team in enumerate(teams)}) > len(set(map(str, teams))):
            return True
    return False


def _own_champion(client: Client, body: Json, arena: Arena, named: list[str]) -> Iterator[str]:
    field = competitors(client, arena.division or find_division(client, None, arena.league))
    included, excluded = set(body.get("included_players") or ()), set(body.get("excluded_players") or ())
    names = [name for row in field for name in (row.player_name, row.player_id) if name]
    for unknown in sorted((included | excluded) - set(names)):
        yield f"No ranked player is called {unknown}, so that filter does nothing.{suggestion(unknown, names)}"
    pool = [
        row
        for row in field
        if not excluded & {row.player_id, row.player_name}
        and (not included or included & {row.player_id, row.player_name})
    ]
    players = [entry["player"] for entry in body["roster"]]
    depth = max(len(pool) if player.get("random") else player.get("top_n") or 0 for player in players)
    for row in our_players(client, pool[:depth], named[:1]):
        yield (
            f"The pool can seat your own champion, {row.policy.label if row.policy else ''}, as an opponent. "
            f'Add "{row.player_name or row.player_id}" to excluded_players.'
        )
