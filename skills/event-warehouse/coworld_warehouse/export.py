"""A warehouse's events as Parquet, in the two layouts that other tools read."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from coworld_shared.errors import CoworldError, InputError
from coworld_shared.files import locked, replacing, slug, write_json
from coworld_shared.progress import Advance, silent
from coworld_warehouse.query import Warehouse
from coworld_warehouse.storage.schema import quoted

_EPISODES_AT_ONCE = 8
_MARKER = ".made-by-export"


def export_episodes(
    warehouse: Warehouse, out: Path, keys: Sequence[str] = (), advance: Advance = silent, *, player_type: str = "int16"
) -> tuple[int, int]:
    """`<episode id>.parquet` with `ts`, `player`, `key` and `value`. Returns the counts of episodes and of events."""
    schema = pa.schema(
        {"ts": pa.int64(), "player": pa.type_for_alias(player_type), "key": pa.string(), "value": pa.string()}
    )
    episodes = rows = 0
    with locked(_outside(warehouse, out)):
        for ids, events in _chunks(warehouse, keys, advance):
            for episode_id in ids:
                own = events.filter(pc.field("episode_id") == episode_id).select(["ts", "slot", "key", "value"])
                with replacing(out / f"{slug(episode_id)}.parquet") as scratch:
                    pq.write_table(own.rename_columns(schema.names).cast(schema), scratch)
            episodes += len(ids)
            rows += len(events)
    return episodes, rows


def export_by_key(
    warehouse: Warehouse, out: Path, keys: Sequence[str] = (), advance: Advance = silent
) -> tuple[int, int]:
    """`events/key=<key>/*.parquet`, `episode_players.parquet` and `manifest.json`, as older scripts read them."""
    counts: dict[str, int] = {}
    with locked(_outside(warehouse, out)):
        if not (out / _MARKER).exists() and ((out / "events").exists() or (out / "manifest.json").exists()):
            raise InputError(f"{out} has events/ or manifest.json that `export` did not write. Choose another --out.")
        (out / _MARKER).touch()
        (out / "manifest.json").unlink(missing_ok=True)  # written last, so it marks an export as whole
        shutil.rmtree(out / "events", ignore_errors=True)
        for number, (ids, events) in enumerate(_chunks(warehouse, keys, advance)):
            for key in pc.unique(events["key"]).to_pylist():
                with replacing(out / "events" / f"key={quote(key, safe='')}" / f"part-{number:05}.parquet") as scratch:
                    pq.write_table(events.filter(pc.field("key") == key), scratch, compression="zstd")
            tallies = {row["values"]: row["counts"] for row in pc.value_counts(events["episode_id"]).to_pylist()}
            counts |= dict.fromkeys(ids, 0) | tallies
        with replacing(out / "episode_players.parquet") as scratch:
            warehouse.using("FROM episode_players", lambda relation: relation.to_parquet(str(scratch)))
        lines = [
            {
                "episode_id": record.episode_id,
                "status": record.status,
                "event_count": counts.get(record.episode_id, 0),
                "trace_warning": record.trace_warning,
                "message": record.message,
            }
            for record in warehouse.store.records.values()
        ]
        write_json(out / "manifest.json", {"episodes": lines})
    return len(counts), sum(counts.values())


def _outside(warehouse: Warehouse, out: Path) -> Path:
    folder = warehouse.store.folder.resolve()
    if out.resolve() == folder or out.resolve().is_relative_to(folder / "tables"):
        raise InputError(f"{out} is the warehouse itself. Choose another --out.")
    return out


def _chunks(warehouse: Warehouse, keys: Sequence[str], advance: Advance) -> Iterator[tuple[list[str], pa.Table]]:
    ids = [record.episode_id for record in warehouse.store.records.values() if record.has_events]
    only = f"AND key IN ({', '.join(map(quoted, keys))})" if keys else ""
    total = 0
    for start in range(0, len(ids), _EPISODES_AT_ONCE):
        chunk = ids[start : start + _EPISODES_AT_ONCE]
        sql = f"FROM events WHERE episode_id IN ({', '.join(map(quoted, chunk))}) {only} "
        sql += "ORDER BY episode_id, ts, key, slot, value"
        events = warehouse.using(sql, lambda relation: relation.to_arrow_table())
        yield chunk, events
        total += len(events)
        advance(start + len(chunk), len(ids))
    if not total:
        raise CoworldError("There are no such events to export. Check --key, and `episodes.has_events`.")
