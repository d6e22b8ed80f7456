"""The `dataset` stage: one Parquet file of labelled rows, which also says what it counted."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coworld_refit.config import TRACED, Config
from coworld_refit.corpus import warehouse_of
from coworld_refit.features.suspicion import CONSTANTS, TRACED_PREFIX, suspicion_rows
from coworld_refit.features.user_sql import sql_rows
from coworld_shared.accounting import Accounting
from coworld_shared.concerns import texts
from coworld_shared.episodes.model import Episode, EpisodeSet, one_game
from coworld_shared.errors import InputError
from coworld_shared.estimator import Counts, Floats
from coworld_shared.files import replacing
from coworld_shared.records import Format
from coworld_shared.replays import find_replay
from coworld_shared.words import count, listing
from coworld_warehouse.building.diagnosis import diagnose
from coworld_warehouse.query import Warehouse
from coworld_warehouse.storage.manifest import MANIFEST_FILE
from coworld_warehouse.storage.store import Store

REPLAY_PREFIX = "_replay."
"""When the player's trace is the source, the replay's values are kept under this."""

_FILE = "dataset.parquet"
_KEYS = ("episode_id", "decision", "label")


@dataclass(frozen=True)
class Constant:
    player: Any
    """The value that the player assumes."""
    games: dict[str, int]
    """How many games have each value, as JSON."""


@dataclass(frozen=True)
class DatasetRecord:
    """Kept in the Parquet file's metadata."""

    key: str
    sources: str | None
    rehearsal: bool
    digest: str
    feature_set: str
    episodes: Accounting
    games: int
    oldest: str | None
    newest: str | None
    constants: dict[str, Constant]
    cautions: list[str]


_FORMAT = Format("dataset", DatasetRecord)


@dataclass(frozen=True)
class Dataset:
    """Rows are in the order played. Every column is a feature, except the `_KEYS` and those that start with `_`."""

    rows: pa.Table
    about: DatasetRecord

    @classmethod
    def load(cls, config: Config) -> Self:
        path, again = config.results / _FILE, "Run `refit dataset`, or `refit run` for every stage."
        try:
            rows = pq.read_table(path)
            about = _FORMAT.decode(json.loads(rows.schema.metadata[b"coworld-skills"]), path)
        except (OSError, pa.ArrowException, LookupError, TypeError) as error:
            raise InputError(f"There is no readable dataset at {path}. {again}") from error
        if about.key != config.dataset_key:
            raise InputError(f"The dataset at {path} was made with other settings. {again}")
        if config.sources_key not in (None, about.sources):
            raise InputError(f"The dataset at {path} was made from other games. {again}")
        return cls(rows, about)

    def save(self, config: Config) -> Path:
        with replacing(config.results / _FILE) as scratch:
            stamped = self.rows.replace_schema_metadata({"coworld-skills": json.dumps(_FORMAT.encode(self.about))})
            pq.write_table(stamped, scratch, compression="zstd")
        return config.results / _FILE

    @property
    def accounting(self) -> Accounting:
        return self.about.episodes

    @cached_property
    def features(self) -> dict[str, Floats]:
        return {name: self.column(name) for name in _feature_names(self.rows)}

    @cached_property
    def labels(self) -> Floats:
        return self.column("label")

    @cached_property
    def game(self) -> Counts:
        """Each row's game, numbered from the oldest. Copies of one game have one number."""
        return np.asarray(self.rows["_game"].to_numpy(), np.int64)

    @property
    def games(self) -> int:
        return self.about.games

    @cached_property
    def decision(self) -> Counts | None:
        """A number shared by the rows that are the options of one choice."""
        if "decision" not in self.rows.column_names:
            return None
        both = pc.binary_join_element_wise(self.rows["episode_id"], self.rows["decision"], "/")
        return np.asarray(both.combine_chunks().dictionary_encode().indices, np.int64)

    def column(self, name: str) -> Floats:
        """NaN where it is null."""
        return np.asarray(self.rows[name].to_numpy(), float)


def make_dataset(episodes: EpisodeSet, config: Config) -> Dataset:
    episodes.require_usable()
    one_game(episodes)
    folder, lost = warehouse_of(config), Counter[str]()
    if not (folder / MANIFEST_FILE).exists():
        raise InputError("No episode has been expanded yet. Run `refit expand`, or `refit run` for every stage.")
    with Warehouse(folder) as warehouse:
        store = warehouse.store
        cadences = dict(warehouse.rows("SELECT episode_id, cadence FROM episodes"))
        sql = "SELECT episode_id, value->>'config' FROM stored.events WHERE key = 'episode_metadata'"
        traced_configs = dict(warehouse.rows(sql))
    reasons = {episode.id: _why_not(episode, store, cadences, config) for episode in episodes.episodes}
    rows = _source_rows(store, config, lost)
    with_rows = set(rows["episode_id"].unique().to_pylist())
    if isinstance(config.features, Path) and (strangers := with_rows - store.records.keys()):
        raise InputError(f"{config.features}: `episode_id` must be an episode's id, not {min(strangers)!r}.")
    for id_ in (id_ for id_, reason in reasons.items() if reason is None and id_ not in with_rows):
        reasons[id_] = "no_rows" if store.records[id_].has_events else "no_events"
    kept = [episode for episode in episodes.episodes if reasons[episode.id] is None]
    accounting = Accounting.of(reasons.values(), episodes.requested)
    built = [episode for episode in episodes.episodes if episode.id in store.records]
    cautions = diagnose(built, [store.records[episode.id] for episode in built])
    if not kept:
        raise InputError(" ".join([f"The dataset is empty: {accounting}.", *(cautions or ["Check `features`."])]))
    rows, games = _in_order(rows, kept)
    if config.shuffle_labels:
        shuffled = rows["label"].take(np.random.default_rng(0).permutation(len(rows)))
        rows = rows.set_column(rows.column_names.index("label"), "label", shuffled)
    cautions += texts(EpisodeSet(tuple(kept), episodes.paths).concerns()) + _dead_features(rows)
    cautions += [f"{count(number, 'traced snapshot')} {why} could not be used." for why, number in lost.items()]
    if games < len(kept):
        cautions.append(
            f"{count(len(kept) - games, 'episode')} are copies of others. Copies share a fold, and count as one game."
        )
    dates = [episode.created_at.isoformat() for episode in kept if episode.created_at]
    about = DatasetRecord(
        key=config.dataset_key,
        sources=config.sources_key,
        rehearsal=any(episode.rehearsal for episode in kept),
        digest=_digest(rows),
        feature_set=config.features.stem if isinstance(config.features, Path) else config.features,
        episodes=accounting,
        games=games,
        oldest=dates[0] if dates else None,
        newest=dates[-1] if dates else None,
        constants=_constants(kept, traced_configs, config),
        cautions=cautions,
    )
    return Dataset(rows, about)


def _why_not(episode: Episode, store: Store, cadences: Mapping[str, int | None], config: Config) -> str | None:
    record, cadence = store.records.get(episode.id), cadences.get(episode.id)
    if episode.excluded or record is None or record.status != "ok":
        return episode.excluded or (record.status if record else "not_expanded")
    if config.since and not (episode.created_at and episode.created_at >= config.since):
        return "too_old"
    on_grid = cadence is None or (cadence > 0 and config.sample_unit_ticks % cadence == 0)
    return None if on_grid or isinstance(config.features, Path) else "off_grid"


def _source_rows(store: Store, config: Config, lost: Counter[str]) -> pa.Table:
    if isinstance(config.features, Path):
        rows = sql_rows(store.folder, config.features)
        if not (names := _feature_names(rows)):
            raise InputError(f"{config.features} gives no feature. Add a numeric column beside `label`.")
        if wild := [name for name in names if not np.isfinite(rows[name].to_numpy()).all()]:
            raise InputError(f"{config.features}: {listing(wild)} is infinite or NaN in some rows. Guard its division.")
        return rows
    rows = pa.concat_tables(suspicion_rows(store, config.sample_unit_ticks, lost), promote_options="default")
    if config.features != TRACED:
        return rows
    names = _feature_names(rows)
    if TRACED_PREFIX + names[0] not in rows.column_names or not pc.count(rows[TRACED_PREFIX + names[0]]).as_py():
        why = listing(f"{number:,} {reason}" for reason, number in lost.items()) if lost else "none"
        raise InputError(
            f"No usable `domain.suspicion_snapshot` is in these games' logs (there are {why}). Only your own seats' "
            'logs can be read, so use games that your player traced, or remove `features = "traced"`.'
        )
    renamed = {name: REPLAY_PREFIX + name for name in names} | {TRACED_PREFIX + name: name for name in names}
    return rows.filter(pc.is_valid(rows[TRACED_PREFIX + names[0]])).rename_columns(renamed)


def _feature_names(rows: pa.Table) -> list[str]:
    return [name for name in rows.column_names if name not in _KEYS and not name.startswith("_")]


def _in_order(rows: pa.Table, kept: Sequence[Episode]) -> tuple[pa.Table, int]:
    """The rows of `kept`, with their games and dates, in one order whatever the query's. Also the number of games."""
    numbers: dict[str, int] = {}
    games = pa.array([numbers.setdefault(_content(episode), len(numbers)) for episode in kept])
    played = pa.array([episode.created_at and episode.created_at.timestamp() for episode in kept], pa.float64())
    place = pc.index_in(rows["episode_id"], pa.array([episode.id for episode in kept]))
    rows = rows.drop_columns([name for name in ("_game", "_played") if name in rows.column_names])
    rows = rows.append_column("_game", games.take(place)).append_column("_played", played.take(place))
    by = ["_game", *(name for name in _KEYS if name in rows.column_names), *_feature_names(rows)]
    return rows.filter(pc.is_valid(place)).sort_by([(name, "ascending") for name in by]), len(numbers)


def _content(episode: Episode) -> str:
    """The same for copies of a game under different ids, which must never sit on both sides of a test."""
    blob = find_replay(episode.files) or next(iter(episode.files), None)
    try:
        return hashlib.sha256(blob.read()).hexdigest() if blob else episode.id
    except InputError:
        return episode.id


def _digest(rows: pa.Table) -> str:
    content = hashlib.sha256()
    for name in ("_game", "_played", "label", *_feature_names(rows)):
        content.update(name.encode() + np.asarray(rows[name].to_numpy(), float).tobytes())
    return content.hexdigest()[:16]


def _dead_features(rows: pa.Table) -> list[str]:
    ranges = {name: pc.min_max(rows[name]).as_py() for name in _feature_names(rows)}
    fixed = [f"{name} is always {span['min']:g}" for name, span in ranges.items() if span["min"] == span["max"]]
    why = "Either it never happens in these games or its counter is broken, and it can get no weight."
    return [f"{listing(fixed, 30)}. {why}"] if fixed else []


def _constants(kept: Sequence[Episode], traced: Mapping[str, str | None], config: Config) -> dict[str, Constant]:
    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name).lower()

    assumed = {plain(name): (name, value) for name, value in CONSTANTS.items() if isinstance(config.features, str)}
    assumed |= {plain(name): (name, value) for name, value in config.constants.items() if name != "sample_unit_ticks"}
    seen = {key: Counter[str]() for key in assumed}
    for episode in kept:
        stated = dict(episode.config or {}) | json.loads(traced.get(episode.id) or "{}")
        values = {plain(name): value for name, value in stated.items()}
        for key, tally in seen.items():
            tally[json.dumps(values.get(key))] += 1
    return {name: Constant(value, dict(seen[key])) for key, (name, value) in assumed.items()}
