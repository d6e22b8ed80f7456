"""Bringing the experiments of earlier releases up to date. Only here is anything read from a ruling's wording."""

from dataclasses import asdict

from coworld_shared.concerns import Concern
from coworld_shared.games.metrics import OUTCOMES
from coworld_shared.records import Document

_REHEARSAL = "replayed by the sandbox. This is a rehearsal"


def with_concerns(record: Document) -> Document:
    """Version 1 kept a ruling's `notes` as sentences, and one of them was the only mark of a rehearsal."""
    ruling = record.get("outcome")
    if not ruling:
        return record
    concerns = []
    for text in ruling.get("notes", []):
        if _REHEARSAL in text:
            concerns.append(Concern("rehearsal", text, "best", "the games are the sandbox's recordings"))
        else:
            concerns.append(Concern("caution", text))
    if ruling["result"] != "confirmed":
        concerns.append(Concern("not_confirmed", "The idea was not confirmed.", "best", "it was not confirmed"))
    for name in ruling.get("failed_guards", []):
        concerns.append(Concern("failed_guard", f"The guard {name} failed.", "best", f"the guard {name} failed"))
    if _predicts_a_loss(record):
        concerns.append(Concern("predicts_a_loss", "The design predicts a loss.", "best", "it predicts a loss"))
    return record | {"outcome": ruling | {"concerns": list(map(asdict, concerns))}}


def _predicts_a_loss(record: Document) -> bool:
    """Release 1 did not record it."""
    recorded = record["outcome"].get("is_a_loss")
    if recorded is not None:
        return bool(recorded)
    _, metric, _, sign = record["claim"]
    return sign != 1 and str(metric).lower().removesuffix("_mean") in OUTCOMES
