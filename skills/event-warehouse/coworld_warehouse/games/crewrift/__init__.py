"""Crewrift: from a trace, and the chat in the replay, to tables. `derive/` then makes the rest in SQL."""

import json
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_shared.replays import replay_kind
from coworld_shared.replays.tape import Said, Tape, read_tape
from coworld_warehouse.decoding import decoder
from coworld_warehouse.decoding.decoder import Columns, Decoded
from coworld_warehouse.decoding.errors import TraceError
from coworld_warehouse.decoding.rows import Rows
from coworld_warehouse.games.crewrift import chat, geometry, replay_alone, thinning
from coworld_warehouse.games.crewrift.integrity import Event, cross_check, last_sound_tick, require_whole
from coworld_warehouse.games.crewrift.lines import States, Words, split_trace

_RARE = (
    "episode_metadata",
    "player_manifest",
    "player_joined",
    "phase",
    "kill",
    "died",
    "trace_warning",
    "trace_complete",
)
_SNAPSHOT_KEYS = ("body_state", "player_visible_interval", "body_visible_interval")


class Decoder(decoder.Decoder):
    scratch: ClassVar = {"idle_stretches": {"slot": "INTEGER", "ticks": "INTEGER"}, "rules": {"task_ticks": "INTEGER"}}

    without_events: ClassVar = (
        "Its replay gives only the chat and the keys pressed. The rest needs the game's expander: pass "
        "--expand-replay PROGRAM, or set `expander` once in user_preferences.md. `doctor` says how to get one."
    )

    def without_trace(self, episode: Episode, replay: Blob | None) -> Decoded | None:
        tape = _tape(replay, keys=True) if replay else None
        return replay_alone.decode(tape) if tape and not tape.damage else None

    def thinned(self, trace: bytes, cadence: int) -> bytes | None:
        return thinning.thinned(trace, cadence) if cadence else trace  # `from_trace` drops snapshots itself

    def check_replay(self, replay: Blob) -> None:
        if (tape := _tape(replay)) is None:
            raise TraceError("unreadable_replay", "this is not a whole Crewrift replay; fetch it again with --force")
        if tape.damage and "cut" in tape.damage:
            raise TraceError("replay_cut", f"{tape.damage}; fetch it again with --force")

    def from_trace(self, data: bytes, episode: Episode, replay: Blob | None, *, snapshots: bool) -> Decoded:
        return self._decode(data, episode, replay, snapshots=snapshots, is_whole=True)

    def from_partial_trace(self, data: bytes, episode: Episode, replay: Blob | None) -> Decoded:
        return self._decode(data, episode, replay, snapshots=True, is_whole=False)

    def _decode(
        self, data: bytes, episode: Episode, replay: Blob | None, *, snapshots: bool, is_whole: bool
    ) -> Decoded:
        rows, states = split_trace(data)
        events, tape = _parsed(rows, *_RARE), _tape(replay) if replay else None
        last_traced = int(max(rows.ts.max(initial=0), states["ts"].max(initial=0)))
        over = require_whole(events, tape) if is_whole else last_sound_tick(events, last_traced)
        # When someone leaves on the end screen, the expander invents events for the others.
        kept = (rows.ts <= over) | rows.has("trace_complete")
        rows = rows[kept if snapshots else kept & ~rows.has(*_SNAPSHOT_KEYS)]
        events = defaultdict(
            list, {k: [e for e in v if e[0] <= over or k == "trace_complete"] for k, v in events.items()}
        )
        order = np.flatnonzero((states["ts"] <= over) & snapshots)
        order = order[np.argsort(states["slot"][order].astype(np.int16), kind="stable")]
        states = {name: column[order] for name, column in states.items()}
        bodies, killers = _bodies(rows, states["ts"])
        rows = _with_true_killers(rows, events["kill"], killers)
        roles = _roles(events, states, len(episode.seats))
        cross_check(episode, rows, events, roles, is_whole=is_whole)
        roles = [seat.role or role for seat, role in zip(episode.seats, roles, strict=True)]
        metadata: dict[str, Any] = next((value for _, _, value in events["episode_metadata"]), {})
        phases = _phases(events["phase"], over)
        tables: dict[str, Any] = {
            "events": rows[~rows.has("chat")].columns(),
            "phases": phases,
            "bodies": bodies,
            "chat": _chat(rows, events, phases, tape),
            "rules": [((metadata.get("config") or {}).get("task_complete_ticks", 72),)],
        }
        if len(order):
            tables |= _from_snapshots(states, bodies, roles)
        cadence = (metadata.get("snapshot_every_ticks") or 1) if len(order) else 0
        return Decoded(tables, ticks=over, cadence=cadence, roles=roles)


def _tape(replay: Blob, *, keys: bool = False) -> Tape | None:
    try:
        data = replay.read()
        return read_tape(data, str(replay), keys=keys) if replay_kind(data[:16]) in ("crewrift", "among_them") else None
    except InputError:
        return None


def _parsed(rows: Rows, *keys: str) -> dict[str, list[Event]]:
    chosen, events = rows[rows.has(*keys)], defaultdict(list)
    values = json.loads(f"[{','.join(chosen.value.to_pylist())}]")
    for key, *event in zip(chosen.key.to_pylist(), chosen.ts.tolist(), chosen.slot.tolist(), values, strict=True):
        events[key].append((event[0], event[1], event[2]))
    return events


def _phases(changes: list[Event], over: int) -> list[tuple[str, int, int, int, int]]:
    """The opening lobby has no row of its own."""
    marks = [(0, "Lobby"), *((ts, value["phase"]) for ts, _, value in changes), (over + 1, "")]
    rows, played, meeting, previous = [], 0, 0, ""
    for (start, phase), (end, _) in pairwise(marks):
        meeting += previous == "Playing" and phase in ("MeetingCall", "Voting")
        rows.append((phase, start, end, played, meeting))
        played, previous = played + (end - start) * (phase == "Playing"), phase
    return rows


def _bodies(rows: Rows, snapshot_ticks: Any) -> tuple[list[tuple[int, int, int, int, int]], dict[int, int]]:
    """The rows of the `bodies` table, and each victim's killer."""
    lying, bodies, killers = np.flatnonzero(rows.has("body_state")), [], {}
    for victim in np.unique(rows.slot[lying]).tolist():
        first, last = lying[rows.slot[lying] == victim][[0, -1]]
        body, later = json.loads(rows.value[first].as_py()), snapshot_ticks[snapshot_ticks > rows.ts[last]]
        bodies.append(
            (int(rows.ts[first]), victim, body["x"], body["y"], int(later.min() if len(later) else rows.ts[last] + 1))
        )
        killers[victim] = body.get("killer_slot", -1)
    return bodies, killers


def _with_true_killers(rows: Rows, kills: list[Event], killers: dict[int, int]) -> Rows:
    """Older expanders mix up two kills on one tick. The body knows who left it."""
    slot = rows.slot.copy()
    true = [(killers.get(kill["victim_slot"], -1), traced) for _, traced, kill in kills]
    slot[rows.has("kill")] = [killer if killer >= 0 else traced for killer, traced in true]
    return replace(rows, slot=slot)


def _roles(events: dict[str, list[Event]], states: States, seats: int) -> list[str | None]:
    """Older expanders call everyone crew in the manifest; their last snapshots have it right."""
    roles = {slot: value.get("role") for _, slot, value in events["player_manifest"]}
    if "imposter" not in roles.values():
        last = dict(zip(states["slot"].tolist(), states["rest"].codes.tolist(), strict=True))
        roles = {slot: json.loads(states["rest"].values[code]).get("role") for slot, code in last.items()}
    return [roles.get(slot) for slot in range(seats)]


def _chat(rows: Rows, events: dict[str, list[Event]], phases: list[Any], tape: Tape | None) -> list[tuple[Any, ...]]:
    votings = [(meeting, start, end) for phase, start, end, _, meeting in phases if phase == "Voting"]
    died_at = {slot: ts for ts, slot, _ in events["died"]} | {kill["victim_slot"]: ts for ts, _, kill in events["kill"]}
    colours = {value["label"].partition("(")[0]: slot for _, slot, value in events["player_joined"]}
    traced = [Said(ts, slot, value["text"]) for ts, slot, value in _parsed(rows, "chat")["chat"]]
    # A replay that lacks some of the trace's lines is damaged, or is not this game's.
    whole = tape and {(s.tick, s.slot) for s in traced} <= {(s.tick, s.slot) for s in tape.chat} and not tape.damage
    said, cooldown = (tape.chat, tape.chat_cooldown) if tape and whole else (traced, 0)
    return [
        (line.tick, line.slot, meeting, line.text, *chat.stance(line, colours), "replay" if whole else "trace")
        for line, meeting in chat.heard(said, votings, died_at, cooldown)
    ]


def _from_snapshots(states: States, bodies: list[Any], roles: list[str | None]) -> dict[str, Columns]:
    grid = geometry.Grid(states, len(roles))
    columns = {name: column.to_arrow() if isinstance(column, Words) else column for name, column in states.items()}
    return {
        "states": columns | {"play_ticks": grid.play_ticks},
        "near_body": geometry.near_bodies(grid, bodies),
        "kill_readiness": geometry.kill_readiness(grid, [n for n, role in enumerate(roles) if role == "imposter"]),
        **geometry.pairs(grid),
        **geometry.idleness(grid),
    }
