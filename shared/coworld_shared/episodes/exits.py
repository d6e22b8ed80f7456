"""The platform's `player-status`: whether each seat's process still ran when the game's files were collected."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Literal

import msgspec

from coworld_shared.blobs import Blob
from coworld_shared.errors import InputError
from coworld_shared.text import parse_saved_json

_LARGEST = 1 << 20


class Exit(msgspec.Struct, frozen=True):
    slot: int
    state: Literal["running", "exited", "not_started", "unavailable"]
    exit_code: int | None = None
    reason: str | None = None
    finished_at: datetime | None = None

    @property
    def is_bad(self) -> bool:
        return self.state == "exited" and bool(self.exit_code)

    @property
    def is_clean(self) -> bool:
        return self.state == "running" or (self.state == "exited" and self.exit_code == 0)


class _Status(msgspec.Struct):
    players: list[Exit]


class Exits(msgspec.Struct, frozen=True):
    file: Blob
    by_slot: Mapping[int, Exit]

    def outlasted_the_rest(self, slot: int) -> bool:
        """Every other seat had already left, with no error. So the game was over."""
        ended = self.by_slot[slot].finished_at
        others = [each for each in self.by_slot.values() if each.slot != slot]
        if ended is None or not others:
            return False
        return all(o.is_clean and o.finished_at and o.finished_at.timestamp() < ended.timestamp() for o in others)


def find_exits(files: Iterable[Blob]) -> Exits | None:
    """Only files with `status` in their names are opened, since this is asked of every episode."""
    for blob in files:
        if "status" in blob.name.lower():
            try:
                status = msgspec.convert(parse_saved_json(blob.stored(_LARGEST), blob.name), _Status)
            except (InputError, msgspec.ValidationError):
                continue
            return Exits(blob, {each.slot: each for each in status.players})
    return None
