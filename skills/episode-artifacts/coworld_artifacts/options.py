"""The flags that select episodes on the platform, shared by every command that downloads."""

import functools
from collections.abc import Callable
from typing import Any

import click

from coworld_shared.command import options
from coworld_shared.errors import InputError

_selector_options = options(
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
        help="How many for each division or policy: 100 by default, 0 for all. Requests and rounds always come whole.",
    ),
    click.option("--pool", hidden=True),
)


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the selector flags to a command, which receives them as one `selection`."""

    @functools.wraps(command)
    def with_selection(**flags: Any) -> None:
        from coworld_artifacts.selection import Selection
        from coworld_shared.policy import PolicyRef

        if flags.pop("pool"):
            raise InputError("The platform no longer has pools. Select with --round, --division or --policy instead.")
        version, refs = flags.pop("version"), [PolicyRef.parse(typed) for typed in flags.pop("policy")]
        if version is not None and not refs:
            raise InputError("--version goes with --policy NAME.")
        policies = tuple(str(ref if ref.version is not None else PolicyRef(ref.name, version)) for ref in refs)
        selection = Selection(policies=policies, league=flags.pop("league"), limit=flags.pop("num"))
        selection = selection.including([*flags.pop("xreq"), *flags.pop("rounds")]).including(
            flags.pop("ereq"), "episodes"
        )
        command(selection=selection.including(flags.pop("division"), "divisions"), **flags)

    return _selector_options(with_selection)
