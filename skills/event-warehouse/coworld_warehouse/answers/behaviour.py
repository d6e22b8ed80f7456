"""Metrics of some episodes, read from an open warehouse, with what they leave out."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from coworld_shared.episodes.model import Episode
from coworld_shared.files import portable
from coworld_shared.games.game import Game
from coworld_shared.games.scoresheet import Measure
from coworld_shared.words import count, listing, suggestion
from coworld_warehouse.definitions.metrics import EVENT, SqlMetric, behaviour_metrics, definitions_digest
from coworld_warehouse.definitions.needs import Needs, has_tiers
from coworld_warehouse.query import Warehouse
from coworld_warehouse.storage.schema import EVERY_GAME, GAMES, tables

_MOST_LOGGED_EVENTS = 8
_MOST_KINDS = 12
_STORED = "SELECT episode_id, slot, numerator, denominator FROM stored.seat_metrics WHERE metric = $name"
_OURS = "episode_id IN (SELECT unnest($ids))"


class Behaviour:
    def __init__(self, warehouse: Warehouse, episodes: Sequence[Episode], game: Game) -> None:
        self.game = game
        self._warehouse = warehouse
        self._episodes = episodes
        self._ids = [episode.id for episode in episodes]
        held = warehouse.store.records
        self._records = [held[id_] for id_ in self._ids if id_ in held]
        self._eventless = [record.episode_id for record in self._records if not record.has_events]

    def measure(self, each: SqlMetric) -> Measure:
        """What was stored under other definitions is measured again."""
        if each in behaviour_metrics(self.game.name) and self._is_current:
            return each.measure(self._warehouse.rows(_STORED, name=each.metric.name))
        rows = self._warehouse.seat_rows(each.sql, each.source)
        unknown = self._unknown_to(each) | self._unsampled_for(each)
        return each.measure(row for row in rows if row[0] not in unknown)

    def counts_of_events(self) -> list[SqlMetric]:
        """For a game with no metrics of its own. The commonest kinds come first."""
        return list(map(SqlMetric.event, self._kinds[:_MOST_KINDS])) if self.game.name == EVERY_GAME else []

    def counts_of_logged_events(self) -> list[SqlMetric]:
        """Those that the fewest policies log come first: they are the new ones."""
        sql = f"""
            SELECT event FROM telemetry WHERE event = trim(event) AND event != '' AND {_OURS}
            GROUP BY event ORDER BY count(DISTINCT policy), event LIMIT {_MOST_LOGGED_EVENTS}"""
        return [SqlMetric.fired(event) for (event,) in self._warehouse.rows(sql, ids=self._ids)]

    def unseen_kinds(self, wanted: Sequence[SqlMetric]) -> list[str]:
        """A mistyped kind would count zero for everyone."""
        kinds = [each.metric.name.removeprefix(EVENT) for each in wanted if each.metric.name.startswith(EVENT)]
        if len(self._eventless) == len(self._records):
            return []
        return [
            f"No seat has an event of the kind {kind!r} in these games.{suggestion(kind, self._kinds)} "
            f"The kinds are {listing(self._kinds, 40)}."
            for kind in kinds
            if kind not in self._kinds
        ]

    @cached_property
    def cadences(self) -> dict[str, int]:
        if not has_tiers(self.game.name):
            return {}
        held = dict(self._warehouse.rows("SELECT episode_id, cadence FROM stored.episodes WHERE cadence > 0"))
        return {id_: held[id_] for id_ in self._ids if id_ in held}

    def cautions(self, metrics: Sequence[SqlMetric], wanted: Collection[str]) -> Iterator[str]:
        needs = {each.metric.name: Needs.of(each.sql, self.game.name) for each in metrics}
        if any(need.event_tables for need in needs.values()) or any(record.lost_events for record in self._records):
            yield from self._left_out()
        yield from self._of_the_game() if self._eventless else ()
        of_positions = sorted((name for name in needs if needs[name].snapshots), key=lambda name: name not in wanted)
        thinned = {each.metric.name for each in metrics if self._unsampled_for(each)}
        if thinned:
            with_events = len(self._records) - len(self._eventless)
            names = listing((name for name in of_positions if name in thinned), 2)
            yield (
                f"{count(with_events - len(self.cadences), 'game')} of {with_events} were expanded without positions, "
                f"and are left out of {names}. To add them, run `build` on these games with the expander and "
                f"--out {portable(self._warehouse.store.folder)}."
            )
        varying = [name for name in of_positions if needs[name].one_cadence]
        yield from _on_cadences(self.cadences.values(), varying)
        stopped = sum(any(seat.at_fault for seat in episode.seats) for episode in self._episodes)
        if stopped and any(name.startswith(EVENT) for name in needs):
            yield f"A seat stopped playing in {count(stopped, 'game')}, which lowers its count of every kind of event."
        if self.game.name == EVERY_GAME and len(self._kinds) > _MOST_KINDS:
            rarer = listing(EVENT + kind for kind in self._kinds[_MOST_KINDS:])
            yield f"Rarer kinds of event are counted only if you name them: {rarer}."

    def _left_out(self) -> list[str]:
        games = len(self._episodes)
        reasons = Counter(r.fault or "built without events" for r in self._records if not r.has_events)
        reasons += Counter({"not built into this warehouse": games - len(self._records)})
        why = ", ".join(f"{number} {reason}" for reason, number in reasons.most_common())
        if not reasons:
            return []
        sql = f"SELECT DISTINCT metric FROM stored.seat_metrics WHERE {_OURS} ORDER BY metric"
        stored = {name for (name,) in self._warehouse.rows(sql, ids=self._eventless)} if self._eventless else set()
        anyway = [each.metric.name for each in behaviour_metrics(self.game.name) if each.metric.name in stored]
        if anyway:
            return [f"{reasons.total()} of {games} games ({why}) give no behaviour but {listing(anyway, 12)}."]
        fix = " `build` says more." * any(r.status == "ok" and r.lost_events for r in self._records)
        return [f"Behaviour metrics leave out {reasons.total()} of {games} games: {why}.{fix}"]

    def _of_the_game(self) -> list[str]:
        file = GAMES / self.game.name / "cautions.sql"
        if not file.exists():
            return []
        return [line for (line,) in self._warehouse.rows(file.read_text(encoding="utf-8"), ids=self._ids)]

    @cached_property
    def _is_current(self) -> bool:
        current = {definitions_digest(episode.game) for episode in self._episodes}
        return all(record.metrics in current for record in self._records if record.has_results)

    @cached_property
    def _kinds(self) -> list[str]:
        table = "stored.events" if self.game.name == EVERY_GAME else "events"
        sql = f"SELECT key FROM {table} WHERE slot >= 0 AND {_OURS} GROUP BY key ORDER BY count(*) DESC, key"
        return [kind for (kind,) in self._warehouse.rows(sql, ids=self._ids)]

    def _unsampled_for(self, each: SqlMetric) -> set[str]:
        """Games without snapshots would count as zero, or as less than those with them."""
        if not has_tiers(self.game.name):
            return set()
        needs = Needs.of(each.sql, self.game.name)
        if not (needs.positions or (needs.snapshots and self.cadences)):
            return set()
        return {record.episode_id for record in self._records if record.has_events} - self.cadences.keys()

    def _unknown_to(self, each: SqlMetric) -> set[str]:
        """A game without events would count as zero. But some tables are filled from a replay or a log alone."""
        named = Needs.of(each.sql, self.game.name).event_tables
        if not (named and self._eventless):
            return set()
        stored = named & self._warehouse.store.files().keys()
        filled = (f"SELECT 1 FROM stored.{table} WHERE {_OURS} LIMIT 1" for table in stored)
        if named != stored or not all(self._warehouse.rows(sql, ids=self._eventless) for sql in filled):
            return set(self._eventless)
        unread = f"SELECT episode_id FROM stored.episodes WHERE ticks IS NULL AND {_OURS}"
        return {id_ for (id_,) in self._warehouse.rows(unread, ids=self._eventless)}


def cadence_cautions(warehouse: Warehouse, sql: str) -> list[str]:
    """For a query that may read what varies with the cadence."""
    for game in filter(has_tiers, {table.game for table in tables().values()}):
        if Needs.of(sql, game).one_cadence or "seat_metrics" in sql:
            held = warehouse.rows("SELECT cadence FROM episodes WHERE cadence > 0 AND game = $game", game=game)
            varying = [each.metric.name for each in behaviour_metrics(game) if Needs.of(each.sql, game).one_cadence]
            return _on_cadences([cadence for (cadence,) in held], varying)
    return []


def _on_cadences(cadences: Iterable[int], varying: Sequence[str]) -> list[str]:
    distinct = sorted(set(cadences))
    if len(distinct) < 2 or not varying:
        return []
    return [
        f"These games have snapshots at different cadences (every {listing(map(str, distinct))} ticks), and "
        f"{listing(varying)} vary with that, by as much as half. `build` them with one --snapshot-every."
    ]
