"""A design and its ruling in plain words, for the human who approves it."""

import json

from coworld_experiment.design import Design, Range
from coworld_experiment.records import Ruling
from coworld_requests.credits import cost_line
from coworld_shared.words import count, listing

_OPENINGS = {"confirmed": "The games bear this idea out", "refuted": "The games refute this idea"}


def headline(design: Design, result: str | None) -> str:
    """A hypothesis is quoted, and never stated as a fact."""
    hypothesis = design.text("hypothesis")
    if not hypothesis:
        return "No hypothesis yet."
    opening = "An idea to test"
    if result:
        opening = _OPENINGS.get(result.lower(), "The games do not settle this idea")
    return f"{opening}: “{hypothesis}”"


def cost(design: Design) -> list[str]:
    if design.kind == "query":
        return ["Cost: nothing. It asks games that are already on disk."]
    each = design.instrument.num
    if design.kind != "run" or not each:
        return []
    return [
        cost_line(2 * each, None),
        f"That buys up to {count(2 * each, 'episode')}, {each:,} for each version. It stops sooner if it can decide. "
        "Games that die are replaced, at extra cost, and --budget caps the whole.",
    ]


def fate(prediction: Range, ruling: Ruling) -> str:
    if not prediction.meets(Range.of([ruling.low, ruling.high])):
        return "ruled out"
    return "still possible" if ruling.result == "inconclusive" else "this one held"


def setup(design: Design) -> dict[str, str]:
    """The instrument. An older design's may have keys of its own."""
    names = {"kind": "Instrument", "num": "Episodes for each version", "then": "Then decided by", "episodes": "Games"}
    stated = design.fields.get("instrument", {})
    return {names.get(key, key.capitalize()): _in_words(value) for key, value in stated.items()}


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return listing((f"{key} = {json.dumps(each, ensure_ascii=False)}" for key, each in value.items()), 100)
    if isinstance(value, list):
        return listing(value, 100)
    return "" if value is None else str(value)
