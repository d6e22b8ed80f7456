"""What can be found wrong with a design without judgment. It never shows the result that a query would give."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from coworld_ab.planning import sizing
from coworld_ab.question import Question
from coworld_ab.stored.journaling import earlier_answers
from coworld_experiment.design import HALF_WIDTHS_FOR_POWER, Design, Range
from coworld_experiment.evidence import Evidence
from coworld_experiment.journaling import claim_of
from coworld_experiment.records import past_records
from coworld_shared import journal
from coworld_shared.errors import InputError
from coworld_shared.estimator import ALL
from coworld_shared.games.registry import game_for
from coworld_shared.metric import Metric
from coworld_shared.preferences import describe
from coworld_shared.words import count, listing
from coworld_survey.leads import goes_with_winning
from coworld_warehouse.definitions.metrics import FIRED, sql_file
from coworld_warehouse.measurements import EventSource

_NEEDED = ("hypothesis", "mechanism", "where", "what_changes", "if_true", "if_false", "decision_rule")
_ANSWERS_SHOWN = 3
_SEVERAL = re.compile(r";|\+|\b(and|also|plus|as well as)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Point:
    code: str
    text: str
    fails: bool = True


def critique(design: Design, source: EventSource, preferences: Mapping[str, Any]) -> list[Point]:
    points = [*_answered_before(design), *_completeness(design), *_predictions(design), *_confounds(design)]
    points += _unstated(design, preferences)
    if not design.metric or design.kind not in ("query", "run"):
        return points
    try:
        evidence = Evidence.load(design, source) if design.sources else None
        metric = evidence.metric if evidence else design.describe(design.metric)
        for other in () if evidence else design.all_metrics[1:]:
            design.describe(other)
        points += [*_reach(design, metric), *_roles(design, metric, evidence), *_link(design, metric, evidence)]
        points += _overlap(evidence)
        if not any(point.code in ("overlap", "unfalsifiable", "instrument") for point in points):
            points += _power(design, metric, evidence)
        points += [
            Point("coverage", line, fails=False) for line in (evidence.measurements.cautions if evidence else ())
        ]
        return [*points, *_advice(design, metric, evidence)]
    except InputError as error:
        return [*points, Point("instrument", str(error))]


def _completeness(design: Design) -> Iterator[Point]:
    blank = [key for key in _NEEDED if not design.text(key)] + ([] if design.metric else ["measure.metric"])
    if blank:
        yield Point("blank", f"Fill in {listing(blank)}.")
    needs = {"query": ("episodes", "policy"), "run": ("baseline", "policy", "league", "num")}.get(design.kind)
    if needs is None:
        yield Point(
            "instrument", 'instrument.kind must be "query", "run", or "trace" with a `then` that is one of those.'
        )
    absent = [key for key in needs or () if not getattr(design.instrument, key)]
    if absent:
        yield Point("instrument", f"A {design.kind} needs {listing(f'instrument.{key}' for key in absent)}.")
    if _SEVERAL.search(design.text("what_changes")):
        yield Point(
            "one_thing", "what_changes reads as more than one thing. Test them apart; if it is one, say it as one."
        )


def _predictions(design: Design) -> Iterator[Point]:
    true = design.if_true
    false = design.if_false
    if design.text("if_true") and design.text("if_true").casefold() == design.text("if_false").casefold():
        yield Point("overlap", "if_true and if_false say the same, so no result could tell them apart.")
    if true.low > true.high or false.low > false.high:
        yield Point("overlap", "A prediction is [low, high], with null for an open end; one of these runs backwards.")
    elif true.holds(0):
        yield Point("unfalsifiable", "predictions.if_true includes a difference of 0, so nothing could refute it.")
    elif true.meets(false):
        yield Point(
            "overlap", "The two predictions overlap. Leave a gap between them: the smallest effect that matters."
        )
    elif not false.holds(0):
        yield Point(
            "unfalsifiable", "predictions.if_false leaves out a difference of 0, the likeliest way to be wrong."
        )


def _confounds(design: Design) -> Iterator[Point]:
    if not design.confounds:
        yield Point("confound", "Name what else could give the predicted result, and answer it.")
    for what, answer in design.confounds:
        if not answer:
            yield Point("confound", f"This confound has no answer: {what}")
    overrides = design.instrument.overrides or {}
    answered = " ".join(f"{what} {answer}" for what, answer in design.confounds if answer).casefold()
    if "seed" in overrides:
        yield Point("config", "One seed for every episode repeats one game. Remove it.")
    if unexplained := [key for key in overrides if key != "seed" and key.casefold() not in answered]:
        yield Point(
            "config", f"Overriding {listing(unexplained)} could mask the effect. Drop it, or answer it as a confound."
        )


def _unstated(design: Design, preferences: Mapping[str, Any]) -> Iterator[Point]:
    """A run plays what was approved and nothing else, so the owner's standing wishes have to be in the design."""
    if design.kind == "run" and preferences.get("guards") and not design.fields.get("guards"):
        yield Point("preference", f"{describe({'guards': preferences['guards']})}. State the design's own guards.")
    for key in ("private", "overrides", "opponents") if design.kind == "run" else ():
        if preferences.get(key) and getattr(design.instrument, key) is None:
            yield Point(
                "preference",
                f"{describe({key: preferences[key]})}. A run follows its design alone, so state instrument.{key}"
                + (" by name, or as [] for today's leaders." if key == "opponents" else "."),
            )


def _reach(design: Design, metric: Metric) -> Iterator[Point]:
    if metric.kind == "rate" and not design.if_true.meets(Range(-1, 1)):
        yield Point("unfalsifiable", f"{metric.name} is a rate, so write ten points as 0.1.")


def _roles(design: Design, metric: Metric, evidence: Evidence | None) -> Iterator[Point]:
    if evidence:
        roles = [group for group in evidence.seats.groups if group != ALL]
    else:
        roles = list(game_for(design.instrument.league).roles or metric.roles)
    if design.role in (None, ALL):
        reasoned = design.role == ALL and any("role" in what.lower() and answer for what, answer in design.confounds)
        if roles and not reasoned:
            yield Point(
                "roles",
                f'Roles play differently. Set measure.role ({listing(roles)}), or "all" with a confound on roles.',
            )
    elif not metric.applies_to(design.role):
        yield Point("config", f"{metric.name} is never measured as {design.role}, so the effect could not show.")


def _link(design: Design, metric: Metric, evidence: Evidence | None) -> Iterator[Point]:
    if metric.is_outcome or (evidence and goes_with_winning(evidence.seats, metric, evidence.group)):
        return
    if design.measure.get("why_it_matters", "").strip():
        yield Point("link", f"That {metric.name} matters to the result is argued here, and not shown.", fails=False)
    else:
        yield Point(
            "link",
            f"Nothing shows that {metric.name} goes with the result. Give measure.why_it_matters, or pick another.",
        )


def _overlap(evidence: Evidence | None) -> Iterator[Point]:
    if evidence is None or not evidence.seen:
        return
    games = len(evidence.episodes.usable)
    unseen = games - len(evidence.seen)
    offer = "Fetch newer ones, add their folder to instrument.episodes, and"
    if unseen:
        offer = f"To test it on the other {count(unseen, 'game')},"
    yield Point(
        "seen",
        f"A survey found this lead in {len(evidence.seen)} of these {games} games, so they would confirm it even if "
        f'it were luck. {offer} set "unseen": true in the instrument.',
    )


def _power(design: Design, metric: Metric, evidence: Evidence | None) -> Iterator[Point]:
    if design.kind == "query" and evidence:
        return _power_of_a_query(design, metric, evidence)
    return _power_of_a_run(design, metric, evidence)


def _power_of_a_query(design: Design, metric: Metric, evidence: Evidence) -> Iterator[Point]:
    found = evidence.gap(metric)
    if found is None:
        yield Point(
            "power",
            f"{metric.name} is measured in under eight of these games on one side. Get more games or their events.",
        )
        return
    least = (found.high - found.low) / 2 * HALF_WIDTHS_FOR_POWER
    if least > design.separation:
        times = max(1.1, (least / design.separation) ** 2)
        apart = metric.show_size(design.separation)
        resolved = f"just over {apart}" if metric.show_size(least) == apart else metric.show_size(least)
        yield Point(
            "power",
            f"These games resolve {resolved} in {metric.name}, and the predictions are "
            f"{apart} apart. Get about {times:.1f} times as many games, or claim more.",
        )


def _power_of_a_run(design: Design, metric: Metric, evidence: Evidence | None) -> Iterator[Point]:
    role = None if design.role == ALL else design.role
    base = evidence and sizing.noise(evidence.seats, evidence.label(design.instrument.baseline), metric, role)
    if not base and metric.kind != "rate" and not design.measure.get("sd"):
        yield Point(
            "power",
            "The power is unknown. Name the baseline's earlier games in instrument.episodes, or give measure.sd.",
        )
        return
    base = base or sizing.assumed_noise(metric, None, design.measure.get("sd"))
    needed = sizing.size(metric, replace(base, mean=None), design.separation).per_arm
    if needed > design.instrument.num:
        apart = metric.show_size(design.separation)
        yield Point(
            "power",
            f"Resolving {apart} takes {needed} episodes per arm, and instrument.num is {design.instrument.num}.",
        )


def _advice(design: Design, metric: Metric, evidence: Evidence | None) -> Iterator[Point]:
    traced = design.instrument.kind == "trace"
    if traced and not (metric.name.startswith(FIRED) or sql_file(design.metric)):
        yield Point("cheaper", f"{metric.name} is already measured, so no tracing is needed.", fails=False)
    if design.kind == "run" and not traced:
        have = evidence and design.instrument.policy.lower() in map(str.lower, evidence.episodes.policies)
        what = "could first show whether the baseline has the fault at all"
        if have:
            what = "already has both versions, and could decide this"
        yield Point("cheaper", f"A query is free, and one on the games at hand {what}.", fails=False)


def _answered_before(design: Design) -> Iterator[Point]:
    """The journal has what a clone lacks, and the local records what a journal that is off lacks."""
    claim = claim_of(design.claim)
    answers = {
        (entry.day, entry.verdict, entry.question, entry.rehearsal): entry.results[0].estimate
        for entry in journal.read().entries
        if entry.claim == claim and entry.results and entry.verdict
    }
    for record in past_records():
        if record.outcome and record.claim == design.claim and all(key[2] != record.hypothesis for key in answers):
            key = str(record.ran_at)[:10], record.outcome.result, record.hypothesis, record.outcome.is_rehearsal
            answers[key] = record.outcome.evidence
    for (day, result, hypothesis, is_rehearsal), evidence in list(answers.items())[-_ANSWERS_SHOWN:]:
        where = ", in a rehearsal" * is_rehearsal
        code = "refuted_before" if result == "refuted" else "answered_before"
        yield Point(code, f"This was {result} on {day}{where}: {hypothesis} {evidence} Say what is new.", fails=False)
    if design.kind == "run" and not answers:
        given = design.instrument
        for line in earlier_answers(Question(given.baseline, given.policy, league=given.league), None):
            yield Point("answered_before", line, fails=False)
