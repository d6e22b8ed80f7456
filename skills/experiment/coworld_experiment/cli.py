"""The `experiment` commands."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from coworld_shared.cli.command import Group, answer, page_path
from coworld_shared.cli.options import (
    FILE,
    PATH,
    budget_option,
    deadline_option,
    dry_run_option,
    expander_option,
    interval_option,
    json_option,
    page_option,
    preferences_option,
    server_option,
)
from coworld_shared.errors import InputError
from coworld_shared.files import name_after, project_root, write_file
from coworld_shared.preferences import Preferences
from coworld_shared.progress import note
from coworld_shared.terminal import command_line, shown, table

if TYPE_CHECKING:
    from coworld_experiment.design import Design
    from coworld_warehouse.measurements import EventSource

_design_argument = click.argument("path", type=FILE, metavar="DESIGN.json")


def _open(path: Path, expanders: tuple[str, ...], preferences: Preferences) -> tuple["Design", "EventSource"]:
    from coworld_experiment.design import Design
    from coworld_warehouse.measurements import EventSource

    return Design.read(path), EventSource.from_flags(None, expanders, preferences)


def _write_page(design: "Design", source: "EventSource", preferences: Preferences, out: Path | None) -> Path:
    from coworld_experiment.page import keep_a_verdict, page

    place = page_path(out, "experiment", name_after([design.path]))
    keep_a_verdict(place, design)
    write_file(place, page(design, source, preferences.values))
    return place


@click.group(cls=Group)
def experiment() -> None:
    """Test one hypothesis so that it could fail: new, check, report, approve, run.

    \b
    Example:
      coworld-skills experiment new slow-kill.json --survey survey.json --lead 1 --episodes episodes/
    """


@experiment.command()
@_design_argument
@click.option("--survey", type=FILE, help="The file that `survey --json FILE` wrote.")
@click.option(
    "--lead", type=click.IntRange(min=1), default=1, show_default=True, help="Which of its leads to start from."
)
@click.option("--hypothesis", help="One sentence.")
@click.option("--policy", metavar="NAME:vN")
@click.option("--metric")
@click.option("--role")
@click.option("--episodes", multiple=True, type=PATH, metavar="DIR", help="The games to query.")
@json_option
def new(
    path: Path,
    survey: Path | None,
    lead: int,
    episodes: tuple[Path, ...],
    hypothesis: str | None,
    policy: str | None,
    metric: str | None,
    role: str | None,
    as_json: bool,
) -> None:
    """Start a design file, blank or from a survey's lead.

    \b
    Example:
      coworld-skills experiment new slow-kill.json --policy rookie:v1 --episodes episodes/
    """
    from coworld_experiment.draft import draft, from_lead

    if path.exists():
        raise InputError(f"{path} exists already. Edit it, or choose another name.")
    given = {"hypothesis": hypothesis, "policy": policy, "metric": metric, "role": role}
    fields = (from_lead(survey, lead) if survey else {}) | {key: value for key, value in given.items() if value}
    write_file(path, draft(path, fields, list(episodes)))
    lines = [f"Wrote {shown(path)}. Fill in its blanks.", f"Next: {command_line('experiment', 'check', path)}"]
    answer(lines, {"design": str(path.absolute())}, as_json)


@experiment.command()
@_design_argument
@expander_option
@json_option
@preferences_option
def check(path: Path, expanders: tuple[str, ...], as_json: bool, preferences: Preferences) -> None:
    """Criticise a design. Exit code 1 means that it does not hold yet.

    \b
    Example:
      coworld-skills experiment check slow-kill.json
    """
    from coworld_experiment.critique import critique

    points = critique(*_open(path, expanders, preferences), preferences.values)
    holds = not any(point.fails for point in points)
    said = [f"{'FAIL' if point.fails else 'note'} {point.code}: {point.text}" for point in points]
    answered = sum(point.code.endswith("_before") for point in points)  # these come first
    lines = [*said[:answered], "The design holds." if holds else "The design does not hold yet.", *said[answered:]]
    lines.append(
        f"Next: {command_line('experiment', 'report', path)}" if holds else "Next: mend these, and check again."
    )
    answer(lines, {"holds": holds, "points": list(map(asdict, points))}, as_json, preferences)
    sys.exit(0 if holds else 1)


@experiment.command()
@_design_argument
@page_option
@expander_option
@json_option
@preferences_option
def report(path: Path, out: Path | None, expanders: tuple[str, ...], as_json: bool, preferences: Preferences) -> None:
    """Render a design for the human, with its result if it has run.

    \b
    Example:
      coworld-skills experiment report slow-kill.json --out slow-kill.html
    """
    from coworld_experiment.page import earlier_verdicts
    from coworld_experiment.records import load_record
    from coworld_experiment.wording import cost

    design, source = _open(path, expanders, preferences)
    page = _write_page(design, source, preferences, out)
    lines = [*earlier_verdicts(design), f"Page: {shown(page)}"]
    if load_record(design.digest) is None:
        lines += [*cost(design), "Show it to the human. Only their go-ahead allows `approve`."]
    answer(lines, {"page": str(page.absolute())}, as_json, preferences)


@experiment.command()
@_design_argument
@click.option("--by", required=True, metavar="NAME", help="The human who gave the go-ahead.")
@click.option("--words", required=True, help="What they said.")
@expander_option
@json_option
@preferences_option
def approve(
    path: Path, by: str, words: str, expanders: tuple[str, ...], as_json: bool, preferences: Preferences
) -> None:
    """Record the human's go-ahead, and lock the design as it is now.

    \b
    Example:
      coworld-skills experiment approve slow-kill.json --by Robin --words "Yes, run it."
    """
    from coworld_experiment import approval
    from coworld_experiment.earlier_runs import earlier_runs

    design, source = _open(path, expanders, preferences)
    record = approval.approve(design, by, words, source, preferences.values)
    lines = [
        f"Approved by {record.approved_by}, as design {record.digest}.",
        *map(str, earlier_runs(design)),
        f"Next: {command_line('experiment', 'run', path)}",
    ]
    answer(lines, {"digest": record.digest}, as_json, preferences)


@experiment.command()
@_design_argument
@page_option
@budget_option
@expander_option
@interval_option
@deadline_option
@server_option
@dry_run_option
@json_option
@preferences_option
def run(
    path: Path,
    out: Path | None,
    budget: float | None,
    expanders: tuple[str, ...],
    interval: float,
    deadline: float,
    server: str | None,
    dry_run: bool,
    as_json: bool,
    preferences: Preferences,
) -> None:
    """Carry out an approved design. It is judged once; a rerun resumes it, or repeats its result.

    \b
    Example:
      coworld-skills experiment run slow-kill.json
    """
    from coworld_experiment.approval import require_approval
    from coworld_experiment.carrying_out import PausedError, carry_out
    from coworld_experiment.earlier_runs import earlier_runs
    from coworld_experiment.page import earlier_verdicts
    from coworld_experiment.rehearsals import is_only_rehearsed
    from coworld_experiment.wording import cost, on_judging_again, on_the_size

    design, source = _open(path, expanders, preferences)
    budget = preferences.fill("budget", budget)
    record = require_approval(design)
    if dry_run and (record.outcome is None or is_only_rehearsed(design, record, server)):
        work = f"play about {2 * design.instrument.num} episodes" if design.kind == "run" else "run a free query"
        lines = [*map(str, earlier_runs(design)), f"Would {work}. Nothing was sent.", *cost(design)]
        answer(lines, {"kind": design.kind}, as_json, preferences)
        return
    if dry_run and record.may_be_judged_again:
        answer(on_judging_again(design, budget), {"kind": design.kind}, as_json, preferences)
        return
    try:
        ruling = carry_out(design, source, server, budget, interval, deadline)
    except PausedError:
        note(f"Page: {shown(_write_page(design, source, preferences, out))}")
        raise
    page = _write_page(design, source, preferences, out)
    lines = [
        f"{ruling.result.upper()}: {design.text('hypothesis')}",
        ruling.evidence,
        *on_the_size(design, ruling),
        *earlier_verdicts(design),
        *ruling.counted,
        *ruling.guards,
        *(f"Guard failed, so do not ship: {name}" for name in ruling.failed_guards),
        *(f"Caution: {line}" for line in ruling.notes),
        f"Page: {shown(page)}",
        f"Next, take the {ruling.result} branch of the design's rule: {design.text('decision_rule')}",
    ]
    answer(lines, ruling.to_json() | {"page": str(page.absolute())}, as_json, preferences)


@experiment.command("list")
@json_option
def list_experiments(as_json: bool) -> None:
    """List this repo's approved experiments, so that refuted ideas stay refuted.

    \b
    Example:
      coworld-skills experiment list
    """
    from coworld_experiment.records import past_records

    records = past_records()
    root = project_root()
    rows = []
    documents = []
    for record in records:
        is_rehearsal = bool(record.outcome and record.outcome.is_rehearsal)
        result = f"{record.result or 'not run'}{' (rehearsal)' * is_rehearsal}"
        rows.append([record.ran_at or record.approved_at, result, record.hypothesis, shown(root / record.file)])
        documents.append(record.to_json())
    lines = table(["when", "result", "hypothesis", "design"], rows) if rows else ["No experiment is approved here yet."]
    lines.append(f"Those of other checkouts are in the journal: {command_line('status', 'experiment')}")
    answer(lines, {"experiments": documents}, as_json)
