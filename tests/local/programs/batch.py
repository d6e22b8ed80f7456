"""A `batch` program for a game of dice: a seat scores its `SKILL` plus one throw.

A seat's `FAULT` strikes in each game whose seed `EVERY` divides. `REPLAY` and `DICE` make games alike.
"""

import json
import os
import random
import sys
import time


def write(out, name, text):
    with open(f"{out}/{name}", "w") as file:
        file.write(text)


def play(game):
    out, seats, tokens = game["out"], game["seats"], game["config"]["tokens"]
    env = {key: value for seat in seats for key, value in seat["env"].items()}
    os.mkdir(f"{out}/logs")
    for slot, seat in enumerate(seats):
        write(out, f"logs/policy_agent_{slot}.log", f"{seat['name']} holds {tokens[slot]}\n")
    for slot, seat in enumerate(seats):
        fault = seat["env"].get("FAULT")
        if not fault or game["seed"] % int(seat["env"].get("EVERY", 1)):
            continue
        print(f"about to {fault}, with {tokens[slot]}", file=sys.stderr)
        if fault == "hang":
            os.fork()
            note(hung=os.getpid())
            time.sleep(600)
        if fault == "orphan" and os.fork() == 0:
            time.sleep(600)
        if fault in ("die", "orphan"):
            os._exit(9)
        if fault == "crash":
            said = {"message": f"no move from {tokens[slot]}", "failed_policy_index": slot}
            return write(out, "player_failure.json", json.dumps(said))
        if fault == "garble":
            return write(out, "results.json", "{")
        if fault == "edit":
            write(".", "weights.json", str(game["seed"]))
    dice = random.Random(env.get("DICE", game["seed"]))
    scores = [float(seat["env"].get("SKILL", 0)) + dice.random() for seat in seats]
    noise = [float(seat["env"].get("NOISE", 0)) + dice.random() for seat in seats]
    write(out, "results.json", json.dumps({"scores": scores, "noise": noise}))
    if env.get("REPLAY") != "none":
        moves = env.get("REPLAY", game["seed"])
        write(out, "replay", json.dumps({"config": {"tokens": tokens}, "moves": moves}))
    return None


def note(**facts):
    with open(os.environ["TOY_NOTES"], "a") as notes:
        notes.write(json.dumps(facts) + "\n")


for line in sys.stdin:
    game = json.loads(line)
    note(game=game, pid=os.getpid())
    play(game)
    print(game["out"], flush=True)
