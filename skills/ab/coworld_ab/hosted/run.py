"""A hosted A/B from first request to verdict. All that it knows is on disk, so a kill at any point loses nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coworld_ab.hosted import league
from coworld_ab.hosted.abandoning import abandon_unless_begun, set_aside
from coworld_ab.hosted.history import refuse_a_flat_default
from coworld_ab.hosted.lineup import make_lineup
from coworld_ab.hosted.recovery import refuse_a_second_start
from coworld_ab.hosted.resuming import as_resumed, resume
from coworld_ab.hosted.saved import Start, start_from_saved
from coworld_ab.hosted.source import Games, playing
from coworld_ab.judging.compare import require_measured
from coworld_ab.question import Question
from coworld_ab.reporting.advice import with_commands
from coworld_ab.reporting.wording import on_reuse
from coworld_ab.rules.rule import Pace
from coworld_ab.runs.loop import play
from coworld_ab.runs.measurable import checked_target
from coworld_ab.runs.outcome import Run, save_run
from coworld_ab.runs.posting import Poster
from coworld_ab.runs.referee import Referee
from coworld_ab.stored import setup
from coworld_ab.stored.journaling import keep_the_comparison, record_run
from coworld_ab.stored.record import CANDIDATE, PAUSES, Reason, RunRecord
from coworld_requests import vault
from coworld_requests.handles import running
from coworld_requests.interruption import interruptible, still_costing
from coworld_requests.ledger import Ledger
from coworld_requests.ledger_record import LedgerRecord
from coworld_requests.places import remember_run
from coworld_requests.watch import Watch
from coworld_shared.concerns import Concern
from coworld_shared.episodes.reader import scan
from coworld_shared.episodes.records import INDEX_FILE
from coworld_shared.errors import CoworldError
from coworld_shared.platform.auth import typed_server
from coworld_shared.platform.client import Client
from coworld_shared.progress import Advance, note, silent
from coworld_shared.terminal import shown
from coworld_shared.words import count
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.measurements import RUN_WAREHOUSE, EventSource

_PAUSED = Concern("unfinished", "This run has paused, and is not over.", "best", "the run is not over")


@dataclass(frozen=True)
class Limits:
    """What may change between one invocation of a run and the next."""

    budget: float | None = None
    pace: Pace = Pace()  # noqa: RUF009
    also_measured: tuple[str, ...] = ()
    """Metrics beside the target, without which the games would be wasted."""
    any_guards: bool = False
    """As in an experiment, a guard may have no better end. It then must not fall."""
    settings: Settings = Settings()  # noqa: RUF009
    concerns: list[Concern] | None = None
    """Those of the job that it is part of, which bear on it too. None leaves them as they were."""
    took_the_best: bool = False
    """No baseline was named."""
    is_part_of_a_job: bool = False
    """As in a tuning. The user knows only the budget and the folder of that job, so the run names neither."""
    posts_its_verdict: bool = True
    """On the dashboard. An experiment posts its own ruling there instead."""
    on_change: Callable[[Path], object] = record_run
    """Called with the run's folder whenever it has bought something, and when it stops."""


def plan_start(client: Client, question: Question, limits: Limits) -> Start:
    lineup = make_lineup(client, question, limits.also_measured, any_guards=limits.any_guards)
    return start_from_saved(client, question, lineup)


def run_ab(
    client: Client, question: Question, folder: Path, limits: Limits, watch: Watch, advance: Advance = silent
) -> Run:
    """Start the run in `folder`, or carry it on."""
    # Made before the folder is touched, so that a mistyped name leaves nothing behind.
    start = None if resume(client, question, folder) else plan_start(client, question, limits)
    if start:
        refuse_a_flat_default(question, start.lineup.target, start.lineup.concerns or [])
        versions = [start.lineup.baseline, *start.lineup.candidates.values()]
        refuse_a_second_start(client, folder, {"versions": versions, "league_id": start.lineup.league_id})
    with running(folder) as new_job:
        ledger = resume(client, question, folder)
        if ledger and not ledger.is_in_its_folder:
            note(f"The run that was in {shown(folder)} is recovered, at no cost. For new games, pass a new --out.")
        elif ledger:
            note(f"The run in {shown(folder)} {'had finished' if ledger.about.finished else 'resumes'}.")
        else:
            ledger = _begin(client, question, folder, start or plan_start(client, question, limits), new_job)
        remember_run(folder)
        question = as_resumed(ledger.about, question)
        if ledger.about.finished:  # should it go on after all, a budget that is left out is not lifted
            limits = replace(limits, budget=limits.budget or ledger.about.budget)
        _note_the_limits(ledger, question, limits)
        # Until its report, a run builds only what its own metrics need. An expander is slow, so it works meanwhile.
        events = EventSource(folder / RUN_WAREHOUSE, settings=limits.settings)
        if limits.settings.expanders:
            events = replace(events, build="always")
        referee = Referee(ledger.about, ledger.save, question, events, limits.pace, limits.also_measured)
        was_over = ledger.about.finished
        poster = Poster(folder, ledger.about)
        if not was_over:
            poster.begin(invites=not limits.is_part_of_a_job)
        try:
            with interruptible(lambda: still_costing(ledger, watch, folder)):
                run = _as_it_finished(ledger, referee) or _play(client, ledger, referee, limits, watch, advance)
                if was_over:
                    _require_all_its_games(ledger, run)
                if was_over and _is_undecided_after_all(run, referee) and not vault.is_asked_to_stop(ledger.job):
                    _reopen(ledger)
                    poster.begin(invites=not limits.is_part_of_a_job)
                    run = _play(client, ledger, referee, limits, watch, advance)
            run = replace(run, budget=None if limits.is_part_of_a_job else limits.budget)
            save_run(run)
            keep_the_comparison(ledger)
            if limits.posts_its_verdict or run.stopped in PAUSES:
                poster.end(run)
        finally:
            limits.on_change(folder)
    if run.stopped not in PAUSES:
        require_measured(run.match.comparison, CoworldError)  # the input was good, and credits were spent
    return run


def _begin(client: Client, question: Question, folder: Path, start: Start, job: str) -> Ledger[RunRecord]:
    refused = Ledger.load(folder, RunRecord)
    if refused and refused.about.stopped == "refused":
        set_aside(client, refused)
    stored = replace(question, target=start.lineup.target, accept_mismatch=False).portable()
    about = RunRecord(stored, start.lineup, reused=start.reused)
    ledger = Ledger(folder, LedgerRecord(client.server, about, job=job, parts=start.parts))
    ledger.save()
    start.link_games(folder)
    for line in filter(None, [start.declined, *on_reuse(start.reused, start.lineup.baseline)]):
        note(line)
    return ledger


def _note_the_limits(ledger: Ledger[RunRecord], question: Question, limits: Limits) -> None:
    about = ledger.about
    asked = about.question.with_more_guards(question.portable().guards)
    if asked != about.question:  # a mistyped guard must not be kept, since none can be taken back
        game = about.lineup.game
        checked_target(question, game, game.traits([]), len(about.lineup.cells), any_guards=limits.any_guards)
    about.question = asked
    about.of_its_job = about.of_its_job if limits.concerns is None else limits.concerns
    about.took_the_best = about.took_the_best or limits.took_the_best
    about.budget = limits.budget
    about.wave = limits.pace.wave
    about.futility = limits.pace.futility
    about.expanders = tuple(str(expander.path) for expander in limits.settings.expanders)
    ledger.save()


def _as_it_finished(ledger: Ledger[RunRecord], referee: Referee) -> Run | None:
    """From its folder alone. None unless it has finished, and still has all its games."""
    about = ledger.about
    has_its_arms = all((ledger.folder / arm / INDEX_FILE).exists() for arm in about.lineup.policies)
    if not (about.finished and about.stopped and has_its_arms):
        return None
    on_disk = {episode.request_id for arm in about.lineup.policies for episode in scan([ledger.folder / arm]).episodes}
    if not on_disk.issuperset(ledger.request_ids()):  # the folder is an old copy
        return None
    run = _judged(ledger, referee, about.stopped)
    return run if all(match.comparison.complete for match in run.matches.values()) else None


def _is_undecided_after_all(run: Run, referee: Referee) -> bool:
    """It stopped on a reading of its games that no longer holds, as after a correction to `game.toml`."""
    rule = referee.rule
    endings = ("verdict", "futility", "size") if rule.is_open else ("verdict", "futility")
    results = [match.comparison for match in run.matches.values()]
    if run.stopped not in endings or referee.question.accept_mismatch:
        return False
    if rule.is_open:
        return any(each.state == "playing" and each.main and not each.withheld for each in results)
    (result,) = results
    is_short = result.episodes[CANDIDATE].usable < rule.goal(len(referee.record.lineup.cells))
    return is_short and result.verdict == "inconclusive" and not (result.withheld or result.futile_at)


def _require_all_its_games(ledger: Ledger[RunRecord], run: Run) -> None:
    """Of a finished run. On fewer games it would get another verdict, or buy more."""
    lost = (ledger.about.games_at_the_end or 0) - _games_in(run)
    if lost > 0:
        raise CoworldError(
            f"{count(lost, 'game')} of this finished run can no longer be downloaded, so it is not judged again. Its "
            "verdict stands, and `status` has it. To pay for new games, pass a new --out."
        )


def _games_in(run: Run) -> int:
    arms = (arm for match in run.matches.values() for arm in (match.base, match.cand))
    return len({episode.id for arm in arms for episode in arm.episodes.episodes})


def _reopen(ledger: Ledger[RunRecord]) -> None:
    note("As its games are read now, it is not decided. So it goes on, within its budget.")
    ledger.about.stopped = None
    ledger.about.finished = False
    ledger.reopen()


def _play(
    client: Client, ledger: Ledger[RunRecord], referee: Referee, limits: Limits, watch: Watch, advance: Advance
) -> Run:
    if ledger.own_parts:
        _watch_the_build(client, ledger)
    games = _games(ledger.about)
    with playing(client, ledger, games, watch, limits.budget, limits.on_change, abandon_unless_begun) as source:
        if ledger.about.finished:  # its games are only downloaded again, so the dashboard has no news
            ending = play(source, referee, advance)
        else:
            ending = play(source, referee, advance, Poster(ledger.folder, ledger.about).so_far)
    if ending.reason not in PAUSES:
        _watch_the_build(client, ledger)
    lost = source.lost_files()
    run = _judged(ledger, referee, ending.reason, lost)
    if not lost and ending.reason not in PAUSES:
        ledger.about.games_at_the_end = max(ledger.about.games_at_the_end or 0, _games_in(run))
        ledger.about.stopped = ending.reason
        ledger.about.finished = True
        ledger.save()
    detail = source.refusal
    if ending.reason == "deadline":
        detail = still_costing(ledger, watch, ledger.folder)
    elif ending.reason == "budget" and referee.rule.is_open and not limits.is_part_of_a_job:
        detail = f"The next look needs a budget of about {ending.progress.budget_needed:,}."
    return replace(run, detail=detail)


def _games(about: RunRecord) -> Games:
    """Head to head, either version may have made a game hang."""
    lineup = about.lineup
    subjects = dict.fromkeys(lineup.policies) if about.question.head_to_head else lineup.policies
    return Games(lineup.cells, subjects, lineup.coworld, lineup.published, about.question.paired, lineup.shuffles)


def _watch_the_build(client: Client, ledger: Ledger[RunRecord]) -> None:
    """A run stays on the build that it began with, so that its arms match."""
    about = ledger.about
    version = league.present_build(client, about.lineup.league_id)
    if version is None or about.lineup.game_version is None:
        return
    newer = None if version == about.lineup.game_version else version
    if newer != about.newer_build:
        about.newer_build = newer
        ledger.save()
        if newer:
            note(setup.old_build(about.lineup.game_version, newer).text)


def _judged(ledger: Ledger[RunRecord], referee: Referee, stopped: Reason, concerns: Sequence[Concern] = ()) -> Run:
    """For the report: every game is read afresh, and every metric is measured."""
    about = ledger.about
    referee = replace(referee, events=replace(referee.events, build="always"))
    episodes = {arm: scan([ledger.folder / arm]) for arm in about.lineup.policies}
    origin = about.origin(ledger.budget(None).price)
    matches = {}
    for arm, match in referee.judge(referee.arms(episodes)).items():
        result = match.comparison.with_concerns(*concerns)
        if stopped in PAUSES and result.complete:
            result = result.with_concerns(_PAUSED)
        result = with_commands(result, origin, about.lineup.league_id, typed_server(ledger.server), about.expanders)
        matches[arm] = replace(match, comparison=result)
    bought = [part.request_id for part in ledger.own_parts if part.request_id]
    return Run(ledger.folder, matches, bought, ledger.spending, stopped)
