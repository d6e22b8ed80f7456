"""`ab run`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_ab.cli.options import terms_options
from coworld_ab.question import FEWEST_GAMES, MOST_GAMES, Question, Terms
from coworld_requests.brief import Brief
from coworld_requests.budget import HIGHEST_PRICE
from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import (
    BRIEF_OPTIONS,
    FOLDER,
    budget_option,
    deadline_option,
    dry_run_option,
    exclude_option,
    expander_option,
    gathered,
    interval_option,
    json_option,
    preferences_option,
    server_option,
)
from coworld_shared.preferences import Preferences
from coworld_shared.progress import progress
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import listing

if TYPE_CHECKING:
    from coworld_ab.run import Limits
    from coworld_shared.platform.client import Client

_num_option = click.option(
    "-n",
    "--num",
    type=click.IntRange(FEWEST_GAMES, MOST_GAMES),
    help=f"Usable episodes per arm, at most. Default: {Question.num}.",
)


@click.command(cls=Command)
@click.option("--baseline", required=True, metavar="NAME:vN", help="The best version so far.")
@click.option("--candidate", required=True, metavar="NAME:vM", help="The same, with the one change.")
@terms_options
@gathered("brief", Brief, _num_option, *BRIEF_OPTIONS, exclude_option)
@click.option(
    "--paired",
    type=click.IntRange(min=0),
    metavar="FIRST_SEED",
    help="Play both arms on the same seeds, from this one.",
)
@budget_option
@click.option(
    "--wave", type=click.IntRange(1, 100), help="Episodes per arm at a time. Default: about 14. More is faster."
)
@click.option("--futility/--no-futility", default=True, help="Stop once the lift is out of reach. Default: yes.")
@expander_option
@click.option("-o", "--out", type=FOLDER, help="The run's folder. Default: one for this pair under .coworld-skills/.")
@interval_option
@deadline_option
@server_option
@dry_run_option
@json_option
@preferences_option
def run(
    baseline: str,
    candidate: str,
    terms: Terms,
    brief: Brief,
    paired: int | None,
    budget: float | None,
    wave: int | None,
    futility: bool,
    expanders: tuple[str, ...],
    out: Path | None,
    interval: float,
    deadline: float,
    server: str | None,
    dry_run: bool,
    as_json: bool,
    preferences: Preferences,
) -> None:
    """Play both versions on matched requests, and give a verdict.

    This spends credits, in small waves, and stops on a verdict, on futility or at the budget. If it is killed or runs
    out of credits, the same command resumes it; no request is ever created twice.

    \b
    Example:
      coworld-skills ab run --baseline rookie:v1 --candidate rookie:v2 --league Crewrift \\
        --role imposter --target kills -n 24
    """
    from coworld_ab import wording
    from coworld_ab.decision import PAUSES
    from coworld_ab.resuming import default_folder
    from coworld_ab.run import Limits, run_ab
    from coworld_requests.watch import Watch
    from coworld_shared.platform.client import Client
    from coworld_warehouse.settings import Settings

    question = Question.of(baseline, candidate, terms, brief.preferring(preferences, "ab"), paired)
    settings = Settings().with_expanders(preferences.expanders(expanders))
    limits = Limits(preferences.fill("budget", budget), wave, futility, settings=settings)
    with Client.connect(server) as client:
        folder = out or default_folder(client, question, create=not dry_run)
        if dry_run:
            answer(*_dry_run(client, question, folder, limits), as_json, preferences)
            return
        with progress("Usable episodes") as advance:
            done = run_ab(client, question, folder, limits, Watch(client, interval, deadline), advance)
    result = done.match.comparison
    document = wording.save_run(done)
    lines = [*wording.text(result), "", wording.why_it_stopped(done), f"Report: {shown(folder / 'report.html')}"]
    if done.stopped not in PAUSES:
        arms = (folder / arm for arm in result.episodes)
        lines.append(f"Next: {command_line('survey', *arms, '--highlight', result.candidate)}")
    answer(lines, document, as_json, preferences)
    sys.exit(done.exit_code)


def _dry_run(client: "Client", question: Question, folder: Path, limits: "Limits") -> tuple[list[str], dict[str, Any]]:
    from coworld_ab.lineup import make_lineup
    from coworld_ab.resuming import resume
    from coworld_ab.rule import resolvable
    from coworld_requests.credits import forecast, read_account
    from coworld_warehouse.metrics import FIRED, find_metric

    ledger = resume(client, question, folder)
    if ledger:
        state = "is over, and would only be reported" if ledger.closed else "would resume"
        return [f"The run in {shown(folder)} {state}. Nothing was sent."], {"resumes": str(folder.absolute())}
    lineup = make_lineup(client, question)
    size = lineup.size(question.num)
    total = len(lineup.bodies) * size
    metric = find_metric(lineup.target, lineup.game)
    account = read_account(client)
    usual_price = account.price_in(lineup.coworld) if account else None
    if metric.kind == "rate":
        reach = f"about {100 * min(1, resolvable(0.5, size)):.0f} points"
    else:
        reach = f"about {resolvable(2, size):.1f} of its standard deviation (`ab plan` puts a number on that)"
    lines = [
        f"Would play up to {size} usable games each of {listing(lineup.policies.values())} in {lineup.where}.",
        f"Roles: {f'forced to {question.role}' if question.role else 'natural'}. Decided by: {metric.name}.",
        f"  {metric.meaning}",
        *lineup.seating,
        f"Opponents, the same in both arms: {', '.join(lineup.opponents) or 'none (self-play)'}"
        + " (some sit twice, to fill the seats)" * (len(set(lineup.opponents)) < len(lineup.opponents)),
        f"At this size, {metric.name} must move by {reach} to show.",
        *forecast(account, total, usual_price),
        "Games that die or hang are replaced, at extra cost; --budget caps it.",
    ]
    if limits.budget and limits.budget < total * (usual_price or HIGHEST_PRICE):
        price = limits.budget / total
        lines.append(f"Above {price:.2g} credits an episode, the budget of {limits.budget:g} will stop it early.")
    needs_events = metric not in lineup.game.metrics(lineup.game.traits([])) and not metric.name.startswith(FIRED)
    if needs_events and not limits.settings.expanders:
        lines.append(
            f"No expander is set. If {metric.name} needs events that only one can give, as in Crewrift, the run will "
            "pause after its first wave: pass --expand-replay."
        )
    lines.append("Nothing was sent. Next: the same command without --dry-run.")
    return lines, {key: value for key, value in asdict(lineup).items() if key != "published"} | {"episodes": total}
