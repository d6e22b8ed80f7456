"""The traps of tuning. A fault stops a round before more is spent on it, and a concern goes with the answer."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from coworld_shared.accounting import Accounting
from coworld_shared.concerns import Concern
from coworld_shared.words import count, listing
from coworld_tune.knobs import spelled
from coworld_tune.picks import LINE
from coworld_tune.record import Fault
from coworld_tune.rounds import Course, Round
from coworld_tune.rule import centred_ranks, z_of
from coworld_tune.sample import Sample

_TOLERABLE_STRAYS = 0.05
_FEWEST_LOGGED = 1 / 3
_TOO_EVEN_A_DRAW = 4.5
"""Binomial standard deviations. A fair draw passed this in none of 4,000 simulated rounds."""
_UNLIKELY = 1e-3
_UNEVEN_LOGS = 3
_SEED_IT = (
    "Seed the draw from something that changes with every game, and make it before the policy fixes any seed "
    "of its own."
)


def fault(sample: Sample, strays: Sequence[str]) -> Fault | None:
    """Why these games of a hosted round cannot be used. `strays` are those of `Picks`."""
    if not sample.rows:
        return Fault(f"None of its games can be used: {sample.accounting}.", is_the_versions=False)
    broken = _broken(sample, strays)
    if broken:
        return Fault(broken)
    if lack_picks(len(sample.logged), len(sample.rows)):
        text = (
            f"Our logs show the picks in only {len(sample.logged)} of {count(len(sample.rows), 'game')}. "
            f"Have the policy print the line {LINE} as a game starts, and again as it ends."
        )
        return Fault(text, is_the_versions=False)
    unfair = _sameness(sample) or _uneven_draw(sample)
    return Fault(unfair) if unfair else None


def lack_picks(logged: int, games: int) -> bool:
    return logged < _FEWEST_LOGGED * games


def _broken(sample: Sample, strays: Sequence[str]) -> str | None:
    rows = sample.rows
    if len(strays) > _TOLERABLE_STRAYS * len(rows):
        return (
            f"In {len(strays)} of {count(len(rows), 'game')}, the picks did not come from this round's lists: "
            f"{strays[0]}. The platform may have answered the upload with an older version. Check that `upload` "
            "builds the policy anew, with its file, and that the policy logs what it picked."
        )
    if all(row.value is None for row in rows):
        return f"Our policy crashed or hung in all {count(len(rows), 'game')}. A survey of them shows the errors."
    return None


def _sameness(sample: Sample) -> str | None:
    """In a dozen games, no count can be far enough from its share. But all of them alike is too unlikely."""
    rows = sample.logged
    chances = {}
    for column, (name, values) in enumerate(sample.lists.items()):
        drawn = {spelled(values[row.picks[0][column]]) for row in rows}
        shares = [times / len(values) for times in Counter(map(spelled, values)).values()]
        if len(drawn) == 1 and len(shares) > 1:
            chances[name] = sum(share ** len(rows) for share in shares)
    varied = sum(len(set(map(spelled, values))) > 1 for values in sample.lists.values())
    if not chances or math.prod(chances.values()) * math.comb(varied, len(chances)) > _UNLIKELY:
        return None
    older = "If the policy does that, the platform may have answered the upload with an older version."
    return f"All {count(len(rows), 'game')} picked the same value of {listing(chances, 4)}. {_SEED_IT} {older}"


def _uneven_draw(sample: Sample) -> str | None:
    rows = sample.logged
    for column, (name, values) in enumerate(sample.lists.items()):
        drawn = Counter(spelled(values[row.picks[0][column]]) for row in rows)
        for value, times in Counter(map(spelled, values)).items():
            share = times / len(values)
            expected = share * len(rows)
            if abs(drawn[value] - expected) > _TOO_EVEN_A_DRAW * math.sqrt(expected * (1 - share)) + 0.5:
                return (
                    f"{name} was {value} in {drawn[value]} of {count(len(rows), 'game')}, where a fair draw would "
                    f"give about {expected:.0f}. {_SEED_IT}"
                )
    return None


def concerns(course: Course) -> Iterator[Concern]:
    yield from doubts(course)
    yield from _read_before_a_change(course)
    if any(each.margins_disagree for each in course.rounds):
        text = (
            "A round had under 10 wins or under 10 losses, and a larger margin in score did not go with winning. So "
            "it was ranked by its wins alone, which say little. "
            'If a lower score is better, put better = "lower" under [metrics.score] in game.toml, and tune again.'
        )
        yield Concern("margins_disagree", text)
    yield from _teams_that_differ(course)
    yield from _logs_that_depend_on_the_game(course)
    on_margins = [number for number, each in enumerate(course.rounds, 1) if each.is_ranked_on_margins]
    if on_margins:
        text = (
            f"In round{'s' * bool(on_margins[1:])} {listing(on_margins, 10)}, there were under 10 wins or under 10 "
            "losses, so games were ranked by the margin in score. A larger margin does not always mean more wins."
        )
        yield Concern("ranked_on_margins", text)


def doubts(course: Course) -> list[Concern]:
    """Those of the latest round that has any. Once they are answered, an earlier round's may still be open."""
    return next((each.sample.doubts for each in reversed(course.rounds) if each.sample.doubts), [])


def _read_before_a_change(course: Course) -> Iterator[Concern]:
    """A round keeps only its figures, so a later change cannot alter how it was ranked."""
    stale = sum(each.sample.read_as.is_stale for each in course.rounds if each.sample.read_as)
    if stale:
        text = (
            f"game.toml has changed since {count(stale, 'round')} were judged. If that changed who won, which games "
            "count or which way is better, tune again with a new --out."
        )
        yield Concern("read_before", text)


def accounting(course: Course) -> Accounting:
    reasons: list[str | None] = []
    for counted in (each.sample.accounting for each in course.rounds):
        reasons += [*[None] * counted.usable, *Counter(counted.excluded).elements()]
    return Accounting.of(reasons, len(reasons))


def on_teams(samples: Sequence[Sample]) -> str | None:
    rows = [row for sample in samples for row in sample.logged]
    split = [row for row in rows if any(seat != row.picks[0] for seat in row.picks)]
    if not split:
        return None
    seats = max(len(row.picks) for row in split)
    return (
        f"In {len(split):,} of {count(len(rows), 'game')}, our seats picked differently. Each value counts by the "
        f"share of seats that had it, which takes up to {seats} times the games, and misses a change that needs every "
        "seat. Seed the draw from something that all our seats see."
    )


def _teams_that_differ(course: Course) -> Iterator[Concern]:
    text = on_teams([each.sample for each in course.rounds])
    if text:
        yield Concern("seats_differ", text)


def _logs_that_depend_on_the_game(course: Course) -> Iterator[Concern]:
    total = sum(map(_how_the_logged_games_rank, course.rounds))
    if course.rounds and abs(total) / math.sqrt(len(course.rounds)) >= _UNEVEN_LOGS:
        text = (
            f"The games that lack their picks went {'worse' if total > 0 else 'better'} than the others. A value that "
            "loses its log in such games would be misjudged. Print the picks both first and last, and log less."
        )
        yield Concern("uneven_logs", text)


def _how_the_logged_games_rank(round_: Round) -> float:
    rows = round_.sample.rows
    ranks = centred_ranks(round_.outcomes(rows), np.array([row.cell for row in rows], np.intp))
    logged = np.array([bool(row.picks) for row in rows], float)
    return z_of(ranks * (logged - logged.mean())) if rows else 0
