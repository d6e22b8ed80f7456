"""The warehouse on disk: immutable Parquet batches, and a manifest that says which of them count.

Replacing the manifest is the only commit. So a reader sees an episode whole or not at all, and a kill loses only the
batch in hand. Small batches are merged as they come, which keeps the number of files from growing with each episode.
"""

import time
import uuid
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from coworld_shared.accounting import Accounting
from coworld_shared.command import shown
from coworld_shared.episodes.records import LEDGER_FILE
from coworld_shared.errors import InputError
from coworld_shared.files import Format, data_dir, name_after
from coworld_shared.words import listing

MANIFEST_FILE, CATALOG_FILE = "manifest.json", "warehouse.duckdb"
_FORMAT = Format("warehouse", 1, compact=True)
_CATALOG_LAG_SECONDS = 10
FULL_BATCH = 128
"""Episodes. Merging stops here, so that replacing one episode never rewrites much."""


@dataclass(frozen=True)
class Record:
    """One episode's line in the manifest. `status` is `ok`, or the reason that it is excluded."""

    episode_id: str
    status: str
    event_count: int
    trace_warning: bool
    message: str | None
    key: str
    """A digest of the episode's content."""
    stamp: str
    """The same from file sizes and times, which is cheap enough to check on every build."""
    recipe: str | None
    """The cadence and expanders that it was built with; None if no setting could change its rows."""
    batch: str

    @property
    def has_snapshots(self) -> bool:
        return bool(self.event_count) and not (self.recipe or "").startswith("every-0")


@dataclass(frozen=True)
class Batch:
    name: str
    tables: tuple[str, ...]
    records: tuple[Record, ...]


def new_batch_name() -> str:
    return uuid.uuid4().hex[:16]


def table_file(folder: Path, table: str, batch: str) -> Path:
    return folder / "tables" / table / f"{batch}.parquet"


def default_folder(sources: list[Path], *, create: bool = True) -> Path:
    """Where the warehouse of these folders goes with no --out, in whatever order they are given."""
    return data_dir("warehouses", name_after(sorted(set(map(Path.resolve, sources)))), create=create)


def usual_warehouse(sources: list[Path]) -> Path | None:
    """The warehouse that `ab run` made beside these folders, or that `build` made of them when it had no --out."""
    parent = sources[0].resolve().parent
    beside = all(source.resolve().parent == parent for source in sources) and (parent / LEDGER_FILE).exists()
    folders = [parent / "warehouse"] * beside + [default_folder(sources, create=False)]
    return next((folder for folder in folders if (folder / CATALOG_FILE).exists()), None)


class Store:
    """Hold `files.locked(folder)` from `open` to the last `commit`."""

    def __init__(self, folder: Path, saved: Mapping[str, Any]) -> None:
        self.folder = folder
        self.requested: int | None = saved.get("requested")
        self.batches: dict[str, list[str]] = dict(saved.get("batches", {}))
        self._catalog_lags, self._published_at = bool(saved.get("catalog_lags")), time.monotonic()
        self.records = {line["episode_id"]: Record(**line) for line in saved.get("episodes", [])}

    @classmethod
    def open(cls, folder: Path, *, create: bool = False) -> Self:
        if (folder / MANIFEST_FILE).exists():
            return cls(folder, _FORMAT.load(folder / MANIFEST_FILE))
        if not create:
            usual = sorted(data_dir("warehouses", create=False).glob(f"*/{MANIFEST_FILE}"))
            others = f", or use one that is built: {listing(shown(file.parent) for file in usual)}" if usual else "."
            raise InputError(f"{folder} is not a warehouse: it has no {MANIFEST_FILE}. Make one with `build`{others}")
        if (folder / "tables").exists():
            raise InputError(f"{folder} has a tables/ folder that is not a warehouse's. Choose another --out.")
        store = cls(folder, {})
        store.save()
        return store

    @property
    def accounting(self) -> Accounting:
        return Accounting.of((None if r.status == "ok" else r.status for r in self.records.values()), self.requested)

    @property
    def is_unpublished(self) -> bool:
        """The catalog is behind the manifest, was deleted, or is ahead of it because of a kill between the two."""
        catalog, manifest = self.folder / CATALOG_FILE, self.folder / MANIFEST_FILE
        return bool(self.batches) and (
            self._catalog_lags or not catalog.exists() or catalog.stat().st_mtime_ns > manifest.stat().st_mtime_ns
        )

    def files(self) -> dict[str, list[str]]:
        """Each table's live files, relative to the warehouse."""
        tables: dict[str, list[str]] = {}
        for batch, names in self.batches.items():
            for table in names:
                tables.setdefault(table, []).append(table_file(Path(), table, batch).as_posix())
        return tables

    def parts(self, episodes: int) -> Iterator["Store"]:
        """Read-only slices, each of whole batches that hold about this many episodes between them."""
        sizes, part = Counter(record.batch for record in self.records.values()), {}
        for left, (name, tables) in zip(reversed(range(len(self.batches))), self.batches.items(), strict=True):
            part[name] = tables
            if not left or sum(sizes[batch] for batch in part) >= episodes:
                yield Store(self.folder, {"batches": part})
                part = {}

    def commit(self, batch: Batch) -> None:
        """Add a batch whose files are already written, in place of any earlier rows of its episodes."""
        outdated = {self.records[r.episode_id].batch for r in batch.records if r.episode_id in self.records}
        before = self.files()
        self.records |= {record.episode_id: record for record in batch.records}
        self.batches[batch.name] = list(batch.tables)
        for name in outdated:
            self._rewrite([name])
        sizes = Counter(record.batch for record in self.records.values())
        # As in a binary counter: each episode is rewritten a handful of times, and few small batches remain.
        merging: list[str] = []
        total = 0
        for name in sorted(self.batches, key=sizes.__getitem__):
            if merging and (sizes[name] > min(total, FULL_BATCH // 4) or total + sizes[name] > FULL_BATCH):
                break
            merging, total = [*merging, name], total + sizes[name]
        if len(merging) > 1:
            self._rewrite(merging)
        live = {file for files in self.files().values() for file in files}
        retired = {file for files in before.values() for file in files} - live
        # The catalog is slow to write. It may lag for a few seconds, as long as every file that it names is there.
        if retired or time.monotonic() - self._published_at > _CATALOG_LAG_SECONDS:
            self.publish()
        else:
            self._catalog_lags = True
            self.save()
        for file in retired:
            (self.folder / file).unlink(missing_ok=True)

    def publish(self) -> None:
        from coworld_warehouse.views import write_catalog

        write_catalog(self)
        self._catalog_lags, self._published_at = False, time.monotonic()
        self.save()

    def save(self) -> None:
        records = [vars(record) for record in self.records.values()]
        content = {
            "requested": self.requested,
            "batches": self.batches,
            "catalog_lags": self._catalog_lags,
            "episodes": records,
        }
        _FORMAT.save(self.folder / MANIFEST_FILE, content, durable=True)

    def forget_lost(self) -> None:
        """Drop each batch that has lost a file, so that its episodes are built again."""
        for name, tables in list(self.batches.items()):
            if not all(table_file(self.folder, table, name).exists() for table in tables):
                del self.batches[name]
                self.records = {id_: record for id_, record in self.records.items() if record.batch != name}

    def strays(self) -> Iterator[Path]:
        """Files that no batch owns: merged away, or left by a killed build."""
        files = list(self.folder.glob("tables/*/*"))
        return (file for file in files if file.parent.name not in self.batches.get(file.stem, ()))

    def _rewrite(self, names: Collection[str]) -> None:
        """Replace these batches with one that holds the episodes still assigned to them."""
        from coworld_warehouse.parquet import merge

        kept = {name: [r.episode_id for r in self.records.values() if r.batch == name] for name in names}
        sources = {name: self.batches.pop(name) for name in names}
        merged = new_batch_name()
        tables = sorted({table for name in names if kept[name] for table in sources[name]})
        for table in tables:
            parts = {table_file(self.folder, table, n): kept[n] for n in names if table in sources[n] and kept[n]}
            merge(parts, table_file(self.folder, table, merged))
        if tables:
            self.batches[merged] = tables
        for episode_id in (id_ for ids in kept.values() for id_ in ids):
            self.records[episode_id] = replace(self.records[episode_id], batch=merged)
