"""The `request` commands."""

import click

from coworld_requests.cli.asking import compose, resolve
from coworld_requests.cli.creating import create
from coworld_requests.cli.following import cancel, credits, list_requests, monitor
from coworld_shared.cli.command import Group
from coworld_shared.cli.options import server_option


@click.group(cls=Group, commands=[resolve, compose, create, monitor, list_requests, cancel, credits])
@server_option
@click.pass_context
def request(context: click.Context, server: str | None) -> None:
    """Ask the platform for hosted episodes.

    \b
    Example:
      coworld-skills request compose field --policy rookie:v2 --league Crewrift --out body.json
      coworld-skills request create body.json
    """
    if server:  # given before the subcommand, it is that subcommand's default
        context.default_map = {str(context.invoked_subcommand): {"server": server}}
