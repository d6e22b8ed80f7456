"""What a run asks of the platform, worked out before anything is spent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from coworld_ab.guards import require_direction
from coworld_ab.question import Question
from coworld_requests.checks import validate
from coworld_requests.compose import spread, turned
from coworld_requests.ledger import Part
from coworld_requests.lookup import Arena, policy_version
from coworld_requests.meeting import compose_meeting
from coworld_requests.questions import compose
from coworld_shared.errors import InputError, PlatformError
from coworld_shared.games.game import Game
from coworld_shared.games.metrics import OUTSCORED_SHARE, TOP_SCORE, Traits
from coworld_shared.games.published import Published
from coworld_shared.games.registry import game_for
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_warehouse.definitions.metrics import find_metric

BASELINE = "baseline"
CANDIDATE = "candidate"
_PAST_GAMES = 20
_FEWEST_PAST_GAMES = 3


@dataclass(frozen=True)
class Lineup:
    """Who plays, and where. It is frozen when a run starts, so that the arms match however long it takes."""

    baseline: str
    candidate: str
    coworld: str
    where: str
    opponents: list[str]
    bodies: dict[str, Json]
    """By arm, those of the first cell. They differ only in the subject."""
    more_cells: list[dict[str, Json]] = field(default_factory=list)
    seating: list[str] = field(default_factory=list)
    """In words."""
    target: str = ""
    """As it was typed, or else the game's default."""
    published: Published | None = None
    more_candidates: dict[str, str] = field(default_factory=dict)
    """By arm."""
    league: str | None = None
    league_id: str | None = None
    game_version: str | None = None

    @property
    def candidates(self) -> dict[str, str]:
        return {CANDIDATE: self.candidate, **self.more_candidates}

    @property
    def policies(self) -> dict[str, str]:
        """Each arm's subject. Head to head, the baseline plays in the candidate's games and has no arm."""
        return {arm: label for arm, label in {BASELINE: self.baseline, **self.candidates}.items() if arm in self.bodies}

    @property
    def cells(self) -> list[dict[str, Json]]:
        return [self.bodies, *self.more_cells]

    @property
    def game(self) -> Game:
        return game_for(self.coworld, self.published)

    def size(self, most: int) -> int:
        """The usable games of an arm, in whole rounds of the cells."""
        return most - most % len(self.cells)

    def wave(self, episodes: Mapping[str, int], have: Mapping[str, Sequence[int]], parts: Sequence[Part]) -> list[Part]:
        """This many more `episodes` of each arm, in the cells that `have` the fewest. `parts` are the earlier ones."""
        more = {arm: spread(number, have[arm]) for arm, number in episodes.items()}
        wave = []
        for cell, bodies in enumerate(self.cells):
            for arm in (arm for arm in more if more[arm][cell]):
                before = sum(part.episodes for part in parts if (part.group, part.cell) == (arm, cell))
                wave.append(Part(arm, {**turned(bodies[arm], before), "num_episodes": more[arm][cell]}, cell=cell))
        return wave

    def paired_wave(self, first_seed: int, pairs: range) -> list[Part]:
        """Each episode is a request of its own, since a seed applies to a whole request."""
        wave = []
        for pair in pairs:
            turn, cell = divmod(pair, len(self.cells))
            for arm, body in self.cells[cell].items():
                wave.append(Part(arm, _seeded(body, first_seed + pair, turn), cell=cell))
        return wave


def make_lineup(client: Client, question: Question, also_measured: Sequence[str] = ()) -> Lineup:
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
    if question.num < round_ and not question.until_decided:
        raise InputError(
            f"One round of this league's seatings takes {round_} games in each arm, and -n is {question.num}. "
            "Raise it, or narrow the round with --top or --variant."
        )
    cells = [{arm: bodies[cell] for arm, bodies in composed.bodies.items()} for cell in range(round_)]
    if question.paired is not None:
        validate(client, _seeded(cells[0][CANDIDATE], question.paired, 0))
    game = arena.game
    traits = _expected(client, arena, composed.subjects[BASELINE], cells[0][CANDIDATE])
    target = question.target or game.default_target(traits)
    for typed in (target, *question.guards, *also_measured):
        _require_measurable(typed, game, traits)
    role = question.role and question.role.strip().lower()
    metric = find_metric(target, game, traits)
    question.require_to_suit(metric)
    for guard in (find_metric(typed, game, traits) for typed in question.guards):
        require_direction(question.as_a_guard(guard, metric))
        if role in game.roles and not guard.applies_to(role):
            raise InputError(f"The guard {guard.name} is never measured as {role}. Change --role or --guard.")
    if role in game.roles and not metric.applies_to(role):
        raise InputError(f"{metric.name} is never measured as {role}. Change --role or --target.")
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
    )


def _expected(client: Client, arena: Arena, baseline: str, body: Json) -> Traits:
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


def _require_measurable(typed: str, game: Game, traits: Traits) -> None:
    metric = find_metric(typed, game, replace(traits, has_rivals=True))
    needs_rivals = metric.name == OUTSCORED_SHARE.name or (metric.name == TOP_SCORE.name and not traits.names_winner)
    if needs_rivals and not traits.has_rivals:
        raise InputError(
            f"{metric.name} cannot be measured here: no seat of these games has a rival to outscore. "
            "Nothing was spent. Use --target score."
        )


def _seeded(body: Json, seed: int, turn: int) -> Json:
    """A request of one episode never rotates, so its roster is turned here."""
    overrides = {**body.get("game_config_overrides", {}), "seed": seed}
    return {**turned(body, turn), "num_episodes": 1, "game_config_overrides": overrides}
