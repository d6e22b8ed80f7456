"""What the players and the game were when a local run began, so that games of two different players are never mixed.

Nothing says which files a command reads. So we watch all that it could: the files beside `play.toml`, and those that
a command names.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from coworld_ab.local.engines.docker import image_id
from coworld_ab.local.play_file import PlayFile
from coworld_ab.stored.record import LOCAL_RECORD_FILE
from coworld_shared.files import PREFERENCES_FILE, digest

_LARGEST_READ = 4 << 20
"""A larger file goes by its size and date."""
_OUTPUTS = {".lock", ".log", ".out", ".pyc"}
_LIKELY_OUTPUTS = {".csv", ".html", ".jsonl", ".png"}
"""Such a file is watched only if a command or a player's `env` names it."""
_NOTES = {"agents.md", "changelog.md", "claude.md", "notes.md", "readme.md", PREFERENCES_FILE}
"""Any other Markdown may be a player's prompt."""
_NOT_SOURCE = {"__pycache__", "coworld-lab", "node_modules"}
_MARKS_OF_OTHER_FOLDERS = {
    LOCAL_RECORD_FILE,
    "episode.json",
    "downloads.json",
    "ledger.json",
    "pyvenv.cfg",
    ".vendored.json",
}


@dataclass(frozen=True)
class Snapshot:
    settings: dict[str, str]
    """A digest of the game's settings, and of each player's, by a name that can stand in a sentence."""
    files: dict[str, str]
    """A digest of each, by its path from the folder of `play.toml`."""

    @classmethod
    def take(cls, play: PlayFile, names: Collection[str]) -> Self:
        files = {os.path.relpath(file, play.folder): _content(file) for file in _watched(play, names)}
        return cls(_settings(play, names), files)

    def changes(self, play: PlayFile, names: Collection[str]) -> list[str]:
        """A file that has appeared since is not one: the games themselves may write some."""
        now = _settings(play, names)
        settings = [name for name in now if now[name] != self.settings.get(name)]
        return settings + [name for name, before in self.files.items() if _content(play.folder / name) != before]


def _settings(play: PlayFile, names: Collection[str]) -> dict[str, str]:
    in_docker = not (play.server or play.batch)
    game_image = (play.manifest["game"].get("runnable") or {}).get("image") if in_docker else None
    settings = {"the game": digest([play.manifest, play.server, play.batch, game_image and image_id(game_image)])}
    for name in names:
        player = play.players[name]
        image = image_id(player.image) if player.image and in_docker else None
        settings[f"the player {name}"] = digest([asdict(player) | {"file": None}, image, _of_its_file(player.file)])
    return settings


def _of_its_file(file: Path | None) -> list[tuple[str, str]]:
    """A player that is a folder changes with any file in it, a new one too."""
    if file is None or not file.is_dir():
        return [("", _content(file))] if file else []
    inside = (each for each in sorted(file.rglob("*")) if each.is_file() and each.suffix != ".pyc")
    return [(each.relative_to(file).as_posix(), _content(each)) for each in inside]


def _watched(play: PlayFile, names: Collection[str]) -> Iterator[Path]:
    commands = [play.server, play.batch, *(play.players[name].run for name in names)]
    values = [value for name in names for value in play.players[name].env.values()]
    words = [word for command in filter(None, commands) for word in re.split(r"""[\s="';]+""", command)]
    named = [play.folder / word for word in [*words, *values] if os.path.isfile(play.folder / word)]  # noqa: PTH113
    beside = _files_under(play.folder) if play.server or play.batch else ()
    inputs = (file for file in beside if file.suffix not in _LIKELY_OUTPUTS and file.name.lower() not in _NOTES)
    for file in dict.fromkeys([*named, *inputs]):
        if file.suffix not in _OUTPUTS and file != play.path and not _takes_our_output(file):
            yield file


def _takes_our_output(file: Path) -> bool:
    """As after `2> said.txt`. One that a pipe is about to fill, as with `| tee said.txt`, is still empty."""
    with suppress(OSError):
        stat = file.stat()
        return stat.st_size == 0 or any(os.path.samestat(stat, os.fstat(stream)) for stream in (1, 2))
    return False


def _files_under(root: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(root):
        is_another = Path(folder) != root and _MARKS_OF_OTHER_FOLDERS.intersection(files)
        inner[:] = [] if is_another else [name for name in inner if name[0] != "." and name not in _NOT_SOURCE]
        if not is_another:
            yield from (Path(folder, name) for name in files if name[0] != "." and Path(folder, name).is_file())


def _content(file: Path) -> str:
    try:
        stat = file.stat()
        if stat.st_size > _LARGEST_READ:
            return f"{stat.st_size} {stat.st_mtime_ns}"
        return hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    except OSError:
        return "missing"
