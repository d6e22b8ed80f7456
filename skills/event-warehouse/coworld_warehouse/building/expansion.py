"""Getting one episode's events, from whichever source has them."""

import json
from dataclasses import dataclass, replace

import numpy as np

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode
from coworld_shared.replays import find_replay
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.decoding.decoder import Decoded, Decoder, decoder_for
from coworld_warehouse.decoding.errors import BREAKS, HASH_FAILURES, TraceError, as_trace_errors
from coworld_warehouse.decoding.expander import Expander, described_arguments
from coworld_warehouse.decoding.rows import Fields, read_rows
from coworld_warehouse.decoding.trace import find_trace
from coworld_warehouse.decoding.trace_cache import KeptTraces
from coworld_warehouse.storage.schema import EVERY_GAME


@dataclass(frozen=True)
class Expansion:
    decoded: Decoded | None = None
    """None for an episode that has results only."""
    expander: Expander | None = None
    self_contained: bool = False
    """The replay itself held the events, so no setting can change them."""
    passed_over: TraceError | None = None
    """How the expander failed, if the episode had events of its own instead."""


class Expanders:
    """Tries each expander in turn, starting with the one that last worked: games come in runs of one version."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._last_to_work: Expander | None = None

    def expand(self, episode: Episode) -> Expansion:
        with as_trace_errors():
            return self._expand(episode)

    def _expand(self, episode: Episode) -> Expansion:
        decoder = decoder_for(episode.game.name)
        replay = find_replay(episode.files)
        decoded = decoder.from_replay(replay) if replay else None
        if decoded:
            scores = [seat.score for seat in episode.seats]
            if decoded.scores and not np.allclose(np.array(scores, float), decoded.scores, rtol=1e-3, atol=1e-2):
                raise TraceError("results_mismatch", f"scores are {decoded.scores} in the replay, {scores} in results")
            return Expansion(decoded, self_contained=True)
        broken = self._broken_off(replay) if replay else None
        if broken:
            return Expansion(decoder.from_partial_trace(broken, episode, replay))
        expanders = self._settings.expanders_for(episode.game)
        if not (replay and expanders):
            return self._from_its_files(episode, replay)
        if all(expander.game for expander in expanders) and self._trace_beside(episode, replay):
            return self._from_its_files(episode, replay)
        try:
            return self._from_an_expander(episode, decoder, replay, expanders)
        except TraceError as error:
            own = self._from_its_files(episode, replay) if episode.game.name == EVERY_GAME else Expansion()
            if own.decoded is None:
                raise
            return replace(own, passed_over=error)

    def _broken_off(self, replay: Blob) -> bytes | None:
        """What an earlier build kept of a trace that it could not use, if a part of one will do."""
        if not (self._settings.partial and self._settings.cache):
            return None
        kept = KeptTraces.broken_off(self._settings.cache, replay)
        finest = min(filter(None, kept.cadences()), default=0)
        return kept.read(finest)

    def _read(self, trace: bytes, episode: Episode, replay: Blob | None, cadence: int) -> Decoded:
        decoder = decoder_for(episode.game.name)
        if self._settings.partial:
            return decoder.from_partial_trace(trace, episode, replay)
        try:
            return decoder.from_trace(trace, episode, replay, snapshots=cadence > 0)
        except TraceError as error:
            if replay and self._settings.cache and error.reason in BREAKS:
                KeptTraces.broken_off(self._settings.cache, replay).keep(cadence, trace)
            raise

    def _trace_beside(self, episode: Episode, replay: Blob | None) -> Blob | None:
        return find_trace((blob for blob in episode.files if blob != replay), self._settings.cadence)

    def _from_its_files(self, episode: Episode, replay: Blob | None) -> Expansion:
        trace = self._trace_beside(episode, replay)
        if trace is None:
            return Expansion(_listed_in(replay, episode) if replay else None)
        return Expansion(self._read(trace.read(), episode, replay, self._settings.cadence))

    def _from_an_expander(self, episode: Episode, decoder: Decoder, replay: Blob, tried: list[Expander]) -> Expansion:
        decoder.check_replay(replay)
        failures = []
        for expander in sorted(tried, key=lambda expander: expander != self._last_to_work):
            try:
                decoded = self._decode(episode, decoder, replay, expander)
            except TraceError as error:
                failures.append(error)
                continue
            self._last_to_work = expander
            return Expansion(decoded, expander)
        # An expander of another version says the least about the episode itself.
        raise min(failures, key=lambda error: error.reason in ("expander_mismatch", "expander_failed"))

    def _decode(self, episode: Episode, decoder: Decoder, replay: Blob, expander: Expander) -> Decoded:
        settings = self._settings
        cadence = settings.expanded_cadence
        arguments = described_arguments(episode.game)
        kept = KeptTraces.of(settings.cache, replay, expander, arguments) if settings.cache else None
        if kept and settings.force:
            kept.forget()
        trace = _kept_trace(kept, decoder, cadence) if kept and not settings.force else None
        if trace:
            return self._read(trace, episode, replay, cadence)
        output = expander.run(replay, cadence, settings.timeout, settings.memory_mb, arguments)
        try:
            decoded = self._read(output.trace, episode, replay, cadence)
        except TraceError as error:
            if error.reason == "unreadable_trace":
                raise TraceError(error.reason, f"{error}. {output.said}") from error
            if kept and error.reason in HASH_FAILURES:  # it cost as much, and would fail the same way again
                kept.keep(cadence, output.trace)
            raise
        if kept:
            kept.keep(cadence, output.trace)
        return decoded


def _kept_trace(kept: KeptTraces, decoder: Decoder, cadence: int) -> bytes | None:
    """Just what the expander would print now, so that no figure depends on what happens to be kept."""
    for held in sorted(kept.cadences(), key=lambda held: (held != cadence, -held)):
        is_enough = held == cadence or (held > 0 and cadence % held == 0) or not cadence
        trace = kept.read(held) if is_enough else None
        if trace and held != cadence:
            trace = decoder.thinned(trace, cadence)
        if trace:
            return trace
    return None


def _listed_in(replay: Blob, episode: Episode) -> Decoded | None:
    """The `events` of a JSON replay."""
    if not replay.head().lstrip().startswith(b"{"):
        return None
    try:
        listed = json.loads(replay.read()).get("events")
    except ValueError:  # a replay in JSON lines, perhaps
        return None
    if not isinstance(listed, list):
        return None
    return Decoded.of_rows(read_rows(listed, Fields.of(episode)))
