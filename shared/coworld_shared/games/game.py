"""The game protocol. Its defaults are the generic game, which needs only scores and the optional `roles`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from coworld_shared.errors import InputError
from coworld_shared.games.scoresheet import Measure, Scoresheet, Seat, per_seat
from coworld_shared.metric import Metric
from coworld_shared.platform.models import Json

WIN_RATE = Metric("win_rate", "Share of seats that won.", "rate", is_outcome=True)
SCORE = Metric("score", "Mean score of a seat.", is_outcome=True)
BOUNDED_SCORE = replace(SCORE, kind="bounded")
OWN_FAILURES = Metric(
    "ops_fail_rate",
    "Share of games that this policy killed, by crashing or by losing its connection.",
    "rate",
    better="lower",
    counts_dead_games=True,
)
WON = per_seat(lambda seat: seat.win)
SCORED = per_seat(lambda seat: seat.score)
AT_FAULT = per_seat(lambda seat: seat.at_fault)


@dataclass(frozen=True)
class Outcome:
    """What a game makes of one episode. Sequences are by slot; None is unknown."""

    roles: Sequence[str | None]
    wins: Sequence[bool | None]
    stats: Mapping[str, Sequence[float]] = field(default_factory=dict)
    failure: str | None = None
    at_fault: frozenset[int] = frozenset()
    scoring: str | None = None


@dataclass(frozen=True)
class Moment:
    """A reason to watch an episode."""

    kind: str
    interest: float
    """From 0 to 1."""
    reason: str
    tick: int | None = None


class Game:
    name = "generic"
    roles: tuple[str, ...] = ()
    """The roles that a request can force."""
    metrics: ClassVar[Mapping[Metric, Measure]] = {WIN_RATE: WON, SCORE: SCORED, OWN_FAILURES: AT_FAULT}
    """Those that need only the results, each with the code that measures it."""

    def recognises(self, coworld_name: str, results: Json) -> bool:
        return False

    def outcome(self, scores: Sequence[float], results: Json | None, config: Json) -> Outcome:
        """Judge an episode from its results, or from the row's scores alone when `results` is None.

        The highest score wins, and nobody does when all are equal. Malformed results raise ValueError.
        """
        roles = column(results or {}, "roles", len(scores)) or [None] * len(scores)
        best = max(scores)
        is_contested = best > min(scores)
        return Outcome(list(map(_role_name, roles)), [is_contested and score == best for score in scores])

    def sides(self, seats: Sequence[Seat]) -> list[int]:
        """For each seat, the slot of the first on its side. Seats that share a role are taken to be a team."""
        first: dict[object, int] = {}
        return [first.setdefault(seat.role or seat.slot, seat.slot) for seat in seats]

    def moments(self, sheet: Scoresheet, ours: Sequence[Seat]) -> Iterator[Moment]:
        """Why this usable episode is worth watching, for the policy in `ours`, as far as its results can say."""
        best = max(seat.score or 0.0 for seat in sheet.seats)
        own = max(seat.score or 0.0 for seat in ours)
        if best > own:
            interest = 0.8 * (best - own) / (1 + best - own)
            yield Moment("outscored", interest, f"It scored {own:g}, against {best:g} for the winner.")

    def forced_roles(self, config: Json) -> dict[int, str]:
        """The roles that a game config fixes, by slot."""
        return {}

    def force_roles(self, roles: Mapping[int, str], config: Json, seats: int) -> dict[str, Any]:
        """The overrides that fix `roles` on top of `config`."""
        raise InputError("This game has no roles that can be forced. Leave out --role.")


def _role_name(role: object) -> str | None:
    if isinstance(role, list):
        role = "+".join(sorted(map(str, role)))
    return str(role) if role else None


def column(results: Json, key: str, seats: int) -> list[Any] | None:
    """A per-seat array of a results file, or None if the file lacks it."""
    values = results.get(key)
    if values is not None and not (isinstance(values, list) and len(values) == seats):
        raise ValueError(f"`{key}` should list {seats} seats")
    return values
