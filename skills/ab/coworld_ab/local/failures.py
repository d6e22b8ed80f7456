"""Whether a local game failed, and the lines of the log that say why."""

from pathlib import Path

from coworld_ab.local.engines.docker import RUNNER_LOG
from coworld_ab.local.engines.table import GAME_LOG
from coworld_shared.accounting import explain
from coworld_shared.blobs import Blob
from coworld_shared.episodes.log_errors import last_lines
from coworld_shared.episodes.model import Episode
from coworld_shared.failures import redact
from coworld_shared.terminal import shown

FIRST_GAMES = 3
"""If so many fail, and none has worked, the rest would fail too."""

_LINES = 8
_WIDEST = 240


def has_failed(episode: Episode) -> bool:
    """Also one that was scored although a seat stopped playing."""
    return bool(episode.excluded) or any(seat.at_fault for seat in episode.seats)


def explanation(episode: Episode) -> list[str]:
    blamed = next((seat for seat in episode.seats if seat.at_fault), None)
    names = [GAME_LOG, "game.stdout.log", RUNNER_LOG]
    said = episode.detail or f"{explain(episode.excluded or '').capitalize()}."
    if blamed:
        names.insert(0, f"policy_agent_{blamed.slot}.log")
        said = f"{blamed.policy} stopped playing in slot {blamed.slot}. {episode.detail or ''}".strip()
    logs = (episode.path / "logs" / name for name in names)
    log = next((log for log in logs if log.is_file() and log.stat().st_size), None)
    if log is None:
        return [said, f"It left no log. Its folder is {shown(episode.path)}."]
    return [said, f"The end of {shown(log)}:", *(f"  | {line}" for line in _end_of(log))]


def _end_of(log: Path) -> list[str]:
    return [redact(line[: 50 * _WIDEST])[:_WIDEST] for line in last_lines(Blob(log))[-_LINES:]]
