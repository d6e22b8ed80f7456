"""A download folder: what it was asked to hold, fetching what it lacks, and the totals."""

import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from coworld_artifacts.categories import CATEGORIES, PER_SEAT
from coworld_artifacts.episode_folder import EpisodeFolder
from coworld_artifacts.extras import Extras
from coworld_artifacts.storage import Storage, TransferError
from coworld_requests.lookup import ladder_of
from coworld_shared.episodes.records import INDEX, INDEX_FILE, Index, ReceiptLine, WriteOff
from coworld_shared.errors import CoworldError, PlatformError
from coworld_shared.files import locked, make_ignored_folder
from coworld_shared.games.published import Published
from coworld_shared.platform.client import MAX_IDS, Client
from coworld_shared.platform.models import Artifact, EpisodeRow
from coworld_shared.progress import Advance, note, silent
from coworld_shared.words import count, size

_SPARE_BYTES = 50_000_000
_WORTH_MENTIONING_BYTES = 100_000_000


@dataclass(frozen=True)
class Options:
    categories: tuple[str, ...] = CATEGORIES
    workers: int = 32
    attempts: int = 4
    force: bool = False


@dataclass(frozen=True)
class Lack:
    """A file that is missing or, with no `category`, a whole episode."""

    episode_id: str
    category: str | None
    why: str


@dataclass(frozen=True)
class Totals:
    """`fetched` episodes have every wanted file that exists. Failed and cancelled episodes count as finished."""

    requested: int
    finished: int
    fetched: int
    statuses: dict[str, int]
    errors: dict[str, int]
    gaps: list[Lack]
    repaired: int
    """Files that no longer matched their receipts."""
    transferred_bytes: int

    @property
    def missing(self) -> int:
        return self.requested - self.fetched


@contextmanager
def downloading(client: Client, folder: Path, options: Options) -> Iterator["Download"]:
    make_ignored_folder(folder)
    with locked(folder), closing(Storage(client.server, options.workers)) as storage:
        yield Download(client, storage, folder, options)


class Download:
    """Open one with `downloading`, tell it of rows with `want`, and call `fetch` as often as they change."""

    def __init__(self, client: Client, storage: Storage, folder: Path, options: Options) -> None:
        self.folder = folder
        self._client = client
        self._storage = storage
        self._options = options
        self._rows: dict[str, EpisodeRow] = {}
        self._folders: dict[str, EpisodeFolder] = {}
        self._unsent = self._bytes = 0
        self._own_versions: set[str] | None = None
        self._extras = Extras(client, self._own_slots, force=options.force)
        self._index = INDEX.load(folder / INDEX_FILE)

    def want(
        self,
        rows: Iterable[EpisodeRow],
        unsent: int = 0,
        planned: int | None = None,
        *,
        growing: bool | None = None,
        games: Mapping[str, Published] | None = None,
        written_off: Mapping[str, WriteOff] | None = None,
    ) -> None:
        """Add or refresh rows. `unsent` counts the episodes whose requests have not been created yet.

        A run that replaces dead games also says whether it is `growing`, and any usable count that it `planned`.
        It knows its league, too, and so gives the `games` itself. A game that is `written_off` keeps only its row.
        """
        self._rows |= {row.id: row for row in rows}
        self._unsent = unsent
        before = self._index
        episodes = dict(before.episodes) if before else {}
        episodes |= {row.id: (row.created_at, row.job_index) for row in self._rows.values()}
        given_up = {**(written_off or {}), **self._written_off}
        published = self._published(games or {})
        index = Index(
            len(episodes) + unsent, dict(sorted(episodes.items())), planned, bool(growing), published, given_up
        )
        # A fetch that adds nothing to an arm of a run leaves that run's plan as it is.
        if before and growing is None and index == replace(before, planned=None, growing=False):
            return
        if index != before or not (self.folder / INDEX_FILE).exists():
            INDEX.save(self.folder / INDEX_FILE, index)
            self._index = index

    def drop(self, kept: Collection[str]) -> None:
        """Stop wanting every episode but these, since the platform no longer has the others."""
        self._rows = {id_: row for id_, row in self._rows.items() if id_ in kept}
        self._folders = {id_: folder for id_, folder in self._folders.items() if id_ in kept}
        if self._index:
            episodes = {id_: order for id_, order in self._index.episodes.items() if id_ in kept}
            self._index = replace(self._index, episodes=episodes)

    @property
    def _written_off(self) -> Mapping[str, WriteOff]:
        return self._index.written_off if self._index else {}

    def _published(self, known: Mapping[str, Published]) -> dict[str, Published]:
        """What the platform says of each game, so that it is understood offline. It is asked once."""
        games = {**(self._index.games if self._index else {}), **known}
        for row in self._rows.values():
            if row.coworld_name and row.coworld_id and row.coworld_name not in games:
                games[row.coworld_name] = Published()
                with suppress(PlatformError):  # the games are worth having without it
                    coworld = self._client.coworld(row.coworld_id)
                    games[row.coworld_name] = Published.of(coworld.results_schema, ladder_of(self._client, coworld))
        return games

    @property
    def settled(self) -> int:
        """How many episodes are finished and have no file still to come."""
        return sum(not folder.due for folder in self._folders.values())

    @property
    def awaits_files(self) -> bool:
        return self.settled < len(self._folders)

    def fetch(self, advance: Advance = silent) -> None:
        """Download whatever is ready. A failed transfer is tried again with a fresh URL."""
        for row in self._rows.values():
            known = self._folders.get(row.id)
            if known and known.row.status == row.status and known.is_intact:
                continue
            self._folders.pop(row.id, None)  # the platform is trying it again, or someone has deleted a file
            is_given_up = row.id in self._written_off
            if row.finished or is_given_up:
                categories = () if is_given_up or row.status == "cancelled" else self._options.categories
                self._folders[row.id] = EpisodeFolder(self.folder, row, categories, force=self._options.force)
                self._folders[row.id].open()
        due = [folder for folder in self._folders.values() if folder.due_by_manifest]
        pool = ThreadPoolExecutor(self._options.workers)
        try:
            for attempt in range(1, self._options.attempts + 1):
                if not due:
                    break
                time.sleep(0.5 * (attempt - 1) ** 2)
                due = self._attempt(pool, due, advance, last=attempt == self._options.attempts)
            self._extras.fetch(pool, list(self._folders.values()))
        finally:
            pool.shutdown(cancel_futures=True)

    def without_results(self) -> list[str]:
        """The episodes whose results the platform would not give, or whose transfer failed."""
        lines = ((id_, entry) for id_, folder in self._folders.items() for entry in folder.wanted)
        return [id_ for id_, entry in lines if entry.category == "results" and entry.state in ("unavailable", "failed")]

    def ask_again(self, episode_ids: Iterable[str]) -> None:
        """The next `fetch` asks for whatever these lack, as a new command would."""
        for episode_id in episode_ids:
            self._folders.pop(episode_id, None)

    def totals(self) -> Totals:
        gaps = [Lack(row.id, None, f"still {row.status}") for row in self._rows.values() if row.id not in self._folders]
        gaps += [
            Lack(id_, entry.category, entry.why or "not ready yet")
            for id_, folder in self._folders.items()
            for entry in folder.wanted
            if entry.state in ("pending", "unavailable", "failed")
        ]
        fetched = len(self._folders.keys() - {lack.episode_id for lack in gaps})
        statuses = dict(Counter(row.status for row in self._rows.values()).most_common())
        errors = dict(Counter(row.error_type for row in self._rows.values() if row.error_type).most_common())
        repaired = sum(folder.damaged for folder in self._folders.values())
        return Totals(
            len(self._rows) + self._unsent, len(self._folders), fetched, statuses, errors, gaps, repaired, self._bytes
        )

    def _attempt(
        self, pool: ThreadPoolExecutor, due: list[EpisodeFolder], advance: Advance, *, last: bool
    ) -> list[EpisodeFolder]:
        """One pass over `due`, which returns the episodes that had a transfer fail."""
        chunks = [due[start : start + MAX_IDS] for start in range(0, len(due), MAX_IDS)]
        jobs = [job for ready in pool.map(self._list, chunks) for job in ready]
        self._check_disk(sum(artifact.size or 0 for _, artifact, _ in jobs))
        left = Counter(folder for folder, _, _ in jobs)
        for folder in due:
            if not left[folder]:
                folder.save()
        transfers = {
            pool.submit(self._storage.save, artifact, folder.path / str(entry.path)): (folder, entry)
            for folder, artifact, entry in jobs
        }
        again: dict[EpisodeFolder, None] = {}
        done = sum(not folder.due_by_manifest for folder in self._folders.values())
        for transfer in as_completed(transfers):
            folder, entry = transfers[transfer]
            try:
                saved_bytes, sha256 = transfer.result()
                folder.record(entry, state="saved", size=saved_bytes, sha256=sha256)
                self._bytes += saved_bytes
            except TransferError as error:
                again[folder] = None
                if last:
                    folder.record(entry, state="failed", why=str(error))
            left[folder] -= 1
            if not left[folder]:
                folder.save()
                if not folder.due_by_manifest:
                    done += 1
                advance(done, len(self._rows) + self._unsent)
        return list(again)

    def _list(self, folders: Sequence[EpisodeFolder]) -> list[tuple[EpisodeFolder, Artifact, ReceiptLine]]:
        asked = {category for folder in folders for category in folder.due_by_manifest}
        listed = defaultdict(list)
        forbidden: set[str] = set()
        for artifact in self._manifest([folder.row.id for folder in folders], asked, forbidden):
            listed[artifact.episode_id].append(artifact)
        jobs = []
        for folder in folders:
            due = folder.due
            jobs += [(folder, *job) for job in folder.take_manifest(asked, listed[folder.row.id])]
            for entry in folder.wanted:
                if entry.category in forbidden & due:
                    folder.record(entry, state="unavailable", why="your login may not read it")
                elif (
                    entry.state == "unavailable"
                    and entry.category in PER_SEAT
                    and not self._is_ours(folder, entry.slot)
                ):
                    folder.record(entry, state="not_ours", why=None)
        return jobs

    def _manifest(self, ids: list[str], categories: Collection[str], forbidden: set[str]) -> list[Artifact]:
        """When the login may not read some category, find out which, so that the others still arrive."""
        try:
            return self._client.artifacts(ids, sorted(categories))
        except PlatformError as error:
            if error.status != 403:
                raise
        if len(categories) == 1:
            forbidden.update(categories)
            return []
        return [artifact for category in categories for artifact in self._manifest(ids, [category], forbidden)]

    def _own_slots(self, folder: EpisodeFolder) -> set[int]:
        """The manifest lists logs for our seats, which spares a call."""
        logs = [entry for entry in folder.entries if entry.category == "player_logs"]
        if logs:
            return {entry.slot for entry in logs if entry.slot is not None and entry.state != "not_ours"}
        return {seat.slot for seat in folder.row.participants if self._is_ours(folder, seat.slot)}

    def _is_ours(self, folder: EpisodeFolder, slot: int | None) -> bool:
        if self._own_versions is None:
            self._own_versions = self._client.own_version_ids()
        return any(s.slot == slot and s.version_id in self._own_versions for s in folder.row.participants)

    def _check_disk(self, needed: int) -> None:
        free = shutil.disk_usage(self.folder).free
        if needed and needed + _SPARE_BYTES > free:
            raise CoworldError(
                f"These files need {size(needed)}, and we leave {size(_SPARE_BYTES)} spare, but {self.folder} has only "
                f"{size(free)} free. Free some space, and run the same command; nothing is lost. "
                "`fetch` can also leave out the large files (--no-replay, --no-logs)."
            )
        if needed >= _WORTH_MENTIONING_BYTES:
            note(f"Downloading {size(needed)} for {count(len(self._folders), 'episode')}; {size(free)} is free.")
