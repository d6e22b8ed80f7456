"""The flags that fix what decides an A/B."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from coworld_shared.command import FILE, options

if TYPE_CHECKING:
    from coworld_ab.compare import Terms


def _amount(context: click.Context, parameter: click.Parameter, typed: str | None) -> float | None:
    if typed is None:
        return None
    try:
        value = float(typed.strip().removesuffix("%")) / (100 if typed.strip().endswith("%") else 1)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise click.BadParameter(f"{typed!r} should be a number above 0, such as 0.5, or for a rate 0.1 or 10%.")
    return value


def amount_option(name: str, help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(name, callback=_amount, metavar="N", help=help)


target_option = click.option(
    "--target",
    default="win_rate",
    show_default=True,
    metavar="METRIC",
    help="The one metric that decides: a name, fired:EVENT, or a .sql file.",
)
lift_option = amount_option("--lift", "The smallest gain worth finding, in the target's units (10% is ten points).")
finding_option = click.option("--finding", type=FILE, help="Markdown of your own to put in the report.")

terms_options = options(
    target_option,
    lift_option,
    amount_option("--margin", "Say `equivalent` if the difference is surely smaller than this."),
    click.option(
        "--better", type=click.Choice(["higher", "lower"]), help="Which way is a gain. Default: the metric's own."
    ),
    click.option(
        "--clip", type=(float, float), metavar="LOW HIGH", help="Bound a long-tailed target; choose beforehand."
    ),
    click.option("--accept-mismatch", is_flag=True, help="Allow `improved` although the arms differ in other ways."),
)


def take_terms(flags: dict[str, Any]) -> "Terms":
    from coworld_ab.compare import Terms

    if flags["clip"] and not flags["clip"][0] < flags["clip"][1]:
        raise click.BadParameter("--clip takes the low bound, then the high one.")
    return Terms(**{name: flags.pop(name) for name in Terms.__dataclass_fields__})
