"""How a run ended or paused, and what it cost. The terminal, the page and the dashboard all say it in these words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stopping:
    stopped: str
    """The reason's code."""
    why: str
    """In words. For a pause, they also say how to carry on."""
    cost: str
    is_a_pause: bool
