"""Building a warehouse in batches while its episodes are still being played."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from coworld_shared.episodes.reader import scan
from coworld_shared.progress import note
from coworld_shared.terminal import shown
from coworld_warehouse.build import Built, build
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.building.workers import Workers


@dataclass
class Stream:
    """Builds once `batch_episodes` wait in `downloads`, or once any has waited for `batch_seconds`."""

    downloads: Path
    folder: Path
    settings: Settings
    workers: Workers
    batch_episodes: int
    batch_seconds: float
    _folded: int = 0
    _folded_at: float = field(default_factory=time.monotonic)
    _new: int = 0
    _has_warned: bool = False

    def on_arrival(self, settled: int) -> None:
        waiting = settled - self._folded
        is_due = waiting > 0 and time.monotonic() - self._folded_at >= self.batch_seconds
        if not (is_due or waiting >= self.batch_episodes):
            return
        built = self.fold()
        self._folded = settled
        note(f"{shown(self.folder)}: {built.accounting}")
        if built.warnings and not self._has_warned:
            note(f"Warning: {built.warnings[0]}")
            self._has_warned = True

    def fold(self) -> Built:
        """Build what has arrived. `new` counts every batch so far."""
        built = build(scan([self.downloads]), self.folder, self.settings, workers=self.workers)
        self._new += built.new
        self._folded_at = time.monotonic()
        return replace(built, new=self._new)
