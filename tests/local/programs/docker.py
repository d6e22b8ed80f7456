"""A stand-in for `docker` that answers what the official runner asks. Its containers are plain processes on loopback.

`TOY_DOCKER` is its folder. There, `images.json` gives each image's id and command. As under a real engine, a container
outlives the client that started it, and only `stop` or `rm` ends it.
"""

import json
import os
import signal
import socket
import sys
import time

HOME = os.environ["TOY_DOCKER"]


def load(name):
    try:
        with open(f"{HOME}/{name}") as file:
            return json.load(file)
    except FileNotFoundError:
        return None


def save(name, value):
    with open(f"{HOME}/{name}.new", "w") as file:
        json.dump(value, file)
    os.rename(f"{HOME}/{name}.new", f"{HOME}/{name}")


def image(name):
    return load("images.json").get(name) or sys.exit(f"No such image: {name}")


def create(words):
    flags = {}
    while words[0].startswith("-"):
        flag, value, *words = words
        flags.setdefault(flag, []).append(value)
    command = [*flags["--entrypoint"], *words[1:]] if "--entrypoint" in flags else image(words[0])["command"]
    env = dict(setting.split("=", 1) for setting in flags["-e"])
    container = {"image": words[0], "command": command, "env": env, "port": None}
    if "--network-alias" in flags:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            container["port"] = probe.getsockname()[1]
        save(flags["--network-alias"][0], container["port"])
        workspace = flags["-v"][0].split(":")[0]
        env.update({key: value.replace("file:///coworld/", f"file://{workspace}/") for key, value in env.items()})
        env.update(COGAME_HOST="127.0.0.1", COGAME_PORT=str(container["port"]))
    save(f"{flags['--name'][0]}.container", container)


def start(name):
    container = load(f"{name}.container")
    env = container["env"]
    for key, value in env.items():
        if value.startswith("ws://"):
            alias = value.split("/")[2].removesuffix(":8080")
            env[key] = value.replace(f"{alias}:8080", f"127.0.0.1:{load(alias)}")
    if os.fork():
        return os.waitstatus_to_exitcode(os.wait()[1])
    os.setsid()
    pid = os.posix_spawnp(container["command"][0], container["command"], os.environ | env, setsid=True)
    save(f"{name}.pid", pid)
    with open(os.environ["TOY_NOTES"], "a") as notes:
        notes.write(json.dumps({"pid": pid, "container": container}) + "\n")
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) % 256
    now = time.time()
    save(f"{name}.exit", [code, time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f"{now % 1:.6f}Z"[1:]])
    return code


def inspect(name):
    ended = load(f"{name}.exit")
    status = "exited" if ended else "running" if load(f"{name}.pid") else "created"
    code, at = ended or [0, "0001-01-01T00:00:00Z"]
    state = {"Status": status, "Running": status == "running", "ExitCode": code, "FinishedAt": at}
    found = {"Id": name, "Image": image(load(f"{name}.container")["image"])["id"]}
    print(json.dumps([found | {"State": state | {"OOMKilled": False, "Error": ""}}]))


def stop(name):
    if load(f"{name}.pid") and not load(f"{name}.exit"):
        os.killpg(load(f"{name}.pid"), signal.SIGKILL)


match sys.argv[1:]:
    case ["context", *_]:
        print("stand-in")
    case ["image", "inspect", name]:
        print(json.dumps([{"Id": image(name)["id"], "Os": "linux", "Architecture": "amd64"}]))
    case ["network", "inspect", name]:
        sys.exit(not load(name))
    case ["network", "create", name]:
        save(name, True)
    case ["create", *words]:
        create(words)
    case ["cp", _, "-"]:
        sys.stdout.buffer.write(bytes(10240))  # an empty archive
    case ["cp", _, _]:
        pass
    case ["start", "--attach", name]:
        sys.exit(start(name))
    case ["port", name, _]:
        print(f"127.0.0.1:{load(f'{name}.container')['port']}")
    case ["inspect", name]:
        inspect(name)
    case ["stop", *_, name]:
        stop(name)
    case ["rm", *_, name]:
        stop(name)
        os.remove(f"{HOME}/{name}.container")
    case words:
        sys.exit(f"The stand-in does not know: docker {' '.join(words)}")
