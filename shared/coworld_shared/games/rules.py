"""Rules say where an episode's facts are. They come from the conventions or from a game.toml, and read alike."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from coworld_shared.games.results import Results, is_number
from coworld_shared.games.scoresheet import Fraction, Result
from coworld_shared.platform.ladder import team_of_each_seat

NONE = "none"
ONE_TEAM = "one"
BY_ROLE = "roles"
EQUAL_SCORES = "equal scores"
NOBODY = ("", "none", "draw", "tie", "-1", "null", "nobody")
"""What a winner's field holds, in any case, when nobody won."""

_LAYOUT = re.compile(r"(\S+) (blocks|interleaved)")
_MOST = re.compile(r"most (\S+)")
_ABOVE = re.compile(r"(\S+?) *> *(-?[0-9]+(?:\.[0-9]+)?)")
_NOT_STATS = re.compile(r"scores?|slot|seat|id|team_scores|round_?ticks|\w*slots", re.IGNORECASE)
"""Lists that are no statistic of a seat, although they can be as long as the seats are many."""
_NAME_FIELDS = ("teams", "roles", "winner", "failed_when", "dead_seats", "fallbacks", "own_turns", "seats_by", "ignore")
_AS_RESULT: dict[float, Result] = {1: "win", 0.5: "draw", 0: "loss"}

Labels = Sequence[str | None]


class Rules(TypedDict, total=False):
    """The keys of a game.toml, which docs/games.md explains."""

    teams: str | list[str] | dict[str, list[int]]
    roles: str | list[str]
    winner: str
    draw_when: list[str]
    failed_when: dict[str, list[Any]]
    dead_seats: str
    fallbacks: str
    own_turns: str
    seats_by: str
    ignore: list[str]
    target: str
    metrics: dict[str, dict[str, Any]]
    events: dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """What a game makes of one episode. Sequences are by slot; None is unknown."""

    scores: Sequence[float]
    roles: Labels
    teams: Labels
    """None also for a seat that plays for itself."""
    results: Sequence[Result | None]
    """None also where the game names no winner."""
    stats: Mapping[str, Sequence[float | None]] = field(default_factory=dict)
    fallbacks: Sequence[Fraction] = ()
    failure: str | None = None
    at_fault: frozenset[int] = frozenset()
    scoring: str | None = None
    cautions: tuple[str, ...] = ()


def blank_outcome(scores: Sequence[float], stats: Mapping[str, Sequence[float | None]] | None = None) -> Outcome:
    unknown = [None] * len(scores)
    return Outcome(scores, unknown, unknown, unknown, stats or {})


def apply(rules: Rules, results: Results, outcome: Outcome) -> Outcome:
    """`outcome`, with each fact that the rules speak of read from the results."""
    roles = _labels(rules["roles"], results) if "roles" in rules else outcome.roles
    teams = _teams(rules["teams"], results, roles) if "teams" in rules else outcome.teams
    outcome = replace(outcome, roles=roles, teams=teams)
    if "winner" in rules:
        outcome = _with_winner(rules, results, outcome)
    for name, values in rules.get("failed_when", {}).items():
        value = results.get(name)
        if value is not None and value in values and not outcome.failure:
            outcome = replace(outcome, failure=value if isinstance(value, str) else name)
    if "dead_seats" in rules:
        outcome = replace(outcome, at_fault=_slots(results.get(rules["dead_seats"]), results))
    if "fallbacks" in rules:
        outcome = replace(outcome, fallbacks=_fallbacks(rules, results))
    return outcome


def gives_teams(rules: Rules, outcome: Outcome) -> bool:
    """Whether a rule on teams fitted this game. Slots by team must leave no seat out."""
    rule = rules.get("teams", NONE)
    return all(outcome.teams) if isinstance(rule, dict) else rule == NONE or any(outcome.teams)


def stats_in(results: Results, rules: Rules) -> dict[str, list[float | None]]:
    """The per-seat numbers that no other rule has a use for."""
    taken = {name for _, name in fields_named(rules, ("teams", "roles"))}
    taken |= {rules.get("winner", NONE), rules.get("dead_seats", NONE), *rules.get("ignore", ())}
    return results.numbers(lambda name: name not in taken and not _NOT_STATS.fullmatch(name))


def fields_named(rules: Rules, keys: Sequence[str] = _NAME_FIELDS) -> Iterator[tuple[str, str]]:
    """Each key of the rules with each field of the results that it reads."""
    stated: Mapping[str, Any] = rules
    for key in filter(stated.__contains__, keys):
        value = stated[key]
        if key == "failed_when":
            yield from ((key, name) for name in value if value[name])
        elif isinstance(value, list):
            yield from ((key, name) for name in value)
        elif isinstance(value, str) and value not in (NONE, ONE_TEAM, EQUAL_SCORES):
            phrase = _LAYOUT.fullmatch(value) or _MOST.fullmatch(value) or _ABOVE.fullmatch(value)
            name = phrase[1] if phrase else value
            if not name.isdecimal() and (key, name) != ("teams", BY_ROLE):
                yield key, name


def plain(name: object) -> str:
    """So that `BlueTeam` is the team `blue`."""
    return re.sub(r"[\s_]|team", "", str(name).casefold())


def _labels(rule: str | list[str], results: Results) -> Labels:
    """From one field with a name for each seat, or from several that each flag their own seats."""
    if isinstance(rule, list):
        flags = {name: results.by_seat(name) or [False] * results.seats for name in rule}
        return [next((name for name in rule if flags[name][slot]), None) for slot in range(results.seats)]
    values = results.by_seat(rule)
    if values is None:
        return [None] * results.seats
    labels: list[str | None] = []
    for value in values:
        label = "+".join(sorted(map(str, value))) if isinstance(value, list) else str(value)
        labels.append(None if label.casefold() in ("", NONE) else label)
    return labels


def _teams(rule: str | list[str] | dict[str, list[int]], results: Results, roles: Labels) -> Labels:
    if isinstance(rule, dict):
        team_of = {slot: team for team, slots in rule.items() for slot in slots}
        return [team_of.get(slot) for slot in range(results.seats)]
    if rule == ONE_TEAM:
        return ["all"] * results.seats
    if rule == BY_ROLE:
        return roles
    if rule == EQUAL_SCORES:
        distinct = list(dict.fromkeys(results.scores))
        return [str(distinct.index(score)) if len(distinct) > 1 else "all" for score in results.scores]
    layout = _LAYOUT.fullmatch(rule) if isinstance(rule, str) else None
    if layout is None:
        return _labels(rule, results)
    counted = int(layout[1]) if layout[1].isdecimal() else results.get(layout[1])
    teams = len(counted) if isinstance(counted, list) else counted
    if type(teams) is not int or teams < 1 or results.seats % teams:
        return [None] * results.seats
    return [str(team) for team in team_of_each_seat(results.seats, teams, blocks=layout[2] == "blocks")]


def _sides(teams: Labels) -> list[str | int]:
    """For each seat its team, or its slot if it plays for itself."""
    return [team or slot for slot, team in enumerate(teams)]


def _with_winner(rules: Rules, results: Results, outcome: Outcome) -> Outcome:
    rule = rules["winner"]
    most = _MOST.fullmatch(rule)
    above = _ABOVE.fullmatch(rule)
    points: list[float] | None = None
    if most:
        points = _points_by_most(most[1], results, outcome.teams)
    elif above:
        values = results.by_seat(above[1])
        points = values and [float(is_number(value) and value > float(above[2])) for value in values]
    elif rule != NONE and results.has(rule):
        points = _points_by_field(rule, results, outcome, rules.get("draw_when", ()))
        if points is None:
            what = f"`{rule}` is {str(results.get(rule))[:40]!r}, which is not plainly one seat, team or role"
            outcome = replace(outcome, cautions=(*outcome.cautions, f"{what}, so the winner is unknown."))
    if points is None:
        return replace(outcome, results=[None] * results.seats)
    has_rivals = len(set(_sides(outcome.teams))) > 1
    if has_rivals and not any(points):  # one team that does not win has lost
        points = [0.5] * results.seats
    return replace(outcome, results=[_AS_RESULT[value] for value in points])


def _points_by_most(name: str, results: Results, teams: Labels) -> list[float] | None:
    """The field is by seat, or by team. Sides that tie at the top draw."""
    sides = _sides(teams)
    order = list(dict.fromkeys(sides))
    values = results.get(name)
    if not (isinstance(values, list) and all(map(is_number, values))):
        return None
    if len(values) == results.seats:
        own = {side: [value for value, at in zip(values, sides, strict=True) if at == side] for side in order}
        totals = {side: sum(own[side]) / len(own[side]) for side in order}
    elif len(values) == len(order):
        totals = dict(zip(order, values, strict=True))
    else:
        return None
    best = [side for side in order if totals[side] == max(totals.values())]
    return [(side in best) * (1 if len(best) == 1 else 0.5) for side in sides]


def _points_by_field(name: str, results: Results, outcome: Outcome, draws: Sequence[str]) -> list[float] | None:
    """1 for a win, a half for a draw and 0 for neither. None if the field names nobody who played."""
    value = results.get(name)
    if isinstance(value, list):
        is_by_seat = len(value) == results.seats and all(each in (0, 0.5, 1) for each in value)
        return list(map(float, value)) if is_by_seat else None
    if isinstance(value, bool):
        return [float(value)] * results.seats
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if plain(value) in (*NOBODY, *map(plain, draws)):
        return [0.0] * results.seats
    sides = _sides(outcome.teams)
    readings = _readings(name, value, results, outcome)
    if len(readings) > 1:  # a number can be a slot or a team, and then the scores have to tell which
        by_score = _points_by_most("scores", results, outcome.teams) or []
        best = {side for side, points in zip(sides, by_score, strict=False) if points == 1}
        readings = [reading for reading in readings if reading == best]
    return [float(side in readings[0]) for side in sides] if readings else None


def _readings(name: str, value: object, results: Results, outcome: Outcome) -> list[set[str | int]]:
    """The different sets of sides that the winner's field could mean."""
    sides = _sides(outcome.teams)

    def named_in(labels: Sequence[object]) -> set[str | int]:
        return {sides[slot] for slot, label in enumerate(labels) if plain(label) == plain(value)}

    possible: list[Sequence[object]] = [range(results.seats), results.places, results.by_seat("names") or []]
    if "slot" not in name.casefold():
        for labels in (outcome.teams, outcome.roles):
            is_a_group = len(set(labels)) < len(labels)
            if is_a_group and named_in(labels):
                return [named_in(labels)]
            possible.append(labels)
        in_order = list(dict.fromkeys(sides))
        possible.append([in_order.index(side) for side in sides])
    readings = []
    for reading in map(named_in, possible):
        if reading and reading not in readings:
            readings.append(reading)
    return readings


def _slots(value: Any, results: Results) -> frozenset[int]:
    """From a flag for each seat, or a list of places in the results."""
    if not isinstance(value, list):
        return frozenset()
    are_flags = len(value) == results.seats and all(entry in (0, 1) for entry in value)
    if are_flags:
        return frozenset(slot for slot, flag in enumerate(value) if flag)
    return frozenset(slot for slot, place in enumerate(results.places) if place in value)


def _fallbacks(rules: Rules, results: Results) -> list[Fraction]:
    """For each seat, the turns that the game played for it, and all its turns: 0 where those are not known."""
    played_for = results.by_seat(rules["fallbacks"]) or [results.get(rules["fallbacks"])] * results.seats
    own = results.by_seat(rules.get("own_turns", NONE)) or [None] * results.seats
    if not all(is_number(turns) and turns >= 0 for turns in played_for):
        return []
    totals = [turns + its if is_number(its) and its >= 0 else 0 for turns, its in zip(played_for, own, strict=True)]
    return list(zip(played_for, totals, strict=True))
