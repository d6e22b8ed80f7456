"""A design file: the hypothesis, its instrument, and what each outcome would mean."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from coworld_ab.guards import Promise
from coworld_shared.errors import InputError
from coworld_shared.files import digest, portable
from coworld_shared.games.metrics import Traits
from coworld_shared.games.registry import game_for
from coworld_shared.metric import Metric
from coworld_shared.schemas import document_problems
from coworld_shared.text import read_text, typed_json
from coworld_warehouse.definitions.metrics import find_metric, is_a_path, sql_file

HALF_WIDTHS_FOR_POWER = 2.8 / 1.96
"""An effect this many 95% half-widths wide is found four times in five."""
_SCHEMA = json.loads(Path(__file__).with_name("design.schema.json").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Range:
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def of(cls, bounds: list[float | None] | None) -> Self:
        low, high = bounds or (None, None)
        return cls(-math.inf if low is None else low, math.inf if high is None else high)

    def meets(self, other: "Range") -> bool:
        return self.low <= other.high and other.low <= self.high

    def contains(self, other: "Range") -> bool:
        return self.low <= other.low and other.high <= self.high

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def words(self, metric: Metric | None, sign: str = "+") -> str:
        def show(bound: float) -> str:
            if not bound:
                return "0"
            return metric.show_change(bound) if metric else f"{bound:{sign}g}"

        if math.isinf(self.low) and math.isinf(self.high):
            return "anything"
        if math.isinf(self.high):
            return f"{show(self.low)} or more"
        if math.isinf(self.low):
            return f"{show(self.high)} or less"
        return f"{show(self.low)} to {show(self.high)}"


@dataclass(frozen=True)
class Instrument:
    """None is a choice that the design does not state."""

    kind: str = ""
    then: str = ""
    episodes: tuple[str, ...] = ()
    policy: str = ""
    against: str = "field"
    baseline: str = ""
    league: str = ""
    num: int = 0
    seats: int = 1
    seating: str | None = None
    opponents: tuple[str, ...] | None = None
    overrides: dict[str, Any] | None = None
    private: bool | None = None
    unseen: bool = False
    """A query leaves out the games in which a survey found its lead."""


@dataclass(frozen=True)
class Design:
    """The difference that is predicted is always the `policy` minus the other side: its baseline, or its rivals."""

    path: Path
    fields: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Self:
        text = read_text(path)
        fields = typed_json(text, str(path))
        # The older tool's designs have no `format`, and may have keys of their own. They render, and do not run.
        is_ours = isinstance(fields, dict) and "format" in fields
        schema = _SCHEMA | {"additionalProperties": not is_ours}
        if problems := document_problems(fields, schema, text):
            raise InputError("\n  ".join([f"{path} is not a valid design.", *problems[:10]]))
        return cls(path, fields)

    def text(self, key: str) -> str:
        value = self.fields.get(key) or ""
        return ("; ".join(value) if isinstance(value, list) else str(value)).strip()

    @property
    def instrument(self) -> Instrument:
        return msgspec.convert(self.fields.get("instrument", {}), Instrument, strict=False)

    @property
    def kind(self) -> str:
        """What finally decides: `query` or `run`. Added tracing is followed by one of them."""
        kind = self.instrument.kind.strip().lower()
        return self.instrument.then if kind == "trace" else kind

    @property
    def measure(self) -> dict[str, Any]:
        return dict(self.fields.get("measure") or {})

    @property
    def metric(self) -> str:
        return self.resolve_metric(self.measure.get("metric", ""))

    @property
    def role(self) -> str | None:
        return str(self.measure.get("role") or "").strip().lower() or None

    @property
    def sources(self) -> list[Path]:
        """Paths in a design are relative to its file."""
        return [self.path.parent / typed.replace("\\", "/") for typed in self.instrument.episodes]

    def resolve_metric(self, typed: str) -> str:
        return str(self.path.parent / typed.strip()) if is_a_path(typed) else typed.strip()

    def describe(self, typed: str) -> Metric:
        """Offline, and with no games. Given its spread, any name may be a field of this game's results."""
        game = game_for(self.instrument.league)
        may_be_a_field = bool(self.measure.get("sd")) and not (game.own_metrics or is_a_path(typed) or self.role)
        if may_be_a_field:
            return find_metric(typed, game, Traits(names_winner=True, numbers=(typed,)))
        return find_metric(typed)

    @property
    def all_metrics(self) -> list[str]:
        checks = (self.resolve_metric(check["metric"]) for check in self.fields.get("validity", []))
        return [self.metric, *(promise.metric for promise in self.promises), *checks]

    @property
    def promises(self) -> list[Promise]:
        guards = map(Promise.parse, self.fields.get("guards", []))
        return [replace(promise, metric=self.resolve_metric(promise.metric)) for promise in guards]

    @property
    def if_true(self) -> Range:
        return Range.of(self.fields.get("predictions", {}).get("if_true"))

    @property
    def if_false(self) -> Range:
        return Range.of(self.fields.get("predictions", {}).get("if_false"))

    @property
    def validity(self) -> list[str]:
        """Each check, in words."""
        return [
            f"{check['metric']} of {self.side(check['of'])} is {Range.of(check['range']).words(None, '')}"
            for check in self.fields.get("validity", [])
        ]

    def side(self, which: str) -> str:
        """`policy`, or the one that it is compared with."""
        instrument = self.instrument
        if which == "policy":
            return instrument.policy
        if self.kind == "run":
            return instrument.baseline
        return {"field": "the field", "leaders": "the leaders"}.get(instrument.against, instrument.against)

    @property
    def sign(self) -> int:
        """The way that the hypothesis says the difference goes."""
        return 1 if self.if_true.low > 0 else -1

    @property
    def separation(self) -> float:
        """How far apart the two predictions are: the effect that the instrument has to resolve."""
        return max(self.if_true.low - self.if_false.high, self.if_false.low - self.if_true.high)

    @property
    def too_small(self) -> float:
        """The largest effect, in the hypothesis's direction, that would still mean that it is false."""
        return self.if_false.high if self.sign > 0 else -self.if_false.low

    @property
    def confounds(self) -> list[tuple[str, str]]:
        """Each with its answer."""
        pairs = []
        for entry in self.fields.get("confounds", []):
            if isinstance(entry, str):
                texts = [entry]
            elif "confound" in entry:
                texts = [entry["confound"], entry.get("answer", "")]
            else:  # the older tool's keys were free
                texts = list(entry.values())
            what, answer, *_ = *texts, "", ""
            pairs.append((what.strip(), answer.strip()))
        return pairs

    @property
    def claim(self) -> list[object]:
        """What makes two designs the same idea."""
        return [self.instrument.policy.lower(), self.measure.get("metric"), self.role, self.sign]

    @property
    def digest(self) -> str:
        """Of all that the design says, any SQL that it names and where its paths start; not of its layout."""
        said = {key: value for key, value in self.fields.items() if key != "verdict"}
        return digest([said, self.sources and portable(self.path.parent), self._sql_texts])

    @property
    def sql_digest(self) -> str | None:
        return digest(self._sql_texts) if self._sql_texts else None

    @property
    def _sql_texts(self) -> list[str]:
        return [read_text(file) for file in map(sql_file, self.all_metrics) if file]
