"""Applying a design's locked rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from coworld_ab.comparison import UNKNOWN_WINNERS
from coworld_ab.guards import Guard
from coworld_ab.judging.compare import compare
from coworld_ab.question import Terms
from coworld_ab.reporting.advice import needs_confirming
from coworld_ab.reporting.wording import collapsed
from coworld_ab.runs.matches import Match
from coworld_experiment.design import HALF_WIDTHS_FOR_POWER, Design, Range
from coworld_experiment.evidence import Evidence
from coworld_experiment.records import Result, Ruling
from coworld_shared.episodes.assumptions import assumptions
from coworld_shared.errors import InputError
from coworld_shared.estimator import estimate
from coworld_shared.games.metrics import OF_THE_WINNER, OUTCOMES
from coworld_shared.metric import Metric
from coworld_shared.words import listing
from coworld_survey.leads import goes_with_winning


@dataclass(frozen=True)
class Reading:
    """One metric: the policy's value, the other side's, and the interval of their difference."""

    metric: Metric
    value: float
    other: float
    low: float | None
    high: float | None
    games: tuple[int, int]

    @property
    def seen(self) -> Range:
        return Range.of([self.low, self.high])


Reader = Callable[[str], Reading | None]
"""From one of the design's `all_metrics`."""


def from_query(design: Design, evidence: Evidence) -> Ruling:
    def read(name: str) -> Reading | None:
        metric = evidence.measurements.wanted[name]
        gap = evidence.gap(metric)
        if gap:
            return Reading(metric, gap.value, gap.other, gap.low, gap.high, (gap.episodes, gap.other_episodes))
        # Too few games, or none that vary: values without an interval.
        inside = evidence.seats.in_group(evidence.group)
        own, other = (estimate(evidence.seats.tally(metric, np.flatnonzero(s & inside))) for s in evidence.sides())
        if own and other:
            return Reading(metric, own.value, other.value, None, None, (own.episodes, other.episodes))
        return None

    notes = [
        *evidence.episodes.cautions(),
        *(f"Assumed: {line}" for line in assumptions(evidence.episodes.usable)),
        *evidence.measurements.cautions,
        "A query shows a difference and not its cause.",
    ]
    if not design.instrument.unseen:
        notes[-1] += " If the idea came from these same games, it is not yet independent evidence."
    if not (evidence.metric.is_outcome or goes_with_winning(evidence.seats, evidence.metric, evidence.group)):
        notes.append(f"These games do not show that {evidence.metric.name} goes with {evidence.seats.success}.")
    ruling = _rule(design, read, [f"Episodes: {evidence.episodes.accounting}"], notes)
    ruling = replace(ruling, games=len(evidence.episodes.usable))
    if evidence.episodes.distorts_wins and evidence.metric.name in OF_THE_WINNER:
        return _withheld(ruling, UNKNOWN_WINNERS)
    return ruling


def _withheld(ruling: Ruling, why: str) -> Ruling:
    return replace(ruling, result="inconclusive", evidence=f"{ruling.evidence} But: {why}")


def from_run(design: Design, match: Match) -> Ruling:
    def read(name: str) -> Reading | None:
        result = compare(match.base, match.cand, Terms(target=name))
        main = result.main
        if main is None:
            return None
        metric = result.metrics[result.target]
        return Reading(metric, main.cand, main.base, main.low, main.high, (main.n_cand, main.n_base))

    comparison = match.comparison
    counted = [f"{arm.capitalize()}: {accounting}" for arm, accounting in comparison.episodes.items()]
    assumed = [f"Assumed: {line}" for line in comparison.assumed]
    ruling = _rule(design, read, counted, [*comparison.cautions, *collapsed(comparison), *assumed])
    if ruling.result == "confirmed" and needs_confirming(comparison):
        how = f": {comparison.confirm_with}" if comparison.confirm_with else "."
        why = listing(needs_confirming(comparison))
        ruling = replace(ruling, notes=[*ruling.notes, f"Since {why}, confirm the gain in the league's own games{how}"])
    if comparison.withheld and (ruling.result == "confirmed" or comparison.is_confounded):
        return _withheld(ruling, comparison.withheld)
    return ruling


def _rule(design: Design, read: Reader, counted: list[str], notes: list[str]) -> Ruling:
    main = read(design.metric)
    if main is None:
        raise InputError(f"{design.metric} was not measured on both sides, so there is nothing to judge. {counted[0]}")
    metric = main.metric
    diff = main.value - main.other
    figures = (
        f"{metric.name} is {metric.show(main.value)} against {metric.show(main.other)}: a difference of "
        f"{metric.show_change(diff)} (95% interval {main.seen.words(metric)}; {listing(main.games)} games)."
    )
    backwards = not main.seen.holds(0) and diff * design.sign < 0
    result, why = _result(design, main, backwards=backwards)
    invalid = _invalid(design, read)
    if invalid:
        result = "inconclusive"
        why = f"The test was not valid: {'; '.join(invalid)}. Mend that, and run a new design."
    guards = {name: _guard(name, read(design.resolve_metric(name))) for name in design.fields.get("guards", [])}
    failed = [name for name, (passed, _) in guards.items() if not passed]
    evidence = f"{figures} {why}".strip()
    said = [words for _, words in guards.values()]
    is_a_loss = metric.name in OUTCOMES and metric.sign != design.sign
    return Ruling(
        result, evidence, counted, diff, main.low, main.high, backwards, notes, failed, said, is_a_loss=is_a_loss
    )


def _guard(name: str, found: Reading | None) -> tuple[bool, str]:
    """Whether it held, and its result in words."""
    if found is None:
        return False, Guard(name, passed=False).words(Metric(name, ""))
    guard = Guard.of(found.metric, found.value - found.other, found.low, found.high)
    return guard.passed, guard.words(found.metric)


def _result(design: Design, main: Reading, *, backwards: bool) -> tuple[Result, str]:
    """With a sentence on why, unless it is confirmed."""
    seen = main.seen
    if not seen.meets(design.if_true):
        if backwards:
            return "refuted", "The effect runs backwards."
        if seen.meets(design.if_false):
            return "refuted", f"The predicted effect is ruled out: {design.if_true.words(main.metric)}."
        return "refuted", "The effect is there, but not of the size predicted."
    if not seen.meets(design.if_false):
        return "confirmed", ""
    games = "more games"
    if main.low is not None:
        times = ((seen.high - seen.low) / 2 * HALF_WIDTHS_FOR_POWER / design.separation) ** 2
        games = f"about {min(main.games) * max(times, 2):,.0f} games on each side"
    return (
        "inconclusive",
        f"Both predictions are still possible. A better experiment needs {games}, or a less noisy metric.",
    )


def _invalid(design: Design, read: Reader) -> list[str]:
    problems = []
    for check in design.fields.get("validity", []):
        found = read(design.resolve_metric(check["metric"]))
        shown = "not measured"
        if found:
            value = found.value if check["of"] == "policy" else found.other
            if Range.of(check["range"]).holds(value):
                continue
            shown = f"{value:.3g}"
        allowed = Range.of(check["range"]).words(None, "")
        problems.append(f"{check['metric']} of {design.side(check['of'])} is {shown}, and had to be {allowed}")
    return problems
