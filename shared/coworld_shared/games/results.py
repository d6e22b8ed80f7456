"""One episode's results, as fields that a rule can name."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from coworld_shared.platform.models import Json
from coworld_shared.text import is_absurd

_CONFIG = "config."
_SMALLEST = 1e-300
"""A game's own arithmetic can leave far smaller numbers than anyone would type."""


@dataclass(frozen=True)
class Results:
    """A field is a key, `players.team` for a key of each entry of a list, or either of those after `config.`."""

    scores: Sequence[float]
    document: Json | None
    """None when only the row's scores are known."""
    config: Json
    players: Sequence[Collection[str]] = ()
    """For each slot, the names by which the results may call whoever sat there."""
    order: Sequence[int] = ()
    """Set once the lists have been put in the order of the seats."""

    @property
    def places(self) -> Sequence[int]:
        """For each slot, its place in the results as the game wrote them."""
        return self.order or range(self.seats)

    @property
    def seats(self) -> int:
        return len(self.scores)

    def has(self, field: str) -> bool:
        return field in (self.document or {}) or self.get(field) is not None

    def get(self, field: str) -> Any:
        if field == "scores":
            return list(self.scores)
        if "." not in field:
            return (self.document or {}).get(field)
        source = self.config if field.startswith(_CONFIG) else self.document or {}
        field = field.removeprefix(_CONFIG)
        if field in source:
            return source[field]
        outer, _, inner = field.partition(".")
        entries = source.get(outer)
        if isinstance(entries, dict):
            return entries.get(inner)
        if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
            return None
        if all(type(entry.get("slot")) is int for entry in entries):
            entries = sorted(entries, key=lambda entry: entry["slot"])
        return [entry.get(inner) for entry in entries] if any(inner in entry for entry in entries) else None

    def by_seat(self, field: str) -> list[Any] | None:
        """The field, if it has one entry for each seat. A config may describe more seats than were used."""
        values = self.get(field)
        if isinstance(values, list) and field.startswith(_CONFIG):
            values = values[: self.seats]
        return values if isinstance(values, list) and len(values) == self.seats else None

    def numbers(self, is_wanted: Callable[[str], bool]) -> dict[str, list[float | None]]:
        """Every wanted field with a number for each seat. A null is a seat that has none."""
        fields = {name: name for name in self.document or {}}
        for player in (self.by_seat("players") or [])[:1]:
            fields = {name: f"players.{name}" for name in player if isinstance(player, dict)} | fields
        found = {}
        for name in filter(is_wanted, fields):
            values = self.by_seat(fields[name]) or []
            known = [value for value in values if value is not None]
            if known and all(type(value) in (int, float) for value in known):
                found[name] = values
        return found

    def order_by(self, field: str) -> list[int] | None:
        """For each slot, the place in the results of the player who sat there. None unless that is plain for all."""
        names = self.by_seat(field) or []
        order = []
        for aliases in self.players:
            places = [place for place, name in enumerate(names) if isinstance(name, str) and name in aliases]
            if len(places) != 1:
                return None
            order += places
        return order if len(set(order)) == self.seats else None

    def reordered(self, order: Sequence[int]) -> "Results":
        document = dict(self.document or {})
        for field in document:
            values = self.by_seat(field)
            if values is not None:
                document[field] = [values[place] for place in order]
        return replace(self, scores=[self.scores[place] for place in order], document=document, order=order)


def is_number(value: Any) -> bool:
    """Not a bool, a NaN, or of an absurd size."""
    return type(value) in (int, float) and not is_absurd(value, _SMALLEST)


def require_numbers(name: str, values: Iterable[float | None], fix: str = "") -> None:
    for value in values:
        if value and is_absurd(value, _SMALLEST):
            raise ValueError(f"{name} holds {value!s:.40}, which is not a finite number of an ordinary size{fix}")
