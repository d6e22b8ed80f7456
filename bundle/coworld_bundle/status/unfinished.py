"""What is unfinished or still costing, with the commands that resume and cancel it."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from coworld_ab.flags import flags, run_command, terms
from coworld_ab.stored.record import COMPARISON_FILE, RunRecord
from coworld_experiment.records import load_record
from coworld_requests.handles import Handle, is_a_run, saved_ledgers
from coworld_requests.journaling import entry_id
from coworld_requests.ledger import Ledger
from coworld_requests.places import TUNINGS, known_runs
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import data_dir, project_root
from coworld_shared.journal import Entry
from coworld_shared.platform.auth import DEFAULT_SERVER
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import count
from coworld_tune.journaling import entry_id as tuning_id
from coworld_tune.record import TuneRecord
from coworld_tune.swap import is_swapped


@dataclass(frozen=True)
class Unfinished:
    id: str
    question: str
    credits: float
    state: str
    resume: str | None
    cancel: str


def unfinished(entries: Sequence[Entry]) -> list[Unfinished]:
    """The newest first."""
    waiting = [entry for entry in reversed(entries) if not entry.finished]
    runs = {entry_id(ledger): ledger for ledger in known_runs(RunRecord)} if waiting else {}
    orders: dict[str | None, Ledger[Handle]] = {}
    for server in {entry.server or DEFAULT_SERVER for entry in waiting if entry.kind == "request"}:
        with suppress(InputError):  # a damaged one has been named already
            orders |= {entry_id(ledger): ledger for ledger in saved_ledgers(server)}
    tunings = {tuning_id(ledger.about.key): ledger for ledger in TUNINGS.ledgers(TuneRecord)} if waiting else {}
    going_on = [ledger for ledger in tunings.values() if not (ledger.about.is_over or ledger.closed)]
    tests = {test for ledger in going_on for test in _tests_of(ledger)}
    found = []
    for entry in waiting:
        if entry.id in runs and runs[entry.id].folder in tests:
            continue  # its tuning resumes it, within the one budget
        if entry.id in tunings:
            state, resume = _of_a_tuning(tunings[entry.id], entry)
            names: Sequence[object] = [tunings[entry.id].folder, *_tests_of(tunings[entry.id])]
        elif entry.id in runs:
            state, resume = _of_a_run(runs[entry.id], entry)
            names = [runs[entry.id].folder]
        elif entry.kind == "request":
            names = [orders[entry.id].about.handle] if entry.id in orders else entry.requests
            state = "its games may still be running"
            resume = command_line("fetch", *names, "--watch", server=entry.server)
        else:
            names = entry.requests
            state = "its ledger is in another clone, so it can only go on there"
            resume = None
        cancel = command_line("request", "cancel", *names, server=entry.server)
        found.append(Unfinished(entry.id, entry.question, entry.credits, state, resume, cancel))
    return found


def _of_a_run(ledger: Ledger[RunRecord], entry: Entry) -> tuple[str, str]:
    """Its state, and the command that resumes it."""
    budget = ledger.about.budget
    stopped = _why_it_paused(ledger)
    state = "it is running, or was stopped with games out" if stopped is None else f"paused ({stopped})"
    if stopped == "budget":
        budget = math.ceil(2 * max(budget or 0, entry.credits))
        state = "paused at its budget, so resuming needs a higher one"
    is_an_experiment = ledger.folder.is_relative_to(data_dir("experiments", create=False).resolve())
    record = load_record(ledger.folder.parent.name) if is_an_experiment else None
    about = ledger.about
    if record:
        words: list[object] = ["--budget", f"{budget:g}"] if budget else []
        words += [word for expander in about.expanders for word in ("--expand-replay", expander)]
        return state, command_line("experiment", "run", project_root() / record.file, *words, server=entry.server)
    pace = ["--wave", str(about.wave)] if about.wave else []
    pace += [] if about.futility else ["--no-futility"]
    return state, run_command([*flags(about.asked, budget), *pace], ledger.folder, entry.server, about.expanders)


def _tests_of(ledger: Ledger[TuneRecord]) -> list[Path]:
    return [folder for folder in ledger.about.tests_in(ledger.folder) if is_a_run(folder)]


def _of_a_tuning(ledger: Ledger[TuneRecord], entry: Entry) -> tuple[str, str]:
    """Its state, and the command that resumes it."""
    about = ledger.about
    stage = "in its A/B" if about.final else f"after {count(sum(each.is_done for each in about.uploads), 'round')}"
    state = f"paused ({about.stopped}) {stage}" if about.stopped else f"it is running, or was stopped, {stage}"
    if is_swapped(project_root() / about.file):
        state += f"; {about.file} holds a trial's lists until it resumes"
    budget = about.budget
    if about.stopped == "budget":
        budget = math.ceil(1.5 * (budget or 0))
        state = f"paused at its budget {stage}, so resuming needs a higher one"
    question = replace(about.question, until_decided=False, fresh=False)
    where = ["--league", question.league] if question.league else []
    words = [shown(project_root() / about.config), "--baseline", question.baseline, *where, *terms(question, budget)]
    return state, run_command(words, ledger.folder, entry.server, about.expanders, ("tune",))


def _why_it_paused(ledger: Ledger[RunRecord]) -> str | None:
    """None if it has bought more since it last paused."""
    with suppress(OSError, *MALFORMED):
        saved = json.loads(Path(ledger.folder, COMPARISON_FILE).read_bytes())
        if {part.request_id for part in ledger.own_parts} <= {None, *saved["requests"]}:
            return str(saved["stopped"])
    return None
