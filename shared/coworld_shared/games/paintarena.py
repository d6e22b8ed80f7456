"""PaintArena: whoever owns the most tiles at the end wins."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from coworld_shared.games.game import Game, Moment
from coworld_shared.games.metrics import SCORE
from coworld_shared.games.scoresheet import Scoresheet, Seat
from coworld_shared.platform.models import Json
from coworld_shared.replays import find_replay


class PaintArena(Game):
    name = "paintarena"
    score = replace(SCORE, kind="bounded")

    @classmethod
    def is_called(cls, coworld_name: str) -> bool:
        return coworld_name.lower().replace(" ", "") == cls.name

    @classmethod
    def wrote(cls, results: Json) -> bool:
        return "painted_tiles" in results

    def moments(self, sheet: Scoresheet, ours: Sequence[Seat]) -> Iterator[Moment]:
        """Interest is the winner's margin over the board's area, which is also how the game's grader scores it."""
        tiles = sorted((seat.score or 0.0 for seat in sheet.seats), reverse=True)
        own = max(seat.score or 0.0 for seat in ours)
        margin = tiles[0] - tiles[min(1, len(tiles) - 1)]
        if not margin:
            return
        area = _area(sheet) or sum(tiles)
        interest = min(1.0, margin / area)
        if own == tiles[0]:
            yield Moment("win", interest, f"It won by {margin:g} tiles, of {area:g}.")
        else:
            yield Moment("loss", interest, f"It lost by {tiles[0] - own:g} tiles, of {area:g}.")


def _area(sheet: Scoresheet) -> int | None:
    """From the row's config, or else from the first bytes of the replay."""
    config = dict(sheet.config or {})
    if "width" not in config and (replay := find_replay(sheet.files)):
        config = {name.decode(): int(n) for name, n in re.findall(rb'"(width|height)"\s*:\s*(\d+)', replay.head())}
    return int(config["width"] * config["height"]) if {"width", "height"} <= config.keys() else None
