"""Whether a command is an earlier run again."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from coworld_ab.hosted.lineup import make_lineup
from coworld_ab.question import Question
from coworld_ab.stored.record import BASELINE, CANDIDATE, LOCAL_RECORD_FILE, RunRecord
from coworld_requests import vault
from coworld_requests.ledger import Ledger
from coworld_requests.lookup import policy_version
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir
from coworld_shared.platform.client import Client
from coworld_shared.policy import PolicyRef
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import listing
from coworld_warehouse.definitions.metrics import EVENT, FIRED


def spelled_one_way(question: Question) -> Question:
    """For comparing, so that `Rookie:V2` resumes what `rookie:v2` began. Only the name of an event keeps its case."""
    question = replace(
        question,
        baseline=str(PolicyRef.parse(question.baseline)),
        candidate=str(PolicyRef.parse(question.candidate)),
        opponents=tuple(str(PolicyRef.parse(ref)).lower() for ref in question.opponents),
        exclude=tuple(sorted(name.strip().lower() for name in question.exclude)),
        more_candidates=tuple(str(PolicyRef.parse(ref)).lower() for ref in question.more_candidates),
        accept_mismatch=False,  # it changes no request, and is decided on seeing the mismatch
    )
    texts: dict[str, Any] = {
        key: value.strip().lower() for key, value in asdict(question).items() if isinstance(value, str)
    }
    kind, colon, event = question.target.partition(":")
    if f"{kind.strip().lower()}{colon}" in (FIRED, EVENT):
        texts["target"] = f"{kind.strip().lower()}:{event.strip()}"
    return replace(question, **texts)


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
    if as_typed.exists() or vault.job_at(as_typed):
        return as_typed
    return as_typed.with_name(with_labels(client, question).folder_name(client.server))


def resume(client: Client, question: Question, folder: Path) -> Ledger[RunRecord] | None:
    """The run already in `folder`, if any. Another question is refused: it would spend again, or bend the rule."""
    if (folder / LOCAL_RECORD_FILE).exists():
        raise InputError(f"{shown(folder)} holds local games, which never mix with hosted ones. Choose another --out.")
    ledger = Ledger.load(folder, RunRecord)
    if ledger is None or ledger.about.stopped == "refused":
        return None
    question = as_resumed(ledger.about, question)
    before = _identity(client, ledger.about.asked) | {"server": ledger.server}
    now = _identity(client, question.portable()) | {"server": client.server}
    changes = [f"{key} was {before[key]}, not {now[key]}" for key in now if before[key] != now[key]]
    if not ledger.is_in_its_folder and (changes or _is_beyond_recovery(client, ledger)):
        return None  # whoever deleted its folder meant to start anew
    if changes:
        make_lineup(client, question)  # a slip of the finger is reported as one, not as a new question
        arms = (folder / arm for arm in (BASELINE, CANDIDATE))
        again = command_line("ab", "compare", *arms, *(["--target", question.target] if question.target else []))
        free = f" To explore its games, for free: {again}" if BASELINE in ledger.about.lineup.bodies else ""
        raise InputError(
            f"{shown(folder)} holds another run ({'; '.join(changes)}). Repeat its flags to resume it, or pass a new "
            f"--out to pay for new games.{free}"
        )
    return ledger


def _is_beyond_recovery(client: Client, ledger: Ledger[RunRecord]) -> bool:
    return ledger.closed and not any(client.request_unless_gone(id_, patience=0) for id_ in ledger.request_ids())


def _identity(client: Client, question: Question) -> dict[str, Any]:
    """Of a `portable` question. Guards change no request, so a rerun may add one."""
    question = spelled_one_way(with_labels(client, question))
    facts = asdict(question) | {"candidate": listing(sorted(question.candidates), 100)}
    return {key: value for key, value in facts.items() if key not in ("more_candidates", "guards", "late_guards")}


def as_resumed(about: RunRecord, question: Question) -> Question:
    """What a rerun omits is the run's own, whatever the default has since become."""
    own = about.asked.with_more_guards(question.portable().guards).from_the_root()
    question = replace(question, guards=own.guards, late_guards=own.late_guards)
    return replace(question, target=question.target or own.target, fresh=question.fresh or own.fresh)
