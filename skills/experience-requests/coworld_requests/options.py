"""The flags that say where and how episodes are played, shared by every command that composes a request."""

from typing import Any

import click

from coworld_shared.command import options
from coworld_shared.errors import InputError
from coworld_shared.text import parse_json


def _overrides(context: click.Context, parameter: click.Parameter, settings: tuple[str, ...]) -> dict[str, Any]:
    overrides = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals):
            raise click.BadParameter(f"{setting!r} should be KEY=VALUE, as in imposterCount=2.")
        try:
            overrides[key] = parse_json(value.lower() if value.lower() in ("true", "false") else value, key)
        except InputError as error:
            if value[:1] in ("{", "["):
                raise click.BadParameter(str(error)) from error
            overrides[key] = value
    return overrides


setup_options = options(
    click.option("--league", metavar="ID|NAME", help="Play this league's game, against its leaders."),
    click.option("--division", metavar="ID|NAME", help="Whose leaders. Default: the league's highest open division."),
    click.option("--variant", metavar="ID", help="The game's variant. Default: the one that the league plays."),
    click.option("--role", help="Force our seat into this role. Default: natural roles."),
    click.option("--seats", type=click.IntRange(min=1), default=1, help="How many seats our policy holds. Default: 1."),
    click.option("--opponent", "opponents", multiple=True, metavar="NAME:vN", help="Play this version; repeatable."),
    click.option(
        "--set",
        "overrides",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_overrides,
        help="Override the game's config.",
    ),
    click.option("--private/--public", default=False, help="Whether other users may see the games. Default: public."),
)


interval_option = click.option(
    "--interval", type=click.FloatRange(min=0.05), default=15, show_default=True, help="Seconds between polls."
)
deadline_option = click.option(
    "--deadline",
    type=click.FloatRange(min=0),
    default=90,  # longer than the hour that a request can sit in the queue
    show_default=True,
    metavar="MINUTES",
    help="Stop waiting for stragglers when nothing has moved for this long.",
)
budget_option = click.option(
    "--budget", type=click.FloatRange(min=0, min_open=True), metavar="CREDITS", help="Spend no more than this."
)
