"""The two verdict rules behind one interface. A rule says how many games to play, and what they have shown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Protocol

from coworld_ab.comparison import Comparison, Needed
from coworld_ab.guards import Guard
from coworld_ab.question import Question
from coworld_ab.rules import looks, planned
from coworld_ab.rules.contest import Contest, Course, handicap, is_beyond_chance
from coworld_ab.rules.looks import Checkpoint
from coworld_ab.rules.open_lines import OpenLines
from coworld_ab.rules.planned import Analysis, Schedule
from coworld_requests.ledger import MAX_EPISODES

Settled = Literal["verdict", "futility"]

_USUAL_WAVE = 12
"""Episodes per arm of a planned run, before rounding up."""
_LOOKS_WITH_NO_VALUE = 5
"""After as many, a target is not merely rare."""


@dataclass(frozen=True)
class Pace:
    """How a rule may be applied. It can change between one invocation of a run and the next."""

    wave: int | None = None
    futility: bool = True
    beyond: float = 0
    """A gain too small to matter. A planned run goes on until it has shown more, or ruled out this plus the lift."""


class Rule(Protocol):
    is_open: ClassVar[bool]
    """It has no fixed size. It looks only when a whole wave is in, so it pairs no seeds and can take saved games."""

    def wave(self, round_: int, turn: int) -> int:
        """The games to buy of an arm at a time. A `round_` is one game in each cell; a `turn`, one in each seat."""

    def goal(self, round_: int) -> int:
        """The usable games that each candidate is to have: in all, or by the next look."""

    def courses(self, contests: Mapping[str, Contest]) -> dict[str, Course]:
        """By each candidate's arm."""

    def settles(self, result: Comparison, *, busy: bool) -> Settled | None:
        """Why more games of this candidate would change nothing, if they would not. `busy`: some are still out."""


def rule_for(
    question: Question, pace: Pace, checkpoints: Sequence[Checkpoint] = (), *, has_saved_games: bool = False
) -> Rule:
    if question.until_decided:
        return OpenRule(question.lift or 0, checkpoints, has_saved_games, pace)
    return PlannedRule(question.num, question.lift, pace)


@dataclass(frozen=True)
class PlannedRule:
    """It may stop after any game, and plays `num` in each arm at most. Games on disk are judged by it too."""

    is_open: ClassVar[bool] = False
    num: int = 0
    lift: float | None = None
    pace: Pace = Pace()

    def wave(self, round_: int, turn: int) -> int:
        has_room_for_turns = not self.pace.wave and round_ * turn <= MAX_EPISODES
        return _rounded_up(self.pace.wave or _USUAL_WAVE, round_ * turn if has_room_for_turns else round_)

    def goal(self, round_: int) -> int:
        return self.num - self.num % round_

    def courses(self, contests: Mapping[str, Contest]) -> dict[str, Course]:
        return {arm: self.course(contest) for arm, contest in contests.items()}

    def course(self, contest: Contest) -> Course:
        size = contest.schedule.planned
        main = contest.target.analyse(contest.schedule)
        course = Course(main, planned=size, holds_for_one_look=not contest.is_planned)
        if main is None:
            return course
        games = planned.harmonic(*contest.games)
        variance = main.se**2 * games
        if contest.complete and main.diff and main.se and not main.direction:
            per_arm = max(planned.episodes_needed(variance, main.diff), round(games) + 1)
            course = replace(course, needed=Needed(per_arm, per_arm - round(games)))
        if size:
            futile_at = None if main.direction else main.futile_at(contest.target.metric.sign, self.lift)
            course = replace(course, futile_at=futile_at, lift=self.lift or planned.resolvable(variance, size))
        return replace(course, is_distrusted=_wins_by_dying(main, contest))

    def settles(self, result: Comparison, *, busy: bool) -> Settled | None:
        if result.is_flat and not result.is_confounded:
            return "futility" if self.pace.futility and _has_ruled_out(self.lift, result) else None
        if result.verdict == "improved" and any(guard.wants_more_games for guard in result.guards):
            return None
        if result.verdict == "improved" and self.pace.beyond:
            return "verdict" if self._is_clear_of_the_threshold(result) and not busy else None
        if result.withheld or result.verdict != "inconclusive":
            return "verdict"
        return "futility" if result.futile_at and self.pace.futility and not result.margin else None

    def _is_clear_of_the_threshold(self, result: Comparison) -> bool:
        main = result.main
        if main is None or main.low is None or main.high is None:
            return False
        least, most = sorted(result.metrics[result.target].sign * end for end in (main.low, main.high))
        return least > self.pace.beyond or most < self.pace.beyond + (result.lift or 0)


def _has_ruled_out(lift: float | None, result: Comparison) -> bool:
    """Of a target that has not varied. A rare gain can take many games to show for the first time."""
    needed = planned.episodes_to_rule_out(result.metrics[result.target], lift)
    return result.main is not None and result.main.n_cand >= needed


def _wins_by_dying(main: Analysis, contest: Contest) -> bool:
    """Dead games are dropped, so a candidate that crashes when it is losing would otherwise look better."""
    target = contest.target
    if main.direction != target.metric.sign or target.metric.counts_dead_games:
        return False
    failures = contest.deaths.analyse(contest.schedule) if contest.deaths else None
    if failures is None or failures.diff <= 0:
        return False
    return is_beyond_chance(failures) or not main.survives(handicap(target, failures.diff))


@dataclass(frozen=True)
class OpenRule:
    """It goes on until each candidate has won or is not worth more games. Only its recorded looks decide."""

    is_open: ClassVar[bool] = True
    lift: float
    checkpoints: Sequence[Checkpoint] = ()
    has_saved_games: bool = False
    pace: Pace = Pace()

    def wave(self, round_: int, turn: int) -> int:
        return _rounded_up(self.pace.wave or looks.WAVE, round_)

    def goal(self, round_: int) -> int:
        return looks.next_look(self.checkpoints, self.wave(round_, 1))

    def courses(self, contests: Mapping[str, Contest]) -> dict[str, Course]:
        first = next(iter(contests.values()))
        sign = first.target.metric.sign
        if_flat = planned.episodes_to_rule_out(first.target.metric, self.lift)
        lines = OpenLines(self.lift, sign, len(contests), self.has_saved_games, first.schedule.paired, if_flat)
        return lines.replay({arm: contest.target.overall for arm, contest in contests.items()}, self.checkpoints)

    def settles(self, result: Comparison, *, busy: bool) -> Settled | None:
        if result.is_flat and not result.is_confounded:
            return None if result.state == "playing" else "futility"
        if result.state != "playing":
            return "verdict" if result.withheld or result.verdict != "inconclusive" else "futility"
        has_been_looked_at = self.checkpoints and result.episodes["candidate"].usable <= self.checkpoints[-1].size
        if result.withheld and has_been_looked_at:
            return "verdict"
        is_never_measured = result.main is None and len(self.checkpoints) >= _LOOKS_WITH_NO_VALUE
        return "futility" if is_never_measured else None


def look_at(contests: Mapping[str, Contest], failed_guards: dict[str, list[Guard]]) -> Checkpoint:
    """The record of a look at every game that the candidates still in the run have now."""
    handicaps = {}
    crashing = []
    for arm, contest in contests.items():
        deaths = contest.deaths
        failures = planned.analyse(deaths.base, deaths.cand, Schedule()) if deaths else None
        handicaps[arm] = handicap(contest.target, failures.diff if failures else 0)
        if failures and handicaps[arm] and is_beyond_chance(failures):
            crashing.append(arm)
    size = min(contest.games[1] for contest in contests.values())
    baseline = len(next(iter(contests.values())).target.base)
    candidates = {arm: len(contest.target.cand) for arm, contest in contests.items()}
    return Checkpoint(size, baseline, candidates, handicaps, crashing, failed_guards, waits_if_flat=True)


def _rounded_up(games: int, step: int) -> int:
    return math.ceil(games / step) * step
