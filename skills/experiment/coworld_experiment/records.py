"""The approvals and results of experiments, one file for each approved design. A design file is never rewritten."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from coworld_ab.comparison import OF_THE_RESULT
from coworld_experiment.record_upgrade import with_concerns
from coworld_requests import vault
from coworld_shared.concerns import Concern, codes, texts
from coworld_shared.files import data_dir, digest
from coworld_shared.games.description import own_descriptions
from coworld_shared.records import Document, Format

Result = Literal["confirmed", "refuted", "inconclusive"]

_SAID_BY_THE_RULING = OF_THE_RESULT - {"collapse"}


@dataclass(frozen=True)
class Ruling:
    """What a design's locked rule made of its games."""

    result: Result
    evidence: str
    counted: list[str]
    diff: float
    low: float | None
    high: float | None
    backwards: bool = False
    concerns: list[Concern] = field(default_factory=list)
    failed_guards: list[str] = field(default_factory=list)
    guards: list[str] = field(default_factory=list)
    """Each one's result, in words."""
    games: int = 0
    """Of a query."""

    @property
    def is_rehearsal(self) -> bool:
        return "rehearsal" in codes(self.concerns)

    @property
    def is_in_doubt(self) -> bool:
        """A question about how its games are read was open, so they may be judged again once it is answered."""
        return "unread" in codes(self.concerns)

    @property
    def is_a_loss(self) -> bool:
        """The design predicts a worse outcome."""
        return "predicts_a_loss" in codes(self.concerns)

    @property
    def notes(self) -> list[str]:
        return texts(concern for concern in self.concerns if concern.code not in _SAID_BY_THE_RULING)

    def to_json(self) -> Document:
        return asdict(self) | {"notes": self.notes, "is_a_loss": self.is_a_loss}


@dataclass(frozen=True)
class ExperimentRecord:
    digest: str
    file: str
    """From the root of the repository, if it is inside."""
    design: dict[str, Any]
    claim: list[Any]
    approved_by: str
    words: str
    approved_at: str
    ran_at: str | None = None
    result: Result | None = None
    outcome: Ruling | None = None
    locked_at: float | None = None
    """`approved_at`, exactly, in seconds since 1970."""
    sql: str | None = None
    """A digest of the SQL files that it names."""
    read_under: str | None = None
    """Of a ruling in doubt: a digest of the descriptions of games that were in force."""
    judged: list[str] = field(default_factory=list)
    """Of a query in doubt: the ids of its games, whether or not they were usable."""

    @property
    def may_be_judged_again(self) -> bool:
        """A question about its games was open, and game.toml has changed since."""
        return bool(self.outcome and self.outcome.is_in_doubt) and self.read_under != descriptions_digest()

    @property
    def hypothesis(self) -> str:
        return str(self.design.get("hypothesis", ""))

    def to_json(self) -> Document:
        outcome = self.outcome
        facts = {key: value for key, value in asdict(self).items() if key not in ("read_under", "judged")}
        return facts | {
            "outcome": outcome and outcome.to_json(),
            "rehearsal": bool(outcome and outcome.is_rehearsal),
        }


_FORMAT = Format("experiment-record", ExperimentRecord, upgrades=(with_concerns,))


def descriptions_digest() -> str:
    """A comment changes nothing."""
    return digest([description.document for description in own_descriptions()])


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%MZ")


def record_folder(digest: str, *, create: bool = False) -> Path:
    return data_dir("experiments", digest, create=create)


def run_folder(digest: str) -> Path:
    return record_folder(digest) / "run"


def load_record(digest: str) -> ExperimentRecord | None:
    """One that has bought games is also found from another worktree."""
    record = _FORMAT.load(record_folder(digest) / "record.json")
    if record is None and vault.job_at(run_folder(digest)):
        return _FORMAT.load(vault.copy_of(digest, "experiment"))
    return record


def save_record(record: ExperimentRecord) -> None:
    _FORMAT.save(record_folder(record.digest, create=True) / "record.json", record, durable=True)
    _FORMAT.save(vault.copy_of(record.digest, "experiment", create=True), record)


def past_records() -> list[ExperimentRecord]:
    here = [file.parent for file in record_folder("").glob("*/record.json")]
    elsewhere = [run.parent for run in vault.places("RunRecord") if run.parent.parent == record_folder("")]
    found = (load_record(folder.name) for folder in dict.fromkeys([*here, *elsewhere]))
    return sorted(filter(None, found), key=lambda record: record.approved_at)
