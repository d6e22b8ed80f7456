"""A rehearsal says nothing about the policy, so it must not stand in for the real run of its design."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from coworld_experiment.design import Design
from coworld_experiment.journaling import record_experiment
from coworld_experiment.records import ExperimentRecord, run_folder, save_record
from coworld_requests import vault
from coworld_requests.ledger import Ledger
from coworld_shared import journal
from coworld_shared.files import locked
from coworld_shared.platform.auth import resolve_server
from coworld_shared.progress import note
from coworld_shared.terminal import shown


def is_only_rehearsed(design: Design, record: ExperimentRecord, server: str | None) -> bool:
    """Whether all that this design has, finished or not, is a rehearsal somewhere other than on `server`."""
    if design.kind != "run":
        return False
    ledger = Ledger.load(run_folder(record.digest), dict[str, Any])
    has_rehearsed = bool(record.outcome and record.outcome.is_rehearsal)
    if ledger is None:
        return has_rehearsed
    return bool(has_rehearsed or ledger.rehearsal) and ledger.server != resolve_server(server)


def without_its_rehearsal(record: ExperimentRecord) -> ExperimentRecord:
    """The rehearsal keeps its games and its entry in the journal, and the approval stands. Safe to repeat."""
    folder = run_folder(record.digest)
    if folder.exists():
        entry = record_experiment(record, is_now=False)
        if entry and not entry.finished:
            journal.write(replace(entry, finished=True, verdict="cancelled"))
        aside = folder.with_name(f"rehearsal-{datetime.now(UTC):%Y%m%dT%H%M%S%f}")
        with locked(folder.parent):
            folder.rename(aside)
        note(f"This design has only been rehearsed, so it runs anew. The rehearsal's games are in {shown(aside)}.")
    vault.forget(folder)
    record = replace(record, ran_at=None, result=None, outcome=None)
    save_record(record)
    return record
