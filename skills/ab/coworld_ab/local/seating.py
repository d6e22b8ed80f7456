"""Seating local games as a request would: in the league's way if one is named, or else as the manifest implies."""

from dataclasses import dataclass, replace

from coworld_ab.local.play_file import PlayFile
from coworld_requests.brief import Brief
from coworld_requests.compose import ROTATES, Cell
from coworld_requests.lookup import Arena, find_league
from coworld_requests.meeting import meeting
from coworld_requests.rivals import NamedRivals
from coworld_requests.schemas import config_problems
from coworld_requests.seating import Seating, ladder_for, seat
from coworld_shared.errors import InputError
from coworld_shared.files import digest
from coworld_shared.games.results import Results
from coworld_shared.platform.client import Client
from coworld_shared.platform.ladder import Ladder, team_of_each_seat
from coworld_shared.platform.models import Json, League
from coworld_shared.terminal import shown
from coworld_shared.words import listing


@dataclass(frozen=True)
class Seated:
    arena: Arena
    seating: Seating

    def bodies(self, subject: str) -> list[Json]:
        """For each cell, what a request would ask for."""
        return [cell.body(subject, 1, subject, private=False) for cell in self.seating.cells]

    def lines(self) -> list[str]:
        return [*self.seating.lines(), f"Rivals: {listing(dict.fromkeys(self.seating.opponents))}."]


def league_named(typed: str | None, server: str | None) -> League | None:
    """The platform is asked only if a league was typed."""
    if typed is None:
        return None
    with Client.connect(server) as client:
        return find_league(client, typed)


def seat_locally(play: PlayFile, brief: Brief, league: League | None = None, meets: str | None = None) -> Seated:
    """The subject against the brief's opponents, or else the file's rivals. Head to head, it `meets` that player."""
    overrides = {**play.config, **brief.overrides}
    if "seed" in overrides:
        raise InputError("Every game gets its own seed, so the config cannot fix one. Use --seed to repeat a set.")
    brief = replace(brief, overrides=overrides, role=brief.role and brief.role.strip().lower())
    arena = _arena(play, brief, league)
    rivals = [name for name in map(play.label, brief.opponents or play.rivals) if name != meets]
    if not (rivals or meets or brief.seating):
        brief = replace(brief, seating="self-play")
    if ladder_for(arena, brief, "ab")[0].clones and not brief.opponents:
        rivals = []
    cells: dict[str, Cell] = {}
    basis = ""
    for group in _groups(rivals, _most_seats(arena, brief, len(rivals)) - brief.seats - bool(meets)):
        own = replace(brief, opponents=group)
        named = NamedRivals(arena, own, first=meets)
        seating = meeting(arena, own, named, meets) if meets else seat(arena, own, named, "ab")
        basis = seating.basis
        for cell in seating.cells:
            needs_names = 0 < len(group) < len(rivals) and not _seats_whole_teams(cell)
            against = f", against {listing(group)}" if needs_names else ""
            cells.setdefault(digest([cell.arena.variant, cell.roster]), replace(cell, words=cell.words + against))
    for cell in cells.values():
        _require_a_valid_config(play, cell)
    if not (brief.seating or (league and league.ladder)):
        basis = f"{'head to head with mirrored sides, ' * bool(meets)}inferred from the manifest (--seating changes it)"
    return Seated(arena, Seating(list(cells.values()), basis))


def _arena(play: PlayFile, brief: Brief, league: League | None) -> Arena:
    coworld = play.coworld
    usual = league.default_variant if league and league.default_variant in coworld.variants else None
    variant = brief.variant or usual or next(iter(coworld.variants))
    if variant not in coworld.variants:
        raise InputError(f"{coworld.name} has no variant {variant!r}. Its variants: {listing(coworld.variants, 30)}.")
    arena = Arena(coworld, variant)
    if league and league.ladder:  # its own pool of players cannot be downloaded
        return replace(arena, ladder=replace(league.ladder, fillers=(), seeds=(), references=()))
    return replace(arena, ladder=_inferred_ladder(arena, brief))


def _inferred_ladder(arena: Arena, brief: Brief) -> Ladder | None:
    """Whole teams, where the config or the game's description fixes them in blocks or in turn."""
    seats = arena.seats(brief.overrides)
    if not seats:
        return None
    reading, _ = arena.game.read(Results([0.0] * seats, None, arena.config(brief.overrides)))
    outcome = reading.outcome
    names = list(dict.fromkeys(outcome.teams))
    if None in names or any(outcome.roles) or not 1 < len(names) < seats:
        return None
    numbered = [names.index(team) for team in outcome.teams]
    for blocks in (False, True):
        if numbered == team_of_each_seat(seats, len(names), blocks=blocks):
            return Ladder(teams=len(names), blocks=blocks)
    return None


def _most_seats(arena: Arena, brief: Brief, rivals: int) -> int:
    tokens = arena.coworld.config_schema.get("properties", {}).get("tokens", {})
    return int(arena.seats(brief.overrides) or tokens.get("maxItems") or brief.seats + rivals + 1)


def _groups(rivals: list[str], free: int) -> list[tuple[str, ...]]:
    """Those who sit in one game. With more rivals than free seats, each rival leads one group."""
    if len(rivals) <= free or free <= 0:
        return [tuple(rivals[: max(0, free)])]
    return [tuple((rivals[first:] + rivals[:first])[:free]) for first in range(len(rivals))]


def _seats_whole_teams(cell: Cell) -> bool:
    """Then no seat takes turns, and the cell's own words name its rivals."""
    return all(slot != ROTATES for _, slot in cell.roster)


def _require_a_valid_config(play: PlayFile, cell: Cell) -> None:
    problems = config_problems(play.coworld, cell.arena.variant, cell.overrides, len(cell.roster), root="config")
    if problems:
        raise InputError(
            "\n  ".join([f"The game refuses this config, from {shown(play.path)} or --set.", *problems[:10]])
        )
