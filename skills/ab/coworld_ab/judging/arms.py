"""The two sides of a comparison: whose seats count, and which episodes are settled."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from coworld_shared.episodes.model import AWAITED, Episode, EpisodeSet, Order
from coworld_shared.episodes.repeats import without_repeats
from coworld_shared.errors import InputError
from coworld_shared.games.scoresheet import Seat
from coworld_shared.metric import Metric
from coworld_shared.policy import PolicyRef
from coworld_shared.seats import Seats
from coworld_warehouse.measurements import Measurements

_SHARE_TO_PAIR = 0.8
_TOLERABLE_SHARE_CUT_OFF = 0.05

Deal = tuple[int, tuple[int, ...]]
"""A game's seed, and the subject's slots in it."""


@dataclass(frozen=True)
class Arm:
    policy: str
    episodes: EpisodeSet
    measurements: Measurements
    paired: bool = False
    """Its usable episodes match the other arm's one to one, in order."""

    @cached_property
    def played(self) -> list[tuple[Episode, tuple[Seat, ...]]]:
        """Each usable episode, with the subject's seats."""
        return [(episode, episode.seats_of(self.policy)) for episode in self.episodes.usable]

    def seats(self, metric: Metric) -> Seats:
        """The subject's seats in the games that count for this metric."""
        return self._with_dead_games if metric.counts_dead_games else self._usable

    def settled(self, metric: Metric) -> int:
        """How many of those games come before the first whose result is still unknown."""
        return sum(self.frontier is None or episode.order < self.frontier for episode in self.seats(metric).episodes)

    @cached_property
    def frontier(self) -> Order | None:
        """The first episode, in creation order, whose result is unknown. None when there is none.

        Short games finish first, and they are not a fair sample. Games cancelled while running leave the same bias
        for good, so they too end the run of episodes that can decide.
        """
        unknown = [*self._awaited, *(episode.order for episode in self.cut_off)]
        if not (unknown or self.is_complete):  # more will be requested
            return datetime.max.replace(tzinfo=UTC), 0
        return min(unknown, default=None)

    @property
    def is_complete(self) -> bool:
        """No episode is still to come."""
        return not (self._awaited or self.episodes.growing or self.episodes.accounting.missing)

    @cached_property
    def cut_off(self) -> list[Episode]:
        """The games that were cancelled while they ran, if there are more than a stray one or two."""
        found = self.episodes.episodes
        stopped = [episode for episode in found if episode.excluded == "cancelled" and episode.started]
        stopped = [episode for episode in stopped if not episode.dead]  # the game itself called those off
        return stopped if len(stopped) > _TOLERABLE_SHARE_CUT_OFF * len(found) else []

    @cached_property
    def _awaited(self) -> list[Order]:
        here = (episode.order for episode in self.episodes.episodes if episode.excluded in AWAITED)
        return [*self.episodes.absent, *here]

    @cached_property
    def _usable(self) -> Seats:
        return Seats(self.episodes.usable, self.measurements.measures, only=self.policy)

    @cached_property
    def _with_dead_games(self) -> Seats:
        played = [e for e in self.episodes.episodes if e.was_played and e.seats_of(self.policy)]
        return Seats(played, self.measurements.measures, only=self.policy)


def make_arms(
    base: EpisodeSet,
    cand: EpisodeSet,
    baseline: str,
    candidate: str,
    measurements: Measurements,
    *,
    may_pair: bool = True,
) -> tuple[Arm, Arm]:
    """Arms for two exact labels. A game that would count on both sides is independent evidence for neither."""
    in_both = {e.id for e in base.usable if e.seats_of(baseline)} & {e.id for e in cand.usable if e.seats_of(candidate)}
    base_arm = Arm(baseline, _counting_for(baseline, base, in_both), measurements)
    cand_arm = Arm(candidate, _counting_for(candidate, cand, in_both), measurements)
    if may_pair and _share_their_seeds(base_arm, cand_arm):
        return _paired(base_arm, cand_arm, base_arm), _paired(cand_arm, base_arm, base_arm)
    return base_arm, cand_arm


def head_to_head(episodes: EpisodeSet, baseline: str, candidate: str, measurements: Measurements) -> tuple[Arm, Arm]:
    """Arms over the same games, each of which seats both versions."""
    shared = _counting_for(candidate, _counting_for(baseline, episodes, ()), ())
    return Arm(baseline, shared, measurements, paired=True), Arm(candidate, shared, measurements, paired=True)


def subject_of(typed: str | None, episodes: EpisodeSet, other: EpisodeSet, flag: str) -> str:
    """The named policy, or else the only one that is in every game of this arm and in none of the other's."""
    episodes.require_usable()
    if typed:
        ref = PolicyRef.parse(typed)
        if not any(map(ref.covers, episodes.policies)) and any(map(ref.covers, other.policies)):
            raise InputError(f"{typed} plays in {other.source}, not in {episodes.source}. Are the two folders swapped?")
        return episodes.pick(typed)
    always = set.intersection(*({seat.policy for seat in episode.seats} for episode in episodes.usable))
    distinct = always - other.policies
    if len(distinct) != 1:
        raise InputError(f"It is not plain which policy {episodes.source} is about. Name it with {flag} NAME:vN.")
    return distinct.pop()


def _counting_for(policy: str, episodes: EpisodeSet, in_both: Collection[str]) -> EpisodeSet:
    def judged(episode: Episode) -> Episode:
        if episode.id in in_both:
            return episode.excluding("in_both_arms")
        if episode.excluded or episode.seats_of(policy):
            return episode
        return episode.excluding("subject_absent")

    return without_repeats(replace(episodes, episodes=tuple(map(judged, episodes.episodes))))


def _deal(episode: Episode, policy: str) -> Deal | None:
    seed = episode.seed
    return None if seed is None else (seed, tuple(seat.slot for seat in episode.seats_of(policy)))


def _deals(arm: Arm) -> list[tuple[Deal, Episode]]:
    dealt = ((_deal(episode, arm.policy), episode) for episode in arm.episodes.episodes)
    return [(deal, episode) for deal, episode in dealt if deal]


def _share_their_seeds(base: Arm, cand: Arm) -> bool:
    """Whether most games have a partner with the same seed and seats. A repeated seed never makes pairs."""
    for arm in (base, cand):
        seeds = [seed for (seed, _), _ in _deals(arm)]
        if len(set(seeds)) < len(seeds):
            return False
    shared = dict(_deals(base)).keys() & dict(_deals(cand)).keys()
    smaller = min(len(base.episodes.episodes), len(cand.episodes.episodes))
    return len(shared) >= max(2, _SHARE_TO_PAIR * smaller)


def _paired(arm: Arm, other: Arm, base: Arm) -> Arm:
    """`arm` with only the games whose partner is usable too. Both of a pair take the place of the one in `base`."""
    partners = dict(_deals(other))
    places = dict(_deals(base))

    def judged(episode: Episode) -> Episode:
        if episode.excluded:
            return episode
        deal = _deal(episode, arm.policy)
        if deal is None or deal not in partners:
            return episode.excluding("unfinished" if other.episodes.absent else "partner_lost")
        if partners[deal].excluded:
            return episode.excluding("unfinished" if partners[deal].excluded in AWAITED else "partner_lost")
        return replace(episode, created_at=places[deal].created_at, job_index=places[deal].job_index)

    episodes = sorted(map(judged, arm.episodes.episodes), key=lambda e: (e.order, str(_deal(e, arm.policy))))
    return replace(arm, episodes=replace(arm.episodes, episodes=tuple(episodes)), paired=True)
