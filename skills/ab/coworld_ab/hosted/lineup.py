"""What a run asks of the platform, worked out before anything is spent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from coworld_ab.hosted import history, league
from coworld_ab.question import Question
from coworld_ab.runs.measurable import checked_target
from coworld_ab.stored.record import BASELINE, CANDIDATE, Lineup
from coworld_requests.checks import validate
from coworld_requests.compose import shuffled, turn_of, turned
from coworld_requests.ledger_record import Part
from coworld_requests.lookup import Arena
from coworld_requests.meeting import compose_meeting
from coworld_requests.questions import compose
from coworld_shared.errors import InputError
from coworld_shared.games.metrics import Traits
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import EpisodeRow, Json


def make_lineup(
    client: Client, question: Question, also_measured: Sequence[str] = (), *, any_guards: bool = False
) -> Lineup:
    if type(question.overrides.get("seed")) is int and question.overrides["seed"] >= 0:
        raise InputError("One seed for every episode repeats one game, which fakes significance. Use --paired SEED.")
    # The candidates go first: they are the likelier to be refused, and then nothing has been spent.
    others = {f"{CANDIDATE}-{number}": typed for number, typed in enumerate(question.more_candidates, 2)}
    subjects = {CANDIDATE: question.candidate, **others, BASELINE: question.baseline}
    if question.head_to_head:
        composed = compose_meeting(client, subjects, question.brief)
    else:
        composed = compose(client, "ab", subjects, question.brief)
    arena = composed.arena
    round_ = len(composed.seating.cells)
    first_body = composed.bodies[CANDIDATE][0]
    if question.paired is not None:
        validate(client, _seeded(first_body, question.paired))
    baseline = composed.subjects[BASELINE]
    past = history.past_games(client, arena, baseline)
    traits = expected_traits(arena, past, first_body)
    target = checked_target(question, arena.game, traits, round_, also_measured, any_guards=any_guards)
    concerns = league.departures(client, question, composed)
    concerns += history.flat_before(client, arena, replace(question, target=target), baseline, past)
    cells = [{arm: bodies[cell] for arm, bodies in composed.bodies.items()} for cell in range(round_)]
    return Lineup(
        baseline,
        composed.subjects[CANDIDATE],
        arena.coworld.name,
        composed.where,
        composed.seating.opponents,
        cells[0],
        cells[1:],
        composed.seating.lines(),
        target,
        arena.published,
        {arm: composed.subjects[arm] for arm in others},
        league=arena.league.name if arena.league else None,
        league_id=arena.league.id if arena.league else None,
        game_version=arena.coworld.version,
        concerns=concerns,
        not_ours=league.not_ours(client, [composed.subjects[arm] for arm in (CANDIDATE, *others)]),
        in_league=league.our_version_in(client, arena),
        shuffles=composed.seating.shuffles,
    )


def expected_traits(arena: Arena, past: list[EpisodeRow], body: Json) -> Traits:
    """What these games will offer. Nobody can be outscored in self-play, or where `past` games gave all one score."""
    traits = arena.game.traits([])
    is_self_play = all(entry["player"] == body["roster"][0]["player"] for entry in body["roster"])
    if is_self_play or (traits.has_rivals and not traits.names_winner and history.share_one_score(past)):
        return replace(traits, has_rivals=False)
    return traits


def wave(
    cells: Sequence[Mapping[str, Json]],
    games: Mapping[str, Sequence[int]],
    parts: Sequence[Part],
    shuffles: bool = False,
) -> list[Part]:
    """The requests for this many more `games` of each arm in each cell. `parts` are the earlier ones."""
    requests = []
    for cell, bodies in enumerate(cells):
        for arm in (arm for arm in games if games[arm][cell]):
            before = sum(part.episodes for part in parts if (part.group, part.cell) == (arm, cell))
            for first, episodes in _stretches(bodies[arm], before, games[arm][cell], shuffles):
                body = _from_game(first, bodies[arm], shuffles)
                requests.append(Part(arm, {**body, "num_episodes": episodes}, cell=cell))
    return requests


def _stretches(body: Json, before: int, episodes: int, shuffles: bool) -> list[tuple[int, int]]:
    """Each request's first game and its size. A request has one order, so a shuffled one ends with its turn."""
    end = before + episodes
    starts = [game for game in range(before, end) if game == before or (shuffles and not game % turn_of(body))]
    return [(first, following - first) for first, following in pairwise([*starts, end])]


def _from_game(game: int, body: Json, shuffles: bool) -> Json:
    """The seats depend only on the game's number, so they are the same in every arm."""
    return turned(shuffled(body, game // turn_of(body)) if shuffles else body, game)


def paired_wave(
    cells: Sequence[Mapping[str, Json]], first_seed: int, pairs: range, shuffles: bool = False
) -> list[Part]:
    """Each episode is a request of its own, since a seed applies to a whole request. So it is turned here."""
    requests = []
    for pair in pairs:
        turn, cell = divmod(pair, len(cells))
        for arm, body in cells[cell].items():
            requests.append(Part(arm, _seeded(_from_game(turn, body, shuffles), first_seed + pair), cell=cell))
    return requests


def _seeded(body: Json, seed: int) -> Json:
    overrides = {**body.get("game_config_overrides", {}), "seed": seed}
    return {**body, "num_episodes": 1, "game_config_overrides": overrides}
