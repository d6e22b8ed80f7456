"""The painter: it walks to the nearest blank tile."""

import json
import os
import random
from collections.abc import Mapping

from arena import NOBODY, Board, Policy, connect


def make_policy(env: Mapping[str, str]) -> Policy:
    def move(board: Board, dice: random.Random) -> str:
        step = board.step_to_the_nearest(board.tiles_of(NOBODY), dice)
        if step == "stay":
            print(json.dumps({"tick": board.seen["tick"], "event": "idle"}))
        return step

    return move


if __name__ == "__main__":
    connect(make_policy(os.environ))
