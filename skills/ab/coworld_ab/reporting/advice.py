"""What to do after a comparison, and whether it would support entering a league."""

import json
from dataclasses import replace

from coworld_ab.comparison import HEAD_TO_HEAD, REHEARSED, Comparison
from coworld_ab.question import Question
from coworld_shared.best import submit_command
from coworld_shared.files import data_dir
from coworld_shared.games.metrics import OUTCOMES, WIN_RATE
from coworld_shared.platform.auth import DEFAULT_SERVER, typed_server
from coworld_shared.terminal import command_line
from coworld_shared.words import listing

_USUAL_LIFT = "15%"
_USUAL_BUDGET = 300
"""Credits: about what the open rule takes to find that lift, at one for an episode."""


def needs_confirming(result: Comparison) -> list[str]:
    """The ways in which the games of a gain were not seated as the league's are."""
    return [reason for reason in result.unconfirmed if reason != REHEARSED] if result.verdict == "improved" else []


def with_commands(
    result: Comparison, asked: Question, league_id: str | None, server: str = DEFAULT_SERVER
) -> Comparison:
    """With the command that confirms it, or that submits it, if either applies."""
    result = replace(result, confirm_with=_confirming_command(result, asked, server))
    if submission(result)[0]:
        return replace(result, submit_with=submit_command(result.candidate, league_id, typed_server(server)))
    return result


def _confirming_command(result: Comparison, asked: Question, server: str) -> str | None:
    """The dry run of the same pair in the league's own games, judged by their outcome."""
    if not (needs_confirming(result) and (asked.league or asked.division)):
        return None
    pair = Question(result.baseline, result.candidate)
    words: list[object] = ["--baseline", pair.baseline, "--candidate", pair.candidate]
    for flag, place in (("--league", asked.league), ("--division", asked.division)):
        words += [flag, place] if place else []
    words += [word for name in asked.exclude for word in ("--exclude", name)]
    words += [
        word
        for key, value in asked.overrides.items()
        if key != "slots"
        for word in ("--set", f"{key}={json.dumps(value)}")
    ]
    words += ["--private"] * asked.private
    words += [word for guard in asked.guards for word in ("--guard", guard)]
    if result.target in OUTCOMES:
        words += ["--target", result.target]
        words += ["--better", asked.better] if asked.better else []
        words += ["--clip", *asked.clip] if asked.clip else []
    if result.state and result.lift and result.target in OUTCOMES:
        lift = result.lift / 2 if HEAD_TO_HEAD in result.unconfirmed else result.lift
        words += ["--until-decided", "--lift", f"{lift:g}", "--budget", _USUAL_BUDGET]
    elif _names_winner(result) and result.target not in OUTCOMES[1:]:
        words += ["--until-decided", "--lift", _USUAL_LIFT, "--budget", _USUAL_BUDGET]
    folder = data_dir("ab", f"confirming-{pair.folder_name(server)}", create=False)
    return command_line("ab", "run", *words, "--out", folder, "--dry-run", server=typed_server(server))


def next_step(result: Comparison) -> str:
    if result.withheld:
        return "Remove the other difference, and run it again on fresh games."
    if result.verdict == "improved":
        return _after_a_gain(result)
    if result.verdict == "equivalent":
        return "Keep whichever version is simpler."
    if result.verdict == "regressed":
        return "Set the change aside."
    if result.state in ("dropped", "outrun"):
        return "Keep the baseline. Credits are better spent on the next idea than on this one again."
    if not result.complete:
        return "Let the run finish." if result.main else "Read the cautions, and then let the run finish."
    if result.state:
        return "It ended before it was decided. See why below, and test it again in a new run."
    return "Check that the change fires at all, then test a metric nearer to it, or plan a larger run with `ab plan`."


def _after_a_gain(result: Comparison) -> str:
    if not all(guard.passed for guard in result.guards):
        return "Mend what the failed guard shows, and test it again."
    if result.collapses or any(delta.verdict == "regressed" for delta in result.scan):
        return "Decide whether the regression is worth the gain, or mend it first."
    if needs_confirming(result):
        how = f": {result.confirm_with}" if result.confirm_with else ", with `ab run` and its default seating."
        return f"Confirm it in the league's own games{how}"
    return "Run it on the real platform." if result.unconfirmed else "Keep the change."


def submission(result: Comparison) -> tuple[bool, str]:
    """Whether the evidence would support entering the candidate in a league. Nothing here ever does it."""
    reasons = []
    if result.verdict != "improved":
        reasons.append("no gain was shown")
    reasons += [f"the guard {guard.metric} failed" for guard in result.guards if not guard.passed]
    if any(delta.verdict == "regressed" for delta in result.scan):
        reasons.append("another metric regressed")
    reasons += [f"it got worse {delta.group}" for delta in result.collapses]
    if any(mismatch.could_explain for mismatch in result.mismatches):
        reasons.append("the arms did not match")
    counted = OUTCOMES if _names_winner(result) else OUTCOMES[1:]
    outcomes = [delta.verdict for delta in result.deltas if delta.metric in counted]
    if result.verdict == "improved" and "improved" not in outcomes:
        reasons.append(f"no gain in {'wins or ' if _names_winner(result) else ''}score was shown")
    reasons += result.unconfirmed
    if reasons:
        why = listing(reasons)
        return False, f"This does not yet support a league submission: {why}. That is the human's decision."
    how = f" Their command for it: {result.submit_with}" if result.submit_with else ""
    return True, f"This evidence would support a league submission. Whether to submit is the human's decision.{how}"


def _names_winner(result: Comparison) -> bool:
    return WIN_RATE.name in result.metrics and result.metrics[WIN_RATE.name].better != "neither"
