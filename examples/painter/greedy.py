"""A painter with knobs. It walks to the tile that it values most, and `tune` finds out what it should value."""

import json
import os
import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from arena import NOBODY, STEPS, Board, Policy, connect


def pick_knobs(env: Mapping[str, str]) -> dict[str, Any]:
    lists = json.loads(env.get("COWORLD_KNOBS") or Path(__file__).with_name("knobs.json").read_text())
    dice = random.Random()
    return {name: dice.choice(values) for name, values in lists.items()}


def make_policy(env: Mapping[str, str]) -> Policy:
    knobs = pick_knobs(env)
    print(json.dumps({"event": "knobs", "picks": knobs}))  # its log is too short to lose this line, so once is enough

    def move(board: Board, dice: random.Random) -> str:
        if dice.random() < knobs["wander"]:
            return dice.choice(list(STEPS))
        x, y = board.here
        rival_x, rival_y = board.seen["positions"][1 - board.slot]
        worth = {}
        for owner, value in ((NOBODY, 1), (1 - board.slot, knobs["steal"])):
            for tile in board.tiles_of(owner):
                steps = abs(tile[0] - x) + abs(tile[1] - y)
                from_the_rival = abs(tile[0] - rival_x) + abs(tile[1] - rival_y)
                if steps and not (knobs["timid"] and from_the_rival < 4):
                    worth[tile] = value - knobs["laziness"] * steps - knobs["chase"] * from_the_rival
        most = max(worth.values(), default=0)
        return board.step_to_the_nearest([tile for tile in worth if worth[tile] == most], dice)

    return move


if __name__ == "__main__":
    connect(make_policy(os.environ))
