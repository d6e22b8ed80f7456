"""Is this the whole trace of this game? If not, why not?"""

import re
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from coworld_shared.episodes.model import Episode
from coworld_shared.replays.tape import TICKS_PER_SECOND, Tape
from coworld_warehouse.decoding.errors import TraceError
from coworld_warehouse.decoding.rows import Rows

Event = tuple[int, int, dict[str, Any]]
"""A tick, a slot and a value."""


def require_whole(events: dict[str, list[Event]], tape: Tape | None) -> int:
    """The tick of GameOver. A failure after it, on the end screen, costs nothing."""
    phases = {value["phase"]: ts for ts, _, value in reversed(events["phase"])}
    if "GameOver" in phases:
        return phases["GameOver"]
    failed = next((value["fail_tick"] for _, _, value in events["trace_warning"] if "fail_tick" in value), None)
    if failed is None:
        if events["trace_complete"]:  # the expander calls a replay that is cut between two records complete
            raise TraceError("replay_cut", "the replay ends before the game does; fetch it again with --force")
        raise TraceError("trace_cut", "the trace stops before the game does")
    where = f"the hashes part at tick {failed}"
    if "Playing" not in phases:
        raise TraceError(
            "expander_mismatch", f"{where}, before play began, as they do with another version of the game"
        )
    if tape and tape.ticks - failed <= tape.game_over_ticks + 1:
        raise TraceError("expander_mismatch", f"{where}, as the game ends, as they do with another version of the game")
    # A replay does not record a disconnect, so even the right expander loses the game there.
    if tape and (slot := went_silent(tape, failed)) is not None:
        raise TraceError("mid_game_disconnect", f"{where}, just as seat {slot} let go of its keys and fell silent")
    raise TraceError("hash_failed", f"{where}, as in a tenth of hosted games even with the right expander")


def last_sound_tick(events: dict[str, list[Event]], last_traced: int) -> int:
    """Of a trace that may break off: the tick of GameOver, or where the hashes part, or else its last."""
    phases = {value["phase"]: ts for ts, _, value in reversed(events["phase"])}
    if "Playing" not in phases:
        raise TraceError("trace_cut", "the trace stops before play began")
    failed = next((value["fail_tick"] for _, _, value in events["trace_warning"] if "fail_tick" in value), last_traced)
    return int(phases.get("GameOver", failed))


def cross_check(
    episode: Episode, rows: Rows, events: dict[str, list[Event]], roles: Sequence[str | None], *, is_whole: bool
) -> None:
    """The engine's results and the expander's trace are two accounts of one game. A part of it may count less."""
    seats = episode.seats
    if rows.slot.max(initial=0) >= len(seats):
        raise TraceError("results_mismatch", f"the trace has more than the {len(seats)} seats of the results")
    for key, stat in (("kill", "kills"), ("completed_task", "tasks")):
        traced = np.bincount(rows.slot[rows.has(key)], minlength=len(seats)).tolist()
        recorded = [seat.stats.get(stat, traced[seat.slot]) for seat in seats]
        has_too_many = any(seen > final for seen, final in zip(traced, recorded, strict=True))
        if has_too_many or (is_whole and traced != recorded):
            raise TraceError(
                "results_mismatch", f"{stat} are {traced} in the trace, {list(map(int, recorded))} in results"
            )
    if any(seat.role and role and seat.role != role for seat, role in zip(seats, roles, strict=True)):
        raise TraceError("results_mismatch", "the trace and the results deal the roles differently")
    outcome = next((value.get("outcome") for _, _, value in events["trace_complete"]), None)
    if outcome in episode.game.roles and any(seat.win and seat.role not in (None, outcome) for seat in seats):
        raise TraceError("results_mismatch", f"{outcome} wins in the trace, but not in the results")


def went_silent(tape: Tape, tick: int) -> int | None:
    """The one seat that let go of every key at `tick` and then sent nothing for a second, as on a disconnect."""

    def indexes(at: int, buttons: bytes) -> set[int]:
        stamp = re.escape(struct.pack("<BI", 2, (at - 1) * 1000 // TICKS_PER_SECOND))
        return {found[0] for found in re.findall(stamp + b"(.)" + buttons, tape.data, re.DOTALL)}

    later = {index for at in range(tick + 1, tick + 1 + TICKS_PER_SECOND) for index in indexes(at, b".")}
    quiet = [index for index in indexes(tick, b"\0") - later if index < len(tape.joins)]
    return tape.joins[quiet[0]].slot if len(quiet) == 1 else None
