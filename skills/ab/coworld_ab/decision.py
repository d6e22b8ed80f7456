"""What a run does next, as a pure function of how far it has got.

All arms go out in small waves, so that drift in the league hits them alike and a stop wastes little.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from coworld_requests.budget import Budget
from coworld_shared.accounting import Accounting
from coworld_shared.episodes.model import AWAITED

Reason = Literal["verdict", "futility", "size", "dead games", "budget", "credits", "no events", "deadline"]
PAUSES: tuple[Reason, ...] = ("budget", "credits", "no events", "deadline")
"""After these, the same command carries on."""

_MOST_REQUESTED = 4
"""Times the planned size. Real batches have lost three games in four."""
_PAST_RETRYING = ("recordings_exhausted", "config_error", "cancelled")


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
    out_of_credits: bool = False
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
    if progress.out_of_credits:
        return Stop("credits")
    if progress.unsent:
        is_affordable = progress.budget.affords(progress.unsent) == progress.unsent
        return Buy() if is_affordable else Stop("budget")
    has_begun = progress.busy or any(arm.counted.usable for arm in progress.arms.values())
    if progress.lacks_events and has_begun:  # no second wave until the first has shown that it can be measured
        return Stop("no events")
    playing = {name: arm for name, arm in progress.arms.items() if not arm.settled}
    short = {name: max(0, progress.size - arm.counted.usable - arm.outstanding) for name, arm in playing.items()}
    if progress.paired:
        short = dict.fromkeys(short, min(short.values()))
    wanted = {name: min(episodes, progress.wave) for name, episodes in short.items() if episodes}
    if not wanted:
        return Stop("size")
    if any(_keeps_dying(arm, progress) for arm in playing.values()):
        return Stop("dead games")
    if any(arm.outstanding > progress.wave for arm in playing.values()):
        return Wait()
    each = progress.budget.affords(progress.wave * len(wanted)) // len(wanted)
    more = {
        name: _to_a_whole_round(playing[name], min(episodes, each), progress.round) for name, episodes in wanted.items()
    }
    return Buy(more) if all(more.values()) else Stop("budget")


def _to_a_whole_round(arm: ArmProgress, episodes: int, round_: int) -> int:
    """Cut down, so that the arm ends on a whole round. A first wave may fall short of one, to learn the price."""
    have = arm.counted.usable + arm.outstanding
    whole = max(0, episodes - (have + episodes) % round_)
    return whole if whole or arm.requested else episodes


def _keeps_dying(arm: ArmProgress, progress: Progress) -> bool:
    enough_to_tell = min(2 * progress.wave, max(progress.size, 4))
    if not arm.counted.usable and arm.ended >= enough_to_tell:
        return True
    if arm.requested >= _MOST_REQUESTED * progress.size:
        return True
    return any(reason in arm.counted.excluded for reason in _PAST_RETRYING)
