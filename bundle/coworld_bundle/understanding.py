"""How a game is understood: each rule with where it came from, and the same as a game.toml to correct."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from coworld_requests.lookup import Arena
from coworld_shared.accounting import Accounting
from coworld_shared.concerns import Concern
from coworld_shared.episodes.assumptions import usual_conventions
from coworld_shared.episodes.model import Episode, EpisodeSet, one_game
from coworld_shared.errors import InputError
from coworld_shared.files import slug, write_file
from coworld_shared.games.description import FILE_NAME, games_folder, overlay, toml_key
from coworld_shared.games.doubts import as_concerns
from coworld_shared.games.doubts.unread_fields import unread_fields
from coworld_shared.games.fields import uses
from coworld_shared.games.game import Game
from coworld_shared.games.metrics import Traits
from coworld_shared.games.reading import Reading
from coworld_shared.games.results import Results
from coworld_shared.games.rules import NONE
from coworld_shared.metric import Metric
from coworld_shared.terminal import printable, shown
from coworld_warehouse.definitions.metrics import built_in_metrics, require_described_metrics

_SETTINGS = ("target", "metrics")
_FIELD_BY_FIELD = ("failed_when", "ordinary")
"""These get a line for each field, so that an answer to a doubt can be added beside them."""
_HELP = """
# Other things that this file can say:
# teams = { red = [0, 1], blue = [2, 3] }   # or a field, "roles", "one", "none", "2 blocks", "4 interleaved"
# winner = "most kills"                     # or a field, "scores > 0", "none"
# draw_when = ["time_limit"]                # values of the winner's field that mean nobody
# eliminated = "scores = 0"                 # these seats lose a game that the others draw
# failed_when.status = ["crashed"]          # such a game is left out of every metric but ops_fail_rate
# ordinary.status = ["timeout"]             # such a game is ordinary play, so stop asking about it
# seats_by = "names"                        # for results that are not in the order of the seats
# ignore = ["ticksByRound"]                 # lists that are no metric of a seat
# target = "score"                          # what an A/B is decided by, unless it names another
#
# Tables go last.
# [metrics.deaths]                          # or `score`, or "event:KIND"
# better = "lower"
# bounds = [0, 10]
#
# [events]                                  # for events whose fields are not tick, kind and seat
# time = "turn"
# kind = "action"
# seat = "who"
#
# [versions."1.2.*"]                        # any of the above, for some versions only; likewise [variants."…"]
# winner = "none"
"""


@dataclass(frozen=True)
class Fact:
    key: str
    rule: Any
    source: str


@dataclass(frozen=True)
class Field:
    name: str
    read_as: list[str]
    """Empty for one that is not read."""


@dataclass(frozen=True)
class Understanding:
    game: str
    facts: list[Fact]
    target: str
    target_source: str
    metrics: list[Metric]
    description: Path | None
    """The user's own, if there is one."""
    is_coded: bool
    """Its code decides whatever no fact speaks of."""
    episodes: Accounting | None = None
    results: dict[str, int] | None = None
    """How many seats won, drew and lost."""
    fields: list[Field] = field(default_factory=list)
    concerns: list[Concern] = field(default_factory=list)


def of_episodes(episodes: EpisodeSet) -> Understanding:
    judged = [episode for episode in episodes.episodes if episode.assumed or not episode.excluded]
    if not judged:
        episodes.require_usable()
    game = one_game(episodes) if episodes.usable else judged[-1].game
    traits = game.traits(episodes.usable)
    if episodes.usable:
        require_described_metrics(game, traits)
    results = Counter(str(seat.result) for episode in episodes.usable for seat in episode.seats if seat.result)
    found = _understood(judged[-1].game_name, game, usual_conventions(judged), traits, "the results")
    readings = [episode.reading for episode in judged if episode.reading] or _as_its_code_reads(judged)
    found = replace(found, fields=_fields(game, readings), concerns=episodes.doubts())
    return replace(found, episodes=episodes.accounting, results=dict(results))


def _as_its_code_reads(episodes: Sequence[Episode]) -> list[Reading]:
    """Such episodes keep no reading. The oldest and the newest show which fields the game has."""
    with_results = [episode for episode in episodes if episode.results and episode.game.coded_fields]
    readings = []
    for episode in with_results[:1] + with_results[-1:]:
        results = Results([seat.score or 0 for seat in episode.seats], episode.read_results(), episode.config or {})
        readings.append(episode.game.read(results)[0])
    return readings


def _fields(game: Game, readings: Sequence[Reading]) -> list[Field]:
    coded = {name: ["what the built-in game's code makes of it"] for name in game.coded_fields}
    return [Field(name, read_as or coded.get(name, [])) for name, read_as in uses(readings).items()]


def of_league(arena: Arena) -> Understanding:
    game = arena.game
    name = arena.coworld.name
    reading, assumed = game.expected_reading(arena.config({}), arena.seats({}))
    found = _understood(name, game, assumed, game.traits([]), "the manifest")
    doubts = [] if game.coded_fields else list(unread_fields(game, [reading]))
    return replace(found, fields=_fields(game, [reading]), concerns=as_concerns(name, game, doubts))


def _understood(name: str, game: Game, assumed: Mapping[str, Any], traits: Traits, evidence: str) -> Understanding:
    facts = []
    for key, rule in overlay(assumed, game.stated).items():
        description = game.stated_in(key)
        source = f"a convention, from {evidence}"
        if description:
            source = description.place(key)
        elif key == "teams" and isinstance(rule, dict):
            source = "the league's scheduler"
        elif key == "teams" and str(rule).startswith("config."):
            source = "a convention, from the config"
        if key not in _SETTINGS:
            facts.append(Fact(key, rule, source))
    why = "the game names a winner" if traits.names_winner else "no winner is named, and no league is at hand"
    if game.published.ladder and not traits.names_winner:
        why = "what the league ranks by"
    elif game.is_ranked_by_score:
        why += "; but its league ranks by score, so prefer --target score"
    stating = game.stated_in("target")
    own = next((description.path for description, _ in game.layers if not description.is_built_in), None)
    metrics = built_in_metrics(game, traits)
    target = game.default_target(traits)
    return Understanding(name, facts, target, stating.place("target") if stating else why, metrics, own, not assumed)


def write_description(found: Understanding) -> Path:
    path = found.description or games_folder() / slug(found.game).lower() / FILE_NAME
    if path.exists():
        raise InputError(f"{shown(path)} exists already. Edit it.")
    lines = ["# How this game is understood. Correct what is wrong. A key left out, or behind a #, keeps its default."]
    lines.append(f"name = {_toml(found.game)}")
    for fact in found.facts:
        settings = {fact.key: fact.rule}
        if fact.key in _FIELD_BY_FIELD:
            settings = {f"{fact.key}.{toml_key(name)}": values for name, values in fact.rule.items()}
        for key, value in settings.items():
            line = f"{key} = {_toml(value)}  # {fact.source}"
            lines.append(line if _holds_for_every_game(fact) else f"# {line}")
    write_file(path, printable("\n".join([*lines, _HELP])))
    return path


def _holds_for_every_game(fact: Fact) -> bool:
    """Stating one that does not would change answers: other games may have more seats, more fields or a league."""
    return fact.rule != NONE and not isinstance(fact.rule, dict) and fact.key != "seats_by"


def _toml(value: Any) -> str:
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return "{ " + ", ".join(f"{toml_key(key)} = {_toml(inner)}" for key, inner in value.items()) + " }"
