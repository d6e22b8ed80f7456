"""What a run asks of the platform, worked out before anything is spent."""

from collections.abc import Mapping
from dataclasses import dataclass

from coworld_ab.question import Question
from coworld_requests.checks import validate
from coworld_requests.compose import Setup, compose, fill, frozen_field, turned
from coworld_requests.lookup import find_arena, policy_version
from coworld_shared.errors import InputError
from coworld_shared.games import game_for
from coworld_shared.games.game import Game
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_warehouse.metrics import find_metric

BASELINE = "baseline"
CANDIDATE = "candidate"


@dataclass(frozen=True)
class Lineup:
    """Who plays, and where. It is frozen when a run starts, so that the arms match however long it takes."""

    baseline: str
    candidate: str
    coworld: str
    where: str
    opponents: list[str]
    bodies: dict[str, Json]
    """By arm. They differ only in the subject."""

    @property
    def policies(self) -> dict[str, str]:
        """Each arm's subject."""
        return {BASELINE: self.baseline, CANDIDATE: self.candidate}

    @property
    def game(self) -> Game:
        return game_for(self.coworld)

    def wave(self, episodes: Mapping[str, int]) -> list[tuple[str, Json]]:
        """A body for each arm, of this many `episodes`."""
        return [(arm, {**self.bodies[arm], "num_episodes": number}) for arm, number in episodes.items()]

    def paired_wave(self, first_seed: int, pairs: range) -> list[tuple[str, Json]]:
        """Each episode is a request of its own, since a seed applies to a whole request."""
        return [(arm, _seeded(body, first_seed + n, n)) for n in pairs for arm, body in self.bodies.items()]


def make_lineup(client: Client, question: Question) -> Lineup:
    # The candidate goes first: it is the likelier to be refused, and then nothing has been spent.
    candidate = policy_version(client, question.candidate).label
    baseline = policy_version(client, question.baseline).label
    if baseline == candidate:
        raise InputError(f"Both arms are {baseline}. Give --baseline and --candidate different versions.")
    arena = find_arena(client, league=question.league, division=question.division, variant=question.variant)
    metric = find_metric(question.target, arena.game)
    role = question.role and question.role.strip().lower()
    if role in arena.game.roles and not metric.applies_to(role):
        raise InputError(f"{metric.name} is never measured as {role}. Change --role or --target.")
    if type(question.overrides.get("seed")) is int and question.overrides["seed"] >= 0:
        raise InputError("One seed for every episode repeats one game, which fakes significance. Use --paired SEED.")
    if question.opponents and question.top:
        raise InputError("Choose one way to pick opponents: --opponent or --top.")
    setup = Setup(arena, question.num, role, question.seats, question.overrides, question.private)
    if question.opponents:
        opponents = fill([policy_version(client, typed).label for typed in question.opponents], setup)
    else:
        opponents = frozen_field(client, setup, [candidate, baseline], top=question.top)
    bodies: dict[str, Json] = {}
    for arm, subject in ((CANDIDATE, candidate), (BASELINE, baseline)):
        bodies[arm] = compose(setup, subject, [{"policy_ref": ref} for ref in opponents], f"A/B {arm}: {subject}")
        validate(client, bodies[arm] if question.paired is None else _seeded(bodies[arm], question.paired, 0))
    return Lineup(baseline, candidate, arena.coworld.name, str(arena), opponents, bodies)


def _seeded(body: Json, seed: int, turn: int) -> Json:
    """A request of one episode never rotates, so its roster is turned here."""
    overrides = {**body.get("game_config_overrides", {}), "seed": seed}
    return {**turned(body, turn), "num_episodes": 1, "game_config_overrides": overrides}
