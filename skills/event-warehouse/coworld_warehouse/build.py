"""Folding episodes into a warehouse, doing only what is new."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from coworld_shared.accounting import Accounting
from coworld_shared.episodes.model import AWAITED, Episode, EpisodeSet
from coworld_shared.errors import CoworldError
from coworld_shared.files import data_dir, locked, make_ignored_folder, name_after
from coworld_shared.progress import Advance, note, silent
from coworld_shared.words import count
from coworld_warehouse.building.described import described_otherwise, description_digests
from coworld_warehouse.building.diagnosis import diagnose, mismatch_warning
from coworld_warehouse.building.settings import REACH, Job, Settings, stamp
from coworld_warehouse.building.workers import Workers
from coworld_warehouse.decoding.trace_cache import trim
from coworld_warehouse.definitions.metrics import definitions_digest
from coworld_warehouse.storage.manifest import EpisodeRecord
from coworld_warehouse.storage.store import FULL_BATCH, Batch, Store

# An expander takes seconds for each episode, so its shards are small: a kill loses little, and a mismatch shows early.
_FIRST_EXPANDED_SHARD = 2
_EXPANDED_SHARD = 16
_WORTH_A_PROCESS = 200
"""Episodes that need no expander."""


@dataclass(frozen=True)
class Built:
    """What became of the episodes given to one build."""

    folder: Path
    accounting: Accounting
    records: list[EpisodeRecord]
    new: int
    warnings: list[str]
    held: int
    """Episodes in the warehouse, those of other builds included."""
    unchanged: list[str] = field(default_factory=list)
    """Those of the warnings that the warehouse itself does not show."""


def default_folder(sources: Iterable[Path], *, create: bool = True) -> Path:
    """Where the warehouse of these folders goes with no --out, in whatever order they are given."""
    return data_dir("warehouses", name_after(sorted(set(map(Path.resolve, sources)))), create=create)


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
    folder = Path(folder)
    settings = settings or Settings()
    if settings.expanders:
        settings = replace(settings, cache=data_dir("traces"), force=force)
    ready = list(filter(_is_ready, episodes.episodes))
    make_ignored_folder(folder)
    with locked(folder):
        store = Store.open(folder, create=True)
        records_before = dict(store.records)
        requested_before = store.requested
        store.forget_lost()
        jobs = list(map(Job.of, ready)) if force else list(_jobs(store, ready, settings))
        given = {episode.id for episode in episodes.episodes}
        if store.records.keys() <= given:
            store.requested = episodes.requested
        elif not given <= store.records.keys():  # no one count covers both lots
            store.requested = None
        left_alone = _build(store, jobs, settings, workers or Workers(1), advance)
        has_read_logs = _read_older_logs(store, ready)
        outdated = _outdated(store, ready)
        _judge_again(store, outdated)
        _note_descriptions(store, ready)
        has_other_episodes = store.batches and records_before.keys() != store.records.keys()
        if outdated or has_read_logs or has_other_episodes or store.is_unpublished:
            store.publish()
        elif records_before != store.records or requested_before != store.requested:
            store.save()
        for stray in store.strays():
            stray.unlink(missing_ok=True)
    records = [store.records[episode.id] for episode in ready]
    reasons = [None if record.status == "ok" else record.status for record in records]
    reasons += [episode.excluded for episode in episodes.episodes if not _is_ready(episode)]
    accounting = Accounting.of(reasons, episodes.requested)
    warnings = episodes.skipped_lines() + diagnose(ready, records) + described_otherwise(store.records.values())
    unchanged = []
    if left_alone:
        unchanged.append(
            f"{count(len(left_alone), 'episode')} could not be expanded again, and kept the events that they had: "
            f"{left_alone[0]}"
        )
    return Built(
        folder, accounting, records, len(jobs) - len(left_alone), [*unchanged, *warnings], len(store.records), unchanged
    )


def is_built(episodes: EpisodeSet, folder: Path, settings: Settings) -> bool:
    """Whether the warehouse has all that `build` would add. It takes no lock, so it never waits for another build."""
    ready = list(filter(_is_ready, episodes.episodes))
    store = Store.open(folder)
    store.forget_lost()
    return not (any(_jobs(store, ready, settings)) or _outdated(store, ready) or _with_unread_logs(store, ready))


def _is_ready(episode: Episode) -> bool:
    """What one question sets aside stays in the warehouse as it was."""
    return episode.excluded not in AWAITED and not episode.is_set_aside


def _jobs(store: Store, episodes: list[Episode], settings: Settings) -> Iterator[Job]:
    """For each episode that is new, has changed, or was built another way."""
    for episode in episodes:
        record = store.records.get(episode.id)
        if record is None or not settings.accepts(record, episode):
            yield replace(Job.of(episode), has_events=bool(record and record.was_expanded))
        elif record.stamp != stamp(episode):
            job = Job.of(episode)
            if job.key == record.key:  # moved or copied, but the same bytes
                store.records[episode.id] = replace(record, stamp=job.stamp)
            elif settings.would_lose_events(record, episode):  # its logs need no expander, and are read again
                store.records[episode.id] = replace(record, reach=0)
            else:
                yield replace(job, has_events=record.was_expanded)


def _outdated(store: Store, episodes: list[Episode]) -> dict[str, list[Episode]]:
    """By batch, the episodes that were judged or measured under other definitions."""
    outdated = defaultdict(list)
    for episode in episodes:
        record = store.records[episode.id]
        if record.has_results and record.metrics != definitions_digest(episode.game):
            outdated[record.batch].append(episode)
    return outdated


def _with_unread_logs(store: Store, episodes: list[Episode]) -> list[Episode]:
    return [episode for episode in episodes if store.records[episode.id].reach < REACH]


def _read_older_logs(store: Store, episodes: list[Episode]) -> bool:
    """Whether there were any."""
    unread = defaultdict(list)
    for episode in _with_unread_logs(store, episodes):
        record = store.records[episode.id]
        unread[record.batch].append(episode)
        store.records[episode.id] = replace(record, reach=REACH)
    for batch, its_episodes in unread.items():
        from coworld_warehouse.building.seat_logs import read_logs_again

        read_logs_again(store, batch, its_episodes)
    return bool(unread)


def _note_descriptions(store: Store, episodes: list[Episode]) -> None:
    digests = description_digests({episode.game_name for episode in episodes})
    for episode in episodes:
        described = (episode.game_name, digests[episode.game_name])
        if store.records[episode.id].described != described:
            store.records[episode.id] = replace(store.records[episode.id], described=described)


def _judge_again(store: Store, outdated: dict[str, list[Episode]]) -> None:
    for batch, its_episodes in outdated.items():
        from coworld_warehouse.building.derive import judge_again

        judge_again(store, batch, its_episodes)
        for episode in its_episodes:
            store.records[episode.id] = replace(store.records[episode.id], metrics=definitions_digest(episode.game))


def _build(store: Store, jobs: list[Job], settings: Settings, workers: Workers, advance: Advance) -> list[str]:
    """Gives why, for each episode that was left as it was."""
    by_settings = defaultdict(list)
    for job in jobs:
        by_settings[settings.for_rebuilding(store.records.get(job.episode.id))].append(job)
    batches = (_batches(group, own, store.folder.resolve(), workers) for own, group in by_settings.items())
    done: list[EpisodeRecord] = []
    left_alone: list[str] = []
    warned = False
    for batch in chain.from_iterable(batches):
        if batch.records:
            store.commit(batch)
        if settings.cache:
            trim(settings.cache)
        done += batch.records
        left_alone += batch.left_alone.values()
        for id_ in batch.left_alone:  # their logs need no expander, and are read again
            store.records[id_] = replace(store.records[id_], reach=0)
        advance(len(done) + len(left_alone), len(jobs))
        warning = not warned and len(done) + len(left_alone) < len(jobs) and mismatch_warning(done)
        if warning:
            note(f"Warning: {warning} Ctrl-C loses nothing.")
            warned = True
    return left_alone


def _batches(jobs: list[Job], settings: Settings, folder: Path, workers: Workers) -> Iterator[Batch]:
    slow = any(settings.expanders_for(job.episode.game) for job in jobs)
    worth_it = len(jobs) > 1 if slow or workers.count else len(jobs) >= _WORTH_A_PROCESS
    with workers.start(worth_it=worth_it) as (executor, width):
        rounds = math.ceil(len(jobs) / ((_EXPANDED_SHARD if slow else FULL_BATCH) * width))
        size = math.ceil(len(jobs) / (rounds * width))
        waiting = deque(jobs)
        started = 0
        running: set[Future[list[Batch]]] = set()
        while waiting or running:
            while waiting and len(running) < width:
                most = min(size, _FIRST_EXPANDED_SHARD) if slow and started < width else size
                shard = [waiting.popleft() for _ in range(min(most, len(waiting)))]
                started += 1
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
    from coworld_warehouse.building.shard import build_shard

    if not folder.exists():
        raise CoworldError(f"A worker cannot see {folder}. A cluster needs the episodes and --out on shared storage.")
    return build_shard(jobs, settings, folder)
