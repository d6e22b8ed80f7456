"""Who held each junction, and which agent took it."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from coworld_warehouse.games.cogs_vs_clips.agent import Agent, Place, at

Claims = dict[tuple[int, Place], list[int]]
"""For a tick and a junction's place, the seats that are known to have aligned it."""


class Owner(NamedTuple):
    state: str
    team: int | None = None
    """Which team of cogs, where there are several."""


class Span(NamedTuple):
    """A row of `junctions`."""

    junction: int
    x: int
    y: int
    start: int
    end: int
    state: str
    team: int | None

    @property
    def is_the_cogs(self) -> bool:
        return self.state in ("cogs_only", "both")

    @property
    def ticks(self) -> int:
        return self.end - self.start


class Alignment(NamedTuple):
    ts: int
    slot: int | None
    junction: int
    held_ticks: int
    method: str
    candidates: list[int]


def spans(junction: int, place: Place, owners: Iterable[tuple[int, Owner]], ticks: int) -> list[Span]:
    """From a junction's owners in tick order. Of two owners in one tick, the later counts."""
    nobody = Owner("")
    by_tick = dict(owners).items()
    changes = [now for before, now in pairwise([(0, nobody), *by_tick]) if now[1] != before[1]]
    return [
        Span(junction, *place, start, end, *owner) for (start, owner), (end, _) in pairwise([*changes, (ticks, nobody)])
    ]


def holds(held: Sequence[Span]) -> dict[tuple[int, Place], int]:
    """For each tick and place at which a team took a junction, how long it kept it."""
    found = {}
    began = 0
    for before, span in pairwise(held):
        is_kept = before.is_the_cogs and before.team == span.team
        if before.junction != span.junction or (span.is_the_cogs and not is_kept):
            began = span.start
        if span.is_the_cogs and began:
            found[began, (span.x, span.y)] = span.end - began
    return found


def alignments(held: Sequence[Span], agents: Sequence[Agent], claims: Claims, method: str) -> list[Alignment]:
    """Where no seat claims a junction that was taken, a neighbour of the team that took it is credited."""
    junctions = {(span.x, span.y): span.junction for span in held}
    teams = {(span.start, (span.x, span.y)): span.team for span in held}
    taken = holds(held)
    rows = []
    for tick, place in sorted(taken.keys() | claims.keys()):
        team = teams.get((tick, place))
        tries = {
            method: claims.get((tick, place), []),
            "adjacent": _beside(agents, team, place, tick),
            "adjacent_before": _beside(agents, team, place, tick - 1),
        }
        how, slots = next(((how, slots) for how, slots in tries.items() if slots), ("unknown", []))
        if len(slots) > 1:
            how = "ambiguous"
        credited = slots[0] if len(slots) == 1 else None
        rows.append(Alignment(tick, credited, junctions[place], taken.get((tick, place), 0), how, slots))
    return rows


def _beside(agents: Sequence[Agent], team: int | None, place: Place, tick: int) -> list[int]:
    standing = {slot: at(agent.path, tick, place) for slot, agent in enumerate(agents) if agent.team == team}
    return [slot for slot, (x, y) in standing.items() if abs(x - place[0]) + abs(y - place[1]) == 1]
