"""Why an episode's events are set aside."""

from collections.abc import Iterator
from contextlib import contextmanager

from coworld_shared.errors import MALFORMED, InputError


class TraceError(Exception):
    """This episode's events cannot be trusted. `reason` goes into the accounting."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


HASH_FAILURES = ("expander_mismatch", "mid_game_disconnect", "hash_failed")
"""The reasons that mean the expander's simulation parted from the recorded one."""
BREAKS = ("mid_game_disconnect", "hash_failed", "trace_cut", "replay_cut")
"""The reasons that leave a trace sound up to some tick."""


@contextmanager
def as_trace_errors() -> Iterator[None]:
    """A damaged file costs only its own episode's events."""
    try:
        yield
    except InputError as error:
        raise TraceError("unreadable_file", str(error)) from error
    except MALFORMED as error:
        raise TraceError("unreadable_trace", f"its events are malformed ({error!r})") from error
