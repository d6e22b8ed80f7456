"""Comparing two arms of episodes."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Literal

from coworld_ab import evidence, rule
from coworld_ab.arms import Arm
from coworld_ab.comparison import Comparison, Needed
from coworld_ab.judge import Measured, judge
from coworld_ab.matching import mismatches
from coworld_shared.estimator import ALL, Tally
from coworld_shared.metric import Metric
from coworld_shared.words import listing
from coworld_survey.failures import causes
from coworld_survey.seats import meaningful, roles_in


@dataclass(frozen=True)
class Terms:
    """What decides an A/B, all of it fixed before any game is seen."""

    target: str = "win_rate"
    better: Literal["higher", "lower"] | None = None
    """For a target whose own direction is not the one meant."""
    margin: float | None = None
    """The largest difference that would still count as `equivalent`."""
    lift: float | None = None
    """The smallest gain worth finding. Default: the one that the planned size can find."""
    clip: tuple[float, float] | None = None
    accept_mismatch: bool = False


def compare(base: Arm, cand: Arm, metrics: Mapping[str, Metric], terms: Terms) -> Comparison:
    """`terms.target` is a key of `metrics`."""
    raw = replace(metrics[terms.target], better=terms.better) if terms.better else metrics[terms.target]
    target = evidence.clipped(raw, *terms.clip) if terms.clip else raw
    everything, sizes = base.episodes + cand.episodes, (base.episodes.planned, cand.episodes.planned)
    planned = rule.harmonic(sizes[0], sizes[1]) if sizes[0] and sizes[1] else None
    others = (metric for metric in metrics.values() if metric.better != "neither" and metric.name != target.name)
    chosen = meaningful([target, *others], everything.usable)
    measured = [_measure(metric, base, cand) for metric in chosen]
    if target not in chosen:  # nobody ever wins, so there is nothing to judge
        measured.insert(0, replace(_measure(target, base, cand), roles=[]))
    judged = judge(measured, rule.Design(planned, paired=base.paired), terms.margin)
    main, verdict, withheld, deltas = judged.main, judged.verdict, judged.withheld, judged.deltas
    unlike = mismatches(base, cand)
    if verdict == "improved" and not terms.accept_mismatch and (grave := [m.what for m in unlike if m.could_explain]):
        verdict, withheld = "inconclusive", f"The arms also differ in {listing(grave)}, which could explain the gain."
        deltas = [replace(delta, verdict=verdict) if delta.metric == target.name else delta for delta in deltas]
    arms, complete = {"baseline": base, "candidate": cand}, base.frontier is None and cand.frontier is None
    result = Comparison(
        verdict,
        target.name,
        base.policy,
        cand.policy,
        {name: arm.episodes.accounting for name, arm in arms.items()},
        deltas,
        {name: metrics[name] for name in (delta.metric for delta in deltas)} | {target.name: target},
        complete,
        None if planned is None else round(planned),
        paired=base.paired,
        margin=terms.margin,
        withheld=withheld,
        cautions=[*everything.cautions(), *(f"The arms differ in {m.what}: {m.detail}." for m in unlike)],
        unconfirmed=list(_unlike_the_league(cand)),
        mismatches=list(map(asdict, unlike)),
        failures={name: list(map(str, causes(arm.episodes.episodes))) for name, arm in arms.items()},
        spread=evidence.spreads(arms, raw, terms.clip),
        opponents=list(evidence.by_opponent(base, cand, target)),
        fired=list(evidence.firings(base, cand, metrics)),
    )
    if main is None:
        return result
    size, needed = rule.harmonic(len(base.played()), len(cand.played())), None
    variance = main.se**2 * size
    if verdict == "inconclusive" and complete and not withheld and main.diff and main.se:
        per_arm = max(rule.episodes_needed(variance, main.diff), round(size) + 1)
        needed = Needed(per_arm, per_arm - round(size))
    if planned:
        futile_at = None if main.direction else main.futile_at(target.sign, terms.lift)
        result = replace(result, futile_at=futile_at, lift=terms.lift or rule.resolvable(variance, planned))
    return replace(result, method=main.method, reached_at=main.reached_at, needed=needed, path=main.path())


def _measure(metric: Metric, base: Arm, cand: Arm) -> Measured:
    played = base.played(with_dead=metric.counts_dead_games), cand.played(with_dead=metric.counts_dead_games)
    # A dead game may never have dealt its roles.
    roles = [ALL] if metric.counts_dead_games else list(filter(metric.applies_to, roles_in([*played[0], *played[1]])))
    settled = (base.settled(played[0]), cand.settled(played[1])) if base.frontier or cand.frontier else None
    return Measured(metric, roles, Tally.of(metric, played[0], roles), Tally.of(metric, played[1], roles), settled)


def _unlike_the_league(arm: Arm) -> Iterator[str]:
    played = arm.played()
    forced = {e.game.forced_roles(e.config or {}).get(seat.slot) for e, seats in played for seat in seats} - {None}
    if forced:
        yield f"the role was forced ({listing(sorted(map(str, forced)))})"
    if played and all(len(seats) == len(episode.seats) > 1 for episode, seats in played):
        yield "it is self-play"
    if any(episode.rehearsal for episode, _ in played):
        yield "the games are the sandbox's recordings"
