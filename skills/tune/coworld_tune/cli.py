"""`tune`."""

import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from coworld_ab.cli.options import LocalFlags, local_options, open_terms_options, refuse, was_typed
from coworld_ab.question import Question, Terms
from coworld_requests.brief import Brief
from coworld_shared.cli.command import Command, answer
from coworld_shared.cli.options import (
    BRIEF_OPTIONS,
    FILE,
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
from coworld_shared.files import write_file
from coworld_shared.preferences import Preferences
from coworld_shared.progress import note, progress
from coworld_shared.terminal import shown
from coworld_shared.words import count

if TYPE_CHECKING:
    from coworld_requests.watch import Watch
    from coworld_shared.platform.client import Client
    from coworld_tune.config import Config
    from coworld_tune.outcome import Outcome
    from coworld_warehouse.building.settings import Settings

Answer = tuple[list[str], dict[str, Any], int]
"""The text, the JSON and the exit code."""

_USUAL_GAMES = 600
_FEWEST_GAMES = 36


@click.command(cls=Command)
@click.argument("path", type=FILE, required=False, metavar="[CONFIG]")
@click.option("--baseline", metavar="NAME:vN", help="The version to beat. Default: the best, as `status` gives it.")
@budget_option
@click.option("--local", "is_local", is_flag=True, help="Tune on this machine, for free and with no verdict.")
@click.option(
    "-n",
    "--num",
    "games",
    type=click.IntRange(_FEWEST_GAMES, 1_000_000),
    help=f"Local games, over all the rounds. Default: {_USUAL_GAMES}.",
)
@local_options
@open_terms_options
@gathered("brief", Brief, *BRIEF_OPTIONS, exclude_option)
@expander_option
@click.option("-o", "--out", type=FOLDER, help="The tuning's folder. Default: one under .coworld-skills/.")
@interval_option
@deadline_option
@server_option
@dry_run_option
@json_option
@preferences_option
def tune(
    path: Path | None,
    baseline: str | None,
    budget: float | None,
    is_local: bool,
    games: int | None,
    local: LocalFlags,
    terms: Terms,
    brief: Brief,
    expanders: tuple[str, ...],
    out: Path | None,
    interval: float,
    deadline: float,
    server: str | None,
    dry_run: bool,
    as_json: bool,
    preferences: Preferences,
) -> None:
    """Find better values for the knobs in tune.toml, by trying all of them in every game.

    On hosted games it uploads a trial version for each round, spends up to --budget, and ends with an A/B of the tuned
    values, which is the only verdict. If it is killed or pauses, the same command carries on. For a rate, --lift
    defaults to 10%.

    \b
    Example:
      coworld-skills tune --local -n 2000
      coworld-skills tune --league PaintArena --budget 1500 --dry-run
    """
    from coworld_tune.config import Config
    from coworld_warehouse.building.settings import Settings

    if is_local:
        hosted = {"--budget": budget, "--division": brief.division, "--top": brief.top, "--exclude": brief.exclude}
        refuse(hosted | {"--interval": was_typed("interval")}, "--local", "plays the players of play.toml, for free")
    else:
        given = {f"--{name}": value is not None for name, value in vars(local).items()}
        refuse(given | {"-n": games}, "Without --local, a tuning", "plays the hosted games that its --budget affords")
        budget = preferences.fill("budget", budget)
        brief = brief.preferring(preferences, "ab", sized=False)
    config = Config.load(path)
    question = Question.of(baseline or "", [""], terms.preferring(preferences), brief, until_decided=True, fresh=True)
    settings = Settings().with_expanders(preferences.expanders(expanders))
    if is_local:
        timeout = 60 * deadline if was_typed("deadline") else None
        league = brief.league or preferences.values.get("league")
        how = games or _USUAL_GAMES, out, settings, timeout, league, server
        lines, document, code = _local(config, question, local, *how, dry_run=dry_run)
    else:
        from coworld_requests.watch import Watch
        from coworld_shared.platform.client import Client

        if budget is None:
            raise InputError("A hosted tuning needs --budget, the most credits to spend. With --local it is free.")
        if config.upload is None:
            raise InputError(f"A hosted tuning needs `upload` in {shown(config.path)}: the command that uploads it.")
        with Client.connect(server) as client:
            watch = Watch(client, interval, deadline)
            lines, document, code = _hosted(client, config, question, budget, out, settings, watch, dry_run=dry_run)
    answer(lines, document, as_json, preferences)
    sys.exit(code)


def _hosted(
    client: "Client",
    config: "Config",
    question: Question,
    budget: float,
    out: Path | None,
    settings: "Settings",
    watch: "Watch",
    *,
    dry_run: bool,
) -> Answer:
    from coworld_requests.baseline import best_version
    from coworld_requests.ledger import Ledger
    from coworld_tune.hosted import planning
    from coworld_tune.hosted.resuming import as_resumed, find
    from coworld_tune.hosted.run import begin, carry_on
    from coworld_tune.record import TuneRecord

    folder, is_new = find(client, config, question, out)
    ledger = Ledger.load(folder, TuneRecord)
    if ledger and dry_run:
        as_resumed(client, ledger, question)
        state = "is over, and would only be reported" if ledger.about.is_over else "would resume"
        lines = [f"The tuning in {shown(folder)} {state}. Nothing was sent.", f"Its rounds: {ledger.spending}"]
        return lines, {"resumes": str(folder.absolute())}, 0
    if ledger:
        was_over = ledger.about.is_over
        note(f"The tuning in {shown(folder)} {'had finished' if was_over else 'resumes'}.")
        lines, document, code = _reported(carry_on(client, config, question, folder, budget, settings, watch))
        if was_over:
            lines.insert(1, "This tuning had finished before. To pay for another, pass a new --out.")
        return lines, document, code
    lines = [is_new] if is_new else []
    if not question.baseline:
        baseline, why = best_version(client, question.brief)
        question = replace(question, baseline=baseline)
        lines.append(why)
    plan = planning.make_plan(client, question, budget)
    plan.require_enough()
    if dry_run:
        lines += [*planning.preview(plan, config), "Nothing was sent. Next: the same command without --dry-run."]
        sizes = [{"price": price} | planning.shape_at(plan.purse(price)) for price in plan.prices]
        document = {"knobs": {knob.name: knob.today for knob in config.knobs}, "baseline": plan.question.baseline}
        concerns = list(map(asdict, plan.departures))
        return lines, document | {"sizes": sizes, "days": planning.days(plan), "concerns": concerns}, 0
    for line in lines:
        note(line)
    begin(client, config, plan, folder)
    return _reported(carry_on(client, config, plan.question, folder, budget, settings, watch))


def _local(
    config: "Config",
    question: Question,
    local: LocalFlags,
    games: int,
    out: Path | None,
    settings: "Settings",
    timeout: float | None,
    hosted_in: str | None,
    server: str | None,
    *,
    dry_run: bool,
) -> Answer:
    from coworld_ab.local.play_file import PLAY_FILE
    from coworld_ab.local.seating import league_named
    from coworld_tune import screening
    from coworld_tune.knobs import described
    from coworld_tune.local import tune_locally
    from coworld_tune.sizing import LOCAL

    beside = config.path.with_name(PLAY_FILE)
    play = replace(local, play=local.play or (beside if beside.exists() else None)).load()
    play = replace(play, timeout=timeout or play.timeout)
    league = league_named(question.league, server)
    stage, question = screening.prepare(play, config, question, league, local.on_workers(), local.seed)
    if dry_run:
        size = f"{count(games, 'game')} over {LOCAL.rounds(games)} rounds"
        lines = [f"Would tune {stage.subjects[0]} on this machine, in {size}, on {question.target}."]
        lines += [*map(described, config.knobs), *stage.lines()]
        lines.append("Nothing was played. Next: the same command without --dry-run.")
        return lines, {"knobs": {knob.name: knob.today for knob in config.knobs}, "concerns": []}, 0
    with progress("Games played") as advance:
        outcome = tune_locally(
            stage, config, question, games, out or screening.default_folder(config), settings, advance
        )
    return _reported(screening.with_its_hosted_test(outcome, stage, question, hosted_in))


def _reported(outcome: "Outcome") -> Answer:
    from coworld_tune import wording

    write_file(outcome.page, wording.page(outcome))
    return wording.text(outcome), wording.document(outcome), outcome.exit_code
