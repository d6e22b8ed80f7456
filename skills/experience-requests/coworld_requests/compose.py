"""Writing a request's body, so that it answers the question that was asked."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from coworld_requests.lookup import Arena
from coworld_shared.errors import InputError
from coworld_shared.platform.models import Json

ROTATES = -1
MODEL_LIMIT = "episode_player_llm_spend_limit_usd"

Entry = tuple[Json | None, int]
"""Of a roster: a `player` selector, or None for the subject; and a slot."""


@dataclass(frozen=True)
class Cell:
    """One way of seating the subject. A request can ask for only one."""

    arena: Arena
    roster: Sequence[Entry]
    words: str
    overrides: Json = field(default_factory=dict)

    @property
    def turn(self) -> int:
        return sum(slot == ROTATES for _, slot in self.roster) or 1

    def body(self, subject: str, episodes: int, title: str, *, private: bool) -> dict[str, Any]:
        roster = [{"player": dict(player or {"policy_ref": subject}), "slot": slot} for player, slot in self.roster]
        target = self._target() | {"variant_id": self.arena.variant}
        body = {"title": title, "target": target, "roster": roster, "num_episodes": episodes}
        league = self.arena.league
        if "coworld_id" in target and league and league.model_limit_usd is not None:
            # The league's limit is for a seat, and does not reach a request that targets the bare Coworld.
            body[MODEL_LIMIT] = round(league.model_limit_usd * len(roster), 9)
        extras = {"game_config_overrides": dict(self.overrides), "private": private}
        return body | {key: value for key, value in extras.items() if value}

    def _target(self) -> dict[str, str]:
        """With only explicit versions, the exact game version, so that a league's daily upgrade cannot fall between
        two requests that are meant to match. Pool seats need the league itself.
        """
        arena = self.arena
        if all(player is None or "policy_ref" in player for player, _ in self.roster):
            return {"coworld_id": arena.coworld.id}
        if arena.division:
            return {"division_id": arena.division.id}
        if arena.league:
            return {"league_id": arena.league.id}
        raise InputError("Opponents drawn from a pool need a --league or --division to draw from.")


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


def shuffled(body: Json, turn: int) -> Json:
    """A body whose rotating entries are in the order for this turn. The first turn keeps the order that it has."""
    if not turn:
        return body
    pinned = [entry for entry in body["roster"] if entry.get("slot", ROTATES) != ROTATES]
    rotating = [entry for entry in body["roster"] if entry.get("slot", ROTATES) == ROTATES]
    dice = random.Random(turn)
    return {**body, "roster": pinned + sorted(rotating, key=lambda _: dice.random())}


def spread(episodes: int, have: Sequence[int]) -> list[int]:
    """How many of these `episodes` each cell should get, so that the cells end as even as they can."""
    more = [0] * len(have)
    for _ in range(episodes):
        emptiest = min(range(len(have)), key=lambda cell: have[cell] + more[cell])
        more[emptiest] += 1
    return more
