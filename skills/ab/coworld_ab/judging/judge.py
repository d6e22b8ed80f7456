"""From tallies to verdicts: one target decides, and every other metric is a scan for regressions."""

from collections.abc import Sequence
from dataclasses import dataclass

from coworld_ab.comparison import Delta, Verdict
from coworld_ab.rules import planned
from coworld_ab.rules.contest import Measured
from coworld_ab.rules.planned import Analysis, Schedule
from coworld_shared.estimator import ALL
from coworld_shared.metric import Metric
from coworld_shared.seats import NO_ROLE


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    deltas: list[Delta]


@dataclass(frozen=True)
class _Test:
    metric: Metric
    groups: list[str]
    """With one role, the overall test is that role's too, and must not be paid for twice."""
    analysis: Analysis


def judge(
    target: Measured, main: Analysis | None, others: Sequence[Measured], schedule: Schedule, margin: float | None = None
) -> Judgement:
    """`main` is what a rule has made of the target."""
    own = _tests(target, main, schedule)
    scan = own[1:]
    for measured in others:
        scan += _tests(measured, measured.analyse(schedule), schedule)
    verdict: Verdict = "inconclusive"
    deltas = []
    if own:
        verdict = _verdict(own[0].analysis, target.metric, margin)
        deltas = _deltas(own[0], own[0].analysis.p, verdict)
    # A metric with no better end is only described.
    adjusted = planned.holm([None if test.metric.better == "neither" else test.analysis.p for test in scan])
    for test, p in zip(scan, adjusted, strict=True):
        is_flagged = p is not None and p <= planned.ALPHA
        deltas += _deltas(test, p, _verdict(test.analysis, test.metric) if is_flagged else "inconclusive")
    return Judgement(verdict, deltas)


def _tests(measured: Measured, overall: Analysis | None, schedule: Schedule) -> list[_Test]:
    """The metric overall, then in each role."""
    metric = measured.metric
    if overall is None or not measured.roles:
        return []
    by_role = dict.fromkeys(measured.roles, overall)
    if len(measured.roles) > 1:
        analysed = {
            role: planned.analyse(measured.base.role(column), measured.cand.role(column), measured.on(schedule))
            for column, role in enumerate(measured.roles)
        }
        by_role = {role: analysis for role, analysis in analysed.items() if analysis}
    named = [role for role in by_role if role not in (NO_ROLE, ALL)]
    if len(by_role) == 1:
        return [_Test(metric, [ALL, *named], overall)]
    return [_Test(metric, [ALL], overall), *(_Test(metric, [role], by_role[role]) for role in named)]


def _deltas(test: _Test, p: float | None, verdict: Verdict) -> list[Delta]:
    found = test.analysis
    figures = (found.base, found.cand, found.diff, found.low, found.high, found.n_base, found.n_cand)
    return [Delta(test.metric.name, group, *figures, p, verdict) for group in test.groups]


def _verdict(found: Analysis, metric: Metric, margin: float | None = None) -> Verdict:
    if found.direction:
        return "improved" if found.direction == metric.sign else "regressed"
    if not margin or found.p is None or found.low is None or found.high is None:
        return "inconclusive"
    if not found.se:
        return "inconclusive"
    return "equivalent" if -margin < found.low and found.high < margin else "inconclusive"
