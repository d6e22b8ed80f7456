"""The file that describes a refit. The keys are in references/config.md."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from coworld_shared.errors import InputError
from coworld_shared.files import (
    data_dir,
    digest,
    in_its_checkout,
    name_after,
    nearest,
    portable,
    slug,
    typed_path,
    write_file,
)
from coworld_shared.period import zoned
from coworld_shared.schemas import document_problems, with_whole_numbers
from coworld_shared.text import parse_toml, read_text, typed_json
from coworld_shared.words import listing

FILE_NAME = "refit.toml"
SUSPICION, TRACED = "suspicion", "traced"
POSITIVE, NEGATIVE = "positive", "negative"
_SIGNS = {POSITIVE: POSITIVE, "+": POSITIVE, NEGATIVE: NEGATIVE, "-": NEGATIVE}
_WRITTEN = ("warehouse", "dataset.parquet", "candidate.json", "report.html", "control", "trial", "logs", "previous")
_SCHEMA = json.loads(Path(__file__).with_name("config.schema.json").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Config:
    home: Path
    """The folder that paths are relative to, and that commands run in."""
    work: Path
    weights: Path | None = None
    episodes: tuple[Path, ...] = ()
    league: str | None = None
    division: str | None = None
    scrape_games: int = 2000
    expander: tuple[str, ...] = ()
    since: datetime | None = None
    features: str | Path = SUSPICION
    sample_unit_ticks: int = 24
    constants: Mapping[str, float | str] = field(default_factory=dict)
    schema: str | None = None
    bins: Mapping[str, list[float]] = field(default_factory=dict)
    linear_clip: float | None = None
    signs: Mapping[str, str] = field(default_factory=dict)
    """`positive` or `negative`, by feature."""
    leave_out: tuple[str, ...] = ()
    half_life_days: float = 30
    held_out: float = 0.2
    vote_threshold: float = 0.7
    vote_margin: float = 0.1
    min_auc: float = 0.7
    min_games: int = 500
    champion_margin: float = 0.001
    test: str | None = None
    smoke: str | None = None
    build: str | None = None
    upload: str | None = None
    submit: str | None = None
    timeout: float = 1800
    shuffle_labels: bool = False

    @classmethod
    def load(cls, path: Path | None, out: Path | None) -> Self:
        """With no `path`, the nearest refit.toml in this repository is used, if there is one."""
        path = path or nearest(FILE_NAME)
        values = _read(path) if path else {}
        home = path.absolute().parent if path else Path.cwd()
        return cls(home, (out or data_dir("refit", _name(path))).absolute(), **values)

    @property
    def scrapes(self) -> bool:
        return bool(self.league or self.division)

    @property
    def results(self) -> Path:
        """Where the dataset, the candidate and the page go. A shuffled control never replaces the real ones."""
        return self.work / "control" if self.shuffle_labels else self.work

    def claim_work_folder(self) -> None:
        """Refuse a folder where we would write over something that is not ours."""
        marker, ours = self.work / ".made-by-refit", [self.work / name for name in _WRITTEN]
        if self.weights and any(self.weights.resolve().is_relative_to(path.resolve()) for path in ours):
            raise InputError(f"`weights` is among the refit's own files in {self.work}. Name the player's file.")
        if not marker.exists():
            if taken := [path.name for path in ours if path.exists()]:
                raise InputError(f"{self.work} has {listing(taken)}, which no refit made. Choose another --out.")
            write_file(marker, "")

    @property
    def sources_key(self) -> str | None:
        """None when no games are named, as they need not be for the stages after `dataset`."""
        sources = [sorted(map(in_its_checkout, self.episodes)), self.league, self.division]
        return digest(sources) if any(sources) else None

    @property
    def dataset_key(self) -> str:
        """Changes with any setting that decides the rows."""
        features = read_text(self.features) if isinstance(self.features, Path) else self.features
        return digest([features, self.since, self.sample_unit_ticks, self.constants, self.shuffle_labels])


def _name(path: Path | None) -> str:
    """The same after the repository is moved, so that the corpus and the rollback move with it."""
    if path is None:
        return "refit"
    place = Path(portable(path))
    return name_after([path]) if place.is_absolute() else slug(str(place.with_suffix("")))


def _sign(feature: str, typed: object, path: Path) -> str:
    if sign := _SIGNS.get(str(typed).strip().lower()):
        return sign
    if feature in _SCHEMA["properties"]:
        raise InputError(f"{path}: {feature} came after [signs]. Move that table to the end of the file.")
    raise InputError(
        f'{path}: the sign of {feature} is "{POSITIVE}" or "{NEGATIVE}", not {typed!r}. '
        "To give it no weight, name it in `leave_out`."
    )


def _read(path: Path) -> dict[str, Any]:
    text = read_text(path)
    is_json = path.suffix.lower().startswith(".json") or text.lstrip().startswith("{")
    document = typed_json(text, str(path)) if is_json else parse_toml(text, str(path))
    if problems := document_problems(document, _SCHEMA, text):
        raise InputError("\n  ".join([f"{path} is not a valid refit config.", *problems[:10]]))
    document = with_whole_numbers(document, _SCHEMA)
    values: dict[str, Any] = {
        key: value.strip() if isinstance(value, str) else value for key, value in document.items()
    }
    # TOML puts every key below `[constants]` inside it, where a `test` would silently never run.
    if strays := sorted(values.get("constants", {}).keys() & _SCHEMA["properties"].keys() - {"sample_unit_ticks"}):
        raise InputError(f"{path}: {listing(strays)} came after [constants]. Move that table to the end of the file.")

    def beside(typed: str) -> Path:
        return path.absolute().parent / typed_path(typed.replace("\\", "/"))

    def several(key: str) -> list[str]:
        return [values[key]] if isinstance(values.get(key), str) else values.get(key, [])

    values["episodes"] = tuple(map(beside, several("episodes")))
    values["expander"] = tuple(str(beside(e)) if beside(e).exists() else e.strip() for e in several("expander"))
    values["leave_out"] = tuple(sorted({name.strip() for name in several("leave_out")}))
    values["signs"] = {name: _sign(name, typed, path) for name, typed in sorted(values.get("signs", {}).items())}
    if both := sorted(values["signs"].keys() & values["leave_out"]):
        raise InputError(f"{path}: both `signs` and `leave_out` name {listing(both)}. Keep one of the two.")
    if "weights" in values:
        values["weights"] = beside(values["weights"])
    if "features" in values:
        kind = values["features"].lower()
        if kind not in (SUSPICION, TRACED) and not kind.endswith(".sql"):
            raise InputError(f'{path}: `features` is "{SUSPICION}", "{TRACED}" or a .sql file, not {kind!r}.')
        values["features"] = beside(values["features"]) if kind.endswith(".sql") else kind
    if "since" in values:
        try:
            since = datetime.fromisoformat(values["since"])
        except ValueError:
            raise InputError(f"{path}: `since` cannot be {values['since']!r}. Write it like 2026-10-01.") from None
        values["since"] = zoned(since)
    return values
