"""What the baseline's latest games on the platform say about a question, before anything is spent on it."""

import json
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from coworld_ab.judging.flat_target import FEWEST_GAMES, FLAT_TARGET, flat_target, lose_together
from coworld_ab.question import Question
from coworld_artifacts.storage import Storage, TransferError
from coworld_requests.lookup import Arena, policy_version
from coworld_shared.concerns import Concern
from coworld_shared.episodes.model import Episode
from coworld_shared.episodes.scoring import read_together, scored
from coworld_shared.errors import MALFORMED, InputError, PlatformError
from coworld_shared.games.metrics import OUTCOMES, WIN_RATE
from coworld_shared.games.results import Results
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import EpisodeRow, Json
from coworld_shared.seats import Seats

_PAST_GAMES = 20
_FEWEST_TO_SHARE_A_SCORE = 3


def past_games(client: Client, arena: Arena, baseline: str) -> list[EpisodeRow]:
    """Those of its latest that were scored, on this build of the game."""
    try:
        history = islice(client.policy_episodes(policy_version(client, baseline).id), _PAST_GAMES)
        ids = [row.id for row in history if row.status == "completed" and row.coworld_id == arena.coworld.id]
        return [row for row in client.episode_results(ids) if row.scores] if ids else []
    except PlatformError:
        return []  # not every login may list them


def share_one_score(rows: list[EpisodeRow]) -> bool:
    scores = [set(row.scores.values()) for row in rows]
    shared = [each for each in scores if each != {0}]  # all zeros may be a game that never began
    return len(shared) >= _FEWEST_TO_SHARE_A_SCORE and all(len(each) == 1 for each in shared)


def flat_before(
    client: Client, arena: Arena, question: Question, baseline: str, rows: list[EpisodeRow]
) -> list[Concern]:
    """A caution, if the question's target never varied in those games. It blocks nothing: new games may differ.

    A baseline that never wins is worth improving, so wins count as flat only if nobody else won either.
    """
    is_the_usual_game = not (question.overrides or question.variant or question.role)
    if len(rows) < FEWEST_GAMES or not is_the_usual_game or question.target not in OUTCOMES:
        return []
    is_of_wins = question.target == WIN_RATE.name and arena.game.traits([]).names_winner
    by_rows = [episode for row in rows if (episode := _episode(arena, row, None))]
    if is_of_wins and any(map(_has_a_winner, by_rows)):
        return []
    if not is_of_wins and not _flat(arena, question.target, baseline, by_rows):
        return []
    episodes = []
    with closing(_with_their_results(client, arena, rows)) as downloads:
        for episode in downloads:
            if is_of_wins and _has_a_winner(episode):
                return []
            episodes.append(episode)
    concern = _flat(arena, question.target, baseline, read_together(episodes))
    return [replace(concern, blocks=None, reason="")] if concern else []


def _has_a_winner(episode: Episode) -> bool:
    return any(seat.result == "win" for seat in episode.seats)


def _flat(arena: Arena, target: str, baseline: str, episodes: list[Episode]) -> Concern | None:
    usable = [episode for episode in episodes if not episode.excluded]
    metrics = arena.game.metrics(arena.game.traits(usable))
    metric = next((each for each in metrics if each.name == target), None)
    is_a_result = {seat.score for episode in usable for seat in episode.seats} <= {-1, 0, 0.5, 1}
    somebody_won = any(seat.win for episode in usable for seat in episode.seats)
    if metric is None or (somebody_won and (metric.kind == "rate" or is_a_result)):
        return None
    if lose_together(metric, usable):
        return None
    seats = Seats(usable, {each.name: measure for each, measure in metrics.items()}, only=baseline)
    return flat_target(metric, metrics, [seats], f"earlier games of {baseline}")


def flat_default(question: Question, concerns: list[Concern]) -> Concern | None:
    """The reason to refuse a run. Whoever names the target has chosen it, and gets only the caution."""
    if question.target:
        return None
    return next((concern for concern in concerns if concern.code == FLAT_TARGET), None)


def refuse_a_flat_default(question: Question, target: str, concerns: list[Concern]) -> None:
    concern = flat_default(question, concerns)
    if concern:
        raise InputError(f"{concern.text} Nothing was spent. To go ahead all the same, name --target {target}.")


def _with_their_results(client: Client, arena: Arena, rows: list[EpisodeRow]) -> Generator[Episode, None, None]:
    """One at a time, since the first often settles the question. Those that cannot be had are passed over."""
    try:
        files = {each.episode_id: each for each in client.artifacts([row.id for row in rows], ["results"])}
    except PlatformError:
        return
    with closing(Storage(client.server, 1)) as storage, TemporaryDirectory() as folder:
        file = Path(folder, "results.json")
        for row in (row for row in rows if row.id in files and files[row.id].state == "ready"):
            try:
                storage.save(files[row.id], file)
                episode = _episode(arena, row, json.loads(file.read_bytes()))
            except (TransferError, *MALFORMED):
                continue
            if episode:
                yield episode


def _episode(arena: Arena, row: EpisodeRow, results: Json | None) -> Episode | None:
    """None if its scores cannot be read."""
    players = [{who.label, who.player_name or who.label} for who in row.participants]
    episode = Episode(id=row.id, path=Path(), game=arena.game, coworld_name=arena.coworld.name)
    with suppress(*MALFORMED):
        scores = results["scores"] if results else [row.scores[slot] for slot in sorted(row.scores)]
        return scored(episode, row.participants, Results(list(map(float, scores)), results, arena.config({}), players))
    return None
