"""The approvals and results of experiments, one file for each approved design. A design file is never rewritten."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from coworld_shared.accounting import REHEARSAL
from coworld_shared.files import data_dir
from coworld_shared.records import Format

Result = Literal["confirmed", "refuted", "inconclusive"]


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
    notes: list[str] = field(default_factory=list)
    failed_guards: list[str] = field(default_factory=list)
    guards: list[str] = field(default_factory=list)
    """Each one's result, in words."""
    games: int = 0
    """Of a query."""
    is_a_loss: bool | None = None
    """The design predicts a worse outcome. An earlier release did not record that."""

    @property
    def is_rehearsal(self) -> bool:
        return any(REHEARSAL in note for note in self.notes)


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

    @property
    def hypothesis(self) -> str:
        return str(self.design.get("hypothesis", ""))


_FORMAT = Format("experiment-record", ExperimentRecord)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%MZ")


def record_folder(digest: str, *, create: bool = False) -> Path:
    return data_dir("experiments", digest, create=create)


def run_folder(digest: str) -> Path:
    return record_folder(digest) / "run"


def load_record(digest: str) -> ExperimentRecord | None:
    return _FORMAT.load(record_folder(digest) / "record.json")


def save_record(record: ExperimentRecord) -> None:
    _FORMAT.save(record_folder(record.digest, create=True) / "record.json", record, durable=True)


def past_records() -> list[ExperimentRecord]:
    found = map(_FORMAT.load, record_folder("").glob("*/record.json"))
    return sorted(filter(None, found), key=lambda record: record.approved_at)
