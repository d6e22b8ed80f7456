"""The `probe` command."""

import sys
from pathlib import Path

import click

from coworld_refit import probe as probing
from coworld_refit.signals import tidy_on_terminate
from coworld_shared.blobs import Blob
from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import FILE, FOLDER, json_option
from coworld_shared.errors import InputError
from coworld_shared.terminal import shown
from coworld_shared.words import listing

_MOST_SHOWN = 4000


@click.command(cls=Command)
@click.argument("program", type=FILE)
@click.argument("args", nargs=-1)
@click.option("--engine", type=FOLDER, required=True, help="The engine's checkout.")
@click.option("--inside", type=FOLDER, default=".", help="The folder of the checkout to put it in. Default: its root.")
@click.option(
    "--command",
    "templates",
    multiple=True,
    metavar="TEMPLATE",
    help="A step for any language but Nim; repeat for each. It may use {probe}, {binary}, {engine} and {scratch}.",
)
@click.option("--timeout", type=click.FloatRange(0.1, 86400), default=300, show_default=True, help="Seconds in all.")
@click.option("-o", "--out", type=FOLDER, help="Where its output is saved. Default: under .coworld-skills/probes/.")
@click.option("--dry-run", is_flag=True, help="Show the commands, and touch nothing.")
@json_option
def probe(
    program: Path,
    args: tuple[str, ...],
    engine: Path,
    inside: Path,
    templates: tuple[str, ...],
    timeout: float,
    out: Path | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Ask the engine itself: compile and run PROGRAM inside its checkout, and leave the checkout as it was.

    ARGS go to the program, which runs in the checkout's root. Put -- before any that start with a dash.

    \b
    Example:
      coworld-skills probe cooldown.nim --engine ../crewrift
      coworld-skills probe ranges.c --engine ../game --command "cc -I. {probe} -o {binary}" --command "{binary}"
    """
    if not templates and program.suffix.lower() != ".nim":
        raise InputError(f'Only Nim is built in. Say how to run {program.name}, as in --command "python3 {{probe}}".')
    if templates and not any("{probe}" in template for template in templates):
        raise InputError("No --command names {probe}, so the program would never be used. Add it to one.")
    templates = templates or probing.NIM
    if dry_run:
        lines = [f"Would copy {shown(program)} into {shown(engine / inside)} as {{probe}}, run these and remove it:"]
        answer([*lines, *(f"  {template}" for template in templates)], {"commands": templates}, as_json)
        return
    with tidy_on_terminate():
        done = probing.probe(program, engine, inside, templates, args, timeout, out or probing.default_out(program))
    said, errors = (Blob(file).stored(_MOST_SHOWN).decode(errors="replace") for file in (done.stdout, done.stderr))
    cut = max(done.stdout.stat().st_size, done.stderr.stat().st_size if done.code != 0 else 0) > _MOST_SHOWN
    lines = [text.rstrip() for text in (said, errors if done.code != 0 else "") if text.strip()]
    lines += [f"Cut at {_MOST_SHOWN:,} bytes; the files have it all."] * cut
    if done.code != 0:
        ended = f"was stopped after {timeout:g} s; raise --timeout" if done.code is None else f"exited with {done.code}"
        lines.append(f"The probe failed: step {done.step} of {len(templates)} {ended}.")
    if done.moved:
        lines.append(f"Moved out of the checkout: {listing(shown(Path(path)) for path in done.moved)}.")
    lines.append(
        f"The checkout's own {listing(done.changed)} changed. Restore it with git."
        if done.changed
        else "The checkout is as it was."
    )
    lines.append(f"Output: {shown(done.stdout)}, with {done.stderr.name} beside it.")
    document = {"exit_code": done.code, "timed_out": done.code is None, "step": done.step, "stdout": said, "cut": cut}
    document |= {"stdout_file": str(done.stdout), "stderr_file": str(done.stderr)}
    answer(lines, document | {"moved": done.moved, "changed": done.changed}, as_json)
    sys.exit(0 if done.code == 0 and not done.changed else 1)
