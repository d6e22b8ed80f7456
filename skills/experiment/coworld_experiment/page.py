"""The design and its result, on one page."""

from pathlib import Path

from coworld_experiment.critique import Point
from coworld_experiment.design import Design
from coworld_experiment.records import Record
from coworld_shared.errors import InputError
from coworld_shared.pages import render
from coworld_warehouse.metrics import described


def page(design: Design, points: list[Point], record: Record | None) -> str:
    try:
        metric = described(design.metric)
    except InputError:
        metric = None
    outcome = record.outcome if record else None
    own = design.fields.get("verdict") or {}  # an older design carries a verdict that its author typed
    return render(
        Path(__file__).with_name("design.html.j2"),
        design=design,
        metric=metric,
        points=points,
        record=record,
        outcome=outcome,
        typed={} if outcome else own,
    )
