"""The `vendor` command."""

import shlex
from pathlib import Path

import click

from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import FOLDER, json_option, server_option
from coworld_shared.terminal import shown
from coworld_shared.words import count, listing


@click.command(cls=Command)
@click.argument("repo", type=FOLDER, metavar="DIR")
@click.option("--league", metavar="ID|NAME", help="Fill in a new project's README from this league. Needs a login.")
@click.option(
    "--copy", is_flag=True, help="Copy the skills instead of linking them, as for a repo shared with Windows."
)
@click.option("--dry-run", is_flag=True, help="Show what would be written, and write nothing.")
@server_option
@json_option
def vendor(repo: Path, league: str | None, copy: bool, dry_run: bool, server: str | None, as_json: bool) -> None:
    """Put the bundle into a player's repository, where Claude Code and Codex find its skills.

    Rerun it to upgrade. It never overwrites your edits, or someone else's skill.

    \b
    Example:
      coworld-skills vendor ../my-player
    """
    from coworld_bundle.runtime import find_runtime
    from coworld_bundle.vendoring.install import AGENT_FOLDERS, HOME, install
    from coworld_shared.platform.client import Client

    runtime = None
    if league:
        with Client.connect(server) as client:
            runtime = find_runtime(client, league)
    made = install(repo, runtime, copy=copy, dry_run=dry_run)
    inside = sum(name.startswith(HOME) for name in made.write)
    copied = sum(name.startswith(AGENT_FOLDERS) for name in made.write)
    where = listing(sorted({str(Path(name).parent) for name in made.link}))
    parts = {
        f"{count(inside, 'file')} in {HOME}": inside,
        f"{count(len(made.link), 'link')} in {where}": made.link,
        f"{count(copied, 'copied file')} of the skills": copied,
        **{name: True for name in made.write if "/" not in name},
    }
    written = listing(part for part, any_ in parts.items() if any_)
    lines = [
        f"{'Would write' if dry_run else 'Wrote'} to {shown(repo)}: {written}."
        if any(parts.values())
        else f"{shown(repo)} is up to date."
    ]
    if made.remove:
        lines.append(
            f"{'Would remove' if dry_run else 'Removed'} what this version no longer has: {listing(made.remove, 5)}."
        )
    lines += [f"Left alone: {name} ({why})." for name, why in made.kept.items()]
    launcher = shlex.quote(shown(repo / HOME / "bundle/scripts/coworld_skills.py"))
    fill = "fill in README.md, " * ("README.md" in made.write)
    lines.append(
        "Next: the same command without --dry-run."
        if dry_run
        else f"Next: {fill}commit, and run: uv run {launcher} doctor"
    )
    document = {"bundle": str(made.repo / HOME), "written": sorted(made.write), "linked": sorted(made.link)}
    answer(lines, document | {"removed": made.remove, "kept": made.kept, "dry_run": dry_run}, as_json)
