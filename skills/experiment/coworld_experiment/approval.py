"""The gate: a design runs only as a human approved it."""

import time

from coworld_experiment.critique import critique
from coworld_experiment.design import Design
from coworld_experiment.earlier_runs import earlier_runs
from coworld_experiment.records import ExperimentRecord, load_record, now, past_records, save_record
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.files import portable
from coworld_shared.platform.models import Json
from coworld_warehouse.measurements import EventSource


def approve(design: Design, by: str, words: str, source: EventSource, preferred: Json) -> ExperimentRecord:
    """A design that was approved before keeps its record."""
    if not (by.strip() and words.strip()):
        raise InputError("--by and --words record a real go-ahead, so neither may be empty.")
    faults = [point.text for point in critique(design, source, preferred) if point.fails]
    if faults:
        raise CoworldError("\n  ".join(["A design that does not hold cannot be approved.", *faults]))
    record = load_record(design.digest)
    if record is None:
        record = ExperimentRecord(
            design.digest,
            portable(design.path),
            design.fields,
            design.claim,
            by,
            words,
            now(),
            locked_at=time.time(),
            sql=design.sql_digest,
        )
        save_record(record)
    return record


def require_approval(design: Design) -> ExperimentRecord:
    record = load_record(design.digest)
    if record:
        return record
    has_changed = any(past.file == portable(design.path) for past in past_records())
    state = "has changed since it was approved" if has_changed else "has not been approved"
    fix = "Show the human its report, and record their go-ahead with `experiment approve`."
    raise CoworldError(" ".join([f"{design.path} {state}.", fix, *map(str, earlier_runs(design))]))
