"""A fixed seed and deterministic players give one game again and again. It is evidence once."""

import hashlib
import json
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import digest
from coworld_shared.replays import find_replay, mettagrid, replay_kind
from coworld_shared.replays.tape import read_tape

REPEATED = "repeated"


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
    """From its replay, or else from results that give their true seed. None where nothing can tell."""
    replay = find_replay(episode.files)
    try:
        if replay:
            return _of_a_replay(replay, replay.path.stat().st_mtime_ns)
        results = episode.read_results()
        return digest(results) if results.get("seed") is not None else None
    except (InputError, *MALFORMED):
        return None


@lru_cache(20_000)
def _of_a_replay(replay: Blob, modified: int) -> str | None:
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
    return hashlib.sha256(data).hexdigest() if data else None
