"""From tallies to verdicts: one target decides, and every other metric is a scan for regressions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from coworld_ab.comparison import Delta, Verdict
from coworld_ab.rules import planned as rule
from coworld_ab.rules.open_rule import Course
from coworld_ab.rules.planned import Analysis, Schedule
from coworld_shared.estimator import ALL, Indexes, Tally
from coworld_shared.games.metrics import OWN_FAILURES
from coworld_shared.metric import Metric
from coworld_shared.seats import NO_ROLE


@dataclass(frozen=True)
class Measured:
    """One metric in both arms. `roles` names the tallies' columns, and `settled` is as in `Schedule`."""

    metric: Metric
    roles: Sequence[str]
    base: Tally
    cand: Tally
    settled: tuple[int, int] | None = None
    cells: tuple[Indexes, Indexes] | None = None
    """Each game's, in each arm. Overall, both arms then weight the cells alike."""

    @property
    def overall(self) -> tuple[Tally, Tally]:
        if self.cells:
            return self.base.by_cell(self.cells[0]), self.cand.by_cell(self.cells[1])
        return self.base, self.cand


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    main: Analysis | None
    deltas: list[Delta]
    withheld: str | None


@dataclass(frozen=True)
class _Test:
    metric: Metric
    groups: list[str]
    """With one role, the overall test is that role's too, and must not be paid for twice."""
    analysis: Analysis


def judge(
    measured: Sequence[Measured],
    schedule: Schedule,
    margin: float | None = None,
    course: Course | None = None,
    deaths: Measured | None = None,
) -> Judgement:
    """The first of `measured` is the target. With a `course`, the open rule has judged it.

    `deaths` are the failures that cost a game its result. By default, all are taken to have.
    """
    target = measured[0]
    tests = _tests(target, schedule, course.analysis if course else None) + [
        test for each in measured[1:] for test in _tests(each, schedule)
    ]
    overall = {test.metric.name: test.analysis for test in tests if ALL in test.groups}
    main = overall.get(target.metric.name)
    verdict = _verdict(main, target.metric, margin) if main else "inconclusive"
    withheld = None
    failures = overall.get(OWN_FAILURES.name)
    if deaths:
        failures = next((test.analysis for test in _tests(deaths, schedule)), None)
    if main and failures:
        is_in_doubt = (
            course.state == "distrusted" if course else verdict == "improved" and _wins_by_dying(main, target, failures)
        )
        withheld = _on_failures(failures) if is_in_doubt else None
    if withheld:
        verdict = "inconclusive"
    deltas = _deltas(tests[0], main.p, verdict) if main else []
    scan = tests[1:] if main else tests
    # A metric with no better end is only described.
    adjusted = rule.holm([None if test.metric.better == "neither" else test.analysis.p for test in scan])
    for test, p in zip(scan, adjusted, strict=True):
        is_flagged = p is not None and p <= rule.ALPHA
        deltas += _deltas(test, p, _verdict(test.analysis, test.metric) if is_flagged else "inconclusive")
    return Judgement(verdict, main, deltas, withheld)


def _tests(measured: Measured, schedule: Schedule, ruled: Analysis | None = None) -> list[_Test]:
    """The metric overall, then in each role."""
    metric = measured.metric
    paired = schedule.paired and not metric.counts_dead_games  # a dead game has no partner
    schedule = replace(schedule, settled=measured.settled, minimum=rule.fewest_episodes(metric), paired=paired)
    overall = (ruled or rule.analyse(*measured.overall, schedule)) if measured.roles else None
    if overall is None:
        return []
    by_role = dict.fromkeys(measured.roles, overall)
    if len(measured.roles) > 1:
        analysed = {
            role: rule.analyse(measured.base.role(column), measured.cand.role(column), schedule)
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


def _wins_by_dying(main: Analysis, target: Measured, failures: Analysis) -> bool:
    """Dead games are dropped, so a candidate that crashes when it is losing would otherwise look better."""
    if failures.diff <= 0 or target.metric.counts_dead_games:
        return False
    return is_beyond_chance(failures) or not main.survives(handicap(target, failures.diff))


def is_beyond_chance(failures: Analysis) -> bool:
    return failures.diff >= 2 * failures.se


def _on_failures(failures: Analysis) -> str:
    return (
        f"The candidate crashed, hung or disconnected in {OWN_FAILURES.show(failures.cand)} of its games, against "
        f"{OWN_FAILURES.show(failures.base)}. Dropping those games could explain the gain."
    )


def handicap(target: Measured, extra_failures: float) -> float:
    """The most of a gain that this excess in the candidate's share of dead games could explain."""
    if (
        extra_failures <= 0
        or target.metric.counts_dead_games
        or not (target.cand.seats.any() and target.base.seats.any())
    ):
        return 0
    value = target.cand.numerator.sum() / target.cand.denominator.sum()
    return float(extra_failures * abs(value - _worst_value(target)))


def _worst_value(target: Measured) -> float:
    """The bad end of a rate; of any other metric, the worst that either arm has shown."""
    sign = target.metric.sign
    if target.metric.kind == "rate":
        return float(sign < 0)
    seen = (arm.numerator[arm.seats > 0] / arm.denominator[arm.seats > 0] for arm in (target.base, target.cand))
    return sign * min(float((sign * values).min()) for values in seen)
