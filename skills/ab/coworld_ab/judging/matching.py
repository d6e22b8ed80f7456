"""Do two arms differ in anything but the subject? Judged from the games, never from how they were asked for."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import timedelta
from math import comb, sqrt

from scipy.special import ndtri

from coworld_ab.comparison import Comparison, Mismatch
from coworld_ab.judging.arms import Arm
from coworld_ab.judging.matchups import team_of
from coworld_shared.concerns import Step
from coworld_shared.episodes.model import Episode
from coworld_shared.games.metrics import OWN_FAILURES
from coworld_shared.games.scoresheet import Seat
from coworld_shared.words import count, listing

_CHANCE = 0.01
_A_FEW = 0.1
_CUT_BOTH_WAYS = ("allies", "fallbacks", "all-zero games", "snapshot cadence")
_TOLERABLE_GAP_IN_LOGS = 0.1
"""Between the arms' shares of seats that have logs."""
_APART = timedelta(hours=24)
_NOT_RULES = ("seed", "players", "tokens", "slots")

Traits = Callable[[Episode, Sequence[Seat]], Iterable[str] | None]
"""What is true of one game; None where that is not recorded."""


def _opponents(episode: Episode, ours: Sequence[Seat]) -> Iterable[str]:
    others = Counter(seat.policy for seat in episode.seats if seat.policy != ours[0].policy)
    return [
        policy + (f" in {n} seats or more" if n > 1 else "")
        for policy, held in others.items()
        for n in range(1, held + 1)
    ]


def _config(episode: Episode, ours: Sequence[Seat]) -> Iterable[str] | None:
    if episode.config is None:
        return None
    return [
        f"{key} = {json.dumps(value, sort_keys=True)}" for key, value in episode.config.items() if key not in _NOT_RULES
    ]


def _forced(episode: Episode, ours: Sequence[Seat]) -> Iterable[str] | None:
    forced = episode.game.forced_roles(episode.config or {})
    return None if episode.config is None else [f"seat {slot} forced {role}" for slot, role in forced.items()]


def _allies(episode: Episode, ours: Sequence[Seat]) -> Iterable[str]:
    """Not where the game deals the sides, which is chance."""
    team = team_of(episode, ours[0].policy)
    mates = {seat.policy for seat in episode.seats if team and seat.team == team} - {ours[0].policy}
    has_rivals = len(episode.side_scores) > 1
    return [f"{policy} on its side" for policy in mates if has_rivals]


def _fallbacks(episode: Episode, ours: Sequence[Seat]) -> Iterator[str]:
    for seat in episode.seats:
        played_for, turns = seat.fallbacks
        whom = "the subject" if seat in ours else "another seat"
        if played_for > _A_FEW * turns:
            yield f"the game played {'over a tenth of the ' if turns else ''}turns for {whom}"
        if turns and played_for > turns / 2:
            yield f"the game played most of the turns for {whom}"


def _all_zero(episode: Episode, ours: Sequence[Seat]) -> Iterator[str]:
    """Signs that nobody played. One team can earn its 0, and a draw can pay 0 after a game that the counts show."""
    if len(episode.side_scores) < 2:
        return
    counts = [value for seat in episode.seats for value in seat.stats.values()]
    results = {seat.result for seat in episode.seats}
    is_explained = "win" in results or ("draw" in results and any(counts))
    if not (is_explained or any(seat.score for seat in episode.seats)):
        yield "every seat scored 0"
    if counts and not any(counts):
        yield "every count of every seat was 0, so nobody may have played"


def _scored_zero(episode: Episode, ours: Sequence[Seat]) -> Iterator[str]:
    """The games that `_all_zero` lets pass. They are the policy's doing, unless the reader knows better."""
    if not (any(seat.score for seat in episode.seats) or any(_all_zero(episode, ours))):
        yield "every seat scored 0, which a draw or a poor game can pay, but so does a game that was never played"


# The flag says whether the trait is fixed by a request, so that any difference at all is worth a word.
_CHECKS: dict[str, tuple[Traits, bool]] = {
    "game version": (lambda e, ours: e.game_version and [f"version {e.game_version}"], True),
    "scoring": (lambda e, ours: e.scoring and [e.scoring], True),
    "variant": (lambda e, ours: e.variant and [e.variant], True),
    "config": (_config, True),
    "roles": (_forced, True),
    "roster": (_opponents, False),
    "allies": (_allies, False),
    "fallbacks": (_fallbacks, False),
    "all-zero games": (_all_zero, False),
    "seats": (lambda e, ours: [f"the subject in seat {seat.slot}" for seat in ours], False),
}


def mismatches(base: Arm, cand: Arm) -> list[Mismatch]:
    found = [mismatch for what, check in _CHECKS.items() for mismatch in _compare(what, *check, base, cand)]
    found += _unlike_snapshots(base, cand)
    zeros = _compare("games that paid nothing", _scored_zero, False, base, cand)
    found += [_mismatch(each.what, each.detail, None) for each in zeros]
    times = [[episode.created_at for episode, _ in arm.played if episode.created_at] for arm in (base, cand)]
    if all(times) and (apart := max(map(min, times)) - min(map(max, times))) > _APART:
        # With the same frozen rosters and one game version there is little left that time could change.
        rosters = [{frozenset(_opponents(*game)) for game in arm.played} for arm in (base, cand)]
        versions = {episode.game_version for arm in (base, cand) for episode, _ in arm.played}
        frozen = rosters[0] == rosters[1] and len(versions) == 1 and None not in versions
        found.append(
            _mismatch("time window", f"the arms were played {apart.days} days apart", None if frozen else "verdict")
        )
    return found


def _unlike_snapshots(base: Arm, cand: Arm) -> Iterator[Mismatch]:
    """The same play measures differently at another cadence."""
    cadences = base.measurements.cadences

    def traits(episode: Episode, ours: Sequence[Seat]) -> list[str] | None:
        cadence = cadences.of_episodes.get(episode.id)
        return [f"a snapshot every {count(cadence, 'tick')}"] if cadence else None

    if any(metric.name in cadences.matter_to for metric in base.measurements.wanted.values()):
        yield from _compare("snapshot cadence", traits, False, base, cand)


def unfair_meetings(base: Arm, cand: Arm) -> list[Mismatch]:
    """Head to head, the two must be rivals on equal terms."""
    counts = Counter[str]()
    for (_, old), (_, new) in zip(base.played, cand.played, strict=True):
        counts["sides"] += bool({seat.side for seat in old} & {seat.side for seat in new})
        counts["roles"] += {seat.role for seat in old} != {seat.role for seat in new}
    faults = {"sides": "the two were teammates", "roles": "the two held different roles"}
    found = [
        _mismatch(what, f"({fault} in {counts[what]} of {len(cand.played)} games)", "verdict", cuts_both_ways=True)
        for what, fault in faults.items()
        if counts[what]
    ]
    return [*found, *_compare("fallbacks", _fallbacks, False, base, cand)]


def unequal_logs(result: Comparison) -> list[Mismatch]:
    """A crash that the game outlived shows only in logs, so the arm with fewer of them looks cleaner."""
    base = result.errors["baseline"]
    cand = result.errors["candidate"]
    if not (base.games and cand.games):
        return []
    gap = base.seats_with_logs / base.seats - cand.seats_with_logs / cand.seats
    if abs(gap) <= _TOLERABLE_GAP_IN_LOGS:
        return []
    detail = (
        f"{base.seats_with_logs} of the baseline's {base.seats} seats have one, and {cand.seats_with_logs} of the "
        f"candidate's {cand.seats}, so {OWN_FAILURES.name} flatters the {'candidate' if gap > 0 else 'baseline'}"
    )
    if result.target == OWN_FAILURES.name:
        return [_mismatch("their logs", detail, "verdict", cuts_both_ways=True)]
    flatters_a_guard = gap > 0 and any(guard.metric == OWN_FAILURES.name for guard in result.guards)
    return [_mismatch("their logs", detail, "best" if flatters_a_guard else None)]


def _compare(what: str, traits: Traits, fixed: bool, base: Arm, cand: Arm) -> Iterator[Mismatch]:
    """Opponents drawn from one pool differ by chance, so only a surprising difference counts (Bonferroni)."""
    a, m = _count(traits, base)
    b, n = _count(traits, cand)
    every = sorted(a | b) if m and n else []
    clear, slight = [], []
    for trait in every:
        pooled, gap = (a[trait] + b[trait]) / (m + n), abs(a[trait] / m - b[trait] / n)
        surprising = gap > -ndtri(_CHANCE / 2 / len(every)) * sqrt(pooled * (1 - pooled) * (1 / m + 1 / n))
        surprising = surprising and fisher(a[trait], m, b[trait], n) < _CHANCE / len(every)
        words = f"{trait}: {a[trait]} of {m} baseline games, {b[trait]} of {n} candidate games"
        if surprising or (gap == 1 and min(m, n) > 1):
            clear.append(words)
        elif fixed and gap:
            slight.append(words)
    if differences := clear or slight:
        detail = listing((f"({words})" for words in differences), 2)
        yield _mismatch(what, detail, "verdict" if clear else None, cuts_both_ways=what in _CUT_BOTH_WAYS)


def _count(traits: Traits, arm: Arm) -> tuple[Counter[str], int]:
    """In how many games each trait holds, and of how many games that is recorded."""
    recorded = [set(found) for game in arm.played if (found := traits(*game)) is not None]
    return Counter(trait for found in recorded for trait in found), len(recorded)


def _mismatch(what: str, detail: str, blocks: Step | None, *, cuts_both_ways: bool = False) -> Mismatch:
    return Mismatch(
        "unlike_games" if cuts_both_ways else "mismatch",
        f"The arms differ in {what}: {detail}.",
        blocks,
        "the arms did not match" if blocks else "",
        what=what,
        detail=detail,
        cuts_both_ways=cuts_both_ways,
    )


def fisher(hits: int, games: int, other_hits: int, other_games: int) -> float:
    """His exact test, two-sided. The normal approximation is fooled by one odd game in a small arm beside a large."""
    total = hits + other_hits
    ways = [comb(games, own) * comb(other_games, total - own) for own in range(min(total, games) + 1)]
    return sum(each for each in ways if each <= ways[hits]) / sum(ways)
