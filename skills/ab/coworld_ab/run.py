"""An A/B from first request to verdict: look, `decide`, and carry that out.

Everything that a run knows is on disk, so a kill at any point loses nothing.
"""

import functools
import math
import operator
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from coworld_ab.arms import Arm, make_arms
from coworld_ab.compare import compare, require_measured
from coworld_ab.comparison import Comparison
from coworld_ab.decision import PAUSES, ArmProgress, Buy, Progress, Reason, Stop, Wait, decide
from coworld_ab.games import Games, playing, set_aside
from coworld_ab.lineup import BASELINE, CANDIDATE, make_lineup
from coworld_ab.question import Question
from coworld_ab.resuming import RunRecord, resume, spelled_one_way, with_the_target_of
from coworld_requests.budget import Spending
from coworld_requests.compose import turn_of
from coworld_requests.interruption import interruptible, still_costing
from coworld_requests.ledger import MAX_EPISODES, Ledger, LedgerRecord
from coworld_requests.watch import Watch
from coworld_shared.episodes.model import AWAITED
from coworld_shared.episodes.reader import scan
from coworld_shared.errors import CoworldError, PlatformError
from coworld_shared.files import digest, locked
from coworld_shared.platform.client import Client
from coworld_shared.progress import Advance, note, silent
from coworld_shared.terminal import shown
from coworld_shared.text import read_text
from coworld_shared.words import count, listing
from coworld_warehouse.measurements import RUN_WAREHOUSE, EventSource, measure
from coworld_warehouse.metrics import sql_file
from coworld_warehouse.settings import Settings

_USUAL_WAVE = 12
"""Episodes per arm, before rounding up."""


@dataclass(frozen=True)
class Limits:
    """What may change between one invocation of a run and the next."""

    budget: float | None = None
    wave: int | None = None
    futility: bool = True
    also_measured: tuple[str, ...] = ()
    """Metrics beside the target, without which the games would be wasted."""
    settings: Settings = Settings()  # noqa: RUF009


@dataclass(frozen=True)
class Match:
    """One candidate against the baseline, on the games so far."""

    base: Arm
    cand: Arm
    comparison: Comparison


@dataclass(frozen=True)
class Run:
    folder: Path
    match: Match
    request_ids: list[str]
    spending: Spending
    stopped: Reason
    detail: str = ""
    """What the platform refused, or what is still running."""

    @property
    def exit_code(self) -> int:
        return {"deadline": 1, "no events": 1, "refused": 1, "credits": PlatformError.exit_code}.get(self.stopped, 0)


def run_ab(
    client: Client, question: Question, folder: Path, limits: Limits, watch: Watch, advance: Advance = silent
) -> Run:
    """Start the run in `folder`, or carry it on."""
    # Made before the folder is touched, so that a mistyped name leaves nothing behind.
    lineup = None if resume(client, question, folder) else make_lineup(client, question, limits.also_measured)
    with locked(folder):
        ledger = resume(client, question, folder)
        if ledger:
            note(f"The run in {shown(folder)} {'had finished' if ledger.about.finished else 'resumes'}.")
        else:
            refused = Ledger.load(folder, RunRecord)
            if refused:
                set_aside(client, refused)
            lineup = lineup or make_lineup(client, question, limits.also_measured)
            question = replace(question, target=lineup.target)
            about = RunRecord(spelled_one_way(question), lineup)
            ledger = Ledger(folder, LedgerRecord(client.server, about))
            ledger.save()
        runner = _Runner(client, ledger, with_the_target_of(ledger, question), limits, watch)
        with interruptible(lambda: still_costing(ledger, watch, folder)):
            run = runner.finish(advance)
    if run.stopped not in PAUSES:
        require_measured(run.match.comparison, CoworldError)  # the input was good, and credits were spent
    return run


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
            match = self._judge()[CANDIDATE]
            if match.comparison.complete:
                return Run(ledger.folder, match, ledger.request_ids(), ledger.spending, ledger.about.stopped)
        with playing(self.client, ledger, self.watch, self.limits.budget) as games:
            matches, stopped = self._loop(games, advance)
        match = matches[CANDIDATE]
        lost = [lack.category for each in games.downloads.values() for lack in each.totals().gaps if lack.category]
        if lost:
            files = f"{count(len(lost), 'file')} ({listing(sorted(set(lost)))})"
            match = _cautioned(match, f"{files} could not be downloaded; the same command tries again.")
        elif stopped not in PAUSES:
            ledger.about.stopped = stopped
            ledger.about.finished = True
            ledger.save()
        detail = still_costing(ledger, self.watch, ledger.folder) if stopped == "deadline" else games.refusal
        return Run(ledger.folder, match, ledger.request_ids(), ledger.spending, stopped, detail)

    def _loop(self, games: Games, advance: Advance) -> tuple[dict[str, Match], Reason]:
        while True:
            games.collect(self.ledger.about.lineup.size(self.question.num))
            matches = self._judge()
            progress = self._progress(matches, games)
            advance(sum(arm.counted.usable for arm in progress.arms.values()), progress.size * len(progress.arms))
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

    def _judge(self) -> dict[str, Match]:
        """By the candidate's arm."""
        folder = self.ledger.folder
        lineup = self.ledger.about.lineup
        episodes = {arm: scan([folder / arm]) for arm in lineup.policies}
        source = EventSource(folder / RUN_WAREHOUSE, "always", settings=self.limits.settings)
        wanted = [self.question.target, *self.limits.also_measured]
        everything = functools.reduce(operator.add, episodes.values())
        found = measure(everything, wanted, source, logged=True, growing=lineup.game)
        matches = {}
        for arm, policy in lineup.policies.items():
            if arm != BASELINE:
                base, cand = make_arms(episodes[BASELINE], episodes[arm], lineup.baseline, policy, found)
                comparison = compare(base, cand, self.question)
                edits = self._edits_to_the_target() if comparison.main else []  # until then it may need mending
                matches[arm] = _cautioned(Match(base, cand, comparison), *found.warnings, *edits)
        return matches

    def _edits_to_the_target(self) -> list[str]:
        file = sql_file(self.question.target, self.ledger.about.lineup.game)
        if file is None:
            return []
        now = digest(read_text(file))
        if self.ledger.about.target_sql is None:
            self.ledger.about.target_sql = now
            self.ledger.save()
        if self.ledger.about.target_sql == now:
            return []
        return [f"{file.name} was edited after results were seen, so confirm this on fresh games."]

    def _progress(self, matches: dict[str, Match], games: Games) -> Progress:
        ledger = self.ledger
        base = matches[CANDIDATE].base
        arms = {}
        for arm in ledger.about.lineup.bodies:
            requested = sum(part.episodes for part in ledger.parts if part.group == arm and part.state != "dropped")
            if arm == BASELINE:
                arms[arm] = ArmProgress(requested, base.episodes.accounting, is_baseline=True)
            else:
                settled = self._settled(matches[arm].comparison)
                arms[arm] = ArmProgress(requested, matches[arm].cand.episodes.accounting, settled=settled)
        return Progress(
            arms,
            size=ledger.about.lineup.size(self.question.num),
            wave=self._wave(),
            round=len(ledger.about.lineup.cells),
            budget=ledger.budget(self.limits.budget),
            paired=self.question.paired is not None,
            unsent=ledger.unsent(),
            busy=games.busy,
            blocked=games.blocked,
            lacks_events=base.measurements.lacks_events,
            # `request cancel` and wrong seating close a ledger without a reason.
            ended=(ledger.about.stopped or "cancelled") if ledger.closed else None,
        )

    def _wave(self) -> int:
        """Whole rounds of the cells and, where there is room, whole turns of each."""
        cells = self.ledger.about.lineup.cells
        step = len(cells) * max(turn_of(bodies[BASELINE]) for bodies in cells)
        if self.limits.wave or step > MAX_EPISODES:
            step = len(cells)
        return math.ceil((self.limits.wave or _USUAL_WAVE) / step) * step

    def _standing_by_cell(self, arm: str, match: Match) -> list[int]:
        """The episodes of each cell that are usable, or still may be."""
        episodes = (match.base if arm == BASELINE else match.cand).episodes.episodes
        lost = Counter(episode.request_id for episode in episodes if episode.excluded not in (None, *AWAITED))
        standing = [0] * len(self.ledger.about.lineup.cells)
        for part in self.ledger.parts:
            if part.group == arm:
                standing[part.cell] += part.episodes - lost[part.request_id or ""]
        return standing

    def _settled(self, result: Comparison) -> Literal["verdict", "futility"] | None:
        if result.verdict != "inconclusive" or result.withheld:
            return "verdict"
        return "futility" if result.futile_at and self.limits.futility and not result.margin else None

    def _buy(self, purchase: Buy, matches: dict[str, Match], games: Games) -> bool:
        """False when the queue had no room for any of it."""
        ledger = self.ledger
        lineup = ledger.about.lineup
        if self.question.paired is None:
            have = {arm: self._standing_by_cell(arm, matches.get(arm, matches[CANDIDATE])) for arm in purchase.episodes}
            ledger.add(lineup.wave(purchase.episodes, have, ledger.parts))
        else:
            bought = len(ledger.parts) // len(lineup.bodies)
            pairs = range(bought, bought + min(purchase.episodes.values(), default=0))
            ledger.add(lineup.paired_wave(self.question.paired, pairs))
        before = ledger.created
        games.send()
        return ledger.created > before or bool(games.blocked)

    def _end(self, reason: Reason, progress: Progress) -> None:
        """Buy nothing more. The loop goes on until what was paid for is in."""
        if reason in ("verdict", "futility"):
            cancelling = ", and cancelling any episodes that have not started" if progress.busy else ""
            note(f"Stopping on {reason}{cancelling}.")
        self.ledger.about.stopped = reason
        self.ledger.close(self.client, running=self.watch.running)


def _cautioned(match: Match, *cautions: str) -> Match:
    return replace(match, comparison=replace(match.comparison, cautions=[*match.comparison.cautions, *cautions]))
