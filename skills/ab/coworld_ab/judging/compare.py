"""Comparing two arms of episodes."""

from collections.abc import Iterator
from dataclasses import replace

from coworld_ab.comparison import (
    HEAD_TO_HEAD,
    ONE_LOOK,
    REHEARSED,
    UNKNOWN_WINNERS,
    Comparison,
    Delta,
    Mismatch,
    Needed,
)
from coworld_ab.guards import Guard, require_direction
from coworld_ab.judging import evidence, matchups
from coworld_ab.judging.arms import Arm, make_arms, subject_of
from coworld_ab.judging.judge import Judgement, Measured, judge
from coworld_ab.judging.matching import mismatches, unfair_meetings
from coworld_ab.question import Terms
from coworld_ab.rules import planned as rule
from coworld_ab.rules.open_rule import Course
from coworld_shared.episodes.assumptions import assumptions
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.estimator import ALL
from coworld_shared.games.metrics import DRAW_RATE, OF_THE_WINNER, OUTSCORED_SHARE, OWN_FAILURES, SCORE, TOP_SCORE
from coworld_shared.games.scoresheet import Measure
from coworld_shared.metric import Metric
from coworld_shared.seats import Seats
from coworld_shared.words import listing
from coworld_survey.errors import Errors, errors_in, require_usable
from coworld_survey.failures import causes
from coworld_survey.survey import meaningful
from coworld_warehouse.definitions.metrics import EVENT
from coworld_warehouse.measurements import EventSource, measure

_TOLERABLE_GAP_IN_LOGS = 0.1
"""Between the arms' shares of seats that have logs."""


def compare_episodes(
    base: EpisodeSet, cand: EpisodeSet, baseline: str | None, candidate: str | None, terms: Terms, source: EventSource
) -> Comparison:
    """Compare two sets of episodes that are already on disk."""
    require_usable(base)
    require_usable(cand)
    baseline = subject_of(baseline, base, cand, "--baseline")
    candidate = subject_of(candidate, cand, base, "--candidate")
    found = measure(base + cand, [terms.target, *terms.guards], source, logged=True)
    terms.require_to_suit(found.wanted[terms.target])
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


def target_of(base: Arm, cand: Arm, terms: Terms) -> Measured:
    """`terms.target` is one of the arms' `wanted` measurements."""
    return _measured(_target(base.measurements.wanted[terms.target], terms), base, cand)


def deaths_of(base: Arm, cand: Arm) -> Measured:
    """The part of `ops_fail_rate` that took games out of the other metrics. A scored game hides nothing."""
    dead = {episode.id for arm in (base, cand) for episode in arm.episodes.episodes if episode.dead}
    measures: dict[str, Measure] = {OWN_FAILURES.name: lambda sheet, seat: (seat.at_fault and sheet.id in dead, 1)}
    seats = (Seats(arm.seats(OWN_FAILURES).episodes, measures, only=arm.policy) for arm in (base, cand))
    before, after = (each.tally(OWN_FAILURES) for each in seats)
    return replace(_measured(OWN_FAILURES, base, cand), base=before, cand=after)


def compare(base: Arm, cand: Arm, terms: Terms, course: Course | None = None) -> Comparison:
    """The arms may still be empty. With a `course`, the open rule has judged the target."""
    metrics = base.measurements.metrics
    target = _target(base.measurements.wanted[terms.target], terms)
    everything = base.episodes + cand.episodes
    guarded = {base.measurements.wanted[typed].name for typed in terms.guards}
    for name in sorted(guarded):
        require_direction(target if name == target.name else metrics[name])
    shown = (metric for metric in metrics.values() if metric.name in guarded or _is_shown(metric, base, cand))
    others = [metric for metric in shown if metric.name != target.name]
    met = base.episodes is cand.episodes
    chosen = meaningful([target, *others], everything.usable)
    measured = [_measured(metric, base, cand) for metric in chosen]
    if target not in chosen:  # nobody ever wins, so there is nothing to judge
        measured.insert(0, replace(_measured(target, base, cand), roles=[]))
    planned = rule.harmonic(base.episodes.planned or 0, cand.episodes.planned or 0) or None
    if course:
        planned = None
    judged = judge(measured, rule.Schedule(planned, paired=base.paired), terms.margin, course, deaths_of(base, cand))
    unlike = unfair_meetings(base, cand) if met else mismatches(base, cand)
    arms = {"baseline": base, "candidate": cand}
    errors = {name: errors_in(arm.episodes.episodes, arm.policy) for name, arm in arms.items()}
    unseen = _unequally_seen(
        *errors.values(), is_target=OWN_FAILURES.name == target.name, is_guard=OWN_FAILURES.name in guarded
    )
    if met or not terms.accept_mismatch:
        judged = _unless_mismatched(judged, target, [*unlike, *unseen] if target.name == OWN_FAILURES.name else unlike)
    unlike = [*unlike, *unseen]
    if everything.distorts_wins:
        judged = _without_wins(judged, target)
    differences = [f"The arms differ in {mismatch.what}: {mismatch.detail}." for mismatch in unlike]
    means_top_score = target.name == TOP_SCORE.name and not base.seats(SCORE).names_winner and bool(base.played)
    top_score = ["win_rate means the best score here, since this game names no winner."] if means_top_score else []
    one_look = [] if course or (base.episodes.is_planned and cand.episodes.is_planned) else [ONE_LOOK]
    cautions = [*everything.cautions(), *differences, *base.measurements.cautions, *top_score, *one_look]
    result = Comparison(
        judged.verdict,
        target.name,
        base.policy,
        cand.policy,
        episodes={name: arm.episodes.accounting for name, arm in arms.items()},
        deltas=judged.deltas,
        metrics={name: metrics[name] for name in [*(d.metric for d in judged.deltas), *guarded]}
        | {target.name: target},
        complete=base.frontier is None and cand.frontier is None,
        planned=round(planned) if planned else None,
        paired=base.paired,
        margin=terms.margin,
        withheld=judged.withheld,
        cautions=[*cautions, *_on_rare_games(judged, target)],
        unconfirmed=[*_unlike_the_league(cand), *[HEAD_TO_HEAD] * met],
        mismatches=unlike,
        failures={name: list(map(str, causes(arm.episodes.episodes))) for name, arm in arms.items()},
        errors=errors,
        spread=evidence.spreads(arms, target),
        opponents=list(evidence.by_opponent(base, cand, target)),
        fired=list(evidence.firings(base, cand)),
        results={name: evidence.results(arm) for name, arm in arms.items()} if base.seats(SCORE).names_winner else {},
        assumed=assumptions(everything.usable),
        guards=[_guard(target if name == target.name else metrics[name], judged.deltas) for name in sorted(guarded)],
        state=course.state if course else None,
        lift=terms.lift if course else None,
    )
    main = judged.main
    if main is None:
        return result
    size = rule.harmonic(len(base.played), len(cand.played))
    variance = main.se**2 * size
    is_undecided = result.verdict == "inconclusive" and not result.withheld
    if course and is_undecided and course.state == "dropped":
        result = replace(result, futile_at=main.n_cand)
    if not course and is_undecided and result.complete and main.diff and main.se:
        per_arm = max(rule.episodes_needed(variance, main.diff), round(size) + 1)
        result = replace(result, needed=Needed(per_arm, per_arm - round(size)))
    if planned:
        futile_at = None if main.direction else main.futile_at(target.sign, terms.lift)
        result = replace(result, futile_at=futile_at, lift=terms.lift or rule.resolvable(variance, planned))
    if not (result.is_confounded or met):
        result = replace(result, collapses=matchups.collapses(base, cand, target, measured[0].roles))
    return replace(result, method=main.method, reached_at=main.reached_at, path=main.path())


def _unequally_seen(base: Errors, cand: Errors, *, is_target: bool, is_guard: bool) -> list[Mismatch]:
    """A crash that the game outlived shows only in logs, so the arm with fewer of them looks cleaner."""
    if not (base.games and cand.games):
        return []
    gap = base.seats_with_logs / base.seats - cand.seats_with_logs / cand.seats
    if abs(gap) <= _TOLERABLE_GAP_IN_LOGS:
        return []
    detail = (
        f"{base.seats_with_logs} of the baseline's {base.seats} seats have one, and {cand.seats_with_logs} of the "
        f"candidate's {cand.seats}, so {OWN_FAILURES.name} flatters the {'candidate' if gap > 0 else 'baseline'}"
    )
    return [Mismatch("their logs", detail, could_explain=is_target or (is_guard and gap > 0), cuts_both_ways=is_target)]


def _guard(metric: Metric, deltas: list[Delta]) -> Guard:
    for delta in deltas:
        if (delta.metric, delta.group) == (metric.name, ALL):
            return Guard.of(metric, delta.diff, delta.low, delta.high)
    return Guard(metric.name, passed=False)


def _on_rare_games(judged: Judgement, target: Metric) -> Iterator[str]:
    """Only bounds let an interval allow for a kind of game that has not turned up yet."""
    fix = "Give its bounds with --clip LOW HIGH, or in game.toml, and the verdict allows for that."
    if target.has_bounds or judged.main is None:
        return
    if judged.verdict == "inconclusive" and not judged.main.se:
        yield f"{target.name} never varied, which does not show that it never will. {fix}"
    elif judged.verdict == "equivalent" or (judged.verdict == "improved" and target.kind == "unbounded"):
        yield f"{target.name} has no known bounds, so a rare, large loss that these games missed could undo this. {fix}"


def _target(metric: Metric, terms: Terms) -> Metric:
    """Bounds fixed beforehand keep one freak game from breaking the normal approximation."""
    metric = replace(metric, better=terms.better or metric.better)
    if terms.clip:
        low, high = terms.clip
        metric = replace(metric, clip=terms.clip, meaning=f"{metric.meaning} Clipped to {low:g} to {high:g}.")
    return metric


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


def _unless_mismatched(judged: Judgement, target: Metric, unlike: list[Mismatch]) -> Judgement:
    grave = [mismatch for mismatch in unlike if mismatch.could_explain]
    if any(mismatch.cuts_both_ways for mismatch in grave):
        what = listing(f"{each.what} {each.detail}" for each in grave if each.cuts_both_ways)
        deltas = [replace(delta, verdict="inconclusive") for delta in judged.deltas]
        return Judgement("inconclusive", judged.main, deltas, f"The arms differ in {what}.")
    if judged.verdict != "improved" or not grave:
        return judged
    why = f"The arms also differ in {listing(mismatch.what for mismatch in grave)}, which could explain the gain."
    deltas = [replace(d, verdict="inconclusive") if d.metric == target.name else d for d in judged.deltas]
    return Judgement("inconclusive", judged.main, deltas, why)


def _without_wins(judged: Judgement, target: Metric) -> Judgement:
    deltas = [replace(d, verdict="inconclusive") if d.metric in OF_THE_WINNER else d for d in judged.deltas]
    if target.name not in OF_THE_WINNER:
        return replace(judged, deltas=deltas)
    return Judgement("inconclusive", judged.main, deltas, UNKNOWN_WINNERS)


def _unlike_the_league(arm: Arm) -> Iterator[str]:
    forced = {e.game.forced_roles(e.config or {}).get(seat.slot) for e, seats in arm.played for seat in seats} - {None}
    if forced:
        yield f"the role was forced ({listing(sorted(map(str, forced)))})"
    if arm.played and all(len(seats) == len(e.seats) > 1 and not e.game.is_self_play for e, seats in arm.played):
        yield "it is self-play"
    if any(episode.rehearsal for episode, _ in arm.played):
        yield REHEARSED
