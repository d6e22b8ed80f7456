"""Comparing two arms of episodes."""

from collections.abc import Sequence
from dataclasses import replace

from coworld_ab.comparison import Comparison
from coworld_ab.guards import Guard, Promise
from coworld_ab.judging import evidence, matchups
from coworld_ab.judging.arms import Arm, make_arms, subject_of
from coworld_ab.judging.checks import Case, checked
from coworld_ab.judging.judge import judge
from coworld_ab.question import Terms
from coworld_ab.rules.contest import Contest, Course, Measured
from coworld_ab.rules.guarding import YES_OR_NO, Guarded, clear, se_at_a_margin
from coworld_ab.rules.planned import Schedule, harmonic
from coworld_ab.rules.rule import PlannedRule
from coworld_shared.episodes.assumptions import assumptions
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.scoring import read_alike
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.estimator import ALL
from coworld_shared.games.metrics import DRAW_RATE, OF_THE_WINNER, OUTSCORED_SHARE, OWN_FAILURES, SCORE, TOP_SCORE
from coworld_shared.games.scoresheet import Fraction, Measure, Scoresheet, Seat
from coworld_shared.metric import Estimate, Metric
from coworld_shared.seats import Seats
from coworld_shared.twins import without_twins
from coworld_survey.errors import errors_in, require_usable
from coworld_survey.failures import causes
from coworld_survey.survey import meaningful
from coworld_warehouse.definitions.metrics import EVENT
from coworld_warehouse.measurements import EventSource, measure


def compare_episodes(
    base: EpisodeSet, cand: EpisodeSet, baseline: str | None, candidate: str | None, terms: Terms, source: EventSource
) -> Comparison:
    """Compare two sets of episodes that are already on disk."""
    require_usable(base)
    require_usable(cand)
    base, cand = read_alike(base, cand)
    baseline = subject_of(baseline, base, cand, "--baseline")
    candidate = subject_of(candidate, cand, base, "--candidate")
    found = measure(base + cand, terms.metrics, source, logged=True)
    terms.require_to_suit(found.wanted)
    arms = make_arms(base, cand, baseline, candidate, found)
    for arm in arms:
        if arm.episodes.accounting.excluded.get("in_both_arms") and not arm.episodes.usable:
            raise InputError(
                f"No usable episode in {arm.episodes.source}: {arm.episodes.accounting}. Give each version's own "
                "folder. Games played head to head are judged again, for free, by the `ab run` that bought them."
            )
        arm.episodes.require_usable()
    result = compare(*arms, terms)
    require_measured(result, InputError)
    return result


def require_measured(result: Comparison, error: type[CoworldError]) -> None:
    """A verdict from no measurements is an error, not `inconclusive`."""
    if result.main:
        return
    roles = result.metrics[result.target].roles
    hint = f" It applies only as {' or '.join(roles)}." if roles else ""
    if min(counted.usable for counted in result.episodes.values()) < 2:
        hint = ""
    elif result.target in (TOP_SCORE.name, OUTSCORED_SHARE.name):
        hint = " Where every seat shares one score, nobody comes first: use --target score."
    raise error(
        f"{result.target} was measured in fewer than two games of an arm, so there is nothing to compare.{hint} "
        f"Baseline: {result.episodes['baseline']}. Candidate: {result.episodes['candidate']}."
        + "".join(errors.gravest for errors in result.errors.values())
    )


def contest_of(base: Arm, cand: Arm, terms: Terms) -> Contest:
    """`terms.target` is one of the arms' `wanted` measurements."""
    metric = terms.as_the_target(base.measurements.wanted[terms.target])
    target = _measured(metric, base, cand)
    if not meaningful([metric], [*base.episodes.usable, *cand.episodes.usable]):  # nobody ever wins
        target = replace(target, roles=[])
    planned = harmonic(base.episodes.planned or 0, cand.episodes.planned or 0)
    return Contest(
        target,
        Schedule(planned or None, paired=base.paired),
        games=(len(base.played), len(cand.played)),
        deaths=_deaths(base, cand),
        complete=base.is_complete and cand.is_complete,
        is_planned=base.episodes.is_planned and cand.episodes.is_planned,
    )


def compare(base: Arm, cand: Arm, terms: Terms, course: Course | None = None) -> Comparison:
    """The arms may still be empty. `course` is what a run's rule has made of them. Default: the planned rule's."""
    contest = contest_of(base, cand, terms)
    course = course or PlannedRule(lift=terms.lift).course(contest)
    target = contest.target.metric
    everything = base.episodes + cand.episodes
    metrics = {**base.measurements.metrics, target.name: target}
    guards = guards_of(base, cand, terms.promises, target)
    guards = _as_they_failed(guards, course.failed_guards)
    guarded = [guard.metric for guard in guards]
    shown = [metric for metric in metrics.values() if metric.name in guarded or _is_shown(metric, base, cand)]
    shown = without_twins(shown, [base.seats(SCORE), cand.seats(SCORE)], keep=[target.name, *guarded])
    others = [_measured(metric, base, cand) for metric in meaningful(shown, everything.usable) if metric != target]
    schedule = replace(contest.schedule, planned=course.planned)
    judged = judge(contest.target, course.analysis, others, schedule, terms.margin)
    deltas = judged.deltas
    if everything.distorts_wins:
        deltas = [replace(each, verdict="inconclusive") if each.metric in OF_THE_WINNER else each for each in deltas]
    arms = {"baseline": base, "candidate": cand}
    result = Comparison(
        judged.verdict,
        target.name,
        base.policy,
        cand.policy,
        episodes={name: arm.episodes.accounting for name, arm in arms.items()},
        deltas=deltas,
        metrics={name: metrics[name] for name in [*(delta.metric for delta in deltas), *guarded, target.name]},
        complete=contest.complete,
        planned=round(course.planned) if course.planned else None,
        paired=base.paired,
        margin=terms.margin,
        futile_at=course.futile_at,
        lift=course.lift,
        needed=course.needed if judged.verdict == "inconclusive" else None,
        ruled=judged.verdict,
        role_share=evidence.role_share(cand),
        failures={name: list(map(str, causes(arm.episodes.episodes))) for name, arm in arms.items()},
        errors={name: errors_in(arm.episodes.episodes, arm.policy) for name, arm in arms.items()},
        spread=evidence.spreads(arms, target),
        opponents=list(evidence.by_opponent(base, cand, target)),
        fired=list(evidence.firings(base, cand)),
        results={name: evidence.results(arm) for name, arm in arms.items()} if base.seats(SCORE).names_winner else {},
        assumed=assumptions(everything.usable),
        guards=guards,
        state=course.state,
    )
    main = course.analysis
    if main and result.main:
        result = replace(result, method=main.method, reached_at=main.reached_at, path=main.path(), se=main.se)
    return checked(Case(base, cand, terms, contest, course, result))


def guards_of(
    base: Arm, cand: Arm, promises: Sequence[Promise], target: Metric | None = None, *, at_a_look: bool = False
) -> list[Guard]:
    """On every game so far. A guard on the `target` takes its direction and its clip.

    While games are out, a few finished ones give no interval. `at_a_look` says that none are, although more may come.
    """
    is_over = at_a_look or (base.is_complete and cand.is_complete)
    guarded: dict[tuple[str, float | None], Guarded] = {}
    for promise in promises:
        metric = base.measurements.wanted[promise.metric]
        if target and target.name == metric.name:
            metric = target
        found = _measured(metric, base, cand).analyse(Schedule(paired=base.paired))
        each = Guarded(metric, promise.margin, found.diff if found else None, is_late=promise.is_late)
        if found:
            each = replace(each, se=found.se, degrees_of_freedom=found.degrees_of_freedom)
            each = replace(each, has_an_interval=bool(is_over or found.method))
        if found and promise.margin and metric.name in YES_OR_NO:
            rates = Estimate(found.base, None, None, found.n_base), Estimate(found.cand, None, None, found.n_cand)
            each = replace(each, se_at_the_margin=se_at_a_margin(*rates, -metric.sign * promise.margin))
        guarded.setdefault((metric.name, promise.margin), each)
    return clear(sorted(guarded.values(), key=lambda each: each.metric.name))


def _as_they_failed(guards: list[Guard], failed: list[Guard]) -> list[Guard]:
    """A guard gets one look. The games that the baseline played after a candidate left its race do not give another."""
    then = {(guard.metric, guard.margin): guard for guard in failed}
    return [then.get((guard.metric, guard.margin), guard) for guard in guards]


def _deaths(base: Arm, cand: Arm) -> Measured:
    """The part of `ops_fail_rate` that took games out of the other metrics. A scored game hides nothing."""
    dead = {episode.id for arm in (base, cand) for episode in arm.episodes.episodes if episode.dead}
    hung = {episode.id for arm in (base, cand) for episode in arm.episodes.episodes if episode.excluded == "hung"}

    def has_died(sheet: Scoresheet, seat: Seat) -> Fraction:
        """Nothing shows which seat made a game hang, so here it counts against the subject."""
        return sheet.id in hung or (seat.at_fault and sheet.id in dead), 1

    measures: dict[str, Measure] = {OWN_FAILURES.name: has_died}
    seats = (Seats(arm.seats(OWN_FAILURES).episodes, measures, only=arm.policy) for arm in (base, cand))
    before, after = (each.tally(OWN_FAILURES) for each in seats)
    return replace(_measured(OWN_FAILURES, base, cand), base=before, cand=after)


def _measured(metric: Metric, base: Arm, cand: Arm) -> Measured:
    base_seats = base.seats(metric)
    cand_seats = cand.seats(metric)
    roles = sorted(filter(metric.applies_to, {*base_seats.roles, *cand_seats.roles}))
    if metric.counts_dead_games:  # a dead game may never have dealt its roles
        roles = [ALL]
    settled = (base.settled(metric), cand.settled(metric)) if base.frontier or cand.frontier else None
    return Measured(
        metric,
        roles,
        base_seats.tally(metric, roles=roles),
        cand_seats.tally(metric, roles=roles),
        settled,
        matchups.cells(base, cand, metric) if roles else None,
    )


def _is_shown(metric: Metric, base: Arm, cand: Arm) -> bool:
    """Those with a better end are scanned. Of the others, the results' own numbers, events and draws are described."""
    if metric.name == DRAW_RATE.name:
        return any(seats[0].result == "draw" for arm in (base, cand) for _, seats in arm.played)
    is_of_results = metric.name in base.measurements.of_results and metric.name != OUTSCORED_SHARE.name
    return metric.better != "neither" or is_of_results or metric.name.startswith(EVENT)
