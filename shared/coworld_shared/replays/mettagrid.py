"""MettaGrid replays (Cogs vs Clips), format versions 1 to 4.

Any field of an object is either a constant or a series `[[tick, value], ...]` that lists only the changes.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Json = Mapping[str, Any]

_LIST_VALUED = ("location", "inventory", "tag_ids", "inventory_capacities")


def series(thing: Json, name: str, default: Any = 0) -> list[tuple[int, Any]]:
    """A field's changes in tick order, from tick 0. Of two entries for one tick the later counts; nulls do not."""
    raw = thing.get(name)
    pairs = isinstance(raw, list) and any(map(_is_pair, raw))
    # A constant inventory, [[2, 200]], looks like "200 at tick 2". In a real series the values are lists.
    if pairs and name in _LIST_VALUED:
        pairs = any(_is_pair(entry) and isinstance(entry[1], list) for entry in raw or ())
    if not pairs:
        return [(0, default if raw is None else raw)]
    changes = {0: default}
    changes |= {max(0, int(entry[0])): entry[1] for entry in raw or () if _is_pair(entry) and entry[1] is not None}
    return sorted(changes.items())


def _is_pair(entry: Any) -> bool:
    return (
        isinstance(entry, list) and len(entry) == 2 and isinstance(entry[0], int | float) and abs(entry[0]) < math.inf
    )


@dataclass(frozen=True)
class Replay:
    document: Json

    @property
    def objects(self) -> list[Json]:
        return list(self.document.get("objects") or self.document.get("grid_objects") or [])

    @cached_property
    def agents(self) -> list[Json]:
        """In seat order. `agent_id` is the seat, which the object's own `id` is not."""
        return sorted((o for o in self.objects if "agent_id" in o), key=lambda agent: series(agent, "agent_id")[-1][1])

    @property
    def ticks(self) -> int:
        """The length played. The configured limit, which the score divides by, is in `infos.attributes`."""
        return int(self.document["max_steps"])

    def names(self, key: str) -> dict[Any, str]:
        """Ids to names. They differ from file to file, and come as a list or as a mapping either way round."""
        raw = self.document.get(key)
        if isinstance(raw, list):
            raw = dict(enumerate(raw))
        if not isinstance(raw, dict):
            return {}
        names = {}
        for id_, name in raw.items():
            if isinstance(name, int):
                id_, name = name, id_
            if isinstance(name, str) and str(id_).isdecimal():
                names[int(id_)] = name
        return names

    def type_of(self, thing: Json) -> str:
        """Older formats give a number, and a list of names."""
        if isinstance(thing.get("type_name"), str):
            return str(thing["type_name"])
        number = series(thing, "type_id", thing.get("type"))[-1][1]
        return str((self.names("type_names") or self.names("object_types")).get(number, number))

    @property
    def infos(self) -> Json:
        return self.document.get("infos") or {}

    @property
    def scores(self) -> list[float] | None:
        recorded = (self.document.get("results") or {}).get("scores") or self.infos.get("episode_rewards")
        if not recorded and self.agents and all("total_reward" in agent for agent in self.agents):
            recorded = [series(agent, "total_reward")[-1][1] for agent in self.agents]
        return [float(score) for score in recorded] if recorded else None

    @property
    def policies(self) -> list[str | None]:
        """Each seat's policy label, which only newer files have."""
        labels = []
        for agent in self.agents:
            names = [info.get("policy_name") for _, info in series(agent, "policy_infos", {})]
            labels.append(next((str(name) for name in names if name), None))
        return labels

    @property
    def ownership(self) -> str | None:
        """How junctions' owners are recorded. The format version does not say: some files have unused tags."""
        if {"net:cogs", "team:cogs"} & set(self.document.get("tags") or ()):
            return "tags"
        return "collective_id" if any("collective_id" in thing for thing in self.objects) else None
