"""The games that were paid for under an earlier wording of a design."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coworld_experiment.design import Design
from coworld_experiment.records import ExperimentRecord, past_records, record_folder, run_folder, save_record
from coworld_requests import vault
from coworld_requests.ledger import Ledger
from coworld_shared.files import locked, portable, project_root
from coworld_shared.platform.auth import typed_server
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import count, listing


@dataclass(frozen=True)
class EarlierRun:
    record: ExperimentRecord
    ledger: Ledger[dict[str, Any]]
    changed: list[str]
    """The parts of the setup that differ. With none, its games answer this design too."""

    def __str__(self) -> str:
        games = f"An earlier wording of this design has {count(self.ledger.created, 'paid episode')}."
        if not self.changed:
            return f"{games} The setup is the same, so they carry over."
        folder = self.ledger.folder
        cancel = command_line("request", "cancel", folder, server=typed_server(self.ledger.server))
        return (
            f"{games} They do not carry over, since its {listing(self.changed)} changed, and stay in {shown(folder)}. "
            f"Undo that change to finish it, or stop what it has running with: {cancel}"
        )


def earlier_runs(design: Design) -> list[EarlierRun]:
    """Those that carry over, the furthest first, and then those that this design would leave unfinished."""
    if design.kind != "run" or Ledger.load(run_folder(design.digest), dict[str, Any]):
        return []
    found = []
    setup = _setup(design)
    for record in past_records():
        ledger = Ledger.load(run_folder(record.digest), dict[str, Any])
        if ledger is None or not ledger.parts:
            continue
        before = _setup(replace(design, fields=record.design))
        changed = [part for part in setup if setup[part] != before[part]]
        has_shown_results = record.outcome or ledger.about.get("target_sql")  # until then, a fault in it may be mended
        if has_shown_results and record.sql != design.sql_digest:
            changed.append("SQL")
        is_unfinished = record.outcome is None
        was_renamed = is_unfinished and not changed and not Path(project_root(), record.file).exists()
        if was_renamed or (record.file == portable(design.path) and (is_unfinished or not changed)):
            found.append(EarlierRun(record, ledger, changed))
    return sorted(found, key=lambda run: (bool(run.changed), -run.ledger.created))


def carry_over(design: Design, server: str) -> list[str]:
    """Move the run of the same setup under this design. Gives what there is to say."""
    runs = [run for run in earlier_runs(design) if run.ledger.server == server]
    if runs and not runs[0].changed:
        ledger = runs[0].ledger
        with locked(ledger.folder):
            ledger.save()  # only the vault may have had these two
            save_record(runs[0].record)
            record_folder(design.digest, create=True).mkdir(parents=True, exist_ok=True)
            ledger.folder.rename(run_folder(design.digest))
            vault.forget(ledger.folder)
        return [str(runs[0])]
    return list(map(str, runs))


def _setup(design: Design) -> dict[str, object]:
    """All that decides which games are played and how they are judged. None of it may change once games are seen."""
    return {
        "instrument": replace(design.instrument, episodes=()),
        "measure": (design.metric, design.role),
        "predictions": (design.if_true, design.if_false),
        "guards": design.fields.get("guards") or [],
        "validity": design.fields.get("validity") or [],
    }
