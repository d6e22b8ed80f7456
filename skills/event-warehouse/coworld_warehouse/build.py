"""Folding episodes into a warehouse, doing only what is new."""

import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, replace
from pathlib import Path

from coworld_shared.accounting import Accounting
from coworld_shared.episodes.model import AWAITED, EpisodeSet
from coworld_shared.errors import CoworldError
from coworld_shared.files import locked
from coworld_shared.progress import Advance, note, silent
from coworld_warehouse.diagnosis import diagnose, mismatch_warning
from coworld_warehouse.settings import Job, Settings, stamp
from coworld_warehouse.store import FULL_BATCH, Batch, Record, Store
from coworld_warehouse.workers import Workers

# An expander takes seconds for each episode, so its shards are small: a kill loses little, and a mismatch shows early.
_FIRST_EXPANDED_SHARD, _EXPANDED_SHARD = 2, 16
_WORTH_A_PROCESS = 200
"""Episodes that need no expander."""


@dataclass(frozen=True)
class Built:
    """What became of the episodes given to one build."""

    folder: Path
    accounting: Accounting
    records: list[Record]
    new: int
    warnings: list[str]
    held: int
    """Episodes in the warehouse, those of other builds included."""


def build(
    episodes: EpisodeSet,
    folder: Path | str,
    settings: Settings | None = None,
    *,
    workers: Workers | None = None,
    force: bool = False,
    advance: Advance = silent,
) -> Built:
    """Add `episodes` to the warehouse in `folder`, making it if need be.

    More than one worker starts new processes, so a script that passes `workers` needs `if __name__ == "__main__"`.
    """
    folder, settings = Path(folder), settings or Settings()
    ready = [episode for episode in episodes.episodes if episode.excluded not in AWAITED]
    with locked(folder):
        store = Store.open(folder, create=True)
        before, jobs = (store.requested, dict(store.records)), []
        store.forget_lost()
        for episode in ready:
            record = store.records.get(episode.id)
            usable = record and not force and settings.accepts(record)
            if not (record and usable and record.stamp == stamp(episode)):
                job = Job.of(episode)
                if record and usable and record.key == job.key:  # moved or copied, but the same bytes
                    store.records[episode.id] = replace(record, stamp=job.stamp)
                else:
                    jobs.append(job)
        holds_only_these = store.records.keys() <= {episode.id for episode in episodes.episodes}
        store.requested = episodes.requested if holds_only_these else None
        if jobs:
            _build(store, jobs, settings, workers or Workers(1), advance)
        if store.is_unpublished or (store.batches and before[1].keys() != store.records.keys()):
            store.publish()
        elif before != (store.requested, store.records):
            store.save()
        for stray in store.strays():
            stray.unlink(missing_ok=True)
    records = [store.records[episode.id] for episode in ready]
    reasons = [None if record.status == "ok" else record.status for record in records]
    reasons += [episode.excluded for episode in episodes.episodes if episode.excluded in AWAITED]
    accounting = Accounting.of(reasons, episodes.requested)
    return Built(folder, accounting, records, len(jobs), diagnose(ready, records), len(store.records))


def _build(store: Store, jobs: list[Job], settings: Settings, workers: Workers, advance: Advance) -> None:
    done: list[Record] = []
    warned = False
    for batch in _batches(jobs, settings, store.folder.resolve(), workers):
        store.commit(batch)
        done += batch.records
        advance(len(done), len(jobs))
        if not warned and len(done) < len(jobs) and (warning := mismatch_warning(done)):
            note(f"Warning: {warning} Ctrl-C loses nothing.")
            warned = True


def _batches(jobs: list[Job], settings: Settings, folder: Path, workers: Workers) -> Iterator[Batch]:
    slow = bool(settings.expanders)
    worth_it = len(jobs) > 1 if slow or workers.count else len(jobs) >= _WORTH_A_PROCESS
    with workers.start(worth_it=worth_it) as (executor, width):
        rounds = math.ceil(len(jobs) / ((_EXPANDED_SHARD if slow else FULL_BATCH) * width))
        size, waiting, started = math.ceil(len(jobs) / (rounds * width)), deque(jobs), 0
        running: set[Future[list[Batch]]] = set()
        while waiting or running:
            while waiting and len(running) < width:
                count = min(size, _FIRST_EXPANDED_SHARD) if slow and started < width else size
                shard, started = [waiting.popleft() for _ in range(min(count, len(waiting)))], started + 1
                running.add(executor.submit(_work, shard, settings, folder))
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            for future in finished:
                try:
                    yield from future.result()
                except BrokenExecutor as error:
                    raise CoworldError(
                        "A worker died, perhaps for want of memory. Run the same command, with fewer --workers."
                    ) from error


def _work(jobs: list[Job], settings: Settings, folder: Path) -> list[Batch]:
    """Imports the heavy libraries only where the work is done."""
    from coworld_warehouse.shard import build_shard

    if not folder.exists():
        raise CoworldError(f"A worker cannot see {folder}. A cluster needs the episodes and --out on shared storage.")
    return build_shard(jobs, settings, folder)
