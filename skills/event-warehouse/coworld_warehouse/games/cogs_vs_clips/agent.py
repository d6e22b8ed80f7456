"""One agent's history in a MettaGrid replay."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any

from coworld_shared.replays.mettagrid import Json, Replay, series

GEAR = ("aligner", "scrambler", "miner", "scout")
CARGO = ("oxygen", "carbon", "germanium", "silicon")
_STEPS = {"move_north": (0, -1), "move_south": (0, 1), "move_west": (-1, 0), "move_east": (1, 0)}
_LOOP_DEATHS = 3

Place = tuple[int, int]


def at(changes: Sequence[tuple[Any, ...]], tick: int, default: Any = 0) -> Any:
    """The last entry at or before `tick`."""
    index = bisect_right(changes, tick, key=itemgetter(0))
    return changes[index - 1][1] if index else default


def places(thing: Json) -> list[tuple[int, Place]]:
    """Format 1 keeps the row and the column apart, and some of format 2 has a third coordinate."""
    if "location" in thing:
        path = [(tick, (place[0], place[1])) for tick, place in series(thing, "location", []) if place]
    else:
        rows, columns = series(thing, "r"), series(thing, "c")
        path = [(tick, (at(columns, tick), at(rows, tick))) for tick in sorted({t for t, _ in rows + columns})]
    return path[:1] + [now for before, now in pairwise(path) if now[1] != before[1]]


class Agent:
    def __init__(self, replay: Replay, thing: Json) -> None:
        self._ticks, self.path = replay.ticks, places(thing)
        self._actions, self._action_names = series(thing, "action_id"), replay.names("action_names")
        self.items: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        """For each item: the tick, the new amount and the change."""
        for name in (name for name in thing if name.startswith("inv:")):
            for tick, amount in series(thing, name):
                self._set(name[4:], tick, amount)
        names, held = replay.names("item_names"), dict[Any, int]()
        for tick, stock in series(thing, "inventory", []):
            now = {entry[0]: entry[1] or 0 for entry in stock if isinstance(entry, list) and len(entry) == 2}
            for item in now.keys() | held.keys():  # an item at zero is left out
                if now.get(item, 0) != held.get(item, 0):
                    self._set(
                        names.get(item) or (item if isinstance(item, str) else f"item_{item}"), tick, now.get(item, 0)
                    )
            held = now

    def _set(self, item: str, tick: int, amount: int) -> None:
        history = self.items[item]
        before = history[-1][1] if history else 0
        if amount != before:
            history.append((tick, amount, amount - before if tick else 0))

    def amount(self, item: str, tick: int) -> int:
        return int(at(self.items.get(item, []), tick))

    def facing(self, tick: int) -> Place | None:
        """The cell that this tick's action went into. A bump never moves the agent."""
        step, place = _STEPS.get(self._action_names.get(at(self._actions, tick), "")), at(self.path, tick, None)
        return (
            (place[0] + step[0], place[1] + step[1])
            if step and place == at(self.path, tick - 1, place) and place
            else None
        )

    def gains(self, items: tuple[str, ...]) -> list[tuple[int, str, int]]:
        return sorted(
            (tick, item, change) for item in items for tick, _, change in self.items.get(item, []) if change > 0
        )

    def stays(self) -> list[tuple[int, int, int, int]]:
        """The tick, x, y and length of each stay."""
        ends = [tick for tick, _ in self.path[1:]] + [self._ticks]
        return [(tick, x, y, end - tick) for (tick, (x, y)), end in zip(self.path, ends, strict=False)]

    def deaths(self) -> list[tuple[Any, ...]]:
        """Rows of `agent_deaths`, less the slot. Gear and cargo go on the tick of the death, or on the next."""
        hp, geared, rows = self.items.get("hp", []), self.gains(GEAR), []
        for (tick, amount, _), (healed, _, _) in pairwise([*hp, (self._ticks, 0, 0)]):
            if amount == 0:
                lost = {
                    item: [
                        (when, -change)
                        for when, _, change in self.items.get(item, [])
                        if 0 <= when - tick <= 1 and change < 0
                    ]
                    for item in (*GEAR, *CARGO)
                }
                gear = next((item for item in GEAR if lost[item]), None)
                again = gear and next((when - lost[gear][0][0] for when, _, _ in geared if when > tick), None)
                cargo = sum(number for item in CARGO for _, number in lost[item])
                rows.append((tick, *at(self.path, tick, (None, None)), healed - tick, gear, cargo, again))
        return rows

    def summary(self, deaths: list[tuple[Any, ...]]) -> dict[str, Any]:
        geared, cargo = self.gains(GEAR), self.gains(CARGO)
        stripped = [death[0] for death in deaths if death[4]]
        switches = sum(
            before != now and not any(since <= tick <= until for tick in stripped)
            for (since, before, _), (until, now, _) in pairwise(geared)
        )
        net_loss = any(
            death[5] > sum(change for tick, _, change in cargo if earlier[0] < tick <= death[0])
            for earlier, death in pairwise(deaths)
        )
        mortal = "hp" in self.items
        return {
            "deaths": len(deaths) if mortal else None,
            "zero_hp_ticks": sum(death[3] for death in deaths) if mortal else None,
            "longest_stillness_ticks": max((stay[3] - 1 for stay in self.stays()), default=None),
            "cargo_gained": sum(change for _, _, change in cargo),
            "cargo_lost_to_deaths": sum(death[5] for death in deaths) if mortal else None,
            "role_switches": switches,
            "death_loop": (len(stripped) >= _LOOP_DEATHS or net_loss) if mortal else None,
        }
