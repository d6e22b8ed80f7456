"""A concern is anything that a reader should know before acting on a result.

Evidence allows three steps, each stronger than the last: to give a verdict, to make a version the best one, and to
print the command that submits it. `in_the_way` alone decides which of them a list of concerns leaves open.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Step = Literal["verdict", "best", "submission"]
_STEPS: tuple[Step, ...] = ("verdict", "best", "submission")

HARMS = frozenset({"regressed", "failed_guard", "other_metric_regressed", "collapse"})
"""The codes of the concerns that say that a candidate did worse at something."""


@dataclass(frozen=True)
class Concern:
    code: str
    """What programs go by. No code looks at the words below to decide anything."""
    text: str
    blocks: Step | None = None
    """The first step that it rules out. It rules out the later ones too."""
    reason: str = ""
    """For one that blocks a step: the same in a few words that can follow "because"."""

    def plain(self) -> "Concern":
        """Without the figures that a subclass carries."""
        return Concern(self.code, self.text, self.blocks, self.reason)


def in_the_way(step: Step, concerns: Iterable[Concern]) -> list[Concern]:
    """The concerns that block this step, or one before it."""
    needed = _STEPS[: _STEPS.index(step) + 1]
    return [concern for concern in concerns if concern.blocks in needed]


def allows(step: Step, concerns: Iterable[Concern]) -> bool:
    return not in_the_way(step, concerns)


def notes(code: str, texts: Iterable[str]) -> list[Concern]:
    """Concerns of one kind that block nothing."""
    return [Concern(code, text) for text in texts]


def codes(concerns: Iterable[Concern]) -> set[str]:
    return {concern.code for concern in concerns}


def texts(concerns: Iterable[Concern]) -> list[str]:
    return [concern.text for concern in concerns]
