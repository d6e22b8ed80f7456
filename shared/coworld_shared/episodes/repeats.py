"""A fixed seed and deterministic players give one game again and again. It is evidence once."""

import hashlib
import json
import re
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import digest
from coworld_shared.replays import find_replay, mettagrid, replay_kind
from coworld_shared.replays.tape import read_tape
from coworld_shared.secrets import SHORTEST_SECRET, without_tokens
from coworld_shared.text import parse_saved_json

REPEATED = "repeated"

_TOKENS = re.compile(rb'"tokens?"\s*:\s*("[^"]*"|\[[^]]*\])')
"""The value of a JSON key `token` or `tokens`, in a replay that is JSON, JSON lines, or has a header of JSON."""
_MOST_SEATS = 1000


def without_repeats(episodes: EpisodeSet) -> EpisodeSet:
    """With all but the first of each excluded. Files are read only of games with the same seats and results."""
    alike = defaultdict(list)
    for episode in episodes.usable:
        sheet = tuple((seat.policy, seat.score, seat.role, *seat.stats.values()) for seat in episode.seats)
        alike[sheet].append(episode)
    repeats = set()
    for group in (group for group in alike.values() if len(group) > 1):
        seen = set()
        for episode in group:
            identity = _identity(episode)
            if identity and identity in seen:
                repeats.add(episode.id)
            seen.add(identity)
    judged = (episode.excluding(REPEATED) if episode.id in repeats else episode for episode in episodes.episodes)
    return replace(episodes, episodes=tuple(judged))


def _identity(episode: Episode) -> str | None:
    """None where nothing can tell. Files that have not changed are read once."""
    if episode.local_seed is not None:
        return episode.fingerprint
    files = (*episode.files, *filter(None, [episode.results]))
    try:
        modified = tuple(blob.path.stat().st_mtime_ns for blob in files)
        return _of_its_files(episode.files, episode.results, modified)
    except (InputError, OSError, *MALFORMED):
        return None


@lru_cache(20_000)
def _of_its_files(files: tuple[Blob, ...], results: Blob | None, modified: tuple[int, ...]) -> str | None:
    """From its replay, or else from results that give their true seed."""
    replay = find_replay(files)
    if replay:
        return fingerprint(replay)
    document = parse_saved_json(results.read(), str(results)) if results else {}
    return digest(without_tokens(document)) if document.get("seed") is not None else None


def fingerprint(replay: Blob) -> str | None:
    """Some replays hold the time of day or the seats' tokens, so their bytes differ even then."""
    data = replay.read()
    kind = replay_kind(data[:1024])
    if kind in ("crewrift", "among_them"):
        tape = read_tape(data, str(replay))
        if tape.config.get("seed") is not None:
            return digest([tape.config["seed"], tape.ticks, tape.chat])
    if kind == "mettagrid":
        grid = mettagrid.Replay(json.loads(data))
        return digest([grid.ticks, grid.objects])
    return hashlib.sha256(_without_seat_tokens(data)).hexdigest() if data else None


def _without_seat_tokens(data: bytes) -> bytes:
    """Each is taken out wherever it stands, as in a player's address. A short text is a game's piece, not a secret."""
    values = _TOKENS.findall(data)
    tokens = {token for value in values for token in value.split(b'"')[1::2] if len(token) >= SHORTEST_SECRET}
    if len(tokens) > _MOST_SEATS:
        return data
    for token in sorted(tokens, key=len, reverse=True):
        data = data.replace(token, b"")
    return data
