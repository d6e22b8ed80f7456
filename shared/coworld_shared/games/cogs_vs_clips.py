"""Cogs vs Clips, on either engine: a team holds junctions, and its seats share one score."""

import re
from collections.abc import Iterator, Sequence

from coworld_shared.games.game import Game, Moment
from coworld_shared.games.scoresheet import Scoresheet, Seat
from coworld_shared.platform.models import Json


class CogsVsClips(Game):
    name = "cogs_vs_clips"

    def recognises(self, coworld_name: str, results: Json) -> bool:
        named = re.match(r"cogs.?vs.?clips|cogsguard|four.?score|mettagrid", coworld_name, re.IGNORECASE)
        return bool(named) or {"mission", "steps"} <= results.keys()

    def sides(self, seats: Sequence[Seat]) -> list[int]:
        first: dict[float | None, int] = {}
        return [first.setdefault(seat.score, seat.slot) for seat in seats]

    def moments(self, sheet: Scoresheet, ours: Sequence[Seat]) -> Iterator[Moment]:
        """Teammates tie, so results alone say only which games went worst. A warehouse adds what happened in them."""
        score = ours[0].score or 0.0
        yield Moment("low_score", 0.6 / (1 + max(0.0, score)), f"One of its lowest scores: {score:.2f} junctions held.")
