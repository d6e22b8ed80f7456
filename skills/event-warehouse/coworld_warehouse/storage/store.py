"""The warehouse on disk: batches of Parquet files, and a manifest that says which of them count.

Replacing the manifest is the only commit. So a reader sees an episode whole or not at all, and a kill loses only the
batch in hand. Small batches are merged as they come, which keeps the number of files from growing with each episode.
"""

import time
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from coworld_shared.accounting import Accounting
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir
from coworld_shared.terminal import shown
from coworld_shared.words import listing
from coworld_warehouse.storage.manifest import MANIFEST, MANIFEST_FILE, EpisodeRecord, Manifest

CATALOG_FILE = "warehouse.duckdb"
_CATALOG_LAG_SECONDS = 10
FULL_BATCH = 128
"""Episodes. Merging stops here, so that replacing one episode never rewrites much."""


@dataclass(frozen=True)
class Batch:
    name: str
    tables: tuple[str, ...]
    records: tuple[EpisodeRecord, ...]
    left_alone: dict[str, str] = field(default_factory=dict)
    """By the id of each episode that keeps its earlier rows, why it could not be built again."""


def new_batch_name() -> str:
    return uuid.uuid4().hex[:16]


def table_file(folder: Path, table: str, batch: str) -> Path:
    return folder / "tables" / table / f"{batch}.parquet"


class Store:
    """Hold `files.locked(folder)` from `open` to the last `commit`."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder = folder
        self.requested = manifest.requested
        self.batches = dict(manifest.batches)
        self.records = {record.episode_id: record for record in manifest.episodes}
        self._catalog_lags = manifest.catalog_lags
        self._published_at = time.monotonic()

    @classmethod
    def open(cls, folder: Path, *, create: bool = False) -> Self:
        manifest = MANIFEST.load(folder / MANIFEST_FILE)
        if manifest:
            return cls(folder, manifest)
        if not create:
            usual = sorted(data_dir("warehouses", create=False).glob(f"*/{MANIFEST_FILE}"))
            others = f", or use one that is built: {listing(shown(file.parent) for file in usual)}" if usual else "."
            raise InputError(f"{folder} is not a warehouse: it has no {MANIFEST_FILE}. Make one with `build`{others}")
        if (folder / "tables").exists():
            raise InputError(f"{folder} has a tables/ folder that is not a warehouse's. Choose another --out.")
        store = cls(folder, Manifest())
        store.save()
        return store

    @property
    def accounting(self) -> Accounting:
        return Accounting.of((None if r.status == "ok" else r.status for r in self.records.values()), self.requested)

    @property
    def is_unpublished(self) -> bool:
        """The catalog is behind the manifest, was deleted, or is ahead of it because of a kill between the two."""
        if not self.batches:
            return False
        catalog = self.folder / CATALOG_FILE
        if self._catalog_lags or not catalog.exists():
            return True
        return catalog.stat().st_mtime_ns > (self.folder / MANIFEST_FILE).stat().st_mtime_ns

    def files(self, batches: Iterable[str] | None = None) -> dict[str, list[str]]:
        """Each table's files in these `batches` (default: all), relative to the warehouse."""
        tables: dict[str, list[str]] = {}
        for batch in batches or self.batches:
            for table in self.batches[batch]:
                tables.setdefault(table, []).append(table_file(Path(), table, batch).as_posix())
        return tables

    def slices(self, episodes: int) -> Iterator[list[str]]:
        """The batches, in groups that each hold about this many episodes."""
        sizes = self._batch_sizes()
        group: list[str] = []
        for name in self.batches:
            group.append(name)
            if sum(sizes[batch] for batch in group) >= episodes:
                yield group
                group = []
        if group:
            yield group

    def commit(self, batch: Batch) -> None:
        """Add a batch whose files are already written, in place of any earlier rows of its episodes."""
        outdated = {self.records[r.episode_id].batch for r in batch.records if r.episode_id in self.records}
        before = self.live_files()
        self.records |= {record.episode_id: record for record in batch.records}
        self.batches[batch.name] = list(batch.tables)
        for name in outdated:
            self._rewrite([name])
        small = self._small_batches()
        if len(small) > 1:
            self._rewrite(small)
        retired = before - self.live_files()
        # The catalog is slow to write. It may lag for a few seconds, as long as every file that it names is there.
        if retired or time.monotonic() - self._published_at > _CATALOG_LAG_SECONDS:
            self.publish()
        else:
            self._catalog_lags = True
            self.save()
        for file in retired:
            (self.folder / file).unlink(missing_ok=True)

    def publish(self) -> None:
        from coworld_warehouse.storage.views import write_catalog

        write_catalog(self.folder / CATALOG_FILE, self.files())
        self._catalog_lags = False
        self._published_at = time.monotonic()
        self.save()

    def save(self) -> None:
        manifest = Manifest(self.requested, self.batches, self._catalog_lags, list(self.records.values()))
        MANIFEST.save(self.folder / MANIFEST_FILE, manifest, durable=True)

    def forget_lost(self) -> None:
        """Drop each batch that has lost a file, and each episode without its batch, so that they are built again."""
        for name, tables in list(self.batches.items()):
            if not all(table_file(self.folder, table, name).exists() for table in tables):
                del self.batches[name]
        self.records = {id_: record for id_, record in self.records.items() if record.batch in self.batches}

    def strays(self) -> list[Path]:
        """Files that no batch owns: merged away, or left by a killed build."""
        files = self.folder.glob("tables/*/*")
        return [file for file in files if file.parent.name not in self.batches.get(file.stem, ())]

    def live_files(self) -> set[str]:
        return {file for files in self.files().values() for file in files}

    def _batch_sizes(self) -> Counter[str]:
        return Counter(record.batch for record in self.records.values())

    def _small_batches(self) -> list[str]:
        """Those to merge. As in a binary counter, each episode is rewritten a handful of times, and few stay small."""
        sizes = self._batch_sizes()
        small: list[str] = []
        total = 0
        for name in sorted(self.batches, key=sizes.__getitem__):
            if small and (sizes[name] > min(total, FULL_BATCH // 4) or total + sizes[name] > FULL_BATCH):
                break
            small.append(name)
            total += sizes[name]
        return small

    def _rewrite(self, names: Collection[str]) -> None:
        """Replace these batches with one that holds the episodes still assigned to them."""
        from coworld_warehouse.storage.parquet import merge

        merged = new_batch_name()
        sources: dict[str, dict[Path, list[str]]] = {}
        for name in names:
            tables = self.batches.pop(name)
            kept = [id_ for id_, record in self.records.items() if record.batch == name]
            self.records |= {id_: replace(self.records[id_], batch=merged) for id_ in kept}
            for table in tables if kept else ():
                sources.setdefault(table, {})[table_file(self.folder, table, name)] = kept
        for table, files in sources.items():
            merge(files, table_file(self.folder, table, merged))
        if sources:
            self.batches[merged] = sorted(sources)
