"""The record of what a warehouse holds."""

from dataclasses import dataclass, field

from coworld_shared.records import Document, Format

MANIFEST_FILE = "manifest.json"


@dataclass(frozen=True)
class BuiltWith:
    """What an episode's rows depend on beside its files."""

    cadence: int
    expanders: tuple[str, ...] = ()
    """The digest of the one that worked, or of all that did not."""
    limits: tuple[float, int] | None = None
    """The seconds and megabytes within which they failed."""


@dataclass(frozen=True)
class EpisodeRecord:
    """`status` is `ok`, or the reason that the episode is excluded. One excluded for its events keeps its results."""

    episode_id: str
    status: str
    event_count: int
    trace_warning: bool
    message: str | None
    key: str
    """A digest of the episode's content."""
    stamp: str
    """The same from file sizes and times, which is cheap enough to check on every build."""
    batch: str
    built_with: BuiltWith | None = None
    """None if no setting could change its rows."""
    metrics: str | None = None
    """A digest of the definitions by which its rows of `episode_players` and `seat_metrics` were made."""
    described: tuple[str, str] | None = None
    """Its game's name, and a digest of the user's description of that game when it was last built."""
    lost_events: str | None = None
    """Why its events were set aside. A game with no tables of its own is still `ok` then."""
    reach: int = 1
    is_quiet: bool = False
    """Its list of events was read, and is empty."""
    lacks_a_clock: bool = False
    """Its events have no field that tells the time."""
    lacks_snapshots: bool = False
    """Whatever cadence was asked for: a trace that lies beside a replay may have none."""

    @property
    def fault(self) -> str | None:
        return self.lost_events or (None if self.status == "ok" else self.status)

    @property
    def has_results(self) -> bool:
        return self.status == "ok" or self.lost_events is not None

    @property
    def was_expanded(self) -> bool:
        was = self.built_with
        return self.has_events and was is not None and bool(was.expanders) and not was.limits

    @property
    def has_events(self) -> bool:
        return self.status == "ok" and (self.event_count > 0 or self.is_quiet)

    @property
    def has_snapshots(self) -> bool:
        were_asked_for = self.built_with is None or self.built_with.cadence > 0
        return self.has_events and were_asked_for and not self.lacks_snapshots


@dataclass(frozen=True)
class Manifest:
    requested: int | None = None
    batches: dict[str, list[str]] = field(default_factory=dict)
    """Each live batch, with the tables that it has a file of."""
    catalog_lags: bool = False
    episodes: list[EpisodeRecord] = field(default_factory=list)


def _spell_out_built_with(document: Document) -> Document:
    """Version 1 had it as text, under `recipe`: `every-24`, then any expanders, then any limits, as `120s 4096MB`."""
    for episode in document["episodes"]:
        if episode["recipe"]:
            cadence, *words = episode["recipe"].removeprefix("every-").split()
            limits = None
            if words and words[-1].endswith("MB"):
                *words, seconds, megabytes = words
                limits = [float(seconds.removesuffix("s")), int(megabytes.removesuffix("MB"))]
            episode["built_with"] = {"cadence": int(cadence), "expanders": words, "limits": limits}
    return document


MANIFEST = Format("warehouse", Manifest, upgrades=(_spell_out_built_with,), compact=True)
