"""A design and its ruling in plain words, for the human who approves it."""

import json

from coworld_ab.reporting.stopping import Stopping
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


def on_judging_again(design: Design, budget: float | None) -> list[str]:
    """For a dry run."""
    lines = ["Would judge its games again, under today's game.toml. Nothing was sent."]
    if design.kind != "run":
        return lines
    limit = f"a budget of {budget:g} credits" if budget else "the budget that it had, if any; --budget sets one"
    lines.append(f"If that leaves it undecided, it goes on and buys more games, within {limit}. For the whole run:")
    return [*lines, *cost(design)]


def fate(prediction: Range, design: Design, ruling: Ruling) -> str:
    """A prediction has held only if the whole interval lies within it."""
    seen = _seen(ruling)
    if ruling.result == "inconclusive":
        are_both_possible = seen.meets(design.if_true) and seen.meets(design.if_false)
        return "still possible" if are_both_possible else "not judged"  # then the test itself is in doubt
    if not prediction.meets(seen):
        return "ruled out"
    return "this one held" if prediction.contains(seen) else "not ruled out"


def on_the_size(design: Design, ruling: Ruling) -> list[str]:
    """A confirmed idea has ruled out the other prediction. That does not show the size that it predicted."""
    if ruling.result != "confirmed" or design.if_true.contains(_seen(ruling)):
        return []
    where = "Part of the interval" if design.if_true.holds(ruling.diff) else "The measured difference"
    return [
        f"The games rule out the prediction for a wrong idea. {where} lies outside the prediction for a right one, so "
        "the predicted size is only not ruled out, and has not been shown."
    ]


def _seen(ruling: Ruling) -> Range:
    return Range.of([ruling.low, ruling.high])


def on_a_pause(stopping: Stopping) -> str:
    """A design is locked, so it cannot get past a refusal as an A/B can."""
    if stopping.stopped == "refused":
        return "The run has paused, since the platform refused a request. `experiment run` asks again, and says why."
    return stopping.why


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
