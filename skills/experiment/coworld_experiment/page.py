"""The design and its result, on one page."""

from contextlib import suppress
from pathlib import Path

from coworld_ab.reporting.stopping import Stopping
from coworld_ab.runs.outcome import stopping_in
from coworld_ab.stored.record import COMPARISON_FILE
from coworld_experiment import wording
from coworld_experiment.critique import critique
from coworld_experiment.design import Design
from coworld_experiment.evidence import Evidence
from coworld_experiment.records import ExperimentRecord, load_record, past_records, record_folder, run_folder
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import is_locked, portable, write_file
from coworld_shared.metric import Metric
from coworld_shared.pages import render
from coworld_shared.platform.models import Json
from coworld_shared.terminal import shown
from coworld_shared.text import read_json
from coworld_warehouse.measurements import EventSource


def page(design: Design, source: EventSource, preferred: Json) -> str:
    record = load_record(design.digest)
    ruling = record.outcome if record else None
    can_be_approved = record is None and "format" in design.fields
    own = design.fields.get("verdict") or {}  # an older design carries a verdict that its author typed
    return render(
        Path(__file__).with_name("design.html.j2"),
        design=design,
        metric=_metric(design, source),
        points=critique(design, source, preferred) if can_be_approved else [],
        record=record,
        ruling=ruling,
        pause=None if ruling else _pause(design),
        run_report=shown(run_folder(design.digest) / "report.html"),
        typed={} if ruling else own,
        wording=wording,
        earlier=[] if ruling else earlier_verdicts(design),
    )


def _pause(design: Design) -> Stopping | None:
    """Why its run last paused, unless that is going on again."""
    folder = run_folder(design.digest)
    with suppress(InputError, *MALFORMED):
        stopping = stopping_in(read_json(folder / COMPARISON_FILE))
        if stopping and stopping.is_a_pause and not is_locked(folder):
            return stopping
    return None


def keep_a_verdict(place: Path, design: Design) -> None:
    """If the page that is about to be replaced gives the verdict of another design, copy it to that one's folder."""
    shown_there = place.read_text(encoding="utf-8", errors="replace") if place.is_file() else ""
    for record in past_records():
        is_there = (
            record.outcome and f"as design {record.digest}" in shown_there and f">{record.result}<" in shown_there
        )
        if is_there and record.digest != design.digest:
            write_file(_kept_page(record), shown_there)


def earlier_verdicts(design: Design) -> list[str]:
    """Of this file, before it was edited."""
    lines = []
    for record in past_records():
        if record.outcome and record.file == portable(design.path) and record.digest != design.digest:
            kept = _kept_page(record)
            where = f"Its page is kept as {shown(kept)}." if kept.exists() else "`experiment list` has it."
            lines.append(
                f"This design was edited after it was {record.result} on {record.ran_at}. That verdict stands. {where}"
            )
    return lines


def _kept_page(record: ExperimentRecord) -> Path:
    return record_folder(record.digest) / "verdict.html"


def _metric(design: Design, source: EventSource) -> Metric | None:
    """As the design's own games have it, since one name means different things in different games."""
    with suppress(InputError):
        if design.sources:
            return Evidence.load(design, source).metric
    with suppress(InputError):
        return design.describe(design.metric)
    return None
