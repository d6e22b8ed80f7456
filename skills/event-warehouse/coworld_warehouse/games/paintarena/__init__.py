"""PaintArena, whose replay is one full frame for each tick."""

import json
from typing import Any

from coworld_shared.blobs import Blob
from coworld_shared.replays import replay_kind
from coworld_warehouse.decoding import decoder
from coworld_warehouse.decoding.decoder import Decoded
from coworld_warehouse.decoding.errors import TraceError


class Decoder(decoder.Decoder):
    def from_replay(self, replay: Blob) -> Decoded:
        if replay_kind(replay.head()) != "paintarena":
            raise TraceError("unreadable_replay", "this is not a PaintArena replay; fetch it again with --force")
        document = json.loads(replay.read())
        width, height = document["config"]["width"], document["config"]["height"]
        if width * height != len(document["frames"][0]["tile_owners"]):
            raise TraceError("unreadable_replay", f"its frames are not of a {width} by {height} board; fetch it again")
        moves, paints, places, owners = [], [], None, [-1] * (width * height)
        for frame in document["frames"]:
            tick, now = frame["tick"], frame["tile_owners"]
            for slot, place in enumerate(frame["positions"]):
                moves.append((tick, slot, *place, places and place != places[slot], now.count(slot)))
            paints += [
                (tick, owner, tile % width, tile // width, None if before < 0 else before)
                for tile, (before, owner) in enumerate(zip(owners, now, strict=True))
                if owner != before
            ]
            places, owners = frame["positions"], now
        tiles = [owners.count(slot) for slot in range(len(document["frames"][-1]["positions"]))]
        best, second = sorted([*tiles, 0], reverse=True)[:2]
        margin, winner = best - second, tiles.index(best) if best > second else None
        board = (width, height, winner, margin, round(min(1.0, margin / (width * height)), 4))
        tables: dict[str, Any] = {"moves": moves, "paints": paints, "boards": [board]}
        return Decoded(tables, ticks=document["frames"][-1]["tick"], cadence=1, scores=tiles)
