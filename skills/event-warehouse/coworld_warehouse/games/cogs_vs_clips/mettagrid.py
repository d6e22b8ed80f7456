"""A game's history from a MettaGrid replay, which records every change."""

from collections.abc import Iterator, Sequence

from coworld_shared.replays.mettagrid import Json, Replay, series
from coworld_warehouse.games.cogs_vs_clips.agent import Agent, Place, at
from coworld_warehouse.games.cogs_vs_clips.history import History
from coworld_warehouse.games.cogs_vs_clips.territory import Claims, Owner, Span, holds, spans

_STEPS = {"move_north": (0, -1), "move_south": (0, 1), "move_west": (-1, 0), "move_east": (1, 0)}
_STATES = {(True, False): "cogs_only", (False, True): "clips_only", (True, True): "both", (False, False): "neither"}
_CLIPS, _COGS = 0, 1


def history(replay: Replay) -> History:
    agents = [_agent(replay, thing) for thing in replay.agents]
    held = []
    objects = []
    for thing in replay.objects:
        kind = replay.type_of(thing)
        if "agent_id" not in thing and kind != "junction":
            objects += [(kind, *place) for _, place in _places(thing)[:1]]
        # Hubs and ships carry the teams' tags too, so only junctions are asked.
        if replay.ownership and thing.get("type_name") == "junction":
            owners = [(tick, Owner(state)) for tick, state in _states(replay, thing)]
            held += spans(thing["id"], _places(thing)[0][1], owners, replay.ticks)
    return History(agents, held, _payments(replay, agents, held), "heart", objects)


def _places(thing: Json) -> list[tuple[int, Place]]:
    """Format 1 keeps the row and the column apart, and some of format 2 has a third coordinate."""
    if "location" in thing:
        return [(tick, (place[0], place[1])) for tick, place in series(thing, "location", []) if place]
    rows = series(thing, "r")
    columns = series(thing, "c")
    return [(tick, (at(columns, tick), at(rows, tick))) for tick in sorted({t for t, _ in rows + columns})]


def _agent(replay: Replay, thing: Json) -> Agent:
    agent = Agent(replay.ticks)
    for tick, place in _places(thing):
        agent.stand(tick, place)
    for field in (field for field in thing if field.startswith("inv:")):
        for tick, amount in series(thing, field):
            agent.hold(tick, field.removeprefix("inv:"), amount)
    names = replay.names("item_names")
    before: Json = {}
    for tick, stock in series(thing, "inventory", []):
        now = {entry[0]: entry[1] or 0 for entry in stock if isinstance(entry, list) and len(entry) == 2}
        for item in now.keys() | before.keys():  # an item at zero is left out
            if now.get(item, 0) != before.get(item, 0):
                agent.hold(tick, _item_name(item, names), now.get(item, 0))
        before = now
    return agent


def _item_name(item: object, names: dict[object, str]) -> str:
    return names.get(item) or (item if isinstance(item, str) else f"item_{item}")


def _states(replay: Replay, junction: Json) -> Iterator[tuple[int, str]]:
    if replay.ownership == "tags":
        ids = {name: tag for tag, name in replay.names("tags").items()}
        cogs, clips = (ids.get(f"net:{side}", ids.get(f"team:{side}")) for side in ("cogs", "clips"))
        return ((tick, _STATES[cogs in tags, clips in tags]) for tick, tags in series(junction, "tag_ids", []))
    return ((tick, _STATES[owner == _COGS, owner == _CLIPS]) for tick, owner in series(junction, "collective_id", -1))


def _payments(replay: Replay, agents: Sequence[Agent], held: Sequence[Span]) -> Claims:
    """The agents that paid a heart while they faced a junction."""
    junctions = {(span.x, span.y) for span in held}
    taken = holds(held)
    action_names = replay.names("action_names")
    paid: Claims = {}
    for slot, (agent, thing) in enumerate(zip(agents, replay.agents, strict=True)):
        actions = series(thing, "action_id")
        for tick, _, change in agent.items.get("heart", []):
            place = _facing(agent, tick, action_names.get(at(actions, tick), ""))
            if change >= 0 or place is None or place not in junctions:
                continue
            # An aligner's payment counts even when the clips undo it within the tick and the tags never show it.
            if (tick, place) in taken or (change == -1 and agent.amount("aligner", tick)):
                paid.setdefault((tick, place), []).append(slot)
    return paid


def _facing(agent: Agent, tick: int, action: str) -> Place | None:
    """The cell that this tick's action went into. A bump never moves the agent."""
    step = _STEPS.get(action)
    place = at(agent.path, tick, None)
    if not (step and place) or place != at(agent.path, tick - 1, place):
        return None
    return place[0] + step[0], place[1] + step[1]
