"""A player of `server.py`. It scores its `SKILL`. With `FAULT`, it crashes if `EVERY` divides the seed."""

import json
import os
import socket

address = os.environ["COWORLD_PLAYER_WS_URL"]
seed = int(os.environ["COWORLD_SEED"])
with open(os.environ["TOY_NOTES"], "a") as notes:
    notes.write(json.dumps({"player_seed": seed, "pid": os.getpid()}) + "\n")
print(f"connecting to {address}, whose secret is {address.rpartition('=')[2]}")
if os.environ.get("FAULT") and seed % int(os.environ.get("EVERY", 1)) == 0:
    raise RuntimeError("no legal move")
place, _, path = address.removeprefix("ws://").partition("/")
host, port = place.split(":")
game = socket.create_connection((host, int(port)))
game.sendall(f"GET /{path}&score={os.environ.get('SKILL', 0)} HTTP/1.0\r\n\r\n".encode())
if not game.recv(4):
    raise ConnectionResetError(104, "Connection reset by peer")
