"""A tuning's answer as text, as JSON and as a page."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from coworld_ab.reporting import advice
from coworld_ab.reporting import wording as ab_wording
from coworld_ab.runs.outcome import run_document
from coworld_ab.stored.record import PAUSES
from coworld_shared.concerns import allows, codes
from coworld_shared.pages import render
from coworld_shared.terminal import shown, table
from coworld_shared.words import count, listing
from coworld_tune import checks
from coworld_tune.findings import Finding
from coworld_tune.knobs import spelled
from coworld_tune.outcome import Outcome

_MOST_ROWS = 60
_WHY_IT_PAUSED = {
    "budget": "It paused at its budget. The same command with a higher --budget carries on.",
    "credits": "It paused, since the credits ran out. They refill at 00:00 UTC, and the same command carries on then.",
    "deadline": "It paused, since nothing moved before the deadline. The same command carries on.",
    "refused": "It paused, since the platform refused a request. The same command asks again, against today's field.",
    "no events": "It paused, since its games gave no events. The same command with --expand-replay carries on.",
}


def headline(outcome: Outcome) -> str:
    course = outcome.course
    games = f"{count(course.games, 'game')} over {count(len(course.rounds), 'round')}"
    if not outcome.is_tuned:
        state = "was cancelled" if outcome.stopped == "cancelled" else "is not finished"
        return f"This tuning {state}. Its finished rounds have {games}." if course.rounds else f"This tuning {state}."
    changed = sum(finding.has_changed for finding in outcome.findings)
    did = f"changed {changed or 'none'} of {count(len(outcome.findings), 'knob')}, in {games}"
    if outcome.comparison:
        return f"The tuning {did}. {ab_wording.headline(outcome.comparison)}"
    if outcome.screened:
        limit = " Only hosted games can show that the new values are better." if changed else ""
        return f"A local screen of {outcome.screened.player} {did}.{limit}"
    return f"The tuning {did}." + " So there was nothing for an A/B to test." * (not changed)


def caveats(outcome: Outcome) -> list[str]:
    if not outcome.course.rounds:
        return []
    lines = ["The evidence describes the search, and is no verdict: now and then an idle knob shows a sign by chance."]
    changed = [finding for finding in outcome.findings if finding.has_changed]
    if any(finding.effects for finding in changed):
        lines.append("A kept switch may do nothing. The effects overlap and run high, so do not add them up.")
    if any(finding.path for finding in changed):
        lines.append("A number that moved may not matter, since an idle one drifts. Keep its new value all the same.")
    if outcome.paid and any(finding.evidence == "no sign" for finding in outcome.findings):
        lines.append("A knob that the policy logs but never uses shows no sign either. `tune --local` can check that.")
    return lines


def means(outcome: Outcome) -> list[str]:
    """Of the target in each round, over all the values that were tried."""
    rounds = outcome.course.rounds
    return [each.sample.target.show(float(each.values.mean()) if len(each.values) else None) for each in rounds]


def adopt_with(outcome: Outcome) -> str | None:
    if not (outcome.is_tuned and any(finding.has_changed for finding in outcome.findings)):
        return None
    return shlex.join(["cp", shown(outcome.tuned_file), shown(outcome.config.file)])


def why_it_paused(outcome: Outcome) -> str:
    return f"{_WHY_IT_PAUSED[outcome.stopped]} {outcome.detail}".strip()


def steps(outcome: Outcome) -> Iterator[tuple[str, str | None]]:
    """What to do next: sentences, each with its command if it has one."""
    adopt = adopt_with(outcome)
    result = outcome.comparison
    if outcome.stopped in PAUSES:
        yield why_it_paused(outcome), None
    elif adopt is None and outcome.stopped == "cancelled":
        yield "Its requests were cancelled. For a new tuning, pass a new --out.", None
    elif adopt is None:
        yield "Keep today's values. Try other knobs, wider ranges or more games.", None
    elif outcome.screened:
        yield (
            "To see the change in fresh local games, run this now and again after adopting",
            outcome.screened.play_with,
        )
        if outcome.screened.lacks_a_baseline:
            yield "Upload today's policy, if that was never done. Its version is vM below", outcome.screened.upload_with
        yield "With the human's consent, adopt the values", adopt
        yield "Upload the policy", outcome.screened.upload_with
        yield "Test it in hosted games, where vN is the version that this upload prints", outcome.screened.confirm_with
    elif result and result.verdict == "improved" and "unread" in codes(result.concerns):
        yield "Answer the question above in game.toml, and repeat this command to have the A/B judged again.", None
    elif result and allows("best", result.concerns):
        yield "With the human's consent, adopt the values, so that the repository matches the new best version", adopt
    else:
        yield "Keep today's values, since the A/B does not make these the best. To adopt them all the same", adopt


def text(outcome: Outcome) -> list[str]:
    result = outcome.comparison
    lines = [f"{result.verdict.upper()}: {headline(outcome)}" if result else headline(outcome)]
    if outcome.course.rounds:
        lines += ["", *_knobs(outcome), *caveats(outcome), ""]
        lines.append(f"Games of the rounds: {checks.accounting(outcome.course)}")
        lines.append(f"{outcome.target} by round, with the values still drawn at random: {', '.join(means(outcome))}")
    lines += [f"Caution: {concern.text}" for concern in outcome.concerns]
    if outcome.screened:
        lines += outcome.screened.setup
    if result and outcome.test:
        of_the_test = ab_wording.text(result, is_paused=outcome.stopped in PAUSES)
        lines += ["", f"The A/B, in {shown(outcome.test.folder)}:", *of_the_test[1:], ""]
    if outcome.paid:
        if outcome.paid.trials:
            lines.append(
                f"Trial versions, which pick at random and must never be submitted: {listing(outcome.paid.trials)}."
            )
        lines.append(str(outcome.paid.spending))
    lines.append(f"Report: {shown(outcome.page)}")
    for number, (words, command) in enumerate(steps(outcome)):
        lines.append(
            f"{'Then' if number else 'Next'}: {words[0].lower()}{words[1:]}{f': {command}' if command else ''}"
        )
    return lines


def moved_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (finding.evidence == "no sign", not finding.has_changed))


def _knobs(outcome: Outcome) -> list[str]:
    findings = moved_first(outcome.findings)
    rows = [[each.name, spelled(each.old), spelled(each.new), each.words] for each in findings[:_MOST_ROWS]]
    lines = table(["knob", "old", "new" if outcome.is_tuned else "so far", "evidence"], rows)
    more = len(findings) - len(rows)
    return [*lines, f"{more} more are in the report and in --json."] if more else lines


def document(outcome: Outcome) -> dict[str, Any]:
    result = outcome.comparison
    paid = outcome.paid
    screened = outcome.screened
    concerns = [*outcome.concerns, *(result.concerns if result else ())]
    return {
        "knobs": outcome.course.now.best,
        "findings": list(map(asdict, outcome.findings)),
        "target": outcome.target,
        "rounds": [
            {"lists": each.sample.lists, "episodes": each.sample.accounting.to_json()} for each in outcome.course.rounds
        ],
        "episodes": checks.accounting(outcome.course).to_json(),
        "concerns": [asdict(concern.plain()) for concern in concerns],
        "verdict": result.verdict if result else None,
        "ab": run_document(outcome.test) if outcome.test else None,
        "trials": paid.trials if paid else [],
        "quote": paid.spending.quoted if paid else None,
        "charged": paid.spending.charged if paid else None,
        "stopped": outcome.stopped,
        "folder": str(outcome.folder.absolute()),
        "report": str(outcome.page.absolute()),
        "tuned_file": str(outcome.tuned_file.absolute()) if outcome.is_tuned else None,
        "adopt_with": adopt_with(outcome),
        "upload_with": screened.upload_with if screened else None,
        "confirm_with": screened.confirm_with if screened else None,
    }


def page(outcome: Outcome) -> str:
    result = outcome.comparison
    return render(
        Path(__file__).with_name("report.html.j2"),
        outcome=outcome,
        findings=moved_first(outcome.findings),
        headline=headline(outcome),
        pause=why_it_paused(outcome) if outcome.stopped in PAUSES else None,
        caveats=caveats(outcome),
        means=means(outcome),
        counted=checks.accounting(outcome.course),
        steps=list(steps(outcome)),
        result=result,
        ab=ab_wording,
        submission=result and advice.submission(result),
        spelled=spelled,
    )
