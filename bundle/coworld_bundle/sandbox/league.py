"""The manifest and the ladder that a game's recordings imply."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from coworld_shared.episodes.layouts import is_annotations
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.games.metrics import Traits
from coworld_shared.platform.ladder import team_of_each_seat
from coworld_shared.records import Document

_RESULTS_READ = 20
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}


def seated_teams(recording: Episode) -> list[int]:
    """Each slot's team, numbered as they come. Empty where the slots do not decide the sides."""
    teams = [seat.team for seat in recording.seats]
    order = list(dict.fromkeys(teams))
    are_dealt = any(seat.team == seat.role for seat in recording.seats)
    if are_dealt or None in order or not 1 < len(order) < len(teams) or len(teams) % len(order):
        return []
    numbered = [order.index(team) for team in teams]
    layouts = (team_of_each_seat(len(teams), len(order), blocks=blocks) for blocks in (False, True))
    return numbered if numbered in layouts else []


def manifest(name: str, recordings: Sequence[Episode]) -> Document:
    variants = []
    for variant in dict.fromkeys(recording.variant or "default" for recording in recordings):
        own = [recording for recording in recordings if (recording.variant or "default") == variant]
        config: Document = {}
        if len({len(recording.seats) for recording in own}) == 1:
            config["players"] = [{"name": f"Player {seat.slot + 1}"} for seat in own[0].seats]
        if "slots" in (own[0].config or {}):
            config["slots"] = (own[0].config or {})["slots"]
        variants.append({"id": variant, "game_config": config})
    game = {"name": name, "config_schema": {"type": "object"}, "results_schema": _results_schema(recordings)}
    if any(is_annotations(blob) for recording in recordings for _, blob in recording.seat_files):
        game["player_runtime"] = "game-hosted"
        game["runnable"] = {"env": {"COGAME_PLAYER_SEATS_SCHEMA": "coworld-player-seats/2"}}
    return {"game": game, "variants": variants}


def ladder(recordings: Sequence[Episode], variants: Sequence[str]) -> Document:
    scheduler = _scheduler(recordings) | {"insufficient_players": "multiple_seats"}
    if len(variants) > 1:
        scheduler["variant_rotation"] = list(variants)
    is_contested = any(len(set(recording.side_scores.values())) > 1 for recording in recordings)
    is_rated = is_contested and Traits.seen_in(recordings).has_rivals and scheduler["strategy"] != "clone_fill"
    ranking = {"algorithm": "elo"} if is_rated else {"algorithm": "score", "direction": "maximize"}
    return {"enabled": True, "scheduler": scheduler, "ranking": ranking}


def _scheduler(recordings: Sequence[Episode]) -> Document:
    sizes = {len(recording.seats) for recording in recordings}
    if all(len({seat.policy for seat in recording.seats}) == 1 < len(recording.seats) for recording in recordings):
        return {"strategy": "clone_fill"}
    ((teams, _),) = Counter(tuple(seated_teams(each)) for each in recordings if not each.excluded).most_common(1) or [
        ((), 0)
    ]
    if teams:
        alike = [recording for recording in recordings if tuple(seated_teams(recording)) == teams]
        number = len(set(teams))
        whole = sum(len({(seat.team, seat.policy) for seat in recording.seats}) == number for recording in alike)
        layout = {"team_layout": "blocks" if teams[0] == teams[1] else "interleaved"}
        if number == 2 and 2 * whole > len(alike):
            return {"strategy": "team_pair"} | layout
        return {"strategy": "team_n", "team_count": number, "distinct_teammates": 2 * whole <= len(alike)} | layout
    if len(sizes) > 1:
        return {"strategy": "scaling_roster", "seat_rungs": sorted(sizes)}
    return {"strategy": "balanced_rotation"}


def _results_schema(recordings: Sequence[Episode]) -> Document:
    fields: Document = {}
    for recording in recordings[:_RESULTS_READ]:
        try:
            results = dict(recording.read_results())
        except (InputError, *MALFORMED):
            continue
        fields = {name: _schema(value) for name, value in results.items()} | fields
    for name, meaning in recordings[0].game.published.meanings.items():
        fields.get(name, {})["description"] = meaning
    return {"type": "object", "properties": fields}


def _schema(value: Any) -> Document:
    if isinstance(value, list):
        return {"type": "array", "items": _schema(next((each for each in value if each is not None), None))}
    if isinstance(value, dict):
        return {"type": "object", "properties": {name: _schema(inner) for name, inner in value.items()}}
    return {"type": _TYPES.get(type(value), "null")}
