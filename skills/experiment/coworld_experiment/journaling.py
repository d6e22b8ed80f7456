"""What an experiment tells the journal, from its stored record alone."""

from dataclasses import replace
from datetime import datetime

from coworld_ab.stored.journaling import run_entry
from coworld_experiment.records import ExperimentRecord, Ruling, run_folder
from coworld_shared import journal
from coworld_shared.files import digest
from coworld_shared.games.metrics import OUTCOMES
from coworld_shared.journal import Entry, Result


def claim_of(claim: list[object]) -> str:
    return digest(claim, 10)


def supports_a_submission(ruling: Ruling, record: ExperimentRecord) -> bool:
    """If its run does. That calls any move in the predicted direction a gain, even one to fewer wins."""
    _, metric, _, sign = record.claim
    is_a_loss = ruling.is_a_loss
    if is_a_loss is None:
        is_a_loss = sign != 1 and str(metric).lower().removesuffix("_mean") in OUTCOMES
    return ruling.result == "confirmed" and not (ruling.failed_guards or is_a_loss)


def record_experiment(record: ExperimentRecord, *, is_now: bool = True) -> Entry | None:
    """None until it has a ruling or has bought games, and after its games have gone to a later wording."""
    instrument = record.design.get("instrument") or {}
    ruling = record.outcome
    entry = run_entry(run_folder(record.digest), "experiment")
    is_a_query = not instrument.get("baseline") or "query" in (instrument.get("kind"), instrument.get("then"))
    if entry is None and ruling and is_a_query:
        entry = Entry(id=record.digest[:10], kind="experiment", at=journal.now(), question="", games=ruling.games)
    if entry is None:
        return None
    entry = replace(entry, question=record.hypothesis, claim=claim_of(record.claim))
    if ruling is None:
        return journal.write(
            replace(entry, verdict=None, finished=entry.verdict == "cancelled", winner=None), is_now=is_now
        )
    metric = record.claim[1]
    policy = entry.versions[-1] if entry.versions else str(instrument.get("policy"))
    figures = entry.results[0] if entry.results else Result(policy, "", "")
    guards = "".join(f" The guard {name} failed." for name in ruling.failed_guards)
    entry = replace(
        entry,
        at=entry.at if is_now or not record.ran_at else datetime.fromisoformat(record.ran_at),
        finished=True,
        verdict=ruling.result,
        rehearsal=entry.rehearsal or ruling.is_rehearsal,
        versions=entry.versions or [policy],
        metric=entry.metric or str(metric).rpartition("/")[2],
        results=[replace(figures, verdict=ruling.result, estimate=ruling.evidence + guards)],
        winner=entry.winner if supports_a_submission(ruling, record) else None,
    )
    return journal.write(entry, is_now=is_now)
