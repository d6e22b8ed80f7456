"""What a run does next, as a pure function of how far it has got.

All arms go out in small waves, so that drift in the league hits them alike and a stop wastes little.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from coworld_requests.budget import LOWEST_PRICE, Budget
from coworld_shared.accounting import Accounting
from coworld_shared.episodes.model import AWAITED

Reason = Literal[
    "verdict", "futility", "size", "dead games", "cancelled", "budget", "credits", "no events", "deadline", "refused"
]
PAUSES: tuple[Reason, ...] = ("budget", "credits", "no events", "deadline", "refused")
"""After these, the same command carries on."""

_MOST_REQUESTED = 4
"""Times the planned size. Real batches have lost three games in four."""
_PAST_RETRYING = ("recordings_exhausted", "config_error")


@dataclass(frozen=True)
class ArmProgress:
    requested: int
    """Episodes in the ledger, sent or not."""
    counted: Accounting
    is_baseline: bool = False
    settled: Literal["verdict", "futility"] | None = None
    """For a candidate: why more of its games would change nothing."""

    @property
    def ended(self) -> int:
        return self.counted.found - sum(self.counted.excluded.get(reason, 0) for reason in AWAITED)

    @property
    def outstanding(self) -> int:
        return self.requested - self.ended

    @property
    def standing(self) -> int:
        """The games that are usable, or still may be."""
        return self.counted.usable + self.outstanding


@dataclass(frozen=True)
class Progress:
    arms: Mapping[str, ArmProgress]
    size: int
    """The usable episodes that each arm is to have."""
    wave: int
    budget: Budget
    round: int = 1
    """The number of cells. An arm is bought in whole rounds of them."""
    paired: bool = False
    unsent: int = 0
    """Episodes that are saved in the ledger, and certainly not bought."""
    busy: bool = False
    """Games are being played, or their files are on the way."""
    blocked: Literal["credits", "refused"] | None = None
    """Why the platform takes no more requests."""
    lacks_events: bool = False
    """A metric that the run needs cannot be measured from its games so far."""
    ended: Reason | None = None
    """Why the run has already stopped buying for good."""


@dataclass(frozen=True)
class Buy:
    """Send what is unsent, and this many more episodes of each arm."""

    episodes: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Wait:
    pass


@dataclass(frozen=True)
class Stop:
    reason: Reason


def decide(progress: Progress) -> Buy | Wait | Stop:
    if progress.ended:
        return Wait() if progress.busy else Stop(progress.ended)
    settled = [arm.settled for arm in progress.arms.values() if not arm.is_baseline]
    if all(settled) and not progress.lacks_events:  # at once, so that what has not started can be cancelled
        return Stop("verdict" if "verdict" in settled else "futility")
    step = _next_purchase(progress)
    return Wait() if isinstance(step, Stop) and progress.busy else step


def _next_purchase(progress: Progress) -> Buy | Wait | Stop:
    if progress.blocked:
        return Stop(progress.blocked)
    if any("cancelled" in arm.counted.excluded for arm in progress.arms.values()):
        return Stop("cancelled")
    if progress.unsent:
        is_affordable = progress.budget.affords(progress.unsent) == progress.unsent
        return Buy() if is_affordable else Stop("budget")
    has_begun = progress.busy or any(arm.counted.usable for arm in progress.arms.values())
    if progress.lacks_events and has_begun:  # no second wave until the first has shown that it can be measured
        return Stop("no events")
    playing = {name: arm for name, arm in progress.arms.items() if not arm.settled}
    short = {name: max(0, progress.size - arm.standing) for name, arm in playing.items()}
    if progress.paired:
        short = dict.fromkeys(short, min(short.values()))
    wanted = {name: min(episodes, progress.wave) for name, episodes in short.items() if episodes}
    if not wanted:
        return Stop("size")
    if any(_keeps_dying(arm, progress) for arm in playing.values()):
        return Stop("dead games")
    # Under a budget, a wave's charges are known before the next is bought. So only one wave's price can be wrong.
    may_be_out = progress.wave if progress.budget.limit is None else 0
    if any(arm.outstanding > may_be_out for arm in playing.values()):
        return Wait()
    more = _within_the_budget(wanted, progress)
    return Buy(more) if more else Stop("budget")


def _within_the_budget(wanted: Mapping[str, int], progress: Progress) -> dict[str, int]:
    """Cut down alike, the arms that would be furthest ahead first, and then to whole rounds."""
    arms = progress.arms
    budget = progress.budget
    more = dict(wanted)
    while budget.affords(sum(more.values())) < sum(more.values()):
        reach = {name: 0 if progress.paired else arms[name].standing + more[name] for name in more if more[name]}
        for name in reach:
            more[name] -= reach[name] == max(reach.values())
    whole = {name: _to_a_whole_round(arms[name], episodes, progress) for name, episodes in more.items()}
    is_first = not any(arm.requested for arm in arms.values())
    if is_first and not any(whole.values()) and (budget.limit or 0) >= len(more) * LOWEST_PRICE:
        # The price is only a guess so far. The ledger sends one episode to learn it, and checks the rest.
        return {name: max(1, episodes) for name, episodes in more.items()}
    return {name: episodes for name, episodes in whole.items() if episodes}


def _to_a_whole_round(arm: ArmProgress, episodes: int, progress: Progress) -> int:
    return max(0, episodes - (arm.standing + episodes) % progress.round)


def _keeps_dying(arm: ArmProgress, progress: Progress) -> bool:
    enough_to_tell = min(2 * progress.wave, max(progress.size, 4))
    if not arm.counted.usable and arm.ended >= enough_to_tell:
        return True
    if arm.requested >= _MOST_REQUESTED * progress.size:
        return True
    return any(reason in arm.counted.excluded for reason in _PAST_RETRYING)
