"""What has been read of a download folder that keeps growing, so that each look reads only the new games."""

from collections.abc import Iterable
from pathlib import Path

from coworld_shared.episodes.model import AWAITED, Episode
from coworld_shared.episodes.records import RECEIPT_FILE
from coworld_shared.games.registry import Registry

Stamp = list[tuple[int, int, int]]


class Shelf:
    """Pass the same one to each `scan` of a folder that only the caller writes to."""

    def __init__(self) -> None:
        self._kept: dict[Path, tuple[Stamp, Episode]] = {}
        self._registry: Registry | None = None

    def unchanged(self) -> dict[Path, Episode]:
        """By folder. The others are forgotten."""
        self._kept = {folder: kept for folder, kept in self._kept.items() if kept[0] == _stamp(folder)}
        return {folder: episode for folder, (_, episode) in self._kept.items()}

    def same_registry(self, todays: Registry) -> Registry:
        """New episodes are read under the same description of the game as those that are kept."""
        if self._registry is None or not self._kept:
            self._registry = todays
        return self._registry

    def keep(self, episodes: Iterable[Episode]) -> None:
        for episode in episodes:
            stamp = _stamp(episode.path)
            if stamp and episode.excluded not in AWAITED:
                self._kept[episode.path] = stamp, episode


def _stamp(folder: Path) -> Stamp | None:
    """A download replaces an episode's receipt or its row whenever it changes any of its files."""
    try:
        stats = [(folder / name).stat() for name in (RECEIPT_FILE, "episode.json")]
    except OSError:
        return None
    return [(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats]
