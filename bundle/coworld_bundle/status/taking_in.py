"""Bringing the journal up to date with this checkout: what was killed, and what an earlier release stored."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from coworld_ab.stored.journaling import run_entry
from coworld_ab.stored.record import COMPARISON_FILE
from coworld_experiment.journaling import record_experiment
from coworld_experiment.records import load_record
from coworld_refit.journaling import refit_entry
from coworld_requests.handles import Handle, order_folders
from coworld_requests.journaling import record_order
from coworld_requests.ledger import LEDGER_FILE, WRITTEN_BY_A_JOB, Ledger
from coworld_requests.places import TUNINGS, remember_run, run_folders
from coworld_shared import journal
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, keep_out_of_git, lab_folder, project_root, write_file
from coworld_shared.journal import Entry, Journal
from coworld_tune.journaling import record_tuning

_STAMP = "taken-in-3"
"""Whatever has not changed since this file was written is in the journal's files, which it lists."""
_DEEPEST_RUN = 3


def journal_of_today() -> Journal:
    """With the journal off, this checkout's own records are read all the same, and nothing is written."""
    stamp = data_dir(_STAMP, create=False)
    is_on = journal.is_on()
    began = journal.now()
    since = stamp.stat().st_mtime if is_on and stamp.exists() and _has_all_that_it_had(stamp) else 0
    if not stamp.exists():
        with suppress(OSError):
            _find_stray_runs()
    found = []
    damaged = []
    for files, take_in in _stored():
        try:
            if not files[0].exists() or any(file.exists() and file.stat().st_mtime >= since for file in files):
                found.append(take_in())
        except (InputError, OSError) as error:
            damaged.append(str(error))
    if is_on and stamp.parent.is_dir() and not damaged:
        with suppress(OSError):  # the checkout may be read-only
            write_file(stamp, "\n".join(_files_of_the_journal()))
            os.utime(stamp, (began.timestamp() - 1,) * 2)
    written = journal.read()
    entries = journal.latest([*filter(None, found), *written.entries])
    return Journal(entries, [*written.damaged, *damaged], written.unread_evidence)


def _files_of_the_journal() -> list[str]:
    return [file.name for file in lab_folder("journal").glob("*.json")]


def _has_all_that_it_had(stamp: Path) -> bool:
    """After a change of branch it may not."""
    return set(stamp.read_text(encoding="utf-8", errors="replace").splitlines()) <= set(_files_of_the_journal())


def _stored() -> Iterator[tuple[list[Path], Callable[[], Entry | None]]]:
    """The files of each job, and what makes its entry."""
    for folder in order_folders():
        yield [folder / LEDGER_FILE], partial(_order, folder)
    experiments = data_dir("experiments", create=False)
    for record in experiments.glob("*/record.json"):
        yield [record, record.with_name("run") / LEDGER_FILE], partial(_experiment, record.parent.name)
    for folder in run_folders():
        if not folder.is_relative_to(experiments.resolve()):
            yield [folder / LEDGER_FILE, folder / COMPARISON_FILE], partial(_run, folder)
    for folder in TUNINGS.folders():
        yield [folder / LEDGER_FILE], partial(record_tuning, folder, is_now=False)
    for candidate in data_dir("refit", create=False).glob("*/candidate.json"):
        yield [candidate], partial(_refit, candidate)


def _order(folder: Path) -> Entry | None:
    ledger = Ledger.load(folder, Handle)
    return record_order(ledger, is_now=False) if ledger else None


def _experiment(digest: str) -> Entry | None:
    record = load_record(digest)
    return record_experiment(record, is_now=False) if record else None


def _run(folder: Path) -> Entry | None:
    with suppress(OSError):
        keep_out_of_git(folder, WRITTEN_BY_A_JOB)
    entry = run_entry(folder)
    return journal.write(entry, is_now=False) if entry else None


def _refit(candidate: Path) -> Entry | None:
    """Its own command knows more of it, so an entry that exists is left alone."""
    entry = refit_entry(candidate, "fitted")
    if journal.has(entry):
        return None
    from coworld_refit.champion import fingerprint

    swaps = candidate.with_name("vendored.json")
    was_vendored = swaps.exists() and str(fingerprint(candidate.read_bytes())) in swaps.read_text(
        encoding="utf-8", errors="replace"
    )
    return journal.write(replace(entry, verdict="vendored") if was_vendored else entry, is_now=False)


def _find_stray_runs() -> None:
    """An earlier release left no pointer to a run with an `--out` of its own."""
    root = project_root()
    for folder, inner, files in os.walk(root):
        is_a_run = LEDGER_FILE in files and "candidate" in inner
        if is_a_run:
            remember_run(Path(folder))
        is_deep = len(Path(folder).relative_to(root).parts) >= _DEEPEST_RUN
        inner[:] = [] if is_a_run or is_deep else [n for n in inner if not n.startswith((".", "ereq_", "node_modules"))]
