"""A Polyworld game with no trace: each team's junction-ticks from the score, and what our seats said of themselves."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_shared.failures import Redactor
from coworld_warehouse.building.telemetry import telemetry
from coworld_warehouse.games.cogs_vs_clips.agent import Agent
from coworld_warehouse.games.cogs_vs_clips.polyworld import Cog, Count, agent_from, stored_tick, team_of

Row = dict[str, Any]


class Totals(msgspec.Struct):
    """As the policy counted them. One that it leaves out is missing."""

    deaths: Count | None = None
    longest_stillness_ticks: Count | None = None
    junctions_aligned: Count | None = None


class _UnusableError(Exception):
    """A seat's lines break the contract, or cover only part of the game."""


def own_tables(episode: Episode, ticks: int) -> dict[str, list[Row]]:
    agents = []
    deaths = []
    for seat in episode.seats:
        row: Row = {"slot": seat.slot, "team": team_of(seat.slot, episode)}
        if seat.score is not None:
            row["team_junction_ticks"] = round(seat.score * ticks)
        files = [blob for slot, blob in episode.seat_files if slot == seat.slot]
        try:
            figures, died = _told(seat.slot, files, ticks)
        except (_UnusableError, InputError) as error:
            row["left_out"] = str(error)
        else:
            row |= figures
            deaths += died
        agents.append(row)
    return {"agents": agents, "agent_deaths": deaths}


def _told(slot: int, files: Sequence[Blob], ticks: int) -> tuple[Row, list[Row]]:
    """A seat's figures and its deaths. Part of a game would pass for a game with few deaths, so it gives nothing."""
    lines: dict[str, dict[int | None, str]] = {"cog": {}, "cog_totals": {}}
    for rows in telemetry(slot, files, Redactor()):
        for tick, _, event, value in rows:
            if event in lines:
                lines[event][tick] = value
    if lines["cog"]:
        try:
            return _from_states(slot, lines["cog"], ticks)
        except _UnusableError:
            if not lines["cog_totals"]:
                raise
    if lines["cog_totals"]:
        return _from_totals(lines["cog_totals"], ticks), []
    return {}, []


def _from_states(slot: int, lines: dict[int | None, str], ticks: int) -> tuple[Row, list[Row]]:
    """A policy acts before each step, so it never sees the last one."""
    states = {}
    for tick in range(1, ticks):
        if tick not in lines:
            raise _UnusableError(_gap(tick, lines, ticks))
        try:
            states[stored_tick(tick)] = msgspec.json.decode(lines[tick], type=Cog)
        except msgspec.DecodeError as error:
            raise _UnusableError(f"Its `cog` line of tick {tick} is wrong: {error}.") from error
    agent = agent_from(states, ticks - 1, None)
    figures = agent.summary() | {"junctions_aligned": _hearts_spent_aligning(agent)}
    deaths = agent.death_rows(slot)
    if not all(cog.cargo for cog in states.values()):
        figures |= {"cargo_gained": None, "cargo_lost_to_deaths": None, "death_loop": None}
        deaths = [death | {"cargo_lost": None} for death in deaths]
    return figures, deaths


def _gap(tick: int, lines: dict[int | None, str], ticks: int) -> str:
    if None in lines:
        return "A `cog` line has no whole number as its `tick`."
    if any(later and later > tick for later in lines):
        return f"It has no `cog` line for tick {tick}, and one is needed on every tick."
    return f"Its `cog` lines stop at tick {tick - 1} of {ticks}: it crashed, or its log was cut short."


def _hearts_spent_aligning(agent: Agent) -> int:
    """A living aligner has no other use for a heart."""
    spent = [tick for tick, _, change in agent.items["heart"] if change == -1]
    return sum(bool(agent.amount("aligner", tick) and agent.amount("hp", tick)) for tick in spent)


def _from_totals(lines: dict[int | None, str], ticks: int) -> Row:
    if ticks - 1 not in lines:
        raise _UnusableError(
            f"It has no `cog_totals` for tick {ticks - 1}, the last: it crashed, or its output was cut short."
        )
    record = json.loads(lines[ticks - 1])
    try:
        totals = msgspec.convert(record.get("args", record), Totals)  # an annotation keeps its figures in `args`
    except msgspec.ValidationError as error:
        raise _UnusableError(f"Its `cog_totals` is wrong: {error}.") from error
    if totals == Totals():
        raise _UnusableError(f"Its `cog_totals` has none of {', '.join(Totals.__struct_fields__)}.")
    return msgspec.structs.asdict(totals)
