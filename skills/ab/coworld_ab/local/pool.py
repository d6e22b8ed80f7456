"""Playing several games at a time, on this machine or on a Dask cluster."""

import math
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from coworld_ab.local.engines.batch import Batch
from coworld_ab.local.engines.docker import Docker
from coworld_ab.local.engines.processes import Supervisor
from coworld_ab.local.engines.server import Server
from coworld_ab.local.engines.table import Engine, Patience, StoppedError
from coworld_ab.local.jobs import UNDER_WAY, Job, play_one
from coworld_ab.local.play_file import PlayFile
from coworld_ab.local.pulse import beat, listening, pulse_in
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.platform.models import Json
from coworld_shared.words import plain
from coworld_warehouse.building.workers import Workers

Worker = Callable[[Sequence[Job]], object]
"""It plays these games, and leaves each one's folder."""
Step = Callable[[Job], None]

_FIRST_GAMES_SECONDS = 900
"""Long enough for Docker to pull an image."""
_BATCH_GAMES_IN_A_TASK = 100
_OF_A_CLOCK = re.compile(r"tickrate|framerate|fps|persecond|realtime|tick(ms|seconds|interval|duration)")


@dataclass(frozen=True)
class Pool:
    workers: Sequence[Worker]
    threads: Executor
    patience: Patience
    most_at_once: int = 1
    """Games that one worker is given together."""

    def play(self, jobs: Sequence[Job], on_end: Step, tidy: Step = lambda job: None) -> None:
        """As each game ends, `tidy` is called in its worker's thread, and then `on_end` in this one.

        A worker waits for `tidy`, so games cannot pile up on the disk faster than they are tidied.
        """
        size = max(1, min(self.most_at_once, math.ceil(len(jobs) / len(self.workers))))
        waiting = deque(jobs[start : start + size] for start in range(0, len(jobs), size))
        ended: SimpleQueue[Job | BaseException] = SimpleQueue()
        for worker in self.workers:
            self.threads.submit(self._work, worker, tidy, waiting, ended)
        for _ in jobs:
            news = ended.get()
            if isinstance(news, BaseException):
                raise news
            on_end(news)

    def _work(
        self, worker: Worker, tidy: Step, waiting: deque[Sequence[Job]], ended: SimpleQueue[Job | BaseException]
    ) -> None:
        while not self.patience.stopping.is_set():
            try:
                jobs = waiting.popleft()
            except IndexError:
                return
            try:
                worker(jobs)
                for job in jobs:
                    tidy(job)
                    ended.put(job)
            except BaseException as error:
                ended.put(error)
                return


@contextmanager
def pool(play: PlayFile, config: Json, workers: Workers) -> Iterator[Pool]:
    """When it ends, for whatever reason, so does every game."""
    patience = _patience(play, config)
    with ExitStack() as stack:
        most_at_once = 1
        if workers.scheduler:
            cluster, width = stack.enter_context(workers.start(worth_it=True))
            own: list[Worker] = [partial(_play_remotely, cluster, play, patience)] * (workers.count or width)
            most_at_once = _BATCH_GAMES_IN_A_TASK if play.batch else 1
        else:
            supervisor = stack.enter_context(Supervisor(play.folder))
            number = workers.count or default_workers(play, config)
            engines = [stack.enter_context(closing(_engine(play, supervisor, patience))) for _ in range(number)]
            own = [partial(_play_here, engine, play, patience) for engine in engines]
        threads = stack.enter_context(ThreadPoolExecutor(len(own)))
        try:
            yield Pool(own, threads, patience, most_at_once)
        except BaseException:
            patience.stopping.set()
            raise


def default_workers(play: PlayFile, config: Json) -> int:
    """One a core. A game that runs against the clock changes when the machine is overloaded, so it gets half."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // 2) if runs_in_real_time(play, config) else cores


def runs_in_real_time(play: PlayFile, config: Json) -> bool:
    """Going by the names of its settings."""
    names = [*config, *play.coworld.config_schema.get("properties", {})]
    return not play.batch and any(_OF_A_CLOCK.search(plain(name)) for name in names)


def _patience(play: PlayFile, config: Json) -> Patience:
    if play.timeout:
        return Patience(play.timeout, is_fixed=True)
    patience = Patience(_FIRST_GAMES_SECONDS)
    numbers = {plain(name): value for name, value in config.items() if type(value) in (int, float) and value > 0}
    if not play.batch and {"maxticks", "tickrate"} <= numbers.keys():
        patience.least += 3 * numbers["maxticks"] / numbers["tickrate"]
        patience.seconds = 2 * patience.least if play.server else patience.seconds + patience.least
    return patience


def _engine(play: PlayFile, supervisor: Supervisor, patience: Patience) -> Engine:
    if play.batch:
        return Batch(play.batch, supervisor, patience)
    if play.server:
        env = (play.manifest["game"].get("runnable") or {}).get("env") or {}
        return Server(play.server, {key: str(value) for key, value in env.items()}, supervisor, patience)
    return Docker(play, supervisor, patience)


def _play_here(engine: Engine, play: PlayFile, patience: Patience, jobs: Sequence[Job]) -> list[float]:
    """Gives the seconds of each game that was played to its end."""
    took = []
    for job in jobs:
        began = time.monotonic()
        if play_one(job, play, engine):
            took.append(time.monotonic() - began)
            patience.took(took[-1])
    return took


def _play_remotely(cluster: Executor, play: PlayFile, patience: Patience, jobs: Sequence[Job]) -> None:
    with pulse_in(jobs[0].folder.parent / UNDER_WAY) as pulse:
        task = cluster.submit(_task, play, patience.limit, jobs, pulse)
        while not wait([task], timeout=0.2).done:
            if patience.stopping.is_set():
                task.cancel()
                raise StoppedError
            beat(pulse)
    try:
        took = task.result()
    except (CoworldError, OSError):
        raise
    except Exception as error:
        raise CoworldError(f"A worker of the cluster failed ({error!r}). The same command carries on.") from error
    for seconds in took:
        patience.took(seconds)


def _task(play: PlayFile, seconds: float, jobs: Sequence[Job], pulse: Path) -> list[float]:
    """On a worker of the cluster."""
    if not (play.path.exists() and jobs[0].folder.parent.exists()):
        raise InputError(f"A worker cannot see {play.path} or the games' folder. A cluster needs shared storage.")
    patience = Patience(seconds, is_fixed=True)
    with (
        listening(pulse, patience.stopping),
        Supervisor(play.folder) as supervisor,
        closing(_engine(play, supervisor, patience)) as engine,
    ):
        return _play_here(engine, play, patience, jobs)
