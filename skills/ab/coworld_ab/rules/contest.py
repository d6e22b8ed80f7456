"""What a rule is given of one candidate against the baseline, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from coworld_ab.comparison import Needed, State
from coworld_ab.guards import Guard
from coworld_ab.rules.planned import Analysis, Schedule, analyse, fewest_episodes
from coworld_shared.estimator import Indexes, Tally
from coworld_shared.metric import Metric


@dataclass(frozen=True)
class Measured:
    """One metric in both arms. `roles` names the tallies' columns, and `settled` is as in `Schedule`."""

    metric: Metric
    roles: Sequence[str]
    base: Tally
    cand: Tally
    settled: tuple[int, int] | None = None
    cells: tuple[Indexes, Indexes] | None = None
    """Each game's, in each arm. Overall, both arms then weight the cells alike."""

    @property
    def overall(self) -> tuple[Tally, Tally]:
        if self.cells:
            return self.base.by_cell(self.cells[0]), self.cand.by_cell(self.cells[1])
        return self.base, self.cand

    def on(self, schedule: Schedule) -> Schedule:
        """The looks of a whole comparison, as they fall for this metric."""
        paired = schedule.paired and not self.metric.counts_dead_games  # a dead game has no partner
        return replace(schedule, settled=self.settled, minimum=fewest_episodes(self.metric), paired=paired)

    def analyse(self, schedule: Schedule) -> Analysis | None:
        return analyse(*self.overall, self.on(schedule)) if self.roles else None


@dataclass(frozen=True)
class Contest:
    target: Measured
    schedule: Schedule
    """As the arms' own folders give it."""
    games: tuple[int, int]
    """The usable games of the baseline, and of the candidate."""
    deaths: Measured | None = None
    """The policy's own failures that cost a game its result."""
    complete: bool = True
    is_planned: bool = True
    """A run fixed the size before any game was seen."""


@dataclass(frozen=True)
class Course:
    """How one candidate has fared under a rule."""

    analysis: Analysis | None
    state: State | None = None
    """Only the open rule gives one."""
    planned: float | None = None
    lift: float | None = None
    futile_at: int | None = None
    needed: Needed | None = None
    is_distrusted: bool = False
    """Its own dead games could explain its gain."""
    holds_for_one_look: bool = False
    failed_guards: list[Guard] = field(default_factory=list)
    """Those for which it left a race, as they stood then."""


def is_beyond_chance(failures: Analysis) -> bool:
    return failures.diff >= 2 * failures.se


def handicap(target: Measured, extra_failures: float) -> float:
    """The most of a gain that this excess in the candidate's share of dead games could explain."""
    if (
        extra_failures <= 0
        or target.metric.counts_dead_games
        or not (target.cand.seats.any() and target.base.seats.any())
    ):
        return 0
    value = target.cand.numerator.sum() / target.cand.denominator.sum()
    return float(extra_failures * abs(value - _worst_value(target)))


def _worst_value(target: Measured) -> float:
    """The bad end of a rate; of any other metric, the worst that either arm has shown."""
    sign = target.metric.sign
    if target.metric.kind == "rate":
        return float(sign < 0)
    seen = (arm.numerator[arm.seats > 0] / arm.denominator[arm.seats > 0] for arm in (target.base, target.cand))
    return sign * min(float((sign * values).min()) for values in seen)
