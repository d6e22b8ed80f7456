"""How a game is understood: each rule with where it came from, and the same as a game.toml to correct."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from coworld_requests.lookup import Arena
from coworld_shared.accounting import Accounting
from coworld_shared.episodes.assumptions import usual_conventions
from coworld_shared.episodes.model import EpisodeSet, one_game
from coworld_shared.errors import InputError
from coworld_shared.files import slug, write_file
from coworld_shared.games.description import FILE_NAME, games_folder, overlay
from coworld_shared.games.game import Game
from coworld_shared.games.metrics import Traits
from coworld_shared.games.rules import NONE
from coworld_shared.metric import Metric
from coworld_shared.terminal import printable, shown
from coworld_warehouse.definitions.metrics import built_in_metrics, require_described_metrics

_SETTINGS = ("target", "metrics")
_HELP = """
# Other things that this file can say:
# teams = { red = [0, 1], blue = [2, 3] }   # or a field, "roles", "one", "none", "2 blocks", "4 interleaved"
# winner = "most kills"                     # or a field, "scores > 0", "none"
# draw_when = ["time_limit"]                # values of the winner's field that mean nobody
# failed_when = { status = ["crashed"] }    # such a game is left out of every metric but ops_fail_rate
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
    return replace(found, episodes=episodes.accounting, results=dict(results))


def of_league(arena: Arena) -> Understanding:
    game = arena.game
    assumed = game.expected_conventions(arena.config({}), arena.seats({}))
    return _understood(arena.coworld.name, game, assumed, game.traits([]), "the manifest")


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
        line = f"{fact.key} = {_toml(fact.rule)}  # {fact.source}"
        lines.append(line if _holds_for_every_game(fact) else f"# {line}")
    write_file(path, printable("\n".join([*lines, _HELP])))
    return path


def _holds_for_every_game(fact: Fact) -> bool:
    """Stating one that does not would change answers: other games may have more seats, more fields or a league."""
    return fact.rule != NONE and not isinstance(fact.rule, dict) and fact.key != "seats_by"


def _toml(value: Any) -> str:
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    keys = (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key) for key in value)
    return "{ " + ", ".join(f"{key} = {_toml(inner)}" for key, inner in zip(keys, value.values(), strict=True)) + " }"
