"""The `coworld-skills` command. Each subcommand is the very command that its skill's script runs."""

import click

from coworld_ab.cli import ab
from coworld_ab.cli.playing import play
from coworld_artifacts.cli import fetch, inspect
from coworld_bundle.cli.demo import demo
from coworld_bundle.cli.game import game
from coworld_bundle.doctor.cli import doctor
from coworld_bundle.sandbox.cli import sandbox
from coworld_bundle.status.cli import status
from coworld_bundle.vendoring.cli import vendor
from coworld_experiment.cli import experiment
from coworld_refit.cli.probing import probe
from coworld_refit.cli.stages import refit
from coworld_requests.cli import request
from coworld_shared.cli.command import Group
from coworld_survey.cli import dashboard, survey, view
from coworld_tune.cli import tune
from coworld_warehouse.cli.asking import export, query
from coworld_warehouse.cli.building import build, stream


@click.group(
    "coworld-skills",
    cls=Group,
    commands=[
        status,
        demo,
        sandbox,
        doctor,
        game,
        vendor,
        request,
        fetch,
        inspect,
        build,
        stream,
        query,
        export,
        survey,
        view,
        dashboard,
        play,
        ab,
        experiment,
        tune,
        refit,
        probe,
    ],
)
def main() -> None:
    """Improve a Coworld policy: request episodes, fetch them, find what is weak, and test a fix.

    Exit codes: 0 done, whatever the verdict; 1 incomplete; 2 bad usage or input; 3 the platform or the login.

    \b
    Example:
      coworld-skills demo
    """
