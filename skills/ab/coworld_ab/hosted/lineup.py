"""What a run asks of the platform, worked out before anything is spent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from coworld_ab.hosted import league
from coworld_ab.question import Question
from coworld_ab.runs.measurable import checked_target
from coworld_ab.stored.record import BASELINE, CANDIDATE, Lineup
from coworld_requests.checks import validate
from coworld_requests.compose import turned
from coworld_requests.ledger import Part
from coworld_requests.lookup import Arena, policy_version
from coworld_requests.meeting import compose_meeting
from coworld_requests.questions import compose
from coworld_shared.errors import InputError, PlatformError
from coworld_shared.games.metrics import Traits
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json

_PAST_GAMES = 20
_FEWEST_PAST_GAMES = 3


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
        validate(client, _seeded(first_body, question.paired, 0))
    traits = expected_traits(client, arena, composed.subjects[BASELINE], first_body)
    target = checked_target(question, arena.game, traits, round_, also_measured, any_guards=any_guards)
    cells = [{arm: bodies[cell] for arm, bodies in composed.bodies.items()} for cell in range(round_)]
    return Lineup(
        composed.subjects[BASELINE],
        composed.subjects[CANDIDATE],
        arena.coworld.name,
        str(arena),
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
        concerns=league.departures(client, question, composed),
        not_ours=league.not_ours(client, [composed.subjects[arm] for arm in (CANDIDATE, *others)]),
        in_league=league.our_version_in(client, arena),
    )


def expected_traits(client: Client, arena: Arena, baseline: str, body: Json) -> Traits:
    """What these games will offer. Nobody can be outscored in self-play, or where past games gave all one score."""
    traits = arena.game.traits([])
    is_self_play = all(entry["player"] == body["roster"][0]["player"] for entry in body["roster"])
    if is_self_play or (traits.has_rivals and not traits.names_winner and _shares_one_score(client, arena, baseline)):
        return replace(traits, has_rivals=False)
    return traits


def _shares_one_score(client: Client, arena: Arena, baseline: str) -> bool:
    try:
        history = islice(client.policy_episodes(policy_version(client, baseline).id), _PAST_GAMES)
        ids = [row.id for row in history if row.status == "completed" and row.coworld_id == arena.coworld.id]
        scores = [set(row.scores.values()) for row in client.episode_results(ids) if row.scores] if ids else []
    except PlatformError:
        return False  # not every login may list them
    shared = [each for each in scores if each != {0}]  # all zeros may be a game that never began
    return len(shared) >= _FEWEST_PAST_GAMES and all(len(each) == 1 for each in shared)


def wave(cells: Sequence[Mapping[str, Json]], games: Mapping[str, Sequence[int]], parts: Sequence[Part]) -> list[Part]:
    """The requests for this many more `games` of each arm in each cell. `parts` are the earlier ones."""
    requests = []
    for cell, bodies in enumerate(cells):
        for arm in (arm for arm in games if games[arm][cell]):
            before = sum(part.episodes for part in parts if (part.group, part.cell) == (arm, cell))
            requests.append(Part(arm, {**turned(bodies[arm], before), "num_episodes": games[arm][cell]}, cell=cell))
    return requests


def paired_wave(cells: Sequence[Mapping[str, Json]], first_seed: int, pairs: range) -> list[Part]:
    """Each episode is a request of its own, since a seed applies to a whole request."""
    requests = []
    for pair in pairs:
        turn, cell = divmod(pair, len(cells))
        for arm, body in cells[cell].items():
            requests.append(Part(arm, _seeded(body, first_seed + pair, turn), cell=cell))
    return requests


def _seeded(body: Json, seed: int, turn: int) -> Json:
    """A request of one episode never rotates, so its roster is turned here."""
    overrides = {**body.get("game_config_overrides", {}), "seed": seed}
    return {**turned(body, turn), "num_episodes": 1, "game_config_overrides": overrides}
