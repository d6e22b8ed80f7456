"""The games that a design names: a query's data, or the earlier games that a run is sized by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from coworld_experiment.design import Design
from coworld_experiment.records import load_record
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.episodes.repeats import without_repeats
from coworld_shared.episodes.scoring import read_alike
from coworld_shared.errors import InputError
from coworld_shared.estimator import ALL, Mask
from coworld_shared.metric import Metric
from coworld_shared.seats import Seats
from coworld_shared.words import count
from coworld_survey.leads import Gap, gap, leaders
from coworld_survey.seen import games_that_showed
from coworld_warehouse.measurements import EventSource, Measurements, measure


@dataclass(frozen=True)
class Evidence:
    design: Design
    episodes: EpisodeSet
    measurements: Measurements
    seats: Seats
    seen: frozenset[str]
    """For a query: those of its usable games in which a survey found this same lead."""

    @classmethod
    def load(cls, design: Design, source: EventSource, only: Sequence[str] = ()) -> Self:
        """With `only`, just the games of these ids."""
        episodes = read_episodes(*design.sources)
        if only:
            episodes = _the_same_games(episodes, frozenset(only))
        episodes = without_repeats(episodes)
        episodes.require_usable()
        found = measure(episodes, design.all_metrics, source, scans=False)
        seen = _seen(design, episodes, found.wanted[design.metric])
        if design.instrument.unseen and seen:
            judged = (each.excluding("seen") if each.id in seen else each for each in episodes.episodes)
            episodes = replace(episodes, episodes=tuple(judged))
            episodes.require_usable()
            seen = frozenset()
        return cls(design, episodes, found, Seats(episodes.usable, found.measures), seen)

    @property
    def metric(self) -> Metric:
        return self.measurements.wanted[self.design.metric]

    def label(self, typed: str) -> str:
        return self.episodes.pick(typed)

    @property
    def group(self) -> str:
        role = self.design.role or ALL
        if role != ALL and role not in self.seats.roles:
            raise InputError(f"Nobody plays {role} in {self.episodes.source}.")
        return role

    def sides(self) -> tuple[Mask, Mask]:
        """A query's two sets of seats: the policy's, and those that it is measured against."""
        seats = self.seats
        policy = self.label(self.design.instrument.policy)
        ours = seats.of(policy)
        against = self.design.instrument.against.strip()
        match against.lower():
            case "its wins":
                return ours & seats.fell_short, ours & seats.succeeded
            case "leaders":
                ahead = leaders(seats, policy, self.group)
                if not ahead:
                    raise InputError(
                        f"No policy is ahead of {policy} in these games, so there are no leaders to compare it with. "
                        'Set `against` to "field", or to the name of a rival.'
                    )
                return ours, seats.of(*ahead)
            case "field":
                return ours, ~ours
        return ours, seats.of(self.label(against)) & ~ours

    def gap(self, metric: Metric) -> Gap | None:
        return gap(self.seats, metric, self.group, *self.sides())


def _the_same_games(episodes: EpisodeSet, ids: frozenset[str]) -> EpisodeSet:
    kept = tuple(episode for episode in episodes.episodes if episode.id in ids)
    missing = ids - {episode.id for episode in kept}
    if missing:
        raise InputError(
            f"{episodes.source} lacks {count(len(missing), 'game')} that this design was judged on, so it is not "
            "judged again. Put them back, or have a new design approved."
        )
    (same,) = read_alike(replace(episodes, episodes=kept))
    return same


def _seen(design: Design, episodes: EpisodeSet, metric: Metric) -> frozenset[str]:
    """A survey that came after the approval cannot have suggested the design."""
    if design.kind != "query":
        return frozenset()
    record = load_record(design.digest)
    locked_at = record.locked_at if record else None
    seen = games_that_showed(episodes.pick(design.instrument.policy), metric.name, locked_at)
    return frozenset(episode.id for episode in episodes.usable if episode.id in seen)
