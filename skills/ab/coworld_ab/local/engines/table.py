"""What an engine is given of one game, and what it says when the game fails."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from coworld_ab.local.play_file import Player
from coworld_shared.blobs import Blob
from coworld_shared.episodes.log_errors import END_BYTES, read_log
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.text import parse_saved_json

RESULTS = "results.json"
PLAYER_FAILURE = "player_failure.json"
GAME_LOG = "game.stderr.log"
SEED_VARIABLE = "COWORLD_SEED"

_GAMES_TO_GO_BY = 2
_TIMES_THE_LONGEST = 10
_LEAST_SECONDS = 30


@dataclass(frozen=True)
class Table:
    out: Path
    """An empty folder for the game's files."""
    seed: int
    variant: str
    config: dict[str, Any]
    """With the seats' tokens."""
    seats: Sequence[Player]

    def log(self, name: str) -> Path:
        (self.out / "logs").mkdir(exist_ok=True)
        return self.out / "logs" / name

    def seat_log(self, slot: int) -> Path:
        return self.log(f"policy_agent_{slot}.log")

    def lost_its_connection(self, slot: int) -> bool:
        """Of a player that ended badly. Such a one fell with the game, and is not to blame."""
        reading = read_log(Blob(self.seat_log(slot)), END_BYTES)
        return bool(reading and reading.errors and reading.errors[-1].is_a_hang_up)

    @property
    def has_results(self) -> bool:
        return (self.out / RESULTS).exists()


@dataclass(frozen=True)
class Failure:
    """In the terms of the platform's rows."""

    error_type: str
    text: str
    slot: int | None = None
    """The seat to blame."""


class Engine(Protocol):
    def play(self, table: Table) -> Failure | None:
        """None if the game left its results."""

    def close(self) -> None:
        """End whatever it kept running between games."""


class StoppedError(Exception):
    """The run is ending, so this game is given up and leaves nothing."""


@dataclass
class Patience:
    """How long a game may take. Unless that was fixed, it follows the games that have ended."""

    seconds: float
    is_fixed: bool = False
    least: float = _LEAST_SECONDS
    stopping: threading.Event = field(default_factory=threading.Event)
    _games: int = 0
    _longest: float = 0

    @property
    def limit(self) -> float:
        if self.is_fixed or self._games < _GAMES_TO_GO_BY:
            return self.seconds
        return max(self.least, _TIMES_THE_LONGEST * self._longest)

    def took(self, seconds: float) -> None:
        self._games += 1
        self._longest = max(self._longest, seconds)

    def hang(self, began: float) -> Failure | None:
        """Of a game that `began` then and has not ended. Ask often, since this also raises when the run is ending."""
        if self.stopping.is_set():
            raise StoppedError
        if time.monotonic() - began <= self.limit:
            return None
        fix = "If games can take longer, set `timeout` in play.toml."
        return Failure("hung", f"It was stopped after {math.ceil(self.limit):,} s. {fix}")


def declared_failure(table: Table) -> Failure | None:
    """A game may say itself which player ended it."""
    try:
        said = parse_saved_json((table.out / PLAYER_FAILURE).read_bytes(), PLAYER_FAILURE)
        kind = str(said.get("kind", "player_error"))
        return Failure(kind, str(said["message"]), int(said["failed_policy_index"]) if kind == "player_error" else None)
    except (OSError, InputError, *MALFORMED):
        return None
