"""One agent's history, on either engine."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

GEAR = ("aligner", "scrambler", "miner", "scout")
CARGO = ("carbon", "oxygen", "germanium", "silicon")
_LOOP_DEATHS = 3

Place = tuple[int, int]


class Death(NamedTuple):
    ts: int
    x: int | None
    y: int | None
    zero_hp_ticks: int
    gear_lost: str | None
    cargo_lost: int
    recovery_ticks: int | None


def at(changes: Sequence[tuple[Any, ...]], tick: int, default: Any = 0) -> Any:
    """The last entry at or before `tick`."""
    index = bisect_right(changes, tick, key=itemgetter(0))
    return changes[index - 1][1] if index else default


class Agent:
    """Tell it, in tick order, where it stood and what it held. It keeps the changes."""

    def __init__(self, ticks: int, team: int | None = None) -> None:
        self._ticks = ticks
        self.team = team
        """None where the cogs are one team."""
        self.path: list[tuple[int, Place]] = []
        self.items: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        """For each item: the tick, the new amount and the change."""

    def stand(self, tick: int, place: Place) -> None:
        if not self.path or self.path[-1][1] != place:
            self.path.append((tick, place))

    def hold(self, tick: int, item: str, amount: int) -> None:
        history = self.items[item]
        before = history[-1][1] if history else 0
        if amount != before:
            history.append((tick, amount, amount - before if tick else 0))

    def amount(self, item: str, tick: int) -> int:
        return int(at(self.items.get(item, []), tick))

    def stays(self) -> list[tuple[int, int, int, int]]:
        """The tick, x, y and length of each stay."""
        ends = [tick for tick, _ in self.path[1:]] + [self._ticks]
        return [(tick, x, y, end - tick) for (tick, (x, y)), end in zip(self.path, ends, strict=False)]

    def death_rows(self, slot: int) -> list[dict[str, Any]]:
        return [{"slot": slot} | death._asdict() for death in self._deaths()]

    def summary(self) -> dict[str, Any]:
        """Its columns of `agents` that need no junctions."""
        deaths = self._deaths()
        cargo = self._gains(CARGO)
        stripped = [death.ts for death in deaths if death.gear_lost]
        switches = sum(
            before != now and not any(since <= tick <= until for tick in stripped)
            for (since, before, _), (until, now, _) in pairwise(self._gains(GEAR))
        )
        summary = {
            "longest_stillness_ticks": max((stay[3] - 1 for stay in self.stays()), default=None),
            "cargo_gained": sum(change for _, _, change in cargo),
            "role_switches": switches,
        }
        if "hp" not in self.items:
            return summary
        net_loss = any(
            death.cargo_lost > sum(change for tick, _, change in cargo if earlier.ts < tick <= death.ts)
            for earlier, death in pairwise(deaths)
        )
        return summary | {
            "deaths": len(deaths),
            "zero_hp_ticks": sum(death.zero_hp_ticks for death in deaths),
            "cargo_lost_to_deaths": sum(death.cargo_lost for death in deaths),
            "death_loop": len(stripped) >= _LOOP_DEATHS or net_loss,
        }

    def _gains(self, items: tuple[str, ...]) -> list[tuple[int, str, int]]:
        return sorted(
            (tick, item, change) for item in items for tick, _, change in self.items.get(item, []) if change > 0
        )

    def _losses(self, items: tuple[str, ...], died: int) -> list[tuple[int, str, int]]:
        """Gear and cargo go on the tick of a death, or on the next."""
        changes = ((tick, item, change) for item in items for tick, _, change in self.items.get(item, []))
        return [(tick, item, -change) for tick, item, change in changes if 0 <= tick - died <= 1 and change < 0]

    def _deaths(self) -> list[Death]:
        geared = self._gains(GEAR)
        deaths = []
        for (tick, hp, _), (healed, _, _) in pairwise([*self.items.get("hp", []), (self._ticks, 0, 0)]):
            if hp:
                continue
            gear = None
            recovery = None
            for lost_at, item, _ in self._losses(GEAR, tick)[:1]:
                gear = item
                recovery = next((when - lost_at for when, _, _ in geared if when > tick), None)
            cargo = sum(number for _, _, number in self._losses(CARGO, tick))
            x, y = at(self.path, tick, (None, None))
            deaths.append(Death(tick, x, y, healed - tick, gear, cargo, recovery))
        return deaths
