"""How far a request has got."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from coworld_shared.accounting import explain
from coworld_shared.platform.links import request_link
from coworld_shared.platform.models import TERMINAL, Request, moment


@dataclass(frozen=True)
class Status:
    id: str
    title: str | None
    status: str
    finished: bool
    episodes: int
    counts: dict[str, int]
    errors: dict[str, int]
    eta_seconds: float | None
    link: str | None

    @classmethod
    def of(cls, request: Request, server: str, now: datetime | None = None) -> Self:
        rows = request.episodes
        counts = Counter(row.status for row in rows)
        now = now or datetime.now(UTC)
        played = counts["completed"] + counts["failed"]
        left = sum(not row.finished for row in rows)
        # Time in the queue says nothing of the pace, so the clock starts with the first game.
        last = max(filter(None, (moment(row.raw.get("completed_at")) for row in rows)), default=None)
        began = min((row.started_at for row in rows if row.started_at), default=request.created_at)
        elapsed = (now - began).total_seconds() if began else 0
        eta = elapsed / played * left if played and left and elapsed > 0 else None
        if eta and last and (now - last).total_seconds() > elapsed / 2:
            eta = None  # it has been stuck for longer than it ran, so its past pace says nothing
        return cls(
            request.id,
            request.title,
            request.status,
            request.finished,
            request.episode_count,
            dict(counts.most_common()),
            dict(Counter(row.error_type for row in rows if row.error_type).most_common()),
            eta,
            request_link(request.id, server),
        )

    @property
    def done(self) -> int:
        return sum(number for status, number in self.counts.items() if status in TERMINAL)

    @property
    def eta(self) -> str:
        if self.finished:
            return "over"
        if self.eta_seconds is None:
            return "no ETA until another game ends"
        return f"about {_duration(self.eta_seconds)} left"

    def __str__(self) -> str:
        counts = ", ".join(f"{number} {status}" for status, number in self.counts.items())
        errors = ", ".join(f"{number} {error} ({explain(error)})" for error, number in self.errors.items())
        text = f"{self.id}: {self.done} of {self.episodes} finished ({counts}), {self.eta}"
        return f"{text}. Failures: {errors}" if errors else text


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
