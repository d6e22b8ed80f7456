"""What the viewer shows of one episode. Each game says so in its `scene/` SQL files, one for each part."""

from dataclasses import dataclass, field
from typing import Any

from coworld_shared.accounting import explain
from coworld_shared.errors import InputError
from coworld_shared.words import count
from coworld_warehouse.answers.output import plain
from coworld_warehouse.decoding.decoder import decoder_for
from coworld_warehouse.query import Warehouse
from coworld_warehouse.storage.schema import sql_files

Rows = list[list[Any]]

_OF_THE_STORY = ("actors", "events", "pauses", "counters", "spells")
_OF_THE_MAP = ("board", "areas", "blocks", "cells", "labels", "tracks", "marks", "legend")
_MOST_LINES = 5000
"""A longer timeline makes a browser slow."""
_NO_POSITIONS = (
    "There is no map, since this game was built without positions. For one, build it again with the game's expander "
    "as --expand-replay, and without --events-only."
)


class NothingToShowError(InputError):
    def __init__(self, episode_id: str, why: str, advice: str) -> None:
        super().__init__(f"{episode_id} cannot be shown. {why} {advice}".strip())
        self.why = why
        """One short sentence."""


@dataclass
class Scenes:
    """The scenes of one warehouse. A floor takes many games to work out, so those on one map share it."""

    warehouse: Warehouse
    _floors: dict[str, Rows] = field(default_factory=dict)

    def of(self, episode_id: str) -> dict[str, Any]:
        game, ticks, cadence = self._showable(episode_id)
        own = sql_files(game, "scene")
        sql = {file.stem: file.read_text(encoding="utf-8") for file in own or sql_files("generic", "scene")}
        notes = []
        if not own:
            notes.append(f"The viewer has no map of {game}, so it lists the events as the game wrote them.")
        elif not cadence:
            notes.append(_NO_POSITIONS)
        parts: dict[str, Rows] = {name: [] for name in (*_OF_THE_STORY, *_OF_THE_MAP, "floor")}
        for name in _OF_THE_STORY + _OF_THE_MAP if cadence else _OF_THE_STORY:
            if name in sql:
                parts[name] = self._rows(sql[name], episode_id)
        if parts["board"] and "floor" in sql:
            the_map = repr([parts["board"], parts["areas"], parts["blocks"]])
            if the_map not in self._floors:
                self._floors[the_map] = self._rows(sql["floor"], episode_id)
            parts["floor"] = self._floors[the_map]
        if len(parts["events"]) > _MOST_LINES:
            notes.append(
                f"The timeline has {_MOST_LINES:,} of {count(len(parts['events']), 'event')}: the major ones, and "
                "then the earliest. `query --recipe timeline` has the rest."
            )
            parts["events"] = _shortened(parts["events"])
        columns = "slot, policy, nullif(role, 'unknown'), team, score, result"
        parts["seats"] = self._rows(
            f"SELECT {columns} FROM episode_players WHERE episode_id = $id ORDER BY 1", episode_id
        )
        return {"id": episode_id, "game": game, "ticks": ticks, "notes": notes} | parts

    def _showable(self, episode_id: str) -> tuple[str, int, int | None]:
        """Its game, its length and its cadence."""
        about = "SELECT game, excluded, detail, ticks, cadence, has_events FROM episodes WHERE episode_id = $id"
        found = self._rows(about, episode_id)
        if not found:
            advice = f"Give the episode's folder, or build it into {self.warehouse.store.folder}."
            raise NothingToShowError(episode_id, "It is not in the warehouse yet.", advice)
        game, excluded, detail, ticks, cadence, has_events = found[0]
        if excluded:
            raise NothingToShowError(episode_id, f"It has no events to show: {explain(excluded)}.", detail or "")
        if not has_events and detail:
            raise NothingToShowError(episode_id, "Its events could not be used, and were set aside.", detail)
        if not has_events:
            why = "It has no events to show: its files hold none, and no expander has made them."
            raise NothingToShowError(episode_id, why, decoder_for(game).without_events)
        return game, ticks, cadence

    def _rows(self, sql: str, episode_id: str) -> Rows:
        return [plain(row) for row in self.warehouse.rows(sql, id=episode_id)]


def _shortened(events: Rows) -> Rows:
    major_first = sorted(range(len(events)), key=lambda line: not events[line][2])
    return [events[line] for line in sorted(major_first[:_MOST_LINES])]
