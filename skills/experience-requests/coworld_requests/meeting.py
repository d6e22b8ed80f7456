"""Seating two versions of our policy in the same games, as rivals with mirrored sides."""

from dataclasses import replace

from coworld_requests.brief import Brief
from coworld_requests.checks import configured_teams, validate
from coworld_requests.compose import ROTATES, Cell, Entry
from coworld_requests.lookup import Arena, find_arena, policy_version
from coworld_requests.questions import Composed, check_question
from coworld_requests.rivals import NamedRivals, Rivals
from coworld_requests.seating import Seating, seat
from coworld_shared.errors import InputError
from coworld_shared.files import digest
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_shared.words import listing


def compose_meeting(client: Client, subjects: dict[str, str], brief: Brief) -> Composed:
    """Of the two `subjects`, only the first gets bodies. The second sits in each of them."""
    labels = {key: policy_version(client, typed).label for key, typed in subjects.items()}
    (key, new), (_, old) = labels.items()
    arena = find_arena(client, league=brief.league, division=brief.division, variant=brief.variant)
    check_question("ab", arena, brief, [new, old])
    seating = meeting(arena, brief, Rivals(arena, brief, client, [new, old], first=old), old)
    bodies: list[Json] = [
        cell.body(new, 1, f"Head to head: {new} and {old}", private=bool(brief.private)) for cell in seating.cells
    ]
    for body in bodies:
        validate(client, body)
    return Composed(arena, seating, labels, {key: bodies})


def meeting(arena: Arena, brief: Brief, rivals: NamedRivals, old: str) -> Seating:
    """The subject and `old`, who is the `first` of the rivals."""
    _require_equal_rivals(arena, brief)
    seating = seat(arena, brief, rivals, "ab")
    distinct: dict[str, Cell] = {}
    for cell in seating.cells:
        players = [player for player, _ in cell.roster]
        if players.count(None) == players.count({"policy_ref": old}):
            _require_no_shared_team(cell)
            for each in (cell, _mirrored(cell, old)):
                distinct.setdefault(digest([each.arena.variant, each.roster]), each)
    cells = list(distinct.values())
    if not cells:
        _refuse("this seating gives each version every seat")
    return Seating(cells, f"head to head with mirrored sides, {seating.basis}")


def _require_equal_rivals(arena: Arena, brief: Brief) -> None:
    """In a game with dealt roles, a change that is worth nothing in the league can look like a gain."""
    game = arena.game
    ladder = arena.ladder
    traits = game.traits([])
    if game.roles or "roles" in game.stated or {"role", "roles", "imposter"} & arena.published.example.keys():
        _refuse(f"{arena.coworld.name} deals unequal roles{f' ({listing(game.roles)})' * bool(game.roles)}")
    if not traits.has_rivals:
        _refuse(f"all the seats of {arena.coworld.name} are one team")
    if ladder and (ladder.distinct_teammates or ladder.allied_teams) and not brief.seating:
        _refuse("this league can make them teammates")


def _require_no_shared_team(cell: Cell) -> None:
    teams = configured_teams(cell.arena.config(cell.overrides), len(cell.roster))
    rotates = any(slot == ROTATES for _, slot in cell.roster)
    if rotates and len(set(map(str, teams))) < len(teams):
        _refuse("this game's seats form teams, which they could share")


def _refuse(why: str) -> None:
    raise InputError(f"The two versions cannot meet head to head, since {why}. Drop --head-to-head.")


def _mirrored(cell: Cell, old: str) -> Cell:
    other = {"policy_ref": old}
    swapped: list[Entry] = []
    for player, slot in cell.roster:
        if player is None:
            swapped.append((other, slot))
        else:
            swapped.append((None if player == other else player, slot))
    return replace(cell, roster=swapped, words=f"{cell.arena.variant}: the same, with the two versions swapped")
