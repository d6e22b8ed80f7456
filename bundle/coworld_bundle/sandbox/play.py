"""Requests and their episodes. Every state is worked out from the clock, so nothing runs in the background."""

import math
import time
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime

from coworld_bundle.sandbox.catalogue import EPOCH, World, label, participant, stable_id
from coworld_shared.episodes.model import Episode
from coworld_shared.records import Document

CREDITS_PER_USD = 10
_STAGES = ("pending", "running")


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@dataclass
class Play:
    """One episode. `recording` always gives the seats; it gives a game only if the deck had not `run_out`."""

    id: str
    world: World
    recording: Episode
    created_at: str = EPOCH
    job_index: int = 0
    starts: float = 0.0
    ends: float = 0.0
    config: Document = field(default_factory=dict)
    request_id: str | None = None
    round_id: str | None = None
    run_out: bool = False
    cancelled: float = math.inf
    price: float = 0.0
    model_calls: float = 0.0
    """Their cost, which no row shows."""
    shows_cost: bool = True
    mishap: str | None = None
    """The error of a failure that is the platform's own."""
    will_be_retried: bool = False

    def charge(self, now: float) -> float:
        """In credits."""
        is_over = self.status(now) not in _STAGES
        return self.price if is_over and self._has_started(now) else 0

    def _has_started(self, now: float) -> bool:
        return self.starts <= min(now, self.cancelled)

    def status(self, now: float) -> str:
        if now >= self.cancelled:
            return "cancelled"
        if now < self.ends:
            return _STAGES[now >= self.starts]
        return "failed" if self._error[0] else "completed"

    def revision(self, now: float) -> int:
        status = self.status(now)
        return _STAGES.index(status) + 1 if status in _STAGES else 3

    @property
    def _error(self) -> tuple[str | None, str | None]:
        if self.run_out:
            return "recordings_exhausted", "The sandbox has dealt every recording that fits this request."
        if self.mishap:
            return "platform_error", self.mishap
        # A game that died inside the engine still has results, and its row says `completed`.
        platform_failed = self.recording.dead and all(seat.score is None for seat in self.recording.seats)
        return (self.recording.excluded, self.recording.detail) if platform_failed else (None, None)

    def row(self, now: float) -> Document:
        status, seats = self.status(now), [participant(seat) for seat in self.recording.seats]
        scores = [seat.score or 0.0 for seat in self.recording.seats] if status == "completed" else []
        by_version: dict[str, list[float]] = {}
        for seated, score in zip(seats, scores, strict=False):
            by_version.setdefault(seated["policy_version_id"], []).append(score)
        error_type, error = self._error if status == "failed" else (None, None)
        culprits = (seat.slot for seat in self.recording.seats if seat.at_fault and error_type == "player_error")
        ran = self.request_id and self._has_started(now)
        return {
            "id": self.id,
            "requester_user_id": "sandbox",
            "rehearsal": True,  # ours, not the platform's: it follows these games into every report
            "round_id": self.round_id,
            "coworld_id": self.world.id,
            "coworld_name": self.world.name,
            "coworld_version": self.world.version,
            "variant_name": self.recording.variant,
            "job_index": self.job_index,
            "status": status,
            "policy_version_ids": [seated["policy_version_id"] for seated in seats],
            "participants": seats,
            "replay_url": None,
            "live_url": None,
            "error_type": error_type,
            "error": error,
            "failed_policy_index": next(culprits, None),
            "failed_agent_index": None,
            "scores": [{"policy_version_id": v, "score": sum(s) / len(s)} for v, s in by_version.items()],
            "participant_scores": [{"position": slot, "score": score} for slot, score in enumerate(scores)],
            "game_config": self.config | dict(self.recording.config or {}),
            "cost_usd": self.price / CREDITS_PER_USD if self.shows_cost and self.charge(now) else None,
            "created_at": self.created_at,
            "running_at": timestamp(self.starts) if ran else None,
            "completed_at": timestamp(min(self.ends, self.cancelled)) if ran and status != "running" else None,
        }

    def bulk_row(self, now: float, view: str) -> Document:
        row = self.row(now)
        keys = ["id", "created_at", "status", "error_type"]
        if view == "results":
            keys += ["participants", "participant_scores", "scores", "policy_version_ids", "replay_url", "error"]
        evidence = "pending" if row["status"] in _STAGES else "sealed"
        return {key: row[key] for key in keys} | {"experience_request_id": self.request_id, "evidence_state": evidence}

    def summary(self, now: float) -> Document:
        row = self.row(now)
        keys = ("id", "status", "coworld_id", "round_id", "replay_url", "policy_version_ids", "created_at", "rehearsal")
        return {key: row[key] for key in keys}


@dataclass
class Batch:
    """An experience request."""

    id: str
    world: World
    variant: str
    body: Document
    plays: list[Play] = field(default_factory=list)
    created: float = field(default_factory=time.time)
    cancelled: bool = False
    quote: float | None = None
    """For an episode."""
    reads_left: float = math.inf
    """Then it has vanished."""

    def charged(self, now: float) -> float:
        return sum(play.charge(now) for play in self.plays)

    def drained(self, now: float) -> float:
        """With its model calls."""
        return sum(play.price + play.model_calls for play in self.plays if play.charge(now))

    def held(self, now: float) -> float:
        return sum(self.quote or play.price for play in self.plays if play.status(now) in _STAGES)

    def add(self, recording: Episode, config: Document, pace: float, *, own_id: bool, run_out: bool = False) -> Play:
        index = len(self.plays)
        episode_id = recording.id if own_id else stable_id("ereq_", self.id, index)
        starts = self.created + pace * index
        ends = starts + pace * (4 + zlib.crc32(episode_id.encode()) % 9)  # uneven, so games finish out of order
        play = Play(episode_id, self.world, recording, timestamp(self.created), index, starts, ends, config, self.id)
        play.run_out = run_out
        self.plays.append(play)
        return play

    def cancel(self, now: float, *, running_too: bool = False) -> None:
        self.cancelled = True
        stopped = _STAGES if running_too else ("pending",)
        for play in self.plays:
            if play.status(now) in stopped:
                play.cancelled = now

    def status(self, now: float) -> str:
        statuses = {play.status(now) for play in self.plays}
        if self.cancelled or "failed" in statuses:  # like the platform, even while other episodes still run
            return "cancelled" if self.cancelled else "failed"
        return statuses.pop() if len(statuses) == 1 else "running"

    def row(self, now: float) -> Document:
        statuses = [play.status(now) for play in self.plays]
        over = not set(statuses) & set(_STAGES)
        return {
            "id": self.id,
            "requester_user_id": "sandbox",
            "requester": "sandbox@example.com",
            "coworld_id": self.world.id,
            "coworld_name": self.world.name,
            "coworld_version": self.world.version,
            "variant_id": self.variant,
            "title": self.body.get("title"),
            "description": self.body.get("description"),
            "status": self.status(now),
            "episode_count": len(statuses),
            **{f"{s}_count": statuses.count(s) for s in ("pending", "submitted", "running", "completed", "failed")},
            "error": None,
            "created_at": timestamp(self.created),
            "started_at": timestamp(self.created),
            "completed_at": timestamp(max(min(p.ends, p.cancelled) for p in self.plays)) if over else None,
        }

    def detail(self, now: float, *, quoted: bool = False) -> Document:
        quote = {
            "estimated_cost_credits": (self.quote or 0) * len(self.plays),
            "player_pod_llm_spend_limit_usd": None,
        }
        roster = [{"slot": s.slot, "policy": label(participant(s))} for s in self.plays[0].recording.seats]
        requested = {key: self.body.get(key) for key in ("title", "description", "notes", "num_episodes")}
        return self.row(now) | {
            "episodes": [play.row(now) for play in self.plays],
            "requested": requested | {"roster": roster},
            "cost_preview": quote if quoted and self.quote is not None else None,
            "can_cancel": True,
        }
