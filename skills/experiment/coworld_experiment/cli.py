"""The `experiment` commands."""

import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_ab.cli.running import EXIT_CODES
from coworld_requests.options import budget_option, deadline_option, interval_option
from coworld_shared.command import (
    FILE,
    PATH,
    Group,
    answer,
    command_line,
    dry_run_option,
    json_option,
    page_path,
    server_option,
    shown,
    standing_preferences,
    table,
)
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.files import name_after, portable, project_root, write_file
from coworld_shared.progress import progress
from coworld_warehouse.cli.building import expander_option

if TYPE_CHECKING:
    from coworld_experiment.design import Design
    from coworld_experiment.outcome import Outcome

_design_argument = click.argument("path", type=FILE, metavar="DESIGN.json")
_out_option = click.option("-o", "--out", type=PATH, help="The page. Default: one under .coworld-skills/.")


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
    path: Path, survey: Path | None, lead: int, episodes: tuple[Path, ...], as_json: bool, **given: str | None
) -> None:
    """Start a design file, blank or from a survey's lead.

    \b
    Example:
      coworld-skills experiment new slow-kill.json --policy rookie:v1 --episodes episodes/
    """
    from coworld_experiment.draft import draft, from_lead

    if path.exists():
        raise InputError(f"{path} exists already. Edit it, or choose another name.")
    fields = (from_lead(survey, lead) if survey else {}) | {key: value for key, value in given.items() if value}
    write_file(path, draft(path, fields, list(episodes)))
    lines = [f"Wrote {shown(path)}. Fill in its blanks.", f"Next: {command_line('experiment', 'check', path)}"]
    answer(lines, {"design": str(path.absolute())}, as_json)


@experiment.command(preferences=("expander",))
@_design_argument
@expander_option
@json_option
def check(path: Path, expanders: tuple[str, ...], as_json: bool) -> None:
    """Criticise a design. Exit code 1 means that it does not hold yet.

    \b
    Example:
      coworld-skills experiment check slow-kill.json
    """
    from coworld_experiment.critique import critique
    from coworld_experiment.design import Design

    points = critique(Design.read(path), expanders, standing_preferences())
    holds = not any(point.fails for point in points)
    lines = ["The design holds." if holds else "The design does not hold yet."]
    lines += [f"{'FAIL' if point.fails else 'note'} {point.code}: {point.text}" for point in points]
    lines.append(
        f"Next: {command_line('experiment', 'report', path)}" if holds else "Next: mend these, and check again."
    )
    answer(lines, {"holds": holds, "points": list(map(asdict, points))}, as_json)
    sys.exit(0 if holds else 1)


@experiment.command(preferences=("expander",))
@_design_argument
@_out_option
@expander_option
@json_option
def report(path: Path, out: Path | None, expanders: tuple[str, ...], as_json: bool) -> None:
    """Render a design for the human, with its result if it has run.

    \b
    Example:
      coworld-skills experiment report slow-kill.json --out slow-kill.html
    """
    from coworld_experiment.design import Design

    page = _write_page(Design.read(path), out, expanders)
    answer(
        [f"Page: {shown(page)}", "Show it to the human. Only their go-ahead allows `approve`."],
        {"page": str(page.absolute())},
        as_json,
    )


def _write_page(design: "Design", out: Path | None, expanders: tuple[str, ...]) -> Path:
    from coworld_experiment.critique import critique
    from coworld_experiment.page import page
    from coworld_experiment.records import Record

    record, place = Record.load(design.digest), page_path(out, "experiment", name_after([design.path]))
    points = [] if record or "format" not in design.fields else critique(design, expanders, standing_preferences())
    write_file(place, page(design, points, record))
    return place


@experiment.command(preferences=("expander",))
@_design_argument
@click.option("--by", required=True, metavar="NAME", help="The human who gave the go-ahead.")
@click.option("--words", required=True, help="What they said.")
@expander_option
@json_option
def approve(path: Path, by: str, words: str, expanders: tuple[str, ...], as_json: bool) -> None:
    """Record the human's go-ahead, and lock the design as it is now.

    \b
    Example:
      coworld-skills experiment approve slow-kill.json --by Robin --words "Yes, run it."
    """
    from coworld_experiment.critique import claim_of, critique
    from coworld_experiment.design import Design
    from coworld_experiment.records import Record, now

    design = Design.read(path)
    if not (by.strip() and words.strip()):
        raise InputError("--by and --words record a real go-ahead, so neither may be empty.")
    if faults := [point.text for point in critique(design, expanders, standing_preferences()) if point.fails]:
        raise CoworldError("\n  ".join(["A design that does not hold cannot be approved.", *faults]))
    record = Record.load(design.digest)
    record = record or Record(design.digest, portable(path), design.fields, claim_of(design), by, words, now())
    record.save()
    lines = [
        f"Approved by {record.approved_by}, as design {record.digest}.",
        f"Next: {command_line('experiment', 'run', path)}",
    ]
    answer(lines, {"digest": record.digest}, as_json)


@experiment.command(preferences=("budget", "expander"))
@_design_argument
@_out_option
@budget_option
@expander_option
@interval_option
@deadline_option
@server_option
@dry_run_option
@json_option
def run(path: Path, out: Path | None, dry_run: bool, as_json: bool, **flags: Any) -> None:
    """Carry out an approved design. It is judged once; a rerun resumes it, or repeats its result.

    \b
    Example:
      coworld-skills experiment run slow-kill.json
    """
    from coworld_experiment.design import Design
    from coworld_experiment.records import Record, now, past_records

    design = Design.read(path)
    if (record := Record.load(design.digest)) is None:
        changed = any(past.file == portable(path) for past in past_records())
        state = "has changed since it was approved" if changed else "has not been approved"
        raise CoworldError(
            f"{path} {state}. Show the human its report, and record their go-ahead with `experiment approve`."
        )
    if record.outcome is None and dry_run:
        cost = f"play about {2 * design.instrument['num']} episodes" if design.kind == "run" else "run a free query"
        answer([f"Would {cost}. Nothing was sent."], {"kind": design.kind}, as_json)
        return
    if record.outcome is None:
        outcome = _carry_out(design, flags)
        record = replace(record, ran_at=now(), result=outcome.result, outcome=asdict(outcome))
        record.save()
    page, found = _write_page(design, out, flags["expanders"]), record.outcome or {}
    lines = [f"{str(record.result).upper()}: {record.hypothesis}", found["evidence"], *found["counted"]]
    lines += [f"Guard failed, so do not ship: {name}" for name in found["failed_guards"]]
    lines += [
        *(f"Caution: {line}" for line in found["notes"]),
        f"Page: {shown(page)}",
        f"Next, take the {record.result} branch of the design's rule: {design.text('decision_rule')}",
    ]
    answer(lines, found | {"page": str(page.absolute())}, as_json)


def _carry_out(design: "Design", flags: dict[str, Any]) -> "Outcome":
    from coworld_ab import wording
    from coworld_ab.run import RESUMABLE, run_ab
    from coworld_ab.waves import Limits
    from coworld_experiment.evidence import Evidence
    from coworld_experiment.matched import question_of, reader_of
    from coworld_experiment.outcome import from_query, from_run
    from coworld_experiment.records import record_folder
    from coworld_requests.watch import Watch
    from coworld_shared.platform.client import Client
    from coworld_warehouse.settings import Settings

    if design.kind == "query" and (evidence := Evidence.load(design, flags["expanders"])):
        return from_query(design, evidence)
    with Client.connect(flags["server"]) as client, progress("Usable episodes") as advance:
        done = run_ab(
            client,
            question_of(design),
            record_folder(design.digest) / "run",
            limits=Limits(flags["budget"], also_measured=tuple(design.all_metrics)),
            settings=Settings.finding(flags["expanders"]),
            watch=Watch(client, flags["interval"], flags["deadline"]),
            advance=advance,
        )
    wording.save_run(done)
    if done.stopped in RESUMABLE:
        error = CoworldError(wording.why_it_stopped(done))
        error.exit_code = EXIT_CODES.get(done.stopped, 1)
        raise error
    return from_run(design, done.comparison, reader_of(design, done))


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
    rows = [[r.ran_at or r.approved_at, r.result or "not run", r.hypothesis, shown(root / r.file)] for r in records]
    lines = (
        table(["when", "result", "hypothesis", "design"], rows)
        if rows
        else ["No experiment has been approved here yet."]
    )
    answer(lines, {"experiments": list(map(asdict, records))}, as_json)
