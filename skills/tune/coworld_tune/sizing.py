"""How many rounds a tuning has, how large each is, and what a budget must keep back for the final A/B."""

import math
from dataclasses import dataclass

from coworld_ab.rules import looks
from coworld_shared.metric import Metric

FIRST_GAMES = 12
"""Of each round. No more are played until these have shown that the policy picks as it should."""
FEWEST_ROUNDS = 3
"""In one round, a number whose range is too wide mostly gets worse."""
USUAL_LIFT = 0.1
"""Of a rate."""

_GOOD_ROUND = 200
_SPARE = 1.05


@dataclass(frozen=True)
class Shape:
    most_rounds: int
    smallest_round: int

    @property
    def fewest_games(self) -> int:
        return FEWEST_ROUNDS * self.smallest_round

    def rounds(self, games: int) -> int:
        return max(FEWEST_ROUNDS, min(self.most_rounds, games // _GOOD_ROUND))

    def size(self, games: int, rounds_done: int, games_done: int) -> int:
        """Of the next round, in a tuning of `games` in all. 0 when there is none.

        It is worked out anew each time, so a larger budget or a lower price gives more games.
        """
        left = games - games_done
        if rounds_done >= FEWEST_ROUNDS and left < self.smallest_round:
            return 0
        rounds_left = max(1, self.rounds(games) - rounds_done)
        return max(self.smallest_round, left // rounds_left)


HOSTED = Shape(most_rounds=5, smallest_round=100)
LOCAL = Shape(most_rounds=10, smallest_round=FIRST_GAMES)


def episodes_of_the_test(target: Metric, lift: float, variance: float | None) -> int:
    """What the final A/B is likely to take to confirm a gain. `variance` is of one game's value, once it is known."""
    both_arms = looks.WIDEST_VARIANCE if target.kind == "rate" else 2 * (variance or 0)
    return math.ceil(2 * _SPARE * looks.expected_games(both_arms, lift)["gain"])


@dataclass(frozen=True)
class Purse:
    """A hosted tuning's budget, at the price that is expected now."""

    budget: float
    price: float
    test: int
    """The episodes that are kept back for the A/B."""
    spent: float = 0
    bought: int = 0
    """The episodes of the rounds that count, which `spent` includes."""

    @property
    def kept_back(self) -> float:
        return self.test * self.price

    @property
    def games(self) -> int:
        """That the rounds can have in all."""
        return self.bought + math.floor((self.budget - self.spent - self.kept_back) / self.price + 1e-6)

    def needed_for(self, games: int) -> int:
        """The budget at which the rounds can have so many more games than were bought."""
        return math.ceil(self.spent + self.kept_back + games * self.price - 1e-6)
