"""Telling replays apart by their bytes, and reading what they hold without simulating anything."""

import contextlib
import json
import re
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from coworld_shared.blobs import Blob
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.replays.mettagrid import Replay

_SIGNATURES = {
    "crewrift": re.compile(rb"CREWRIFT"),
    "among_them": re.compile(rb"BITWORLD"),
    "polyworld": re.compile(rb"POLYWORLDREPLAY"),
    "mettagrid": re.compile(rb'\s*\{.*"(action_names|grid_objects|item_names|map_size)"\s*:', re.DOTALL),
    "paintarena": re.compile(
        rb'\s*\{(?=.*"config"\s*:)(?=.*"width"\s*:).*"(tick_rate|player_names|frames)"\s*:', re.DOTALL
    ),
}


def replay_kind(head: bytes) -> str | None:
    """Which engine wrote the replay that starts with these (decompressed) bytes."""
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(head)), None)


def is_replay(head: bytes) -> bool:
    return replay_kind(head) is not None


def find_replay(files: Iterable[Blob]) -> Blob | None:
    """The replay among an episode's files. An unknown game's has no signature, so there the name has to do."""
    ranked = sorted(files, key=lambda blob: "replay" not in blob.name.lower())
    known = next((blob for blob in ranked if is_replay(blob.head())), None)
    return known or next((blob for blob in ranked if "replay" in blob.name.lower()), None)


@dataclass(frozen=True)
class ReplaySummary:
    """What an episode's replay says of its own game, scores and players. Most replays hold inputs only."""

    game: str | None = None
    scores: list[float] | None = None
    policies: Sequence[str | None] = ()


def named_game(files: Iterable[Blob]) -> str | None:
    """For an episode with no row. Among Them writes Crewrift's results, and all Polyworld games write alike."""
    replay = find_replay(files)
    kind = replay_kind(replay.head()) if replay else None
    if replay and kind == "polyworld":
        return summarise_replay([replay]).game
    return kind if kind == "among_them" else None


def summarise_replay(files: Iterable[Blob]) -> ReplaySummary:
    replay = find_replay(files)
    kind = replay_kind(replay.head()) if replay else None
    try:
        if replay and kind == "mettagrid":
            grid = Replay(json.loads(replay.read()))
            return ReplaySummary("cogs_vs_clips" if grid.ownership else kind, grid.scores, grid.policies)
        if replay and kind == "paintarena":
            return ReplaySummary(kind, json.loads(replay.read())["results"]["scores"])
        if replay and kind == "polyworld":
            return ReplaySummary(polyworld_header(replay.head(), str(replay))[2])
    except (InputError, *MALFORMED):
        return ReplaySummary()
    return ReplaySummary(kind)


def polyworld_header(data: bytes, source: str) -> tuple[int, int, str]:
    """The file version, the game version and the game's name. The body is inputs in the build's own layout."""
    with contextlib.suppress(struct.error, UnicodeDecodeError):
        file_version, game_version, length = struct.unpack_from("<HHH", data, 15)
        if 1 <= length <= 64:
            return file_version, game_version, struct.unpack_from(f"{length}s", data, 21)[0].decode("ascii")
    raise InputError(f"{source} has a Polyworld header that is cut short or damaged. Download it again.")
