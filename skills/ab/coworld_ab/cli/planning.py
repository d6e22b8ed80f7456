"""`ab plan`."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_ab.cli.options import amount_option, lift_option, target_option
from coworld_requests.budget import DAILY_REFILL
from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import PATH, budget_option, expander_option, json_option, preferences_option
from coworld_shared.errors import InputError
from coworld_shared.preferences import Preferences

if TYPE_CHECKING:
    from coworld_ab.planning.plan import Plan


@click.command(cls=Command)
@target_option
@lift_option
@click.option("--episodes", multiple=True, type=PATH, metavar="DIR", help="Earlier games, to learn the noise from.")
@click.option(
    "--policy", "--baseline", "policy", metavar="NAME:vN", help="Ours in those games. Default: the commonest."
)
@click.option("--role", help="The role that will be forced. Default: natural roles.")
@budget_option
@amount_option("--price", "Credits for an episode. Default: what you last paid, or else the range that has been seen.")
@amount_option("--rate", "Without earlier games: the baseline's rate. Default: the worst case, a half.")
@amount_option("--sd", "Without earlier games: the target's standard deviation from game to game.")
@expander_option
@json_option
@preferences_option
def plan(
    target: str,
    lift: float | None,
    episodes: tuple[Path, ...],
    policy: str | None,
    role: str | None,
    budget: float | None,
    price: float | None,
    rate: float | None,
    sd: float | None,
    expanders: tuple[str, ...],
    as_json: bool,
    preferences: Preferences,
) -> None:
    """Work out the episodes, credits and days that a question needs. Free, and offline.

    \b
    Example:
      coworld-skills ab plan --target win_rate --lift 10% --episodes episodes/ --budget 200
    """
    from coworld_ab.planning.plan import assumed, learned, make_plan
    from coworld_requests.journaling import recent_price
    from coworld_shared.episodes.reader import read_episodes
    from coworld_warehouse.measurements import EventSource

    budget = preferences.fill("budget", budget)
    source = EventSource.from_flags(None, expanders, preferences)
    role = role and role.strip().lower()
    if lift is None and budget is None:
        raise InputError("Give the --lift that matters, a --budget, or both.")
    if episodes:
        basis = learned(read_episodes(*episodes), source, policy, target, role, rate, sd)
    else:
        basis = assumed(target, role, rate, sd)
    game = basis.seats.episodes[0].coworld_name if basis.seats else None
    paid = None if price else recent_price(game)
    made = make_plan(basis, lift, budget, price or paid)
    lines = list(_text(made, target))
    if paid:
        lines.insert(1, f"An episode is priced at {paid:.2g} credits, as in your latest job. --price changes that.")
    answer(lines, _document(made), as_json, preferences)


def _text(plan: "Plan", typed_target: str) -> Iterator[str]:
    basis = plan.basis
    metric = basis.metric
    size = plan.size
    if basis.flat:
        yield f"No size can be given. {basis.flat.text}"
        guess = "--rate" if metric.kind == "rate" else "--sd"
        yield f"If you expect the candidate to move it, guess how it would vary, with {guess}."
    if size:
        change = metric.show_change(metric.sign * size.lift)
        yield f"To find {change} in {metric.name} four times in five, with --until-decided, expect:"
        for case, words in (("dud", "a dud"), ("gain", "a real gain"), ("tail", "one real gain in twenty, over")):
            expected = size.until_decided[case]
            yield f"  for {words}: {expected.episodes:,} episodes, {_span(expected.credits)} credits"
        yield "Saved games of the baseline about halve each."
    games = basis.noise.episodes
    source = f"{games} earlier games of {basis.policy}" if games else "an assumption, not from games"
    died = f"; {1 - basis.usable_share:.0%} of games died" if basis.usable_share < 1 else ""
    yield f"The noise in {metric.name} is from {source}{died}."
    yield from (f"Caution: {line}" for line in basis.cautions)
    if size:
        yield (
            f"A planned run takes up to {size.per_arm:,} games per arm, which is {size.requested:,} episodes: "
            f"{_span(size.credits)} credits, or {_span(size.days)} days of refills ({DAILY_REFILL} a day)."
        )
    if plan.is_hopeless:
        limit = f"the budget of {plan.purchase.credits:g} credits" if plan.purchase else "a month of credits"
        yield (
            f"Do not run this: even at the lowest price a real gain is beyond {limit}, and a smaller run would "
            "most likely end inconclusive."
        )
    success = basis.seats.success if basis.seats else ""
    for offer, role in plan.cheaper:
        other = basis.metrics[offer.metric]
        forced = "" if role == "all" else f" --role {role}"
        yield (
            f"Cheaper, and it goes with {success}: --target {other.name}{forced} -n {offer.per_arm} finds "
            f"{other.show_change(other.sign * offer.lift)}, the whole gap to the leaders. "
            f"A gain there is not yet a gain in {metric.label}."
        )
    if plan.is_hopeless and not plan.cheaper:
        how = "these earlier games suggest none" if basis.seats else "earlier games (--episodes) can suggest one"
        yield f"Test a metric nearer to the change instead, or a larger lift; {how}."
    if plan.is_hopeless:
        yield "A gain that is too small to find alone can still be collected with others: see the tune skill."
    if plan.purchase:
        sizes = []
        for per_arm, lift in zip(plan.purchase.per_arm, plan.purchase.resolves, strict=True):
            reach = f"finds {metric.show_change(metric.sign * lift)}" if lift else "is too few for a verdict"
            sizes.append(f"{per_arm} per arm, which {reach}")
        yield f"{plan.purchase.credits:g} credits buy {'; at the highest price, '.join(sizes)}."
    if size and not plan.is_hopeless:
        forced = f" --role {basis.role}" if basis.role else ""
        flags = f"--target {shlex.quote(typed_target or metric.name)} --lift {size.lift:g}"
        budget = plan.purchase.credits if plan.purchase else math.ceil(size.until_decided["gain"].credits[1])
        yield f"For `ab run`: {flags}{forced} --until-decided --budget {budget:g}"
        yield f"Or, planned: {flags} -n {size.per_arm}{forced}"


def _document(plan: "Plan") -> dict[str, Any]:
    basis = plan.basis
    document = {
        "target": basis.metric.name,
        "noise": asdict(basis.noise),
        "usable_share": basis.usable_share,
        "cautions": basis.cautions,
        "concerns": [asdict(basis.flat)] if basis.flat else [],
    }
    if plan.size:
        cheaper = [asdict(offer) | {"role": role} for offer, role in plan.cheaper]
        document |= asdict(plan.size) | {"hopeless": plan.is_hopeless, "cheaper": cheaper}
    if plan.purchase:
        document["budget"] = asdict(plan.purchase)
    return document


def _span(bounds: tuple[float, float]) -> str:
    return " to ".join(dict.fromkeys(f"{max(1, bound):,.0f}" for bound in bounds))
