"""Crewrift: crew do tasks and vote, imposters kill.

Scores have had two meanings. They were *summed rewards* (100 a win, 1 a task, 10 a kill, less penalties, and -100
for a failed connection) and are now *win points* (3 for an imposter's win, 1 for a crew win, else 0, a failed
connection included). So a score cannot tell a dead game from a lost one; the timeout arrays can.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, ClassVar

from coworld_shared.errors import InputError
from coworld_shared.games.game import Game, Moment
from coworld_shared.games.metrics import SCORE, Traits
from coworld_shared.games.reading import Reading
from coworld_shared.games.results import Results, require_numbers
from coworld_shared.games.rules import Outcome, Rules, apply, blank_outcome
from coworld_shared.games.scoresheet import Fraction, Measure, Result, Scoresheet, Seat, per_seat
from coworld_shared.metric import Metric
from coworld_shared.platform.models import Json
from coworld_shared.words import count, listing

CREW, IMPOSTER = "crew", "imposter"
WIN_POINTS, SUMMED_REWARDS = "win points", "summed rewards"
_STATS = ("tasks", "kills", "vote_players", "vote_skip", "vote_timeout")
_ARRAYS = (*_STATS, "win", CREW, IMPOSTER, "connect_timeout", "disconnect_timeout")
_FAILED_CONNECTION_SCORE = -100


def _array(document: Json, key: str, seats: int) -> list[float]:
    values = document[key]
    if not (isinstance(values, list) and len(values) == seats):
        raise ValueError(f"`{key}` should list {seats} seats")
    numbers = list(map(float, values))
    require_numbers(f"`{key}`", numbers)
    return numbers


def _results(wins: Sequence[bool]) -> list[Result]:
    otherwise: Result = "loss" if any(wins) else "draw"
    return ["win" if won else otherwise for won in wins]


def _stat(name: str, value: Callable[[float], float] = float) -> Measure:
    return per_seat(lambda seat: value(seat.stats[name]) if name in seat.stats else None)


def _lost_nearly_won(sheet: Scoresheet, seat: Seat) -> Fraction | None:
    if "tasks" not in seat.stats or seat.win is None:
        return None
    done, assigned = (0, 1) if seat.win else _crew_tasks(sheet)
    return float(done >= 0.85 * assigned), 1.0


def _crew_tasks(sheet: Scoresheet) -> tuple[float, float]:
    """Done, and assigned."""
    done = [seat.stats.get("tasks", 0) for seat in sheet.seats if seat.role == CREW]
    return sum(done), len(done) * (sheet.config or {}).get("tasksPerPlayer", 8)


def _penalty(sheet: Scoresheet, seat: Seat) -> Fraction | None:
    if sheet.scoring != SUMMED_REWARDS or seat.score is None or not {"tasks", "kills"} <= seat.stats.keys():
        return None
    return 100 * bool(seat.win) + seat.stats["tasks"] + 10 * seat.stats["kills"] - seat.score, 1.0


def _flaw(name: str, meaning: str, *roles: str, is_outcome: bool = False) -> Metric:
    return Metric(name, meaning, "rate", "lower", roles, is_outcome=is_outcome)


class Crewrift(Game):
    name = "crewrift"
    roles = (CREW, IMPOSTER)
    coded_fields = _ARRAYS
    score = replace(SCORE, kind="bounded")
    own_metrics: ClassVar = {
        Metric("kills", "Kills in a game as imposter.", "bounded", roles=(IMPOSTER,)): _stat("kills"),
        Metric("tasks", "Tasks done in a game as crew, a ghost's included.", "bounded", roles=(CREW,)): _stat("tasks"),
        _flaw("no_vote_rate", "Share of games with a missed vote."): _stat("vote_timeout", lambda n: n > 0),
        _flaw("imposter_no_kills_rate", "Share of games with no kill.", IMPOSTER): _stat("kills", lambda n: n == 0),
        _flaw("crew_low_tasks_rate", "Share of games with four tasks or fewer.", CREW): _stat(
            "tasks", lambda n: n <= 4
        ),
        _flaw(
            "crew_lost_nearly_won_rate", "Share of games lost with 85% of all tasks done.", CREW, is_outcome=True
        ): _lost_nearly_won,
        Metric("penalty", "Points lost to penalties, where scores are summed rewards.", "bounded", "lower"): _penalty,
    }

    @classmethod
    def is_called(cls, coworld_name: str) -> bool:
        return coworld_name.lower().startswith("crewrift")

    @classmethod
    def wrote(cls, results: Json) -> bool:
        return {CREW, IMPOSTER, "kills"} <= results.keys()

    @property
    def names_winner(self) -> bool:
        return True

    def traits(self, sheets: Sequence[Scoresheet]) -> Traits:
        return Traits(names_winner=True)

    def read(self, results: Results, learned: Rules | None = None) -> tuple[Reading, Rules]:
        if results.document is None or "win" not in results.document:
            outcome = self._from_scores(results)
        else:
            outcome = self._from_arrays(results, results.document)
        outcome = apply(self.stated, results, outcome)
        return Reading(results, self.stated, outcome), Rules()

    def _from_arrays(self, results: Results, document: Json) -> Outcome:
        scores = results.scores
        slots = range(results.seats)
        arrays = {key: _array(document, key, results.seats) for key in _ARRAYS if document.get(key) is not None}
        flagged = {key: frozenset(compress(slots, arrays[key])) for key in arrays if key not in _STATS}
        dealt = dict.fromkeys(flagged.get(CREW, ()), CREW) | dict.fromkeys(flagged.get(IMPOSTER, ()), IMPOSTER)
        roles = list(map(dealt.get, slots))
        wins = [slot in flagged["win"] for slot in slots]
        played = Outcome(scores, roles, roles, _results(wins), {key: arrays[key] for key in _STATS if key in arrays})
        if flagged.get("connect_timeout"):
            # No roles were dealt, although the seats that did join are marked as crew.
            undealt = [None for _ in slots]
            at_fault = flagged["connect_timeout"]
            return replace(played, roles=undealt, teams=undealt, failure="connect_timeout", at_fault=at_fault)
        if flagged.get("disconnect_timeout"):
            return replace(played, failure="disconnect_timeout", at_fault=flagged["disconnect_timeout"])
        if "connect_timeout" not in arrays and not any(wins) and _FAILED_CONNECTION_SCORE in scores:
            return self._from_scores(results)
        if None in roles and CREW in arrays:
            absent = frozenset(slot for slot in slots if roles[slot] is None)
            return replace(played, failure="no_role_dealt", at_fault=absent)
        as_points = all(score in (1, 3) if win else score == 0 for score, win in zip(scores, wins, strict=True))
        return replace(played, scoring=WIN_POINTS if as_points else SUMMED_REWARDS)

    def _from_scores(self, results: Results) -> Outcome:
        scores = results.scores
        forced = self.forced_roles(results.config)
        roles = [forced.get(slot) for slot in range(results.seats)]
        unknown = replace(blank_outcome(scores), roles=roles, teams=roles)
        failed = frozenset(slot for slot, score in enumerate(scores) if score == _FAILED_CONNECTION_SCORE)
        if failed:
            never_started = set(scores) <= {0, _FAILED_CONNECTION_SCORE}
            failure = "connect_timeout" if never_started else "disconnect_timeout"
            return replace(unknown, failure=failure, at_fault=failed)
        if not any(scores):  # under win points, a game that was played always has a winner
            return replace(unknown, failure="no_winner")
        if set(scores) <= {0, 1, 3}:
            return replace(unknown, results=_results([score > 0 for score in scores]), scoring=WIN_POINTS)
        return replace(unknown, scoring=SUMMED_REWARDS)

    def moments(self, sheet: Scoresheet, ours: Sequence[Seat]) -> Iterator[Moment]:
        for seat in ours:
            if seat.role == IMPOSTER and seat.stats.get("kills") == 0:
                team = sum(other.stats["kills"] for other in sheet.seats)
                reason = f"It {'won' if seat.win else 'lost'} as imposter with 0 kills; its side made {team:g}."
                yield Moment("carried" if seat.win else "no_kills", 0.7 + min(team, 5) / 25, reason)
            if seat.role == CREW and not seat.win and "tasks" in seat.stats:
                done, assigned = _crew_tasks(sheet)
                if assigned > done >= 0.85 * assigned:
                    reason = f"The crew lost with {done:g} of {assigned:g} tasks done; it did {seat.stats['tasks']:g}."
                    yield Moment("nearly_won", 0.75 * done / assigned - seat.stats["tasks"] / 100, reason)
            if missed := seat.stats.get("vote_timeout"):
                yield Moment(
                    "missed_votes", 0.5 + min(missed, 6) / 20, f"It let {count(int(missed), 'vote')} time out."
                )

    def forced_roles(self, config: Json) -> dict[int, str]:
        slots = config.get("slots")
        entries = enumerate(slots if isinstance(slots, list) else [])
        return {slot: entry["role"] for slot, entry in entries if isinstance(entry, dict) and entry.get("role")}

    def force_roles(self, roles: Mapping[int, str], config: Json, seats: int) -> dict[str, Any]:
        if unknown := set(roles.values()) - set(self.roles):
            raise InputError(f"Crewrift has no role {listing(unknown)}. Its roles are {listing(self.roles)}.")
        # An override replaces the whole array, so the variant's colours and roles are carried over.
        slots: list[dict[str, Any]] = [*(config.get("slots") or []), *[{}] * seats][:seats]
        return {"slots": [entry | ({"role": roles[n]} if n in roles else {}) for n, entry in enumerate(slots)]}
