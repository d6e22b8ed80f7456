"""Drafting a `play.toml` from a downloaded manifest."""

import json
import os
import shlex
from pathlib import Path

from coworld_ab.local.play_file import ANY_FILE, ANY_IMAGE, GAME_HOSTED, read_manifest
from coworld_shared.errors import InputError
from coworld_shared.files import project_root, write_file
from coworld_shared.platform.models import Json
from coworld_shared.terminal import shown
from coworld_shared.words import listing

OURS = "mine"

_HEAD = """# How to play {game} on this machine. Paths are relative to this file, and commands run in its folder.
manifest = {manifest}
rivals = {rivals}

# With neither of these, the official `coworld run-episode` plays each game in Docker.
{server}# batch = "python my_games.py"   # your own program plays many games in one process

[config]   # changes to the variant's config

[players.{ours}]
{own}
"""


def draft(path: Path, manifest_path: Path | None) -> list[str]:
    """Write it, with the game's own starter players as the rivals. Gives their names."""
    if path.exists():
        raise InputError(f"{shown(path)} exists already. Edit it, or name another with --play FILE.")
    manifest_path = manifest_path or _downloaded()
    manifest, coworld = read_manifest(manifest_path)
    starters = {}
    for starter in manifest.get("player") or []:
        lines = _lines(starter, manifest_path.parent, path.parent)
        if lines and starter.get("id") not in (None, OURS):
            starters[str(starter["id"])] = lines
    server = ""
    own = f'file = "{ANY_FILE}"   # your player\'s file or folder'
    if coworld.player_runtime != GAME_HOSTED:
        command = shlex.join((manifest["game"].get("runnable") or {}).get("run") or ["COMMAND"])
        server = f"# server = {_toml(command)}   # the game and its players as plain processes\n"
        own = f'image = "{ANY_IMAGE}"   # the one that you built\n# run = "python policy.py"   # needed with `server`'
    text = _HEAD.format(
        game=" ".join(coworld.name.split()),
        manifest=_toml(_relative(manifest_path, path.parent)),
        rivals=_toml(list(starters)),
        server=server,
        ours=OURS,
        own=own,
    )
    for name, lines in starters.items():
        text += "\n".join(["", f"[players.{_toml(name)}]", *lines, ""])
    write_file(path, text)
    return list(starters)


def _downloaded() -> Path:
    folders = dict.fromkeys([Path.cwd(), project_root()])
    found = [file for folder in folders for file in sorted(folder.glob("coworld/*/coworld_manifest.json"))]
    if not found:
        raise InputError(
            "No game is downloaded under coworld/. Run `coworld download`, or give `play --init MANIFEST`."
        )
    if len(found) > 1:
        raise InputError(f"Several games are downloaded: {listing(map(shown, found), 4)}. Give `play --init MANIFEST`.")
    return found[0]


def _lines(starter: Json, beside: Path, folder: Path) -> list[str]:
    """None for a starter whose file was not downloaded."""
    if starter.get("file"):
        file = beside / starter["file"]
        return [f"file = {_toml(_relative(file, folder))}"] if file.exists() else []
    if not starter.get("image"):
        return []
    lines = [f"image = {_toml(starter['image'])}"]
    if starter.get("run"):
        lines.append(f"run = {_toml(shlex.join(starter['run']))}")
    if starter.get("env"):
        settings = ", ".join(f"{_toml(key)} = {_toml(str(value))}" for key, value in starter["env"].items())
        lines.append(f"env = {{ {settings} }}")
    return lines


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _toml(value: str | list[str]) -> str:
    """JSON's texts and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
