"""What the viewer shows of one episode. Each game says so in its `scene/` SQL files, one for each part."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from coworld_shared.accounting import explain
from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_shared.words import count, listing
from coworld_warehouse.answers.output import plain
from coworld_warehouse.decoding.decoder import decoder_for
from coworld_warehouse.decoding.errors import BREAKS
from coworld_warehouse.partial import is_partial, partial_warehouse
from coworld_warehouse.query import Warehouse
from coworld_warehouse.storage.schema import sql_files

Rows = list[list[Any]]

_OF_THE_STORY = ("actors", "events", "pauses", "counters", "spells")
_OF_THE_MAP = ("board", "areas", "blocks", "cells", "labels", "tracks", "marks", "legend")
_MOST_LINES = 5000
"""A longer timeline makes a browser slow."""
_LENGTH_FIELDS = ("ticks", "final_tick", "finalTick", "end_tick", "tick")
"""Where games' results give their length."""
_NO_LENGTH = "The timeline stops at the last event. The game may have gone on for longer."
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
    expanders: Sequence[str] = ()
    """For a game that died, which no build expands."""
    _floors: dict[str, Rows] = field(default_factory=dict)

    def of_episode(self, episode: Episode) -> dict[str, Any]:
        """With the episode's own files at hand, more can be shown than the warehouse holds."""
        if is_partial(episode, self.warehouse):
            return self._as_far_as_it_goes(episode)
        scene = self.of(episode.id)
        if scene["is_whole"]:
            return scene
        length = _stated_length(episode)
        if length is not None and length >= scene["ticks"]:
            return scene | {"ticks": length, "is_whole": True}
        return scene | {"notes": [*scene["notes"], _NO_LENGTH]}

    def _as_far_as_it_goes(self, episode: Episode) -> dict[str, Any]:
        reason = explain(str(episode.excluded or self.warehouse.store.records[episode.id].fault))
        with partial_warehouse(episode, self.expanders) as scratch:
            record = scratch.store.records[episode.id]
            if record.fault:
                raise NothingToShowError(episode.id, f"It has no events to show: {reason}.", f"Also, {record.message}.")
            if not record.has_events:
                why = f"It has no events to show: {reason}. `view` with the game's expander may show its start."
                raise NothingToShowError(episode.id, why, decoder_for(episode.game.name).without_events)
            scene = Scenes(scratch, _floors=dict(self._floors)).of(episode.id)
        note = f"The game is shown only up to tick {scene['ticks']}: {reason}."
        stopped = [f"{seat.slot} ({seat.policy})" for seat in episode.seats if seat.at_fault]
        if stopped:
            note += f" At fault: {'seat' if len(stopped) == 1 else 'seats'} {listing(stopped)}."
        return scene | {"is_whole": False, "died": episode.dead, "notes": [note, *scene["notes"]]}

    def of(self, episode_id: str) -> dict[str, Any]:
        """`ticks` is the last that can be shown. It is also the game's length only if the scene `is_whole`."""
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
        about = {"id": episode_id, "game": game, "ticks": ticks, "is_whole": bool(own), "died": False, "notes": notes}
        return about | parts

    def _showable(self, episode_id: str) -> tuple[str, int, int | None]:
        """Its game, its length and its cadence."""
        about = "SELECT game, excluded, detail, ticks, cadence, has_events FROM episodes WHERE episode_id = $id"
        found = self._rows(about, episode_id)
        if not found:
            advice = f"Give the episode's folder, or build it into {self.warehouse.store.folder}."
            raise NothingToShowError(episode_id, "It is not in the warehouse yet.", advice)
        game, excluded, detail, ticks, cadence, has_events = found[0]
        if excluded in BREAKS:
            why = f"The warehouse has none of its events: {explain(excluded)}."
            raise NothingToShowError(episode_id, why, "Give the episode's folder to see it up to that point.")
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


def _stated_length(episode: Episode) -> int | None:
    results = episode.read_results()
    stated = (results.get(name) for name in _LENGTH_FIELDS) if isinstance(results, dict) else ()
    return next((length for length in stated if type(length) is int), None)


def _shortened(events: Rows) -> Rows:
    major_first = sorted(range(len(events)), key=lambda line: not events[line][2])
    return [events[line] for line in sorted(major_first[:_MOST_LINES])]
