"""A `batch` program: it steps the SDK's PaintArena engine in a loop, with no server and no clock.

Each player's `run` names a Python file. That file's `make_policy` is called here, in this process.
"""

import importlib
import io
import json
import os
import runpy
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from arena import Board, dice_for


@cache
def policy_maker(command: str) -> Callable[..., Any]:
    file = next(word for word in command.split() if word.endswith(".py"))
    return runpy.run_path(file)["make_policy"]


class Engine:
    """The engine reads its config as it is imported, so it is imported again whenever the rules change."""

    def __init__(self) -> None:
        self.rules = None
        self.module: ModuleType | None = None

    def start(self, config: dict[str, Any], out: Path) -> Any:
        rules = {key: value for key, value in config.items() if key != "tokens"}
        if rules != self.rules:
            (out / "config.json").write_text(json.dumps(config))
            os.environ.update(
                COGAME_CONFIG_URI=str(out / "config.json"), COGAME_RESULTS_URI="", COGAME_SAVE_REPLAY_URI=""
            )
            name = "coworld.examples.paintarena.game.server"
            self.module = importlib.reload(self.module) if self.module else importlib.import_module(name)
            self.module.CONFIG = self.rules = rules
        self.module.state = self.module.GameState()
        return self.module


def play(game: dict[str, Any], engine: Any, logs: list[io.StringIO]) -> dict[str, Any]:
    """Gives the files that the game leaves, by name."""
    players = {}
    while engine.state.tick < engine.MAX_TICKS:
        for slot, seat in enumerate(game["seats"]):
            try:
                with redirect_stdout(logs[slot]):
                    if slot not in players:
                        env = seat["env"] | {"COWORLD_SEED": str(game["seed"])}
                        players[slot] = policy_maker(seat["run"])(env), dice_for(env, slot)
                    policy, dice = players[slot]
                    move = policy(Board(engine._player_observation(slot)), dice)
            except Exception as error:
                traceback.print_exc(file=logs[slot])
                return {"player_failure.json": {"message": repr(error), "failed_policy_index": slot}}
            engine.state.actions[slot] = engine._direction({"move": move})
        engine._step()
        engine.state.frames.append(engine._snapshot())
    results = engine._results()
    return {"replay": engine._replay_payload(results), "results.json": results}


def main() -> None:
    engine = Engine()
    for line in sys.stdin:
        game = json.loads(line)
        out = Path(game["out"])
        logs = [io.StringIO() for _ in game["seats"]]
        for name, content in play(game, engine.start(game["config"], out), logs).items():
            (out / name).write_text(json.dumps(content))
        (out / "logs").mkdir()
        for slot, log in enumerate(logs):
            (out / "logs" / f"policy_agent_{slot}.log").write_text(log.getvalue())
        print(out, flush=True)


if __name__ == "__main__":
    main()
