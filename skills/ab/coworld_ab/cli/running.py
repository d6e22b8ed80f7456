"""`ab run`."""

import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_ab.cli.options import LocalFlags, local_options, refuse, terms_options, was_typed
from coworld_ab.question import FEWEST_GAMES, MOST_GAMES, Question, Terms
from coworld_requests.brief import Brief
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
from coworld_shared.errors import InputError
from coworld_shared.preferences import Preferences
from coworld_shared.progress import note, progress
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import listing

if TYPE_CHECKING:
    from coworld_ab.hosted.run import Limits
    from coworld_ab.runs.outcome import Run
    from coworld_shared.platform.client import Client

Answer = tuple[list[str], dict[str, Any], int]
"""The text, the JSON and the exit code."""

_num_option = click.option(
    "-n",
    "--num",
    type=click.IntRange(FEWEST_GAMES, MOST_GAMES),
    help=f"Usable episodes per arm of a planned run, at most. Default: {Question.num}.",
)


@click.command(cls=Command)
@click.option(
    "--baseline", metavar="NAME:vN", help="The version to beat. Default: the best so far, as `status` gives it."
)
@click.option(
    "--candidate",
    "candidates",
    required=True,
    multiple=True,
    metavar="NAME:vM",
    help="The same, with the one change. Repeat it for a race, which is always --until-decided.",
)
@click.option(
    "--until-decided",
    is_flag=True,
    help="Play on until it is a gain or a dud, with no fixed size. Needs --lift and --budget.",
)
@click.option("--fresh", is_flag=True, help="Reuse none of the baseline's saved games.")
@click.option("--head-to-head", is_flag=True, help="Both versions in the same games: a cheap screen, and no more.")
@click.option("--local", "is_local", is_flag=True, help="Screen two players of play.toml on this machine, for free.")
@local_options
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
@click.option(
    "--futility/--no-futility", default=True, help="Stop a planned run once a gain is unlikely to show. Default: yes."
)
@expander_option
@click.option("-o", "--out", type=FOLDER, help="The run's folder. Default: one for this pair under .coworld-skills/.")
@interval_option
@deadline_option
@server_option
@dry_run_option
@json_option
@preferences_option
def run(
    baseline: str | None,
    candidates: tuple[str, ...],
    until_decided: bool,
    fresh: bool,
    head_to_head: bool,
    is_local: bool,
    local: LocalFlags,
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
    """Play the versions on matched requests, and give a verdict.

    This spends credits, in small waves. With --until-decided it drops a dud early, and starts from the baseline's saved
    games; without, it plays up to -n games in each arm. If it is killed or stops at the budget, the same command
    resumes it; no request is ever created twice.

    \b
    Example:
      coworld-skills ab run --baseline rookie:v1 --candidate rookie:v2 --league Crewrift \\
        --until-decided --lift 15% --budget 300
      coworld-skills ab run --local --baseline painter --candidate mended --until-decided --lift 10%
    """
    from coworld_ab.hosted.run import Limits
    from coworld_ab.rules.rule import Pace
    from coworld_warehouse.building.settings import Settings

    is_open = until_decided or len(candidates) > 1
    if is_local:
        hosted = {"--budget": budget, "--division": brief.division, "--top": brief.top, "--exclude": brief.exclude}
        hosted |= {"--private": brief.private, "--fresh": fresh, "--interval": was_typed("interval")}
        refuse(hosted, "--local", "plays the players of play.toml, for free and with no saved games")
        refuse({"--seed": local.seed is not None and paired is not None}, "--paired", "gives the first seed itself")
        if not baseline:
            raise InputError("--local needs --baseline, the player of play.toml to beat.")
    else:
        given = {f"--{name}": value is not None for name, value in vars(local).items()}
        refuse(given, "Without --local, a run", "plays hosted games")
        budget = preferences.fill("budget", budget)
        brief = brief.preferring(preferences, "ab", sized=not is_open)
    if is_open:
        opener = "--until-decided" if until_decided else "A race"
        _require({"--lift": terms.lift, "--budget": budget or is_local}, opener)
        refuse({"-n": brief.num, "--margin": terms.margin, "--no-futility": not futility}, opener, "has no fixed size")
        refuse({"--paired": paired is not None}, opener, "cannot fix its seeds")
    if head_to_head:
        unfit = {"a second --candidate": candidates[1:], "--paired": paired is not None, "--role": brief.role}
        refuse(unfit | {"--seats": brief.seats > 1}, "--head-to-head", "seats two versions as equal rivals")
    how = {"paired": paired, "until_decided": is_open, "fresh": fresh and is_open, "head_to_head": head_to_head}
    question = Question.of(baseline or "", candidates, terms.preferring(preferences), brief, **how)
    settings = Settings().with_expanders(preferences.expanders(expanders))
    limits = Limits(budget, Pace(wave, futility), settings=settings, took_the_best=not baseline)
    if is_local:
        timeout = 60 * deadline if was_typed("deadline") else None
        league = preferences.values.get("league")
        lines, document, code = _local(question, limits, local, out, timeout, league, server, dry_run=dry_run)
    else:
        lines, document, code = _hosted(question, limits, out, interval, deadline, server, dry_run=dry_run)
    answer(lines, document, as_json, preferences)
    sys.exit(code)


def _hosted(
    question: Question,
    limits: "Limits",
    out: Path | None,
    interval: float,
    deadline: float,
    server: str | None,
    *,
    dry_run: bool,
) -> Answer:
    from coworld_ab.hosted.default_baseline import with_a_baseline
    from coworld_ab.hosted.resuming import default_folder, with_labels
    from coworld_ab.hosted.run import run_ab
    from coworld_ab.stored.journaling import earlier_answers
    from coworld_requests.watch import Watch
    from coworld_shared.platform.client import Client

    with Client.connect(server) as client:
        on_the_baseline = []
        if not question.baseline:
            question, why, out = with_a_baseline(client, question, out)
            on_the_baseline.append(why)
        folder = out or default_folder(client, question, create=not dry_run)
        answered = earlier_answers(with_labels(client, question), folder)
        if dry_run:
            lines, document = _dry_run(client, question, folder, limits)
            return [*answered, *on_the_baseline, *lines], document | {"answered": answered}, 0
        for line in [*answered, *on_the_baseline]:
            note(line)
        with progress("Usable episodes") as advance:
            done = run_ab(client, question, folder, limits, Watch(client, interval, deadline), advance)
    return _reported(done, answered, on_the_baseline)


def _local(
    question: Question,
    limits: "Limits",
    local: LocalFlags,
    out: Path | None,
    timeout: float | None,
    hosted_in: str | None,
    server: str | None,
    *,
    dry_run: bool,
) -> Answer:
    from coworld_ab.local.run import default_folder, prepare, run_locally
    from coworld_ab.local.seating import league_named

    play = local.load()
    play = replace(play, timeout=timeout or play.timeout)
    stage, asked = prepare(play, question, league_named(question.league, server), local.on_workers(), local.seed)
    lineup = asked.lineup
    if dry_run:
        size = "until it is decided" if question.until_decided else f"for up to {question.num:,} games each"
        lines = [f"Would screen {listing(stage.subjects)} on this machine, {size}. Decided by: {lineup.target}."]
        lines += [*lineup.seating, "Nothing was played. Next: the same command without --dry-run."]
        return lines, {key: value for key, value in asdict(lineup).items() if key != "published"}, 0
    with progress("Games played") as advance:
        done = run_locally(stage, asked, out or default_folder(asked), limits.pace, limits.settings, hosted_in, advance)
    return _reported(done, [], lineup.seating)


def _reported(done: "Run", answered: list[str], on_the_setup: list[str]) -> Answer:
    from coworld_ab.reporting import report, wording
    from coworld_ab.runs import outcome
    from coworld_ab.stored.record import PAUSES

    field = report.best_first(match.comparison for match in done.matches.values())
    lines = [*answered, *(wording.race_text(field) if len(field) > 1 else [])]
    lines += [
        *wording.text(field[0], is_paused=done.stopped in PAUSES),
        "",
        *on_the_setup,
        outcome.why_it_stopped(done),
    ]
    lines.append(f"Report: {shown(done.folder / 'report.html')}")
    if done.stopped not in PAUSES:
        games = dict.fromkeys([*done.match.base.episodes.paths, *done.match.cand.episodes.paths])
        lines.append(f"Next: {command_line('survey', *games, '--highlight', field[0].candidate)}")
    return lines, outcome.run_document(done) | {"answered": answered}, done.exit_code


def _require(flags: Mapping[str, object], by: str) -> None:
    absent = [flag for flag, value in flags.items() if not value]
    if absent:
        raise InputError(
            f"{by} needs {listing(absent)}. The lift is the smallest gain worth finding, such as 15%, and the budget "
            "is the credits at which to pause. `ab plan --lift N` gives the likely cost."
        )


def _dry_run(client: "Client", question: Question, folder: Path, limits: "Limits") -> tuple[list[str], dict[str, Any]]:
    from coworld_ab.hosted.history import flat_default
    from coworld_ab.hosted.league import present_build
    from coworld_ab.hosted.preview import episodes, preview
    from coworld_ab.hosted.resuming import resume
    from coworld_ab.hosted.run import plan_start
    from coworld_ab.stored.journaling import run_entry
    from coworld_ab.stored.setup import old_build
    from coworld_requests.credits import read_account

    ledger = resume(client, question, folder)
    if ledger:
        state = "would resume"
        if ledger.closed:
            state = "is over, and would only be reported, unless a change to game.toml has left it undecided"
            limit = limits.budget or ledger.about.budget
            within = f"within its budget of {limit:g} credits" if limit else "up to its size, with no --budget"
            state += f". Then it would buy more games, {within}"
        lines = [f"The run in {shown(folder)} {state}. Nothing was sent.", str(ledger.spending)]
        lineup = ledger.about.lineup
        build = None if ledger.closed or not lineup.game_version else present_build(client, lineup.league_id)
        if build and build != lineup.game_version:
            lines.append(
                f"Caution: {old_build(lineup.game_version, build).text} A gain would not support a submission."
            )
        entry = run_entry(folder)
        if entry and entry.verdict:
            lines.insert(0, f"Already answered on {entry}")
        return lines, {"resumes": str(folder.absolute())}
    start = plan_start(client, question, limits)
    lines = [*preview(question, start, limits, read_account(client))]
    if flat_default(question, start.lineup.concerns or []):
        lines.insert(0, f"This run would be refused, since {start.lineup.target} never varied in earlier games.")
        lines.append(f"Nothing was sent. Next: choose another --target, or name --target {start.lineup.target}.")
    else:
        lines.append("Nothing was sent. Next: the same command without --dry-run.")
    document = {key: value for key, value in asdict(start.lineup).items() if key != "published"}
    return lines, document | {
        "episodes": episodes(question, start, limits),
        "reused": start.reused and asdict(start.reused),
    }
