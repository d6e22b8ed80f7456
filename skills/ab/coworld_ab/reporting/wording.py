"""A comparison in plain words, for the terminal and the page alike."""

from collections.abc import Sequence

from coworld_ab.comparison import Comparison, Delta, Reused
from coworld_ab.reporting.advice import next_step, submission
from coworld_ab.rules.looks import FALSE_GAINS
from coworld_shared.concerns import texts
from coworld_shared.games.metrics import OUTCOMES
from coworld_shared.metric import Metric
from coworld_shared.terminal import table
from coworld_shared.words import count, listing

_HOPELESS = 2000
"""Episodes per arm: weeks of an ordinary account's credits."""
_WHY_IT_LOST = {
    "outrun": "was left behind: another candidate did better, so it got no more games.",
    "dropped": "was dropped: it showed too little gain to be worth more games.",
    "dying": "left the race, since too few of its games were usable.",
    "disqualified": "left the race, since it failed a guard.",
    "distrusted": "is not trusted, since its own dead games could explain its gain.",
}


def headline(result: Comparison) -> str:
    return f"{_finding(result)}{' This is a local screen.' * result.is_local}"


def _finding(result: Comparison) -> str:
    main = result.main
    metric = result.metrics[result.target]
    if main is None and min(counted.usable for counted in result.episodes.values()) >= 2:
        return f"{result.target} was not measured in enough of these games to compare the two versions."
    if main is None:
        return f"There are too few games yet to compare {result.candidate} with {result.baseline} on {result.target}."
    if result.is_confounded or result.is_flat:
        return f"These games give no verdict on {result.candidate}. {result.withheld}"
    change = f"on {result.target}, which went from {metric.show(main.base)} to {metric.show(main.cand)}"
    new = result.candidate
    old = result.baseline
    has_failed_a_guard = not all(guard.passed for guard in result.guards)
    if result.is_head_to_head:
        change = f"head to head, with {result.target} of {metric.show(main.cand)} against {metric.show(main.base)}"
    if result.state == "dropped" and result.verdict == "inconclusive" and not result.withheld:
        return f"{new} was dropped: it shows too little gain over {old} {change}."
    better, worse = ("higher", "lower") if metric.better == "neither" else ("better", "worse")
    return {
        "improved": f"{new} is {better} than {old} {change}.{' But a guard failed.' * has_failed_a_guard}",
        "regressed": f"{new} is {worse} than {old} {change}.",
        "equivalent": f"{new} and {old} are within {metric.show_size(result.margin)} {change}.",
        "inconclusive": f"These games cannot tell whether {new} is better than {old} {change}.",
    }[result.verdict]


def interval(delta: Delta, metric: Metric) -> str:
    if delta.low is None:
        return "no interval"
    return metric.show_interval(delta.low, delta.high)


def explanation(result: Comparison) -> list[str]:
    """The evidence behind the headline, a sentence or two each."""
    main = result.main
    metric = result.metrics[result.target]
    if main is None:
        return []
    if result.is_flat and not result.is_confounded:
        return [*guard_lines(result), *_on_draws(result)]
    size = f"{main.n_base} and {main.n_cand} games{', paired by seed' if result.paired else ''}"
    if result.is_head_to_head:
        size = f"{main.n_cand} games with both in them"
    spread = (
        f"95% interval {interval(main, metric)}"
        if main.low is not None
        else "no interval: too few games, or none that differ"
    )
    lines = [f"The difference is {metric.show_change(main.diff)} ({spread}; {size})."]
    if result.is_confounded:
        change = f"from {metric.show(main.base)} to {metric.show(main.cand)}"
        lines[0] += f" That {result.target} went {change} may not be the policy's doing."
    elif result.withheld:
        lines.append(f"The {'gain' if metric.sign * main.diff > 0 else 'result'} is not trusted. {result.withheld}")
    elif result.state:
        lines += _under_the_open_rule(result, main)
    elif result.reached_at and result.method == "sequential":
        lines[0] += f" The verdict was reached after {result.reached_at} games per arm; the figures use all."
        if result.planned and max(counted.usable for counted in result.episodes.values()) < 0.9 * result.planned:
            lines[0] += " An estimate from a run that stopped early tends to overstate the difference."
    if metric.better == "neither":
        lines.insert(0, on_no_direction(metric))
    is_undecided = result.verdict == "inconclusive" and not (result.withheld or result.state)
    stopped_early = result.planned and min(counted.usable for counted in result.episodes.values()) < result.planned
    if result.futile_at and stopped_early and is_undecided:
        unlikely = (
            f"After {result.futile_at} games per arm, the rest of the {result.planned} were unlikely to show a gain."
        )
        lines.append(f"{unlikely} {_on_the_lift(result, main)}")
    elif result.needed and result.needed.per_arm > _HOPELESS:
        lines.append(
            f"A difference this small would take about {result.needed.per_arm:,} episodes per arm to settle. "
            "Test a metric nearer to what was changed instead."
        )
    elif result.needed:
        lines.append(
            f"Settling a difference of this size takes about {result.needed.more_per_arm:,} more episodes per arm: "
            f"a new run planned at {result.needed.per_arm:,} per arm would find it four times in five."
        )
    if is_undecided:
        lines[-1] += " This is not evidence that the two are the same."
    lines += guard_lines(result)
    lines += [each.text for each in result.concerns if each.code in ("collapse", "other_metric_regressed")]
    return lines + _on_draws(result)


def _on_draws(result: Comparison) -> list[str]:
    if not any(counts["draw"] for counts in result.results.values()):
        return []
    before, after = (_record(result.results[arm]) for arm in ("baseline", "candidate"))
    return [f"{result.baseline} had {before}; {result.candidate} had {after}."]


def on_no_direction(target: Metric) -> str:
    return f"Nothing says which way {target.name} is good, so more counts as better. If less is, pass --better lower."


def _under_the_open_rule(result: Comparison, main: Delta) -> list[str]:
    if result.state == "won":
        metric = result.metrics[result.target]
        least = main.low if metric.sign > 0 else main.high
        may_be_less = result.lift and least is not None and metric.sign * least < result.lift
        lift = metric.show_change(metric.sign * (result.lift or 0))
        doubt = f" The interval allows a gain smaller than the lift, {lift}." if may_be_less else ""
        return [f"A run that stops on a gain tends to overstate it.{doubt}"]
    if result.state == "playing":
        return [
            f"It {'was never decided' if result.complete else 'is not decided yet'}. The figures are of its last look."
        ]
    if result.state == "disqualified":
        return ["It left the race, since it failed a guard when its gain became plain."]
    if result.state == "dying":
        return ["It left the race, since too few of its games were usable."]
    if result.state == "outrun":
        return [f"Another candidate did better, so it got no more games. {_on_the_lift(result, main)}"]
    if result.verdict == "regressed":
        return []
    return [
        "Dropped means not worth more games, which befalls one in six candidates that gain exactly the lift. "
        + _on_the_lift(result, main)
    ]


def _on_the_lift(result: Comparison, main: Delta) -> str:
    """Only what the interval shows."""
    metric = result.metrics[result.target]
    best = main.high if metric.sign > 0 else main.low
    if not result.lift or best is None:
        return ""
    gain = metric.show_change(metric.sign * result.lift)
    if metric.sign * best < result.lift:
        return f"The interval falls short of the lift, {gain}."
    return f"The interval still allows the lift, {gain}."


def guard_lines(result: Comparison) -> list[str]:
    return [guard.words(result.metrics[guard.metric]) for guard in result.guards]


def on_reuse(reused: Reused | None, baseline: str) -> list[str]:
    if reused is None:
        return []
    age = count(int(reused.age_days), "day") if reused.age_days >= 1 else count(int(24 * reused.age_days), "hour")
    age = "under an hour" if age == "0 hours" else age
    lines = [
        f"Reused: {count(reused.games, 'saved game')} of {baseline}, the oldest {age} old, which saves up to "
        f"{reused.credits:g} credits."
    ]
    if reused.left or reused.joined:
        lines.append(
            f"Their roster is kept, although the field has changed: {listing(reused.left)} left, and "
            f"{listing(reused.joined)} joined."
        )
    if reused.tries:
        chance = 1 - (1 - FALSE_GAINS) ** (reused.tries + 1)
        lines.append(
            f"They had faced {count(reused.tries, 'candidate')} before this run. Each try has its own "
            f"{FALSE_GAINS:.0%} chance of a false gain, so up to {chance:.0%} for those and this run together."
        )
    return lines


def race_headline(field: Sequence[Comparison]) -> str:
    """`field` has the best first."""
    best = field[0]
    race = f"race of {len(field)} against {best.baseline} on {best.target}"
    failed = [guard.metric for guard in best.guards if not guard.passed]
    if best.has_won and failed:
        return f"{best.candidate} won the {race}, but failed its guard on {listing(failed)}."
    if best.has_won:
        return f"{best.candidate} won the {race}. That shows that it beats the baseline, not that it beats the others."
    if any(result.state == "playing" and not (result.withheld or result.complete) for result in field):
        return f"The {race} has no winner yet."
    return f"Nobody won the {race}."


def fate(result: Comparison) -> str:
    """In a race, in a word or two."""
    if result.withheld:
        return "not trusted"
    if result.verdict == "regressed":
        return "regressed"
    return {"playing": "undecided", "outrun": "left behind", "dying": "games kept dying"}.get(
        str(result.state), str(result.state)
    )


def on_the_losers(field: Sequence[Comparison]) -> list[str]:
    """Why each candidate that is out of a race is out, and whether it may be a gain all the same."""
    losers = [each for each in field if each.state in _WHY_IT_LOST or each.verdict == "regressed"]
    lines = [f"{each.candidate} {_why_it_lost(each)}" for each in losers]
    if any(map(_may_be_a_gain, losers)):
        lines.append(
            "A race picks one version, and does not show that the others are useless. To find which changes help "
            "together, make each one a knob of a single policy, and use `tune`."
        )
    return lines


def _why_it_lost(result: Comparison) -> str:
    if result.verdict == "regressed":
        return f"is worse than {result.baseline}."
    why = _WHY_IT_LOST[str(result.state)]
    main = result.main
    if main is None or not _may_be_a_gain(result):
        return why
    metric = result.metrics[result.target]
    change = f"{metric.show_change(main.diff)} ({interval(main, metric)})"
    return f"{why} It may still be a gain over {result.baseline}: its games showed {change}."


def _may_be_a_gain(result: Comparison) -> bool:
    """Of a loser. Its interval reaches past no change, and nothing else speaks against it."""
    main = result.main
    if main is None or result.state not in ("outrun", "dropped") or result.verdict == "regressed":
        return False
    sign = result.metrics[result.target].sign
    best = main.high if sign > 0 else main.low
    return best is None or sign * best > 0


def race_text(field: Sequence[Comparison]) -> list[str]:
    rows = []
    for result in field:
        metric = result.metrics[result.target]
        main = result.main
        figures = (
            [
                f"{metric.show(main.base)} (in {main.n_base} games) to {metric.show(main.cand)}",
                metric.show_change(main.diff),
                interval(main, metric),
            ]
            if main
            else ["n/a"] * 3
        )
        failed = [f"; guard {guard.metric} failed" for guard in result.guards if not guard.passed]
        rows.append([result.candidate, result.episodes["candidate"].usable, *figures, fate(result) + "".join(failed)])
    header = ["candidate", "games", f"{field[0].target} at its last look", "change", "95% interval", "fate"]
    gravest = [result.errors["candidate"].gravest.strip() for result in field[1:] if result.errors]
    return [race_headline(field), *table(header, rows), *on_the_losers(field), *filter(None, gravest), ""]


def _record(counts: dict[str, int]) -> str:
    return listing(
        [count(counts["win"], "win"), count(counts["draw"], "draw"), count(counts["loss"], "loss", "losses")]
    )


def cautions(result: Comparison) -> list[str]:
    """Less what the headline or the explanation has already said in full."""
    said = result.withheld if result.withheld and result.main else ""
    return [text for text in result.cautions if text not in said]


def cautions_beside_its_state(result: Comparison) -> list[str]:
    """For a page that says by itself that the run is not over, and why."""
    unfinished = texts(concern for concern in result.concerns if concern.code == "unfinished")
    return [text for text in cautions(result) if text not in unfinished]


def scan_word(delta: Delta, metric: Metric) -> str:
    if metric.better == "neither":
        return "not judged"
    if delta.verdict != "inconclusive":
        return delta.verdict
    return "could be chance" if _could_be_chance(delta) else "no clear change"


def has_moved(delta: Delta) -> bool:
    return delta.verdict != "inconclusive" or _could_be_chance(delta)


def moved_first(deltas: Sequence[Delta]) -> list[Delta]:
    """Regressions, gains, what could be chance, and then the rest."""
    order = {"regressed": 0, "improved": 1}
    return sorted(deltas, key=lambda delta: (order.get(delta.verdict, 2), not has_moved(delta)))


def _could_be_chance(delta: Delta) -> bool:
    """Among many metrics, an interval that misses zero is often luck; only the corrected p-value flags one."""
    return delta.verdict == "inconclusive" and ((delta.low or 0) > 0 or (delta.high or 0) < 0)


def _errors(result: Comparison) -> list[str]:
    arms = result.errors.values()
    if arms and not any(errors.games_with_logs or errors.kinds for errors in arms):
        return ["Neither arm has logs, so a crash that the game outlived would go unseen."]
    return [line for errors in arms for line in errors.text()]


def text(result: Comparison, *, is_paused: bool = False) -> list[str]:
    lines = [f"{result.verdict.upper()}: {headline(result)}"]
    lines += [f"But first: {doubt}" for doubt in result.doubts]
    lines += [*explanation(result), ""]
    if result.is_head_to_head:
        lines.append(f"Games of both: {result.episodes['candidate']}")
    else:
        lines.append(f"Baseline  {result.baseline}: {result.episodes['baseline']}")
        lines.append(f"Candidate {result.candidate}: {result.episodes['candidate']}")
    lines += on_reuse(result.reused, result.baseline)
    lines += _errors(result)
    lines += [f"Caution: {line}" for line in cautions(result) if line not in result.doubts]
    lines += [f"Assumed: {line}" for line in result.assumed]
    rows = []
    for delta in moved_first(result.scan):
        metric = result.metrics[delta.metric]
        if delta.group == "all" and any(guard.metric == delta.metric for guard in result.guards):
            continue
        if has_moved(delta) or delta.metric in (result.target, *OUTCOMES):
            values = metric.show(delta.base), metric.show(delta.cand), metric.show_change(delta.diff)
            rows.append([delta.label, *values, interval(delta, metric), scan_word(delta, metric)])
    for firing in result.fired:
        lines.append(
            f"`{firing.event}` fired in {firing.base[0]} of {firing.base[1]} baseline games, "
            f"and {firing.cand[0]} of the candidate's {firing.cand[1]}."
        )
    if rows:
        header = ["also measured", "baseline", "candidate", "change", "95% interval", "scan"]
        lines += ["", "What moved comes first, and regressions before gains.", *table(header, rows)]
    if any(_could_be_chance(delta) and result.metrics[delta.metric].better != "neither" for delta in result.scan):
        lines.append("`could be chance`: among this many metrics, such an interval often misses zero by luck.")
    guarded = {(guard.metric, "all") for guard in result.guards}
    quiet = sum((delta.metric, delta.group) not in guarded for delta in result.scan) - len(rows)
    if quiet:
        lines.append(f"{quiet} more showed no clear change; they are in the report and in --json.")
    return [*lines, "", next_step(result, is_paused=is_paused), submission(result)]
