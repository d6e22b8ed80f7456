"""Getting one episode's events, from whichever source has them."""

import json
from dataclasses import dataclass

import numpy as np

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.replays import find_replay
from coworld_warehouse.decoder import Decoded, decoder_for
from coworld_warehouse.errors import TraceError
from coworld_warehouse.expander import Expander
from coworld_warehouse.rows import read_rows
from coworld_warehouse.settings import Settings
from coworld_warehouse.trace import find_trace


@dataclass(frozen=True)
class Expansion:
    decoded: Decoded | None = None
    """None for an episode that has results only."""
    expander: Expander | None = None
    self_contained: bool = False
    """The replay itself held the events, so no setting can change them."""


class Expanders:
    """Tries each expander in turn, starting with the one that last worked: games come in runs of one version."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._order = list(settings.expanders)

    def expand(self, episode: Episode) -> Expansion:
        try:
            return self._expand(episode)
        except InputError as error:
            raise TraceError("unreadable_file", str(error)) from error
        except MALFORMED as error:
            raise TraceError("unreadable_trace", f"its events are malformed ({error!r})") from error

    def _expand(self, episode: Episode) -> Expansion:
        settings = self._settings
        decoder = decoder_for(episode.game.name)
        replay = find_replay(episode.files)
        snapshots = settings.cadence > 0
        decoded = decoder.from_replay(replay) if replay else None
        if decoded:
            scores = [seat.score for seat in episode.seats]
            if decoded.scores and not np.allclose(np.array(scores, float), decoded.scores, rtol=1e-3, atol=1e-2):
                raise TraceError("results_mismatch", f"scores are {decoded.scores} in the replay, {scores} in results")
            return Expansion(decoded, self_contained=True)
        if not (replay and self._order):
            trace = find_trace((blob for blob in episode.files if blob != replay), settings.cadence)
            if trace is None:
                return Expansion(_listed_in(replay) if replay else None)
            return Expansion(decoder.from_trace(trace.read(), episode, replay, snapshots=snapshots))
        decoder.check_replay(replay)
        failures = []
        for expander in list(self._order):
            try:
                data = expander.run(replay, settings.cadence, settings.timeout, settings.memory_mb)
                decoded = decoder.from_trace(data, episode, replay, snapshots=snapshots)
            except TraceError as error:
                failures.append(error)
                continue
            self._order.sort(key=lambda other: other != expander)
            return Expansion(decoded, expander)
        # An expander of another version says the least about the episode itself.
        raise min(failures, key=lambda error: error.reason in ("expander_mismatch", "expander_failed"))


def _listed_in(replay: Blob) -> Decoded | None:
    """The `events` of a JSON replay. One that lists none that can be read costs the episode nothing."""
    if not replay.head().lstrip().startswith(b"{"):
        return None
    try:
        rows = read_rows(list(json.loads(replay.read())["events"]))
    except (InputError, TraceError, *MALFORMED):
        return None
    return Decoded({"events": rows.columns()}, ticks=int(rows.ts.max(initial=0)))
