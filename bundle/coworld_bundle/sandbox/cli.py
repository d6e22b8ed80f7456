"""The `sandbox` command."""

import contextlib
import threading
from collections import Counter
from pathlib import Path

import click

from coworld_bundle.sample import SAMPLE, SAMPLE_AB, sample_episodes
from coworld_bundle.sandbox.switches import CONDITIONS, FAULTS, Switches
from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import PATH, json_option
from coworld_shared.errors import InputError
from coworld_shared.terminal import command_line
from coworld_shared.words import count, listing

_FAULT_HELP = "\n\n".join(
    f"\b\n{title}:\n" + "\n".join(f"  {name:18} {effect}" for name, effect in effects.items())
    for title, effects in {"Faults": FAULTS, "Conditions, from the Nth request on with =N": CONDITIONS}.items()
)


@click.command(cls=Command, epilog=_FAULT_HELP)
@click.argument("paths", nargs=-1, type=PATH, metavar="[EPISODES_DIR]...")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
@click.option(
    "--pace", type=click.FloatRange(0, 3600), default=0.25, show_default=True, help="Seconds between episodes."
)
@click.option("--latency", type=click.FloatRange(0, 60000), default=0, metavar="MS", help="Delay every answer.")
@click.option("--fault", "faults", multiple=True, metavar="NAME[=TIMES]", help="Misbehave, once by default; see below.")
@click.option(
    "--clone", is_flag=True, help="Repeat recordings when they run out. For load tests: it fakes significance."
)
@click.option("--credits", type=float, default=1000, show_default=True, help="The make-believe balance.")
@click.option("--token", help="Refuse calls that lack this bearer token.")
@click.option("--mine", metavar="NAME", help="The policy that the caller owns. Default: the one recorded most.")
@json_option
def sandbox(
    paths: tuple[Path, ...],
    port: int,
    pace: float,
    latency: float,
    faults: tuple[str, ...],
    clone: bool,
    credits: float,
    token: str | None,
    mine: str | None,
    as_json: bool,
) -> None:
    """Rehearse any workflow on recorded games, with no login and no credits.

    Serves the platform's API on this machine until it is stopped. It replays recordings and does not run anyone's
    policy. Without a folder, it serves the sample Crewrift games.

    \b
    Example:
      coworld-skills sandbox --port 8900 &
      coworld-skills ab run --server http://127.0.0.1:8900 ...
    """
    from coworld_bundle.sandbox.deck import inventory
    from coworld_bundle.sandbox.server import sandbox as start
    from coworld_shared.episodes.reader import read_episodes
    from coworld_shared.platform.ladder import Ladder

    switches = Switches(pace, latency / 1000, clone, token, credits, _parse_faults(faults))
    episodes = read_episodes(*paths) if paths else sample_episodes()
    with start(episodes.episodes, switches, port=port, mine=mine) as running:
        catalogue = running.state.catalogue
        lines = [
            f"Sandbox at {running.url}",
            "It replays recordings. It does not run anyone's policy, so its answers say nothing about yours.",
            "Recordings repeat, so any verdict is fake." if clone else "Each is dealt once; restart it to deal again.",
        ]
        for world in catalogue.worlds:
            lines += [
                f"League {world.league['name']}: {Ladder.parse(world.league)}.",
                *(f"  {line}" for line in inventory(world)),
            ]
        if not any(episode.files for episode in episodes.episodes):
            lines.append("These recordings have results but no replays, so there are no events to query or refit on.")
        if catalogue.left_out:
            lines.append(f"Left out: {count(catalogue.left_out, 'recording')} of other game versions.")
        if not paths or paths == (SAMPLE,):
            lines.append(f"Next: {command_line('ab', 'run', *SAMPLE_AB, '--server', running.url)}")
        else:
            lines.append(f"Next: export COGAMES_API_URL={running.url}, or pass that as --server")
        leagues = {world.league["name"]: inventory(world) for world in catalogue.worlds}
        answer(lines, {"server": running.url, "leagues": leagues}, as_json)
        with contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()


def _parse_faults(typed: tuple[str, ...]) -> Counter[str]:
    faults = Counter[str]()
    for name, _, times in (fault.partition("=") for fault in typed):
        if name not in FAULTS | CONDITIONS or not (times or "1").isdecimal():
            raise InputError(
                f"--fault takes NAME or NAME=TIMES, where NAME is one of {listing(FAULTS | CONDITIONS, 40)}."
            )
        faults[name] += int(times or 1)
    return faults
