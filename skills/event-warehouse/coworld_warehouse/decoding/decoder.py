"""How one episode becomes rows. These defaults serve any game that prints four-column rows or `events.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

from coworld_shared.blobs import Blob
from coworld_shared.episodes.model import Episode
from coworld_warehouse.decoding.rows import Fields, Rows, read_rows
from coworld_warehouse.storage.schema import GAMES

Columns = dict[str, Any]
"""A table as named arrays or lists of equal length."""


@dataclass(frozen=True)
class Decoded:
    tables: Mapping[str, Columns | Sequence[Any]]
    """Columns by name, or rows: dicts, or tuples in the order of `tables.sql`. Neither has `episode_id`."""
    ticks: int | None = None
    cadence: int | None = None
    roles: Sequence[str | None] = ()
    """By slot, for an episode whose results did not say."""
    scores: Sequence[float] | None = None
    """As the replay has them, to be checked against the results."""
    lacks_a_clock: bool = False

    @classmethod
    def of_rows(cls, rows: Rows) -> "Decoded":
        return cls(
            {"events": rows.columns()},
            ticks=None if rows.lacks_a_clock else int(rows.ts.max(initial=0)),
            lacks_a_clock=rows.lacks_a_clock,
        )


class Decoder:
    scratch: ClassVar[Mapping[str, Mapping[str, str]]] = {}
    """Tables that only the game's `derive/` SQL reads, with their columns' types."""
    without_events: ClassVar[str] = (
        "If the game has a program that prints a replay's events, pass it as --expand-replay PROGRAM, and give any "
        "arguments of its own under [events] in a game.toml."
    )
    """What a user can do about episodes that gave no events."""

    def from_replay(self, replay: Blob) -> Decoded | None:
        """For a replay that records what happened. None for one that holds inputs only, and needs an expander."""
        return None

    def without_trace(self, episode: Episode, replay: Blob | None) -> Decoded | None:
        """The rows that can be had when there are no events."""
        return None

    def check_replay(self, replay: Blob) -> None:
        """Raise `TraceError` if no expander could read this."""

    def from_trace(self, data: bytes, episode: Episode, replay: Blob | None, *, snapshots: bool) -> Decoded:
        return Decoded.of_rows(read_rows(data, Fields.of(episode)))

    def from_partial_trace(self, data: bytes, episode: Episode, replay: Blob | None) -> Decoded:
        """As far as a trace can be trusted, although it may break off before the game ends."""
        return self.from_trace(data, episode, replay, snapshots=True)

    def thinned(self, trace: bytes, cadence: int) -> bytes | None:
        """What the expander would print at a multiple of this trace's cadence, or at 0. None if only it can tell."""
        return None


def decoder_for(game: str) -> Decoder:
    if not (GAMES / game / "__init__.py").exists():
        return Decoder()
    decoder: Decoder = import_module(f"coworld_warehouse.games.{game}").Decoder()
    return decoder
