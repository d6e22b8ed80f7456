"""What the baseline's latest games on the platform say about a question, before anything is spent on it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from coworld_ab.judging.flat_target import FEWEST_GAMES, FLAT_TARGET, flat_target
from coworld_ab.question import Question
from coworld_requests.lookup import Arena, policy_version
from coworld_shared.concerns import Concern
from coworld_shared.episodes.model import Episode
from coworld_shared.episodes.scoring import read_together, scored
from coworld_shared.errors import MALFORMED, InputError, PlatformError
from coworld_shared.games.metrics import OF_THE_WINNER, SCORE
from coworld_shared.games.results import Results
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import EpisodeRow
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
    if len(rows) < FEWEST_GAMES or not is_the_usual_game:
        return []
    episodes = [each for each in read_together(list(_episodes(client, arena, rows))) if not each.excluded]
    metrics = arena.game.metrics(arena.game.traits(episodes))
    target = next((metric for metric in metrics if metric.name == question.target), None)
    has_winners = any(seat.win for episode in episodes for seat in episode.seats)
    has_rivals = any(len(episode.side_scores) > 1 for episode in episodes)
    if target is None or target.counts_dead_games or (target.kind == "rate" and (has_winners or not has_rivals)):
        return []
    if target.name == SCORE.name and {seat.score for each in episodes for seat in each.seats} <= {0, 1} and has_winners:
        return []  # the score is only a win or a loss
    if target.name in OF_THE_WINNER and not any(seat.result for each in episodes for seat in each.seats):
        return []
    seats = Seats(episodes, {metric.name: measure for metric, measure in metrics.items()}, only=baseline)
    concern = flat_target(target, metrics, [seats], f"earlier games of {baseline}")
    return [replace(concern, blocks=None, reason="")] if concern else []


def refuse_a_flat_default(question: Question, target: str, concerns: list[Concern]) -> None:
    """Whoever names the target has chosen it, and gets only the caution."""
    for concern in concerns:
        if concern.code == FLAT_TARGET and not question.target:
            raise InputError(f"{concern.text} Nothing was spent. To go ahead all the same, name --target {target}.")


def _episodes(client: Client, arena: Arena, rows: list[EpisodeRow]) -> Iterator[Episode]:
    """The platform puts small results files in its list of downloads, so nothing is downloaded."""
    documents = {}
    with suppress(PlatformError):
        documents = {each.episode_id: each.inline for each in client.artifacts([row.id for row in rows], ["results"])}
    for row in rows:
        document = documents.get(row.id)
        players = [{who.label, who.player_name or who.label} for who in row.participants]
        episode = Episode(id=row.id, path=Path(), game=arena.game, coworld_name=arena.coworld.name)
        with suppress(*MALFORMED):
            scores = [float(score) for score in document["scores"]] if document else []
            scores = scores or [row.scores[slot] for slot in sorted(row.scores)]
            yield scored(episode, row.participants, Results(scores, document, arena.config({}), players))
