"""Who fills the seats that are not ours."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice

from coworld_requests.brief import Brief
from coworld_requests.lookup import Arena, Competitor, competitors, find_division, our_players, policy_version
from coworld_shared.errors import InputError
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Json
from coworld_shared.words import listing, suggestion


@dataclass(frozen=True)
class NamedRivals:
    """Those that the brief names, as it spells them. It needs no platform."""

    arena: Arena
    brief: Brief
    first: str | None = field(default=None, kw_only=True)
    """A version that sits once, ahead of all the others."""

    @cached_property
    def best_first(self) -> list[str]:
        return [*filter(None, [self.first]), *(label for label in self._chosen() if label != self.first)]

    def _chosen(self) -> list[str]:
        return list(self.brief.opponents)

    def padded(self, chosen: list[str], wanted: int) -> list[str]:
        """`chosen`, and then the league's fillers if it is the field that is thin, or else the same again."""
        ladder = self.arena.ladder
        is_by_choice = self.brief.opponents or self.brief.include or len(chosen) == self.brief.top
        again = [label for label in chosen if label != self.first]
        padding = again if is_by_choice or not (ladder and ladder.fillers) else ladder.fillers
        if wanted > len(chosen) and not padding:
            raise InputError(
                f"Nobody else is ranked in {self.arena}'s league. Name the opponents with --opponent NAME:vN."
            )
        return [*chosen, *islice(cycle(padding), wanted)][:wanted]

    def pool(self, seats: int) -> Json:
        """The selector of each of this many seats, for the platform to draw."""
        return {"random": True} if self.brief.random else {"top_n": self.brief.top or min(seats, 100)}


@dataclass(frozen=True)
class Rivals(NamedRivals):
    """On the platform. The field is looked up only if the brief names no opponents."""

    client: Client
    subjects: Collection[str]

    def _chosen(self) -> list[str]:
        """The versions that were named, or else today's field: never our own players."""
        if self.brief.opponents:
            return [policy_version(self.client, typed).label for typed in self.brief.opponents]
        included = self._player_ids(self.brief.include)
        left_out = {*self._player_ids(self.brief.exclude), *(row.player_id for row in self._ours)}
        allowed = [row for row in self._field if row.player_id in (included or [row.player_id])]
        return [row.policy.label for row in allowed if row.policy and row.player_id not in left_out][: self.brief.top]

    @property
    def pool_filters(self) -> dict[str, list[str]]:
        included = self._player_ids(self.brief.include)
        ours = [row.player_id for row in self._ours if row.player_id not in included]
        excluded = list(dict.fromkeys([*self._player_ids(self.brief.exclude), *ours]))
        filters = {"included_players": included, "excluded_players": excluded}
        return {key: ids for key, ids in filters.items() if ids}

    @cached_property
    def _field(self) -> list[Competitor]:
        return competitors(self.client, self.arena.division or find_division(self.client, None, self.arena.league))

    @cached_property
    def _ours(self) -> list[Competitor]:
        return our_players(self.client, self._field, self.subjects)

    def _player_ids(self, typed: Collection[str]) -> list[str]:
        return [self._player_id(name) for name in typed]

    def _player_id(self, typed: str) -> str:
        """Of the player with this name or id, or else of the one who plays this policy."""
        for row in self._field:
            if typed.strip().casefold() in (row.player_id, (row.player_name or "").casefold()):
                return row.player_id
        for row in self._field:
            if row.policy and row.policy.is_called(typed):
                return row.player_id
        names = [row.player_name or row.player_id for row in self._field]
        raise InputError(f"No ranked player is called {typed}.{suggestion(typed, names)} They are {listing(names)}.")
