"""A game-hosted game in miniature. A player's file is a Python expression for its score.

A player that raises ends the game, but a game of one tick is scored all the same.
"""

import json
import os
import threading
import traceback
from pathlib import Path

from websockets.sync.server import serve

folder = Path(os.environ["COGAME_PLAYER_SEATS_URI"].removeprefix("file://")).parent
config = json.loads((folder / "config.json").read_text())
watched = threading.Event()


def show(viewer):
    viewer.send("{}")
    watched.set()
    list(viewer)


def page(connection, request):
    return None if request.path == "/global" else connection.respond(200, "ok")


server = serve(show, os.environ["COGAME_HOST"], int(os.environ["COGAME_PORT"]), process_request=page)
threading.Thread(target=server.serve_forever, daemon=True).start()
watched.wait()
scores = []
for slot in range(len(config["tokens"])):
    try:
        scores.append(eval((folder / f"players/{slot}/file").read_text()))
    except Exception as error:
        (folder / f"logs/policy_agent_{slot}.log").write_text(traceback.format_exc())
        if config["max_ticks"] == 1:
            scores.append(0)
            continue
        (folder / "failure").write_text(json.dumps({"message": repr(error), "failed_policy_index": slot}))
        (folder / "failure").rename(folder / "player_failure.json")
        break
else:
    (folder / "replay").write_text(json.dumps({"config": config}))
    (folder / "results").write_text(json.dumps({"scores": scores, "ticks": config["max_ticks"]}))
    (folder / "results").rename(folder / "results.json")
threading.Event().wait(600)
