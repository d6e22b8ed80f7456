"""Matching recordings to requests. Each is dealt at most once, since a repeated game would fake significance."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

from coworld_bundle.sandbox.catalogue import World
from coworld_shared.episodes.model import Episode
from coworld_shared.words import count, listing


@dataclass(frozen=True)
class Wanted:
    """A request's roster as (slot, label) pairs, where -1 rotates and None is a pool seat; and its overrides."""

    roster: Sequence[tuple[int, str | None]]
    overrides: Mapping[str, Any]

    def fits(self, recording: Episode) -> bool:
        config, game = recording.config or {}, recording.game
        if len(recording.seats) != len(self.roster) or game.forced_roles(config) != game.forced_roles(self.overrides):
            return False
        if any(config[key] != value for key, value in self.overrides.items() if key in config and key != "slots"):
            return False
        pinned = {slot: policy for slot, policy in self.roster if slot >= 0}
        rotating = Counter(policy for slot, policy in self.roster if slot < 0 and policy)
        others = Counter(seat.policy for seat in recording.seats if seat.slot not in pinned)
        return rotating <= others and all(p in (None, recording.seats[slot].policy) for slot, p in pinned.items())


class Deck:
    def __init__(self, *, clone: bool = False) -> None:
        self.dealt: set[str] = set()
        self._clone = clone

    def deal(self, fitting: Sequence[Episode], number: int) -> list[tuple[Episode, bool]]:
        """Up to `number` recordings, each with whether it is a repeat."""
        fresh = [recording for recording in fitting if recording.id not in self.dealt][:number]
        self.dealt |= {recording.id for recording in fresh}
        repeats = islice(cycle(fitting), number - len(fresh) if self._clone else 0)
        return [(recording, False) for recording in fresh] + [(recording, True) for recording in repeats]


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
