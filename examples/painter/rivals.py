"""Three rivals. `STYLE` chooses one."""

import os
import random
from collections.abc import Mapping

from arena import NOBODY, STEPS, Board, Policy, connect


def sweeper(board: Board, dice: random.Random) -> str:
    """It paints whatever is nearest and not its own, and dawdles one tick in four."""
    if dice.random() < 0.25:
        return "stay"
    return board.step_to_the_nearest(board.tiles_of(NOBODY) + board.tiles_of(1 - board.slot), dice)


def thief(board: Board, dice: random.Random) -> str:
    """It paints only the other player's tiles, and dawdles one tick in five."""
    if dice.random() < 0.2:
        return "stay"
    return board.step_to_the_nearest(board.tiles_of(1 - board.slot), dice)


def drifter(board: Board, dice: random.Random) -> str:
    """It wanders, and half of the time it goes for a tile that is not its own."""
    if dice.random() < 0.5:
        return dice.choice(list(STEPS))
    return board.step_to_the_nearest(board.tiles_of(NOBODY) + board.tiles_of(1 - board.slot), dice)


def make_policy(env: Mapping[str, str]) -> Policy:
    return {"sweeper": sweeper, "thief": thief, "drifter": drifter}[env["STYLE"]]


if __name__ == "__main__":
    connect(make_policy(os.environ))
