"""Who held each junction, and which agent took it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from coworld_shared.replays.mettagrid import Json, Replay, series
from coworld_warehouse.games.cogs_vs_clips.agent import Agent, Place, at, places

_STATES = {(True, False): "cogs_only", (False, True): "clips_only", (True, True): "both", (False, False): "neither"}
_CLIPS, _COGS = 0, 1


class Span(NamedTuple):
    junction: int
    x: int
    y: int
    start: int
    end: int
    state: str

    @property
    def ours(self) -> bool:
        return self.state in ("cogs_only", "both")


def spans(replay: Replay) -> list[Span]:
    """Hubs and ships carry the teams' tags too, so only junctions are asked."""
    found = []
    for thing in replay.objects if replay.ownership else []:
        if thing.get("type_name") == "junction":
            changes = [now for before, now in pairwise([(0, ""), *_states(replay, thing)]) if now[1] != before[1]]
            for (start, state), (end, _) in pairwise([*changes, (replay.ticks, "")]):
                found.append(Span(thing["id"], *places(thing)[0][1], start, end, state))
    return found


def _states(replay: Replay, junction: Json) -> Iterator[tuple[int, str]]:
    if replay.ownership == "tags":
        ids = {name: tag for tag, name in replay.names("tags").items()}
        cogs, clips = (ids.get(f"net:{side}", ids.get(f"team:{side}")) for side in ("cogs", "clips"))
        return ((tick, _STATES[cogs in tags, clips in tags]) for tick, tags in series(junction, "tag_ids", []))
    return ((tick, _STATES[owner == _COGS, owner == _CLIPS]) for tick, owner in series(junction, "collective_id", -1))


def alignments(held: Sequence[Span], agents: Sequence[Agent]) -> list[tuple[Any, ...]]:
    """Rows of the `alignments` table."""
    junctions = {(span.x, span.y): span.junction for span in held}
    holds: dict[tuple[int, Place], int] = {}
    began = 0
    for before, span in pairwise(held):
        if before.junction != span.junction or (span.ours and not before.ours):
            began = span.start
        if span.ours and began:
            holds[began, (span.x, span.y)] = span.end - began
    paid: dict[tuple[int, Place], list[int]] = {}
    for slot, agent in enumerate(agents):
        for tick, _, change in agent.items.get("heart", []):
            place = agent.facing(tick) if change < 0 else None
            # An aligner's payment counts even when the clips undo it within the tick and the tags never show it.
            if (
                place in junctions
                and place
                and ((tick, place) in holds or (change == -1 and agent.amount("aligner", tick)))
            ):
                paid.setdefault((tick, place), []).append(slot)
    rows = []
    for tick, place in sorted(holds.keys() | paid.keys()):
        tries = {
            "heart": paid.get((tick, place), []),
            "adjacent": _beside(agents, place, tick),
            "adjacent_before": _beside(agents, place, tick - 1),
        }
        method, slots = next(((method, slots) for method, slots in tries.items() if slots), ("unknown", []))
        credited, method = (slots[0], method) if len(slots) == 1 else (None, "ambiguous" if slots else method)
        rows.append((tick, credited, junctions[place], holds.get((tick, place), 0), method, slots))
    return rows


def _beside(agents: Sequence[Agent], place: Place, tick: int) -> list[int]:
    standing = (at(agent.path, tick, place) for agent in agents)
    return [slot for slot, (x, y) in enumerate(standing) if abs(x - place[0]) + abs(y - place[1]) == 1]
