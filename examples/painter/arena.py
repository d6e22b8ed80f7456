"""What every player here needs: the board as it sees it, and a connection to the game."""

import json
import os
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

NOBODY = -1
STEPS = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}

Tile = tuple[int, int]


@dataclass(frozen=True)
class Board:
    """A player paints the tile that it stands on, whoever had it. The one with more tiles at the end wins."""

    seen: Mapping[str, Any]

    @property
    def slot(self) -> int:
        return int(self.seen["slot"])

    @property
    def here(self) -> Tile:
        x, y = self.seen["positions"][self.slot]
        return x, y

    def tiles_of(self, owner: int) -> list[Tile]:
        width = self.seen["width"]
        return [(place % width, place // width) for place, own in enumerate(self.seen["tile_owners"]) if own == owner]

    def step_to_the_nearest(self, tiles: list[Tile], dice: random.Random) -> str:
        """Ties are broken at random."""
        x, y = self.here
        distances = {tile: abs(tile[0] - x) + abs(tile[1] - y) for tile in tiles if tile != (x, y)}
        if not distances:
            return "stay"
        least = min(distances.values())
        goal_x, goal_y = dice.choice([tile for tile, distance in distances.items() if distance == least])
        return dice.choice([move for move, (dx, dy) in STEPS.items() if dx * (goal_x - x) + dy * (goal_y - y) > 0])


Policy = Callable[[Board, random.Random], str]
"""It gives a key of `STEPS`, or "stay"."""


def dice_for(env: Mapping[str, str], slot: int) -> random.Random:
    """A local game gives its players a seed, so that it can be repeated. A hosted one gives none."""
    seed = env.get("COWORLD_SEED")
    return random.Random(f"{seed}/{slot}" if seed else None)


def connect(policy: Policy) -> None:
    from websockets.sync.client import connect as open_socket

    dice = None
    with open_socket(os.environ["COWORLD_PLAYER_WS_URL"]) as game:
        for message in game:
            board = Board(json.loads(message))
            if board.seen["type"] == "final":
                return
            dice = dice or dice_for(os.environ, board.slot)
            game.send(json.dumps({"move": policy(board, dice)}))
