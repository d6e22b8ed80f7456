"""Seating our policy as its league would: a round of cells that copies the league's scheduler."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from coworld_requests.brief import Brief
from coworld_requests.compose import ROTATES, Cell, Entry
from coworld_requests.lookup import Arena
from coworld_requests.rivals import NamedRivals
from coworld_shared.errors import InputError
from coworld_shared.platform.ladder import Ladder
from coworld_shared.words import count, listing

_GAUNTLET = 3
"""Rivals, where one policy holds a whole team."""
_USUAL_SEATS = 8
"""Where neither the game nor its league fixes a number."""
_TEAMS = re.compile(r"(?:([0-9]{1,2})[\s:-]*)?(blocks|interleaved)")

_CELLS_SHOWN = 12


@dataclass(frozen=True)
class Seating:
    cells: list[Cell]
    """One round. A variant that the league repeats is here as often."""
    basis: str
    shuffles: bool = False
    """Teammates are different policies, so a run varies their order. A rotation alone keeps neighbours together."""

    @property
    def opponents(self) -> list[str]:
        """Of a single cell, one for each seat."""
        named = [
            player["policy_ref"]
            for cell in self.cells
            for player, _ in cell.roster
            if player and "policy_ref" in player
        ]
        is_one_lobby = len(self.cells) == 1
        return named if is_one_lobby else list(dict.fromkeys(named))

    def lines(self) -> list[str]:
        size = f" a round of seatings is {len(self.cells)} games." if self.cells[1:] else ""
        lines = [f"Seating, {self.basis}:{size}"]
        lines += [f"  {cell.words}" for cell in self.cells[:_CELLS_SHOWN]]
        if self.cells[_CELLS_SHOWN:]:
            lines.append(f"  ... and {len(self.cells) - _CELLS_SHOWN} more; --json has every body.")
        return lines


def seat(arena: Arena, brief: Brief, rivals: NamedRivals, kind: str) -> Seating:
    ladder, basis = ladder_for(arena, brief, kind)
    if ladder.clones and (brief.opponents or brief.top or brief.random or brief.include or brief.exclude):
        raise InputError(
            "In self-play our policy has every seat. Drop the flags that pick opponents, or pass --seating solo."
        )
    if ladder.only_the_largest and ladder.seat_counts:
        ladder = _at_one_table(ladder, brief.seats + len(rivals.best_first))
    cells: list[Cell] = []
    tables = list(_tables(arena, brief, ladder, kind))
    has_only_duels = all(seats == 2 for _, seats in tables)
    most = _rivals_that_fit(brief, len(tables), kind)
    for table, seats in tables:
        if ladder.seat_counts and seats not in ladder.seat_counts:
            basis = f"with the variant's {seats} seats, although the league seats {listing(set(ladder.seat_counts))}"
        if brief.seats > seats:
            raise InputError(f"--seats is {brief.seats}, but {arena.coworld.name} has only {seats} seats.")
        holds_a_team = ladder.whole_teams and brief.seats in (1, seats // ladder.teams) and not brief.role
        is_one_seat = brief.seats == 1 and not brief.role
        if ladder.clones and brief.seats == 1:
            cells.append(_lobby(table, replace(brief, seats=seats), seats, [], ladder))
        elif ladder.references and is_one_seat and not (brief.opponents or brief.top or brief.random or rivals.first):
            cells.append(_graded(table, brief, seats, ladder))
        elif is_one_seat and has_only_duels and most > 1 and _has_several_rivals(brief, rivals, ladder):
            cells += _gauntlet(table, brief, seats, rivals, replace(ladder, teams=2), most)
        elif holds_a_team:
            cells += _gauntlet(table, brief, seats, rivals, ladder)
        else:
            cells.append(_lobby(table, brief, seats, _others(brief, seats, rivals, ladder, kind), ladder))
            if ladder.whole_teams or ladder.clones or (brief.seats > 1 and arena.ladder):
                basis = "by --seats or --role, and not as the league seats"
            elif ladder.references:
                basis = "against other policies than the league's own"
    return Seating(cells, basis, shuffles=ladder.distinct_teammates and any(len(cell.roster) > 2 for cell in cells))


def _rivals_that_fit(brief: Brief, tables: int, kind: str) -> int:
    """In the default gauntlet of duels. An A/B needs a whole round, in which each rival is met on both sides."""
    if kind != "ab" or not brief.num or brief.opponents or brief.top:
        return _GAUNTLET
    return min(_GAUNTLET, brief.num // (2 * tables))


def _has_several_rivals(brief: Brief, rivals: NamedRivals, ladder: Ladder) -> bool:
    """In a game of two seats, a lobby would hold only the best of them."""
    is_plain = not (brief.random or rivals.first or ladder.seeds or ladder.whole_teams)
    return is_plain and len(rivals.best_first) > 1


def _graded(table: Arena, brief: Brief, seats: int, ladder: Ladder) -> Cell:
    """Ours in the first seat, and the league's fixed policies in the others."""
    if seats != 1 + len(ladder.references):
        raise InputError(f"The league's fixed policies do not fill the {seats} seats of {table}. Pass --seating solo.")
    others: list[Entry] = [({"policy_ref": label}, slot) for slot, label in enumerate(ladder.references, 1)]
    words = f"{table.variant}: ours in slot 0, and the league's own policies in the other seats"
    return Cell(table, [(None, 0), *others], words, brief.overrides)


def ladder_for(arena: Arena, brief: Brief, kind: str) -> tuple[Ladder, str]:
    """The league's, unless the question or a flag asks for another seating; and which it is, in words."""
    ladder = arena.ladder or Ladder()
    typed = "self-play" if kind == "self-play" else (brief.seating or "league").strip().lower()
    plain = replace(ladder, teams=0, clones=False, distinct_teammates=False, allied_teams=(), seeds=(), references=())
    teams = _TEAMS.fullmatch(typed)
    if typed == "league":
        return ladder, "as the league's" if arena.ladder else f"assumed, since {arena.without_a_ladder}"
    if typed in ("solo", "self-play"):
        return replace(plain, clones=typed == "self-play"), typed
    if teams and int(teams[1] or 2) > 1:
        return replace(plain, teams=int(teams[1] or 2), blocks=teams[2] == "blocks"), "by --seating"
    raise InputError(
        f"--seating takes league, solo, self-play, or teams such as 2-blocks or 4-interleaved, not {typed}."
    )


def _at_one_table(ladder: Ladder, entrants: int) -> Ladder:
    fitting = [seats for seats in ladder.seat_counts if seats <= entrants]
    seats = max(fitting, default=min(ladder.seat_counts))
    variants = {size: own for size, own in ladder.variants_by_seats.items() if size == seats}
    return replace(ladder, seat_counts=(seats,), variants_by_seats=variants)


def _tables(arena: Arena, brief: Brief, ladder: Ladder, kind: str) -> Iterator[tuple[Arena, int]]:
    """Each variant to be played, with each number of seats."""
    rotation = ladder.rotation
    if brief.variant or kind == "self-play" or not rotation:
        rotation = [arena.variant]
    for variant in rotation:
        if variant not in arena.coworld.variants:
            raise InputError(
                f"The league plays {variant!r}, which {arena.coworld.name} lacks. Choose one with --variant."
            )
        table = replace(arena, variant=variant)
        fixed = table.seats(brief.overrides)
        listed = [seats for seats, variants in ladder.variants_by_seats.items() if variant in variants]
        counts = [fixed] if fixed else listed or ladder.seat_counts or [_seats_by_the_roster(arena, brief)]
        yield from ((table, seats) for seats in counts)


def _seats_by_the_roster(arena: Arena, brief: Brief) -> int:
    tokens = arena.coworld.config_schema.get("properties", {}).get("tokens", {})
    others = len(brief.opponents) or brief.top
    wanted = brief.seats + others if others else max(_USUAL_SEATS, brief.seats)
    return int(min(max(wanted, tokens.get("minItems") or 1), tokens.get("maxItems") or wanted))


def _others(brief: Brief, seats: int, rivals: NamedRivals, ladder: Ladder, kind: str) -> list[Entry]:
    """A rotating entry for each seat that is not ours."""
    free = seats - brief.seats
    if len(brief.opponents) > free and not ladder.seat_counts:
        raise InputError(f"{len(brief.opponents)} opponents were named, but only {free} seats are free. Drop some.")
    seeds = [] if brief.opponents else list(ladder.seeds[:free])
    free -= len(seeds)
    if kind in ("field", "role") and not brief.opponents:
        players = [rivals.pool(free)] * free
    else:
        players = [{"policy_ref": label} for label in (rivals.padded(rivals.best_first[:free], free) if free else [])]
    return [(player, ROTATES) for player in [*players, *({"policy_ref": seed} for seed in seeds)]]


def _lobby(table: Arena, brief: Brief, seats: int, others: list[Entry], ladder: Ladder) -> Cell:
    """One roster that takes turns through the seats. A forced role belongs to a seat, so ours are then pinned."""
    overrides = dict(brief.overrides)
    ours: list[Entry] = [(None, ROTATES)] * brief.seats
    words = f"ours in {brief.seats} of {seats} seats, which all take turns"
    if brief.role:
        roles = dict.fromkeys(range(brief.seats), brief.role)
        overrides |= table.game.force_roles(roles, table.config(overrides), seats)
        ours = [(None, slot) for slot in roles]
        words = f"ours as {brief.role} in slot {listing(roles)} of {seats} seats; the others take turns"
    elif not others:
        words = f"ours in {'the one seat' if seats == 1 else f'all {seats} seats'}"
    elif ladder.distinct_teammates:
        words += f", so that its teammates in the {ladder.teams} teams are other policies (a run reshuffles them)"
    return Cell(table, [*ours, *others], f"{table.variant}: {words}", overrides)


def _gauntlet(
    table: Arena, brief: Brief, seats: int, rivals: NamedRivals, ladder: Ladder, most: int = _GAUNTLET
) -> Iterator[Cell]:
    """Each top rival on each side. A rotation would break the teams up, so every slot is pinned."""
    team_of = ladder.team_of_each_seat(seats)
    if not team_of:
        raise InputError(f"The {seats} seats of {table} do not divide into {ladder.teams} teams. Pass --seating.")
    if brief.random:
        raise InputError("Seats that are drawn one by one cannot make a team. Drop --random, or pass --seating solo.")
    others = ladder.teams - 1
    field = rivals.best_first
    if not (brief.opponents or brief.top):
        field = field[: max(most, others)]
    if len(field) <= others:
        field = rivals.padded(field, others)
    lineups = [field]
    if len(field) > others or ladder.allied_teams:  # each rival leads one line-up, and so each is our ally in turn
        lineups = [(field[first:] + field[:first])[:others] for first in range(len(field))]
    side_of = dict(zip(team_of, ladder.sides(seats), strict=True))
    for lineup in lineups:
        for ours in range(ladder.teams):
            holders = {(ours + 1 + n) % ladder.teams: {"policy_ref": label} for n, label in enumerate(lineup)}
            roster = [(holders.get(team), slot) for slot, team in enumerate(team_of)]
            slots = [slot for slot, team in enumerate(team_of) if team == ours]
            where = f"{count(len(slots), 'slot')} ({', '.join(map(str, slots))})"
            allies = [holder["policy_ref"] for team, holder in holders.items() if side_of[team] == side_of[ours]]
            enemies = [holder["policy_ref"] for team, holder in holders.items() if side_of[team] != side_of[ours]]
            if allies:
                where += f", allied with {listing(allies)}"
            yield Cell(table, roster, f"{table.variant}: ours in {where}, against {listing(enemies)}", brief.overrides)
