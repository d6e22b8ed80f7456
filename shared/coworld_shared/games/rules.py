"""Rules say where an episode's facts are. They come from the conventions or from a game.toml, and read alike."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from coworld_shared.games import vocabulary
from coworld_shared.games.conditions import field_of, is_condition, seats_where
from coworld_shared.games.results import Results, is_number
from coworld_shared.games.scoresheet import Fraction, Result
from coworld_shared.games.vocabulary import own_words, words_in
from coworld_shared.platform.ladder import team_of_each_seat

NONE = "none"
ONE_TEAM = "one"
BY_ROLE = "roles"
EQUAL_SCORES = "equal scores"
ALIKE = "alike"
"""As a value of `scores`: every seat has the same."""
NOBODY = ("", "none", "draw", "tie", "-1", "null", "nobody")
"""What a winner's field holds, in any case, when nobody won."""

_LAYOUT = re.compile(r"(\S+) (blocks|interleaved)")
_MOST = re.compile(r"most (\S+)")
_NOT_STATS = re.compile(r"scores?|slot|seat|id|team_scores|round_?ticks|\w*slots", re.IGNORECASE)
"""Lists that are no statistic of a seat, although they can be as long as the seats are many."""
_NAMES_A_SEAT = frozenset({"by", "slot", "id", "ids", "index", "order", "killer", "killers"})
"""The last word of a list whose numbers stand for seats, as in `eliminated_by`."""
_ONE_SEAT = frozenset({"slot", "seat", "player", "by", "id", "index", "idx"})
_OF_CAUSES = vocabulary.STAND_IN | {"causes"}
_NAME_FIELDS = (
    *("teams", "roles", "winner", "eliminated", "failed_when"),
    *("dead_seats", "fallbacks", "own_turns", "seats_by", "ignore"),
)
_AS_RESULT: dict[float, Result] = {1: "win", 0.5: "draw", 0: "loss"}

Labels = Sequence[str | None]


class Rules(TypedDict, total=False):
    """The keys of a game.toml, which docs/games.md explains."""

    teams: str | list[str] | dict[str, list[int]]
    roles: str | list[str]
    role_names: dict[str, str]
    winner: str
    eliminated: str
    draw_when: list[str]
    failed_when: dict[str, list[Any]]
    ordinary: dict[str, list[Any] | bool]
    dead_seats: str | list[str]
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
    if not rules:
        return outcome
    roles = _labels(rules["roles"], results) if "roles" in rules else outcome.roles
    roles = [role and rules.get("role_names", {}).get(role, role) for role in roles]
    teams = _teams(rules["teams"], results, roles) if "teams" in rules else outcome.teams
    outcome = replace(outcome, roles=roles, teams=teams)
    if "winner" in rules:
        outcome = _with_winner(rules, results, outcome)
    if "eliminated" in rules:
        outcome = _with_the_eliminated(rules["eliminated"], results, outcome)
    for name, values in rules.get("failed_when", {}).items():
        if not outcome.failure and (failure := _failure(name, values, results)):
            outcome = replace(outcome, failure=failure)
    if "dead_seats" in rules:
        stopped = [slot for rule in dead_seat_rules(rules) for slot in _slots(rule, results) or ()]
        outcome = replace(outcome, at_fault=frozenset(stopped))
    if "fallbacks" in rules:
        outcome = replace(outcome, fallbacks=_fallbacks(rules, results))
    return outcome


def unusable_rules(rules: Rules, results: Results, outcome: Outcome) -> Iterator[tuple[str, str]]:
    """Each key whose field is in these results, in a shape that it can make nothing of; with that field."""
    for key, name in fields_named(rules):
        value = results.get(name)
        if value is None:
            continue
        match key:
            case "winner":
                is_usable = any(outcome.results)
            case "teams" | "roles":
                is_usable = bool(results.by_seat(name) or any(outcome.teams if key == "teams" else outcome.roles))
            case "dead_seats":
                own = [rule for rule in dead_seat_rules(rules) if field_of(rule) == name]
                is_usable = all(_slots(rule, results) is not None for rule in own)
            case "eliminated":
                is_usable = _slots(rules["eliminated"], results) is not None
            case "fallbacks":
                is_usable = bool(outcome.fallbacks)
            case "own_turns":
                is_usable = any(map(is_number, results.by_seat(name) or []))
            case "failed_when":
                is_usable = not isinstance(value, dict) or True in rules["failed_when"][name]
            case _:
                is_usable = True
        if not is_usable:
            yield key, name


def dead_seat_rules(rules: Rules) -> list[str]:
    stated = rules.get("dead_seats", [])
    return [stated] if isinstance(stated, str) else stated


def places_named(name: str, value: Any, seats: int) -> list[int] | None:
    """From a field that gives seats by their numbers, as `crashed_slot: 0` and `forfeited: [1]` do. Otherwise None."""
    if type(value) is int and not _ONE_SEAT.isdisjoint(words_in(name)[-1:]):
        value = [] if value == -1 else [value]
    elif not isinstance(value, list) or len(value) >= seats:
        return None
    are_places = all(type(entry) is int and 0 <= entry < seats for entry in value)
    return value if are_places and len(set(value)) == len(value) else None


def is_set(value: Any) -> bool:
    """A flag that is on, a count above 0 or a message, or a list or an object that holds one."""
    if isinstance(value, dict | list):
        return any(map(is_set, value.values() if isinstance(value, dict) else value))
    return plain(value) not in ("", NONE, "ok") if isinstance(value, str) else bool(value) and value != -1


def _failure(name: str, values: Sequence[Any], results: Results) -> str | None:
    """The reason, if this field fails the game. `true` stands for anything that is set."""
    value = results.get(name)
    if name == "scores" and ALIKE in values:
        return "scores_alike" if results.seats > 1 and len(set(results.scores)) == 1 else None
    for entry in value if isinstance(value, list) else [value]:
        if entry is not None and vocabulary.is_among(entry, values):
            return entry if isinstance(entry, str) and entry in values else name
    is_raised = is_set(value) or places_named(name, value, results.seats)
    return name if any(each is True for each in values) and is_raised else None


def _with_the_eliminated(rule: str, results: Results, outcome: Outcome) -> Outcome:
    """A draw is among the sides that still have a seat in play."""
    out = _slots(rule, results) or frozenset()
    sides = sides_of(outcome.teams)
    playing = {side for slot, side in enumerate(sides) if slot not in out}
    ends: list[Result | None] = [
        "loss" if result == "draw" and playing and side not in playing else result
        for side, result in zip(sides, outcome.results, strict=True)
    ]
    return replace(outcome, results=ends)


def gives_teams(rules: Rules, outcome: Outcome) -> bool:
    """Whether a rule on teams fitted this game. Slots by team must leave no seat out."""
    rule = rules.get("teams", NONE)
    return all(outcome.teams) if isinstance(rule, dict) else rule == NONE or any(outcome.teams)


def stats_in(results: Results, rules: Rules) -> dict[str, list[float | None]]:
    """The per-seat numbers that no other rule has a use for."""
    taken = {name for _, name in fields_named(rules, ("teams", "roles"))}
    taken |= {rules.get("winner", NONE), *dead_seat_rules(rules), *rules.get("ignore", ())}
    stats = {}
    for name, source in results.number_fields.items():
        outer = source.partition(".")[0]
        counts_causes = outer != source and (outer == rules.get("fallbacks") or own_words(outer) & _OF_CAUSES)
        names_seats = not _NAMES_A_SEAT.isdisjoint(words_in(name)[-1:]) and _could_be_slots(source, results)
        is_no_metric = name in taken or source in taken or counts_causes or names_seats or _NOT_STATS.fullmatch(name)
        is_asked_for = name in rules.get("metrics", {}) and names_seats
        # A seat's object can hold a checksum, which is too large for a metric and no reason to refuse the game.
        is_a_checksum = outer not in (source, "players") and not all(map(is_number, filter(None, results.get(source))))
        if is_asked_for or not (is_no_metric or is_a_checksum):
            stats[name] = results.get(source)
    return stats


def _could_be_slots(name: str, results: Results) -> bool:
    return all(value is None or value in range(-1, results.seats + 1) for value in results.get(name))


def fields_named(rules: Rules, keys: Sequence[str] = _NAME_FIELDS) -> Iterator[tuple[str, str]]:
    """Each key of the rules with each field of the results that it reads."""
    stated: Mapping[str, Any] = rules
    for key in filter(stated.__contains__, keys):
        value = stated[key]
        if key == "failed_when":
            yield from ((key, name) for name in value if value[name])
        elif isinstance(value, list):
            yield from ((key, field_of(name) if key == "dead_seats" else name) for name in value)
        elif isinstance(value, str) and value not in (NONE, ONE_TEAM, EQUAL_SCORES):
            phrase = _LAYOUT.fullmatch(value) or _MOST.fullmatch(value)
            name = phrase[1] if phrase else field_of(value)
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


def slots_by_team(name: str, results: Results) -> dict[str, list[int]] | None:
    """From a field that lists the seats of each team, such as `[[0, 2], [1, 3]]`."""
    value = results.get(name)
    teams = dict(enumerate(value)) if isinstance(value, list) else value
    if not (isinstance(teams, dict) and all(isinstance(own, list) for own in teams.values())):
        return None
    places = [place for own in teams.values() for place in own]
    if not all(type(place) is int for place in places) or sorted(places) != list(range(results.seats)):
        return None
    return {str(team): [results.places.index(place) for place in own] for team, own in teams.items()}


def _teams(rule: str | list[str] | dict[str, list[int]], results: Results, roles: Labels) -> Labels:
    if isinstance(rule, str):
        rule = slots_by_team(rule, results) or rule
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


def sides_of(teams: Labels) -> list[str | int]:
    """For each seat its team, or its slot if it plays for itself."""
    return [team or slot for slot, team in enumerate(teams)]


def _with_winner(rules: Rules, results: Results, outcome: Outcome) -> Outcome:
    rule = rules["winner"]
    most = _MOST.fullmatch(rule)
    points: list[float] | None = None
    if most:
        points = _points_by_most(most[1], results, outcome.teams)
    elif is_condition(rule):
        flags = seats_where(rule, results)
        points = list(map(float, flags)) if flags else None
    elif rule != NONE and results.has(rule):
        points = _points_by_field(rule, results, outcome, rules.get("draw_when", ()))
        if points is None:
            what = f"`{rule}` is {str(results.get(rule))[:40]!r}, which is not plainly one seat, team or role"
            outcome = replace(outcome, cautions=(*outcome.cautions, f"{what}, so the winner is unknown."))
    if points is None:
        return replace(outcome, results=[None] * results.seats)
    has_rivals = len(set(sides_of(outcome.teams))) > 1
    if has_rivals and not any(points):  # one team that does not win has lost
        points = [0.5] * results.seats
    return replace(outcome, results=[_AS_RESULT[value] for value in points])


def _points_by_most(name: str, results: Results, teams: Labels) -> list[float] | None:
    """The field is by seat, or by team. Sides that tie at the top draw."""
    sides = sides_of(teams)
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
        return _points_of_a_list(name, value, results, outcome)
    if isinstance(value, bool):
        return [float(value)] * results.seats
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if plain(value) in (*NOBODY, *map(plain, draws)):
        return [0.0] * results.seats
    sides = sides_of(outcome.teams)
    readings = _readings(name, value, results, outcome)
    if len(readings) > 1:  # a number can be a slot or a team, and then the scores have to tell which
        by_score = _points_by_most("scores", results, outcome.teams) or []
        best = {side for side, points in zip(sides, by_score, strict=False) if points == 1}
        readings = [reading for reading in readings if reading == best]
    if not readings and isinstance(value, str) and any(outcome.teams) and set(results.scores) in ({0, 1}, {-1, 1}):
        # The teams are numbers, and the winner is `west`. Scores that are only a win or a loss say which that is.
        by_score = _points_by_most("scores", results, outcome.teams) or []
        return by_score if 1 in by_score else None
    return [float(side in readings[0]) for side in sides] if readings else None


def _points_of_a_list(name: str, values: list[Any], results: Results, outcome: Outcome) -> list[float] | None:
    """From each seat's own result, or from a list of those who won."""
    is_by_seat = len(values) == results.seats
    lists_winners = bool(own_words(name) & {"winners", "victors", "slots", "seats"})
    both_of_two = lists_winners and list(map(repr, values)) == ["0", "1"] and len(set(results.scores)) == 1
    is_one_slot = lists_winners and list(map(repr, values)) == ["0"]
    if is_by_seat and all(each in (0, 0.5, 1) for each in values) and not (both_of_two or is_one_slot):
        return list(map(float, values))
    if is_by_seat and (points := points_of_words(values)):
        return points
    winners: set[str | int] = set()
    for value in values:
        is_a_slot = type(value) is int and not own_words(name) & vocabulary.SIDES
        readings = _readings("slot" if is_a_slot else name, value, results, outcome)
        if len(readings) != 1 or values.count(value) > 1:
            return None
        winners |= readings[0]
    return [float(side in winners) for side in sides_of(outcome.teams)]


def points_of_words(values: Sequence[Any] | None) -> list[float] | None:
    """None unless each is a plain word for a win, a draw or a loss."""
    points = []
    for word in (str(value).casefold() for value in values or ()):
        if word not in vocabulary.RESULTS:
            return None
        points.append(0.5 if word in vocabulary.DRAWN else float(word in vocabulary.WON))
    return points or None


def _readings(name: str, value: object, results: Results, outcome: Outcome) -> list[set[str | int]]:
    """The different sets of sides that the winner's field could mean."""
    sides = sides_of(outcome.teams)

    def named_in(labels: Sequence[object]) -> set[str | int]:
        return {sides[slot] for slot, label in enumerate(labels) if plain(label) == plain(value)}

    possible: list[Sequence[object]] = [range(results.seats), results.places, results.by_seat("names") or []]
    if own_words(name) & vocabulary.SIDES:
        if results.seats > 2 and not any(outcome.teams):
            return []
        possible = []
    if not own_words(name) & vocabulary.SEAT:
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


def _slots(rule: str, results: Results) -> frozenset[int] | None:
    """From a condition, a flag for each seat, or a list of places in the results. None if it is none of those."""
    value = seats_where(rule, results) if is_condition(rule) else results.get(rule)
    places = places_named(rule, value, results.seats)
    if places is not None:
        return frozenset(map(results.places.index, places))
    if not isinstance(value, list):
        return None
    is_by_seat = len(value) == results.seats
    if is_by_seat and all(entry in (0, 1) or entry is None or isinstance(entry, str) for entry in value):
        return frozenset(slot for slot, flag in enumerate(value) if is_set(flag))
    if not all(entry in results.places for entry in value):
        return None
    return frozenset(slot for slot, place in enumerate(results.places) if place in value)


def _fallbacks(rules: Rules, results: Results) -> list[Fraction]:
    """For each seat, the turns that the game played for it, and all its turns: 0 where those are not known."""
    counts = results.by_seat(rules["fallbacks"]) or [results.get(rules["fallbacks"])] * results.seats
    played_for = list(map(_total, counts))
    own = results.by_seat(rules.get("own_turns", NONE)) or [None] * results.seats
    if not all(is_number(turns) and turns >= 0 for turns in played_for):
        return []
    totals = [turns + its if is_number(its) and its >= 0 else 0 for turns, its in zip(played_for, own, strict=True)]
    return list(zip(played_for, totals, strict=True))


def _total(turns: Any) -> Any:
    """A count may be split by cause, as in `{"timeout": 3, "malformed": 1}`."""
    is_by_cause = isinstance(turns, dict) and all(map(is_number, turns.values()))
    return turns.get("total", sum(turns.values())) if is_by_cause else turns
