"""The rules that most games follow, found by what an episode's fields are and never by the game's name."""

from collections.abc import Iterable
from typing import Any

from coworld_shared.games import vocabulary
from coworld_shared.games.published import Published
from coworld_shared.games.results import Results, is_number
from coworld_shared.games.rules import BY_ROLE, NOBODY, NONE, ONE_TEAM, Rules, plain, points_of_words, slots_by_team
from coworld_shared.games.vocabulary import own_words, words_in
from coworld_shared.platform.ladder import Ladder

FAILURES = ["fault", "sim_fault", "host_error", "forfeit"]
_REASONS = ("reason", "end_reason", "endReason", "endRule", "ending")
_NO_GAME = frozenset({"fault", "error", "cancelled", "canceled"})
_OF_THE_HOST = frozenset({"sim", "host", "server", "engine", "internal", "game"})
_SHARED_SCORES = ("teamScore", "team_score", "sharedScore", "shared_score", "teamDelivered")
_THE_WINNER = frozenset({"winner", "winners", "winning", "victor", "victors"})
_WHO = vocabulary.SEAT | vocabulary.SIDES | {"player", "players", "role", "index", "idx", "id", "ids", "name", "names"}
_A_COUNT = frozenset({"turns", "ticks", "steps", "moves", "actions", "count", "counts"})


def conventions(results: Results, published: Published) -> Rules:
    roles = _first(filter(results.by_seat, ("roles", "role", *_inside_each_seat(results, "role"))))
    winner = _winner_field(results)
    teams = _teams(results, roles, winner) or _teams_of_the_league(results.seats, published.ladder) or NONE
    rules = Rules(roles=roles or NONE, teams=teams, winner=_winner(results, teams, winner) or NONE)
    failed_when = _failed_when(results)
    if failed_when:
        rules["failed_when"] = failed_when
    disconnected = filter(results.by_seat, ("disconnected", *_inside_each_seat(results, "disconnected")))
    dead_seats = _first(filter(results.has, ("deadSeats", "dead_seats"))) or _first(disconnected)
    if dead_seats:
        rules["dead_seats"] = dead_seats
    fallbacks = _fallbacks(results, published)
    if fallbacks:
        rules["fallbacks"] = fallbacks
    own_turns = _first(filter(results.by_seat, ("llmTurns", "llm_turns")))
    if own_turns:
        rules["own_turns"] = own_turns
    return rules


def _first(names: Iterable[str]) -> str | None:
    return next(iter(names), None)


def _inside_each_seat(results: Results, key: str) -> list[str]:
    return [f"{name}.{key}" for name in results.seat_objects]


def _failed_when(results: Results) -> dict[str, list[Any]]:
    """In any field that tells how the game ended, a word that can only mean that there was no real game."""
    failed_when: dict[str, list[Any]] = {name: FAILURES for name in _REASONS if results.has(name)}
    for name, value in (results.document or {}).items():
        if not vocabulary.says(value, _NO_GAME) or not own_words(name) & vocabulary.ENDING:
            continue
        known = failed_when.get(name, [])
        if set(words_in(value)) <= _NO_GAME | _OF_THE_HOST and value not in known:
            failed_when[name] = [*known, value]
    return failed_when


def _fallbacks(results: Results, published: Published) -> str | None:
    """A policy can also choose to do nothing, so idle turns count only if the game says that they were its doing."""
    names = [*(results.document or {}), *results.inner_fields]
    for name in names:
        if own_words(name) - _A_COUNT in ({"fallback"}, {"fallbacks"}):
            return name
    for name in names:
        word = own_words(name) - _A_COUNT
        if word and word <= vocabulary.STAND_IN:
            has_causes = any(own_words(other) == word | {"causes"} for other in names)
            if has_causes or vocabulary.describes(published.meanings.get(name, ""), frozenset({"fallback"})):
                return name
    return None


def _teams(results: Results, roles: str | None, winner: str | None) -> str | None:
    names = ("team", "teams", *_inside_each_seat(results, "team"), "config.slots.team")
    listed = _first(name for name in names if results.by_seat(name) or slots_by_team(name, results))
    if listed and winner and own_words(winner) & {"slot", "seat"}:  # one seat wins, so its `team` is only a colour
        return NONE
    if listed:
        return listed
    by_team = _first(name for name in ("team_scores", "teamScores") if isinstance(results.get(name), list))
    if by_team:
        return f"{by_team} blocks"
    if results.seats > 1 and _is_one_team(results, winner):
        return ONE_TEAM
    dealt = [plain(role) for role in results.by_seat(roles) or []] if roles else []
    named = results.get(winner) if winner else None
    nobody_of_a_role = plain(named) in NOBODY and len(set(dealt)) < len(dealt)
    return BY_ROLE if isinstance(named, str) and (plain(named) in dealt or nobody_of_a_role) else None


def _is_one_team(results: Results, winner: str | None) -> bool:
    if isinstance(results.get("win"), bool) or any(is_number(results.get(name)) for name in _SHARED_SCORES):
        return True
    # Rivals' games can have a lone `score` too: the winner's.
    return is_number(results.get("score")) and len(set(results.scores)) == 1 and not winner


def _winner_field(results: Results) -> str | None:
    """A field whose name says only who won. Of several, one that is not null; a slot first, then the shortest."""
    names = [name for name in results.document or {} if own_words(name) & _THE_WINNER and "." not in name]
    names = [name for name in names if own_words(name) <= _THE_WINNER | _WHO]
    names.sort(key=lambda name: (results.get(name) is None, not own_words(name) & vocabulary.SEAT, len(name)))
    return _first(names)


def _teams_of_the_league(seats: int, ladder: Ladder | None) -> dict[str, list[int]] | None:
    sides = ladder.sides(seats) if ladder else []
    if len(set(sides)) == len(sides):
        return None
    return {str(side): [slot for slot in range(seats) if sides[slot] == side] for side in sorted(set(sides))}


def _winner(results: Results, teams: object, named: str | None) -> str | None:
    if results.document is None:
        return _winner_of_a_row(results) if teams == "config.slots.team" else None
    if isinstance(results.get("win"), bool) or _holds_only(results, "win", (0, 1)):
        return "win"
    if named:
        return named
    if _holds_only(results, "outcome", (0, 0.5, 1)):
        return "outcome"
    return _first(name for name in (*results.document, *results.inner_fields) if _is_each_seats_result(name, results))


def _is_each_seats_result(name: str, results: Results) -> bool:
    """A flag such as `won`, or words such as `win` and `loss`, in a list that is known to be in the seats' order."""
    outer, _, inner = name.partition(".")
    if inner and outer != "players" and not results.slot_key(outer):
        return False
    word = own_words(name) - {"is", "has", "did"}
    if word and word <= vocabulary.WON - {"wins"}:
        return _holds_only(results, name, (0, 1))
    return bool(
        word & {"result", "results", "outcome", "outcomes", "status"} and points_of_words(results.by_seat(name))
    )


def _winner_of_a_row(results: Results) -> str | None:
    """Where teammates all have one score, it is their team's, and the best team's has won."""
    teams = list(map(str, results.by_seat("config.slots.team") or []))
    return "most scores" if len(set(zip(teams, results.scores, strict=True))) == len(set(teams)) > 1 else None


def _holds_only(results: Results, name: str, allowed: tuple[float, ...]) -> bool:
    values = results.by_seat(name)
    return values is not None and all(value in allowed for value in values)
