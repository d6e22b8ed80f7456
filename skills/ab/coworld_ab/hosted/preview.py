"""What a run would play and cost, for its dry run."""

import math
from collections.abc import Iterator

from coworld_ab.hosted.run import Limits
from coworld_ab.hosted.saved import Start
from coworld_ab.question import Question
from coworld_ab.reporting import wording
from coworld_ab.rules import looks
from coworld_ab.rules.guarding import MOST_TIMES_THE_GAMES, YES_OR_NO, games_to_clear
from coworld_ab.rules.looks import WIDEST_VARIANCE
from coworld_ab.rules.planned import resolvable
from coworld_ab.rules.rule import rule_for
from coworld_ab.stored.record import BASELINE, Lineup, RunRecord
from coworld_requests.budget import HIGHEST_PRICE
from coworld_requests.credits import cost_line, forecast
from coworld_shared.concerns import Step
from coworld_shared.games.metrics import SCORE
from coworld_shared.metric import Metric
from coworld_shared.platform.models import Credits
from coworld_shared.words import listing
from coworld_warehouse.definitions.metrics import FIRED, find_metric


def episodes(question: Question, start: Start, limits: Limits) -> int:
    """The most that a planned run buys if no game dies. For an open one, the fewest: those of its first look."""
    return _to_buy(start, rule_for(question, limits.pace).goal(len(start.lineup.cells)))


def _to_buy(start: Start, per_candidate: int) -> int:
    candidates = len(start.lineup.candidates)
    baseline = (
        looks.baseline_games(per_candidate, candidates, len(start.lineup.cells))
        if BASELINE in start.lineup.bodies
        else 0
    )
    saved = start.reused.games if start.reused else 0
    return candidates * per_candidate + max(0, baseline - saved)


def preview(question: Question, start: Start, limits: Limits, account: Credits | None) -> Iterator[str]:
    lineup = start.lineup
    metric = find_metric(lineup.target, lineup.game)
    outlook = _open_outlook if question.until_decided else _planned_outlook
    headline, *costs = outlook(question, start, limits, metric, account)
    yield headline
    yield f"Roles: {f'forced to {question.role}' if question.role else 'natural'}. Decided by: {metric.name}."
    yield f"  {metric.meaning}"
    ladder = lineup.game.published.ladder
    if ladder and ladder.rewards_score and metric.name != SCORE.name:
        yield (
            f"The league ranks by {ladder.ranking}, so a gain in {metric.name} alone would support no submission. "
            "We recommend --target score; a --lift is then in points of score."
        )
    guards = {promise: find_metric(promise.metric, lineup.game) for promise in question.promises}
    if guards:
        promises = (promise.words(question.as_a_guard(guard, metric)) for promise, guard in guards.items())
        yield f"Guards: {listing(promises)}."
    for promise, guard in guards.items():
        if promise.margin:
            size = "A narrow margin can take many times the games."
            if guard.name in YES_OR_NO:
                size = f"That takes at least {2 * games_to_clear(promise.margin):,} episodes, whatever is said below."
            if guard.name in YES_OR_NO and games_to_clear(promise.margin) > MOST_TIMES_THE_GAMES * looks.FIRST_LOOK:
                size += " After an early gain that is out of reach: the run then stops, and the guard fails. Widen it."
            yield f"After a gain, the run plays on until it can clear the margin of {guard.name}. {size}"
    yield from lineup.seating
    yield _opponents(question, lineup)
    yield from wording.on_reuse(start.reused, lineup.baseline)
    yield from filter(None, [start.declined, start.reused and "To decline the saved games, add --fresh."])
    yield from costs
    yield "Games that die or hang are replaced, at extra cost; --budget caps it."
    yield from _what_a_gain_could_not_do(question, start)
    if metric.better == "neither" and not question.better:
        yield wording.on_no_direction(metric)
    of_results = lineup.game.metrics(lineup.game.traits([]))
    for needed in (metric, *guards.values()):
        has_a_source = needed.name.startswith(FIRED) or limits.settings.expanders_for(lineup.game)
        if needed not in of_results and not has_a_source:
            from coworld_warehouse.decoding.decoder import decoder_for

            yield (
                f"No expander is set. If the first wave's games do not give {needed.name}, the run will pause. "
                f"{decoder_for(lineup.game.name).without_events}"
            )


def _what_a_gain_could_not_do(question: Question, start: Start) -> Iterator[str]:
    """It is said before the credits are spent."""
    record = RunRecord(question, start.lineup, reused=start.reused)
    limits: dict[Step | None, str] = {
        "best": " A gain could not make it the best version.",
        "submission": " A gain would not support a submission.",
    }
    concerns = [each for label in start.lineup.candidates.values() for each in record.concerns(label)]
    for concern in dict.fromkeys(concerns):
        yield f"Caution: {concern.text}{limits.get(concern.blocks, '')}"


def _planned_outlook(
    question: Question, start: Start, limits: Limits, metric: Metric, account: Credits | None
) -> Iterator[str]:
    """The headline, and then the lines on its cost."""
    lineup = start.lineup
    size = rule_for(question, limits.pace).goal(len(lineup.cells))
    each = "with both" if question.head_to_head else "each of"
    yield f"Would play up to {size} usable games {each} {_who(lineup)} in {lineup.where}."
    yield _planned_reach(metric, size)
    price = account.price_in(lineup.coworld) if account else None
    total = episodes(question, start, limits)
    yield from forecast(account, total, price)
    yield from _on_a_tight_budget(total, price, limits.budget, "early")


def _open_outlook(
    question: Question, start: Start, limits: Limits, metric: Metric, account: Credits | None
) -> Iterator[str]:
    """The headline, and then the lines on its cost."""
    lineup = start.lineup
    lift = metric.show_change(metric.sign * (question.lift or 0))
    yield f"Would play {_who(lineup)} in {lineup.where}, until a gain of about {lift} is found or given up."
    price = account.price_in(lineup.coworld) if account else None
    total = episodes(question, start, limits)
    yield f"The first look comes after {total} new episodes. The budget only pauses the run."
    yield from _open_size(question, start, metric, price, limits.budget)
    yield from forecast(account, total, price, "Cost to the first look")
    yield from _on_a_tight_budget(total, price, limits.budget, "before its first look")


def _who(lineup: Lineup) -> str:
    return listing([lineup.baseline, *lineup.candidates.values()])


def _on_a_tight_budget(total: int, price: float | None, budget: float | None, when: str) -> Iterator[str]:
    if budget and budget < total * (price or HIGHEST_PRICE):
        yield f"Above {budget / total:.2g} credits an episode, the budget of {budget:g} will stop it {when}."


def _opponents(question: Question, lineup: Lineup) -> str:
    if question.head_to_head:
        return (
            "Head to head is a cheap screen, and never supports a submission. Its --lift is the gap between the two, "
            "which with two sides is about twice the gain against the field."
        )
    twice = " (some sit twice, to fill the seats)" * (len(set(lineup.opponents)) < len(lineup.opponents))
    return f"Opponents, the same in every arm: {', '.join(lineup.opponents) or 'none (self-play)'}{twice}"


def _planned_reach(metric: Metric, size: int) -> str:
    if metric.kind == "rate":
        reach = f"about {100 * min(1, resolvable(WIDEST_VARIANCE, size)):.0f} points"
    else:
        reach = f"about {resolvable(2, size):.1f} of its standard deviation (`ab plan` puts a number on that)"
    return f"At this size, {metric.name} must move by {reach} to show."


def _open_size(
    question: Question, start: Start, metric: Metric, price: float | None, budget: float | None
) -> Iterator[str]:
    if metric.kind != "rate":
        yield "`ab plan` gives the expected cost, from earlier games or a guess at the spread."
        return
    variance = 2 * WIDEST_VARIANCE if question.head_to_head else WIDEST_VARIANCE
    games = looks.expected_games(variance, question.lift or 1)
    dud, gain, tail = (_to_buy(start, games[case]) for case in ("dud", "gain", "tail"))
    if question.more_candidates:  # its winner has a higher line to cross
        others = (len(question.candidates) - 1) * games["dud"]
        winner = round(games["gain"] * (1 + math.log(len(question.candidates)) / 5))
        gain = others + winner + max(0, winner - (start.reused.games if start.reused else 0))
        yield f"Expect about {dud:,} new episodes if all are duds, and {gain:,} if one is a gain."
    else:
        yield f"Expect about {dud:,} new episodes for a dud and {gain:,} for a gain. One in 20 takes over {tail:,}."
    yield cost_line(gain, price, "Cost of finding a gain")
    if budget and budget < gain * (price or HIGHEST_PRICE):
        yield f"Above {budget / gain:.2g} credits an episode, the budget of {budget:g} is likely to pause it first."
