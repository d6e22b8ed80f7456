"""The two sides of a comparison: whose seats count, and which episodes are settled."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from coworld_shared.episodes.model import AWAITED, Episode, EpisodeSet, Order
from coworld_shared.errors import InputError
from coworld_shared.estimator import Appearance
from coworld_shared.policy import PolicyRef, pick_policy

_MOSTLY = 0.8
_TOLERABLE_SHARE_CUT_OFF = 0.05


@dataclass(frozen=True)
class Arm:
    policy: str
    episodes: EpisodeSet
    paired: bool = False
    """Its usable episodes match the other arm's one to one, in order."""

    def played(self, *, with_dead: bool = False) -> list[Appearance]:
        return self._appearances if with_dead else [entry for entry in self._appearances if not entry[0].dead]

    def settled(self, played: list[Appearance]) -> int:
        """How many of `played` come before the first episode whose result is still unknown."""
        return sum(self.frontier is None or episode.order < self.frontier for episode, _ in played)

    @cached_property
    def frontier(self) -> Order | None:
        """The first episode, in creation order, whose result is unknown. None when the arm is complete.

        Short games finish first, and they are not a fair sample. Games cancelled while running leave the same bias
        for good, so more than a stray one or two also end the run of episodes that can decide.
        """
        found = self.episodes.episodes
        unknown = [*self.episodes.absent, *(episode.order for episode in found if episode.excluded in AWAITED)]
        cut_off = [episode.order for episode in found if episode.excluded == "cancelled" and episode.started]
        if len(cut_off) > _TOLERABLE_SHARE_CUT_OFF * len(found):
            unknown += cut_off
        if not unknown and (self.episodes.growing or self.episodes.accounting.missing):  # more will be requested
            return datetime.max.replace(tzinfo=UTC), 0
        return min(unknown, default=None)

    @cached_property
    def _appearances(self) -> list[Appearance]:
        counted = (episode for episode in self.episodes.episodes if episode.was_played)
        return [(episode, seats) for episode in counted if (seats := episode.seats_of(self.policy))]


def make_arms(base: EpisodeSet, cand: EpisodeSet, baseline: str, candidate: str) -> tuple[Arm, Arm]:
    """Arms for two exact labels. A game that would count on both sides is independent evidence for neither."""
    both = {e.id for e in base.usable if e.seats_of(baseline)} & {e.id for e in cand.usable if e.seats_of(candidate)}
    return _pair(_arm(base, baseline, both), _arm(cand, candidate, both))


def _arm(episodes: EpisodeSet, policy: str, both: Collection[str]) -> Arm:
    def judged(episode: Episode) -> Episode:
        if episode.id in both:
            return episode.excluding("in_both_arms")
        return episode if episode.excluded or episode.seats_of(policy) else episode.excluding("subject_absent")

    return Arm(policy, replace(episodes, episodes=tuple(map(judged, episodes.episodes))))


def subject_of(typed: str | None, episodes: EpisodeSet, other: EpisodeSet, flag: str) -> str:
    """The named policy, or else the only one that is in every game of this arm and in none of the other's."""
    episodes.require_usable()
    if typed:
        ref = PolicyRef.parse(typed)
        if not any(map(ref.covers, episodes.policies)) and any(map(ref.covers, other.policies)):
            raise InputError(f"{typed} plays in {other.source}, not in {episodes.source}. Are the two folders swapped?")
        return pick_policy(typed, episodes.policies, episodes.source)
    always = set.intersection(*({seat.policy for seat in episode.seats} for episode in episodes.usable))
    if len(distinct := always - other.policies) != 1:
        raise InputError(f"It is not plain which policy {episodes.source} is about. Name it with {flag} NAME:vN.")
    return distinct.pop()


def _pair(base: Arm, cand: Arm) -> tuple[Arm, Arm]:
    """Arms that play the same distinct seeds in the same seats are analysed as pairs. A repeated seed never is."""
    keys = [{e.id: key for e in arm.episodes.episodes if (key := _seating(e, arm.policy))} for arm in (base, cand)]
    shared = set(keys[0].values()) & set(keys[1].values())
    distinct = all(len({seed for seed, _ in own.values()}) == len(own) for own in keys)
    if not distinct or len(shared) < max(2, _MOSTLY * min(len(arm.episodes.episodes) for arm in (base, cand))):
        return base, cand
    by_key = [
        {own[e.id]: e for e in arm.episodes.episodes if e.id in own}
        for arm, own in zip((base, cand), keys, strict=True)
    ]
    whole = {key for key in shared if not (by_key[0][key].excluded or by_key[1][key].excluded)}

    def paired(arm: Arm, own: dict[str, Any], other: Arm, partners: dict[Any, Episode]) -> Arm:
        episodes = []
        for episode in arm.episodes.episodes:
            key = own.get(episode.id)
            if key in whole:  # both take the baseline's place in the order
                episode = replace(episode, created_at=by_key[0][key].created_at, job_index=by_key[0][key].job_index)
            elif not episode.excluded:
                coming = partners[key].excluded in AWAITED if key in partners else bool(other.episodes.absent)
                episode = episode.excluding("unfinished" if coming else "partner_lost")
            episodes.append(episode)
        episodes.sort(key=lambda episode: (episode.order, str(own.get(episode.id))))
        return Arm(arm.policy, replace(arm.episodes, episodes=tuple(episodes)), paired=True)

    return paired(base, keys[0], cand, by_key[1]), paired(cand, keys[1], base, by_key[0])


def _seating(episode: Episode, policy: str) -> Any:
    seed = (episode.config or {}).get("seed")
    return (seed, tuple(seat.slot for seat in episode.seats_of(policy))) if type(seed) is int else None
