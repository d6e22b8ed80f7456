"""The games that a design names: a query's data, or the earlier games that a run is sized by."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from coworld_ab.analysis import metrics_for
from coworld_experiment.design import Design
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.errors import InputError
from coworld_shared.estimator import ALL, Mask
from coworld_shared.metric import Metric
from coworld_shared.policy import pick_policy
from coworld_survey.leads import Gap, gap, leaders
from coworld_survey.seats import Seats
from coworld_warehouse.metrics import described


@dataclass(frozen=True)
class Evidence:
    design: Design
    episodes: EpisodeSet
    seats: Seats
    metrics: dict[str, Metric]
    metric: Metric
    cautions: list[str]

    @classmethod
    def load(cls, design: Design, expanders: Sequence[str]) -> Self | None:
        if not design.sources:
            return None
        episodes = read_episodes(*design.sources)
        episodes.require_usable()
        measured = metrics_for(episodes, design.sources, design.all_metrics, expanders)
        return cls(design, episodes, Seats(episodes.usable), *measured)

    def label(self, typed: str) -> str:
        return pick_policy(typed, self.episodes.policies, self.episodes.source)

    def named(self, typed: str) -> Metric:
        return self.metrics[described(self.design.resolve_metric(typed), [self.seats.episodes[0].game]).name]

    @property
    def group(self) -> str:
        if (role := self.design.role) and role != ALL and role not in self.seats.roles:
            raise InputError(f"Nobody plays {role} in {self.episodes.source}.")
        return role or ALL

    def sides(self) -> tuple[Mask, Mask]:
        """A query's two sets of seats: the policy's, and those that it is measured against."""
        seats, policy = self.seats, self.label(self.design.instrument.get("policy", ""))
        ours, against = seats.of(policy), self.design.instrument.get("against", "field").strip()
        if against.lower() == "its wins":
            return ours & ~seats.succeeded, ours & seats.succeeded
        if against.lower() == "leaders":
            return ours, seats.of(*leaders(seats, policy, self.group))
        return ours, ~ours if against.lower() == "field" else seats.of(self.label(against)) & ~ours

    def gap(self, metric: Metric) -> Gap | None:
        return gap(self.seats, metric, self.group, *self.sides())
