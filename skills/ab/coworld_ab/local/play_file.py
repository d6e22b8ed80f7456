"""`play.toml`: the game, the players, and how to run them on this machine."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import nearest
from coworld_shared.platform.models import Coworld, Json
from coworld_shared.policy import PolicyRef
from coworld_shared.schemas import document_problems
from coworld_shared.terminal import command_line, shown
from coworld_shared.text import parse_toml, read_json, read_text
from coworld_shared.words import listing, suggestion

PLAY_FILE = "play.toml"
GAME_HOSTED = "game-hosted"
ANY_IMAGE = "IMAGE"
ANY_FILE = "PLAYER_PATH"
"""These two stand where the user has yet to fill in their own."""
_SCHEMA = json.loads(Path(__file__).with_name("play.schema.json").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Player:
    name: str
    """Its label in the games' rows."""
    run: str | None = None
    image: str | None = None
    file: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class PlayFile:
    path: Path
    manifest_path: Path
    manifest: Json
    coworld: Coworld
    players: Mapping[str, Player]
    rivals: tuple[str, ...] = ()
    server: str | None = None
    batch: str | None = None
    config: Json = field(default_factory=dict)
    timeout: float | None = None
    """In seconds. A game that takes longer has hung."""

    @classmethod
    def load(cls, typed: Path | None) -> Self:
        path = typed or nearest(PLAY_FILE)
        if path is None:
            draft = command_line("play", "--init")
            raise InputError(f"There is no {PLAY_FILE} here. Name one with --play FILE, or draft one with: {draft}")
        document = _read(path)
        folder = path.resolve().parent
        manifest_path = folder / _as_a_path(document["manifest"])
        manifest, coworld = read_manifest(manifest_path)
        players = [_player(name, facts, folder) for name, facts in document["players"].items()]
        by_name = {player.name: player for player in players}
        if len({name.casefold() for name in by_name}) < len(players):
            raise InputError(f"{shown(path)} has two players whose names differ only in spelling. Rename one.")
        rivals = document.get("rivals", [])
        return cls(
            folder / path.name,
            manifest_path,
            manifest,
            coworld,
            by_name,
            tuple(_label(name, by_name, path) for name in ([rivals] if isinstance(rivals, str) else rivals)),
            document.get("server"),
            document.get("batch"),
            document.get("config", {}),
            document.get("timeout"),
        )

    @property
    def folder(self) -> Path:
        """Paths are relative to it, and commands run in it."""
        return self.path.parent

    @property
    def is_game_hosted(self) -> bool:
        return self.coworld.player_runtime == GAME_HOSTED

    def label(self, typed: str) -> str:
        """Of the one player that `typed` means."""
        return _label(typed, self.players, self.path)

    def require_playable(self, name: str) -> None:
        """Each way of playing needs something else of a player, and a batch program needs nothing."""
        player = self.players[name]
        where = f"{shown(self.path)}: the player {name}"
        is_a_draft = player.image == ANY_IMAGE and not (self.server or self.batch)
        if is_a_draft or player.file == self.folder / ANY_FILE:
            raise InputError(f"{where} is still as it was drafted. Fill in its `{'image' if is_a_draft else 'file'}`.")
        if player.file and not player.file.exists():
            raise InputError(f"{where} has the file {shown(player.file)}, which does not exist.")
        if self.batch:
            return
        if self.server and self.is_game_hosted:
            raise InputError(f"{self.coworld.name} runs its players itself, so `server` cannot play it. Take that out.")
        if self.server and not player.run:
            raise InputError(f"{where} needs `run`, the command that starts it, since the game has a `server`.")
        if self.is_game_hosted and not player.file:
            raise InputError(f"{where} needs `file`, since {self.coworld.name} runs its players itself.")
        if self.is_game_hosted and (player.env or player.run):
            raise InputError(f"{where} cannot have `env` or `run`: the game runs its file, with no environment.")
        if not (self.server or self.is_game_hosted or player.image):
            raise InputError(f"{where} needs an `image` for Docker. To play without Docker, give `server` or `batch`.")
        try:
            shlex.split("" if self.server else player.run or "")  # Docker is given its words, with no shell
        except ValueError as error:
            raise InputError(f"{where} has a `run` that is not a whole command ({error}). Correct it.") from error


def read_manifest(path: Path) -> tuple[Json, Coworld]:
    if not path.is_file():
        raise InputError(f"There is no manifest at {shown(path)}. `coworld download` fetches a game's.")
    document = read_json(path)
    try:
        manifest = document.get("manifest", document)
        game = manifest["game"]
        about = {"id": "local", "name": str(game["name"]), "version": str(game.get("version") or "local")}
        coworld = Coworld.parse(about | {"manifest": manifest})
    except MALFORMED as error:
        fix = "`coworld download` fetches a whole one."
        raise InputError(f"{shown(path)} is not a Coworld's manifest ({error!r}). {fix}") from error
    if not coworld.variants:
        raise InputError(f"{shown(path)} has no `variants`, so there is no config to play.")
    return manifest, coworld


def _read(path: Path) -> dict[str, Any]:
    text = read_text(path)
    document = parse_toml(text, shown(path))
    problems = document_problems(document, _SCHEMA, text)
    if problems:
        raise InputError("\n  ".join([f"{shown(path)} is not valid.", *problems[:10]]))
    if "server" in document and "batch" in document:
        raise InputError(f"{shown(path)} has both `server` and `batch`. Keep one.")
    # TOML puts every key below `[config]` inside it, where a `batch` would silently never run.
    strays = document.get("config", {}).keys() & {"manifest", "rivals", "server", "batch"}
    if strays:
        raise InputError(f"{shown(path)}: {listing(sorted(strays))} came after [config]. Move that above it.")
    return document


def _player(name: str, facts: Json, folder: Path) -> Player:
    env = {key: value if isinstance(value, str) else json.dumps(value) for key, value in facts.get("env", {}).items()}
    file = folder / _as_a_path(facts["file"]) if "file" in facts else None
    image = facts["image"].strip() if "image" in facts else None
    return Player(str(PolicyRef.parse(name)), facts.get("run"), image, file, env)


def _as_a_path(typed: str) -> Path:
    return Path(typed.strip().replace("\\", "/")).expanduser()


def _label(typed: str, players: Mapping[str, Player], path: Path) -> str:
    ref = PolicyRef.parse(typed)
    exact = [name for name in players if name.casefold() == str(ref).casefold()]
    matches = exact or [name for name in players if ref.covers(name)]
    if len(matches) > 1:
        raise InputError(f"{typed} could mean {listing(matches)} in {shown(path)}. Name one.")
    if not matches:
        raise InputError(f"{shown(path)} has no player {typed}.{suggestion(typed, players)} It has {listing(players)}.")
    return matches[0]
