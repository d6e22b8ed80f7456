"""What a run would play and cost, for its dry run."""

import math
from collections.abc import Iterator

from coworld_ab.hosted.lineup import BASELINE, Lineup
from coworld_ab.hosted.run import Limits
from coworld_ab.hosted.saved import Start
from coworld_ab.question import Question
from coworld_ab.reporting import wording
from coworld_ab.reporting.wording import on_no_direction
from coworld_ab.rules import open_rule
from coworld_ab.rules.planned import resolvable
from coworld_requests.budget import HIGHEST_PRICE
from coworld_requests.credits import cost_line, forecast
from coworld_shared.metric import Metric
from coworld_shared.platform.models import Credits
from coworld_shared.words import listing
from coworld_warehouse.definitions.metrics import FIRED, find_metric

_WIDEST_VARIANCE = 0.5
"""Of two rates, summed."""


def episodes(question: Question, start: Start, limits: Limits) -> int:
    """The most that a planned run buys if no game dies. For an open one, the fewest: those of its first look."""
    lineup = start.lineup
    if question.until_decided:
        wave = math.ceil((limits.wave or open_rule.WAVE) / len(lineup.cells)) * len(lineup.cells)
        return _to_buy(start, open_rule.next_look([], wave))
    return len(lineup.bodies) * lineup.size(question.num)


def _to_buy(start: Start, per_candidate: int) -> int:
    candidates = len(start.lineup.candidates)
    baseline = (
        open_rule.baseline_games(per_candidate, candidates, len(start.lineup.cells))
        if BASELINE in start.lineup.bodies
        else 0
    )
    saved = start.reused.games if start.reused else 0
    return candidates * per_candidate + max(0, baseline - saved)


def preview(question: Question, start: Start, limits: Limits, account: Credits | None) -> Iterator[str]:
    lineup = start.lineup
    metric = find_metric(lineup.target, lineup.game)
    who = listing([lineup.baseline, *lineup.candidates.values()])
    if question.until_decided:
        lift = metric.show_change(metric.sign * (question.lift or 0))
        yield f"Would play {who} in {lineup.where}, until a gain of about {lift} is found or given up."
    else:
        each = "with both" if question.head_to_head else "each of"
        yield f"Would play up to {lineup.size(question.num)} usable games {each} {who} in {lineup.where}."
    yield f"Roles: {f'forced to {question.role}' if question.role else 'natural'}. Decided by: {metric.name}."
    yield f"  {metric.meaning}"
    if question.guards:
        guards = (question.as_a_guard(find_metric(guard, lineup.game), metric) for guard in question.guards)
        yield f"Guards: {listing(map(_promise, guards))}."
    yield from lineup.seating
    yield _opponents(question, lineup)
    yield from wording.on_reuse(start.reused, lineup.baseline)
    yield from filter(None, [start.declined, start.reused and "To decline the saved games, add --fresh."])
    usual_price = account.price_in(lineup.coworld) if account else None
    total = episodes(question, start, limits)
    if question.until_decided:
        yield f"The first look comes after {total} new episodes. The budget only pauses the run."
        yield from _open_size(question, start, metric, usual_price, limits.budget)
        yield from forecast(account, total, usual_price, "Cost to the first look")
    else:
        yield _planned_reach(metric, lineup.size(question.num))
        yield from forecast(account, total, usual_price)
    yield "Games that die or hang are replaced, at extra cost; --budget caps it."
    if limits.budget and limits.budget < total * (usual_price or HIGHEST_PRICE):
        when = "before its first look" if question.until_decided else "early"
        price = limits.budget / total
        yield f"Above {price:.2g} credits an episode, the budget of {limits.budget:g} will stop it {when}."
    if metric.better == "neither" and not question.better:
        yield on_no_direction(metric)
    of_results = lineup.game.metrics(lineup.game.traits([]))
    for needed in (metric, *(find_metric(guard, lineup.game) for guard in question.guards)):
        has_a_source = needed.name.startswith(FIRED) or limits.settings.expanders_for(lineup.game)
        if needed not in of_results and not has_a_source:
            from coworld_warehouse.decoding.decoder import decoder_for

            yield (
                f"No expander is set. If the first wave's games do not give {needed.name}, the run will pause. "
                f"{decoder_for(lineup.game.name).without_events}"
            )


def _promise(guard: Metric) -> str:
    return f"{guard.name} must not {'rise' if guard.better == 'lower' else 'fall'}"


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
        reach = f"about {100 * min(1, resolvable(_WIDEST_VARIANCE, size)):.0f} points"
    else:
        reach = f"about {resolvable(2, size):.1f} of its standard deviation (`ab plan` puts a number on that)"
    return f"At this size, {metric.name} must move by {reach} to show."


def _open_size(
    question: Question, start: Start, metric: Metric, price: float | None, budget: float | None
) -> Iterator[str]:
    if metric.kind != "rate":
        yield "`ab plan` gives the expected cost, from earlier games or a guess at the spread."
        return
    variance = 2 * _WIDEST_VARIANCE if question.head_to_head else _WIDEST_VARIANCE
    games = open_rule.expected_games(variance, question.lift or 1)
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
