"""Telling an episode that will never finish from one that is slow, or waits in a slow queue."""

from collections.abc import Sequence
from datetime import datetime

from coworld_shared.episodes.model import NEVER
from coworld_shared.platform.models import EpisodeRow

_PATIENCE = 1.5
_PATIENCE_WITH_MANY = 10
"""Times the longest game that did finish. When most are still out, those may only have been the short ones."""


def hung_episodes(rows: Sequence[EpisodeRow], deadline: float, now: datetime) -> dict[str, list[str]]:
    """By request, once nothing has moved for `deadline` seconds. Only requests that have nothing else left to play.

    A deadline of 0 asks for a look without waiting, and gives nothing up.
    """
    played = [row for row in rows if row.status in ("completed", "failed")]
    unfinished = [row for row in rows if not row.finished]
    if not (played and deadline):
        return {}
    longest = max(_seconds(row, row.ended_at) for row in played)
    patience = _PATIENCE if len(played) >= len(unfinished) else _PATIENCE_WITH_MANY
    last_played = max(map(_place, played))

    def is_hung(row: EpisodeRow) -> bool:
        was_overtaken = _place(row) < last_played
        return (row.has_started or was_overtaken) and _seconds(row, now) >= patience * longest

    alive = {row.request_id for row in unfinished if not is_hung(row)}
    hung: dict[str, list[str]] = {}
    for row in unfinished:
        if row.request_id not in alive:
            hung.setdefault(str(row.request_id), []).append(row.id)
    return hung


def _place(row: EpisodeRow) -> tuple[datetime, int]:
    return row.created_at or NEVER, row.job_index


def _seconds(row: EpisodeRow, until: datetime | None) -> float:
    began = row.started_at or row.created_at
    return max(0, (until - began).total_seconds()) if began and until else 0
