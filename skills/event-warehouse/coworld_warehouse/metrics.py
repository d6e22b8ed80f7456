"""Metrics by name: a game's own, those that SQL measures from events, and a user's SQL file."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from coworld_shared.errors import InputError
from coworld_shared.files import digest
from coworld_shared.games import GENERIC, KNOWN
from coworld_shared.games.game import Game
from coworld_shared.games.scoresheet import Fraction, Measure
from coworld_shared.metric import Metric
from coworld_shared.text import read_text
from coworld_shared.words import listing, suggestion
from coworld_warehouse.schema import quoted, sql_files

FIRED = "fired:"
_HEADER = re.compile(r"^\s*--\s*(meaning|kind|better|roles)\s*:\s*(.*?)\s*$", re.MULTILINE | re.IGNORECASE)
_CHOICES = {"kind": ("rate", "bounded", "unbounded"), "better": ("higher", "lower", "neither")}


@dataclass(frozen=True)
class SqlMetric:
    """A SELECT of `episode_id, slot, numerator, denominator`, named by its file and described by its comments."""

    metric: Metric
    sql: str
    source: str

    @classmethod
    def parse(cls, sql: str, path: Path) -> Self:
        facts: dict[str, Any] = {"meaning": f"Defined in {path.name}."}
        for typed, value in _HEADER.findall(sql):
            key = typed.lower()
            if key == "meaning":
                facts[key] = value
            elif key == "roles":
                facts[key] = tuple(re.findall(r"[^\s,]+", value.lower()))
            elif value.lower() in _CHOICES[key]:
                facts[key] = value.lower()
            else:
                raise InputError(f"{path}: `-- {key}: {value}` should be one of {listing(_CHOICES[key])}.")
        return cls(Metric(path.stem, **facts), sql, str(path))

    @classmethod
    def fired(cls, event: str) -> Self:
        """How often the policy's own telemetry names `event`, in a game whose log could be read."""
        sql = f"""
            SELECT s.episode_id, s.slot, count(t.event) AS numerator, 1 AS denominator
            FROM telemetry_seats AS s
            LEFT JOIN telemetry AS t ON t.episode_id = s.episode_id AND t.slot = s.slot AND t.event = {quoted(event)}
            GROUP BY ALL"""
        metric = Metric(FIRED + event, f"Times in a game that the policy logged `{event}`.", "bounded", "neither")
        return cls(metric, sql, metric.name)

    def stored_rows(self) -> str:
        """A SELECT of its rows of `seat_metrics`."""
        roles = ", ".join(map(quoted, self.metric.roles))
        in_role = f"SEMI JOIN (FROM episode_players WHERE role IN ({roles})) USING (episode_id, slot)" if roles else ""
        return (
            f"SELECT episode_id, slot::INTEGER, {quoted(self.metric.name)}, numerator::DOUBLE, denominator::DOUBLE "
            f"FROM ({self.sql}\n) {in_role} WHERE numerator IS NOT NULL AND denominator > 0"
        )

    def measure(self, rows: Iterable[Sequence[Any]]) -> Measure:
        """From the rows that the SQL gave. A seat's rows add up, and a row with a null is missing, not zero."""
        sums: dict[tuple[str, int], Fraction] = {}
        for episode_id, slot, numerator, denominator in rows:
            if numerator is None or denominator is None:
                continue
            if not math.isfinite(numerator + denominator) or denominator < 0:
                raise InputError(f"{self.source} gives {numerator}/{denominator} for {episode_id}. Fix its arithmetic.")
            if self.metric.kind == "rate" and not 0 <= numerator <= denominator:
                raise InputError(
                    f"{self.source} says `kind: rate`, but gives {numerator}/{denominator} for {episode_id}."
                )
            before = sums.get((episode_id, slot), (0.0, 0.0))
            sums[episode_id, slot] = (before[0] + numerator, before[1] + denominator)
        return lambda sheet, seat: sums.get((sheet.id, seat.slot))


@cache
def behaviour_metrics(game: str) -> list[SqlMetric]:
    """The built-in metrics that are measured from a game's events."""
    return [SqlMetric.parse(path.read_text(encoding="utf-8"), path) for path in sql_files(game, "metrics")]


def built_in_metrics(game: Game) -> list[Metric]:
    return [*game.metrics, *(each.metric for each in behaviour_metrics(game.name))]


def definitions_digest(game: Game) -> str:
    """Changes when one of the game's built-in metrics is added, removed or redefined."""
    return _digest_of(game.name, tuple(game.metrics))


@cache
def _digest_of(game: str, of_results: tuple[Metric, ...]) -> str:
    meanings = [(metric.name, metric.meaning, metric.roles) for metric in of_results]
    return digest([meanings, [each.stored_rows() for each in behaviour_metrics(game)]], 8)


def sql_file(typed: str) -> Path | None:
    """The file, if `typed` names a user's SQL."""
    typed = typed.strip()
    return Path(typed) if typed.lower().endswith(".sql") and not typed.startswith(FIRED) else None


def own_sql(typed: str) -> SqlMetric | None:
    """The SQL of a metric that is the user's own: a file, or an event of their telemetry."""
    file = sql_file(typed)
    if file:
        return SqlMetric.parse(read_text(file), file)
    if typed.strip().lower().startswith(FIRED):
        return SqlMetric.fired(typed.strip()[len(FIRED) :].strip())
    return None


def find_metric(typed: str, game: Game | None = None) -> Metric:
    """What `typed` names in this game, or else in any. The older spellings, such as `kills_mean`, are accepted."""
    own = own_sql(typed)
    if own:
        return own.metric
    known: dict[str, Metric] = {}
    for each in [game] if game else [GENERIC, *KNOWN]:
        for metric in built_in_metrics(each):
            known.setdefault(metric.name, metric)
    name = re.sub(r"[\s-]+", "_", typed.strip().lower())
    found = known.get(name) or known.get(name.removesuffix("_mean"))
    if found is None:
        raise InputError(
            f"There is no metric {typed!r} for this game.{suggestion(name, known)} "
            f"Choose from {listing(known, 60)}, give fired:EVENT for telemetry, or give a .sql file."
        )
    return found
