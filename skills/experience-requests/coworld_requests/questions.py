"""The kinds of question that a request can ask, and the bodies that each one needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from coworld_requests.brief import Brief
from coworld_requests.checks import validate
from coworld_requests.compose import spread
from coworld_requests.lookup import Arena, find_arena, policy_version
from coworld_requests.rivals import Rivals
from coworld_requests.seating import Seating, seat
from coworld_shared import journal
from coworld_shared.best import refuse_trials
from coworld_shared.errors import InputError
from coworld_shared.files import digest
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_shared.words import listing

_USUAL_EPISODES = 24
_CRASH_TEST_EPISODES = 2


@dataclass(frozen=True)
class Composed:
    arena: Arena
    seating: Seating
    subjects: dict[str, str]
    """As the platform spells them."""
    bodies: dict[str, list[Json]]
    """For each subject, by the same key: a valid body for each cell that gets an episode."""

    @property
    def where(self) -> str:
        """The game, with the variants that will be played."""
        variants = dict.fromkeys(cell.arena.variant for cell in self.seating.cells)
        return f"{self.arena.coworld.name} {self.arena.coworld.version} ({listing(variants, 4)})"

    @property
    def is_uneven(self) -> bool:
        bodies = next(iter(self.bodies.values()))
        return sum(body["num_episodes"] for body in bodies) % len(self.seating.cells) > 0


def compose(client: Client, kind: str, subjects: dict[str, str], brief: Brief, title: str | None = None) -> Composed:
    labels = {key: policy_version(client, typed).label for key, typed in subjects.items()}
    if kind == "ab":
        refuse_trials(labels.values(), journal.read().entries)
    arena = find_arena(client, league=brief.league, division=brief.division, variant=brief.variant)
    brief = replace(brief, role=brief.role and brief.role.strip().lower())
    check_question(kind, arena, brief, list(labels.values()))
    rivals = Rivals(arena, brief, client, labels.values())
    seating = seat(arena, brief, rivals, kind)
    sizes = _sizes(kind, brief, seating)
    bodies: dict[str, list[Json]] = {key: [] for key in labels}
    for key, label in labels.items():
        if kind == "ab":
            name = f"{title} ({key})" if title else f"A/B {key}: {label}"
        else:
            name = title or f"{label}: {kind}{f' as {brief.role}' if brief.role else ''}"
        for cell, episodes in zip(seating.cells, sizes, strict=False):
            body = cell.body(label, episodes, name, private=bool(brief.private))
            if "coworld_id" not in body["target"]:
                body |= rivals.pool_filters
            validate(client, body)
            bodies[key].append(body)
    return Composed(arena, seating, labels, bodies)


def _sizes(kind: str, brief: Brief, seating: Seating) -> list[int]:
    """The episodes of each cell. By default, whole turns of each."""
    cells = seating.cells
    if brief.num or kind == "self-play":
        return list(filter(None, spread(brief.num or _CRASH_TEST_EPISODES, [0] * len(cells))))
    turn = max(cell.turn for cell in cells)
    return [math.ceil(_USUAL_EPISODES / turn / len(cells)) * turn] * len(cells)


def check_question(kind: str, arena: Arena, brief: Brief, labels: list[str]) -> None:
    forced = arena.game.forced_roles(arena.config(brief.overrides))
    if kind == "self-play" and (brief.seats != 1 or brief.seating):
        raise InputError("In self-play our policy has every seat. Drop --seats and --seating.")
    if kind == "role" and not brief.role:
        raise InputError(f"Say which role to force, with --role. This game has {listing(arena.game.roles)}.")
    if kind in ("field", "natural", "self-play") and brief.role:
        raise InputError(f"A {kind} request leaves roles to the game. Drop --role, or use `compose role`.")
    if kind in ("field", "natural") and forced:
        raise InputError(f"This variant or its overrides force roles, so it cannot be a {kind} request. Change them.")
    if len(set(labels)) < len(labels):
        twice = max(labels, key=labels.count)
        raise InputError(f"Both arms are {twice}. Give --baseline and each --candidate different versions.")
    if sum(map(bool, (brief.opponents, brief.top, brief.random))) > 1:
        raise InputError("Choose one way to pick opponents: --opponent, --top or --random.")
    if brief.random and kind in ("ab", "natural"):
        raise InputError(
            f"A {kind} request names every opponent, so that a draw cannot pass for an effect. Drop --random."
        )
    if brief.opponents and (brief.include or brief.exclude):
        raise InputError("--include and --exclude choose among the league's players; drop them, or drop --opponent.")


def merged(bodies: Sequence[Json]) -> list[Json]:
    """A cell that the league repeats is one body with more episodes, since the same body is bought only once."""
    by_cell: dict[str, dict[str, Any]] = {}
    for body in bodies:
        cell = {**body, "num_episodes": 0}
        by_cell.setdefault(digest(cell), cell)["num_episodes"] += body["num_episodes"]
    return list(by_cell.values())
