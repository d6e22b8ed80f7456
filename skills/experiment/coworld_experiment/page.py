"""The design and its result, on one page."""

from contextlib import suppress
from pathlib import Path

from coworld_experiment.critique import critique
from coworld_experiment.design import Design
from coworld_experiment.evidence import Evidence
from coworld_experiment.records import load_record
from coworld_shared.errors import InputError
from coworld_shared.metric import Metric
from coworld_shared.pages import render
from coworld_shared.platform.models import Json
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
        typed={} if ruling else own,
    )


def _metric(design: Design, source: EventSource) -> Metric | None:
    """As the design's own games have it, since one name means different things in different games."""
    with suppress(InputError):
        if design.sources:
            return Evidence.load(design, source).metric
    with suppress(InputError):
        return design.describe(design.metric)
    return None
