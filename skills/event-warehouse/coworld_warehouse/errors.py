"""Why an episode's events are set aside."""


class TraceError(Exception):
    """This episode's events cannot be trusted. `reason` goes into the accounting."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


HASH_FAILURES = ("expander_mismatch", "mid_game_disconnect", "hash_failed")
"""The reasons that mean the expander's simulation parted from the recorded one."""
