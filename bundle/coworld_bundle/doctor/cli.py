"""The `doctor` command."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import FILE, json_option, server_option
from coworld_shared.errors import CoworldError, InputError, PlatformError
from coworld_shared.files import write_file
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import listing

if TYPE_CHECKING:
    from coworld_bundle.doctor.checks import Check
    from coworld_bundle.runtime import Runtime


@click.command(cls=Command)
@click.option(
    "--league", metavar="ID|NAME", help="Also print the official commands that get a player into this league."
)
@click.option(
    "--expand-replay", "expanders", multiple=True, metavar="PROGRAM", help="Default: the preferences' expander."
)
@click.option("--report", is_flag=True, help="Draft an issue, with no secrets, for when docs and behaviour disagree.")
@click.option("--command", help="For --report: what was run. Default: the last command that the platform failed.")
@click.option("--expected", help="For --report: what the docs say, and where.")
@click.option("--observed", help="For --report: what happened.")
@click.option("--id", "ids", multiple=True, help="For --report: a request's or episode's id or link.")
@click.option("-o", "--out", type=FILE, help="For --report: also save the draft here.")
@server_option
@json_option
def doctor(
    league: str | None,
    expanders: tuple[str, ...],
    report: bool,
    out: Path | None,
    server: str | None,
    as_json: bool,
    command: str | None,
    expected: str | None,
    observed: str | None,
    ids: tuple[str, ...],
) -> None:
    """Check uv, Docker, the server, the login, credits, the expander and free disk, and say how to fix each.

    It also prints the commit that the league's game was built from, which an expander has to match.
    Exit code 1 means that a check failed. A warning holds up only some work.

    \b
    Example:
      coworld-skills doctor --league Crewrift
      coworld-skills doctor --report --expected "The guide says that results are readable" --id ereq_...
    """
    from coworld_bundle.doctor import checks, issue
    from coworld_shared.platform.auth import is_loopback, resolve_server

    if not report and (out or command or expected or observed or ids):
        raise InputError("--command, --expected, --observed, --id and --out go with --report. Add it.")
    address = resolve_server(server)
    found, runtime = _examine(address, league, expanders)
    if report:
        text = issue.draft(address, found, runtime, command=command, expected=expected, observed=observed, ids=ids)
        if out:
            write_file(out, text)
        then = f"Next: fill in any blanks{f' in {shown(out)}' if out else ''}, "
        then += f"and have a person read it and file it at {issue.TRACKER}"
        if is_loopback(address):
            then = f"Caution: {address} is on this machine, so this may be no fault of the platform.\n{then}"
        answer([text, then], {"issue": text, "tracker": issue.TRACKER}, as_json)
        return
    failed = [check.name for check in found if check.state == checks.FAIL]
    lines = [f"Not ready: mend the {listing(dict.fromkeys(failed))}." if failed else "Ready."]
    for check in found:
        lines.append(
            f"  {check.state.upper() if check.state == checks.FAIL else check.state:4}  {check.name:11}  {check.detail}"
        )
        lines += [f"{'':21}Fix: {check.fix}"] if check.fix else []
    if runtime:
        lines += ["", f"{runtime.league} plays {runtime.coworld}, which is {runtime.kind}: {runtime.artifact}."]
        lines += [f"{label}: {link}" for label, link in runtime.links.items()]
        lines += [f"  # {step}\n  {command}" for step, command in runtime.steps.items()]
    lines.append("Next: run this again." if failed else f"Next: {command_line('request', 'resolve', server=server)}")
    answer(
        lines, {"ready": not failed, "checks": list(map(asdict, found)), "league": runtime and asdict(runtime)}, as_json
    )
    sys.exit(1 if failed else 0)


def _examine(address: str, league: str | None, typed: tuple[str, ...]) -> tuple[list["Check"], "Runtime | None"]:
    """The checks, and the runtime of a `league` that was asked for."""
    from coworld_bundle.doctor import checks, expanders, source
    from coworld_bundle.runtime import find_runtime
    from coworld_shared.platform.auth import load_token
    from coworld_shared.platform.client import Client
    from coworld_shared.platform.session import Session

    found = [checks.uv(), checks.docker(), *checks.platform(address)]
    passed = {check.name for check in found if check.state == checks.OK}
    preferences, about_preferences = checks.preferences()
    found += about_preferences
    named = league or (preferences.values.get("league") if preferences else None)
    episodes = expanders.downloaded()
    game = expanders.likely_game(named, episodes)
    runtime = None
    if not league and "server" not in passed:
        found.append(source.unchecked("The server does not answer."))
    elif named or game in (expanders.CREWRIFT, None):
        try:  # leagues can be read with no login, and a newcomer needs these commands before having one
            session = Session(address, load_token(address) if "login" in passed else None)
            with Client(session) as client:
                runtime = find_runtime(client, named or "Crewrift")
                found.append(source.check_source(runtime))
        except CoworldError as error:
            if league and not isinstance(error, PlatformError):
                raise
            if league:
                found.append(checks.Check("league", checks.FAIL, str(error)))
            found.append(source.unchecked("The league could not be looked up." if league else str(error)))
    if runtime and named:
        game = runtime.game
    found += expanders.check_all(preferences.expanders(typed) if preferences else typed, game, episodes)
    return [*found, checks.disk()], runtime if league else None
