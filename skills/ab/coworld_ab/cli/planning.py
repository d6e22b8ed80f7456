"""`ab plan`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from coworld_ab.cli.options import amount_option, lift_option, target_option
from coworld_requests.options import budget_option
from coworld_shared.command import PATH, Command, answer, json_option
from coworld_shared.errors import InputError
from coworld_warehouse.cli.building import expander_option


@click.command(cls=Command, preferences=("budget", "expander"))
@target_option
@lift_option
@click.option("--episodes", multiple=True, type=PATH, metavar="DIR", help="Earlier games, to learn the noise from.")
@click.option(
    "--policy", "--baseline", "policy", metavar="NAME:vN", help="Ours in those games. Default: the commonest."
)
@click.option("--role", help="The role that will be forced. Default: natural roles.")
@budget_option
@amount_option("--price", "Credits for an episode, from an earlier quote. Default: the range that has been seen.")
@amount_option("--rate", "Without earlier games: the baseline's rate. Default: the worst case, a half.")
@amount_option("--sd", "Without earlier games: the target's standard deviation from game to game.")
@expander_option
@json_option
def plan(target: str, lift: float | None, episodes: tuple[Path, ...], budget: float | None, **flags: Any) -> None:
    """Work out the episodes, credits and days that a question needs. Free, and offline.

    \b
    Example:
      coworld-skills ab plan --target win_rate --lift 10% --episodes episodes/ --budget 200
    """
    from coworld_ab import rule, sizing
    from coworld_ab.analysis import metrics_for
    from coworld_requests.credits import CREDITS_PER_EPISODE, DAILY_REFILL
    from coworld_shared.episodes.reader import read_episodes
    from coworld_survey.seats import Seats
    from coworld_survey.survey import subject
    from coworld_warehouse.metrics import described

    if lift is None and budget is None:
        raise InputError("Give the --lift that matters, a --budget, or both.")
    role, price, usable, seats, base = flags["role"] and flags["role"].strip().lower(), flags["price"], 1.0, None, None
    if episodes:
        found = read_episodes(*episodes)
        found.require_usable()
        seats, policy = Seats(found.usable), subject(found, flags["policy"])
        metrics, metric, cautions = metrics_for(found, list(episodes), [target], flags["expanders"])
        base = sizing.noise(seats, policy, metric, role)
        usable = len(found.usable) / (len(found.usable) + sum(episode.dead for episode in found.episodes))
    else:
        metric, cautions = described(target), []
    source = f"{base.episodes} earlier games of {policy}" if base else "an assumption, not from games"
    if base and (flags["rate"], flags["sd"]) != (None, None):
        cautions.append("--rate and --sd were not used, since the earlier games give the noise.")
    base = base or sizing.assumed_noise(metric, flags["rate"], flags["sd"])
    unit = metric.show_change
    lines = [
        f"The noise in {metric.name} is from {source}" + (f"; {1 - usable:.0%} of games died." if usable < 1 else ".")
    ]
    lines += [f"Caution: {line}" for line in cautions]
    document: dict[str, Any] = {"target": metric.name, "noise": asdict(base), "usable_share": usable}
    document["cautions"] = cautions
    if lift is not None:
        size = sizing.size(metric, base, lift, price, usable)
        hopeless = size.credits[0] > budget if budget else size.days[0] > sizing.HOPELESS_DAYS
        change = unit(metric.sign * lift)
        lines.insert(0, f"Finding {change} in {metric.name} four times in five takes {size.per_arm:,} games per arm.")
        lines.append(
            f"That is {size.requested:,} episodes: {_span(size.credits)} credits, or {_span(size.days)} days of "
            f"refills ({DAILY_REFILL} a day). A run that finds it usually stops about a third sooner."
        )
        if hopeless:
            limit = f"the budget of {budget:g} credits" if budget else "a month of credits"
            lines.append(
                f"Do not run this: even at the lowest price it is beyond {limit}, and a smaller run would "
                "most likely end inconclusive."
            )
        offers = sizing.cheaper(seats, policy, metrics, size, role) if seats else []
        for offer, group in offers:
            gain, forced = (
                metrics[offer.metric].show_change(metrics[offer.metric].sign * offer.lift),
                "" if group == "all" else f" --role {group}",
            )
            lines.append(
                f"Cheaper, and it goes with winning: --target {offer.metric}{forced} -n {offer.per_arm} finds "
                f"{gain}, the whole gap to the leaders. A gain there is not yet a gain in wins."
            )
        if hopeless and not offers:
            lines.append("Test a metric nearer to the change instead; earlier games (--episodes) can suggest one.")
        document |= asdict(size) | {"hopeless": hopeless, "cheaper": [asdict(o) | {"role": g} for o, g in offers]}
    if budget is not None:
        affords = [int(budget / each * usable / 2) for each in ((price,) if price else CREDITS_PER_EPISODE)]
        resolves = [rule.resolvable(2 * base.variance, n) if n >= rule.MIN_EPISODES else None for n in affords]
        words = (
            f"{n} per arm, which {f'finds {unit(metric.sign * r)}' if r else 'is too few for a verdict'}"
            for n, r in zip(affords, resolves, strict=True)
        )
        lines.append(f"{budget:g} credits buy {'; at the highest price, '.join(words)}.")
        document["budget"] = {"credits": budget, "per_arm": affords, "resolves": resolves}
    if lift is not None and not hopeless:
        lines.append(
            f"For `ab run`: --target {target} --lift {lift:g} -n {size.per_arm}{f' --role {role}' if role else ''}"
        )
    answer(lines, document, flags["as_json"])


def _span(bounds: tuple[float, float]) -> str:
    return " to ".join(dict.fromkeys(f"{max(1, bound):,.0f}" for bound in bounds))
