"""Whether an error stopped a seat. A stop counts against the policy, so it takes more than an error in a log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from coworld_shared.blobs import Blob
from coworld_shared.episodes.log_errors import END_BYTES, LoggedError, read_log
from coworld_shared.episodes.model import Episode
from coworld_shared.games.scoresheet import Seat

Fate = Literal["stopped", "unclear", "carried_on"]


@dataclass(frozen=True)
class SeatError:
    signature: str
    fate: Fate
    file: Blob
    lines: tuple[str, ...] | None
    """None for an exit that printed no error: the end of `file` is then all that there is to show."""


def logs_of(episode: Episode, slot: int) -> list[Blob]:
    """What the seat printed. An episode that was found twice has each log twice."""
    return list({b.name: b for own, b in episode.seat_files if own == slot and "policy_agent_" in b.name}.values())


def with_stops(episode: Episode) -> Episode:
    """A scored game, with the seats that stopped in it at fault."""
    if episode.excluded or not (episode.seat_files or episode.exits):
        return episode
    endings = {seat.slot: ending(episode, seat) for seat in watched_seats(episode)}
    stopped = {slot for slot, error in endings.items() if error and error.fate == "stopped"}
    if not stopped:
        return episode
    seats = tuple(replace(seat, at_fault=True) if seat.slot in stopped else seat for seat in episode.seats)
    return replace(episode, seats=seats)


def watched_seats(episode: Episode) -> Sequence[Seat]:
    """Those of the policies whose logs we have: without its log, a rival's bad exit may only be the game's end.

    With no log at all, nothing tells ours from theirs, and every exit is taken as it stands.
    """
    slots = {slot for slot, _ in episode.seat_files}
    if not slots:
        return episode.seats if episode.exits else ()
    ours = {seat.policy for seat in episode.seats if seat.slot in slots}
    return [seat for seat in episode.seats if seat.policy in ours]


def ending(episode: Episode, seat: Seat) -> SeatError | None:
    """The error with which the seat may have ended."""
    logs = logs_of(episode, seat.slot)
    # Several logs may be of several attempts at the game, and nothing says which one was scored.
    reading = read_log(logs[0], END_BYTES) if len(logs) == 1 else None
    error = reading.errors[-1] if reading and reading.errors else None
    if error and not (error.is_fatal or error.is_outermost or error.is_last):
        error = None
    fate = _fate(episode, seat, error)
    if error:
        return SeatError(error.signature, fate, logs[0], error.lines)
    exit_ = episode.exits and episode.exits.by_slot.get(seat.slot)
    if episode.exits and exit_ and exit_.is_bad:
        reason = f" ({exit_.reason})" if exit_.reason not in (None, "", "Error", "exited") else ""
        file = logs[0] if reading else episode.exits.file
        return SeatError(f"Exit code {exit_.exit_code}{reason}", fate, file, None if reading else ())
    return None


def _fate(episode: Episode, seat: Seat, error: LoggedError | None) -> Fate:
    if episode.dead:  # the players of a game that dies fail with it, so only the platform's blame counts
        return "stopped" if seat.at_fault else "unclear"
    if seat.at_fault:
        return "stopped"
    if error and error.is_a_hang_up:
        return "unclear"
    exit_ = episode.exits and episode.exits.by_slot.get(seat.slot)
    if episode.exits and exit_ and exit_.is_bad:
        return "unclear" if episode.exits.outlasted_the_rest(seat.slot) else "stopped"
    if error and exit_ and exit_.is_clean:
        return "unclear" if error.is_fatal or (error.is_last and exit_.state == "exited") else "carried_on"
    # Python prints what it had buffered after a fatal traceback, so lines after one prove nothing either way.
    return "stopped" if error and (error.is_fatal or (error.is_outermost and error.is_last)) else "unclear"


def errors_of(episode: Episode, seat: Seat, last_bytes: int | None) -> Iterator[SeatError]:
    """Its ending, and every other error in its logs, or in their `last_bytes`."""
    last = ending(episode, seat)
    if last:
        yield last
    logs = logs_of(episode, seat.slot)
    for log in logs:
        reading = read_log(log, last_bytes)
        for error in reading.errors if reading else ():
            if not last or error.signature != last.signature:
                is_unclear = error.is_fatal or len(logs) > 1
                yield SeatError(error.signature, "unclear" if is_unclear else "carried_on", log, error.lines)
