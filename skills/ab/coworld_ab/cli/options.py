"""The flags that fix what decides an A/B."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from coworld_ab.guards import parse_amount
from coworld_ab.question import Terms
from coworld_shared.cli.options import FILE, Decorator, gathered
from coworld_shared.errors import InputError
from coworld_shared.words import listing

if TYPE_CHECKING:
    from coworld_ab.local.play_file import PlayFile
    from coworld_warehouse.building.workers import Workers


def _amount(context: click.Context, parameter: click.Parameter, typed: str | None) -> float | None:
    if typed is None:
        return None
    value = parse_amount(typed)
    if not 0 < value < math.inf:
        raise click.BadParameter(f"{typed!r} should be a number above 0, such as 0.5, or for a rate 0.1 or 10%.")
    return value


def amount_option(name: str, help: str) -> Decorator:
    return click.option(name, callback=_amount, metavar="N", help=help)


target_option = click.option(
    "--target",
    default="",
    metavar="METRIC",
    help="The one metric that decides: a name, fired:EVENT, or a .sql file. "
    "Default: win_rate, or what the league ranks by if the game names no winner.",
)
lift_option = amount_option("--lift", "The smallest gain worth finding, in the target's units (10% is ten points).")
finding_option = click.option("--finding", type=FILE, help="Markdown of your own to put in the report.")

_TERMS = (
    target_option,
    lift_option,
    click.option(
        "--better", type=click.Choice(["higher", "lower"]), help="Which way is a gain. Default: the metric's own."
    ),
    click.option(
        "--clip", type=(float, float), metavar="LOW HIGH", help="Bound a long-tailed target; choose beforehand."
    ),
    click.option(
        "--guard",
        "guards",
        multiple=True,
        metavar="METRIC[=MARGIN]",
        help="A metric that must not get worse, or not by more than MARGIN, as in ops_fail_rate=5%; repeatable.",
    ),
    click.option("--accept-mismatch", is_flag=True, help="Give a verdict although the arms differ in other ways."),
)
_margin_option = amount_option("--margin", "Say `equivalent` if the difference is surely smaller than this.")
terms_options = gathered("terms", Terms, *_TERMS, _margin_option)
open_terms_options = gathered("terms", Terms, *_TERMS)
"""For a run that has no fixed size."""


def refuse(flags: Mapping[str, object], by: str, why: str) -> None:
    """Those of `flags` that have a value were given, and do not go with `by`."""
    given = [flag for flag, value in flags.items() if value]
    if given:
        raise InputError(f"{by} {why}, so it cannot take {listing(given)}. Drop one or the other.")


def was_typed(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE


@dataclass(frozen=True)
class LocalFlags:
    """How games are played on this machine."""

    play: Path | None = None
    workers: int | None = None
    scheduler: str | None = None
    seed: int | None = None

    def load(self) -> "PlayFile":
        from coworld_ab.local.play_file import PlayFile

        return PlayFile.load(self.play)

    def on_workers(self) -> "Workers":
        from coworld_warehouse.building.workers import Workers

        return Workers(self.workers, self.scheduler)


local_options = gathered(
    "local",
    LocalFlags,
    click.option("--play", type=FILE, help="Another play.toml than the one at the root of the repository."),
    click.option(
        "--workers",
        type=click.IntRange(1, 256),
        help="Local games at a time. Default: one a core, or half that for a game in real time.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Play on this Dask cluster, which must share our storage."),
    click.option("--seed", type=click.IntRange(min=0), help="Repeat a set of local games. Default: a new seed."),
)
