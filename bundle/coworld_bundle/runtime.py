"""How a league's game runs its players, and so which official commands get one onto the platform."""

import shlex
from dataclasses import dataclass

from coworld_requests.lookup import find_arena
from coworld_shared.errors import PlatformError
from coworld_shared.failures import redact
from coworld_shared.platform.auth import DEFAULT_SERVER, login_command
from coworld_shared.platform.client import Client
from coworld_shared.terminal import command_line, printable

CONTAINER, FILE = "platform-hosted", "game-hosted"


@dataclass(frozen=True)
class Runtime:
    league: str
    coworld: str
    kind: str
    artifact: str
    links: dict[str, str]
    steps: dict[str, str]
    """We only print these. Words in capitals are for the user to fill in."""
    source: str
    game: str
    """The name of the code that reads its episodes."""


def find_runtime(client: Client, typed: str) -> Runtime:
    arena = find_arena(client, league=typed)
    league, coworld = arena.league, arena.coworld
    assert league
    if coworld.player_runtime not in (CONTAINER, FILE):
        raise PlatformError(f"{league.name} has the player runtime {coworld.player_runtime!r}. Upgrade coworld-skills.")
    manifest = f"coworld/{coworld.id}/coworld_manifest.json"
    in_container = coworld.player_runtime == CONTAINER
    # The official CLI ignores COGAMES_API_URL, so any other server has to be spelled out.
    server = [] if client.server == DEFAULT_SERVER else ["--server", client.server]
    upload = ["IMAGE"] if in_container else ["--file", "PLAYER_PATH"]
    build = ["docker", "build", "--platform=linux/amd64", "-t", "IMAGE", "."] if in_container else []
    send = ["coworld", "upload-policy", *upload, "--name", "POLICY", *server]
    steps = {
        "Download the game": ["coworld", "download", coworld.id, *server],
        "Build, in the root of the player's repository": build,
        "Draft play.toml, and fill in the player `mine`": shlex.split(command_line("play", "--init", manifest)),
        "Smoke test, which finds breakage and says nothing of strategy": shlex.split(
            command_line("play", "mine", "-n", 1)
        ),
        "Watch the smoke test": ["coworld", "replay", manifest, "GAMES/game-00001/replay"],
        "Upload; the same name makes a new version, and no league is entered": send,
    }
    artifact = (
        "the player is a container image that connects to COWORLD_PLAYER_WS_URL and speaks the manifest's "
        "game.protocols.player"
        if in_container
        else "the player is a file or folder that the game runs, so there is nothing to build"
    )
    links = {"Rules": coworld.rules, "Wiki": league.wiki, "Forum": league.forum, "Starter": coworld.starter}
    return Runtime(
        _one_line(league.name),
        _one_line(f"{coworld.name} {coworld.version}"),
        coworld.player_runtime,
        artifact,
        {label: _one_line(address) for label, address in links.items() if address},
        {"Sign in; add --no-browser if there is no screen": login_command(client.server)}
        | {step: _one_line(shlex.join(words)) for step, words in steps.items() if words},
        redact(_one_line(coworld.source)),
        arena.game.name,
    )


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
