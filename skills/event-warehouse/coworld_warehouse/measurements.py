"""The one door from episodes to measurements. It alone finds a warehouse, builds one, or tops one up."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from coworld_requests.ledger import LEDGER_FILE
from coworld_shared.episodes.model import Episode, EpisodeSet, one_game
from coworld_shared.errors import InputError
from coworld_shared.games.game import Game
from coworld_shared.games.metrics import Traits
from coworld_shared.games.scoresheet import Measure
from coworld_shared.metric import Metric
from coworld_shared.preferences import Preferences
from coworld_shared.progress import note, progress
from coworld_warehouse.build import Built, build, default_folder, is_built
from coworld_warehouse.building.diagnosis import diagnose
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.building.workers import Workers
from coworld_warehouse.definitions.metrics import (
    FIRED,
    SqlMetric,
    behaviour_metrics,
    find_metric,
    own_sql,
    require_described_metrics,
)
from coworld_warehouse.definitions.needs import Needs, has_tiers
from coworld_warehouse.storage.manifest import MANIFEST_FILE, EpisodeRecord
from coworld_warehouse.storage.store import Store

if TYPE_CHECKING:
    from coworld_warehouse.answers.behaviour import Behaviour

DEFAULT_TARGET = ""
RUN_WAREHOUSE = "warehouse"
"""Its name in the folder of a run, beside the ledger."""


@dataclass(frozen=True)
class EventSource:
    """Where the events of some episodes are to be had."""

    folder: Path | None = None
    """The warehouse. Default: the one that has the most of these episodes, or else a new one."""
    build: Literal["never", "if needed", "always"] = "if needed"
    expanders: tuple[str, ...] = ()
    """As the user named them."""
    settings: Settings = field(default_factory=lambda: Settings(top_up=True))
    workers: Workers = field(default_factory=Workers)

    @classmethod
    def from_flags(cls, warehouse: Path | None, expanders: tuple[str, ...], preferences: Preferences) -> "EventSource":
        """An expander that was typed is meant to be used. A preferred one waits until a metric needs it."""
        if warehouse and expanders:
            raise InputError("--warehouse is read as it is. Drop it, or `build` into it with --expand-replay first.")
        if warehouse:
            return cls(warehouse, "never")
        return cls(None, "always" if expanders else "if needed", preferences.expanders(expanders))


@dataclass(frozen=True)
class Cadences:
    of_episodes: dict[str, int] = field(default_factory=dict)
    """Ticks between snapshots, for those that have any."""
    matter_to: frozenset[str] = frozenset()
    """The metrics that vary with it."""


@dataclass(frozen=True)
class Measurements:
    """Every metric that some episodes can give. `Seats(episodes, measures)` lays their values out."""

    metrics: dict[str, Metric]
    measures: dict[str, Measure]
    """By the same names."""
    wanted: dict[str, Metric]
    """Those that were asked for, by what was typed. `DEFAULT_TARGET` stands for the game's."""
    of_results: frozenset[str]
    """The names of those that need no events."""
    warehouse: Path | None = None
    cautions: list[str] = field(default_factory=list)
    """What the figures leave out."""
    warnings: list[str] = field(default_factory=list)
    """What went wrong in building."""
    lacks_events: bool = False
    """A wanted metric needs events, and no game has given any."""
    cadences: Cadences = field(default_factory=Cadences)


def warehouse_for(
    episodes: EpisodeSet, source: EventSource, *, needed: bool = True
) -> tuple[Path | None, Built | None]:
    """The warehouse of these episodes, if there is one by now; and what was built, if it was brought up to date."""
    folder = source.folder or _fullest_warehouse(episodes)
    if source.build == "never":
        return folder, None
    exists = folder is not None and (folder / MANIFEST_FILE).exists()
    if source.build == "if needed" and not needed:
        return folder if exists else None, None
    settings = source.settings.with_expanders(source.expanders)
    if source.build == "if needed" and folder and exists and is_built(episodes, folder, settings):
        return folder, None
    folder = folder or default_folder(episodes.paths)
    with progress("Episodes built") as advance:
        return folder, build(episodes, folder, settings, workers=source.workers, advance=advance)


def measure(
    episodes: EpisodeSet,
    wanted: Sequence[str],
    source: EventSource,
    *,
    logged: bool = False,
    growing: Game | None = None,
    scans: bool = True,
) -> Measurements:
    """The game's own metrics, the `wanted` ones, and its behaviour metrics if there is a warehouse.

    `logged` adds the events in the policies' telemetry. A run names the game that its episodes are `growing` into:
    they may still be none, and a metric that they cannot give yet is no error. An expander is asked for positions
    only if a `wanted` metric needs them, or if none is named. Unless the caller `scans` the others too, the cautions
    are about the `wanted` ones alone.
    """
    game = growing if growing and not episodes.usable else one_game(episodes)
    traits = game.traits(episodes.usable)
    if episodes.usable:
        require_described_metrics(game, traits)
    of_results = game.metrics(traits)
    spelled = {typed: typed or game.default_target(traits) for typed in wanted}
    asked = {typed: _find(name, game, traits, growing) for typed, name in spelled.items()}
    of_events = [metric for metric in asked.values() if metric not in of_results]
    own = [sql for sql in (own_sql(name, game) for name in spelled.values()) if sql]
    events_suffice = bool(wanted) and _events_suffice(game, of_events, own)
    if events_suffice:
        source = replace(source, settings=replace(source.settings, events_suffice=True))
    folder, built = warehouse_for(episodes, source, needed=bool(of_events)) if episodes.usable else (None, None)
    metrics = {metric.name: metric for metric in (*of_results, *of_events)}
    measures = {name: of_results.get(metric, _nothing) for name, metric in metrics.items()}
    found = Measurements(metrics, measures, asked, frozenset(metric.name for metric in of_results), folder)
    lacking = [metric.name for metric in of_events if not metric.name.startswith(FIRED)]
    if folder:
        from coworld_warehouse.answers.behaviour import Behaviour
        from coworld_warehouse.query import Warehouse

        with Warehouse(folder) as warehouse:
            behaviour = Behaviour(warehouse, episodes.usable, game)
            found = _with_behaviour(found, behaviour, own, logged=logged, is_growing=growing is not None, scans=scans)
        held = [episode for episode in episodes.usable if episode.id in warehouse.store.records]
        records = _records(warehouse.store, held)
        if of_events or source.build == "always":
            found = replace(found, warnings=[*(built.unchanged if built else ()), *diagnose(held, records)])
        has_enough = (r.has_events if events_suffice or not has_tiers(game.name) else r.has_snapshots for r in records)
        if any(has_enough):
            lacking = []
        lacking = [name for name in lacking if not _is_measured(found.measures[name], held)]  # results may be enough
    if growing:
        return replace(found, lacks_events=bool(lacking))
    if lacking:
        why = " ".join(found.warnings or found.cautions) or f"Episodes: {episodes.accounting}."
        raise InputError(f"{lacking[0]} is measured from events, and these games gave none. {why}")
    for warning in found.warnings:
        note(f"Warning: {warning}")
    return found


def _find(name: str, game: Game, traits: Traits, growing: Game | None) -> Metric:
    """A run's first games may not show all that its manifest promised."""
    try:
        return find_metric(name, game, traits)
    except InputError:
        if growing is None:
            raise
    return find_metric(name, growing)


def _fullest_warehouse(episodes: EpisodeSet) -> Path | None:
    """Of those that `build` or `ab run` made of these folders, or of one above them. The nearest wins a tie."""
    common = Path(os.path.commonpath([path.resolve() for path in episodes.paths]))
    places = [default_folder(episodes.paths, create=False)]
    for folder in (common, *common.parents):
        if (folder / LEDGER_FILE).exists():
            places.append(folder / RUN_WAREHOUSE)
        places.append(default_folder([folder], create=False))
    fullness = {}
    for place in dict.fromkeys(places):
        held = _records(Store.open(place), episodes.usable) if (place / MANIFEST_FILE).exists() else []
        if held:
            fullness[place] = (sum(r.has_snapshots for r in held), sum(r.has_events for r in held), len(held))
    return max(fullness, key=fullness.__getitem__, default=None)


def _records(store: Store, episodes: Sequence[Episode]) -> list[EpisodeRecord]:
    return [store.records[episode.id] for episode in episodes if episode.id in store.records]


def _events_suffice(game: Game, wanted: list[Metric], own: list[SqlMetric]) -> bool:
    names = {metric.name for metric in wanted}
    asked = [each for each in (*behaviour_metrics(game.name), *own) if each.metric.name in names]
    return has_tiers(game.name) and not any(Needs.of(each.sql, game.name).snapshots for each in asked)


def _with_behaviour(
    found: Measurements, behaviour: "Behaviour", own: list[SqlMetric], *, logged: bool, is_growing: bool, scans: bool
) -> Measurements:
    game = behaviour.game
    unseen = behaviour.unseen_kinds(own)
    if unseen and not is_growing:
        raise InputError(unseen[0])
    unasked = [*behaviour.counts_of_events(), *(behaviour.counts_of_logged_events() if logged else ())]
    every = [*behaviour_metrics(game.name), *{each.metric.name: each for each in (*own, *unasked)}.values()]
    metrics = {name: metric for name, metric in found.metrics.items() if name in found.of_results}
    measures = dict(found.measures)
    for each in every:
        name = each.metric.name
        if name in metrics:
            raise InputError(f"{each.source} has the name of a built-in metric. Rename the file.")
        metrics[name] = game.as_described(each.metric)
        measures[name] = behaviour.measure(each)
    wanted = {metric.name for metric in found.wanted.values()}
    shown = [each for each in every if scans or each.metric.name in wanted]
    cautions = [*unseen, *behaviour.cautions(shown, wanted)]
    cautions += dict.fromkeys(
        f"The SQL of {each.metric.name} has no `-- better:` line, so its own direction is taken to be higher."
        for each in own
        if not (each.has_a_direction or each.metric.name in game.stated.get("metrics", {}))
    )
    by_cadence = frozenset(each.metric.name for each in every if Needs.of(each.sql, game.name).one_cadence)
    return replace(
        found, metrics=metrics, measures=measures, cautions=cautions, cadences=Cadences(behaviour.cadences, by_cadence)
    )


def _is_measured(measure: Measure, episodes: Sequence[Episode]) -> bool:
    fractions = (measure(episode, seat) for episode in episodes for seat in episode.seats)
    return any(fraction[1] for fraction in fractions if fraction)


def _nothing(sheet: object, seat: object) -> None:
    """The measure of a metric of events, until there is a warehouse."""
