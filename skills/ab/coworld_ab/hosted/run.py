"""An A/B from first request to verdict: look, `decide`, and carry that out.

Everything that a run knows is on disk, so a kill at any point loses nothing.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Literal

from coworld_ab.comparison import Comparison
from coworld_ab.hosted.lineup import BASELINE, CANDIDATE, make_lineup
from coworld_ab.hosted.resuming import RunRecord, as_resumed, resume, spelled_one_way
from coworld_ab.hosted.saved import Start, start_from_saved
from coworld_ab.hosted.source import Games, playing, set_aside
from coworld_ab.judging.arms import Arm
from coworld_ab.judging.compare import require_measured
from coworld_ab.question import Question
from coworld_ab.reporting.report import save_run
from coworld_ab.reporting.wording import on_reuse
from coworld_ab.rules import open_rule
from coworld_ab.runs.decision import PAUSES, ArmProgress, Buy, Progress, Reason, Stop, Wait, decide
from coworld_ab.runs.matches import Arms, Match, Run, checkpoint, judge_arms, read_arms
from coworld_ab.stored.journaling import record_run
from coworld_ab.stored.known_runs import remember_run
from coworld_requests.compose import turn_of
from coworld_requests.interruption import interruptible, still_costing
from coworld_requests.ledger import MAX_EPISODES, Ledger, LedgerRecord
from coworld_requests.watch import Watch
from coworld_shared.episodes.model import AWAITED
from coworld_shared.errors import CoworldError
from coworld_shared.files import locked
from coworld_shared.platform.client import Client
from coworld_shared.progress import Advance, note, silent
from coworld_shared.terminal import shown
from coworld_shared.words import count, listing
from coworld_warehouse.building.settings import Settings

_USUAL_WAVE = 12
"""Episodes per arm, before rounding up."""
_LOOKS_WITH_NO_VALUE = 5
"""After as many, a target is not merely rare."""


@dataclass(frozen=True)
class Limits:
    """What may change between one invocation of a run and the next."""

    budget: float | None = None
    wave: int | None = None
    futility: bool = True
    also_measured: tuple[str, ...] = ()
    """Metrics beside the target, without which the games would be wasted."""
    settings: Settings = Settings()  # noqa: RUF009
    beyond: float = 0
    """A gain too small to matter. A run goes on until it has shown more, or has ruled out this plus the lift."""
    took_the_best: bool = False
    """No baseline was named."""
    on_change: Callable[[Path], object] = record_run
    """Called with the run's folder whenever it has bought something, and when it stops."""


def plan_start(client: Client, question: Question, limits: Limits) -> Start:
    return start_from_saved(client, question, make_lineup(client, question, limits.also_measured))


def run_ab(
    client: Client, question: Question, folder: Path, limits: Limits, watch: Watch, advance: Advance = silent
) -> Run:
    """Start the run in `folder`, or carry it on."""
    # Made before the folder is touched, so that a mistyped name leaves nothing behind.
    start = None if resume(client, question, folder) else plan_start(client, question, limits)
    with locked(folder):
        ledger = resume(client, question, folder)
        if ledger:
            note(f"The run in {shown(folder)} {'had finished' if ledger.about.finished else 'resumes'}.")
        else:
            ledger = _begin(client, question, folder, start or plan_start(client, question, limits))
        remember_run(folder)
        question = as_resumed(ledger, question)
        about = ledger.about
        about.question = replace(about.question, guards=spelled_one_way(question).guards)
        about.took_the_best = about.took_the_best or limits.took_the_best
        about.budget = limits.budget
        about.wave = limits.wave
        about.futility = limits.futility
        about.expanders = tuple(str(expander.path) for expander in limits.settings.expanders)
        ledger.save()
        try:
            with interruptible(lambda: still_costing(ledger, watch, folder)):
                run = _Runner(client, ledger, question, limits, watch).finish(advance)
            save_run(run)
        finally:
            limits.on_change(folder)
    if run.stopped not in PAUSES:
        require_measured(run.match.comparison, CoworldError)  # the input was good, and credits were spent
    return run


def _begin(client: Client, question: Question, folder: Path, start: Start) -> Ledger[RunRecord]:
    refused = Ledger.load(folder, RunRecord)
    if refused:
        set_aside(client, refused)
    about = RunRecord(spelled_one_way(replace(question, target=start.lineup.target)), start.lineup, reused=start.reused)
    ledger = Ledger(folder, LedgerRecord(client.server, about, parts=start.parts))
    ledger.save()
    start.link_games(folder)
    for line in filter(None, [start.declined, *on_reuse(start.reused, start.lineup.baseline)]):
        note(line)
    return ledger


@dataclass
class _Runner:
    client: Client
    ledger: Ledger[RunRecord]
    question: Question
    limits: Limits
    watch: Watch

    def finish(self, advance: Advance) -> Run:
        ledger = self.ledger
        if ledger.about.finished and ledger.about.stopped:
            matches = judge_arms(ledger, self.question, self._read())
            if all(match.comparison.complete for match in matches.values()):
                return self._result(matches, ledger.about.stopped)
        with playing(self.client, ledger, self.watch, self.limits.budget) as games:
            matches, stopped = self._loop(games, advance)
        lost = [lack.category for each in games.downloads.values() for lack in each.totals().gaps if lack.category]
        if lost:
            files = f"{count(len(lost), 'file')} ({listing(sorted(set(lost)))})"
            caution = f"{files} could not be downloaded; the same command tries again."
            matches = {arm: match.cautioned(caution) for arm, match in matches.items()}
        elif stopped not in PAUSES:
            ledger.about.stopped = stopped
            ledger.about.finished = True
            ledger.save()
        detail = games.refusal
        if stopped == "deadline":
            detail = still_costing(ledger, self.watch, ledger.folder)
        elif stopped == "budget" and self.question.until_decided:
            detail = f"The next look needs a budget of about {self._progress(matches, games).budget_needed:,}."
        return self._result(matches, stopped, detail)

    def _result(self, matches: dict[str, Match], stopped: Reason, detail: str = "") -> Run:
        bought = [part.request_id for part in self.ledger.own_parts if part.request_id]
        return Run(self.ledger.folder, matches, bought, self.ledger.spending, stopped, detail)

    def _loop(self, games: Games, advance: Advance) -> tuple[dict[str, Match], Reason]:
        while True:
            games.collect(None if self.question.until_decided else self._size())
            arms = self._read()
            matches = judge_arms(self.ledger, self.question, arms)
            progress = self._progress(matches, games)
            if progress.has_reached_a_look:
                self._look({arm: pair for arm, pair in arms.items() if not progress.arms[arm].settled})
                matches = judge_arms(self.ledger, self.question, arms)
                progress = self._progress(matches, games)
            usable = sum(arm.counted.usable for arm in progress.arms.values())
            advance(usable, usable + sum(progress.short.values()) + sum(a.outstanding for a in progress.arms.values()))
            match decide(progress):
                case Stop(reason) if progress.ended or reason in PAUSES:
                    return matches, reason
                case Stop(reason):
                    self._end(reason, progress)
                case Buy() as purchase if self._buy(purchase, matches, games):
                    pass
                case Wait() | Buy():  # the queue may have had no room for a purchase
                    if not games.wait():
                        return matches, "deadline"

    def _read(self) -> Arms:
        return read_arms(self.ledger, self.question, self.limits.also_measured, self.limits.settings)

    def _look(self, arms: Arms) -> None:
        self.ledger.about.checkpoints.append(checkpoint(self.question, arms))
        self.ledger.save()

    def _progress(self, matches: dict[str, Match], games: Games) -> Progress:
        ledger = self.ledger
        progress = Progress(
            {arm: self._arm_progress(arm, matches) for arm in ledger.about.lineup.bodies},
            size=self._size(),
            wave=self._wave(),
            round=len(ledger.about.lineup.cells),
            budget=ledger.budget(self.limits.budget),
            paired=self.question.paired is not None,
            is_open=self.question.until_decided,
            was_cancelled=games.were_cancelled,
            unsent=ledger.unsent(),
            busy=games.busy,
            blocked=games.blocked,
            lacks_events=matches[CANDIDATE].base.measurements.lacks_events,
            # `request cancel` and wrong seating close a ledger without a reason.
            ended=(ledger.about.stopped or "cancelled") if ledger.closed else None,
        )
        return progress.as_a_race() if self.question.more_candidates else progress

    def _arm_progress(self, arm: str, matches: dict[str, Match]) -> ArmProgress:
        parts = [part for part in self.ledger.parts if part.group == arm and part.state != "dropped"]
        own = {part.request_id for part in parts if not part.reused}
        reasons = [e.excluded for e in _arm_of(arm, matches).episodes.episodes if e.request_id in own]
        lost_last = takewhile(lambda reason: reason not in (None, *AWAITED), reversed(reasons))
        return ArmProgress(
            requested=sum(part.episodes for part in parts),
            counted=_arm_of(arm, matches).episodes.accounting,
            is_baseline=arm == BASELINE,
            settled=None if arm == BASELINE else self._settled(matches[arm].comparison),
            reused=sum(part.episodes for part in parts if part.reused),
            own_losses=Counter(reasons),
            lost_in_a_row=len(list(lost_last)),
        )

    def _size(self) -> int:
        if self.question.until_decided:
            return open_rule.next_look(self.ledger.about.checkpoints, self._wave())
        return self.ledger.about.lineup.size(self.question.num)

    def _wave(self) -> int:
        """Whole rounds of the cells and, in a planned run where there is room, whole turns of each."""
        cells = self.ledger.about.lineup.cells
        wave = self.limits.wave or (open_rule.WAVE if self.question.until_decided else None)
        step = len(cells) * max(turn_of(bodies[CANDIDATE]) for bodies in cells)
        if wave or step > MAX_EPISODES:
            step = len(cells)
        return math.ceil((wave or _USUAL_WAVE) / step) * step

    def _standing_by_cell(self, arm: str, matches: dict[str, Match]) -> list[int]:
        """The episodes of each cell that are usable, or still may be."""
        episodes = _arm_of(arm, matches).episodes.episodes
        lost = Counter(episode.request_id for episode in episodes if episode.excluded not in (None, *AWAITED))
        standing = [0] * len(self.ledger.about.lineup.cells)
        for part in self.ledger.parts:
            if part.group == arm:
                standing[part.cell] += part.episodes - lost[part.request_id or ""]
        return standing

    def _settled(self, result: Comparison) -> Literal["verdict", "futility"] | None:
        checkpoints = self.ledger.about.checkpoints
        has_been_looked_at = bool(checkpoints) and result.episodes[CANDIDATE].usable <= checkpoints[-1].size
        if result.withheld and (result.state != "playing" or has_been_looked_at):
            return "verdict"
        if result.verdict == "improved" and self.limits.beyond:
            return "verdict" if self._is_clear_of_the_threshold(result) and not self.watch.running else None
        if result.verdict != "inconclusive":
            return "verdict"
        if result.state:
            is_never_measured = result.main is None and len(checkpoints) >= _LOOKS_WITH_NO_VALUE
            return "futility" if result.state != "playing" or is_never_measured else None
        return "futility" if result.futile_at and self.limits.futility and not result.margin else None

    def _is_clear_of_the_threshold(self, result: Comparison) -> bool:
        main = result.main
        if main is None or main.low is None or main.high is None:
            return False
        least, most = sorted(result.metrics[result.target].sign * end for end in (main.low, main.high))
        return least > self.limits.beyond or most < self.limits.beyond + (result.lift or 0)

    def _buy(self, purchase: Buy, matches: dict[str, Match], games: Games) -> bool:
        """False when the queue had no room for any of it."""
        ledger = self.ledger
        lineup = ledger.about.lineup
        if self.question.paired is None:
            have = {arm: self._standing_by_cell(arm, matches) for arm in purchase.episodes}
            ledger.add(lineup.wave(purchase.episodes, have, ledger.parts))
        else:
            bought = len(ledger.parts) // len(lineup.bodies)
            pairs = range(bought, bought + min(purchase.episodes.values(), default=0))
            ledger.add(lineup.paired_wave(self.question.paired, pairs))
        before = ledger.created
        games.send()
        self.limits.on_change(ledger.folder)
        return ledger.created > before or bool(games.blocked)

    def _end(self, reason: Reason, progress: Progress) -> None:
        """Buy nothing more. The loop goes on until what was paid for is in."""
        if reason in ("verdict", "futility"):
            cancelling = ", and cancelling any episodes that have not started" if progress.busy else ""
            note(f"Stopping on {reason}{cancelling}.")
        self.ledger.about.stopped = reason
        self.ledger.close(self.client, running=self.watch.running)


def _arm_of(arm: str, matches: dict[str, Match]) -> Arm:
    return matches[CANDIDATE].base if arm == BASELINE else matches[arm].cand
