"""Cogs vs Clips, on either engine: a team holds junctions, and its seats share one score."""

import re
from collections.abc import Iterator, Sequence

from coworld_shared.games.game import Game, Moment
from coworld_shared.games.scoresheet import Scoresheet, Seat
from coworld_shared.platform.models import Json


class CogsVsClips(Game):
    name = "cogs_vs_clips"

    @classmethod
    def is_called(cls, coworld_name: str) -> bool:
        return bool(re.match(r"cogs.?vs.?clips|cogsguard|four.?score|mettagrid", coworld_name, re.IGNORECASE))

    @classmethod
    def wrote(cls, results: Json) -> bool:
        return {"mission", "steps"} <= results.keys()

    def moments(self, sheet: Scoresheet, ours: Sequence[Seat]) -> Iterator[Moment]:
        """Teammates tie, so results alone say only which games went worst. A warehouse adds what happened in them."""
        score = ours[0].score or 0.0
        yield Moment("low_score", 0.6 / (1 + max(0.0, score)), f"One of its lowest scores: {score:.2f} junctions held.")
