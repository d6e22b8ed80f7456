"""The loop of a run: collect, judge, `decide`, and carry that out. It keeps nothing that a kill could lose."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import takewhile

from coworld_ab.runs.decision import ArmProgress, Buy, Progress, Stop, Wait, decide
from coworld_ab.runs.referee import Match, Referee
from coworld_ab.runs.source import Source, Stock
from coworld_ab.stored.record import BASELINE, CANDIDATE, PAUSES, Reason
from coworld_requests.compose import spread, turn_of
from coworld_shared.episodes.model import AWAITED, EpisodeSet
from coworld_shared.progress import Advance, note, silent


@dataclass(frozen=True)
class Ending:
    reason: Reason
    progress: Progress


def _tell_nobody(matches: Iterable[Match]) -> None:
    pass


def play(
    source: Source, referee: Referee, advance: Advance = silent, tell: Callable[[Iterable[Match]], None] = _tell_nobody
) -> Ending:
    """Until the run is over and all that it paid for is in, or until it pauses. It `tell`s each of its judgements."""
    round_ = len(referee.record.lineup.cells)
    planned = None if referee.rule.is_open else referee.rule.goal(round_)
    while True:
        state = _judged(source.collect(planned), referee)
        tell(state.matches.values())
        progress = state.progress()
        usable = sum(arm.counted.usable for arm in progress.arms.values())
        to_come = sum(progress.short.values()) + sum(arm.outstanding for arm in progress.arms.values())
        advance(usable, usable + to_come)
        match decide(progress):
            case Stop(reason) if progress.ended or reason in PAUSES:
                return Ending(reason, progress)
            case Stop(reason):
                _announce(reason, progress)
                referee.record.stopped = reason
                source.close()
            case Buy() as purchase if source.buy(state.by_cell(purchase)):
                pass
            case Wait() | Buy():  # the source may have had no room for a purchase
                if not source.wait():
                    return Ending("deadline", progress)


def _announce(reason: Reason, progress: Progress) -> None:
    if reason in ("verdict", "futility"):
        cancelling = ", and cancelling any episodes that have not started" if progress.busy else ""
        note(f"Stopping on {reason}{cancelling}.")


def _judged(stock: Stock, referee: Referee) -> "_State":
    """After a look, if one is due."""
    arms = referee.arms(stock.episodes)
    state = _State(stock, referee, referee.judge(arms))
    progress = state.progress()
    if not progress.has_reached_a_look:
        return state
    referee.look({arm: pair for arm, pair in arms.items() if arm in progress.playing})
    return _State(stock, referee, referee.judge(arms))


@dataclass(frozen=True)
class _State:
    """A source's stock, and what the referee has made of it."""

    stock: Stock
    referee: Referee
    matches: dict[str, Match]

    def progress(self) -> Progress:
        stock = self.stock
        record = self.referee.record
        question = self.referee.question
        rule = self.referee.rule
        cells = record.lineup.cells
        progress = Progress(
            {arm: self._arm_progress(arm) for arm in record.lineup.bodies},
            size=rule.goal(len(cells)),
            wave=rule.wave(len(cells), max(turn_of(bodies[CANDIDATE]) for bodies in cells)),
            round=len(cells),
            budget=stock.budget,
            paired=question.paired is not None,
            is_open=rule.is_open,
            was_cancelled=stock.was_cancelled,
            unsent=stock.unsent,
            busy=stock.busy,
            blocked=stock.blocked,
            lacks_events=self.matches[CANDIDATE].base.measurements.lacks_events,
            # `request cancel` and wrong seating close a run without a reason.
            ended=(record.stopped or "cancelled") if stock.is_closed else None,
        )
        return progress.as_a_race() if question.more_candidates else progress

    def by_cell(self, purchase: Buy) -> dict[str, list[int]]:
        """Each arm's new games go to the cells that have the fewest."""
        return {arm: spread(episodes, self._standing_by_cell(arm)) for arm, episodes in purchase.episodes.items()}

    def _arm_progress(self, arm: str) -> ArmProgress:
        orders = [order for order in self.stock.orders if order.arm == arm]
        own = {order.id for order in orders if not order.reused}
        reasons = [episode.excluded for episode in self._games(arm).episodes if episode.request_id in own]
        lost_last = takewhile(lambda reason: reason not in (None, *AWAITED), reversed(reasons))
        settled = None
        if arm != BASELINE:
            settled = self.referee.rule.settles(self.matches[arm].comparison, busy=self.stock.busy)
        return ArmProgress(
            requested=sum(order.episodes for order in orders),
            counted=self._games(arm).accounting,
            is_baseline=arm == BASELINE,
            settled=settled,
            reused=sum(order.episodes for order in orders if order.reused),
            own_losses=Counter(reasons),
            lost_in_a_row=len(list(lost_last)),
        )

    def _standing_by_cell(self, arm: str) -> list[int]:
        """The episodes of each cell that are usable, or still may be."""
        episodes = self._games(arm).episodes
        lost = Counter(episode.request_id for episode in episodes if episode.excluded not in (None, *AWAITED))
        standing = [0] * len(self.referee.record.lineup.cells)
        for order in self.stock.orders:
            if order.arm == arm:
                standing[order.cell] += order.episodes - lost[order.id or ""]
        return standing

    def _games(self, arm: str) -> EpisodeSet:
        """With the exclusions of this question."""
        return self.matches[CANDIDATE].base.episodes if arm == BASELINE else self.matches[arm].cand.episodes
