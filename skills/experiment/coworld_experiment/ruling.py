"""Applying a design's locked rule."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from coworld_ab.guards import Guard, Promise
from coworld_ab.judging.checks import UNKNOWN_WINNERS
from coworld_ab.judging.compare import compare
from coworld_ab.question import Terms
from coworld_ab.reporting.advice import confirmation
from coworld_ab.rules.guarding import Guarded, clear
from coworld_ab.runs.referee import Match
from coworld_experiment.design import HALF_WIDTHS_FOR_POWER, Design, Range
from coworld_experiment.evidence import Evidence
from coworld_experiment.records import Result, Ruling
from coworld_shared.concerns import Concern, allows, in_the_way, notes, texts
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

_HALF_WIDTH = 1.96
"""Of a 95% interval, in standard errors."""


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

    guards = clear([_guarded(evidence, read, promise) for promise in design.promises])
    concerns = [*evidence.episodes.concerns(), *_of_a_query(design, evidence)]
    concerns += notes("assumed", (f"Assumed: {line}" for line in assumptions(evidence.episodes.usable)))
    metrics = evidence.measurements.metrics
    concerns += [guard.concern(metrics[guard.metric]) for guard in guards if not guard.passed]
    counted = [f"Episodes: {evidence.episodes.accounting}"]
    ruling = _rule(design, read, counted, concerns, guards, metrics)
    return replace(ruling, games=len(evidence.episodes.usable))


def _of_a_query(design: Design, evidence: Evidence) -> Iterator[Concern]:
    metric = evidence.metric
    if evidence.episodes.distorts_wins and metric.name in OF_THE_WINNER:
        yield UNKNOWN_WINNERS
    yield from notes("coverage", evidence.measurements.cautions)
    text = "A query shows a difference and not its cause."
    if not design.instrument.unseen:
        text += " If the idea came from these same games, it is not yet independent evidence."
    yield Concern("query", text, "best", "a query shows no cause")
    if not (metric.is_outcome or goes_with_winning(evidence.seats, metric, evidence.group)):
        yield Concern("no_link", f"These games do not show that {metric.name} goes with {evidence.seats.success}.")


def _guarded(evidence: Evidence, read: Reader, promise: Promise) -> Guarded:
    found = read(promise.metric)
    if found is None:
        return Guarded(evidence.measurements.wanted[promise.metric], promise.margin, None)
    se = 0 if found.low is None or found.high is None else (found.high - found.low) / 2 / _HALF_WIDTH
    return Guarded(found.metric, promise.margin, found.value - found.other, se)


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
    concerns = [each.plain() for each in comparison.concerns]
    concerns += notes("assumed", (f"Assumed: {line}" for line in comparison.assumed))
    ruling = _rule(design, read, counted, concerns, comparison.guards, comparison.metrics)
    if comparison.submit_with and allows("submission", ruling.concerns):
        advice = f"This would support a league submission, which is the human's decision: {comparison.submit_with}"
        return replace(ruling, counted=[*counted, advice])
    if comparison.confirm_with and ruling.result == "confirmed" and not ruling.is_a_loss:
        return replace(ruling, concerns=[*ruling.concerns, Concern("to_confirm", confirmation(comparison))])
    return ruling


def _rule(
    design: Design,
    read: Reader,
    counted: list[str],
    concerns: Sequence[Concern],
    guards: Sequence[Guard],
    metrics: Mapping[str, Metric],
) -> Ruling:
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
    if not allows("verdict", concerns):
        result = "inconclusive"
        why = f"{why} But: {' '.join(texts(in_the_way('verdict', concerns)))}".strip()
    concerns = list(concerns)
    if result != "confirmed":
        concerns.append(Concern("not_confirmed", f"The idea is {result}.", "best", "it was not confirmed"))
    if metric.name in OUTCOMES and metric.sign != design.sign:
        text = f"The design predicts a worse {metric.name}, so to confirm it is no gain."
        concerns.append(Concern("predicts_a_loss", text, "best", "it predicts a loss"))
    return Ruling(
        result,
        f"{figures} {why}".strip(),
        counted,
        diff,
        main.low,
        main.high,
        backwards,
        concerns,
        failed_guards=[guard.metric for guard in guards if not guard.passed],
        guards=[guard.words(metrics[guard.metric]) for guard in guards],
    )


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
