"""What to do after a comparison, and whether it would support entering a league."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from coworld_ab.comparison import Comparison
from coworld_ab.flags import new_run_command, terms
from coworld_ab.question import Question
from coworld_ab.reporting.retest import Origin, fresh_test, would_settle_it
from coworld_shared.best import submit_command
from coworld_shared.concerns import allows, codes, in_the_way
from coworld_shared.policy import PolicyRef
from coworld_shared.words import listing

_AFTER_A_GAIN = {
    "failed_guard": "Mend what the failed guard shows, and test it again.",
    "collapse": "Decide whether the regression is worth the gain, or mend it first.",
    "other_metric_regressed": "Decide whether the regression is worth the gain, or mend it first.",
    "unfinished": "Let the run finish, or carry it on if it has paused. Then judge it again.",
    "unproven_guard": "The games were too few to clear the guard's margin, so there may be nothing to mend. "
    "Test it again in a new run, with a wider margin, or with a large -n in place of --until-decided.",
    "unknown_origin": "Test it in hosted games with `ab run`, or `fetch` these games again with their rows.",
}
"""The first of these codes that a gain has decides the advice."""


def with_commands(
    result: Comparison, origin: Origin, league_id: str | None, server: str | None, expanders: Sequence[str] = ()
) -> Comparison:
    """With the command that submits it or the one that confirms it, if either applies. Add every concern first."""
    if allows("submission", result.concerns):
        return replace(result, submit_with=submit_command(result.candidate, league_id, server))
    test = fresh_test(result, origin)
    if test is None:
        return result
    question = test.question
    pair = Question(question.baseline, question.candidate, league=question.league)
    command = new_run_command(pair, terms(question, test.budget), server, expanders)
    result = replace(result, confirm_with=command, confirm_cost=test.cost)
    if not result.is_local:
        return result
    any_image = shlex.join(["coworld", "upload-policy", "IMAGE", "--name", PolicyRef.parse(result.candidate).name])
    return replace(result, upload_with=origin.upload or any_image)


def next_step(result: Comparison, *, is_paused: bool = False) -> str:
    """How a paused run carries on depends on why it paused, which its `Stopping` says."""
    if result.is_flat and not result.is_confounded:
        return "This says nothing about the change. Test it on a target that varies."
    if result.doubts and not is_paused:
        return (
            "Before you act on this, answer each question from the game's own rules and source. "
            "Then repeat this command: judging the same games again is free. But if your answer leaves a hosted run "
            "undecided, it buys more games, up to its -n or its --budget."
        )
    if result.withheld:
        return "Remove the other difference, and run it again on fresh games."
    if is_paused:
        return "The run has paused, and buys no more games by itself. Ask the human whether to carry it on."
    if result.verdict == "improved":
        return _after_a_gain(result)
    if result.verdict == "equivalent":
        return "Keep whichever version is simpler."
    if result.verdict == "regressed":
        return "Set the change aside."
    if result.state in ("dropped", "outrun"):
        return "Keep the baseline. Credits are better spent on the next idea than on this one again."
    if not result.complete:
        advice = "Let the run finish, or carry it on if it has paused."
        return advice if result.main else f"Read the cautions. {advice}"
    if result.state:
        return "It ended before it was decided. See why below, and test it again in a new run."
    return "Check that the change fires at all, then test a metric nearer to it, or plan a larger run with `ab plan`."


def _after_a_gain(result: Comparison) -> str:
    blocked = codes(in_the_way("submission", result.concerns))
    for code, advice in _AFTER_A_GAIN.items():
        if code in blocked:
            return advice
    if result.confirm_with:
        return confirmation(result)
    if "local_games" in blocked:
        return "Upload both versions, and test them in hosted games with `ab run`."
    if "rehearsal" in blocked:
        return "Run it on the real platform."
    if blocked and would_settle_it(result):
        return "Confirm it in the league's own games, with `ab run` and its default seating."
    return "Keep the change." if allows("best", result.concerns) else "Deal with the cautions, and test it again."


def confirmation(result: Comparison) -> str:
    """Of a result that has a `confirm_with`. The command comes last, so that it can be copied."""
    if result.upload_with:
        return (
            f"This is only a screen, so test it in hosted games. {result.confirm_cost}\n"
            f"  Upload it, with any `env` of play.toml built in: {result.upload_with}\n"
            f"  Then, with the version that the upload prints: {result.confirm_with}"
        )
    opening = "Keep the change, and confirm it before a submission."
    if not allows("best", result.concerns):
        opening = "The gain needs confirming."
    cost = f" {result.confirm_cost}" if result.confirm_cost else ""
    return f"{opening}{cost} Confirm it in the league's own games: {result.confirm_with}"


def submission(result: Comparison) -> str:
    """Whether the evidence would support entering the candidate in a league. Nothing here ever does it."""
    blockers = in_the_way("submission", result.concerns)
    if not blockers:
        how = f" Their command for it: {result.submit_with}" if result.submit_with else ""
        return f"This evidence would support a league submission. Whether to submit is the human's decision.{how}"
    why = listing(dict.fromkeys(concern.reason for concern in blockers))
    best = ""
    if result.verdict == "improved":
        can = "can" if allows("best", blockers) else "cannot"
        best = f" It {can} make {result.candidate} the best version."
    return f"This does not yet support a league submission: {why}.{best} Whether to submit is the human's decision."
