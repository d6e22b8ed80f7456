"""The rules that most games follow, found by what an episode's fields are and never by the game's name."""

from collections.abc import Iterable

from coworld_shared.games.results import Results, is_number
from coworld_shared.games.rules import BY_ROLE, NOBODY, NONE, ONE_TEAM, Rules, plain
from coworld_shared.platform.ladder import Ladder

FAILURES = ["fault", "sim_fault", "host_error", "forfeit"]
_REASONS = ("reason", "end_reason", "endReason", "endRule", "ending")
_WINNING_SLOT = ("winner_slot", "winnerSlot")
_SHARED_SCORES = ("teamScore", "team_score", "sharedScore", "shared_score", "teamDelivered")


def conventions(results: Results, ladder: Ladder | None) -> Rules:
    roles = _first(name for name in ("roles", "role", "players.role") if results.by_seat(name))
    teams = _teams(results, roles) or _teams_of_the_league(results.seats, ladder) or NONE
    rules = Rules(roles=roles or NONE, teams=teams, winner=_winner(results, teams) or NONE)
    failed_when = {name: FAILURES for name in _REASONS if results.has(name)}
    if failed_when:
        rules["failed_when"] = dict(failed_when)
    dead_seats = _first(filter(results.has, ("deadSeats", "dead_seats")))
    if dead_seats:
        rules["dead_seats"] = dead_seats
    fallbacks = _first(filter(results.has, ("fallbackTurns", "fallback_turns", "fallbacks", "fallback_count")))
    if fallbacks:
        rules["fallbacks"] = fallbacks
    own_turns = _first(filter(results.by_seat, ("llmTurns", "llm_turns")))
    if own_turns:
        rules["own_turns"] = own_turns
    return rules


def _first(names: Iterable[str]) -> str | None:
    return next(iter(names), None)


def _teams(results: Results, roles: str | None) -> str | None:
    listed = _first(filter(results.by_seat, ("team", "teams", "players.team", "config.slots.team")))
    if listed and _winner_field(results) in _WINNING_SLOT:  # one seat wins, so its `team` is only a colour
        return NONE
    if listed:
        return listed
    if isinstance(results.get("team_scores"), list):
        return "team_scores blocks"
    if results.seats > 1 and _is_one_team(results):
        return ONE_TEAM
    dealt = [plain(role) for role in results.by_seat(roles) or []] if roles else []
    winner = results.get("winner")
    nobody_of_a_role = plain(winner) in NOBODY and len(set(dealt)) < len(dealt)
    return BY_ROLE if isinstance(winner, str) and (plain(winner) in dealt or nobody_of_a_role) else None


def _is_one_team(results: Results) -> bool:
    if isinstance(results.get("win"), bool) or any(is_number(results.get(name)) for name in _SHARED_SCORES):
        return True
    # Rivals' games can have a lone `score` too: the winner's.
    return is_number(results.get("score")) and len(set(results.scores)) == 1 and not _winner_field(results)


def _winner_field(results: Results) -> str | None:
    """Of several, one that is not null."""
    present = list(filter(results.has, (*_WINNING_SLOT, "winner")))
    return _first(name for name in present if results.get(name) is not None) or _first(present)


def _teams_of_the_league(seats: int, ladder: Ladder | None) -> dict[str, list[int]] | None:
    sides = ladder.sides(seats) if ladder else []
    if len(set(sides)) == len(sides):
        return None
    return {str(side): [slot for slot in range(seats) if sides[slot] == side] for side in sorted(set(sides))}


def _winner(results: Results, teams: object) -> str | None:
    if results.document is None:
        return _winner_of_a_row(results) if teams == "config.slots.team" else None
    if isinstance(results.get("win"), bool) or _holds_only(results, "win", (0, 1)):
        return "win"
    return _winner_field(results) or ("outcome" if _holds_only(results, "outcome", (0, 0.5, 1)) else None)


def _winner_of_a_row(results: Results) -> str | None:
    """Where teammates all have one score, it is their team's, and the best team's has won."""
    teams = list(map(str, results.by_seat("config.slots.team") or []))
    return "most scores" if len(set(zip(teams, results.scores, strict=True))) == len(set(teams)) > 1 else None


def _holds_only(results: Results, name: str, allowed: tuple[float, ...]) -> bool:
    values = results.by_seat(name)
    return values is not None and all(value in allowed for value in values)
