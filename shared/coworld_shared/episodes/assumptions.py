"""How episodes were understood, in words: for `game`, and for the line beside every answer."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from coworld_shared.episodes.model import Episode
from coworld_shared.games.description import overlay
from coworld_shared.games.game import Game
from coworld_shared.games.rules import BY_ROLE, EQUAL_SCORES, NONE, ONE_TEAM, Rules
from coworld_shared.words import listing

_WORDS = {
    ("teams", NONE): "each seat plays for itself",
    ("teams", ONE_TEAM): "all the seats are one team",
    ("teams", BY_ROLE): "each role is a team",
    ("teams", EQUAL_SCORES): "seats with equal scores are a team",
    ("winner", NONE): "the game names no winner",
    ("roles", NONE): "there are no roles",
}
_PHRASES = {
    "teams": "teams are by {}",
    "winner": "the winner is by {}",
    "roles": "roles are by {}",
    "role_names": "the roles {} have names",
    "eliminated": "in a draw, the seats with {} lose",
    "ordinary": "what {} shows is ordinary play",
    "draw_when": "{} is a draw",
    "failed_when": "some values of {} fail the game",
    "dead_seats": "{} marks seats that stopped playing",
    "fallbacks": "{} counts the turns that the game played for a seat",
    "own_turns": "{} counts a seat's own turns",
    "seats_by": "results are matched to seats by {}",
    "ignore": "{} is no metric",
}
_SAID_BESIDE_AN_ANSWER = ("teams", "winner", "seats_by")


def in_words(key: str, rule: Any) -> str:
    if isinstance(rule, str):
        return _WORDS.get((key, rule)) or _PHRASES[key].format(f"`{rule}`")
    if key == "teams" and isinstance(rule, Mapping):
        return "teams are the slots " + listing((f"{listing(slots, 4)} ({team})" for team, slots in rule.items()), 4)
    return _PHRASES[key].format(listing(f"`{name}`" for name in rule))


def usual_conventions(episodes: Sequence[Episode]) -> Rules:
    """For each rule, what the conventions made of most of the episodes that have results."""
    informative = [episode for episode in episodes if episode.results] or episodes
    seen = Counter(json.dumps(episode.assumed) for episode in informative if episode.assumed)
    return overlay(*(json.loads(rules) for rules, _ in reversed(seen.most_common())))


def assumptions(episodes: Sequence[Episode]) -> list[str]:
    """What no description states, so that the conventions decided it."""
    seen: dict[str, None] = {}
    for episode in episodes:
        rules: Mapping[str, Any] = episode.assumed
        keys = (key for key in _SAID_BESIDE_AN_ANSWER if key in rules and key not in episode.game.stated)
        seen |= dict.fromkeys(in_words(key, rules[key]) for key in keys)
        if ("winner", NONE) in rules.items() and _takes_more_as_better(episode.game):
            seen["a higher score is better"] = None
    if not seen:
        return []
    own = [description for description, _ in episodes[0].game.layers if not description.is_built_in]
    fix = "say so in its game.toml" if own else "`game --init` writes a description to correct"
    return [f"{'; '.join(seen)}. If that is wrong, {fix}."]


def _takes_more_as_better(game: Game) -> bool:
    """Where no winner is named the score decides, and only a description or a league's ranking can say which way."""
    is_described = any(each.is_built_in for each, _ in game.layers) or "score" in game.stated.get("metrics", {})
    return game.score_sign > 0 and not is_described and "winner" not in game.stated
