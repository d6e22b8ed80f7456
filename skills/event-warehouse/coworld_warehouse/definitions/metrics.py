"""Metrics by name: a game's own, those that SQL measures from events, and a user's SQL file."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self

from coworld_shared.errors import InputError
from coworld_shared.files import digest
from coworld_shared.games.description import games_folder
from coworld_shared.games.game import Game
from coworld_shared.games.metrics import FALLBACK_SHARE, Traits
from coworld_shared.games.registry import known_games
from coworld_shared.games.scoresheet import Fraction, Measure
from coworld_shared.metric import Metric
from coworld_shared.text import read_text
from coworld_shared.words import listing, suggestion
from coworld_warehouse.definitions.sql_header import read_header
from coworld_warehouse.storage.schema import quoted, sql_files

FIRED = "fired:"
EVERY_TRAIT = Traits(names_winner=True, counts_turns=True)
EVENT = "event:"


@dataclass(frozen=True)
class SqlMetric:
    """A SELECT of `episode_id, slot, numerator, denominator`, named by its file and described by its comments."""

    metric: Metric
    sql: str
    source: str
    has_a_direction: bool = True

    @classmethod
    def parse(cls, sql: str, path: Path) -> Self:
        facts = read_header(sql, path)
        return cls(Metric(path.stem, **facts), sql, str(path), "better" in facts)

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

    @classmethod
    def event(cls, kind: str) -> Self:
        """How many events of this kind are the seat's, in a game that has events."""
        sql = f"""
            SELECT s.episode_id, s.slot, count(e.key) AS numerator, 1 AS denominator
            FROM seats AS s
            LEFT JOIN (FROM events WHERE key = {quoted(kind)}) AS e USING (episode_id, slot)
            GROUP BY ALL"""
        metric = Metric(EVENT + kind, f"The seat's `{kind}` events in a game.", "bounded", "neither")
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


def built_in_metrics(game: Game, traits: Traits) -> list[Metric]:
    return [*game.metrics(traits), *(game.as_described(each.metric) for each in behaviour_metrics(game.name))]


@lru_cache(256)
def definitions_digest(game: Game) -> str:
    """Changes with the game's description, its league's teams, or any of its built-in metrics."""
    of_results = [(metric.name, metric.meaning, metric.roles) for metric in game.metrics(EVERY_TRAIT)]
    of_events = [each.stored_rows() for each in behaviour_metrics(game.name)]
    ladder = game.published.ladder
    teams = (ladder.teams, ladder.blocks, ladder.allied_teams) if ladder and ladder.teams else None
    return digest([of_results, of_events, game.stated, teams], 8)


def is_a_path(typed: str) -> bool:
    return typed.strip().lower().endswith(".sql") and not typed.strip().startswith((FIRED, EVENT))


def sql_file(typed: str, game: Game | None = None) -> Path | None:
    """The file, if `typed` is the path of a user's SQL, or the name of one beside the game.toml of this game or any."""
    if is_a_path(typed):
        return Path(typed.strip())
    return next((file for file in _beside_descriptions(game) if file.stem.lower() == typed.strip().lower()), None)


def _beside_descriptions(game: Game | None) -> list[Path]:
    if game is None:
        return sorted(games_folder().glob("*/metrics/*.sql"))
    folders = (description.path.parent for description, _ in game.layers if not description.is_built_in)
    return sorted(file for folder in folders for file in folder.glob("metrics/*.sql"))


def own_sql(typed: str, game: Game | None = None) -> SqlMetric | None:
    """The SQL of a metric that is the user's own: a file, an event of their telemetry, or one of the game."""
    file = sql_file(typed, game)
    if file:
        return SqlMetric.parse(read_text(file), file)
    if typed.strip().lower().startswith(FIRED):
        return SqlMetric.fired(typed.strip()[len(FIRED) :].strip())
    if typed.strip().lower().startswith(EVENT):
        return SqlMetric.event(typed.strip()[len(EVENT) :].strip())
    return None


def find_metric(typed: str, game: Game | None = None, traits: Traits | None = None) -> Metric:
    """What `typed` names in this game, or else in any. The older spellings, such as `kills_mean`, are accepted."""
    own = own_sql(typed, game)
    if own:
        return game.as_described(own.metric) if game else own.metric
    if game:
        metrics = built_in_metrics(game, traits or game.traits([]))
    else:
        metrics = [metric for each in known_games() for metric in built_in_metrics(each, EVERY_TRAIT)]
    known: dict[str, Metric] = {}
    for metric in metrics:
        known.setdefault(metric.name.lower(), metric)
    name = re.sub(r"[\s-]+", "_", typed.strip().lower())
    found = known.get(typed.strip().lower()) or known.get(name) or known.get(name.removesuffix("_mean"))
    if found is None:
        names = [*(metric.name for metric in known.values()), *(file.stem for file in _beside_descriptions(game))]
        raise InputError(
            f"There is no metric {typed!r} for this game.{suggestion(name, names)} "
            f"Choose from {listing(names, 60)}; or give event:KIND to count a kind of the game's events, "
            "fired:EVENT for your own telemetry, or a .sql file."
        )
    return found


def require_described_metrics(game: Game, traits: Traits) -> None:
    """A game.toml that sets a metric or a target which the game lacks is wrong."""
    known = {metric.name for metric in built_in_metrics(game, replace(traits, names_winner=True, has_rivals=True))}
    known |= {FALLBACK_SHARE.name, *(file.stem for file in _beside_descriptions(game))}
    named = [("metrics", name) for name in game.stated.get("metrics", {})]
    named += [("target", game.stated["target"])] if "target" in game.stated else []
    for key, name in named:
        description = game.stated_in(key)
        if description and name not in known and not name.startswith((FIRED, EVENT)):
            hint = suggestion(name, known) or f" Its metrics are {listing(sorted(known), 60)}."
            raise InputError(f"{description.place(key, name)}: this game has no metric `{name}`.{hint}")
