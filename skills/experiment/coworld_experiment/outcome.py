"""Carrying out a design's locked rule."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from coworld_ab.comparison import Comparison
from coworld_experiment.design import HALF_WIDTHS_FOR_POWER, Design, Range
from coworld_experiment.evidence import Evidence
from coworld_shared.errors import InputError
from coworld_shared.estimator import estimate
from coworld_shared.metric import Metric
from coworld_survey.leads import goes_with_winning

Result = Literal["confirmed", "refuted", "inconclusive"]


@dataclass(frozen=True)
class Reading:
    """One metric: the policy's value, the other side's, and the interval of their difference."""

    metric: Metric
    value: float
    other: float
    low: float | None
    high: float | None
    games: tuple[int, int]


@dataclass(frozen=True)
class Outcome:
    result: Result
    evidence: str
    counted: list[str]
    diff: float
    low: float | None
    high: float | None
    backwards: bool = False
    notes: list[str] = field(default_factory=list)
    failed_guards: list[str] = field(default_factory=list)


def from_query(design: Design, evidence: Evidence) -> Outcome:
    def read(typed: str) -> Reading | None:
        metric = evidence.named(typed)
        if found := evidence.gap(metric):
            return Reading(
                metric, found.value, found.other, found.low, found.high, (found.episodes, found.other_episodes)
            )
        inside = evidence.seats.in_group(evidence.group)  # too few games, or none that vary: values without an interval
        a, b = (estimate(evidence.seats.tally(metric, np.flatnonzero(side & inside))) for side in evidence.sides())
        return Reading(metric, a.value, b.value, None, None, (a.episodes, b.episodes)) if a and b else None

    notes = [
        *evidence.cautions,
        "A query shows a difference and not its cause. If the idea came from these same games, "
        "it is not yet independent evidence.",
    ]
    if not (evidence.metric.is_outcome or goes_with_winning(evidence.seats, evidence.metric, evidence.group)):
        notes.append(f"These games do not show that {evidence.metric.name} goes with winning.")
    return _judge(design, read, [f"Episodes: {evidence.episodes.accounting}"], [*evidence.episodes.cautions(), *notes])


def from_run(design: Design, comparison: Comparison, read: Callable[[str], Reading | None]) -> Outcome:
    counted = [f"{arm.capitalize()}: {accounting}" for arm, accounting in comparison.episodes.items()]
    unnatural = [f"Confirm it in the natural field: {reason}." for reason in comparison.unconfirmed]
    # The verdict is the first crossing, even if the games that were already under way then blur the interval.
    crossed = comparison.verdict == "improved" and 0 in (design.if_false.low, design.if_false.high)
    outcome = _judge(design, read, counted, [*comparison.cautions, *unnatural], crossed=crossed)
    if comparison.withheld and outcome.result == "confirmed":
        return replace(outcome, result="inconclusive", evidence=f"{outcome.evidence} But: {comparison.withheld}")
    return outcome


def _judge(
    design: Design,
    read: Callable[[str], Reading | None],
    counted: list[str],
    notes: list[str],
    *,
    crossed: bool = False,
) -> Outcome:
    if (main := read(design.measure["metric"])) is None:
        raise InputError(f"{design.metric} was not measured on both sides, so there is nothing to judge. {counted[0]}")
    metric, diff, seen = main.metric, main.value - main.other, Range.of([main.low, main.high])
    evidence = (
        f"{metric.name} is {metric.show(main.value)} against {metric.show(main.other)}: a difference of "
        f"{metric.show_change(diff)} (95% interval {seen.words(metric)}; {main.games[0]} and {main.games[1]} games)."
    )
    backwards = not seen.holds(0) and diff * design.sign < 0
    result: Result = "inconclusive"
    if invalid := _invalid(design, read):
        evidence += f" The test was not valid: {'; '.join(invalid)}. Mend that, and run a new design."
    elif not seen.meets(design.if_true):
        result = "refuted"
        why = (
            "runs backwards"
            if backwards
            else "is there, but not of the size predicted"
            if not seen.meets(design.if_false)
            else ""
        )
        evidence += f" The effect {why}." if why else " The predicted effect is ruled out."
    elif crossed or not seen.meets(design.if_false):
        result = "confirmed"
    else:
        more = ((seen.high - seen.low) / 2 * HALF_WIDTHS_FOR_POWER / design.separation) ** 2
        games = (
            f"about {min(main.games) * max(more, 2):,.0f} games on each side" if main.low is not None else "more games"
        )
        evidence += f" Both predictions are still possible. A better experiment needs {games}, or a less noisy metric."
    guards = {name: read(name) for name in design.fields.get("guards", [])}
    failed = [name for name, found in guards.items() if found is None or _is_worse(found)]
    return Outcome(result, evidence, counted, diff, main.low, main.high, backwards, notes, failed)


def _invalid(design: Design, read: Callable[[str], Reading | None]) -> list[str]:
    problems = []
    for check in design.fields.get("validity", []):
        found = read(check["metric"])
        value = (found.value if check["of"] == "policy" else found.other) if found else None
        if value is None or not Range.of(check["range"]).holds(value):
            shown = "not measured" if value is None else f"{value:.3g}"
            problems.append(f"{check['metric']} of the {check['of']} side is {shown}, outside {check['range']}")
    return problems


def _is_worse(found: Reading) -> bool:
    return (
        found.low is not None
        and found.high is not None
        and max(found.metric.sign * found.low, found.metric.sign * found.high) < 0
    )
