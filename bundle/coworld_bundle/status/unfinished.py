"""What is unfinished or still costing, with the commands that resume and cancel it."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

from coworld_ab.question import Question
from coworld_ab.stored.journaling import COMPARISON_FILE, RunFacts
from coworld_ab.stored.known_runs import known_runs
from coworld_experiment.records import load_record
from coworld_requests.handles import Handle, saved_ledgers
from coworld_requests.journaling import entry_id
from coworld_requests.ledger import Ledger
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import PREFERENCES_FILE, data_dir, nearest, project_root
from coworld_shared.journal import Entry
from coworld_shared.platform.auth import DEFAULT_SERVER
from coworld_shared.terminal import command_line

_FLAGS = {"opponents": "--opponent", "guards": "--guard", "num": "-n"}
_NOT_FLAGS = ("baseline", "candidate", "more_candidates", "target", "overrides", "clip")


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
    runs = {entry_id(ledger): ledger for ledger in known_runs(RunFacts)} if waiting else {}
    orders: dict[str | None, Ledger[Handle]] = {}
    for server in {entry.server or DEFAULT_SERVER for entry in waiting if entry.kind == "request"}:
        with suppress(InputError):  # a damaged one has been named already
            orders |= {entry_id(ledger): ledger for ledger in saved_ledgers(server)}
    found = []
    for entry in waiting:
        if entry.id in runs:
            state, resume = _of_a_run(runs[entry.id], entry)
            names: Sequence[object] = [runs[entry.id].folder]
        elif entry.kind == "request":
            names = [orders[entry.id].about.handle] if entry.id in orders else entry.requests
            state = "its games may still be running"
            resume = command_line("fetch", *names, "--watch", server=entry.server)
        else:
            names = entry.requests
            state = "its folder is not in this checkout, and running it here would pay again"
            resume = None
        cancel = command_line("request", "cancel", *names, server=entry.server)
        found.append(Unfinished(entry.id, entry.question, entry.credits, state, resume, cancel))
    return found


def _of_a_run(ledger: Ledger[RunFacts], entry: Entry) -> tuple[str, str]:
    """Its state, and the command that resumes it."""
    budget = ledger.about.budget
    stopped = _why_it_paused(ledger)
    state = "it is running, or was stopped with games out" if stopped is None else f"paused ({stopped})"
    if stopped == "budget":
        budget = math.ceil(2 * max(budget or 0, entry.credits))
        state = "paused at its budget, so resuming needs a higher one"
    flags: list[object] = ["--budget", f"{budget:g}"] if budget else []
    flags += [word for expander in ledger.about.expanders for word in ("--expand-replay", expander)]
    is_an_experiment = ledger.folder.is_relative_to(data_dir("experiments", create=False).resolve())
    record = load_record(ledger.folder.parent.name) if is_an_experiment else None
    if record:
        return state, command_line("experiment", "run", project_root() / record.file, *flags, server=entry.server)
    flags += ["--wave", ledger.about.wave] if ledger.about.wave else []
    flags += [] if ledger.about.futility else ["--no-futility"]
    flags += ["--no-preferences"] if nearest(PREFERENCES_FILE) else []
    words = [*_flags_of(ledger.about), *flags, "--out", ledger.folder]
    return state, command_line("ab", "run", *words, server=entry.server)


def _why_it_paused(ledger: Ledger[RunFacts]) -> str | None:
    """None if it has bought more since it last paused."""
    with suppress(OSError, *MALFORMED):
        saved = json.loads(Path(ledger.folder, COMPARISON_FILE).read_bytes())
        if {part.request_id for part in ledger.own_parts} <= {None, *saved["requests"]}:
            return str(saved["stopped"])
    return None


def _flags_of(about: RunFacts) -> Iterator[object]:
    """Those that ask the run's question."""
    question = about.question
    labels = {label.lower(): label for label in (about.plan.baseline, *about.candidates)}  # or a bare name, as typed
    yield from ("--baseline", labels.get(question.baseline, question.baseline))
    for candidate in question.candidates:
        yield from ("--candidate", labels.get(candidate, candidate))
    target = about.plan.target or question.target
    if target.lower().endswith(".sql") and not Path(target).exists():
        yield from ("--target", project_root() / question.target)
    elif target:
        yield from ("--target", target)
    for key, value in question.overrides.items():
        yield from ("--set", f"{key}={json.dumps(value)}")
    if question.clip:
        yield from ("--clip", *question.clip)
    for field in fields(Question):
        value = getattr(question, field.name)
        flag = _FLAGS.get(field.name, f"--{field.name.replace('_', '-')}")
        if field.name in _NOT_FLAGS or value == field.default:
            continue
        if value is True:
            yield flag
        else:
            for each in value if isinstance(value, tuple) else [value]:
                yield from (flag, each)
