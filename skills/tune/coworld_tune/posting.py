"""Telling the dashboard how a tuning stands."""

from dataclasses import dataclass, replace
from pathlib import Path

from coworld_ab.stored.record import PAUSES
from coworld_shared.concerns import texts
from coworld_shared.words import count
from coworld_survey.dashboard.bulletin import Bulletin, invite, post
from coworld_tune import wording
from coworld_tune.config import Config
from coworld_tune.journaling import changes
from coworld_tune.outcome import Outcome
from coworld_tune.record import TuneRecord
from coworld_tune.rounds import Course

_NO_VERDICT = "The rounds only search for better values. They give no verdict."


@dataclass(frozen=True)
class Poster:
    """Use it while the tuning's folder is locked. A hosted tuning has a `record`, and a local one a `player`."""

    folder: Path
    config: Config
    record: TuneRecord | None = None
    player: str | None = None

    def begin(self) -> None:
        post(self.folder, self._of(Course(self.config.knobs), "The tuning is getting ready."))
        if not (self.record and self.record.is_over):
            invite(self.folder)

    def playing_a_round(self, course: Course) -> None:
        post(self.folder, self._of(course, f"Round {len(course.rounds) + 1} is being played."))

    def testing(self, course: Course) -> None:
        post(self.folder, self._of(course, "The rounds are over, and an A/B is testing the tuned values."))

    def end(self, outcome: Outcome) -> None:
        is_a_pause = outcome.stopped in PAUSES
        bulletin = replace(
            self._of(outcome.course, wording.headline(outcome)),
            state="paused" if is_a_pause else "over",
            why=wording.why_it_paused(outcome) if is_a_pause else "",
            cautions=texts(outcome.concerns),
        )
        post(self.folder, bulletin)

    def _of(self, course: Course, headline: str) -> Bulletin:
        question = f"Tuning {count(len(course.knobs), 'knob')} of {self.config.file.name}"
        details = []
        if course.rounds:
            question += f", on {course.rounds[0].sample.target.name}"
            so_far = f"{count(len(course.rounds), 'round')} finished, with {count(course.games, 'game')}."
            details = [f"{so_far} {changes(course.knobs, course.now.best)}", _NO_VERDICT]
        bulletin = Bulletin(question, headline, details=details)
        record = self.record
        if record is None:
            return replace(bulletin, highlight=self.player, is_local=True)
        versions = {upload.name: upload.version for upload in record.uploads if upload.version}
        return replace(
            bulletin,
            versions=versions,
            highlight=next(reversed(versions.values()), None),
            budget=record.budget,
            test=record.final.name if record.final else None,
        )
