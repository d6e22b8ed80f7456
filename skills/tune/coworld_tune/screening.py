"""Setting up a local tuning, and the hosted test that should follow it."""

import math
import shlex
from dataclasses import replace
from pathlib import Path

from coworld_ab.flags import new_run_command, terms
from coworld_ab.local.play_file import PlayFile
from coworld_ab.local.playing import Stage
from coworld_ab.local.run import upload_command
from coworld_ab.local.seating import seat_locally
from coworld_ab.question import Question
from coworld_ab.runs.measurable import checked_target
from coworld_requests.journaling import recent_price
from coworld_shared import journal
from coworld_shared.best import best_in
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, name_after
from coworld_shared.platform.models import League
from coworld_shared.policy import PolicyRef
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import listing
from coworld_tune.config import Config
from coworld_tune.outcome import Outcome, Screened
from coworld_tune.sizing import USUAL_LIFT, episodes_of_the_test
from coworld_warehouse.building.workers import Workers

_GAMES_TO_LOOK_AT = 120
_SHARE_OF_THE_SPREAD = 0.2
"""As ten points are of a win rate's."""


def prepare(
    play: PlayFile, config: Config, question: Question, league: League | None, workers: Workers, seed: int | None
) -> tuple[Stage, Question]:
    """Everything is checked here, before any game is played. The question comes back with its target."""
    player = _player(play, config)
    seated = seat_locally(play, question.brief, league)
    if player in seated.seating.opponents:
        raise InputError(
            f"{player} is also a rival, so its seats could not be told apart. Name others with --opponent."
        )
    game = seated.arena.game
    traits = game.traits([])
    traits = replace(traits, has_rivals=traits.has_rivals and bool(seated.seating.opponents))
    target = checked_target(question, game, traits, len(seated.seating.cells), as_ranked=True)
    return Stage(play, seated, [player], workers, seed), replace(question, target=target)


def default_folder(config: Config) -> Path:
    return data_dir("tune", f"{name_after([config.file])}@local")


def with_its_hosted_test(outcome: Outcome, stage: Stage, question: Question, league: str | None) -> Outcome:
    """The test drops whatever made the local games differ from the league's."""
    (player,) = stage.subjects
    last = outcome.course.rounds[-1]
    target = last.sample.target
    variance = float(last.values.var())
    lift = question.lift or (USUAL_LIFT if target.kind == "rate" else _SHARE_OF_THE_SPREAD * math.sqrt(variance) or 1)
    name = PolicyRef.parse(player).name
    lacks_a_baseline = not (question.baseline or best_in(journal.read().entries, league, stage.play.coworld.name))
    baseline = f"{name}:vM" if lacks_a_baseline else question.baseline
    pair = Question(baseline, f"{name}:vN", league=league or stage.play.coworld.name)
    how = {key: getattr(question.portable(), key) for key in ("target", "better", "clip", "guards", "private")}
    test = replace(pair, **how, lift=float(f"{lift:.2g}"), until_decided=True, fresh=True)
    price = recent_price(stage.play.coworld.name) or 1
    budget = math.ceil(episodes_of_the_test(target, lift, variance) * price / 10) * 10
    config = outcome.config
    upload = config.upload or upload_command(stage.play, player)
    if config.upload and config.path.parent != Path.cwd():
        upload = f"(cd {shlex.quote(shown(config.path.parent))} && {config.upload})"
    play = command_line("play", player, "-n", _GAMES_TO_LOOK_AT, "--play", stage.play.path)
    setup = [*stage.lines(), f"The seed was {outcome.seed}; --seed repeats this tuning."]
    confirm = new_run_command(pair, terms(test, budget), None)
    return replace(outcome, screened=Screened(player, setup, play, upload, confirm, lacks_a_baseline))


def _player(play: PlayFile, config: Config) -> str:
    if config.player is None:
        players = listing(play.players)
        raise InputError(f"--local needs `player` in {shown(config.path)}: its name in {play.path.name}, of {players}.")
    label = play.label(config.player)
    file = play.players[label].file
    if not (play.is_game_hosted and not play.batch and file and file.exists()):
        return label
    if not file.is_dir():
        raise InputError(
            f"{label} is a single file that the game runs, with no environment. So a local game has no way to give it "
            "values. Make it a folder that holds the knobs' file, or tune it on hosted games, where `upload` builds it."
        )
    if not config.file.is_relative_to(file.resolve()):
        raise InputError(f"The game gets only the folder {shown(file)}, and {shown(config.file)} is not in it.")
    return label
