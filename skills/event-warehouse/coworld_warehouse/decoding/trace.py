"""Finding the trace, or any other file of events, that lies beside an episode's replay."""

import math
import re
from collections.abc import Iterable

from coworld_shared.blobs import Blob
from coworld_shared.text import decode_output

_EVENTS = re.compile(
    r'\s*\[?\s*\{(?:(?=.*"ts"\s*:).*"key"\s*:|(?=.*"(?:tick|round)"\s*:).*"(?:kind|k)"\s*:)', re.DOTALL
)
_NAMED_EVENTS = re.compile(r"(^|[._-])events\.jsonl?(\.(gz|z|zst))?$")


def find_trace(files: Iterable[Blob], cadence: int = 1) -> Blob | None:
    """The smallest trace with snapshots at least every `cadence` ticks (0 needs none), or else the finest there is."""
    cadences = {}
    for blob in files:
        head = blob.head()
        if head.startswith(b"PAR1") or _EVENTS.match(decode_output(head)) or _sounds_like_one(blob, head):
            stated = re.search(r'"snapshot_every_ticks"\s*:\s*(\d+)', decode_output(head))
            every = int(stated[1]) if stated else 0
            cadences[blob] = every or math.inf
    enough = [blob for blob in cadences if cadences[blob] <= (cadence or math.inf)]
    if enough:
        return max(enough, key=cadences.__getitem__)
    return min(cadences, key=cadences.__getitem__, default=None)


def _sounds_like_one(blob: Blob, head: bytes) -> bool:
    """One that is too damaged or too unusual to recognise must be reported, not passed over."""
    if head:
        return _NAMED_EVENTS.search(blob.name) is not None
    return blob.name.startswith(("trace", "events")) and blob.name.endswith((".zst", ".gz"))
