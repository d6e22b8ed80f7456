"""One episode's results, as fields that a rule can name."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from coworld_shared.platform.models import Json
from coworld_shared.text import LARGEST_NUMBER, is_absurd

_CONFIG = "config."
_SLOT_KEYS = ("slot", "seat")
_MOST_KEYS = 40
"""An object with more is a table, and its keys are not fields."""
_DEEPEST = 3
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
            return self._in_seat_order(field, (self.document or {}).get(field))
        source = self.config if field.startswith(_CONFIG) else self.document or {}
        field = field.removeprefix(_CONFIG)
        if field in source:
            return source[field]
        outer, _, inner = field.partition(".")
        entries = self._in_seat_order(outer, source.get(outer))
        if isinstance(entries, dict):
            return _inside(entries, inner)
        if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
            return None
        slot_key = _slot_key(entries)
        if slot_key:
            entries = sorted(entries, key=lambda entry: entry[slot_key])
        return [entry.get(inner) for entry in entries] if any(inner in entry for entry in entries) else None

    def _in_seat_order(self, name: str, value: Any) -> Any:
        """An object for each seat, under its slot as a key, is read as a list of them."""
        if not isinstance(value, dict) or len(value) != self.seats or "team" in name.lower():
            return value
        entries = [value.get(str(slot)) for slot in range(self.seats)]
        return entries if all(isinstance(entry, dict) for entry in entries) else value

    def by_seat(self, field: str) -> list[Any] | None:
        """The field, if it has one entry for each seat. A config may describe more seats than were used."""
        values = self.get(field)
        if isinstance(values, list) and field.startswith(_CONFIG):
            values = values[: self.seats]
        return values if isinstance(values, list) and len(values) == self.seats else None

    @cached_property
    def seat_objects(self) -> list[str]:
        """The lists that hold an object for each seat, whatever they are called. `players` comes first."""
        lists = {name: self.by_seat(name) for name in self.document or {}}
        names = [name for name, own in lists.items() if own and all(isinstance(entry, dict) for entry in own)]
        return sorted(names, key=lambda name: name != "players")

    def slot_key(self, field: str) -> str | None:
        """The key by which each of these objects says whose it is, if it does."""
        return _slot_key(self.get(field)) if field in self.seat_objects else None

    @cached_property
    def inner_fields(self) -> list[str]:
        """Those inside each seat's object, such as `players.team`."""
        names = (f"{outer}.{key}" for outer in self.seat_objects for entry in self.get(outer) for key in entry)
        return list(dict.fromkeys(names))

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Every field with its value. An object, or a list with an object for each seat, is given key by key."""
        found: dict[str, Any] = {}
        for name, value in (self.document or {}).items():
            inner = {field: self.get(field) for field in self.inner_fields if field.startswith(f"{name}.")}
            found |= inner or _key_by_key(name, value, _DEEPEST)
        return found

    @cached_property
    def number_fields(self) -> dict[str, str]:
        """Every field with a number for each seat, by the name that a metric would have. A null is a seat with none."""
        names = {field.partition(".")[2]: field for field in reversed(self.inner_fields)}
        names = dict(reversed(names.items())) | {name: name for name in self.document or {}}
        found = {}
        for name, field in names.items():
            known = [value for value in self.by_seat(field) or [] if value is not None]
            if known and all(type(value) in (int, float) for value in known):
                found[name] = field
        return found

    def abridged(self) -> "Results":
        """For keeping. A list that is longer than the seats are many is no rule's field, and can be large."""
        document = {
            name: value[: self.seats + 1] if isinstance(value, list) and value[self.seats + 1 :] else value
            for name, value in (self.document or {}).items()
        }
        return replace(self, document=document)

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


def _inside(entries: Json, path: str) -> Any:
    """The value at a path such as `outcome.winner`. A key may have a dot of its own."""
    if path in entries:
        return entries[path]
    outer, _, inner = path.partition(".")
    deeper = entries.get(outer)
    return _inside(deeper, inner) if isinstance(deeper, dict) else None


def _key_by_key(name: str, value: Any, depth: int) -> dict[str, Any]:
    if not (depth and isinstance(value, dict) and 0 < len(value) <= _MOST_KEYS):
        return {name: value}
    found: dict[str, Any] = {}
    for key, own in value.items():
        found |= _key_by_key(f"{name}.{key}", own, depth - 1)
    return found


def _slot_key(entries: Sequence[Json]) -> str | None:
    return next((key for key in _SLOT_KEYS if all(type(entry.get(key)) is int for entry in entries)), None)


def is_number(value: Any) -> bool:
    """Not a bool, a NaN, or of an absurd size."""
    return type(value) in (int, float) and not is_absurd(value, _SMALLEST)


def require_numbers(name: str, values: Iterable[float | None], fix: str = "") -> None:
    for value in values:
        if value and not _SMALLEST <= abs(value) <= LARGEST_NUMBER:  # also NaN; a call for each would be slow
            raise ValueError(f"{name} holds {value!s:.40}, which is not a finite number of an ordinary size{fix}")
