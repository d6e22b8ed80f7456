"""Why games died, and whose fault it was."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from coworld_shared.accounting import explain
from coworld_shared.episodes.model import Episode
from coworld_shared.words import count, listing

_ENOUGH_TO_TELL = 10


@dataclass(frozen=True)
class Cause:
    reason: str
    episodes: int
    blamed: dict[str, int]
    """Policies, with the number of these games in which one of their seats was at fault."""

    def __str__(self) -> str:
        who = listing((f"{policy} ({number})" for policy, number in self.blamed.items()), 6)
        blame = f"at fault: {who}" if self.blamed else "no policy is to blame"
        return f"{count(self.episodes, 'game')} died because {explain(self.reason)}; {blame}."


def causes(episodes: Sequence[Episode]) -> list[Cause]:
    dead = [episode for episode in episodes if episode.dead]
    found = []
    for reason, number in Counter(str(episode.excluded) for episode in dead).most_common():
        blamed: Counter[str] = Counter()
        for episode in dead:
            if episode.excluded == reason:
                blamed.update(sorted({seat.policy for seat in episode.seats if seat.at_fault}))
        found.append(Cause(reason, number, dict(blamed.most_common())))
    return found


def whose_fault(episodes: Sequence[Episode], policy: str) -> str | None:
    """Failures that cluster on one policy are its own; spread over the field, they point at the infrastructure."""
    dead = [episode for episode in episodes if episode.dead]
    if not dead:
        return None
    finished = [episode for episode in episodes if episode.was_played]
    held = Counter(seat.policy for episode in finished for seat in episode.seats)
    blamed = Counter(seat.policy for episode in dead for seat in episode.seats if seat.at_fault)
    ours = sum(any(seat.at_fault for seat in episode.seats_of(policy)) for episode in dead)
    own = f"{policy} was at fault in {ours or 'none'} of them."
    # If blame fell on seats at random, each policy's share of it would follow its share of the seats.
    chance = {name: bdtrc(n - 1, blamed.total(), held[name] / held.total()) for name, n in blamed.items()}
    rates = {name: blamed[name] / held[name] for name in held}
    culprits = [name for name, p in chance.items() if p * len(held) < 0.05 and _stands_out(name, rates)]
    if culprits or len(held) == len(blamed) == 1:
        return f"The failures cluster on {listing(culprits or blamed)}, which points at that policy. {own}"
    if not blamed:
        return "No policy is to blame, which points at the infrastructure."
    if len(dead) < _ENOUGH_TO_TELL or len(blamed) == 1:
        return f"That is too few to tell a policy's fault from the infrastructure's. {own}"
    return f"The failures hit the whole field, which points at the infrastructure. {own}"


def _stands_out(policy: str, rates: dict[str, float]) -> bool:
    """It fails over twice as often as the others usually do."""
    others = [rate for name, rate in rates.items() if name != policy]
    return bool(others) and rates[policy] > 2 * float(np.median(others))
