"""What an experiment tells the journal, from its stored record alone."""

from dataclasses import replace
from datetime import datetime

from coworld_ab.stored.journaling import is_fresh_and_fair, run_entry
from coworld_experiment.records import ExperimentRecord, run_folder
from coworld_shared import journal
from coworld_shared.concerns import allows
from coworld_shared.files import digest
from coworld_shared.journal import Entry, Result


def claim_of(claim: list[object]) -> str:
    return digest(claim, 10)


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
        is_cancelled = entry.verdict == "cancelled"
        entry = replace(entry, verdict=None, finished=is_cancelled, winner=None, losers=[], harmed=[], retest=None)
        return journal.write(entry, is_now=is_now)
    concerns = list(dict.fromkeys([*entry.concerns, *ruling.concerns]))
    losers = entry.losers
    if ruling.is_a_loss:  # its run takes the predicted direction for a gain
        has_lost = ruling.result == "confirmed" and entry.baseline and is_fresh_and_fair(concerns)
        losers = entry.versions[-1:] if has_lost else []
    is_a_clean_gain = ruling.result == "confirmed" and not (ruling.is_a_loss or ruling.failed_guards)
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
        concerns=concerns,
        winner=entry.winner if allows("best", concerns) else None,
        losers=losers,
        harmed=losers if ruling.is_a_loss else entry.harmed,
        retest=entry.retest if is_a_clean_gain else None,
    )
    return journal.write(entry, is_now=is_now)
