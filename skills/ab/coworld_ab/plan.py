"""What an A/B run will ask of the platform, worked out before anything is spent."""

from dataclasses import asdict, dataclass, field
from typing import Any
from urllib.parse import urlsplit

from coworld_ab.compare import Terms
from coworld_requests.checks import validate
from coworld_requests.compose import Setup, compose, fill, frozen_field
from coworld_requests.lookup import find_arena, policy_version
from coworld_shared.errors import InputError
from coworld_shared.files import portable, slug
from coworld_shared.games import game_for
from coworld_shared.games.game import Game
from coworld_shared.platform.auth import DEFAULT_SERVER
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_shared.policy import PolicyRef
from coworld_warehouse.metrics import described, sql_file


@dataclass(frozen=True)
class Question:
    """An A/B as its author put it. A run belongs to one question, and resumes only under that one."""

    baseline: str
    candidate: str
    terms: Terms = field(default_factory=Terms)
    num: int = 50
    league: str | None = None
    division: str | None = None
    variant: str | None = None
    role: str | None = None
    seats: int = 1
    opponents: tuple[str, ...] = ()
    top: int | None = None
    overrides: Json = field(default_factory=dict)
    private: bool = False
    paired: int | None = None
    """The first seed, when both arms are to play the same ones."""

    def folder_name(self, server: str) -> str:
        """A rehearsal on a sandbox never shares a folder with the real run."""
        where = "" if server == DEFAULT_SERVER else f"@{slug(urlsplit(server).netloc)}"
        pair = (slug(str(PolicyRef.parse(typed)).lower()) for typed in (self.baseline, self.candidate))
        return "_vs_".join(pair) + where

    def to_json(self) -> dict[str, Any]:
        """Spelled one way, so that `Rookie:V2` resumes what `rookie:v2` began."""
        typed: dict[str, Any] = asdict(self) | {
            "opponents": [str(PolicyRef.parse(ref)).lower() for ref in self.opponents]
        }
        typed |= typed.pop("terms") | {"clip": self.terms.clip and list(self.terms.clip)}
        if file := sql_file(self.terms.target):
            typed["target"] = portable(file)
        del typed["accept_mismatch"]  # it changes no request, and is decided on seeing the mismatch
        typed |= {key: str(PolicyRef.parse(getattr(self, key))) for key in ("baseline", "candidate")}
        return {key: value.strip().lower() if isinstance(value, str) else value for key, value in typed.items()}


@dataclass(frozen=True)
class Plan:
    baseline: str
    candidate: str
    coworld: str
    where: str
    opponents: list[str]
    bodies: dict[str, Json]

    @property
    def game(self) -> Game:
        return game_for(self.coworld)


def make_plan(client: Client, question: Question) -> Plan:
    """Two bodies that differ only in the subject, with today's field frozen into one explicit roster."""
    subjects = {arm: policy_version(client, getattr(question, arm)).label for arm in ("candidate", "baseline")}
    if subjects["baseline"] == subjects["candidate"]:
        raise InputError(f"Both arms are {subjects['baseline']}. Give --baseline and --candidate different versions.")
    arena = find_arena(client, league=question.league, division=question.division, variant=question.variant)
    metric = described(question.terms.target, [arena.game])
    role = question.role and question.role.strip().lower()
    if role in arena.game.roles and not metric.applies_to(role):
        raise InputError(f"{metric.name} is never measured as {role}. Change --role or --target.")
    if type(question.overrides.get("seed")) is int and question.overrides["seed"] >= 0:
        raise InputError("One seed for every episode repeats one game, which fakes significance. Use --paired SEED.")
    if question.opponents and question.top:
        raise InputError("Choose one way to pick opponents: --opponent or --top.")
    setup = Setup(arena, question.num, role, question.seats, question.overrides, question.private)
    named = [policy_version(client, typed).label for typed in question.opponents]
    opponents = fill(named, setup) if named else frozen_field(client, setup, subjects.values(), top=question.top)
    bodies: dict[str, Json] = {}
    # The candidate goes first: it is the likelier to be refused, and then nothing has been spent.
    for arm, subject in subjects.items():
        bodies[arm] = compose(setup, subject, [{"policy_ref": ref} for ref in opponents], f"A/B {arm}: {subject}")
        seed = {} if question.paired is None else {"seed": question.paired}
        overrides = {**bodies[arm].get("game_config_overrides", {}), **seed}
        validate(client, {**bodies[arm], "game_config_overrides": overrides})
    return Plan(subjects["baseline"], subjects["candidate"], arena.coworld.name, str(arena), opponents, bodies)
