"""Reading from our seats' logs which value of each knob they picked."""

import json
import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from coworld_shared.blobs import Blob
from coworld_shared.episodes.logs import logs_in
from coworld_shared.episodes.model import Episode
from coworld_shared.episodes.stops import logs_of
from coworld_shared.errors import MALFORMED, InputError
from coworld_tune.knobs import Lists, Value, spelled

LINE = '{"event": "knobs", "picks": {…}}'
_MARK = '"knobs"'
_SHARE_OF_A_GAP = 0.02
"""A policy may print a number with fewer digits than it was given."""


@dataclass(frozen=True)
class Picks:
    """Of one game."""

    seats: list[list[int]]
    """For each of our seats that logged any, the position of its pick in each knob's list."""
    stray: str | None = None
    """In words, a pick that cannot have come from the lists. Then `seats` is empty."""


class _StrayError(Exception):
    pass


def picks_in(episode: Episode, policy: str, lists: Lists) -> Picks:
    try:
        return Picks([_positions(logged, lists, episode.id) for logged in logged_by(episode, policy)])
    except _StrayError as error:
        return Picks([], str(error)[:300])


def logged_by(episode: Episode, policy: str) -> Iterator[list[dict[str, Any]]]:
    """For each seat that logged its picks, the different ones that it logged. There should be one."""
    for seat in episode.seats_of(policy):
        logs = logs_of(episode, seat.slot)
        # Several logs are of several attempts at the game, and nothing says which one was scored.
        lines = {json.dumps(picks, sort_keys=True): picks for picks in _lines(logs[0])} if len(logs) == 1 else {}
        if lines:
            yield list(lines.values())


def _lines(log: Blob) -> Iterator[dict[str, Any]]:
    """A logger may put a time or a level before the JSON."""
    with suppress(InputError):
        blocks = (block for each in logs_in(log) for block in each.blocks if _MARK in block)
        for line in (line for block in blocks for line in block.split("\n") if _MARK in line):
            with suppress(*MALFORMED):
                record, _ = json.JSONDecoder().raw_decode(line, line.index("{"))
                if record["event"] == "knobs":
                    yield dict(record["picks"])


def _positions(logged: list[dict[str, Any]], lists: Lists, game: str) -> list[int]:
    if len(logged) > 1:
        raise _StrayError("one seat logged different picks in the same game")
    (picks,) = logged
    positions = []
    for name, values in lists.items():
        if name not in picks:
            raise _StrayError(f"the picks lack {name}")
        equal = _equal_to(picks[name], values)
        if not equal:
            raise _StrayError(f"{name} was {spelled(picks[name])}, and its list is {json.dumps(values)}")
        # At the end of its range, a number's list has one value twice.
        positions.append(random.Random(f"{game} {name}").choice(equal) if equal[1:] else equal[0])
    return positions


def _equal_to(pick: Any, values: Sequence[Value]) -> list[int]:
    """A line that is printed by hand may have 1 for true, or quotes around a number."""
    exact = [position for position, value in enumerate(values) if value == pick]
    as_text = [position for position, value in enumerate(values) if str(value).lower() == str(pick).lower()]
    if exact or as_text or type(pick) not in (int, float):
        return exact or as_text
    numbers = {position: value for position, value in enumerate(values) if not isinstance(value, str | bool)}
    gaps = [second - first for first, second in pairwise(sorted(set(numbers.values())))]
    leeway = _SHARE_OF_A_GAP * min(gaps, default=abs(pick))
    return [position for position, value in numbers.items() if math.isclose(value, pick, abs_tol=leeway)]
