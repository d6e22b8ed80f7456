"""PaintArena: whoever owns the most tiles at the end wins."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from coworld_shared.games.game import OWN_FAILURES, SCORE, WIN_RATE, Game, Moment
from coworld_shared.platform.models import Json
from coworld_shared.replays import find_replay

if TYPE_CHECKING:
    from coworld_shared.episodes.model import Episode, Seat


class PaintArena(Game):
    name = "paintarena"
    metrics = (WIN_RATE, replace(SCORE, kind="bounded"), OWN_FAILURES)

    def recognises(self, coworld_name: str, results: Json) -> bool:
        return coworld_name.lower().replace(" ", "") == self.name or "painted_tiles" in results

    def moments_of_play(self, episode: "Episode", ours: Sequence["Seat"]) -> Iterator[Moment]:
        """Interest is the winner's margin over the board's area, which is also how the game's grader scores it."""
        tiles = sorted((seat.score or 0.0 for seat in episode.seats), reverse=True)
        own, margin = max(seat.score or 0.0 for seat in ours), tiles[0] - tiles[min(1, len(tiles) - 1)]
        if margin:
            area, won = _area(episode) or sum(tiles), own == tiles[0]
            reason = f"It won by {margin:g} tiles" if won else f"It lost by {tiles[0] - own:g} tiles"
            yield Moment("win" if won else "loss", min(1.0, margin / area), f"{reason}, of {area:g}.")


def _area(episode: "Episode") -> int | None:
    """From the row's config, or else from the first bytes of the replay."""
    config = dict(episode.config or {})
    if "width" not in config and (replay := find_replay(episode.files)):
        config = {name.decode(): int(n) for name, n in re.findall(rb'"(width|height)"\s*:\s*(\d+)', replay.head())}
    return int(config["width"] * config["height"]) if {"width", "height"} <= config.keys() else None
