"""What a run keeps in its ledger, and whether a command is that same run again."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec

from coworld_ab.comparison import Reused
from coworld_ab.hosted.lineup import BASELINE, CANDIDATE, Lineup, make_lineup
from coworld_ab.question import Question
from coworld_ab.rules.open_rule import Checkpoint
from coworld_ab.runs.decision import Reason
from coworld_requests.ledger import Ledger
from coworld_requests.lookup import policy_version
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, portable, project_root
from coworld_shared.platform.client import Client
from coworld_shared.policy import PolicyRef
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import listing
from coworld_warehouse.definitions.metrics import is_a_path


class RunRecord(msgspec.Struct, omit_defaults=True):
    """What a run's ledger is about."""

    question: Question
    lineup: Lineup = msgspec.field(name="plan")
    stopped: Reason | None = None
    """Why it stopped buying for good. With `refused` it never began, and is being set aside."""
    finished: bool = False
    """Every file is in as well."""
    target_sql: str | None = None
    """A digest of the target's file, as it was when it first gave a result."""
    checkpoints: list[Checkpoint] = []
    """The open rule's looks."""
    reused: Reused | None = None
    took_the_best: bool = False
    """No baseline was named."""
    budget: float | None = None
    wave: int | None = None
    futility: bool = True
    expanders: tuple[str, ...] = ()
    """As last given, for the command that resumes it."""

    def __post_init__(self) -> None:
        arms = set(self.lineup.candidates) if self.question.head_to_head else {BASELINE, *self.lineup.candidates}
        if any(bodies.keys() != arms for bodies in self.lineup.cells):
            raise ValueError("the plan lacks an arm's body")


def spelled_one_way(question: Question) -> Question:
    """So that `Rookie:V2` resumes what `rookie:v2` began."""
    question = replace(
        question,
        baseline=str(PolicyRef.parse(question.baseline)),
        candidate=str(PolicyRef.parse(question.candidate)),
        opponents=tuple(str(PolicyRef.parse(ref)).lower() for ref in question.opponents),
        exclude=tuple(sorted(name.strip().lower() for name in question.exclude)),
        more_candidates=tuple(str(PolicyRef.parse(ref)).lower() for ref in question.more_candidates),
        target=_portable(question.target),
        guards=tuple(map(_portable, question.guards)),
        accept_mismatch=False,  # it changes no request, and is decided on seeing the mismatch
    )
    texts: dict[str, Any] = {
        key: value.strip().lower() for key, value in asdict(question).items() if isinstance(value, str)
    }
    return replace(question, **texts)


def _portable(metric: str) -> str:
    return portable(Path(metric.strip())) if is_a_path(metric) else metric


def with_labels(client: Client, question: Question) -> Question:
    """So that a version's id resumes what its label began. Only an id costs a call."""

    def label(typed: str) -> str:
        return policy_version(client, typed).label if PolicyRef.parse(typed).is_id else typed

    return replace(
        question,
        baseline=label(question.baseline),
        candidate=label(question.candidate),
        more_candidates=tuple(map(label, question.more_candidates)),
        opponents=tuple(map(label, question.opponents)),
    )


def default_folder(client: Client, question: Question, *, create: bool) -> Path:
    as_typed = data_dir("ab", question.folder_name(client.server), create=create)
    if as_typed.exists():
        return as_typed
    return as_typed.with_name(with_labels(client, question).folder_name(client.server))


def resume(client: Client, question: Question, folder: Path) -> Ledger[RunRecord] | None:
    """The run already in `folder`, if any. Another question is refused: it would spend again, or bend the rule."""
    ledger = Ledger.load(folder, RunRecord)
    if ledger is None or ledger.about.stopped == "refused":
        return None
    question = as_resumed(ledger, question)
    before = _identity(client, ledger.about.question) | {
        "server": ledger.server,
        "target": ledger.about.question.target,
    }
    now = _identity(client, question) | {"server": client.server}
    changes = [f"{key} was {before[key]}, not {now[key]}" for key in now if before[key] != now[key]]
    if changes:
        make_lineup(client, question)  # a slip of the finger is reported as one, not as a new question
        arms = (folder / arm for arm in (BASELINE, CANDIDATE))
        again = command_line("ab", "compare", *arms, *(["--target", question.target] if question.target else []))
        free = f" To look at its games again, for free: {again}" if BASELINE in ledger.about.lineup.bodies else ""
        raise InputError(
            f"{shown(folder)} holds another run ({'; '.join(changes)}). Repeat its flags to resume it, or pass a new "
            f"--out to pay for new games.{free}"
        )
    return ledger


def _identity(client: Client, question: Question) -> dict[str, Any]:
    """Guards change no request and can only hold a result back, so they may be added later."""
    question = spelled_one_way(with_labels(client, question))
    facts = asdict(question) | {"candidate": listing(sorted(question.candidates), 100)}
    return {key: value for key, value in facts.items() if key not in ("more_candidates", "guards")}


def as_resumed(ledger: Ledger[RunRecord], question: Question) -> Question:
    """What a rerun omits is the run's own, whatever the default has since become. A guard is never taken back."""
    stored = ledger.about.question
    target = question.target if question.target or is_a_path(stored.target) else stored.target
    guards = {_portable(typed): typed for typed in question.guards}
    for guard in stored.guards:
        guards.setdefault(guard, str(project_root() / guard) if is_a_path(guard) else guard)
    return replace(question, target=target, guards=tuple(guards.values()), fresh=question.fresh or stored.fresh)
