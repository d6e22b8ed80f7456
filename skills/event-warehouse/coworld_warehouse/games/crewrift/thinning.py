"""A trace at a coarser cadence, from a finer one. The expander samples on its cadence, and on every event's tick."""

import re

_ROW = re.compile(rb'\{"ts":(\d+),"player":-?\d+,"key":"(\w+)"')
_CADENCE = re.compile(rb'"snapshot_every_ticks":\d+')
_SAMPLED = (b"player_state", b"body_state")
_NO_EVENTS = (
    *_SAMPLED,
    b"player_visible_interval",
    b"body_visible_interval",
    b"episode_metadata",
    b"map_geometry",
    b"trace_warning",
    b"trace_complete",
)


def thinned(trace: bytes, cadence: int) -> bytes | None:
    """None if its rows are not written as the game's expander writes them."""
    rows = []
    for line in trace.splitlines():
        start = _ROW.match(line)
        if start is None:
            return None
        rows.append((int(start[1]), start[2], line))
    eventful = {ts for ts, key, _ in rows if key not in _NO_EVENTS}
    kept = [line for ts, key, line in rows if key not in _SAMPLED or ts % cadence == 0 or ts in eventful]
    return _CADENCE.sub(b'"snapshot_every_ticks":%d' % cadence, b"\n".join([*kept, b""]), count=1)
