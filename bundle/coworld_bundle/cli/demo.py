"""The `demo` command: the real commands, run against the sandbox."""

import shutil
from pathlib import Path

import click

from coworld_ab.cli.running import run
from coworld_bundle.sample import SAMPLE_AB, sample_episodes
from coworld_shared.cli.command import Command
from coworld_shared.cli.options import FOLDER
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, locked, write_file
from coworld_shared.terminal import command_line
from coworld_survey.cli import survey


@click.command(cls=Command)
@click.option("-o", "--out", type=FOLDER, help="Where the games and pages go. Default: .coworld-skills/demo.")
def demo(out: Path | None) -> None:
    """See an A/B and a survey on recorded games, with no login and no network.

    \b
    Example:
      coworld-skills demo
    """
    from coworld_bundle.sandbox.server import sandbox
    from coworld_bundle.sandbox.switches import Switches
    from coworld_requests.ledger import DEMO_MARKER

    out = out or data_dir("demo")
    folder = out / "ab"
    with locked(out), sandbox(sample_episodes().episodes, Switches(pace=0.1)) as running:
        # The last demo's requests went with its sandbox, so there is nothing to resume.
        if (folder / DEMO_MARKER).exists():
            shutil.rmtree(folder)
        elif folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} exists, and the demo did not make it. Choose another --out.")
        write_file(folder / DEMO_MARKER, "")
        click.echo("The sandbox replays recorded Crewrift games; no policy is run and no credit is spent.")
        click.echo("rookie:v1 waits before it hunts. rookie:v2 does not. Did that help?")
        _show(run, "ab", "run", arguments=[*SAMPLE_AB, "--server", running.url, "--out", folder])
        arms = [folder / "baseline", folder / "candidate"]
        _show(survey, "survey", arguments=[*arms, "--highlight", "rookie:v2", "--out", out / "survey.html"])


def _show(command: click.Command, *name: str, arguments: list[str | Path]) -> None:
    click.echo(f"\n$ {command_line(*name, *arguments)}")
    try:
        command.main([*map(str, arguments), "--no-preferences"])
    except SystemExit as ended:
        if ended.code:
            raise
