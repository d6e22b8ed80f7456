"""From tallies to verdicts: one target decides, and every other metric is a scan for regressions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from coworld_ab import rule
from coworld_ab.comparison import Delta, Verdict
from coworld_shared.estimator import ALL, Tally
from coworld_shared.games.game import OWN_FAILURES
from coworld_shared.metric import Metric


@dataclass(frozen=True)
class Measured:
    """One metric in both arms. `roles` names the tallies' columns, and `settled` is as in `rule.Design`."""

    metric: Metric
    roles: Sequence[str | None]
    base: Tally
    cand: Tally
    settled: tuple[int, int] | None = None


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    main: rule.Finding | None
    deltas: list[Delta]
    withheld: str | None


def judge(measured: Sequence[Measured], design: rule.Design, margin: float | None = None) -> Judgement:
    """The first of `measured` is the target."""
    target, metrics = measured[0], {each.metric.name: each.metric for each in measured}
    findings = {(each.metric.name, group): found for each in measured for group, found in _findings(each, design)}
    main = findings.get((target.metric.name, ALL))
    # With one role, a role's finding is the overall one again; it must not be paid for twice.
    scan = list({id(f): f for f in findings.values() if f is not main and f.p is not None}.values())
    adjusted = dict(zip(map(id, scan), rule.holm([f.p or 0.0 for f in scan]), strict=True))
    verdict, withheld = _verdict(main, target.metric, margin), None
    if main and verdict == "improved":
        withheld = _wins_by_dying(main, target, findings.get((OWN_FAILURES.name, ALL)))
        verdict = "inconclusive" if withheld else verdict
    deltas = []
    for (name, group), f in findings.items():
        p = f.p if f is main else adjusted.get(id(f))
        flagged = _verdict(f, metrics[name], None) if p is not None and p <= rule.ALPHA else "inconclusive"
        word = verdict if f is main else flagged
        deltas.append(Delta(name, group, f.base, f.cand, f.diff, f.low, f.high, f.n_base, f.n_cand, p, word))
    return Judgement(verdict, main, deltas, withheld)


def _findings(measured: Measured, design: rule.Design) -> Iterator[tuple[str, rule.Finding]]:
    """The metric overall, then for each role."""
    metric, roles, a, b = measured.metric, measured.roles, measured.base, measured.cand
    minimum = rule.MIN_EPISODES_LONG_TAILED if metric.kind == "unbounded" else rule.MIN_EPISODES
    paired = design.paired and not metric.counts_dead_games  # a dead game has no partner
    design = replace(design, settled=measured.settled, minimum=minimum, paired=paired)
    if (overall := rule.analyse(a, b, design) if roles else None) is None:
        return
    yield ALL, overall
    parts = [(role, rule.analyse(a.role(n), b.role(n), design)) for n, role in enumerate(roles) if len(roles) > 1]
    parts = [(role, found) for role, found in parts if found] or [(roles[0], overall)]
    for role, found in parts:
        if found and role not in (None, ALL):
            yield str(role), overall if len(parts) == 1 else found


def _verdict(finding: rule.Finding | None, metric: Metric, margin: float | None) -> Verdict:
    if finding and finding.direction:
        return "improved" if finding.direction == metric.sign else "regressed"
    if finding and margin and finding.p is not None and finding.low is not None and finding.high is not None:
        return "equivalent" if -margin < finding.low <= finding.high < margin else "inconclusive"
    return "inconclusive"


def _wins_by_dying(main: rule.Finding, target: Measured, failures: rule.Finding | None) -> str | None:
    """Dead games are dropped, so a candidate that crashes when it is losing would otherwise look better."""
    metric = target.metric
    if failures is None or failures.diff <= 0 or metric.counts_dead_games:
        return None
    seen = [arm.numerator[arm.seats > 0] / arm.denominator[arm.seats > 0] for arm in (target.base, target.cand)]
    worst = metric.sign * min(float((metric.sign * values).min()) for values in seen)
    if metric.kind == "rate":
        worst = float(metric.sign < 0)
    if failures.diff < 2 * failures.se and main.survives(failures.diff * abs(main.cand - worst)):
        return None
    return (
        f"The candidate crashed or disconnected in {OWN_FAILURES.show(failures.cand)} of its games, against "
        f"{OWN_FAILURES.show(failures.base)}. Dropping those games could explain the gain."
    )
