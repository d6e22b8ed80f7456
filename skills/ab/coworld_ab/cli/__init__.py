"""The `ab` commands."""

import click

from coworld_ab.cli.judging import compare, report
from coworld_ab.cli.planning import plan
from coworld_ab.cli.running import run
from coworld_shared.cli.command import Group


@click.group(cls=Group, commands=[plan, run, compare, report])
def ab() -> None:
    """Find out whether a change helped.

    \b
    Example:
      coworld-skills ab run --baseline rookie:v1 --candidate rookie:v2 --league Crewrift
    """
