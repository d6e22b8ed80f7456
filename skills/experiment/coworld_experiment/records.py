"""The approvals and results of experiments, one file for each approved design. A design file is never rewritten."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from coworld_shared.files import Format, data_dir

_FORMAT = Format("experiment-record", 1)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%MZ")


def record_folder(digest: str, *, create: bool = False) -> Path:
    return data_dir("experiments", digest, create=create)


@dataclass(frozen=True)
class Record:
    digest: str
    file: str
    """From the root of the repository, if it is inside."""
    design: dict[str, Any]
    claim: list[object]
    approved_by: str
    words: str
    approved_at: str
    ran_at: str | None = None
    result: str | None = None
    outcome: dict[str, Any] | None = None

    @classmethod
    def load(cls, digest: str) -> Self | None:
        path = record_folder(digest) / "record.json"
        saved = _FORMAT.load(path) if path.exists() else None
        return cls(**{name: saved[name] for name in cls.__dataclass_fields__}) if saved else None

    def save(self) -> None:
        _FORMAT.save(record_folder(self.digest, create=True) / "record.json", asdict(self), durable=True)

    @property
    def hypothesis(self) -> str:
        return str(self.design.get("hypothesis", ""))


def past_records() -> list[Record]:
    found = (Record.load(path.parent.name) for path in record_folder("").glob("*/record.json"))
    return sorted(filter(None, found), key=lambda record: record.approved_at)
