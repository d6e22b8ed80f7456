"""The `refit` commands."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from coworld_refit.cli.call import Call, stage
from coworld_shared.cli.command import Group, answer
from coworld_shared.errors import InputError
from coworld_shared.files import write_file
from coworld_shared.progress import note, progress
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import count

if TYPE_CHECKING:
    from coworld_refit.attempt import Attempt
    from coworld_refit.config import Config
    from coworld_refit.corpus import Scraped

_dry_run = click.option("--dry-run", is_flag=True, help="Try every gate, and change nothing in the player.")


@click.group(cls=Group)
def refit() -> None:
    """Fit a player's weights to league games, and put them in only if every gate passes.

    CONFIG defaults to the repository's refit.toml. Flags win over it.

    \b
    Example:
      coworld-skills refit run --episodes episodes/ --weights player/suspicion_weights.json --dry-run
    """


@stage(refit, "scrape")
def scrape(call: Call) -> None:
    """Download the league's rounds, newest first. It is free, and only ever appends.

    \b
    Example:
      coworld-skills refit scrape
    """
    from coworld_refit.corpus import read_corpus

    if not call.config.scrapes:
        found = read_corpus(call.config).accounting
        call.say(
            [f"Nothing to scrape: the games are on disk. Episodes: {found}"], {"episodes": found.to_json()}, "expand"
        )
        return
    scraped, lines = _scrape(call)
    call.say(lines, asdict(scraped), "expand")
    sys.exit(1 if scraped.missing else 0)


def _scrape(call: Call) -> tuple["Scraped", list[str]]:
    from coworld_refit import corpus
    from coworld_shared.platform.client import Client

    with Client.connect(call.server) as client, progress("Episodes scraped") as advance:
        got = corpus.scrape(client, call.config, advance)
    lines = [
        f"{got.division}: {count(got.episodes, 'episode')} in the newest {count(got.rounds, 'round')}; "
        f"{got.new_rounds:,} fetched now."
    ]
    if got.missing:
        lines.append(f"{count(got.missing, 'episode')} lacked a file or had not ended. The next scrape asks again.")
    if got.older_rounds:
        lines.append(f"{count(got.older_rounds, 'older round')} not looked at. Raise `scrape_games` for more.")
    return got, lines


@stage(refit, "expand")
def expand(call: Call) -> None:
    """Fold the games into the refit's warehouse. Only new ones are expanded.

    \b
    Example:
      coworld-skills refit expand --expand-replay tools/expand_replay
    """
    from coworld_refit import corpus

    built = corpus.expand(corpus.read_corpus(call.config), call.config, call.workers)
    lines = [f"Episodes: {built.accounting}", f"Expanded {built.new:,} into {shown(built.folder)}."]
    document = {"episodes": built.accounting.to_json(), "built": built.new, "warehouse": str(built.folder)}
    call.say(
        [*lines, *(f"Warning: {line}" for line in built.warnings)], document | {"warnings": built.warnings}, "dataset"
    )
    sys.exit(0 if built.accounting.usable else 1)


@stage(refit, "dataset")
def dataset(call: Call) -> None:
    """Make the labelled rows.

    \b
    Example:
      coworld-skills refit dataset
    """
    from coworld_refit import wording
    from coworld_refit.corpus import read_corpus
    from coworld_refit.dataset import make_dataset

    data = make_dataset(read_corpus(call.config), call.config)
    path, cautions = data.save(call.config), data.about.cautions
    lines = [f"Episodes: {data.accounting}", f"Dataset: {wording.corpus(data)} It is in {shown(path)}."]
    document = {"episodes": data.accounting.to_json(), "games": data.games, "rows": len(data.labels)}
    document |= {"features": list(data.features), "cautions": cautions, "dataset": str(path)}
    call.say([*lines, *(f"Caution: {line}" for line in cautions)], document, "fit")


@stage(refit, "fit")
def fit(call: Call) -> None:
    """Fit the candidate weights, in the work folder.

    \b
    Example:
      coworld-skills refit fit
    """
    from coworld_refit import fit as fitting
    from coworld_refit.dataset import Dataset

    data, path = Dataset.load(call.config), fitting.candidate_path(call.config)
    weights = fitting.fit(data, fitting.Learner(data, call.config), call.config)
    made, used = weights.provenance, sum(map(bool, weights.coefficients.values()))
    lines = [
        f"AUC {made['cv_auc']:.3f} and log loss {made['cv_log_loss']:.3f} out of fold, on {count(data.games, 'game')}.",
        f"With C = {made['C']:g}, {used} of {count(len(weights.coefficients), 'column')} have a weight. "
        f"They are in {shown(path)}.",
    ]
    call.say(lines, {"episodes": data.accounting.to_json(), "candidate": str(path), **weights.to_json()}, "eval")


@stage(refit, "eval")
def evaluate(call: Call) -> None:
    """Judge the candidate, and write the page. It runs none of your commands.

    \b
    Example:
      coworld-skills refit eval
    """
    _conclude(call, _judge_saved(call.config, try_commands=False))


@stage(refit, "vendor")
@_dry_run
@click.option("--rollback", is_flag=True, help="Put back the weights that the last refit replaced.")
def vendor(call: Call, dry_run: bool, rollback: bool) -> None:
    """If every gate passes, swap the candidate in; then run your build, upload and submit commands.

    \b
    Example:
      coworld-skills refit vendor
      coworld-skills refit vendor --rollback
    """
    from coworld_refit import attempt
    from coworld_refit.journaling import record_rollback
    from coworld_refit.vendor import finish_earlier, roll_back

    if call.config.weights is None:
        raise InputError("Say which file the player loads: --weights FILE, or `weights` in the config.")
    if rollback:
        at = roll_back(call.config.weights.resolve(), call.config, dry_run=dry_run)
        if not dry_run:
            record_rollback(call.config.weights, at)
        lines = [
            f"{shown(call.config.weights)} {'would go back to how' if dry_run else 'is as'} "
            f"it was before the refit of {at}."
        ]
        lines.append(
            "Nothing is rebuilt or uploaded. Commit it, and pause any scheduled refit or it will vendor again."
        )
        answer(lines, {"status": "passed" if dry_run else "rolled_back", "undone": at}, call.as_json, call.preferences)
        return
    if not (dry_run or call.config.shuffle_labels):
        finish_earlier(call.config)
    judged = _judge_saved(call.config, try_commands=True)
    _conclude(call, judged if dry_run else attempt.vendor(judged))


@stage(refit, "run")
@_dry_run
def run(call: Call, dry_run: bool) -> None:
    """Every stage in turn. Exit code 1 names the gate that failed, and the champion is then untouched.

    \b
    Example:
      coworld-skills refit run --episodes episodes/ --weights player/suspicion_weights.json --dry-run
      17 3 * * 1  cd ~/my-player && coworld-skills refit run >> refit.log 2>&1
    """
    from coworld_refit import attempt, corpus
    from coworld_refit import fit as fitting
    from coworld_refit.dataset import make_dataset
    from coworld_refit.vendor import finish_earlier

    config = call.config
    if not (dry_run or config.shuffle_labels):
        finish_earlier(config)
    if config.scrapes:
        note("\n".join(_scrape(call)[1]))
    episodes = corpus.read_corpus(config)
    corpus.expand(episodes, config, call.workers)
    data = make_dataset(episodes, config)
    data.save(config)
    learner = fitting.Learner(data, config)
    judged = attempt.judge(data, learner, fitting.fit(data, learner, config), config, try_commands=True)
    _conclude(call, judged if dry_run else attempt.vendor(judged))


def _judge_saved(config: "Config", *, try_commands: bool) -> "Attempt":
    from coworld_refit.attempt import judge
    from coworld_refit.dataset import Dataset
    from coworld_refit.fit import Learner, load_candidate

    data = Dataset.load(config)
    learner = Learner(data, config)
    return judge(data, learner, load_candidate(learner, config), config, try_commands=try_commands)


def _conclude(call: Call, attempt: "Attempt") -> None:
    from coworld_refit import wording
    from coworld_refit.fit import candidate_path
    from coworld_refit.gates import failed
    from coworld_refit.journaling import record_refit
    from coworld_refit.trial import WRONG_SIGN

    write_file(attempt.page, wording.page(attempt))
    if not call.config.shuffle_labels:
        why = " ".join(f"The {gate.name} gate failed." for gate in failed(attempt.gates))
        record_refit(candidate_path(call.config), attempt.status, call.config.weights, why)
    lines = wording.text(attempt)
    if attempt.status == "vendored":
        lines.append(f"To undo it: {call.command('vendor', '--rollback')}")
    if attempt.shipped and attempt.shipped.failed_step == "build":  # a build often runs the player's tests
        lines.append(WRONG_SIGN)
    then = {
        "blocked": "mend what the gate names, and run again. Lowering a gate is the owner's decision.",
        "step_failed": f"mend the command, then {call.command('vendor')}",
        "passed": call.command("vendor", *([] if call.config.weights else ["--weights", "PLAYER_WEIGHTS.json"])),
        "vendored": f"once it is uploaded, A/B it against the old version: {command_line('ab', 'run', '--help')}",
        "current": "run again when there are new games.",
    }
    if not call.config.weights:
        then["blocked"] = "read the page. No `weights` is set, so the gates only say whether this model could ship."
    if call.config.shuffle_labels:
        then["blocked"] = "an AUC near 0.5 is what this control should give. Run again without --shuffle-labels."
    answer([*lines, f"Next: {then[attempt.status]}"], attempt.to_json(), call.as_json, call.preferences)
    sys.exit(1 if attempt.status in ("blocked", "step_failed") else 0)
