"""`ab run`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_ab.cli.options import take_terms, terms_options
from coworld_requests.options import budget_option, deadline_option, interval_option, setup_options
from coworld_shared.command import (
    FOLDER,
    Command,
    answer,
    command_line,
    dry_run_option,
    json_option,
    server_option,
    shown,
)
from coworld_shared.files import data_dir
from coworld_shared.progress import progress
from coworld_warehouse.cli.building import expander_option

if TYPE_CHECKING:
    from coworld_ab.plan import Question
    from coworld_shared.platform.client import Client

EXIT_CODES = {"deadline": 1, "no events": 1, "credits": 3}


@click.command(
    cls=Command,
    preferences=("league", "division", "opponents", "episodes", "overrides", "private", "budget", "expander"),
)
@click.option("--baseline", required=True, metavar="NAME:vN", help="The best version so far.")
@click.option("--candidate", required=True, metavar="NAME:vM", help="The same, with the one change.")
@click.option(
    "-n", "--num", type=click.IntRange(2, 5000), default=50, show_default=True, help="Usable episodes per arm, at most."
)
@terms_options
@setup_options
@click.option("--top", type=click.IntRange(1, 100), help="Opponents are the best N. Default: one for each free seat.")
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
def run(
    out: Path | None, interval: float, deadline: float, server: str | None, dry_run: bool, as_json: bool, **flags: Any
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
    from coworld_ab.plan import Question
    from coworld_ab.run import ARMS, RESUMABLE, run_ab
    from coworld_ab.waves import Limits
    from coworld_requests.watch import Watch
    from coworld_shared.platform.client import Client
    from coworld_warehouse.settings import Settings

    terms, settings = take_terms(flags), Settings.finding(flags.pop("expanders"))
    limits = Limits(flags.pop("budget"), flags.pop("wave"), flags.pop("futility"))
    question = Question(terms=terms, **flags)
    with Client.connect(server) as client:
        folder = out or data_dir("ab", question.folder_name(client.server), create=not dry_run)
        if dry_run:
            _rehearse(client, question, folder, limits.budget, bool(settings.expanders), as_json)
            return
        with progress("Usable episodes") as advance:
            watch = Watch(client, interval, deadline)
            done = run_ab(client, question, folder, limits=limits, settings=settings, watch=watch, advance=advance)
    document = wording.save_run(done)
    lines = [
        *wording.text(done.comparison),
        "",
        wording.why_it_stopped(done),
        f"Report: {shown(folder / 'report.html')}",
    ]
    if done.stopped not in RESUMABLE:
        lines.append(
            f"Next: {command_line('survey', *(folder / arm for arm in ARMS), '--highlight', done.comparison.candidate)}"
        )
    answer(lines, document, as_json)
    sys.exit(EXIT_CODES.get(done.stopped, 0))


def _rehearse(
    client: "Client", question: "Question", folder: Path, budget: float | None, can_expand: bool, as_json: bool
) -> None:
    from coworld_ab.analysis import unmeasurable
    from coworld_ab.plan import make_plan
    from coworld_ab.rule import resolvable
    from coworld_ab.run import resume
    from coworld_requests.credits import CREDITS_PER_EPISODE, balance_line, cost_line
    from coworld_warehouse.metrics import described

    if ledger := resume(client, question, folder):
        state = "is over, and would only be reported" if ledger.closed else "would resume"
        answer([f"The run in {shown(folder)} {state}. Nothing was sent."], {"resumes": str(folder.absolute())}, as_json)
        return
    plan, total = make_plan(client, question), 2 * question.num
    metric = described(question.terms.target, [plan.game])
    if metric.kind == "rate":
        reach = f"about {100 * min(1, resolvable(0.5, question.num)):.0f} points"
    else:
        reach = f"about {resolvable(2, question.num):.1f} of its standard deviation (`ab plan` puts a number on that)"
    lines = [
        f"Would play up to {question.num} usable games each of {plan.baseline} and {plan.candidate} in {plan.where}.",
        f"Roles: {f'forced to {question.role}' if question.role else 'natural'}. Decided by: {metric.name}.",
        f"Opponents, the same in both arms: {', '.join(plan.opponents) or 'none (self-play)'}"
        + " (some sit twice, to fill the seats)" * (len(set(plan.opponents)) < len(plan.opponents)),
        f"At this size, {metric.name} must move by {reach} to show.",
        f"{cost_line(total)} Games that die are replaced, at extra cost; --budget caps it.",
        balance_line(client, total),
    ]
    if budget is not None and budget < total * CREDITS_PER_EPISODE[1]:
        lines.append(f"Above {budget / total:.2g} credits an episode, the budget of {budget:g} will stop it early.")
    if not can_expand and unmeasurable([question.terms.target], plan.game, None):
        lines.append(
            f"No expander is set. If {metric.name} needs events that only one can give, as in Crewrift, the run will "
            "pause after its first wave: pass --expand-replay."
        )
    lines.append("Nothing was sent. Next: the same command without --dry-run.")
    answer(lines, asdict(plan) | {"episodes": total}, as_json)
