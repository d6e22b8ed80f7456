"""The flags that the commands of several skills take."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from coworld_shared.errors import InputError
from coworld_shared.files import PREFERENCES_FILE
from coworld_shared.preferences import Preferences
from coworld_shared.text import AbsurdNumberError, typed_json

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

PATH = click.Path(path_type=Path)
FOLDER = click.Path(path_type=Path, file_okay=False)
FILE = click.Path(path_type=Path, dir_okay=False)


def gathered(name: str, make: Callable[..., object], *flags: Decorator) -> Decorator:
    """Add `flags` to a command, which receives them as one value: `make`, called with those that it names."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def gather(**values: Any) -> None:
            names = values.keys() & inspect.signature(make).parameters
            parts = {key: values.pop(key) for key in names}
            command(**values, **{name: make(**parts)})

        for flag in reversed(flags):
            flag(gather)
        return gather

    return decorate


def _overrides(context: click.Context, parameter: click.Parameter, settings: tuple[str, ...]) -> dict[str, Any]:
    overrides = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals):
            raise click.BadParameter(f"{setting!r} should be KEY=VALUE, as in imposterCount=2.")
        if value.lower() in ("true", "false"):
            value = value.lower()
        try:
            overrides[key] = typed_json(value, key)
        except InputError as error:
            if isinstance(error, AbsurdNumberError) or value.startswith(("{", "[")):
                raise click.BadParameter(str(error)) from error
            overrides[key] = value
    return overrides


server_option = click.option(
    "--server", metavar="URL", help="The platform, or a sandbox. Default: $COGAMES_API_URL, else softmax.com."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document instead of text.")
json_file_option = click.option(
    "--json",
    "json_file",
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Print one JSON document instead of text, or write it to FILE.",
)
page_option = click.option("-o", "--out", type=PATH, help="The page. Default: one under .coworld-skills/.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would be sent, and spend nothing.")
preferences_option = click.option(
    "--no-preferences",
    "preferences",
    is_flag=True,
    callback=lambda context, parameter, ignored: Preferences(ignored),
    help=f"Ignore {PREFERENCES_FILE}.",
)
expander_option = click.option(
    "--expand-replay",
    "expanders",
    multiple=True,
    metavar="PROGRAM",
    help="The game's expander; repeat for several versions. Not needed where a trace lies beside the replay.",
)
interval_option = click.option(
    "--interval", type=click.FloatRange(0.05, 86400), default=15, show_default=True, help="Seconds between polls."
)
deadline_option = click.option(
    "--deadline",
    type=click.FloatRange(min=0),
    default=90,  # longer than the hour that a request can sit in the queue
    show_default=True,
    metavar="MINUTES",
    help="Stop waiting when nothing has moved for this long. A run then replaces a game that hangs.",
)
budget_option = click.option(
    "--budget",
    type=click.FloatRange(min=0, min_open=True),
    metavar="CREDITS",
    help="The most credits to spend. Nothing is sent whose expected price would pass it, "
    "so only a wrong price for the last wave can.",
)

_BRIEF_OPTIONS = {
    "league": click.option("--league", metavar="ID|NAME", help="Play this league's game, as that league seats it."),
    "division": click.option(
        "--division", metavar="ID|NAME", help="Whose leaders. Default: the highest in which entrants compete."
    ),
    "variant": click.option(
        "--variant", metavar="ID", help="The game's variant. Default: those that the league plays."
    ),
    "role": click.option("--role", help="Force our seat into this role. Default: natural roles."),
    "seating": click.option(
        "--seating", help="solo, self-play, or whole teams: 2-blocks, 4-interleaved. Default: the league's."
    ),
    "seats": click.option(
        "--seats", type=click.IntRange(min=1), default=1, help="Our policy holds this many rotating seats."
    ),
    "opponents": click.option(
        "--opponent", "opponents", multiple=True, metavar="NAME:vN", help="Play this version; repeatable."
    ),
    "top": click.option(
        "--top", type=click.IntRange(1, 100), help="Opponents come from the best N. Default: enough to play."
    ),
    "overrides": click.option(
        "--set", "overrides", multiple=True, metavar="KEY=VALUE", callback=_overrides, help="Change the game's config."
    ),
    "private": click.option(
        "--private/--public", default=None, help="Whether other users may see the games. Default: public."
    ),
}
BRIEF_OPTIONS = tuple(_BRIEF_OPTIONS.values())
"""Which games to play."""


def brief_options(*names: str) -> list[Decorator]:
    return [_BRIEF_OPTIONS[name] for name in names]


exclude_option = click.option(
    "--exclude", multiple=True, metavar="PLAYER", help="Leave out this rival, by player or policy. Ours are already."
)

PERIOD_OPTIONS = (
    click.option("--since", metavar="DATE|3d", help="Only games created from this day (UTC), or this long ago, on."),
    click.option("--until", metavar="DATE|3d", help="Only games created up to the end of this day, or this long ago."),
)

SELECTION_OPTIONS = (
    click.option("--xreq", multiple=True, metavar="ID", help="An experience request, a batch handle, or its link."),
    click.option("--ereq", "--episode", "ereq", multiple=True, metavar="ID", help="One episode, or its link."),
    click.option("--round", "rounds", multiple=True, metavar="ID", help="A league round."),
    click.option("--division", multiple=True, metavar="ID|NAME", help="A division's newest episodes."),
    click.option("--league", metavar="ID|NAME", help="The league that a division's name belongs to."),
    click.option("--policy", multiple=True, metavar="NAME[:vN]", help="A policy's newest episodes."),
    click.option("--version", type=int, help="The version of each --policy that names none."),
    click.option(
        "-n",
        "--num",
        type=click.IntRange(min=0),
        help="How many for each division or policy: 100, or with --since all; 0 for all. Requests come whole.",
    ),
    *PERIOD_OPTIONS,
    click.option("--pool", hidden=True),
)
"""Which games to download."""
