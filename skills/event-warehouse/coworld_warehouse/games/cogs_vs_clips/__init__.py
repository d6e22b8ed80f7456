"""Cogs vs Clips. A MettaGrid replay records every change. A Polyworld tape holds inputs only, and has no expander."""

import json

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode
from coworld_shared.replays import replay_kind
from coworld_shared.replays.mettagrid import Replay
from coworld_warehouse.decoding import decoder
from coworld_warehouse.decoding.decoder import Decoded
from coworld_warehouse.decoding.rows import Fields, read_rows
from coworld_warehouse.games.cogs_vs_clips import mettagrid, program_rows
from coworld_warehouse.games.cogs_vs_clips.own_lines import own_tables
from coworld_warehouse.games.cogs_vs_clips.polyworld import game_length


class Decoder(decoder.Decoder):
    without_events = (
        "A Polyworld replay holds inputs only, and the game ships no expander. The score gives junction_ticks, and "
        "lines that your policy prints can give its own deaths, stillness and alignments: see references/polyworld.md "
        "in the event-warehouse skill. A game on MettaGrid needs only its replay."
    )

    def from_replay(self, replay: Blob) -> Decoded | None:
        if replay_kind(replay.head()) == "polyworld":
            return None
        recorded = Replay(json.loads(replay.read()))
        if not recorded.agents:
            raise ValueError("the replay has no agents")
        return Decoded(mettagrid.history(recorded).tables(), ticks=recorded.ticks, cadence=1, scores=recorded.scores)

    def without_trace(self, episode: Episode, replay: Blob | None) -> Decoded | None:
        ticks = game_length(episode)
        return Decoded(own_tables(episode, ticks), ticks=ticks) if ticks else None

    def from_trace(self, data: bytes, episode: Episode, replay: Blob | None, *, snapshots: bool) -> Decoded:
        rows = read_rows(data, Fields.of(episode))
        others = {"events": rows[~rows.has(*program_rows.KEYS)].columns()}
        if not rows.has("cog", "junction").any():  # events of the user's own design
            known = self.without_trace(episode, replay) or Decoded({}, ticks=int(rows.ts.max(initial=0)))
            return Decoded({**known.tables, "events": rows.columns()}, ticks=known.ticks)
        ticks = program_rows.length_of(rows, episode)
        tables = program_rows.history(rows, episode, ticks).tables()
        return Decoded(tables | others, ticks=ticks, cadence=1)
