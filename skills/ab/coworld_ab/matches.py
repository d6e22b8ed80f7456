"""Judging a run on the games that its folder holds."""

import functools
import operator
from dataclasses import dataclass, replace

from coworld_ab.advice import confirming_command
from coworld_ab.arms import Arm, head_to_head, make_arms
from coworld_ab.compare import compare, target_of
from coworld_ab.comparison import Comparison
from coworld_ab.judge import handicap
from coworld_ab.lineup import BASELINE, CANDIDATE
from coworld_ab.open_rule import Checkpoint, Course, OpenRule
from coworld_ab.question import Question
from coworld_ab.resuming import RunRecord
from coworld_requests.ledger import Ledger
from coworld_shared.episodes.reader import scan
from coworld_shared.estimator import estimate
from coworld_shared.files import digest
from coworld_shared.games.metrics import OWN_FAILURES
from coworld_shared.text import read_text
from coworld_warehouse.measurements import RUN_WAREHOUSE, EventSource, measure
from coworld_warehouse.metrics import sql_file
from coworld_warehouse.settings import Settings

Arms = dict[str, tuple[Arm, Arm]]
"""For each candidate's arm, the baseline and that candidate."""


@dataclass(frozen=True)
class Match:
    """One candidate against the baseline, on the games so far."""

    base: Arm
    cand: Arm
    comparison: Comparison

    def cautioned(self, *cautions: str) -> "Match":
        return replace(self, comparison=replace(self.comparison, cautions=[*self.comparison.cautions, *cautions]))


def read_arms(
    ledger: Ledger[RunRecord], question: Question, also_measured: tuple[str, ...], settings: Settings
) -> Arms:
    lineup = ledger.about.lineup
    episodes = {arm: scan([ledger.folder / arm]) for arm in lineup.policies}
    source = EventSource(ledger.folder / RUN_WAREHOUSE, "always", settings=settings)
    wanted = [question.target, *question.guards, *also_measured]
    everything = functools.reduce(operator.add, episodes.values())
    found = measure(everything, wanted, source, logged=True, growing=lineup.game)
    if question.head_to_head:
        return {CANDIDATE: head_to_head(episodes[CANDIDATE], lineup.baseline, lineup.candidate, found)}
    may_pair = not question.until_decided
    return {
        arm: make_arms(episodes[BASELINE], episodes[arm], lineup.baseline, policy, found, may_pair=may_pair)
        for arm, policy in lineup.candidates.items()
    }


def judge_arms(ledger: Ledger[RunRecord], question: Question, arms: Arms) -> dict[str, Match]:
    courses = _courses(ledger.about, question, arms) if question.until_decided else {}
    matches = {}
    for arm, (base, cand) in arms.items():
        comparison = replace(compare(base, cand, question, courses.get(arm)), reused=ledger.about.reused)
        comparison = replace(comparison, confirm_with=confirming_command(comparison, question, ledger.server))
        edits = _edits_to_the_target(ledger, question) if comparison.main else []  # until then it may need mending
        matches[arm] = Match(base, cand, comparison).cautioned(*base.measurements.warnings, *edits)
    return matches


def _courses(about: RunRecord, question: Question, arms: Arms) -> dict[str, Course]:
    targets = {arm: target_of(*pair, question) for arm, pair in arms.items()}
    sign = targets[CANDIDATE].metric.sign
    rule = OpenRule(question.lift or 0, sign, len(arms), about.reused is not None, paired=question.head_to_head)
    return rule.replay({arm: target.overall for arm, target in targets.items()}, about.checkpoints)


def checkpoint(question: Question, arms: Arms) -> Checkpoint:
    """A look at every game that these arms have now."""
    targets = {arm: target_of(*pair, question) for arm, pair in arms.items()}
    handicaps = {arm: handicap(targets[arm], _failures(cand) - _failures(base)) for arm, (base, cand) in arms.items()}
    baseline = len(next(iter(targets.values())).base)
    return Checkpoint(baseline, {arm: len(target.cand) for arm, target in targets.items()}, handicaps)


def _failures(arm: Arm) -> float:
    found = estimate(arm.seats(OWN_FAILURES).tally(OWN_FAILURES))
    return found.value if found else 0


def _edits_to_the_target(ledger: Ledger[RunRecord], question: Question) -> list[str]:
    file = sql_file(question.target, ledger.about.lineup.game)
    if file is None:
        return []
    now = digest(read_text(file))
    if ledger.about.target_sql is None:
        ledger.about.target_sql = now
        ledger.save()
    if ledger.about.target_sql == now:
        return []
    return [f"{file.name} was edited after results were seen, so confirm this on fresh games."]
