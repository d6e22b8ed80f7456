"""A Polyworld game's history from the rows that a user's own program printed."""

from collections import defaultdict
from typing import Literal

import msgspec

from coworld_shared.episodes.model import Episode
from coworld_warehouse.decoding.errors import TraceError
from coworld_warehouse.decoding.rows import Rows
from coworld_warehouse.games.cogs_vs_clips.agent import Agent, Place
from coworld_warehouse.games.cogs_vs_clips.history import History
from coworld_warehouse.games.cogs_vs_clips.polyworld import (
    TEAM_SIZE,
    Cog,
    Coordinate,
    agent_from,
    game_length,
    stored_tick,
    team_of,
)
from coworld_warehouse.games.cogs_vs_clips.territory import Claims, Owner, Span, spans

KEYS = ("cog", "junction", "object", "end")
_SCORE_DRIFT = 0.0005
"""A score that was summed in single precision is off by up to this."""
_SEE = "See references/polyworld.md in the event-warehouse skill."


class Junction(msgspec.Struct):
    x: Coordinate
    y: Coordinate
    owner: int | Literal["clips"] | None


class MapObject(msgspec.Struct):
    type: str
    x: Coordinate
    y: Coordinate


def length_of(rows: Rows, episode: Episode) -> int:
    ends = rows.ts[rows.has("end")]
    if not len(ends):
        raise TraceError("trace_cut", f"the rows stop at tick {rows.ts.max()} with no `end` row. {_SEE}")
    ticks = int(ends[-1])
    expected = game_length(episode) or max(1, ticks)
    if ticks != expected:
        raise TraceError("results_mismatch", f"the rows end at tick {ticks}, and the game had {expected} ticks")
    return ticks


def history(rows: Rows, episode: Episode, ticks: int) -> History:
    reader = _Reader(episode, ticks)
    ours = rows[rows.has(*KEYS)]
    for row in zip(ours.ts.tolist(), ours.slot.tolist(), ours.key.to_pylist(), ours.value.to_pylist(), strict=True):
        try:
            reader.add(*row)
        except (msgspec.DecodeError, ValueError) as error:
            raise _broken(f"the `{row[2]}` row of tick {row[0]} is wrong: {error}") from error
    found = History(reader.agents(), reader.held(), reader.claims, "stated", reader.objects)
    _check_scores(found, episode, ticks)
    return found


def _broken(why: str) -> TraceError:
    return TraceError("unreadable_trace", f"{why}. {_SEE}")


def _check_scores(found: History, episode: Episode, ticks: int) -> None:
    for seat, agent in zip(episode.seats, found.agents, strict=True):
        held = found.team_ticks(agent.team)
        if seat.score is not None and abs(held / ticks - seat.score) > _SCORE_DRIFT:
            raise TraceError(
                "results_mismatch",
                f"seat {seat.slot}'s team holds {held} junction-ticks in the rows, and {seat.score * ticks:.0f} by its "
                "score. The rows are of another game or build, or their ticks or owners are numbered otherwise",
            )


class _Reader:
    def __init__(self, episode: Episode, ticks: int) -> None:
        self._episode = episode
        self._ticks = ticks
        self._states: dict[int, dict[int, Cog]] = {seat.slot: {} for seat in episode.seats}
        self._owners: dict[Place, list[tuple[int, Owner]]] = defaultdict(list)
        self._latest = 0
        self.claims: Claims = {}
        self.objects: list[tuple[str, int, int]] = []

    def add(self, steps: int, slot: int, key: str, value: str) -> None:
        """Raises ValueError, or msgspec's error, for a row that breaks the contract."""
        if not self._latest <= steps <= self._ticks:
            raise ValueError(f"ticks must run in order from 0 to {self._ticks}, and it follows tick {self._latest}")
        self._latest = steps
        if slot not in self._states and (key == "cog" or slot != -1):
            raise ValueError(f"`player` must be a seat from 0 to {len(self._states) - 1}")
        if key == "cog":
            cog = msgspec.json.decode(value, type=Cog)
            if cog.cargo is None:
                raise ValueError("it has no `cargo`")
            self._states[slot][stored_tick(steps)] = cog
        elif key == "junction":
            self._add_junction(stored_tick(steps), slot, msgspec.json.decode(value, type=Junction))
        elif key == "object":
            thing = msgspec.json.decode(value, type=MapObject)
            self.objects.append((thing.type, thing.x, thing.y))

    def _add_junction(self, tick: int, slot: int, junction: Junction) -> None:
        place = (junction.x, junction.y)
        owners = self._owners[place]
        if tick and not owners:
            raise ValueError(f"the junction at {place} has no row at tick 0")
        owner = self._owner(junction.owner)
        is_taken = bool(owners) and owner != owners[-1][1]
        owners.append((tick, owner))
        if slot == -1 or owner.state != "cogs_only":
            return
        if team_of(slot, self._episode) != owner.team:
            raise ValueError(f"seat {slot} is not of team {junction.owner}")
        if is_taken:
            self.claims.setdefault((tick, place), []).append(slot)

    def _owner(self, named: int | str | None) -> Owner:
        if named is None:
            return Owner("neither")
        if isinstance(named, str):
            return Owner("clips_only")
        if named * TEAM_SIZE not in self._states:
            raise ValueError(f"a game of {len(self._states)} seats has no team {named}. Teams count from 0")
        return Owner("cogs_only", team_of(named * TEAM_SIZE, self._episode))

    def agents(self) -> list[Agent]:
        for slot, states in self._states.items():
            if 0 not in states:
                raise _broken(f"seat {slot} has no `cog` row at tick 0")
        return [agent_from(own, self._ticks, team_of(slot, self._episode)) for slot, own in self._states.items()]

    def held(self) -> list[Span]:
        if not self._owners:
            raise _broken("there is no `junction` row")
        numbered = enumerate(self._owners.items())
        return [span for number, (place, owners) in numbered for span in spans(number, place, owners, self._ticks)]
