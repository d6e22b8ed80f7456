"""Judging a run on the games that its folder holds."""

import functools
import operator
from dataclasses import dataclass, replace
from pathlib import Path

from coworld_ab.comparison import Comparison
from coworld_ab.hosted.lineup import BASELINE, CANDIDATE
from coworld_ab.hosted.resuming import RunRecord
from coworld_ab.judging.arms import Arm, head_to_head, make_arms
from coworld_ab.judging.compare import compare, deaths_of, target_of
from coworld_ab.judging.judge import handicap, is_beyond_chance
from coworld_ab.question import Question
from coworld_ab.reporting.advice import with_commands
from coworld_ab.rules.open_rule import Checkpoint, Course, OpenRule
from coworld_ab.rules.planned import Schedule, analyse
from coworld_ab.runs.decision import Reason
from coworld_requests.budget import Spending
from coworld_requests.ledger import Ledger
from coworld_shared.episodes.reader import scan
from coworld_shared.errors import PlatformError
from coworld_shared.files import digest
from coworld_shared.text import read_text
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.definitions.metrics import sql_file
from coworld_warehouse.measurements import RUN_WAREHOUSE, EventSource, measure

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


@dataclass(frozen=True)
class Run:
    folder: Path
    matches: dict[str, Match]
    """By each candidate's arm."""
    request_ids: list[str]
    """Its own."""
    spending: Spending
    stopped: Reason
    detail: str = ""
    """What the platform refused, what is still running, or what the next look would cost."""

    @property
    def match(self) -> Match:
        """The winner's, or else that of the candidate which has done best."""
        return max(self.matches.values(), key=lambda match: match.comparison.rank)

    @property
    def exit_code(self) -> int:
        return {"deadline": 1, "no events": 1, "refused": 1, "credits": PlatformError.exit_code}.get(self.stopped, 0)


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
        comparison = with_commands(comparison, question, ledger.about.lineup.league_id, ledger.server)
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
    handicaps = {}
    crashing = []
    for arm, (base, cand) in arms.items():
        deaths = deaths_of(base, cand)
        failures = analyse(deaths.base, deaths.cand, Schedule())
        handicaps[arm] = handicap(targets[arm], failures.diff if failures else 0)
        if failures and handicaps[arm] and is_beyond_chance(failures):
            crashing.append(arm)
    size = min(len(cand.played) for _, cand in arms.values())
    baseline = len(next(iter(targets.values())).base)
    return Checkpoint(size, baseline, {arm: len(target.cand) for arm, target in targets.items()}, handicaps, crashing)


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
