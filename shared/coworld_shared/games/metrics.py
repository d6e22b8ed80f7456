"""The metrics that any game has, or has if its results say enough."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from coworld_shared.games.scoresheet import Fraction, Measure, Scoresheet, Seat, per_seat
from coworld_shared.metric import Metric

WIN_RATE = Metric("win_rate", "Share of seats that won.", "rate", is_outcome=True)
TOP_SCORE = Metric(
    "win_rate", "Share of seats with the best score: this game names no winner.", "rate", "neither", is_outcome=True
)
DRAW_RATE = Metric("draw_rate", "Share of seats that drew.", "rate", "neither", is_outcome=True)
SCORE = Metric("score", "Mean score of a seat.", is_outcome=True)
OUTSCORED_SHARE = Metric(
    "outscored_share", "Share of rival sides that it outscored, a tie counting half.", "rate", is_outcome=True
)
FALLBACK_SHARE = Metric("fallback_share", "Share of its turns that the game played for it.", "rate", "lower")
OWN_FAILURES = Metric(
    "ops_fail_rate",
    "Share of games in which this policy crashed, hung or lost its connection.",
    "rate",
    better="lower",
    counts_dead_games=True,
)
OUTCOMES = (WIN_RATE.name, SCORE.name, OUTSCORED_SHARE.name)
"""What a league can rank by."""
OF_THE_WINNER = (WIN_RATE.name, DRAW_RATE.name)
RESERVED = frozenset(m.name for m in (WIN_RATE, DRAW_RATE, SCORE, OUTSCORED_SHARE, FALLBACK_SHARE, OWN_FAILURES))

WON = per_seat(lambda seat: None if seat.result is None else seat.result == "win")
DREW = per_seat(lambda seat: None if seat.result is None else seat.result == "draw")
HAD_TOP_SCORE = per_seat(lambda seat: seat.win)
SCORED = per_seat(lambda seat: seat.score)
AT_FAULT = per_seat(lambda seat: seat.at_fault)


@dataclass(frozen=True)
class Traits:
    """What a game's results offer, which decides its metrics."""

    names_winner: bool = False
    has_rivals: bool = True
    counts_turns: bool = False
    numbers: tuple[str, ...] = ()

    @classmethod
    def seen_in(cls, sheets: Iterable[Scoresheet]) -> Self:
        names_winner = has_rivals = counts_turns = False
        numbers: dict[str, float] = {}
        for sheet in sheets:
            for seat in sheet.seats:
                names_winner = names_winner or seat.result is not None
                has_rivals = has_rivals or seat.side != sheet.seats[0].side
                counts_turns = counts_turns or seat.fallbacks[1] > 0
                numbers.update(seat.stats)
        return cls(names_winner, has_rivals, counts_turns, tuple(numbers))


def outscored(sheet: Scoresheet, seat: Seat) -> Fraction | None:
    means = sheet.side_scores
    if len(means) < 2:
        return None
    own = means[seat.side]
    ranked = sorted(means.values())
    beaten = ranked.index(own)
    tied = ranked.count(own) - 1
    return (beaten + tied / 2) / (len(means) - 1), 1.0


def fell_back(sheet: Scoresheet, seat: Seat) -> Fraction:
    return seat.fallbacks


def number(name: str) -> Measure:
    return per_seat(lambda seat: seat.stats.get(name))
