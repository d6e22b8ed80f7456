"""The one thing that `status` suggests doing next."""

from coworld_ab.flags import new_run_command
from coworld_ab.question import Question
from coworld_ab.rules.planned import MIN_EPISODES
from coworld_bundle.status.overview import Overview
from coworld_bundle.status.standing import Standing
from coworld_shared.best import Best, submit_command
from coworld_shared.concerns import codes, in_the_way
from coworld_shared.games.doubts.doubt import UNREAD
from coworld_shared.journal import Entry
from coworld_shared.terminal import command_line
from coworld_shared.words import listing

_A_REAL_TEST = 2 * MIN_EPISODES
"""In games."""


def next_step(found: Overview) -> str:
    if found.is_in_doubt:
        return "restore the journal's damaged entry from git. Until then the best version is in doubt."
    if found.unfinished and found.unfinished[0].resume:
        return f"if the human agrees, finish what is unfinished: {found.unfinished[0].resume}"
    for league, best in reversed(found.best.items()):
        standing = next((each for each in found.standings if each.league == league), None)
        step = _for_the_best(best, standing, found.entries)
        if step:
            return step
    recent = [entry for entry in found.entries if all(entry.at > best.entry.at for best in found.best.values())]
    tests = [entry for entry in recent if entry.results]
    if tests and _awaits_an_answer(tests[-1]):
        version = tests[-1].results[0].version
        return (
            f"answer the open question about how the results are read, in game.toml, and repeat the command that "
            f"tested {version}. It shows the question, and judging again is free."
        )
    gains = [entry for entry in recent if entry.league and _awaits_its_retest(entry, found.entries)]
    if gains and gains[-1].rehearsal and gains[-1].kind == "experiment":
        return "run the rehearsed experiment on the real platform: its `experiment run` command, without --server."
    if gains:
        where = "on the real platform" if gains[-1].rehearsal else "in the league's own games"
        return f"test the latest gain {where}{_retest(gains[-1])}"
    if found.best:
        return f"find the next weakness, in free league games: {_fetch_command(list(found.best.values())[-1])}"
    return f"see which leagues and versions there are: {command_line('request', 'resolve')}"


def _for_the_best(best: Best, standing: Standing | None, entries: list[Entry]) -> str | None:
    """None when there is nothing more to do for it."""
    entry = best.entry
    if standing and standing.changes:
        return f"the league has changed, so survey it again: {_fetch_command(best)}"
    state = standing.versions.get(best.version) if standing else None
    if state and state.startswith("out"):
        games = _fetch_command(best)
        return f"{best.version} was submitted, and is {state}. Tell the human, and find out why in its games: {games}"
    if state:
        return None
    if best.may_be_submitted:
        command = submit_command(best.version, entry.league_id, entry.server)
        unless = "" if standing else ", unless that is done"
        return f"ask the human whether to submit {best.version}{unless}. Only they run: {command}"
    if best.objection:
        evidence = command_line("status", best.version)
        return f"before submitting {best.version}, see what got worse in its test of {best.objection.day}: {evidence}"
    if entry.winner == best.version and "earlier_release" in codes(entry.concerns):
        return f"an earlier release judged {best.version}. Before submitting it, repeat its `ab compare`, for free."
    if entry.winner == best.version and _awaits_its_retest(entry, entries):
        why = listing(concern.reason for concern in in_the_way("submission", entry.concerns))
        champion = _champion(standing) if "saved_games" in codes(entry.concerns) else None
        return f"{best.version} needs a fresh test before a submission, since {why}{_retest(entry, champion)}"
    return None


def _awaits_an_answer(entry: Entry) -> bool:
    """A doubt is all that keeps its gain from making a best version."""
    return entry.verdict == "improved" and codes(in_the_way("best", entry.concerns)) == {UNREAD}


def _awaits_its_retest(entry: Entry, entries: list[Entry]) -> bool:
    """Until a later run, and a real one, has judged the same candidate. A few games that showed nothing do not."""
    if entry.retest is None or not entry.results:
        return False
    later = [each for each in entries if each.at > entry.at and each.requests and not each.rehearsal]
    ended = [each for each in later if each.verdict not in (None, "cancelled")]
    decided = [each for each in ended if each.verdict != "inconclusive" or each.games >= _A_REAL_TEST]
    return not any(result.version == entry.results[0].version for each in decided for result in each.results)


def _champion(standing: Standing | None) -> str | None:
    versions = standing.versions if standing else {}
    return next((version for version, state in versions.items() if state == "champion"), None)


def _retest(entry: Entry, baseline: str | None = None) -> str:
    """The end of a sentence, with the test's cost and then its command."""
    assert entry.retest
    pair = Question(baseline or entry.retest.baseline, entry.results[0].version, league=entry.league or entry.game)
    command = new_run_command(pair, entry.terms, None if entry.rehearsal else entry.server)
    return f". {entry.retest.cost} To see its plan: {command}" if entry.retest.cost else f": {command}"


def _fetch_command(best: Best) -> str:
    return command_line("fetch", "--policy", best.version, "--since", "3d", server=best.entry.server)
