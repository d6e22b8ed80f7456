"""Reading the folder of a run: its bulletin, its ledgers and its games. Nothing here writes to it."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coworld_requests.ledger import LEDGER_FILE, Ledger
from coworld_requests.places import TUNINGS, run_folders
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.reader import scan
from coworld_shared.episodes.records import INDEX_FILE
from coworld_shared.episodes.shelf import Shelf
from coworld_shared.errors import InputError
from coworld_shared.files import is_locked
from coworld_shared.terminal import shown
from coworld_survey.dashboard.bulletin import Bulletin, posted_in
from coworld_survey.dashboard.earlier import of_an_earlier_release

AnyLedger = Ledger[dict[str, Any]]


@dataclass(frozen=True)
class Games:
    """One folder of a run's games: an arm, or a round."""

    folder: Path
    version: str | None
    episodes: EpisodeSet


@dataclass(frozen=True)
class RunState:
    is_running: bool
    """A command is at work in the folder."""
    bulletin: Bulletin
    test: Bulletin | None
    """Of a tuning's final A/B."""
    ledgers: list[AnyLedger]
    games: list[Games]

    @property
    def is_over(self) -> bool:
        return self.bulletin.state == "over" and not self.is_running

    @property
    def is_closed(self) -> bool:
        """It will buy nothing more. `request cancel` does this to a run, without a word to its bulletin."""
        return any(ledger.closed for ledger in self.ledgers[:1])


def find_run(typed: Path) -> Path | None:
    """An experiment's folder stands for the run that is in it."""
    return next((folder for folder in (typed, typed / "run") if _bulletin_of(folder)), None)


def run_that_owns(request_ids: Collection[str]) -> Path | None:
    """The folder of the run that bought all these requests, if it may still buy more."""
    for folder in [*TUNINGS.folders(), *run_folders()]:  # a tuning comes before its own A/B
        try:
            bought = {part.request_id for ledger in ledgers_in(folder) for part in ledger.own_parts}
            bulletin = _bulletin_of(folder) if bought.issuperset(request_ids) else None
        except InputError:
            continue
        if bulletin and bulletin.state != "over":
            return folder
    return None


def ledgers_in(folder: Path) -> list[AnyLedger]:
    """The run's own, and those of a tuning's A/B. A start that was abandoned is no part of the run."""
    inner = [file.parent for file in sorted(folder.glob(f"ab*/{LEDGER_FILE}"))]
    tests = [each for each in inner if not each.name.startswith("abandoned")]
    return [ledger for each in (folder, *tests) if (ledger := Ledger.load(each, dict[str, Any]))]


def _bulletin_of(folder: Path) -> Bulletin | None:
    return posted_in(folder) or of_an_earlier_release(folder)


class RunFolder:
    """It reads a folder of games again only when something in it has changed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._shelves: dict[Path, Shelf] = {}
        self._read: dict[Path, tuple[object, EpisodeSet]] = {}

    def read(self) -> RunState:
        # In this order, the games are never older than the bulletin that says that they are all in.
        is_running = is_locked(self.folder)
        bulletin = _bulletin_of(self.folder)
        if bulletin is None:
            raise InputError(f"{shown(self.folder)} no longer holds a run.")
        places = _places_of_games(self.folder, bulletin)
        test = posted_in(self.folder / bulletin.test) if bulletin.test else None
        if bulletin.test and test:
            places |= _places_of_games(self.folder / bulletin.test, test)
        games = [Games(place, version, self._episodes(place, is_running)) for place, version in places.items()]
        ledgers = [] if bulletin.is_local else ledgers_in(self.folder)
        return RunState(is_running, bulletin, test, ledgers, games)

    def _episodes(self, folder: Path, is_running: bool) -> EpisodeSet:
        with os.scandir(folder) as entries:
            changes = {entry.name: entry.stat().st_mtime_ns for entry in entries if not entry.name.startswith(".")}
        stamp = (is_running, changes)
        if folder not in self._read or self._read[folder][0] != stamp:
            self._read[folder] = stamp, scan([folder], self._shelves.setdefault(folder, Shelf()))
        return self._read[folder][1]


def _places_of_games(folder: Path, bulletin: Bulletin) -> dict[Path, str | None]:
    """Each with the version that plays there. A `play` keeps its games in the folder itself."""
    indexes = [*folder.glob(INDEX_FILE), *folder.glob(f"[!.]*/{INDEX_FILE}")]
    places = sorted((index.parent for index in indexes), key=_with_numbers_in_order)
    return {place: bulletin.versions.get(place.relative_to(folder).as_posix()) for place in places}


def _with_numbers_in_order(folder: Path) -> str:
    """So that `round-10` comes after `round-9`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(6), folder.name)
