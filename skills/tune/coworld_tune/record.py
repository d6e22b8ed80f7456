"""What a tuning keeps. A hosted one keeps it in its ledger."""

from pathlib import Path
from typing import Literal

import msgspec

from coworld_ab.question import Question
from coworld_ab.stored.record import Reason
from coworld_shared.policy import PolicyRef
from coworld_tune.knobs import Knob, Lists, Value

TUNED_FILE = "tuned.json"

Stop = Literal["done"] | Reason
"""Why it stopped: it is done, it was cancelled, or it is one of a run's `PAUSES`."""


class Fault(msgspec.Struct, frozen=True):
    text: str
    """With what to mend."""
    is_the_versions: bool = True
    """Otherwise it may be the platform's, and the same version may be tried again."""


class Upload(msgspec.Struct):
    """One version of the policy: a round's, or the tuned one. A round that had to be played again has two."""

    name: str
    """Of its games' folder."""
    lists: Lists
    newest_before: dict[str, int]
    """The highest version of each of our policies before it was uploaded. An answer that is no higher is an old one."""
    is_final: bool = False
    version: str | None = None
    text: str = ""
    """Of the policy's file, as it was uploaded."""
    fault: Fault | None = None
    """Why its games cannot be used, once that has been said."""
    is_done: bool = False
    """Its round is over, and its sample is stored."""

    def is_newer(self, label: str) -> bool:
        """Than any version that there was before this upload."""
        ref = PolicyRef.parse(label)
        return (ref.version or 0) > self.newest_before.get(ref.name, 0)


class TuneRecord(msgspec.Struct):
    key: str
    """It makes the id of its journal entry."""
    config: str
    file: str
    """These two are named from the root of the repository."""
    knobs: list[Knob]
    question: Question
    """Of the final A/B, in its `portable` form and with no candidate. Its games are those of every round."""
    coworld: str
    league: str | None = None
    league_id: str | None = None
    uploads: list[Upload] = []
    trials: list[str] = []
    """The versions that pick at random."""
    tuned: dict[str, Value] | None = None
    """Once the rounds are over."""
    stopped: Stop | None = None
    verdict: str | None = None
    budget: float | None = None
    expanders: tuple[str, ...] = ()
    """These two are as last given, for the command that resumes it."""

    @property
    def today(self) -> dict[str, Value]:
        return {knob.name: knob.today for knob in self.knobs}

    @property
    def is_over(self) -> bool:
        return self.stopped in ("done", "cancelled")

    @property
    def final(self) -> Upload | None:
        """The tuned version, unless it had a fault."""
        return next((each for each in self.uploads[-1:] if each.is_final and not each.fault), None)

    def tests_in(self, folder: Path) -> list[Path]:
        """The folders of its A/B runs. There is more than one only after a fault."""
        return [folder / upload.name for upload in self.uploads if upload.is_final]
