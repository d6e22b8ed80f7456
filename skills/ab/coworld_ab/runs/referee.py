"""Judging a run on the games that it has so far."""

import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from coworld_ab.comparison import Comparison
from coworld_ab.judging.arms import Arm, head_to_head, make_arms
from coworld_ab.judging.compare import compare, contest_of, guards_of
from coworld_ab.question import Question
from coworld_ab.rules.rule import Pace, Rule, look_at, rule_for
from coworld_ab.stored.record import BASELINE, CANDIDATE, RunRecord
from coworld_shared.concerns import Concern, notes
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.scoring import read_alike
from coworld_shared.files import digest
from coworld_shared.text import read_text
from coworld_warehouse.definitions.metrics import sql_file
from coworld_warehouse.measurements import EventSource, measure

Arms = dict[str, tuple[Arm, Arm]]
"""For each candidate's arm, the baseline and that candidate."""


@dataclass(frozen=True)
class Match:
    """One candidate against the baseline, on the games so far."""

    base: Arm
    cand: Arm
    comparison: Comparison


@dataclass(frozen=True)
class Referee:
    record: RunRecord
    save: Callable[[], None]
    """Stores the record, once it has changed."""
    question: Question
    events: EventSource
    pace: Pace = Pace()  # noqa: RUF009
    also_measured: Sequence[str] = ()

    @property
    def rule(self) -> Rule:
        record = self.record
        return rule_for(self.question, self.pace, record.checkpoints, has_saved_games=record.reused is not None)

    def arms(self, episodes: Mapping[str, EpisodeSet]) -> Arms:
        lineup = self.record.lineup
        episodes = dict(zip(episodes, read_alike(*episodes.values()), strict=True))
        everything = functools.reduce(operator.add, episodes.values())
        wanted = [*self.question.metrics, *self.also_measured]
        found = measure(everything, wanted, self.events, logged=True, growing=lineup.game)
        if self.question.head_to_head:
            return {CANDIDATE: head_to_head(episodes[CANDIDATE], lineup.baseline, lineup.candidate, found)}
        may_pair = not self.rule.is_open
        return {
            arm: make_arms(episodes[BASELINE], episodes[arm], lineup.baseline, policy, found, may_pair=may_pair)
            for arm, policy in lineup.candidates.items()
        }

    def judge(self, arms: Arms) -> dict[str, Match]:
        courses = self.rule.courses({arm: contest_of(*pair, self.question) for arm, pair in arms.items()})
        matches = {}
        for arm, (base, cand) in arms.items():
            result = replace(compare(base, cand, self.question, courses[arm]), reused=self.record.reused)
            result = result.with_concerns(*self.record.concerns(cand.policy))
            result = result.with_concerns(*notes("build", base.measurements.warnings))
            if result.main:  # until then, a fault in the target's SQL may need mending
                result = result.with_concerns(*self._edits_to_the_target())
            matches[arm] = Match(base, cand, result)
        return matches

    def look(self, arms: Arms) -> None:
        """Record a look at these candidates. A race tests their guards too, so that it can go on without its leader."""
        contests = {arm: contest_of(*pair, self.question) for arm, pair in arms.items()}
        failed_guards = {}
        is_a_race = bool(self.question.more_candidates)
        for arm, (base, cand) in arms.items():
            guards = guards_of(base, cand, self.question.promises, contests[arm].target.metric, at_a_look=True)
            failed = [guard for guard in guards if guard.wants_more_games or (is_a_race and not guard.passed)]
            if failed:
                failed_guards[arm] = failed
        self.record.checkpoints.append(look_at(contests, failed_guards))
        self.save()

    def _edits_to_the_target(self) -> Iterator[Concern]:
        file = sql_file(self.question.target, self.record.lineup.game)
        if file is None:
            return
        now = digest(read_text(file))
        if self.record.target_sql is None:
            self.record.target_sql = now
            self.save()
        if self.record.target_sql != now:
            text = f"{file.name} was edited after results were seen, so confirm this on fresh games."
            yield Concern("exploratory", text, "best", "the target was edited after results were seen")
