"""Policy versions, as people type them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from coworld_shared.errors import InputError
from coworld_shared.words import listing, suggestion

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


@dataclass(frozen=True)
class PolicyRef:
    """`name:vN`, a bare name, or a version id (held in `name`)."""

    name: str
    version: int | None = None

    @classmethod
    def parse(cls, text: str) -> "PolicyRef":
        # Names may hold spaces and colons, so only a number after the last colon is a version.
        match = re.fullmatch(r"(.*\S)\s*:\s*v?\s*([0-9]{1,9})", text.strip(), re.IGNORECASE | re.DOTALL)
        return cls(match[1], int(match[2])) if match else cls(text.strip())

    @property
    def is_id(self) -> bool:
        return self.version is None and re.fullmatch(UUID, self.name.lower()) is not None

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}:v{self.version}"

    def covers(self, label: str) -> bool:
        other = PolicyRef.parse(label)
        return self.name.casefold() == other.name.casefold() and self.version in (None, other.version)


def pick_policy(typed: str, seated: Iterable[tuple[str | None, str]], where: str) -> str:
    """The one label that `typed` means, among version ids with their labels.

    A bare name must leave no doubt: versions are never pooled.
    """
    pairs = set(seated)
    known = sorted({label for _, label in pairs})
    ref = PolicyRef.parse(dict(pairs).get(typed.strip().lower(), typed))
    matches = [str(ref)] if str(ref) in known else [label for label in known if ref.covers(label)]
    if len(matches) > 1:
        raise InputError(f"{typed} could mean {listing(matches)} in {where}. Name one version.")
    if not matches:
        raise InputError(f"{typed} holds no seat in {where}, which has {listing(known)}.{suggestion(typed, known)}")
    return matches[0]
