"""The two records that `fetch` keeps with its downloads, and that the reader consults."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import msgspec

from coworld_shared.games.published import Published
from coworld_shared.records import Format


@dataclass(frozen=True)
class WriteOff:
    """A run gave this episode up and replaced it, so no result of it may count."""

    reason: Literal["hung", "over_budget"]
    blamed: str | None = None
    """For a game that hung after it started: the policy that was being tested."""


@dataclass(frozen=True)
class Index:
    """What a download folder was asked to hold, so that what is absent can be counted."""

    requested: int
    episodes: dict[str, tuple[datetime | None, int]]
    """For each id, when it was created and its place in its request."""
    planned: int | None = None
    """For an arm of a run: the usable episodes that it set out to get."""
    growing: bool = False
    """That run may request more."""
    games: dict[str, Published] = field(default_factory=dict)
    """By name."""
    written_off: dict[str, WriteOff] = field(default_factory=dict)


class ReceiptLine(msgspec.Struct, frozen=True, omit_defaults=True):
    category: str
    state: Literal["pending", "saved", "not_produced", "not_ours", "unavailable", "failed"]
    slot: int | None = None
    id: str | None = None
    version: str | None = None
    path: str | None = None
    size: int | None = None
    sha256: str | None = None
    why: str | None = None


@dataclass(frozen=True)
class Receipt:
    """The state of every artifact of one episode."""

    artifacts: list[ReceiptLine]


INDEX_FILE = "downloads.json"
INDEX = Format("downloads", Index)
RECEIPT_FILE = "fetch.json"
RECEIPT = Format("receipt", Receipt)
PLAYED_LOCALLY = "played_locally"
"""The key that marks a row of ours as a local game's. Under it are its `seed` and a fingerprint of its `replay`."""
