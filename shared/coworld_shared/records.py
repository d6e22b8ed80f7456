"""A record is a JSON document of ours: typed, and stamped with the name and version of its format.

A new field with a default needs nothing more. Any other change adds an upgrade, which raises the version.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import write_json

Record = TypeVar("Record")
Document = dict[str, Any]


class DamagedError(InputError):
    """A file is not the record that it should be. One from a newer release is not damaged."""


@dataclass(frozen=True)
class Format(Generic[Record]):
    name: str
    record: type[Record]
    upgrades: tuple[Callable[[Document], Document], ...] = ()
    """The first turns a document of version 1 into one of version 2, and so on."""
    compact: bool = False
    """For a file that grows large: indenting makes it larger still, and slower to write."""

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def matches(self, document: object) -> bool:
        return isinstance(document, Mapping) and document.get("format") == f"coworld-skills/{self.name}"

    def encode(self, record: Record) -> Document:
        fields = msgspec.to_builtins(record, enc_hook=lambda numpy_scalar: numpy_scalar.item())
        return {"format": f"coworld-skills/{self.name}", "version": self.version, **fields}

    def decode(self, document: Any, source: object) -> Record:
        """The record in a document of this version or any older one. A newer one is refused, never guessed at."""
        if not self.matches(document):
            raise DamagedError(f"{source} is not a coworld-skills {self.name} file. Choose another folder.")
        try:
            version = document["version"]
            if version > self.version:
                raise InputError(
                    f"{source} has format version {version}, and this release reads up to version {self.version}. "
                    "Upgrade coworld-skills."
                )
            for upgrade in self.upgrades[version - 1 :]:
                document = upgrade(document)
            return msgspec.convert(document, self.record)
        except (msgspec.ValidationError, *MALFORMED) as error:
            raise DamagedError(f"{source} is damaged ({error}). Restore it; do not edit it.") from error

    def load(self, path: Path) -> Record | None:
        """None when there is no such file."""
        try:
            document = json.loads(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except MALFORMED as error:
            raise DamagedError(f"{path} is damaged ({error}). Restore it; do not edit it.") from error
        return self.decode(document, path)

    def save(self, path: Path, record: Record, *, durable: bool = False) -> None:
        write_json(path, self.encode(record), durable=durable, compact=self.compact)
