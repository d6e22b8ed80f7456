"""What a run does next, as a pure function of how far it has got.

All arms go out in small waves, so that drift in the league hits them alike and a stop wastes little.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from coworld_ab.rules.looks import baseline_games
from coworld_ab.rules.rule import Settled
from coworld_ab.stored.record import Reason
from coworld_requests.budget import LOWEST_QUOTE, Budget
from coworld_shared.accounting import Accounting
from coworld_shared.episodes.model import AWAITED
from coworld_shared.episodes.repeats import REPEATED

_MOST_REQUESTED = 4
"""Times the planned size. Real batches have lost three games in four."""
_MOST_LOST_IN_A_ROW = 28
"""Even at three in four, that is one stretch in 3,000."""
_A_FEW = 2
"""Games of each arm."""
_PAST_RETRYING = {"recordings_exhausted": 1, "config_error": 3}
"""With so many of these, more games would end the same way."""


@dataclass(frozen=True)
class ArmProgress:
    requested: int
    """Episodes in the ledger, sent or not."""
    counted: Accounting
    is_baseline: bool = False
    settled: Settled | None = None
    """For a candidate: why more of its games would change nothing."""
    size: int | None = None
    """The usable episodes that it is to have, if not the run's."""
    reused: int = 0
    """Of those `requested`, by an earlier run."""
    own_losses: Mapping[str | None, int] = field(default_factory=dict)
    """Why the episodes that this run bought were excluded."""
    lost_in_a_row: int = 0
    """How many of its newest episodes in a row were excluded."""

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
    """The usable episodes that each arm is to have: in all, or under the open rule by the next look."""
    wave: int
    budget: Budget
    round: int = 1
    """The number of cells. An arm is bought in whole rounds of them."""
    paired: bool = False
    is_open: bool = False
    was_cancelled: bool = False
    """Someone else has cancelled some of its episodes."""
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

    @property
    def playing(self) -> dict[str, ArmProgress]:
        return {name: arm for name, arm in self.arms.items() if not arm.settled}

    @property
    def short(self) -> dict[str, int]:
        """How many more episodes each arm that is still playing needs."""
        short = {name: max(0, (arm.size or self.size) - arm.standing) for name, arm in self.playing.items()}
        return dict.fromkeys(short, min(short.values())) if self.paired else short

    @property
    def budget_needed(self) -> int:
        return math.ceil(self.budget.committed + sum(self.short.values()) * self.budget.price)

    @property
    def has_reached_a_look(self) -> bool:
        """Under the open rule: a wave is wholly in, and its dead games have been replaced."""
        is_idle = not (self.busy or self.unsent or self.lacks_events or any(self.short.values()))
        has_a_candidate = any(not arm.is_baseline for arm in self.playing.values())
        return self.is_open and is_idle and has_a_candidate and not any(a.outstanding for a in self.playing.values())

    def as_a_race(self) -> "Progress":
        """A candidate whose games keep dying leaves it, and the baseline's size follows the number that remain."""
        racing = {name: arm for name, arm in self.playing.items() if not arm.is_baseline}
        dying = [name for name, arm in racing.items() if self.short[name] and _keeps_dying(arm, self)]
        if len(dying) == len(racing):
            return self
        size = baseline_games(self.size, len(racing) - len(dying), self.round)
        arms = {name: replace(arm, size=size) if arm.is_baseline else arm for name, arm in self.arms.items()}
        return replace(self, arms=arms | {name: replace(arms[name], settled="futility") for name in dying})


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
    if progress.was_cancelled:
        return Stop("cancelled")
    if progress.unsent:
        is_affordable = progress.budget.affords(progress.unsent) == progress.unsent
        return Buy() if is_affordable else Stop("budget")
    has_begun = progress.busy or any(arm.counted.usable for arm in progress.arms.values())
    if progress.lacks_events and has_begun:  # no second wave until the first has shown that it can be measured
        return Stop("no events")
    playing = progress.playing
    short = progress.short
    wanted = {name: min(episodes, _wave_of(playing[name], progress)) for name, episodes in short.items() if episodes}
    if not wanted:
        is_still_reading = any(arm.outstanding for arm in playing.values())  # a file may have been deleted just now
        return Wait() if is_still_reading and not progress.busy else Stop("size")
    if any(_keeps_dying(playing[name], progress) for name in wanted):
        return Stop("dead games")
    # Under a budget, a wave's charges are known before the next is bought. So only one wave's price can be wrong.
    may_be_out = progress.wave if progress.budget.limit is None and not progress.is_open else 0
    if any(arm.outstanding > may_be_out for arm in playing.values()):
        return Wait()
    has_a_price = any(arm.requested > arm.reused for arm in progress.arms.values())
    if progress.is_open and has_a_price and progress.budget.affords(sum(short.values())) < sum(short.values()):
        return Stop("budget")  # games short of a look would decide nothing
    more = _within_the_budget(wanted, progress)
    if not has_a_price and progress.budget.price and progress.budget.may_fall_short_of(sum(wanted.values())):
        more = {name: min(episodes, _A_FEW) for name, episodes in more.items()}  # no quote has their model calls
    return Buy(more) if more else Stop("budget")


def _wave_of(arm: ArmProgress, progress: Progress) -> int:
    """An arm that is to have more games than the others gets them at the same pace."""
    if not arm.size or arm.size <= progress.size:
        return progress.wave
    return math.ceil(arm.size / progress.size) * progress.wave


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
    may_begin = budget.must_learn_the_price(len(more)) and (budget.limit or 0) >= len(more) * LOWEST_QUOTE
    if may_begin and not any(whole.values()):
        # The price is only a guess so far. The ledger sends one episode to learn it, and checks the rest.
        return {name: max(1, episodes) for name, episodes in more.items()}
    return {name: episodes for name, episodes in whole.items() if episodes}


def _to_a_whole_round(arm: ArmProgress, episodes: int, progress: Progress) -> int:
    return max(0, episodes - (arm.standing + episodes) % progress.round)


def _keeps_dying(arm: ArmProgress, progress: Progress) -> bool:
    """More of its games are unlikely to be usable."""
    size = arm.size or progress.size
    enough_to_tell = min(max(2 * progress.wave, 10), max(size, 4))
    if not arm.counted.usable and arm.ended >= enough_to_tell:
        return True
    if arm.counted.excluded.get(REPEATED, 0) >= max(arm.counted.usable, progress.wave / 2, 4):
        return True
    if arm.requested - arm.reused >= _MOST_REQUESTED * size or arm.lost_in_a_row >= _MOST_LOST_IN_A_ROW:
        return True
    return any(arm.own_losses.get(reason, 0) >= most for reason, most in _PAST_RETRYING.items())
