"""A local A/B: the same loop and rules as a hosted one, on games that cost nothing and prove nothing of the league."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from coworld_ab.comparison import AuthorsWords, Comparison
from coworld_ab.judging.compare import require_measured
from coworld_ab.local.play_file import ANY_FILE, ANY_IMAGE, PlayFile
from coworld_ab.local.playing import Stage
from coworld_ab.local.pool import pool
from coworld_ab.local.record import LocalRecord, require_ours_or_empty
from coworld_ab.local.seating import seat_locally
from coworld_ab.local.source import KEPT, Machine, Series
from coworld_ab.question import Question
from coworld_ab.reporting.advice import with_commands
from coworld_ab.reporting.report import best_first
from coworld_ab.reporting.retest import Origin
from coworld_ab.rules.rule import Pace
from coworld_ab.runs.loop import play as play_the_run
from coworld_ab.runs.measurable import checked_target
from coworld_ab.runs.outcome import Run, save_run
from coworld_ab.runs.posting import Poster
from coworld_ab.runs.referee import Referee
from coworld_ab.stored.journaling import question_in_words, with_figures, with_verdict
from coworld_ab.stored.record import BASELINE, CANDIDATE, PAUSES, Lineup, RunRecord
from coworld_requests.budget import Spending
from coworld_shared import journal
from coworld_shared.concerns import Concern
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.files import data_dir, digest, locked, make_ignored_folder
from coworld_shared.games.game import Game
from coworld_shared.games.metrics import OWN_FAILURES
from coworld_shared.journal import Entry
from coworld_shared.platform.auth import DEFAULT_SERVER
from coworld_shared.platform.models import League
from coworld_shared.policy import PolicyRef
from coworld_shared.progress import Advance, silent
from coworld_shared.terminal import shown
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.building.workers import Workers
from coworld_warehouse.definitions.metrics import find_metric
from coworld_warehouse.measurements import RUN_WAREHOUSE, EventSource

_MOST_WAVES = 25
"""Of a large planned run. Judging a wave can take longer than playing it."""
_LARGE = 300


def prepare(
    play: PlayFile, question: Question, league: League | None, workers: Workers, seed: int | None
) -> tuple[Stage, RunRecord]:
    """Everything is checked here, before any game is played."""
    baseline = play.label(question.baseline)
    candidates = [play.label(typed) for typed in question.candidates]
    subjects = [baseline, *candidates]
    if len(set(subjects)) < len(subjects):
        raise InputError(f"Both arms are {max(subjects, key=subjects.count)}. Name different players of play.toml.")
    seated = seat_locally(play, question.brief, league, meets=baseline if question.head_to_head else None)
    stage = Stage(play, seated, subjects, workers, seed)
    rivals = set(seated.seating.opponents) - ({baseline} if question.head_to_head else set())
    if rivals & set(subjects):
        raise InputError(
            f"{min(rivals & set(subjects))} is both an arm and a rival, so its seats could not be told apart. "
            "Name the other rivals with --opponent, or give that rival a name of its own in play.toml."
        )
    others = {f"{CANDIDATE}-{number}": label for number, label in enumerate(candidates[1:], 2)}
    arms = {CANDIDATE: candidates[0], **others} | ({} if question.head_to_head else {BASELINE: baseline})
    bodies = {arm: seated.bodies(label) for arm, label in arms.items()}
    cells = [{arm: own[cell] for arm, own in bodies.items()} for cell in range(len(seated.seating.cells))]
    game = seated.arena.game
    traits = game.traits([])
    traits = replace(traits, has_rivals=traits.has_rivals and bool(seated.seating.opponents))
    target = checked_target(question, game, traits, len(cells))
    lineup = Lineup(
        baseline,
        candidates[0],
        play.coworld.name,
        str(seated.arena),
        seated.seating.opponents,
        cells[0],
        cells[1:],
        stage.lines(),
        target,
        seated.arena.published,
        others,
        league=league.name if league else None,
        game_version=play.coworld.version,
        concerns=[],
    )
    named = replace(question, baseline=baseline, candidate=candidates[0], more_candidates=tuple(candidates[1:]))
    return stage, RunRecord(replace(named, target=target).portable(), lineup)


def default_folder(about: RunRecord) -> Path:
    return data_dir("ab", f"{about.question.folder_name(DEFAULT_SERVER)}@local")


def run_locally(
    stage: Stage,
    asked: RunRecord,
    folder: Path,
    pace: Pace,
    settings: Settings,
    hosted_in: str | None = None,
    advance: Advance = silent,
) -> Run:
    """Start the run in `folder`, or carry it on. `hosted_in` is the league in which to test a gain."""
    require_ours_or_empty(folder)
    make_ignored_folder(folder)
    folder = folder.resolve()
    with locked(folder):
        with pool(stage.play, stage.config, stage.workers) as workers:
            record, about = _open(stage, asked, folder)
            poster = Poster(folder, about, is_local=True)
            poster.begin(invites=not record.closed)
            question = about.asked.from_the_root()
            lineup = about.lineup
            arms = {arm: _series(folder, arm, about) for arm in lineup.bodies}
            machine = Machine(
                folder,
                record,
                stage.play,
                stage.seated.arena.published,
                arms,
                workers,
                keep=None if needs_every_games_files(question.metrics, lineup.game) else KEPT,
                first_seed=question.paired,
                staggers=not question.head_to_head,  # there, each cell has its mirror image
                advance=advance,
            )
            events = EventSource(folder / RUN_WAREHOUSE, settings=settings)
            referee = Referee(about, machine.save, question, events, _paced(pace, question, len(workers.workers)))
            ending = play_the_run(machine, referee, tell=poster.so_far)
            episodes = machine.collect(
                None if question.until_decided else referee.rule.goal(len(lineup.cells))
            ).episodes
        referee = replace(referee, events=replace(events, build="always"))
        concerns = [*stage.changes_meanwhile(record), *_on_kept_files(machine)]
        origin = Origin(replace(about.asked, league=lineup.league or hosted_in or lineup.coworld))
        matches = {}
        for arm, match in referee.judge(referee.arms(episodes)).items():
            own = replace(origin, upload=upload_command(stage.play, match.cand.policy))
            result = with_commands(match.comparison.with_concerns(*concerns), own, None, None)
            matches[arm] = replace(match, comparison=result)
        detail = f"Its seed was {record.seed}; --seed repeats it."
        run = Run(folder, matches, [], Spending(None, None, 0), ending.reason, detail, is_local=True)
        save_run(run)
        poster.end(run)
    if run.stopped not in PAUSES:
        require_measured(run.match.comparison, CoworldError)
        _tell_the_journal(record, best_first(match.comparison for match in matches.values()), origin, lineup)
    return run


def _open(stage: Stage, asked: RunRecord, folder: Path) -> tuple[LocalRecord, RunRecord]:
    """A guard can be added to a run, and is never taken back. Any other change of the question is a new run."""
    question = asked.question
    record = stage.open(folder, command="ab", question=asdict(replace(question, guards=(), accept_mismatch=False)))
    about = record.about or asked
    about.question = about.question.with_more_guards(question.guards)
    about.question = replace(about.question, accept_mismatch=question.accept_mismatch)
    record.about = about
    return record, about


def _series(folder: Path, arm: str, about: RunRecord) -> Series:
    bodies = [cell[arm] for cell in about.lineup.cells]
    return Series(folder / arm, bodies, may_fail=bool(about.lineup.more_candidates) and arm != BASELINE)


def needs_every_games_files(typed_metrics: Sequence[str], game: Game) -> bool:
    """Whether any of these is measured from replays or logs."""
    of_results = game.metrics(game.traits([]))
    metrics = [find_metric(typed, game) for typed in typed_metrics]
    return any(metric not in of_results or metric.name == OWN_FAILURES.name for metric in metrics)


def _paced(pace: Pace, question: Question, workers: int) -> Pace:
    is_large = question.num > _LARGE or workers > _LARGE / _MOST_WAVES
    if pace.wave or question.until_decided or not is_large:
        return pace
    return replace(pace, wave=max(question.num // _MOST_WAVES, workers))


def _on_kept_files(machine: Machine) -> list[Concern]:
    if machine.keep is None or all(len(series.jobs) <= machine.keep for series in machine.arms.values()):
        return []
    text = f"Only the first {machine.keep} games of each arm, and those that failed, keep their replays and logs."
    return [Concern("files_discarded", text)]


def upload_command(play: PlayFile, label: str) -> str:
    player = play.players[label]
    what = ["--file", shown(player.file) if player.file else ANY_FILE]
    if not play.is_game_hosted:
        what = [player.image or ANY_IMAGE]
    return shlex.join(["coworld", "upload-policy", *what, "--name", PolicyRef.parse(label).name])


def _tell_the_journal(record: LocalRecord, field: Sequence[Comparison], origin: Origin, lineup: Lineup) -> None:
    candidates = list(lineup.candidates.values())
    entry = Entry(
        id=digest(record.key, 10),
        kind="ab",
        at=journal.now(),
        question=question_in_words(lineup.baseline, candidates, field[0].target),
        games=sum(sum(wave.games) for wave in record.waves),
        versions=[lineup.baseline, *candidates],
        baseline=lineup.baseline,
        setup="a local screen",
        game=lineup.coworld,
    )
    journal.write(replace(with_verdict(with_figures(entry, field, AuthorsWords()), field, origin), retest=None))
