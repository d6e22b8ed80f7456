"""A hosted tuning from first upload to verdict. All that it knows is on disk, so a kill at any point loses nothing."""

import secrets
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from coworld_ab.hosted.recovery import refuse_a_second_start
from coworld_ab.hosted.run import Limits, run_ab
from coworld_ab.question import Question
from coworld_ab.runs.outcome import Run
from coworld_ab.stored.journaling import record_run
from coworld_ab.stored.record import CANDIDATE, PAUSES, RunRecord
from coworld_requests import vault
from coworld_requests.budget import Spending
from coworld_requests.handles import running
from coworld_requests.interruption import interruptible, still_costing
from coworld_requests.ledger import Ledger
from coworld_requests.ledger_record import LedgerRecord
from coworld_requests.places import TUNINGS
from coworld_requests.watch import Watch
from coworld_shared.concerns import Concern
from coworld_shared.episodes.reader import scan
from coworld_shared.errors import CoworldError
from coworld_shared.files import portable, write_file
from coworld_shared.platform.client import Client
from coworld_shared.progress import note, progress
from coworld_shared.records import DamagedError
from coworld_shared.terminal import shown
from coworld_tune.checks import doubts, lack_picks
from coworld_tune.config import Config, with_lists
from coworld_tune.hosted.buying import Buyer, Pause
from coworld_tune.hosted.planning import Plan, make_plan
from coworld_tune.hosted.resuming import as_resumed, test_in
from coworld_tune.hosted.uploading import mark_as_a_trial, uploaded
from coworld_tune.journaling import record_tuning
from coworld_tune.knobs import alone
from coworld_tune.outcome import Outcome, Paid
from coworld_tune.picks import logged_by, picks_in
from coworld_tune.posting import Poster
from coworld_tune.record import TUNED_FILE, Fault, TuneRecord, Upload
from coworld_tune.rounds import Course
from coworld_tune.sample import SAMPLE, Sample, sample_file
from coworld_tune.sizing import FIRST_GAMES
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.measurements import RUN_WAREHOUSE, EventSource

_LEAST_BUDGET = 1e-6


def begin(client: Client, config: Config, plan: Plan, folder: Path) -> None:
    """Unless another command has just done so."""
    arena = plan.composed.arena
    league = arena.league
    about = TuneRecord(
        secrets.token_hex(8),
        portable(config.path),
        portable(config.file),
        config.knobs,
        plan.question.portable(),
        arena.coworld.name,
        league.name if league else None,
        league.id if league else None,
    )
    refuse_a_second_start(client, folder, {"kind": "tune", "league_id": about.league_id})
    with running(folder):
        if Ledger.load(folder, TuneRecord) is None:
            Ledger(folder, LedgerRecord(client.server, about, parts=[])).save()


def carry_on(
    client: Client, config: Config, question: Question, folder: Path, budget: float, settings: Settings, watch: Watch
) -> Outcome:
    """The tuning that `begin` put in `folder`."""
    with running(folder):
        ledger = Ledger.load(folder, TuneRecord)
        assert ledger
        TUNINGS.remember(folder)
        _take_the_flags(client, ledger, question, budget, settings)
        poster = Poster(folder, config, ledger.about)
        poster.begin()
        try:
            outcome = _Tuner(client, config, ledger, budget, settings, watch, poster).run()
            poster.end(outcome)
            return outcome
        finally:
            record_tuning(folder)


def _take_the_flags(
    client: Client, ledger: Ledger[TuneRecord], question: Question, budget: float, settings: Settings
) -> None:
    about = ledger.about
    asked = as_resumed(client, ledger, question)
    if asked != about.question:  # a slip is refused before it is kept
        asked = make_plan(client, asked.from_the_root(), budget).question.portable()
    about.question = asked
    about.budget = budget
    about.expanders = tuple(str(expander.path) for expander in settings.expanders)
    about.stopped = about.stopped if about.is_over else None
    ledger.save()


@dataclass(frozen=True)
class _Tuner:
    client: Client
    config: Config
    ledger: Ledger[TuneRecord]
    budget: float
    settings: Settings
    watch: Watch
    poster: Poster

    def run(self) -> Outcome:
        about = self.ledger.about
        if about.today != {knob.name: knob.today for knob in self.config.knobs} and not about.is_over:
            note(f"{self.config.file.name} has other values by now. The tuning goes on from those that it began with.")
        course = self._stored_rounds()
        begun = test_in(self.ledger)
        if begun and self.ledger.closed:
            begun.close(self.client)
        if begun is None and not (self.ledger.closed and about.tuned):
            with interruptible(lambda: still_costing(self.ledger, self.watch, self.ledger.folder)):
                course, pause = self._more_rounds(course)
            if pause:
                return self._stopped(course, pause)
        about.tuned = course.now.best
        self.ledger.save()
        tuned = self.ledger.folder / TUNED_FILE
        uploaded_text = about.final.text if about.final and about.final.version else None
        write_file(tuned, uploaded_text or with_lists(self.config.content, alone(about.tuned)))
        if about.tuned == about.today:
            about.verdict = "unchanged"
            return self._stopped(course, Pause("done"))
        if self.ledger.closed and test_in(self.ledger) is None:
            return self._stopped(course, Pause("cancelled"))
        final = uploaded(self.client, self.ledger, self.config, "ab", alone(about.tuned))
        if vault.is_asked_to_stop(self.ledger.job) and test_in(self.ledger) is None:
            self.ledger.close(self.client)
            return self._stopped(course, Pause("cancelled"))
        self.poster.testing(course)
        test = self._test(final, course)
        if test.stopped in PAUSES:
            return self._stopped(course, Pause(test.stopped), test)
        about.verdict = test.match.comparison.verdict
        return self._stopped(course, Pause("cancelled" if test.stopped == "cancelled" else "done"), test)

    def _stored_rounds(self) -> Course:
        course = Course(self.ledger.about.knobs)
        for upload in self.ledger.about.uploads:
            if upload.is_done:
                course = course.then(self._sample_of(upload))
        return course

    def _sample_of(self, upload: Upload) -> Sample:
        """The vault has it too, since the lists of the later rounds follow from it."""
        sample = next(filter(None, map(SAMPLE.load, self._files_of(upload))), None)
        if sample is None:
            missing = shown(self._files_of(upload)[0])
            raise DamagedError(f"{missing} is missing. Put it back, or pass a new --out to start again.")
        return sample.with_open_doubts(self.ledger.folder / upload.name)

    def _files_of(self, upload: Upload, *, create: bool = False) -> list[Path]:
        return [
            sample_file(self.ledger.folder, upload.name),
            vault.copy_of(self.ledger.job, upload.name, create=create),
        ]

    def _more_rounds(self, course: Course) -> tuple[Course, Pause | None]:
        ledger = self.ledger
        events = EventSource(ledger.folder / RUN_WAREHOUSE, settings=self.settings)
        with progress("Games of the rounds") as advance:
            buyer = Buyer(self.client, ledger, self.watch, self.budget - self._cost_of_tests(), events, advance)
            while True:
                is_under_way = any(
                    not (each.is_final or each.fault or each.is_done) for each in ledger.about.uploads[-1:]
                )
                step = is_under_way or (Pause("cancelled") if ledger.closed else buyer.next_round(course))
                if step is not True:
                    return course, step or None
                ledger.about.tuned = ledger.about.verdict = ledger.about.stopped = None  # a larger budget reopens it
                name = f"round-{len(course.rounds) + 1}"
                upload = uploaded(self.client, ledger, self.config, name, course.now.lists)
                self.poster.playing_a_round(course)
                sample = buyer.play(upload, course)
                if isinstance(sample, Pause):
                    return course, sample
                for file in self._files_of(upload, create=True):
                    SAMPLE.save(file, sample, durable=True)
                upload.is_done = True
                ledger.save()
                course = course.then(sample)

    def _tests(self) -> list[Ledger[RunRecord]]:
        folders = self.ledger.about.tests_in(self.ledger.folder)
        return [ledger for folder in folders if (ledger := Ledger.load(folder, RunRecord))]

    def _cost_of_tests(self, but: Path | None = None) -> float:
        return sum(ledger.budget(None).committed for ledger in self._tests() if ledger.folder != but)

    def _test(self, final: Upload, course: Course) -> Run:
        folder = self.ledger.folder / final.name
        left = self.budget - self.ledger.budget(None).committed - self._cost_of_tests(but=folder)
        limits = Limits(
            max(_LEAST_BUDGET, left),
            settings=self.settings,
            is_part_of_a_job=True,
            on_change=partial(self._watch_the_test, final),
        )
        limits = replace(limits, concerns=doubts(course))
        question = replace(self.ledger.about.question, candidate=str(final.version)).from_the_root()
        try:
            with progress("Usable episodes of the A/B") as advance:
                return run_ab(self.client, question, folder, limits, self.watch, advance)
        finally:
            test = Ledger.load(folder, RunRecord) if final.fault else None
            if test:
                test.close(self.client)
                record_run(folder)

    def _watch_the_test(self, final: Upload, folder: Path) -> None:
        """The platform can answer the last upload with an older version too."""
        test = test_in(self.ledger)
        if test and vault.is_asked_to_stop(self.ledger.job):
            vault.ask_to_stop(test.job)
        version = str(final.version)
        episodes = scan([folder / CANDIDATE]).episodes if (folder / CANDIDATE).exists() and not final.fault else ()
        played = [episode for episode in episodes if episode.was_played]
        picks = [picks_in(episode, version, final.lists) for episode in played]
        stray = next((Fault(each.stray) for each in picks if each.stray), None)
        is_silent = len(picks) >= FIRST_GAMES and lack_picks(sum(bool(each.seats) for each in picks), len(picks))
        if stray is None and is_silent and not final.is_newer(version):
            stray = Fault("it is an older version, and its logs show no picks", is_the_versions=False)
        if stray:
            final.fault = stray
            self.ledger.about.stopped = None
            self.ledger.save()
            if len({str(picks) for episode in episodes for picks in logged_by(episode, version)}) > 1:
                mark_as_a_trial(self.ledger, version)
            raise CoworldError(
                f"The A/B was stopped, since {version} does not have the tuned values: {stray.text}. Make sure that "
                "`upload` builds the policy anew. The same command then uploads it again."
            )
        record_run(folder)

    def _stopped(self, course: Course, pause: Pause, test: Run | None = None) -> Outcome:
        ledger = self.ledger
        about = ledger.about
        about.stopped = pause.reason
        ledger.save()
        detail = pause.detail
        if test:
            detail = test.detail
        elif pause.reason == "deadline":
            detail = still_costing(ledger, self.watch, ledger.folder)
        spending = Spending.of([*ledger.costs, *(cost for each in self._tests() for cost in each.costs)])
        paid = Paid(about.trials, spending, test)
        outcome = Outcome(ledger.folder, self.config, course, pause.reason, detail, bool(about.tuned), paid)
        if about.final and about.final.text != with_lists(self.config.content, about.final.lists):
            text = (
                f"Other settings in {about.file} were edited since the upload. Copying the tuned file would undo that."
            )
            outcome = replace(outcome, own_concerns=[Concern("file_edited", text)])
        return outcome
