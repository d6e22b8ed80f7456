"""What a hosted tuning would play and cost, worked out before anything is uploaded or spent."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from coworld_ab.hosted import history, league
from coworld_ab.hosted.lineup import expected_traits
from coworld_ab.question import Question
from coworld_ab.runs.measurable import checked_target
from coworld_ab.stored.record import BASELINE
from coworld_requests.budget import DAILY_REFILL, HIGHEST_PRICE, LOWEST_QUOTE
from coworld_requests.credits import balance_line, read_account
from coworld_requests.questions import Composed, compose
from coworld_shared.concerns import Concern
from coworld_shared.errors import InputError
from coworld_shared.metric import Metric
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Credits
from coworld_shared.words import count
from coworld_tune.config import Config
from coworld_tune.knobs import described
from coworld_tune.sizing import FIRST_GAMES, HOSTED, USUAL_LIFT, Purse, episodes_of_the_test
from coworld_warehouse.definitions.metrics import find_metric

_MINUTES_FOR_A_GAME = 0.25


@dataclass(frozen=True)
class Plan:
    question: Question
    """With its baseline, its target and its lift."""
    composed: Composed
    target: Metric
    budget: float
    account: Credits | None
    departures: list[Concern]
    """How its games would differ from the league's, and whether its target has ever varied."""

    @property
    def prices(self) -> list[float]:
        """What the account has lately paid in this game, or else the lowest and the highest that have been seen."""
        known = self.account.price_in(self.composed.arena.coworld.name) if self.account else None
        return [known] if known else [LOWEST_QUOTE, HIGHEST_PRICE]

    def purse(self, price: float) -> Purse:
        return Purse(self.budget, price, episodes_of_the_test(self.target, self.question.lift or 1, None))

    def require_enough(self) -> None:
        cheapest = self.purse(self.prices[0])
        if cheapest.games < HOSTED.fewest_games:
            needed = [
                f"--budget {self.purse(price).needed_for(HOSTED.fewest_games)} at {price:.2g} credits an episode"
                for price in self.prices
            ]
            raise InputError(
                f"A budget of {self.budget:g} is too small. A tuning needs three rounds of 100 games, and keeps "
                f"{cheapest.test:,} episodes back for its A/B. That takes {', or '.join(needed)}. A larger --lift "
                "makes the A/B cheaper, and `tune --local` is free."
            )


def seating(client: Client, question: Question) -> Composed:
    """Against today's field. The baseline stands in for the versions that are still to be uploaded."""
    return compose(client, "ab", {BASELINE: question.baseline}, question.brief)


def make_plan(client: Client, question: Question, budget: float) -> Plan:
    if "seed" in question.overrides:
        raise InputError("One seed for every episode repeats one game. Take `seed` out of --set.")
    composed = seating(client, question)
    arena = composed.arena
    baseline = composed.subjects[BASELINE]
    past = history.past_games(client, arena, baseline)
    traits = expected_traits(arena, past, composed.bodies[BASELINE][0])
    typed = checked_target(question, arena.game, traits, len(composed.seating.cells), as_ranked=True)
    target = question.as_the_target(find_metric(typed, arena.game, traits))
    if not (question.lift or target.kind == "rate"):
        raise InputError(f"Give --lift, the smallest gain in {target.name} that the final A/B should find.")
    flat = history.flat_before(client, arena, replace(question, target=typed), baseline, past)
    history.refuse_a_flat_default(question, typed, flat)
    question = replace(question, baseline=baseline, target=typed, lift=question.lift or USUAL_LIFT)
    cautions = [*league.departures(client, question, composed), *flat]
    return Plan(question, composed, target, budget, read_account(client), cautions)


def preview(plan: Plan, config: Config) -> Iterator[str]:
    question = plan.question
    yield f"Would tune {count(len(config.knobs), 'knob')} in {plan.composed.where}, on {plan.target.name}."
    yield from map(described, config.knobs)
    yield from plan.composed.seating.lines()
    yield (
        f"Each round writes its lists into {config.file.name}, runs `{config.upload}`, and puts the file back. Its "
        f"first {FIRST_GAMES} games must show the picks in our logs, or it stops. No upload enters a league."
    )
    guards = f" Its guards: {', '.join(question.guards)}." if question.guards else ""
    lift = plan.target.show_size(question.lift)
    yield (
        f"The only verdict is a fresh A/B of the tuned values against {question.baseline}, for a gain of "
        f"{lift}.{guards}"
    )
    for price in plan.prices:
        yield _size(plan.purse(price))
    if plan.target.kind != "rate":
        yield "The A/B's size depends on the target's spread. Once games show that, more may be kept back for it."
    yield f"Cost: up to the budget of {plan.budget:g} credits, of which the A/B uses only what it needs."
    yield balance_line(plan.account, plan.budget)
    yield _days(plan)
    for concern in plan.departures:
        yield f"Caution: {concern.text}"


def shape_at(purse: Purse) -> dict[str, int]:
    """Empty where the budget is too small at this price."""
    if purse.games < HOSTED.fewest_games:
        return {}
    rounds = HOSTED.rounds(purse.games)
    return {"rounds": rounds, "games": purse.games, "uploads": rounds + 1, "kept_back": purse.test}


def _size(purse: Purse) -> str:
    shape = shape_at(purse)
    opening = f"At {purse.price:.2g} credits an episode"
    if not shape:
        return (
            f"{opening}, it would pause after its first games, and need --budget "
            f"{purse.needed_for(HOSTED.fewest_games)}."
        )
    rounds = f"{shape['rounds']} rounds of about {shape['games'] // shape['rounds']:,} games"
    return f"{opening}: {rounds}, {shape['uploads']} uploads, and {purse.test:,} episodes kept back for the A/B."


def days(plan: Plan) -> int:
    """Of waiting for credits, if the whole budget is spent."""
    account = plan.account
    if account and not account.enforced:
        return 0
    refill = account.refill if account and account.refill else DAILY_REFILL
    return math.ceil(max(0, plan.budget - (account.balance if account else 0)) / refill)


def _days(plan: Plan) -> str:
    hours = max(1, round(plan.budget / plan.prices[0] * _MINUTES_FOR_A_GAME / 60))
    playing = f"Time: up to about {count(hours, 'hour')} of play"
    if not days(plan):
        return f"{playing}, and no days of waiting for credits."
    return f"{playing}, over up to {count(days(plan), 'day')}. It pauses whenever the credits run out; repeat it daily."
