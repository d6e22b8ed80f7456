"""Carrying out an approved design: a query on games that are on disk, or a matched run that the ab skill plays."""

from dataclasses import replace

from coworld_ab import wording
from coworld_ab.decision import PAUSES
from coworld_ab.question import Question
from coworld_ab.run import Limits, Run, run_ab
from coworld_experiment.approval import require_approval
from coworld_experiment.design import Design
from coworld_experiment.evidence import Evidence
from coworld_experiment.records import Ruling, now, record_folder, save_record
from coworld_experiment.ruling import from_query, from_run
from coworld_requests.watch import Watch
from coworld_shared.errors import CoworldError
from coworld_shared.estimator import ALL
from coworld_shared.platform.client import Client
from coworld_shared.progress import progress
from coworld_warehouse.measurements import EventSource
from coworld_warehouse.settings import Settings


class PausedError(CoworldError):
    """The run can carry on, so nothing is judged yet."""

    def __init__(self, run: Run) -> None:
        super().__init__(wording.why_it_stopped(run))
        self.exit_code = run.exit_code or CoworldError.exit_code


def carry_out(
    design: Design, source: EventSource, server: str | None, budget: float | None, interval: float, deadline: float
) -> Ruling:
    """A design is judged once. After that, this repeats its ruling."""
    record = require_approval(design)
    if record.outcome:
        return record.outcome
    if design.kind == "query":
        ruling = from_query(design, Evidence.load(design, source))
    else:
        settings = Settings().with_expanders(source.expanders)
        limits = Limits(budget, also_measured=tuple(design.all_metrics), settings=settings)
        folder = record_folder(design.digest) / "run"
        with Client.connect(server) as client, progress("Usable episodes") as advance:
            run = run_ab(client, _question(design), folder, limits, Watch(client, interval, deadline), advance)
        wording.save_run(run)
        if run.stopped in PAUSES:
            raise PausedError(run)
        ruling = from_run(design, run.match)
    save_record(replace(record, ran_at=now(), result=ruling.result, outcome=ruling))
    return ruling


def _question(design: Design) -> Question:
    """The named role is forced, so that every game is evidence."""
    given = design.instrument
    return Question(
        given.baseline,
        given.policy,
        target=design.metric,
        better="higher" if design.sign > 0 else "lower",
        lift=design.separation,
        num=given.num,
        league=given.league,
        role=None if design.role == ALL else design.role,
        seats=given.seats,
        seating=given.seating,
        opponents=given.opponents or (),
        overrides=given.overrides or {},
        private=bool(given.private),
    )
