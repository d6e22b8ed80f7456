"""The game protocol. Its defaults are the generic game, which needs only scores and the optional `roles`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from coworld_shared.accounting import explain
from coworld_shared.errors import InputError
from coworld_shared.metric import Metric, per_seat
from coworld_shared.platform.models import Json

if TYPE_CHECKING:
    from coworld_shared.episodes.model import Episode, Seat

WIN_RATE = Metric("win_rate", "Share of seats that won.", per_seat(lambda seat: seat.win), "rate", is_outcome=True)
SCORE = Metric("score", "Mean score of a seat.", per_seat(lambda seat: seat.score), is_outcome=True)
OWN_FAILURES = Metric(
    "ops_fail_rate",
    "Share of games that this policy killed, by crashing or by losing its connection.",
    per_seat(lambda seat: seat.at_fault),
    "rate",
    better="lower",
    counts_dead_games=True,
)


@dataclass(frozen=True)
class Outcome:
    """What a game makes of one episode. Sequences are by slot; None is unknown."""

    roles: Sequence[str | None]
    wins: Sequence[bool | None]
    stats: Mapping[str, Sequence[float]] = field(default_factory=dict)
    failure: str | None = None
    at_fault: frozenset[int] = frozenset()
    scoring: str | None = None
    """Names the scoring rules, for a game that has changed them."""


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
    metrics: tuple[Metric, ...] = (WIN_RATE, SCORE, OWN_FAILURES)

    def recognises(self, coworld_name: str, results: Json) -> bool:
        return False

    def outcome(self, scores: Sequence[float], results: Json | None, config: Json) -> Outcome:
        """Judge an episode from its results, or from the row's scores alone when `results` is None.

        The highest score wins, and nobody does when all are equal. Malformed results raise ValueError.
        """
        roles = column(results or {}, "roles", len(scores)) or [None] * len(scores)
        named = ["+".join(sorted(map(str, role))) if isinstance(role, list) else role for role in roles]
        best, worst = max(scores), min(scores)
        return Outcome([str(role) if role else None for role in named], [score == best > worst for score in scores])

    def sides(self, seats: Sequence["Seat"]) -> list[int]:
        """For each seat, the slot of the first on its side. Seats that share a role are taken to be a team."""
        first: dict[object, int] = {}
        return [first.setdefault(seat.role or seat.slot, seat.slot) for seat in seats]

    def moments(self, episode: "Episode", ours: Sequence["Seat"]) -> Iterator[Moment]:
        """Why this finished episode is worth watching, for the policy in `ours`, as far as its results can say."""
        if episode.dead:
            if blamed := [seat.slot for seat in ours if seat.at_fault]:
                yield Moment(
                    "own_failure", 1, f"The game died at its seat {blamed[0]}: {explain(str(episode.excluded))}."
                )
        else:
            yield from self.moments_of_play(episode, ours)

    def moments_of_play(self, episode: "Episode", ours: Sequence["Seat"]) -> Iterator[Moment]:
        scores, own = [seat.score or 0.0 for seat in episode.seats], max(seat.score or 0.0 for seat in ours)
        if (behind := max(scores) - own) > 0:
            interest = behind / (1 + behind) * 0.8
            yield Moment("outscored", interest, f"It scored {own:g}, against {max(scores):g} for the winner.")

    def forced_roles(self, config: Json) -> dict[int, str]:
        """The roles that a game config fixes, by slot."""
        return {}

    def force_roles(self, roles: Mapping[int, str], config: Json, seats: int) -> dict[str, Any]:
        """The overrides that fix `roles` on top of `config`."""
        raise InputError("This game has no roles that can be forced. Leave out --role.")


def column(results: Json, key: str, seats: int) -> list[Any] | None:
    """A per-seat array of a results file, or None if the file lacks it."""
    values = results.get(key)
    if values is not None and not (isinstance(values, list) and len(values) == seats):
        raise ValueError(f"`{key}` should list {seats} seats")
    return values
