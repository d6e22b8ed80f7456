"""How a tuning stands when its command ends."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from coworld_ab.comparison import Comparison
from coworld_ab.runs.outcome import Run
from coworld_requests.budget import Spending
from coworld_shared.concerns import Concern
from coworld_shared.errors import PlatformError
from coworld_tune import checks
from coworld_tune.config import Config
from coworld_tune.findings import Finding, findings, jackpots
from coworld_tune.record import TUNED_FILE, Stop
from coworld_tune.rounds import Course


@dataclass(frozen=True)
class Paid:
    """What only a hosted tuning has."""

    trials: list[str]
    spending: Spending
    """Of the rounds and the A/B together."""
    test: Run | None


@dataclass(frozen=True)
class Screened:
    """What only a local tuning has."""

    player: str
    setup: list[str]
    """In words."""
    play_with: str
    upload_with: str
    confirm_with: str
    lacks_a_baseline: bool
    """No best version is known, so `confirm_with` has a blank for the one to beat."""


@dataclass(frozen=True)
class Outcome:
    folder: Path
    config: Config
    course: Course
    stopped: Stop = "done"
    detail: str = ""
    is_tuned: bool = True
    """The rounds are over, and the tuned file is written."""
    paid: Paid | None = None
    screened: Screened | None = None
    seed: int | None = None
    own_concerns: list[Concern] = field(default_factory=list)

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self.course)

    @property
    def test(self) -> Run | None:
        return self.paid.test if self.paid else None

    @property
    def comparison(self) -> Comparison | None:
        return self.test.match.comparison if self.test else None

    @property
    def target(self) -> str:
        return self.course.rounds[0].sample.target.name if self.course.rounds else ""

    @property
    def tuned_file(self) -> Path:
        return self.folder / TUNED_FILE

    @property
    def page(self) -> Path:
        return self.folder / "report.html"

    @cached_property
    def concerns(self) -> list[Concern]:
        """Those of the rounds. The A/B has its own."""
        of_the_test = self.comparison.concerns if self.comparison else []
        of_the_rounds = [concern for concern in checks.concerns(self.course) if concern not in of_the_test]
        return [*self.own_concerns, *of_the_rounds, *jackpots(self.findings, self.target)]

    @property
    def exit_code(self) -> int:
        return {"deadline": 1, "refused": 1, "no events": 1, "credits": PlatformError.exit_code}.get(self.stopped, 0)
