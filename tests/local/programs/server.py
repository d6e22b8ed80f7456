"""A container game in miniature. Each player sends its score in one request, and is answered when all have.

The config's `fault` strikes in each game whose seed `every` divides.
"""

import json
import os
import socket
import sys
import time


def path_in(variable):
    return os.environ[variable].removeprefix("file://")


def write(variable, document):
    with open(path_in(variable), "w") as file:
        json.dump(document, file)


with open(path_in("COGAME_CONFIG_URI")) as file:
    config = json.load(file)
with open(os.environ["TOY_NOTES"], "a") as notes:
    notes.write(json.dumps({"config": config, "pid": os.getpid(), "host": os.environ["COGAME_HOST"]}) + "\n")
fault = None if config["seed"] % config.get("every", 1) else config.get("fault")
print(f"serving {config['tokens']}, fault {fault}", file=sys.stderr)
if fault == "stillborn":
    sys.exit(3)
listener = socket.create_server((os.environ["COGAME_HOST"], int(os.environ["COGAME_PORT"])))
scores, waiting = {}, []
while len(scores) < len(config["tokens"]):
    connection, _ = listener.accept()
    address = connection.recv(4096).decode().split()[1]
    if address == "/healthz":
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        connection.close()
        continue
    asked = dict(pair.split("=") for pair in address.partition("?")[2].split("&"))
    assert asked["token"] == config["tokens"][int(asked["slot"])]
    scores[int(asked["slot"])] = float(asked["score"])
    waiting.append(connection)
if fault in ("die", "quit"):
    for connection in waiting:
        connection.close()
    time.sleep(0.2)  # the players fall first
    sys.exit(4 if fault == "die" else 0)
if fault == "hang":
    with open(os.environ["TOY_NOTES"], "a") as notes:
        notes.write(json.dumps({"hung": os.getpid()}) + "\n")
    time.sleep(600)
write("COGAME_RESULTS_URI", {"scores": [scores[slot] for slot in sorted(scores)]})
write("COGAME_SAVE_REPLAY_URI", {"config": config})
for connection in waiting:
    connection.sendall(b"over")
if fault == "linger":
    time.sleep(600)
