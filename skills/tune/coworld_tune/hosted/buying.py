"""One hosted round: buying its games in waves, and checking each wave before the next is paid for."""

from dataclasses import dataclass, field, replace
from statistics import variance

from coworld_ab.hosted.source import Games, Platform, playing
from coworld_ab.runs.source import Stock
from coworld_requests.budget import LOWEST_QUOTE
from coworld_requests.compose import spread
from coworld_requests.credits import read_account
from coworld_requests.ledger import Ledger
from coworld_requests.watch import Watch
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.errors import CoworldError
from coworld_shared.games.game import Game
from coworld_shared.platform.client import Client
from coworld_shared.progress import Advance, note
from coworld_shared.terminal import shown
from coworld_tune import checks
from coworld_tune.hosted.planning import seating
from coworld_tune.hosted.uploading import mark_as_a_trial
from coworld_tune.journaling import record_tuning
from coworld_tune.picks import Picks, picks_in
from coworld_tune.record import Stop, TuneRecord, Upload
from coworld_tune.rounds import Course
from coworld_tune.sample import Sample, take
from coworld_tune.sizing import FEWEST_ROUNDS, FIRST_GAMES, HOSTED, Purse, episodes_of_the_test
from coworld_warehouse.measurements import EventSource

_WAVE = 48


@dataclass(frozen=True)
class Pause:
    reason: Stop
    detail: str = ""


@dataclass(frozen=True)
class Buyer:
    """All that stays the same from round to round."""

    client: Client
    ledger: Ledger[TuneRecord]
    watch: Watch
    budget: float
    """For the rounds and the A/B together."""
    events: EventSource
    advance: Advance
    _picks: dict[str, Picks] = field(default_factory=dict)

    def purse(self, samples: list[Sample]) -> Purse:
        """`samples` are those of the rounds that count, the one under way too. There is at least one."""
        budget = self.ledger.budget(None)
        values = [row.value for sample in samples for row in sample.rows if row.value is not None]
        spread_ = variance(values) if values[1:] else None
        test = episodes_of_the_test(samples[0].target, self.ledger.about.question.lift or 1, spread_)
        bought = sum(sample.accounting.found for sample in samples)
        return Purse(self.budget, budget.price or LOWEST_QUOTE, test, budget.committed, bought)

    def next_round(self, course: Course) -> Pause | bool:
        """Whether there is one. It is asked before the round's upload."""
        if not course.rounds:
            return True
        purse = self.purse([each.sample for each in course.rounds])
        size = 0 if course.now.is_settled else HOSTED.size(purse.games, len(course.rounds), course.games)
        if not size:
            return False
        return _short_of_the_fewest(purse, course, 0) or True

    def play(self, upload: Upload, course: Course) -> Sample | Pause:
        about = self.ledger.about
        composed = seating(self.client, about.question)
        arena = composed.arena
        title = f"Tuning, {upload.name}: {upload.version}"
        private = about.question.private
        cells = [
            {upload.name: cell.body(str(upload.version), 1, title, private=private)} for cell in composed.seating.cells
        ]
        games = Games(
            cells,
            {upload.name: upload.version},
            arena.coworld.name,
            arena.published,
            shuffles=composed.seating.shuffles,
        )
        with playing(self.client, self.ledger, games, self.watch, self.budget, record_tuning) as source:
            return self._waves(source, upload, course, arena.game)

    def _waves(self, source: Platform, upload: Upload, course: Course, game: Game) -> Sample | Pause:
        while True:
            stock = source.collect(None)
            episodes = stock.episodes[upload.name]
            if stock.busy:
                if not source.wait():
                    return Pause("deadline")
                continue
            if stock.is_closed or stock.was_cancelled:
                return Pause("cancelled")
            if stock.blocked:
                return Pause(stock.blocked, source.refusal)
            sample = self._checked(source, episodes, upload, game)
            more = self._next_wave(source, sample, course)
            if isinstance(more, Pause):
                return more
            if not more:
                return sample
            self.ledger.discard_saved(0)  # an unsent wave may be too large for today's balance
            stock = replace(stock, orders=[order for order in stock.orders if order.id])
            by_cell = spread(more, _by_cell(stock, upload.name, len(source.games.cells)))
            if not source.buy({upload.name: by_cell}):
                if self.ledger.budget(self.budget).affords(self.ledger.unsent()) < self.ledger.unsent():
                    return Pause("budget")
                if not source.wait():
                    return Pause("deadline")

    def _checked(self, source: Platform, episodes: EpisodeSet, upload: Upload, game: Game) -> Sample:
        version = str(upload.version)
        for episode in episodes.episodes:
            if episode.id not in self._picks:
                self._picks[episode.id] = picks_in(episode, version, upload.lists)
        picks = {episode.id: self._picks[episode.id] for episode in episodes.episodes}
        seats = {id_: own.seats for id_, own in picks.items()}
        terms = self.ledger.about.question.from_the_root()
        sample = take(episodes, version, upload.lists, seats, terms, self.events, game)
        if len({str(row.picks) for row in sample.logged}) > 1:
            mark_as_a_trial(self.ledger, version)
        if len(episodes.episodes) < FIRST_GAMES:
            return sample
        fault = checks.fault(sample, [own.stray for own in picks.values() if own.stray])
        if fault and source.lost_files():
            raise CoworldError(f"{fault.text} But {source.lost_files()[0].text}")
        if fault:
            upload.fault = fault
            self.ledger.save()
            raise CoworldError(
                f"The tuning stopped in {upload.name}, with {version}. {fault.text}\nOnce that is mended, the same "
                "command uploads the round again, and does not use these games. They are in "
                f"{shown(episodes.paths[0])}."
            )
        for doubt in sample.doubts if len(episodes.episodes) == FIRST_GAMES else ():
            note(doubt.text)
        teams = checks.on_teams([sample])
        if teams and len(episodes.episodes) == FIRST_GAMES:
            note(teams)
        return sample

    def _next_wave(self, source: Platform, sample: Sample, course: Course) -> int | Pause:
        """Its games. 0 when the round is whole."""
        played = sample.accounting.found
        more = FIRST_GAMES - played
        if more <= 0:
            purse = self.purse([*(each.sample for each in course.rounds), sample])
            pause = _short_of_the_fewest(purse, course, played)
            if pause:
                return pause
            size = HOSTED.size(purse.games, len(course.rounds), course.games)
            self.advance(purse.bought, max(purse.games, purse.bought))
            more = max(0, min(_WAVE, size - played))
        account = read_account(self.client) if more else None
        budget = self.ledger.budget(None)
        if account and account.enforced and budget.priced_by == "job" and budget.price:
            return min(more, int(account.balance / budget.price)) or Pause("credits")
        return more


def _short_of_the_fewest(purse: Purse, course: Course, played: int) -> Pause | None:
    """The A/B's share is never spent on rounds. So a tuning that cannot have three of them pauses at once."""
    to_come = max(0, FEWEST_ROUNDS - len(course.rounds) - 1) * HOSTED.smallest_round
    to_come += max(0, HOSTED.smallest_round - played)
    if len(course.rounds) >= FEWEST_ROUNDS or not to_come or purse.games - purse.bought >= to_come:
        return None
    needed = purse.needed_for(to_come)
    return Pause("budget", f"At {purse.price:.2g} credits an episode, three rounds and the A/B need --budget {needed}.")


def _by_cell(stock: Stock, arm: str, cells: int) -> list[int]:
    return [
        sum(each.episodes for each in stock.orders if (each.arm, each.cell) == (arm, cell)) for cell in range(cells)
    ]
