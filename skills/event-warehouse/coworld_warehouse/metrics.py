"""The one lookup of metrics by name: from a game's results, from the warehouse, or from a user's SQL file."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from coworld_shared.episodes.model import Episode
from coworld_shared.errors import InputError
from coworld_shared.games import GENERIC, KNOWN
from coworld_shared.games.game import Game
from coworld_shared.metric import Fraction, Metric
from coworld_shared.text import read_text
from coworld_shared.words import listing, suggestion
from coworld_warehouse.schema import sql_files

FIRED = "fired:"
_CHOICES = {"kind": ("rate", "bounded", "unbounded"), "better": ("higher", "lower", "neither")}


@dataclass(frozen=True)
class SqlMetric:
    """A SELECT of `episode_id, slot, numerator, denominator`, named by its file and described by its comments."""

    name: str
    source: str
    sql: str
    header: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        sql = read_text(path)
        lines = re.findall(r"^\s*--\s*(meaning|kind|better|roles)\s*:\s*(.*?)\s*$", sql, re.MULTILINE | re.IGNORECASE)
        header: dict[str, Any] = {"meaning": f"Defined in {path.name}."}
        for key, value in ((key.lower(), value) for key, value in lines):
            if key in _CHOICES and value.lower() not in _CHOICES[key]:
                raise InputError(f"{path}: `-- {key}: {value}` should be one of {listing(_CHOICES[key])}.")
            roles = tuple(re.findall(r"[^\s,]+", value.lower()))
            header[key] = {"meaning": value, "roles": roles}.get(key, value.lower())
        return cls(path.stem, str(path), sql, header)

    @classmethod
    def fired(cls, event: str) -> Self:
        """How often the policy's own telemetry names `event`, in a game whose log could be read."""
        sql = f"""
            SELECT s.episode_id, s.slot, count(t.event) AS numerator, 1 AS denominator
            FROM telemetry_seats AS s
            LEFT JOIN telemetry AS t ON t.episode_id = s.episode_id AND t.slot = s.slot
                AND t.event = '{event.replace("'", "''")}'
            GROUP BY ALL"""
        header = {
            "meaning": f"Times in a game that the policy logged `{event}`.",
            "kind": "bounded",
            "better": "neither",
        }
        return cls(f"{FIRED}{event}", f"{FIRED}{event}", sql, header)

    def measured(self, rows: Iterable[Sequence[Any]]) -> Metric:
        """The metric, given its rows. A seat's rows add up, and a row with a null is missing, not zero."""
        sums: dict[tuple[str, int], Fraction] = {}
        for episode_id, slot, numerator, denominator in rows:
            if numerator is None or denominator is None:
                continue
            if not math.isfinite(numerator + denominator) or denominator < 0:
                raise InputError(f"{self.source} gives {numerator}/{denominator} for {episode_id}. Fix its arithmetic.")
            if self.header.get("kind") == "rate" and not 0 <= numerator <= denominator:
                raise InputError(
                    f"{self.source} says `kind: rate`, but gives {numerator}/{denominator} for {episode_id}."
                )
            before = sums.get((episode_id, slot), (0.0, 0.0))
            sums[episode_id, slot] = (before[0] + numerator, before[1] + denominator)
        return Metric(self.name, measure=lambda episode, seat: sums.get((episode.id, seat.slot)), **self.header)


def behaviour_metrics(game: Game) -> list[SqlMetric]:
    return [SqlMetric.read(path) for path in sql_files(game.name, "metrics")]


def sql_file(typed: str) -> Path | None:
    """The file, if `typed` names a user's SQL."""
    return Path(typed.strip()) if typed.strip().lower().endswith(".sql") and not typed.startswith(FIRED) else None


def definition(typed: str, game: Game) -> Metric | SqlMetric:
    """What `typed` names. The older spellings, such as `kills_mean`, are accepted."""
    if file := sql_file(typed):
        return SqlMetric.read(file)
    if typed.strip().lower().startswith(FIRED):
        return SqlMetric.fired(typed.strip()[len(FIRED) :].strip())
    everything: list[Metric | SqlMetric] = [*game.metrics, *behaviour_metrics(game)]
    known = {metric.name: metric for metric in everything}
    name = re.sub(r"[\s-]+", "_", typed.strip().lower())
    if found := known.get(name) or known.get(name.removesuffix("_mean")):
        return found
    raise InputError(
        f"There is no metric {typed!r} for this game.{suggestion(name, known)} "
        f"Choose from {listing(known, 60)}, give fired:EVENT for telemetry, or give a .sql file."
    )


def described(typed: str, games: Sequence[Game] = (GENERIC, *KNOWN)) -> Metric:
    """A metric's name, kind, direction and roles, with nothing measured, from the first of `games` that has it."""
    errors = []
    for game in games:
        try:
            found = definition(typed, game)
            return found if isinstance(found, Metric) else found.measured([])
        except InputError as error:
            errors.append(error)
    raise max(errors, key=lambda error: ("Did you mean" in str(error), len(str(error))))


def logged_events(warehouse: Path | None, most: int = 8) -> list[str]:
    """The events in the policies' own telemetry, those that the fewest policies log first: they are the new ones."""
    if warehouse is None:
        return []
    from coworld_warehouse.query import Warehouse

    with Warehouse(warehouse) as opened:
        sql = "SELECT event FROM telemetry WHERE event = trim(event) GROUP BY 1 ORDER BY count(DISTINCT policy), 1"
        return [event for (event,) in opened.query(sql, limit=most).rows if event]


def load_metrics(
    game: Game,
    warehouse: Path | None = None,
    extra: Iterable[str] = (),
    *,
    covering: Sequence[Episode] = (),
    cautions: list[str] | None = None,
) -> dict[str, Metric]:
    """Every metric that can be measured: the game's own and, given a warehouse, its behaviour metrics and `extra`.

    If the warehouse lacks the events of some of the episodes that it should be `covering`, `cautions` is told.
    """
    metrics = {metric.name: metric for metric in game.metrics}
    asked = list({m.name: m for typed in extra if isinstance(m := definition(typed, game), SqlMetric)}.values())
    if warehouse is None:
        if asked:
            raise InputError(f"{asked[0].name} is measured from events. Run `build`, and pass its --warehouse.")
        return metrics
    from coworld_warehouse.query import Warehouse

    built_in = behaviour_metrics(game)
    with Warehouse(warehouse) as opened:
        records = (opened.store.records.get(episode.id) for episode in covering)
        lacking = Counter(
            "not built into this warehouse" if r is None else "built without events" if r.status == "ok" else r.status
            for r in records
            if not (r and r.status == "ok" and r.event_count)
        )
        if lacking and built_in and cautions is not None:
            why = ", ".join(f"{games} {reason}" for reason, games in lacking.most_common())
            cautions.append(f"Behaviour metrics leave out {lacking.total()} of {len(covering)} games: {why}.")
        stored = "SELECT episode_id, slot, numerator, denominator FROM stored.seat_metrics WHERE metric = $name"
        for metric in built_in:
            metrics[metric.name] = metric.measured(opened.rows(stored, name=metric.name))
        for metric in asked:
            if metric not in built_in:
                if metric.name in metrics:
                    raise InputError(f"{metric.source} has the name of a built-in metric. Rename the file.")
                metrics[metric.name] = metric.measured(opened.seat_rows(metric.sql, metric.source))
    return metrics
