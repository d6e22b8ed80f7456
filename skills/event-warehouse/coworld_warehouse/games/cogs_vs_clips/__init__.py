"""Cogs vs Clips. A MettaGrid replay records every change; a Polyworld tape holds inputs only, and needs an expander."""

import json
from typing import Any

from coworld_shared.blobs import Blob
from coworld_shared.replays import replay_kind
from coworld_shared.replays.mettagrid import Replay
from coworld_warehouse import decoder
from coworld_warehouse.decoder import Decoded
from coworld_warehouse.games.cogs_vs_clips.agent import Agent, places
from coworld_warehouse.games.cogs_vs_clips.territory import alignments, spans


class Decoder(decoder.Decoder):
    def from_replay(self, replay: Blob) -> Decoded | None:
        if replay_kind(replay.head()) == "polyworld":
            return None
        recorded = Replay(json.loads(replay.read()))
        agents, held = [Agent(recorded, thing) for thing in recorded.agents], spans(recorded)
        aligned, deaths = alignments(held, agents), [agent.deaths() for agent in agents]
        summaries = []
        for slot, agent in enumerate(agents):
            holds = [row[3] for row in aligned if row[1] == slot]
            credit = {"junctions_aligned": len(holds) if held else None, "junction_ticks": sum(holds) if held else None}
            summaries.append({"slot": slot} | credit | agent.summary(deaths[slot]))

        def ticks(*states: str) -> int:
            return sum(span.end - span.start for span in held if span.state in states)

        junctions = len({span.junction for span in held})
        totals = (
            junctions,
            ticks("cogs_only", "both"),
            ticks("clips_only", "both"),
            ticks("both"),
            len(held) - junctions,
        )
        tables: dict[str, Any] = {
            "agents": {name: [summary[name] for summary in summaries] for name in summaries[0]},
            "positions": [(tick, slot, *rest) for slot, agent in enumerate(agents) for tick, *rest in agent.stays()],
            "inventory": [
                (tick, slot, item, amount, change)
                for slot, agent in enumerate(agents)
                for item, history in sorted(agent.items.items())
                for tick, amount, change in history
            ],
            "agent_deaths": [(tick, slot, *rest) for slot, own in enumerate(deaths) for tick, *rest in own],
            "map_objects": [
                (kind, *place)
                for thing in recorded.objects
                if "agent_id" not in thing and (kind := recorded.type_of(thing)) != "junction"
                for _, place in places(thing)[:1]
            ],
            "junctions": held,
            "alignments": aligned,
            "territory": [totals] if held else [],
        }
        return Decoded(tables, ticks=recorded.ticks, cadence=1, scores=recorded.scores)
