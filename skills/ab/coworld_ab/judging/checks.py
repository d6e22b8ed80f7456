"""The concerns of a comparison. To add one, write a function here and mark it as a `check`.

The checks run in the order written, and each sees the result with the concerns raised so far. So those that can
withhold the verdict come first, and those that read the verdict come last.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from coworld_ab.comparison import Collapse, Comparison
from coworld_ab.judging import matchups
from coworld_ab.judging.arms import Arm
from coworld_ab.judging.endings import uneven_endings, uneven_failures
from coworld_ab.judging.flat_target import flat_target, loses_to_rivals
from coworld_ab.judging.matching import mismatches, unequal_logs, unfair_meetings
from coworld_ab.question import Terms
from coworld_ab.rules.contest import Contest, Course
from coworld_ab.rules.planned import MIN_EPISODES
from coworld_shared.concerns import Concern, notes
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.games.metrics import OF_THE_WINNER, OWN_FAILURES, SCORE, TOP_SCORE
from coworld_shared.metric import Metric
from coworld_shared.policy import PolicyRef
from coworld_shared.words import count, listing
from coworld_survey.checks import self_play

UNKNOWN_WINNERS = Concern(
    "unknown_winners",
    "Some games name no winner. Say who wins in a game.toml (`game --init`), or judge by score.",
    "verdict",
    "some games name no winner",
)


@dataclass(frozen=True)
class Case:
    base: Arm
    cand: Arm
    terms: Terms
    contest: Contest
    course: Course
    result: Comparison

    @property
    def target(self) -> Metric:
        return self.contest.target.metric

    @property
    def games(self) -> EpisodeSet:
        return self.base.episodes + self.cand.episodes

    @property
    def is_head_to_head(self) -> bool:
        return self.base.episodes is self.cand.episodes


Check = Callable[[Case], Iterator[Concern]]
_CHECKS: list[Check] = []


def check(function: Check) -> Check:
    _CHECKS.append(function)
    return function


def checked(case: Case) -> Comparison:
    """The case's result, with every concern that it raises."""
    for each in _CHECKS:
        case = replace(case, result=case.result.with_concerns(*each(case)))
    return case.result


# Could anything but the policy explain the difference?


@check
def _how_the_games_were_read(case: Case) -> Iterator[Concern]:
    yield from case.games.concerns(list(uneven_endings(case.base, case.cand)))


@check
def _flat_target(case: Case) -> Iterator[Concern]:
    """No crash in either arm is an answer, and not a fault of the question."""
    if case.result.main is None or case.target.counts_dead_games:
        return
    arms = [case.base.seats(case.target), case.cand.seats(case.target)]
    if loses_to_rivals(case.target, arms, case.games.usable):
        return
    concern = flat_target(case.target, case.base.measurements.metrics.values(), arms, "games of the two arms")
    if concern:
        yield concern


@check
def _unknown_winners(case: Case) -> Iterator[Concern]:
    if case.target.name in OF_THE_WINNER and case.games.distorts_wins:
        yield UNKNOWN_WINNERS


@check
def _unlike_arms(case: Case) -> Iterator[Concern]:
    """`--accept-mismatch` lets the verdict stand, and no more. Nothing excuses an unfair meeting head to head."""
    found = unfair_meetings(case.base, case.cand) if case.is_head_to_head else mismatches(case.base, case.cand)
    found += unequal_logs(case.result)
    is_accepted = case.terms.accept_mismatch and not case.is_head_to_head
    for mismatch in found:
        yield replace(mismatch, blocks="best") if is_accepted and mismatch.blocks else mismatch


@check
def _dead_games(case: Case) -> Iterator[Concern]:
    deaths = case.contest.deaths
    failures = deaths.analyse(case.contest.schedule) if deaths and case.course.is_distrusted else None
    if failures and case.result.main:
        text = (
            f"The candidate crashed, hung or disconnected in {OWN_FAILURES.show(failures.cand)} of its games, against "
            f"{OWN_FAILURES.show(failures.base)}. Dropping those games could explain the gain."
        )
        yield Concern("dead_games", text, "verdict", "its dead games could explain the gain")


@check
def _uneven_failures(case: Case) -> Iterator[Concern]:
    return uneven_failures(case.base, case.cand)


# Are these the league's games, of versions that could be submitted?


@check
def _unnamed_versions(case: Case) -> Iterator[Concern]:
    """A player of `play.toml` needs no version, since its games are only a screen."""
    arms = [arm for arm in (case.base, case.cand) if any(episode.local_seed is None for episode, _ in arm.played)]
    unnamed = [arm.policy for arm in arms if PolicyRef.parse(arm.policy).version is None]
    if unnamed:
        text = f"The games do not say which uploaded version {listing(dict.fromkeys(unnamed))} is."
        yield Concern("unnamed_version", text, "best", "the games do not name both versions")


@check
def _forced_role(case: Case) -> Iterator[Concern]:
    forced = set()
    for episode, seats in case.cand.played:
        roles = episode.game.forced_roles(episode.config or {})
        forced |= {str(roles[seat.slot]) for seat in seats if seat.slot in roles}
    if forced:
        roles_forced = listing(sorted(forced))
        text = f"The role was forced ({roles_forced}), while the league deals the roles."
        yield Concern("forced_role", text, "best", f"the role was forced ({roles_forced})")


@check
def _self_play(case: Case) -> Iterator[Concern]:
    return self_play(case.cand.episodes.usable, case.cand.policy)


@check
def _head_to_head(case: Case) -> Iterator[Concern]:
    if case.is_head_to_head:
        text = "The two met head to head. That shows which beats the other, not which does better in the league."
        yield Concern("head_to_head", text, "best", "the two met head to head, which is only a screen")


@check
def _two_players(case: Case) -> Iterator[Concern]:
    """The platform refuses a version that is submitted as another player than its own."""
    before = _players(case.base)
    after = _players(case.cand)
    if before and after and before.keys() != after.keys():
        text = (
            f"{case.cand.policy} belongs to the player {listing(after.values())}, and {case.base.policy} to "
            f"{listing(before.values())}. Upload both as the player that is in the league."
        )
        yield Concern("other_player", text, "submission", "the two versions belong to different players")


def _players(arm: Arm) -> dict[str, str]:
    """The names of those who held the subject's seats, by id."""
    holders = (seat.who for _, seats in arm.played for seat in seats)
    return {who.player_id: who.player_name or who.player_id for who in holders if who.player_id}


@check
def _unfinished(case: Case) -> Iterator[Concern]:
    if not case.result.complete:
        text = (
            "This run is not over. Only the games created before the first unfinished one can decide; "
            "rerun the command that was playing or fetching them."
        )
        yield Concern("unfinished", text, "best", "the run is not over")


# How far do the figures hold?


@check
def _cut_off(case: Case) -> Iterator[Concern]:
    games = len({episode.id for arm in (case.base, case.cand) for episode in arm.cut_off})
    if games:
        text = (
            f"Cancelled in mid-game: {count(games, 'game')}. Short games finish first, so only the games "
            "created before the first of those can decide."
        )
        yield Concern("cut_off", text)


@check
def _coverage(case: Case) -> Iterator[Concern]:
    yield from notes("coverage", case.base.measurements.cautions)
    if case.target.name == TOP_SCORE.name and case.base.played and not case.base.seats(SCORE).names_winner:
        yield Concern("top_score", "win_rate means the best score here, since this game names no winner.")


@check
def _never_fired(case: Case) -> Iterator[Concern]:
    for firing in case.result.fired:
        games, games_with_logs, _ = firing.cand
        if games_with_logs and not games:
            yield Concern("never_fired", f"`{firing.event}` never fired in the candidate's games.")


@check
def _one_look(case: Case) -> Iterator[Concern]:
    if case.course.holds_for_one_look:
        text = (
            "No size was planned for these games, so the verdict holds for this one look only. "
            "Adding games and looking again until it turns raises the odds of a false verdict."
        )
        yield Concern("one_look", text)


@check
def _small_sample(case: Case) -> Iterator[Concern]:
    if case.result.method == "t":
        text = (
            f"These arms are too small for the sequential rule ({MIN_EPISODES} games each; more for a long-tailed "
            "metric), so this is Student's t, which one freak game can sway."
        )
        yield Concern("small_sample", text)


@check
def _rare_games(case: Case) -> Iterator[Concern]:
    """Only bounds let an interval allow for a kind of game that has not turned up yet."""
    name = case.target.name
    main = case.result.main
    verdict = case.result.verdict
    fix = "Give its bounds with --clip LOW HIGH, or in game.toml, and the verdict allows for that."
    if case.target.has_bounds or main is None:
        return
    if verdict == "inconclusive" and not case.result.se:
        yield Concern("no_bounds", f"{name} never varied, which does not show that it never will. {fix}")
    elif verdict == "equivalent" or (verdict == "improved" and case.target.kind == "unbounded"):
        text = f"{name} has no known bounds, so a rare, large loss that these games missed could undo this. {fix}"
        yield Concern("no_bounds", text)


# Did the candidate gain, and at no cost elsewhere?


@check
def _no_gain(case: Case) -> Iterator[Concern]:
    result = case.result
    outcomes = [delta.verdict for delta in result.outcomes]
    if result.verdict == "regressed" and "regressed" in outcomes and "improved" not in outcomes:
        text = f"{result.candidate} did worse than {result.baseline} in the game's outcome."
        yield Concern("regressed", text, "best", "no gain was shown")
    elif result.verdict != "improved":
        yield Concern("no_gain", f"No gain in {result.target} was shown.", "best", "no gain was shown")
    elif "improved" not in outcomes:
        reason = f"no gain in {'wins or ' if result.names_winner else ''}score was shown"
        yield Concern("no_gain_in_outcome", f"{result.target} improved, but {reason}.", "best", reason)


@check
def _no_gain_in_score(case: Case) -> Iterator[Concern]:
    """Winning more often need not raise a total score, or a margin."""
    ladder = next((episode.game.published.ladder for episode, _ in case.cand.played), None)
    improved = {delta.metric for delta in case.result.outcomes if delta.verdict == "improved"}
    if ladder and ladder.rewards_score and improved and SCORE.name not in improved:
        text = f"The league ranks by {ladder.ranking}, and no gain in score was shown. Test it with --target score."
        yield Concern("no_gain_in_score", text, "submission", "the league ranks by score, and no gain in it was shown")


@check
def _failed_guards(case: Case) -> Iterator[Concern]:
    for guard in case.result.guards:
        if not guard.passed:
            yield guard.concern(case.result.metrics[guard.metric])
        if guard.wants_more_games and not case.result.complete:
            text = f"The margin of the guard {guard.metric} needs more games, so the run will not stop on a gain yet."
            yield Concern("guard_needs_games", text)


@check
def _other_metrics(case: Case) -> Iterator[Concern]:
    """A guard's margin says how much of that metric may be given up, so the guard alone judges it."""
    margins = [promise for promise in case.terms.promises if promise.margin is not None and not promise.is_late]
    tolerated = {case.base.measurements.wanted[promise.metric].name for promise in margins}
    scanned = [delta for delta in case.result.scan if delta.metric not in tolerated]
    worse = [delta.label for delta in scanned if delta.verdict == "regressed"]
    if worse:
        text = f"The scan of the other metrics found a regression: {', '.join(worse)}."
        yield Concern("other_metric_regressed", text, "best", "another metric regressed")


@check
def _collapses(case: Case) -> Iterator[Concern]:
    if case.result.is_confounded or case.is_head_to_head or case.result.main is None:
        return
    show = case.target.show
    for delta in matchups.collapses(case.base, case.cand, case.target, case.contest.target.roles):
        text = (
            f"But {delta.group}, {delta.metric} went from {show(delta.base)} to {show(delta.cand)} "
            f"({delta.n_base} and {delta.n_cand} games), which is worse beyond chance."
        )
        yield Collapse("collapse", text, "best", f"it got worse {delta.group}", delta=delta)
