"""Telling the dashboard how a run stands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from coworld_ab.comparison import Comparison
from coworld_ab.reporting import wording
from coworld_ab.reporting.report import best_first
from coworld_ab.runs.outcome import Run, stopping_of
from coworld_ab.runs.referee import Match
from coworld_ab.stored.record import BASELINE, CANDIDATE, RunRecord
from coworld_shared.words import count, listing
from coworld_survey.dashboard.bulletin import Bulletin, Figure, invite, post

_FIGURES_MOVE = "These figures move as games come in. Only the run's own rule decides, and its report checks more."


@dataclass(frozen=True)
class Poster:
    """Use it while the run's folder is locked."""

    folder: Path
    record: RunRecord
    is_local: bool = False

    def begin(self, *, invites: bool = True) -> None:
        post(self.folder, self._blank())
        if invites:
            invite(self.folder)

    def so_far(self, matches: Iterable[Match]) -> None:
        field = best_first(match.comparison for match in matches)
        details = [_FIGURES_MOVE] if field[0].main else []
        post(self.folder, replace(self._judged(field), headline=_headline_so_far(field), details=details))

    def end(self, run: Run) -> None:
        field = best_first(match.comparison for match in run.matches.values())
        stopping = stopping_of(run)
        is_a_race = len(field) > 1
        bulletin = replace(
            self._judged(field),
            headline=wording.race_headline(field) if is_a_race else wording.headline(field[0]),
            state="paused" if stopping.is_a_pause else "over",
            why=stopping.why,
            details=wording.on_the_losers(field) if is_a_race else wording.explanation(field[0]),
        )
        post(self.folder, bulletin)

    def _blank(self) -> Bulletin:
        lineup = self.record.lineup
        candidates = list(lineup.candidates.values())
        kind = "Race" if candidates[1:] else "A/B"
        target = Path(self.record.asked.target).name
        versions = lineup.policies
        if BASELINE not in versions:
            versions = {CANDIDATE: f"{lineup.candidate} and {lineup.baseline}"}
        question = f"{kind} of {listing(candidates)} against {lineup.baseline}, on {target}"
        return Bulletin(
            question, versions=versions, highlight=lineup.candidate, is_local=self.is_local, budget=self.record.budget
        )

    def _judged(self, field: Sequence[Comparison]) -> Bulletin:
        best = field[0]
        return replace(
            self._blank(),
            figures=_figures(field),
            cautions=wording.cautions_beside_its_state(best),
            highlight=best.candidate,
        )


def _headline_so_far(field: Sequence[Comparison]) -> str:
    best = field[0]
    if field[1:]:
        left = [each.candidate for each in field if each.state not in ("playing", "won", None)]
        if best.has_won:
            return f"So far: {wording.race_headline(field)}"
        return f"The race has no winner yet.{f' {listing(left)} left it.' * bool(left)}"
    is_undecided = best.verdict == "inconclusive" and not best.withheld and best.state != "dropped"
    return "Nothing is decided yet." if is_undecided else f"So far: {wording.headline(best)}"


def _figures(field: Sequence[Comparison]) -> list[Figure]:
    first = field[0].main
    if first is None:
        return []
    metric = field[0].metrics[field[0].target]
    figures = [Figure(f"Baseline {field[0].baseline}", metric.show(first.base), count(first.n_base, "game"))]
    for result in field:
        main = result.main
        if main:
            fate = f"; {wording.fate(result)}" if field[1:] else ""
            remark = f"{count(main.n_cand, 'game')}{fate}"
            figures.append(Figure(f"Candidate {result.candidate}", metric.show(main.cand), remark))
    if not field[1:]:
        label = "Difference, in points" if metric.kind == "rate" else "Difference"
        figures.append(Figure(label, metric.show_change(first.diff, unit=False), wording.interval(first, metric)))
    return figures
