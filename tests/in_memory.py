"""A source of games with no server and no files, for scenarios about the run loop and its rules."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

from coworld_ab.comparison import to_json
from coworld_ab.question import Question
from coworld_ab.reporting import wording
from coworld_ab.reporting.report import best_first
from coworld_ab.rules.rule import Pace
from coworld_ab.runs.loop import play
from coworld_ab.runs.referee import Referee
from coworld_ab.runs.source import Order, Stock
from coworld_ab.stored.record import BASELINE, CANDIDATE, Lineup, RunRecord
from coworld_requests.budget import Budget
from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.games.scoresheet import Seat
from coworld_shared.platform.models import Participant
from coworld_warehouse.measurements import EventSource


def duel(policy, number, order, game):
    """`game` is 1 for a win, 0 for a loss and None for the policy's own crash; or a pair of that and our score."""
    won, score = game if isinstance(game, tuple) else (game, game)
    facts = {"id": f"{policy}-{number}", "path": Path(), "job_index": number, "request_id": order, "origin": "platform"}
    if won is None:
        seats = (Seat(0, policy, Participant(0), at_fault=True), Seat(1, "rival:v1", Participant(1)))
        return Episode(**facts, seats=seats, excluded="player_error", dead=True)
    seats = (
        Seat(0, policy, Participant(0), score=score, win=bool(won), result="win" if won else "loss"),
        Seat(1, "rival:v1", Participant(1), score=0.5, win=not won, result="loss" if won else "win"),
    )
    return Episode(**facts, seats=seats, side_scores={0: score, 1: 0.5})


@dataclass
class InMemory:
    """Each policy plays its list of games round and round, at one credit each. A game ends as it is bought."""

    policies: dict
    decks: dict
    limit: float | None = None
    orders: list = field(default_factory=list)
    played: dict = field(default_factory=dict)
    is_closed: bool = False

    def collect(self, planned):
        episodes = {}
        for arm in self.policies:
            games = tuple(self.played.get(arm, ()))
            facts = {"planned": planned, "is_planned": bool(planned), "growing": not self.is_closed}
            episodes[arm] = EpisodeSet(games, (), len(games), **facts)
        budget = Budget(self.limit, sum(order.episodes for order in self.orders), price=1)
        return Stock(episodes, self.orders, budget, is_closed=self.is_closed)

    def buy(self, games):
        for arm, (number,) in games.items():
            order = Order(arm, 0, number, f"order-{len(self.orders)}")
            self.orders.append(order)
            own = self.played.setdefault(arm, [])
            for _ in range(number):
                own.append(duel(self.policies[arm], len(own), order.id, next(self.decks[arm])))
        return True

    def wait(self):
        return False

    def close(self):
        self.is_closed = True


class Scenario:
    """p:v1 is the baseline, and the other lists of games are those of p:v2, p:v3 and so on."""

    def __init__(self, *games, pace=None, **question):
        labels = [f"p:v{number}" for number in range(1, len(games) + 1)]
        arms = [BASELINE, CANDIDATE, *(f"{CANDIDATE}-{number}" for number in range(2, len(games)))]
        policies = dict(zip(arms, labels, strict=True))
        question = {"target": "win_rate", "until_decided": "num" not in question} | question
        question = Question(*labels[:2], more_candidates=tuple(labels[2:]), **question)
        bodies = {arm: {"roster": [{"slot": 0}]} for arm in arms}
        others = {arm: policies[arm] for arm in arms[2:]}
        self.record = RunRecord(question, Lineup(*labels[:2], "duel", "", [], bodies, more_candidates=others))
        self.source = InMemory(policies, {arm: cycle(own) for arm, own in zip(arms, games, strict=True)})
        self.referee = Referee(self.record, lambda: None, question, EventSource(Path("none")), pace or Pace())

    def run(self, budget=None):
        self.source.limit = budget
        self.ending = play(self.source, self.referee)
        self.stopped = self.ending.reason
        planned = None if self.referee.rule.is_open else self.referee.question.num
        matches = self.referee.judge(self.referee.arms(self.source.collect(planned).episodes))
        self.field = [match.comparison for match in matches.values()]
        self.best = best_first(self.field)[0]
        self.result = to_json(self.best)
        return self

    @property
    def bought(self):
        totals = Counter()
        for order in self.source.orders:
            totals[self.source.policies[order.arm]] += order.episodes
        return list(totals.values())

    @property
    def text(self):
        race = wording.race_text(best_first(self.field)) if self.field[1:] else []
        return "\n".join([*race, *wording.text(self.best)])
