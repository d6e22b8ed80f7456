"""A comparison in plain words, for the terminal and the page alike."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from coworld_ab.comparison import AUTHORS_WORDS, COMPARISON, REHEARSED, AuthorsWords, Comparison, Delta
from coworld_ab.rule import MIN_EPISODES
from coworld_shared.files import write_file, write_json
from coworld_shared.metric import Metric
from coworld_shared.pages import render
from coworld_shared.terminal import table
from coworld_shared.words import count, listing

if TYPE_CHECKING:
    from coworld_ab.run import Run

_OUTCOMES = ("win_rate", "score", "outscored_share")
_HOPELESS = 2000
"""Episodes per arm: weeks of an ordinary account's credits."""


def headline(result: Comparison) -> str:
    main = result.main
    metric = result.metrics[result.target]
    if main is None and min(counted.usable for counted in result.episodes.values()) >= 2:
        return f"{result.target} was not measured in enough of these games to compare the two versions."
    if main is None:
        return f"There are too few games yet to compare {result.candidate} with {result.baseline} on {result.target}."
    if result.is_confounded:
        return f"These games give no verdict on {result.candidate}. {result.withheld}"
    change = f"on {result.target}, which went from {metric.show(main.base)} to {metric.show(main.cand)}"
    new = result.candidate
    old = result.baseline
    return {
        "improved": f"{new} is better than {old} {change}.",
        "regressed": f"{new} is worse than {old} {change}.",
        "equivalent": f"{new} and {old} are within {metric.show_change(result.margin).lstrip('+')} {change}.",
        "inconclusive": f"These games cannot tell whether {new} is better than {old} {change}.",
    }[result.verdict]


def interval(delta: Delta, metric: Metric) -> str:
    if delta.low is None:
        return "no interval"
    return f"{metric.show_change(delta.low, unit=False)} to {metric.show_change(delta.high, unit=False)}"


def explanation(result: Comparison) -> list[str]:
    """The evidence behind the headline, a sentence or two each."""
    main = result.main
    metric = result.metrics[result.target]
    if main is None:
        return []
    size = f"{main.n_base} and {main.n_cand} games{', paired by seed' if result.paired else ''}"
    spread = f"95% interval {interval(main, metric)}" if main.low is not None else "too few games for an interval"
    lines = [f"The difference is {metric.show_change(main.diff)} ({spread}; {size})."]
    if result.is_confounded:
        change = f"from {metric.show(main.base)} to {metric.show(main.cand)}"
        lines[0] += f" That {result.target} went {change} may not be the policy's doing."
    elif result.withheld:
        lines.append(f"The gain is not trusted. {result.withheld}")
    elif result.reached_at and result.method == "sequential":
        lines[0] += f" The verdict was reached after {result.reached_at} games per arm; the figures use all."
        if result.planned and max(counted.usable for counted in result.episodes.values()) < 0.9 * result.planned:
            lines[0] += " An estimate from a run that stopped early tends to overstate the difference."
    if result.futile_at and result.lift and result.verdict == "inconclusive" and not result.withheld:
        gain = metric.show_change(metric.sign * result.lift)
        lines.append(f"After {result.futile_at} games per arm, a gain of {gain}, the planned lift, was out of reach.")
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
    if result.verdict == "inconclusive" and not result.withheld:
        lines[-1] += " This is not evidence that the two are the same."
    lines += collapsed(result)
    if any(counts["draw"] for counts in result.results.values()):
        before, after = (_record(result.results[arm]) for arm in ("baseline", "candidate"))
        lines.append(f"{result.baseline} had {before}; {result.candidate} had {after}.")
    if worse := [_name(delta) for delta in result.scan if delta.verdict == "regressed"]:
        lines.append(f"The scan of the other metrics found a regression: {', '.join(worse)}.")
    return lines


def _record(counts: dict[str, int]) -> str:
    return listing(
        [count(counts["win"], "win"), count(counts["draw"], "draw"), count(counts["loss"], "loss", "losses")]
    )


def collapsed(result: Comparison) -> list[str]:
    show = result.metrics[result.target].show
    return [
        f"But {delta.group}, {delta.metric} went from {show(delta.base)} to {show(delta.cand)} "
        f"({delta.n_base} and {delta.n_cand} games), which is worse beyond chance."
        for delta in result.collapses
    ]


def cautions(result: Comparison) -> list[str]:
    lines = list(result.cautions)
    unnatural = [reason for reason in result.unconfirmed if reason != REHEARSED]
    if unnatural:
        lines.append(f"Any gain needs confirming in the natural field, because {listing(unnatural)}.")
    lines += [f"`{f.event}` never fired in the candidate's games." for f in result.fired if f.cand[1] and not f.cand[0]]
    if not result.complete:
        lines.append(
            "This run is not over. Only the games created before the first unfinished one can decide; "
            "rerun the command that was playing or fetching them."
        )
    if result.planned is None:
        lines.append(
            "No size was planned for these games, so the verdict holds for this one look only. "
            "Adding games and looking again until it turns raises the odds of a false verdict."
        )
    if result.method == "t":
        lines.append(
            f"These arms are too small for the sequential rule ({MIN_EPISODES} games each; more for a long-tailed "
            "metric), so this is Student's t, which one freak game can sway."
        )
    return lines


def scan_word(delta: Delta, metric: Metric) -> str:
    if metric.better == "neither":
        return "not judged"
    if delta.verdict != "inconclusive":
        return delta.verdict
    return "could be chance" if _could_be_chance(delta) else "no clear change"


def _could_be_chance(delta: Delta) -> bool:
    """Among many metrics, an interval that misses zero is often luck; only the corrected p-value flags one."""
    return delta.verdict == "inconclusive" and ((delta.low or 0) > 0 or (delta.high or 0) < 0)


def _name(delta: Delta) -> str:
    return delta.metric if delta.group == "all" else f"{delta.metric} as {delta.group}"


def text(result: Comparison) -> list[str]:
    lines = [f"{result.verdict.upper()}: {headline(result)}", *explanation(result), ""]
    lines += [f"Baseline  {result.baseline}: {result.episodes['baseline']}"]
    lines += [f"Candidate {result.candidate}: {result.episodes['candidate']}"]
    lines += [f"Caution: {line}" for line in cautions(result)]
    lines += [f"Assumed: {line}" for line in result.assumed]
    rows = []
    for delta in result.scan:
        metric = result.metrics[delta.metric]
        if delta.verdict != "inconclusive" or _could_be_chance(delta) or delta.metric in (result.target, *_OUTCOMES):
            values = metric.show(delta.base), metric.show(delta.cand), metric.show_change(delta.diff)
            rows.append([_name(delta), *values, interval(delta, metric), scan_word(delta, metric)])
    for firing in result.fired:
        lines.append(
            f"`{firing.event}` fired in {firing.base[0]} of {firing.base[1]} baseline games, "
            f"and {firing.cand[0]} of the candidate's {firing.cand[1]}."
        )
    if rows:
        lines += ["", *table(["also measured", "baseline", "candidate", "change", "95% interval", "scan"], rows)]
    if any(_could_be_chance(delta) and result.metrics[delta.metric].better != "neither" for delta in result.scan):
        lines.append("`could be chance`: among this many metrics, such an interval often misses zero by luck.")
    if quiet := len(result.scan) - len(rows):
        lines.append(f"{quiet} more showed no clear change; they are in the report and in --json.")
    return [*lines, "", next_step(result), submission(result)[1]]


def next_step(result: Comparison) -> str:
    if result.withheld:
        return "Remove the other difference, and run it again on fresh games."
    if result.verdict == "improved":
        if result.collapses or any(delta.verdict == "regressed" for delta in result.scan):
            return "Decide whether the regression is worth the gain, or mend it first."
        if result.unconfirmed == [REHEARSED]:
            return "Run it on the real platform."
        return "Confirm it with natural roles against the league's field." if result.unconfirmed else "Keep the change."
    if result.verdict != "inconclusive":
        return "Set the change aside." if result.verdict == "regressed" else "Keep whichever version is simpler."
    if not result.complete:
        return "Let the run finish." if result.main else "Read the cautions, and then let the run finish."
    return "Check that the change fires at all, then test a metric nearer to it, or plan a larger run with `ab plan`."


def submission(result: Comparison) -> tuple[bool, str]:
    """Whether the evidence would support entering the candidate in a league. Nothing here ever does it."""
    reasons = []
    if result.verdict != "improved":
        reasons.append("no gain was shown")
    if any(delta.verdict == "regressed" for delta in result.scan):
        reasons.append("another metric regressed")
    reasons += [f"it got worse {delta.group}" for delta in result.collapses]
    if any(mismatch.could_explain for mismatch in result.mismatches):
        reasons.append("the arms did not match")
    names_winner = "win_rate" in result.metrics and result.metrics["win_rate"].better != "neither"
    counted = _OUTCOMES if names_winner else _OUTCOMES[1:]
    outcomes = [delta.verdict for delta in result.deltas if delta.metric in counted]
    if result.verdict == "improved" and "improved" not in outcomes:
        reasons.append(f"no gain in {'wins or ' if names_winner else ''}score was shown")
    reasons += result.unconfirmed
    if reasons:
        why = listing(reasons)
        return False, f"This does not yet support a league submission: {why}. That is the human's decision."
    return True, "This evidence would support a league submission. Whether to submit is the human's decision."


def why_it_stopped(run: "Run") -> str:
    why = {
        "verdict": "The run stopped on its verdict.",
        "futility": "The run stopped early, since more games were unlikely to show the planned gain.",
        "size": "The run reached its planned size.",
        "dead games": "The run stopped replacing games, since too many die. See the exclusions.",
        "cancelled": "The run ended, since its requests were cancelled. For new games, pass a new --out.",
        "budget": "The run stopped at its budget. Next: the same command with a higher --budget carries on.",
        "credits": "Out of credits. They refill at 00:00 UTC. Next: the same command carries on then.",
        "no events": "The run paused, since its games gave no events to measure behaviour from. "
        "Next: the same command with a working --expand-replay carries on.",
        "deadline": f"Not finished: nothing moved before the deadline. Next: the same command carries on. {run.detail}",
        "refused": f"The run can buy no more games, so this judges those that were paid for. {run.detail} "
        "Next: the same command asks again. If a rival has been withdrawn for good, a new --out starts a new run "
        "against today's field.",
    }[run.stopped]
    if run.detail and run.detail not in why:
        why += f" {run.detail}"
    return f"{run.spending}\n{why}"


def document(result: Comparison) -> dict[str, Any]:
    return COMPARISON.encode(result) | {"supports_submission": submission(result)[0]}


def save_run(run: "Run") -> dict[str, Any]:
    """Write a run's report and JSON into its folder, keeping the author's words, and return the JSON."""
    folder = run.folder.absolute()
    words = AUTHORS_WORDS.load(folder / "comparison.json") or AuthorsWords()
    saved = document(run.match.comparison) | {"folder": str(folder), "report": str(folder / "report.html")}
    saved |= {"requests": run.request_ids, "stopped": run.stopped, **words.to_json()}
    saved |= {"quote": run.spending.quoted, "charged": run.spending.charged}
    write_file(folder / "report.html", page(run.match.comparison, words))
    write_json(folder / "comparison.json", saved)
    return saved


def page(result: Comparison, words: AuthorsWords) -> str:
    return render(
        Path(__file__).with_name("report.html.j2"),
        result=result,
        headline=headline(result),
        explanation=explanation(result),
        cautions=cautions(result),
        next_step=next_step(result),
        submission=submission(result)[1],
        interval=interval,
        scan_word=scan_word,
        finding=words.finding,
        conclusion=words.conclusion,
    )
