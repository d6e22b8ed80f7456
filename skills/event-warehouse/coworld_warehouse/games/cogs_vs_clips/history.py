"""What happened in a game, whichever engine played it, and the tables that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from coworld_warehouse.games.cogs_vs_clips.agent import Agent
from coworld_warehouse.games.cogs_vs_clips.territory import Claims, Span, alignments


@dataclass(frozen=True)
class History:
    agents: Sequence[Agent]
    """By slot."""
    held: Sequence[Span]
    """Each junction's spans, together and in order."""
    claims: Claims
    method: str
    """How the `claims` are known."""
    objects: Sequence[tuple[str, int, int]]

    def team_ticks(self, team: int | None) -> int:
        return sum(span.ticks for span in self.held if span.is_the_cogs and span.team == team)

    def tables(self) -> dict[str, Any]:
        aligned = alignments(self.held, self.agents, self.claims, self.method)
        found: dict[str, list[Any]] = {"agents": [], "positions": [], "inventory": [], "agent_deaths": []}
        for slot, agent in enumerate(self.agents):
            summary = {"slot": slot, "team": agent.team} | agent.summary()
            if self.held:
                own_holds = [each.held_ticks for each in aligned if each.slot == slot]
                summary["junctions_aligned"] = len(own_holds)
                summary["junction_ticks"] = sum(own_holds)
                summary["team_junction_ticks"] = self.team_ticks(agent.team)
            found["agents"].append(summary)
            found["positions"] += [(tick, slot, *rest) for tick, *rest in agent.stays()]
            found["agent_deaths"] += agent.death_rows(slot)
            for item, changes in sorted(agent.items.items()):
                found["inventory"] += [(tick, slot, item, amount, change) for tick, amount, change in changes]
        return found | {
            "map_objects": self.objects,
            "junctions": self.held,
            "alignments": aligned,
            "territory": [self._territory()] if self.held else [],
        }

    def _territory(self) -> dict[str, int]:
        def ticks(*states: str) -> int:
            return sum(span.ticks for span in self.held if span.state in states)

        junctions = len({span.junction for span in self.held})
        return {
            "junctions": junctions,
            "cogs_ticks": ticks("cogs_only", "both"),
            "clips_ticks": ticks("clips_only", "both"),
            "both_ticks": ticks("both"),
            "changes": len(self.held) - junctions,
        }
