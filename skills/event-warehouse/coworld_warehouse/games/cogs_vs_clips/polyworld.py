"""What a policy's own lines and a program's rows have in common. The contract is in references/polyworld.md."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from coworld_shared.episodes.model import Episode
from coworld_shared.errors import MALFORMED, InputError
from coworld_warehouse.games.cogs_vs_clips.agent import CARGO, GEAR, Agent

TEAM_SIZE = 8
_GEAR_BY_NUMBER = (None, "miner", "aligner", "scrambler", "scout")
_MOST = 10**6

Count = Annotated[int, Meta(ge=0, le=_MOST)]
Coordinate = Annotated[int, Meta(ge=0, le=10_000)]


class Cog(Struct):
    """One seat's state."""

    x: Coordinate
    y: Coordinate
    hp: Count
    gear: Annotated[int, Meta(ge=0, lt=len(_GEAR_BY_NUMBER))]
    hearts: Count
    cargo: tuple[Count, Count, Count, Count] | None = None


def game_length(episode: Episode) -> int | None:
    """The ticks that a Polyworld score is a mean over. None on MettaGrid, which calls them steps."""
    ticks = (episode.config or {}).get("max_ticks")
    with suppress(InputError, *MALFORMED):
        ticks = episode.read_results()["ticks"]
    return ticks if type(ticks) is int and 0 < ticks <= _MOST else None


def team_of(slot: int, episode: Episode) -> int | None:
    """None where the cogs are one team."""
    return slot // TEAM_SIZE if len(episode.seats) > TEAM_SIZE else None


def stored_tick(steps: int) -> int:
    """The engine counts the steps played. In the tables, tick 0 is the state after the first."""
    return max(0, steps - 1)


def agent_from(states: Mapping[int, Cog], ticks: int, team: int | None) -> Agent:
    """From its states in order, by their stored tick."""
    agent = Agent(ticks, team)
    for tick, cog in states.items():
        agent.stand(tick, (cog.x, cog.y))
        agent.hold(tick, "hp", cog.hp)
        agent.hold(tick, "heart", cog.hearts)
        for item in GEAR:
            agent.hold(tick, item, int(item == _GEAR_BY_NUMBER[cog.gear]))
        for item, amount in zip(CARGO, cog.cargo or (), strict=False):
            agent.hold(tick, item, amount)
    return agent
