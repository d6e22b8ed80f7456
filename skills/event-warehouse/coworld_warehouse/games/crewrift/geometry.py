"""Intervals from the snapshots: who was near whom, who followed, who stood still, whose kill was ready.

Everything is restricted to play. A run's `tick_end` is the first snapshot that fails its condition, and since every
change of phase has a snapshot, no run reaches into a meeting.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from coworld_warehouse.decoding.decoder import Columns
from coworld_warehouse.games.crewrift.lines import States

Array = NDArray[Any]

NEAR, ALONE, NEAR_BODY = 32, 44, 36
"""Pixels."""
_SHORTEST_TICKS, _FREEZE_TICKS = 24, 48
_ISOLATED_SHARE = 0.8
_FOLLOW_STEPS, _SAME_WAY_SHARE, _LAG_SHARE, _LAG_SLACK, _BEHIND_SHARE, _CHASE_GAIN = 3, 0.6, 0.35, 4, 0.6, 8


class Grid:
    """The snapshots as [seat, snapshot] arrays: those in play, and the one that ends each stretch of it."""

    def __init__(self, states: States, seats: int) -> None:
        playing = states["phase"].equals("Playing")
        ticks, column = np.unique(states["ts"], return_inverse=True)
        in_play = np.zeros(len(ticks), bool)
        in_play[column[playing]] = True
        in_play[-1:] = False
        self.play_ticks: Array = (np.diff(ticks, append=ticks[-1:]) * in_play)[column]
        """For each row of `states`."""
        kept = in_play | np.roll(in_play, 1)
        row = np.full((seats, len(ticks)), -1)
        row[states["slot"], column] = np.arange(len(column))
        row = row[:, kept]
        self.ticks, self.playing = ticks[kept], in_play[kept]
        self.span = np.diff(self.ticks, append=self.ticks[-1:]) * self.playing
        self.alive = states["alive"][row] & (row >= 0)
        self.active = self.alive & self.playing
        self.x, self.y, self.room = states["x"][row], states["y"][row], states["room"].codes[row]
        self.busy, self.cooldown = states["active_task"][row] >= 0, states["kill_cooldown"][row]
        self.rooms: list[str] = states["room"].values


@dataclass(frozen=True)
class _Runs:
    """Runs of true along each row of a [row, snapshot] array, and the cells that they cover, run after run."""

    row: Array
    start: Array
    end: Array

    @classmethod
    def of(cls, mask: Array, grid: Grid, shortest: int = 0, fewest: int = 1) -> "_Runs":
        edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False))  # the last snapshot is never in play
        (row, start), end = np.divmod(edges[0::2], max(1, mask.shape[1])), edges[1::2] % max(1, mask.shape[1])
        long = (grid.ticks[end] - grid.ticks[start] >= shortest) & (end - start >= fewest)
        return cls(row[long], start[long], end[long])

    def cells(self) -> tuple[Array, Array, Array]:
        """Each cell's run and snapshot, and where each run's cells begin."""
        sizes = self.end - self.start
        run, begins = np.repeat(np.arange(len(sizes)), sizes), np.cumsum(sizes) - sizes
        return run, np.arange(len(run)) - begins[run] + self.start[run], begins

    def times(self, grid: Grid) -> Columns:
        return {"tick_start": grid.ticks[self.start], "tick_end": grid.ticks[self.end]}

    def endings(self, grid: Grid, living: Array, usual: str) -> Columns:
        why = np.where(~living, "player_absent_or_dead", np.where(grid.playing[self.end], usual, "phase_changed"))
        return self.times(grid) | {"last_observed_tick": grid.ticks[self.end - 1], "ended_by": why.tolist()}


def _spread(squares: Array, run: Array, begins: Array, sizes: Array) -> Columns:
    """Distances by run, from their squares, which are whole numbers and so sort with the run as one key."""
    ordered = np.sqrt(np.sort(run << 16 | squares) & 0xFFFF)
    median = (ordered[begins + (sizes - 1) // 2] + ordered[begins + sizes // 2]) / 2
    figures = {"min_distance": ordered[begins], "median_distance": median, "max_distance": ordered[begins + sizes - 1]}
    return {name: values.round(3) for name, values in figures.items()}


def _rooms(grid: Grid, runs: int, run: Array, *codes: Array) -> pa.Array:
    order = np.argsort(grid.rooms)
    visited = np.zeros((runs, len(order)), bool)
    for rooms in codes:
        visited[run, rooms] = True
    which, room = np.nonzero(visited[:, order])
    offsets = np.searchsorted(which, np.arange(runs + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array([grid.rooms[n] for n in order[room]], pa.string()))


def pairs(grid: Grid) -> dict[str, Columns]:
    """The `proximity` and `following` tables."""
    seats = len(grid.x)
    first, second = np.triu_indices(seats, 1)
    squares = (grid.x[first] - grid.x[second]) ** 2 + (grid.y[first] - grid.y[second]) ** 2
    both = grid.active[first] & grid.active[second]
    runs = _Runs.of(both & (squares <= NEAR**2), grid, _SHORTEST_TICKS, fewest=2)
    run, at, begins = runs.cells()
    a, b, count = first[runs.row], second[runs.row], len(runs.row)
    # Each of the two has the other for company; more than that is a third party.
    touches = np.eye(seats, dtype=np.float32)[first] + np.eye(seats, dtype=np.float32)[second]
    company = np.einsum("ps,pt->st", touches, (both & (squares <= ALONE**2)).astype(np.float32))
    alone = company[a[run], at] + company[b[run], at] <= 2
    endings = runs.endings(grid, grid.alive[a, runs.end] & grid.alive[b, runs.end], "separation")
    isolated = np.bincount(run, alone * grid.span[at], count) / (endings["tick_end"] - endings["tick_start"])
    gaps = squares[runs.row[run], at]
    proximity = endings | _spread(gaps, run, begins, runs.end - runs.start)
    proximity |= {"slot": a, "other_slot": b, "sample_count": runs.end - runs.start}
    proximity |= {"rooms": _rooms(grid, count, run, grid.room[a[run], at], grid.room[b[run], at])}
    proximity |= {"isolated_fraction": isolated.round(3), "isolated": isolated.round(3) >= _ISOLATED_SHARE}
    following = _following(grid, (a, b), run, at, count)
    chosen = following.pop("chosen")
    start, end = np.sqrt(squares[runs.row, runs.start]), np.sqrt(squares[runs.row, runs.end - 1])
    following |= endings | {"start_distance": start.round(3), "end_distance": end.round(3)}
    following["chase"] = end <= start - _CHASE_GAIN
    return {"proximity": proximity, "following": {name: np.asarray(v)[chosen] for name, v in following.items()}}


def _following(grid: Grid, seats: tuple[Array, Array], run: Array, at: Array, count: int) -> Columns:
    """Two who walk together pass the tests of direction and lag both ways round. Only one of them is behind."""
    here, there = (grid.x[seat[run], at] + 1j * grid.y[seat[run], at] for seat in seats)
    step, other_step, gap = np.diff(here), np.diff(there), (there - here)[:-1]
    moved = (run[1:] == run[:-1]) & (step != 0) & (other_step != 0)
    step, other_step, gap, run = step[moved], other_step[moved], gap[moved], run[1:][moved]
    steps = np.bincount(run, minlength=count)

    def share(happened: Array) -> Array:
        return np.round(np.bincount(run, happened, count) / np.maximum(steps, 1), 3)

    ahead = (gap * np.conj(step + other_step)).real
    behind = share(ahead > 0), share(ahead < 0)
    lag = share(abs(step - gap) <= abs(gap) + _LAG_SLACK), share(abs(other_step + gap) <= abs(gap) + _LAG_SLACK)
    same_way, swap = share((step * np.conj(other_step)).real > 0), behind[1] > behind[0]
    ratios = {"lag_ratio": np.where(swap, *lag[::-1]), "behind_ratio": np.maximum(*behind), "alignment_ratio": same_way}
    chosen = (steps >= _FOLLOW_STEPS) & (same_way >= _SAME_WAY_SHARE)
    chosen &= (ratios["lag_ratio"] >= _LAG_SHARE) & (ratios["behind_ratio"] >= _BEHIND_SHARE)
    return ratios | {"slot": np.where(swap, *seats[::-1]), "target_slot": np.where(swap, *seats), "chosen": chosen}


def near_bodies(grid: Grid, bodies: Sequence[tuple[int, int, int, int, int]]) -> Columns:
    """`bodies` are rows of the `bodies` table."""
    born, victim, x, y, gone = np.array(bodies, np.int32).reshape(-1, 5).T[:, :, None, None]
    squares = ((grid.x - x) ** 2 + (grid.y - y) ** 2).reshape(-1, len(grid.ticks))
    lying = (grid.active & (grid.ticks >= born) & (grid.ticks < gone)).reshape(squares.shape)
    runs = _Runs.of(lying & (squares <= NEAR_BODY**2), grid, _SHORTEST_TICKS)
    (body, seat), (run, at, begins) = np.divmod(runs.row, len(grid.x)), runs.cells()
    columns = runs.endings(grid, grid.alive[seat, runs.end], "body_or_player_left_range")
    columns |= _spread(squares[runs.row[run], at], run, begins, runs.end - runs.start)
    rooms = _rooms(grid, len(seat), run, grid.room[seat[run], at])
    return columns | {"slot": seat, "victim_slot": victim.ravel()[body], "rooms": rooms}


def idleness(grid: Grid) -> dict[str, Columns]:
    """Every idle stretch, for the seats' totals, and the long ones as `freezes`."""
    still = (np.roll(grid.x, -1, axis=1) == grid.x) & (np.roll(grid.y, -1, axis=1) == grid.y)
    runs = _Runs.of(still & grid.active & ~grid.busy, grid)
    ticks = grid.ticks[runs.end] - grid.ticks[runs.start]
    long = ticks >= _FREEZE_TICKS
    freezes = {name: values[long] for name, values in (runs.times(grid) | {"slot": runs.row}).items()}
    freezes["room"] = [grid.rooms[code] for code in grid.room[runs.row[long], runs.start[long]]]
    return {"idle_stretches": {"slot": runs.row, "ticks": ticks}, "freezes": freezes}


def kill_readiness(grid: Grid, imposters: Sequence[int]) -> Columns:
    """The cooldown falls by one each tick of play, so a snapshot says exactly when it will reach zero."""
    slots = np.array(imposters, np.int32)
    cooldown, active = grid.cooldown[slots], grid.active[slots]
    ready = active & (cooldown < grid.span)
    # A kill can refill the cooldown between two snapshots that are both "ready soon", so a refill breaks a run.
    carried = ready & np.roll(ready, 1, axis=1) & (cooldown == 0)
    seat, start = np.nonzero(ready & ~carried)
    end = np.nonzero(ready & ~np.roll(carried, -1, axis=1))[1] + 1
    return {
        "slot": slots[seat],
        "tick_start": grid.ticks[start] + cooldown[seat, start],
        "tick_end": grid.ticks[end],
        "spell": np.cumsum(cooldown > 0, axis=1)[seat, start],
    }
