"""The design and its result, on one page."""

from contextlib import suppress
from pathlib import Path

from coworld_experiment.critique import critique
from coworld_experiment.design import Design, Range
from coworld_experiment.evidence import Evidence
from coworld_experiment.records import load_record, past_records
from coworld_requests.budget import HIGHEST_PRICE, LOWEST_PRICE
from coworld_shared.errors import InputError
from coworld_shared.files import write_file
from coworld_shared.metric import Metric
from coworld_shared.pages import render
from coworld_shared.platform.models import Json
from coworld_shared.text import read_text
from coworld_warehouse.measurements import EventSource


def page(design: Design, source: EventSource, preferred: Json) -> str:
    record = load_record(design.digest)
    ruling = record.outcome if record else None
    can_be_approved = record is None and "format" in design.fields
    own = design.fields.get("verdict") or {}  # an older design carries a verdict that its author typed
    return render(
        Path(__file__).with_name("design.html.j2"),
        design=design,
        Range=Range,
        metric=_metric(design, source),
        points=critique(design, source, preferred) if can_be_approved else [],
        cost=cost(design),
        record=record,
        ruling=ruling,
        typed={} if ruling else own,
    )


def cost(design: Design) -> str:
    """What the human is asked to spend, in words. It needs no platform."""
    if design.kind == "query":
        return "Nothing: it reads games that are already on disk."
    each = design.instrument.num
    if design.kind != "run" or not each:
        return "Not known until the design names its instrument and its number of episodes."
    episodes = 2 * each
    return (
        f"About {episodes:,} episodes, {each:,} for each of the two versions: roughly "
        f"{episodes * LOWEST_PRICE:,.0f} to {episodes * HIGHEST_PRICE:,.0f} credits. That rests on the prices seen "
        f"so far, {LOWEST_PRICE:g} to {HIGHEST_PRICE:g} credits an episode; the platform gives none before a request "
        "exists. Games that die are replaced, which can add to it."
    )


def keep_verdict(place: Path, design: Design) -> Path | None:
    """Copy aside the page at `place` if it is that of another design, which has run. Gives the copy."""
    if not place.is_file():
        return None
    old = read_text(place)
    for record in past_records():
        if record.outcome and record.digest != design.digest and record.digest in old:
            kept = place.with_stem(f"{place.stem}-{record.digest[:10]}")
            write_file(kept, old)
            return kept
    return None


def _metric(design: Design, source: EventSource) -> Metric | None:
    """As the design's own games have it, since one name means different things in different games."""
    with suppress(InputError):
        if design.sources:
            return Evidence.load(design, source).metric
    with suppress(InputError):
        return design.describe(design.metric)
    return None
