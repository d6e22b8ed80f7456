"""This machine as a source of games. A purchase is played at once, so nothing is ever left to wait for."""

import math
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import zip_longest
from pathlib import Path

from coworld_ab.local.failures import FIRST_GAMES, explanation, has_failed
from coworld_ab.local.jobs import PAPERWORK, SEEDS, UNDER_WAY, Job, Variation, discard_all_but_the_result, takes_a_seed
from coworld_ab.local.play_file import PlayFile
from coworld_ab.local.pool import Pool
from coworld_ab.local.record import LOCAL_RECORD, LocalRecord, Wave
from coworld_ab.runs.source import Order, Stock
from coworld_ab.stored.record import LOCAL_RECORD_FILE
from coworld_requests.budget import Budget
from coworld_requests.compose import spread
from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.episodes.reader import read_folder
from coworld_shared.episodes.records import INDEX, INDEX_FILE, Index
from coworld_shared.errors import CoworldError
from coworld_shared.files import digest
from coworld_shared.games.published import Published
from coworld_shared.games.registry import Registry
from coworld_shared.platform.models import Json
from coworld_shared.progress import Advance, silent

KEPT = 100
"""The games of an arm that keep their replay and logs, besides those that failed."""

_FREE = Budget(math.inf, price=0)
"""It affords everything. Having a limit at all makes a run play one wave at a time."""


@dataclass
class Series:
    """The games of one arm."""

    folder: Path
    bodies: Sequence[Json]
    """Of each cell."""
    may_fail: bool = False
    """It is one of several candidates, and the race can go on without it."""
    vary: Callable[[int], Variation] | None = None
    """How the subject differs in the game with this number."""
    jobs: list[Job] = field(default_factory=list)
    episodes: dict[int, Episode] = field(default_factory=dict)
    """By each game's number."""
    in_cell: Counter[int] = field(default_factory=Counter)

    @property
    def played(self) -> tuple[Episode, ...]:
        return tuple(self.episodes[number] for number in sorted(self.episodes))


@dataclass
class Machine:
    folder: Path
    record: LocalRecord
    play: PlayFile
    published: Published
    arms: Mapping[str, Series]
    pool: Pool
    keep: int | None = KEPT
    """None keeps every game's files."""
    first_seed: int | None = None
    """All arms play the same seeds, from this one."""
    staggers: bool = True
    """Each cell starts one seat further on, so that even a few games spread over the seats."""
    advance: Advance = silent
    new_games: int = 0
    _orders: list[Order] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._registry = Registry({self.play.coworld.name: self.published})
        self._tidied: dict[str, Episode] = {}
        self._takes_a_seed = takes_a_seed(self.play)
        self._series_at = {series.folder: series for series in self.arms.values()}
        for number, wave in enumerate(self.record.waves):
            self._add_jobs(number, wave)
        for series in self.arms.values():
            shutil.rmtree(series.folder / UNDER_WAY, ignore_errors=True)
            for job in series.jobs:
                if (job.folder / "episode.json").exists():
                    series.episodes[job.number] = read_folder(job.folder, self._registry)

    def collect(self, planned: int | None) -> Stock:
        """Plays whatever has been ordered and is not on disk."""
        for series in self.arms.values():
            self._write_the_index(series, planned)
        missing = [[job for job in each.jobs if job.number not in each.episodes] for each in self.arms.values()]
        jobs = [job for together in zip_longest(*missing) for job in together if job]
        for job in jobs:
            shutil.rmtree(job.folder, ignore_errors=True)  # one that has lost its row
        self.pool.play(jobs, self._take, self._tidy)
        for series in self.arms.values():
            shutil.rmtree(series.folder / UNDER_WAY, ignore_errors=True)
        episodes = {}
        for arm, series in self.arms.items():
            found = EpisodeSet(series.played, (series.folder,), len(series.jobs), growing=self._is_growing)
            episodes[arm] = replace(found, planned=planned, is_planned=bool(planned))
        return Stock(episodes, self._orders, _FREE, is_closed=self.record.closed)

    def buy(self, games: Mapping[str, Sequence[int]]) -> bool:
        for arm, by_cell in games.items():
            wave = Wave(arm, list(by_cell), datetime.now(UTC))
            self._add_jobs(len(self.record.waves), wave)
            self.record.waves.append(wave)
        self.save()
        return True

    def filled(self, arm: str, games: int) -> EpisodeSet:
        """The arm's games, once it has at least so many."""
        series = self.arms[arm]
        if games > len(series.jobs):
            have = [series.in_cell[cell] for cell in range(len(series.bodies))]
            self.buy({arm: spread(games - len(series.jobs), have)})
        return self.collect(None).episodes[arm]

    def wait(self) -> bool:
        return False

    def close(self) -> None:
        self.record.closed = True
        self.save()

    def save(self) -> None:
        LOCAL_RECORD.save(self.folder / LOCAL_RECORD_FILE, self.record)

    @property
    def _is_growing(self) -> bool:
        return self.record.about is not None and not self.record.closed

    def _add_jobs(self, number: int, wave: Wave) -> None:
        series = self.arms[wave.arm]
        orders = [f"local_{self.record.key}-{number}-{cell}" for cell in range(len(wave.games))]
        self._orders += [Order(wave.arm, cell, games, orders[cell]) for cell, games in enumerate(wave.games) if games]
        first_seed = int(digest([self.record.seed, wave.arm]), 16) if self.first_seed is None else self.first_seed
        for cell in _in_rounds(wave.games):
            place = len(series.jobs)
            job = Job(
                id=f"local_{self.record.key}-{wave.arm}-{place + 1}",
                folder=series.folder / f"game-{place + 1:05}",
                number=place,
                seed=(first_seed + place) % SEEDS,
                takes_the_seed=self._takes_a_seed,
                body=series.bodies[cell],
                turn=series.in_cell[cell] + cell * self.staggers,
                order=orders[cell],
                created_at=wave.at,
                variation=series.vary(place) if series.vary else None,
            )
            series.jobs.append(job)
            series.in_cell[cell] += 1

    def _write_the_index(self, series: Series, planned: int | None) -> None:
        """As in a download folder, so that a reader knows the game, and how many games there should be."""
        ordered: dict[str, tuple[datetime | None, int]] = {job.id: (job.created_at, job.number) for job in series.jobs}
        index = Index(len(ordered), ordered, planned, self._is_growing, {self.play.coworld.name: self.published})
        replace(INDEX, compact=True).save(series.folder / INDEX_FILE, index)

    def _tidy(self, job: Job) -> None:
        """In a worker's thread, since deleting files waits for the disk."""
        with PAPERWORK:
            episode = read_folder(job.folder, self._registry)
        if self.keep is not None and job.number >= self.keep and not has_failed(episode):
            discard_all_but_the_result(job.folder)
            episode = replace(episode, files=(), seat_files=(), exits=None)
        self._tidied[job.id] = episode

    def _take(self, job: Job) -> None:
        series = self._series_at[job.folder.parent]
        series.episodes[job.number] = self._tidied.pop(job.id)
        self.new_games += 1
        arms = self.arms.values()
        self.advance(sum(len(each.episodes) for each in arms), sum(len(each.jobs) for each in arms))
        first_games = FIRST_GAMES if self._is_growing else min(FIRST_GAMES, len(series.jobs))
        if len(series.episodes) == first_games and not series.may_fail:
            self._give_up_if_all_failed(series.played)

    def _give_up_if_all_failed(self, episodes: Sequence[Episode]) -> None:
        if all(map(has_failed, episodes)):
            self.record.gave_up = True
            self.save()
            opening = f"The first {len(episodes)} games all failed" if episodes[1:] else "The game failed"
            raise CoworldError("\n".join([f"{opening}, so no more were played.", *explanation(episodes[0])]))


def _in_rounds(games: Sequence[int]) -> Iterator[int]:
    """The cell of each game, one of each in turn."""
    for round_ in range(max(games, default=0)):
        yield from (cell for cell, number in enumerate(games) if round_ < number)
