"""Matching recordings to requests. Each is dealt at most once, since a repeated game would fake significance."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

from coworld_bundle.sandbox.catalogue import World
from coworld_bundle.sandbox.league import seated_teams
from coworld_requests.checks import configured_teams
from coworld_shared.episodes.model import Episode
from coworld_shared.policy import PolicyRef
from coworld_shared.words import count, listing


@dataclass(frozen=True)
class Wanted:
    """A request's roster as (slot, label) pairs, where -1 rotates and None is a pool seat; and its overrides."""

    roster: Sequence[tuple[int, str | None]]
    overrides: Mapping[str, Any]
    variant: str | None = None
    """Only in a league that has several."""
    only_seats_of: str | None = None
    """Our policy's name, where no recording has this order of teammates. Rivals then trade names to fit it."""

    def fits(self, recording: Episode) -> bool:
        config, game = recording.config or {}, recording.game
        if len(recording.seats) != len(self.roster) or game.forced_roles(config) != game.forced_roles(self.overrides):
            return False
        if self.variant not in (None, recording.variant):
            return False
        if any(config[key] != value for key, value in self.overrides.items() if key in config and key != "slots"):
            return False
        if self._order_matters(recording):
            return any(self._seats(recording, turn) for turn in range(len(self.roster)))
        pinned = {slot: policy for slot, policy in self.roster if slot >= 0}
        rotating = Counter(policy for slot, policy in self.roster if slot < 0 and policy)
        others = Counter(seat.policy for seat in recording.seats if seat.slot not in pinned)
        return rotating <= others and all(p in (None, recording.seats[slot].policy) for slot, p in pinned.items())

    def fits_episode(self, recording: Episode, job_index: int) -> bool:
        """Of one that `fits`. Where the slots decide the sides, each episode has its own turn of the rotation."""
        return not seated_teams(recording) or self._seats(recording, job_index)

    def _order_matters(self, recording: Episode) -> bool:
        policies = [policy for _, policy in self.roster]
        all_rotate = all(slot < 0 for slot, _ in self.roster)
        holds_several = all_rotate and policies[0] is not None and policies.count(policies[0]) > 1
        has_teams = seated_teams(recording) or (all_rotate and configured_teams(recording.config or {}, len(policies)))
        return bool(holds_several or has_teams)

    def reseated(self, recording: Episode, job_index: int) -> Episode:
        """Our seats keep their own results, so a rehearsal's verdict still comes from the recordings."""
        if self.only_seats_of is None:
            return recording
        holders = {seat.policy: seat.who for seat in recording.seats}
        seated = self._seated(job_index)
        labels = [seated[seat.slot] or seat.policy for seat in recording.seats]
        seats = (
            replace(seat, policy=label, who=replace(holders[label], slot=seat.slot))
            for seat, label in zip(recording.seats, labels, strict=True)
        )
        return replace(recording, seats=tuple(seats))

    def _seats(self, recording: Episode, turn: int) -> bool:
        """Whether the roster, moved on by this many seats, is the recording's."""
        seated = self._seated(turn)
        if self.only_seats_of:
            if Counter(seated.values()) != Counter(seat.policy for seat in recording.seats):
                return False
            ours = PolicyRef(self.only_seats_of)
            seated = {slot: policy for slot, policy in seated.items() if policy and ours.covers(policy)}
        return all(policy in (None, recording.seats[slot].policy) for slot, policy in seated.items())

    def _seated(self, turn: int) -> dict[int, str | None]:
        seated = {slot: policy for slot, policy in self.roster if slot >= 0}
        free = [slot for slot in range(len(self.roster)) if slot not in seated]
        rotating = [policy for slot, policy in self.roster if slot < 0]
        return seated | {free[(n + turn) % len(free)]: policy for n, policy in enumerate(rotating)}


class Deck:
    def __init__(self, *, clone: bool = False) -> None:
        self.dealt: set[str] = set()
        self._clone = clone

    def deal(self, fitting: Sequence[Episode], wanted: Wanted, number: int) -> list[tuple[Episode | None, bool]]:
        """For each episode, a recording and whether it is a repeat. None where they have run out."""
        hand: list[tuple[Episode | None, bool]] = []
        repeats = 0
        for job_index in range(number):
            suited = (recording for recording in fitting if wanted.fits_episode(recording, job_index))
            unused = (recording for recording in fitting if recording.id not in self.dealt)
            fresh = next((recording for recording in unused if wanted.fits_episode(recording, job_index)), None)
            if fresh:
                self.dealt.add(fresh.id)
                hand.append((fresh, False))
            else:
                hand.append((next(islice(cycle(suited), repeats, None), None) if self._clone else None, True))
                repeats += 1
        return hand

    def take_back(self, recording: Episode | None, is_repeat: bool) -> tuple[Episode | None, bool]:
        """An episode that will never finish only borrows its recording's seats."""
        if recording and not is_repeat:
            self.dealt.remove(recording.id)
        return recording, True


def inventory(world: World) -> list[str]:
    """What a request would have to ask for, most recorded first."""

    def roles(episode: Episode) -> str:
        forced = episode.game.forced_roles(episode.config or {})
        return listing(f"seat {slot} forced {role}" for slot, role in forced.items()) if forced else "natural roles"

    lineups = Counter((", ".join(seat.policy for seat in e.seats), roles(e)) for e in world.recordings)
    usual = [(lineup, times) for lineup, times in lineups.most_common(6) if times > 2]
    lines = [f"{count(times, 'game')} of {seats} ({how})" for (seats, how), times in usual]
    rest = [e for e in world.recordings if (", ".join(s.policy for s in e.seats), roles(e)) not in dict(usual)]
    if rest:
        played = Counter(policy for episode in rest for policy in {seat.policy: 0 for seat in episode.seats})
        policies = listing(policy for policy, _ in played.most_common())
        lines.append(f"{count(len(rest), 'game')} with mixed line-ups of {policies}, for requests with pool seats")
    return lines
