"""Carrying out an approved design: a query on games that are on disk, or a matched run that the ab skill plays."""

from dataclasses import replace
from pathlib import Path

from coworld_ab.hosted.run import Limits, run_ab
from coworld_ab.question import Question
from coworld_ab.rules.rule import Pace
from coworld_ab.runs.outcome import Run, why_it_stopped
from coworld_ab.stored.record import PAUSES
from coworld_experiment import wording
from coworld_experiment.approval import require_approval
from coworld_experiment.design import Design
from coworld_experiment.earlier_runs import carry_over
from coworld_experiment.evidence import Evidence
from coworld_experiment.journaling import record_experiment
from coworld_experiment.records import Ruling, descriptions_digest, now, run_folder, save_record
from coworld_experiment.rehearsals import is_only_rehearsed, without_its_rehearsal
from coworld_experiment.ruling import from_query, from_run
from coworld_requests.watch import Watch
from coworld_shared.errors import CoworldError
from coworld_shared.estimator import ALL
from coworld_shared.files import locked
from coworld_shared.platform.client import Client
from coworld_shared.progress import note, progress
from coworld_shared.terminal import shown
from coworld_survey.dashboard.bulletin import Bulletin, post, posted_in
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.measurements import EventSource


class PausedError(CoworldError):
    """The run can carry on, so no ruling is recorded."""

    def __init__(self, design: Design, run: Run) -> None:
        why = why_it_stopped(run)
        if run.stopped == "refused":
            why = (
                f"{run.spending} It can buy no more games. {run.detail} The same command asks again. If a rival has "
                "been withdrawn for good, name the others in instrument.opponents, and have that design approved."
            )
        if run.stopped == "refused" and run.match.comparison.main:
            ruling = from_run(design, run.match)
            why = f"On the games that were paid for, it is {ruling.result}. {ruling.evidence} {why}"
        super().__init__(f"The run is not over; its games so far are in {shown(run.folder / 'report.html')}. {why}")
        self.exit_code = run.exit_code or CoworldError.exit_code


def carry_out(
    design: Design, source: EventSource, server: str | None, budget: float | None, interval: float, deadline: float
) -> Ruling:
    """A design is judged once. After that, this repeats its ruling.

    The exceptions are a rehearsal's ruling on another server, and one that left a question about the results open,
    once game.toml has changed. A query is then judged on the games that it had before.
    """
    record = require_approval(design)
    if is_only_rehearsed(design, record, server):
        record = without_its_rehearsal(record)
    if record.outcome and not record.may_be_judged_again:
        return record.outcome
    read_under = descriptions_digest()
    if design.kind == "query":
        evidence = Evidence.load(design, source, record.judged)
        ruling = from_query(design, evidence)
        if ruling.is_in_doubt and not record.judged:
            record = replace(record, judged=[episode.id for episode in evidence.episodes.episodes])
    else:
        settings = Settings().with_expanders(source.expanders)
        limits = Limits(
            budget,
            also_measured=tuple(design.all_metrics),
            any_guards=True,
            posts_its_verdict=False,
            settings=settings,
            pace=Pace(beyond=design.too_small),
            on_change=lambda _: record_experiment(record),
        )
        folder = run_folder(design.digest)
        with Client.connect(server) as client, progress("Usable episodes") as advance:
            for line in carry_over(design, client.server):
                note(line)
            run = run_ab(client, _question(design), folder, limits, Watch(client, interval, deadline), advance)
        if run.stopped in PAUSES:
            raise PausedError(design, run)
        ruling = from_run(design, run.match)
        ruling = replace(ruling, counted=[*ruling.counted, str(run.spending)])
        _post_the_ruling(design, ruling, folder)
    record = replace(record, ran_at=now(), result=ruling.result, outcome=ruling, read_under=read_under)
    save_record(record)
    record_experiment(record)
    return ruling


def _post_the_ruling(design: Design, ruling: Ruling, folder: Path) -> None:
    """The design's own rule has the last word on the dashboard, in place of the A/B's."""
    with locked(folder):
        bulletin = replace(
            posted_in(folder) or Bulletin("An experiment"),
            headline=wording.headline(design, ruling.result),
            state="over",
            why="",
            details=[ruling.evidence, *wording.on_the_size(design, ruling), *ruling.guards],
            cautions=ruling.notes,
            figures=[],
        )
        post(folder, bulletin)


def _question(design: Design) -> Question:
    """The named role is forced, so that every game is evidence."""
    given = design.instrument
    return Question(
        given.baseline,
        given.policy,
        target=design.metric,
        better="higher" if design.sign > 0 else "lower",
        lift=design.separation,
        guards=tuple(map(str, design.promises)),
        num=given.num,
        league=given.league,
        role=None if design.role == ALL else design.role,
        seats=given.seats,
        seating=given.seating,
        opponents=given.opponents or (),
        overrides=given.overrides or {},
        private=bool(given.private),
    )
