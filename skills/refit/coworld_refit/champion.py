"""The weights that the player has now."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

from coworld_refit.weights import Weights
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.terminal import shown


def fingerprint(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()[:16]


@dataclass(frozen=True)
class Champion:
    """`content` is None when there is no file yet. `problem` says why a file that is there cannot be scored."""

    path: Path | None = None
    content: bytes | None = None
    weights: Weights | None = None
    problem: str | None = None

    @classmethod
    def read(cls, typed: Path | None) -> Self:
        if typed is None:
            return cls()
        path = typed.resolve()  # if it is a link, the file behind it is what gets replaced
        if path.is_dir() or not path.parent.is_dir():
            why = "is a folder" if path.is_dir() else "is in a folder that does not exist"
            raise InputError(f"{shown(typed)} {why}. Set `weights` to the file that the player loads.")
        if not path.exists():
            return cls(path)
        content = path.read_bytes()
        try:
            return cls(path, content, Weights.read(path))
        except InputError as error:
            return cls(path, content, problem=str(error))

    @property
    def unchanged(self) -> bool:
        return self.content == (self.path.read_bytes() if self.path and self.path.exists() else None)

    @property
    def newest_game(self) -> float | None:
        """When the last game that it was fitted to was played, if its file says."""
        try:
            return datetime.fromisoformat(self.weights.provenance["newest_game"]).timestamp() if self.weights else None
        except MALFORMED:
            return None
