"""What a run keeps in its ledger, and whether a command is that same run again."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec

from coworld_ab.decision import Reason
from coworld_ab.lineup import Lineup, make_lineup
from coworld_ab.question import Question
from coworld_requests.ledger import Ledger
from coworld_requests.lookup import policy_version
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, portable
from coworld_shared.platform.client import Client
from coworld_shared.policy import PolicyRef
from coworld_shared.terminal import command_line, shown
from coworld_warehouse.metrics import is_a_path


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


def spelled_one_way(question: Question) -> Question:
    """So that `Rookie:V2` resumes what `rookie:v2` began."""
    question = replace(
        question,
        baseline=str(PolicyRef.parse(question.baseline)),
        candidate=str(PolicyRef.parse(question.candidate)),
        opponents=tuple(str(PolicyRef.parse(ref)).lower() for ref in question.opponents),
        exclude=tuple(sorted(name.strip().lower() for name in question.exclude)),
        target=portable(Path(question.target.strip())) if is_a_path(question.target) else question.target,
        accept_mismatch=False,  # it changes no request, and is decided on seeing the mismatch
    )
    texts: dict[str, Any] = {
        key: value.strip().lower() for key, value in asdict(question).items() if isinstance(value, str)
    }
    return replace(question, **texts)


def with_labels(client: Client, question: Question) -> Question:
    """So that a version's id resumes what its label began. Only an id costs a call."""

    def label(typed: str) -> str:
        return policy_version(client, typed).label if PolicyRef.parse(typed).is_id else typed

    opponents = tuple(map(label, question.opponents))
    return replace(
        question, baseline=label(question.baseline), candidate=label(question.candidate), opponents=opponents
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
    question = with_the_target_of(ledger, question)
    before = {"server": ledger.server, **asdict(spelled_one_way(with_labels(client, ledger.about.question)))}
    before["target"] = ledger.about.question.target
    now = {"server": client.server, **asdict(spelled_one_way(with_labels(client, question)))}
    changes = [f"{key} was {before[key]}, not {now[key]}" for key in now if before[key] != now[key]]
    if changes:
        make_lineup(client, question)  # a slip of the finger is reported as one, not as a new question
        arms = (folder / arm for arm in ledger.about.lineup.policies)
        again = command_line("ab", "compare", *arms, *(["--target", question.target] if question.target else []))
        raise InputError(
            f"{shown(folder)} holds another run ({'; '.join(changes)}). Repeat its flags to resume it, or pass a new "
            f"--out to pay for new games. To look at its games again, for free: {again}"
        )
    return ledger


def with_the_target_of(ledger: Ledger[RunRecord], question: Question) -> Question:
    """A rerun that names no target keeps the run's, whatever the default has since become."""
    stored = ledger.about.question.target
    return question if question.target or is_a_path(stored) else replace(question, target=stored)
