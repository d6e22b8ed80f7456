"""The platform's answers, reduced to what this project uses. Unknown fields are ignored."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any, Self

from coworld_shared.period import zoned
from coworld_shared.platform.ladder import Ladder, is_switched_off
from coworld_shared.policy import PolicyRef
from coworld_shared.secrets import without_secrets

Json = Mapping[str, Any]

TERMINAL = frozenset({"completed", "failed", "cancelled"})


def moment(value: str | None) -> datetime | None:
    if not value:
        return None
    return zoned(datetime.fromisoformat(value)).astimezone(UTC)


@dataclass(frozen=True)
class PolicyVersion:
    id: str
    name: str
    version: int

    @classmethod
    def parse(cls, data: Json) -> Self:
        return cls(data["id"], data.get("name") or data["policy"]["name"], int(data["version"]))

    @property
    def label(self) -> str:
        return f"{self.name}:v{self.version}"

    def is_called(self, typed: str) -> bool:
        """By its name, its label or its id."""
        return typed.strip().lower() == self.id or PolicyRef.parse(typed).covers(self.label)


@dataclass(frozen=True)
class Participant:
    """Who holds a seat. A human counts as a policy of their own, and a summary row knows only the version id."""

    slot: int
    version_id: str | None = None
    policy_name: str | None = None
    version: int | None = None
    player_id: str | None = None
    player_name: str | None = None

    @classmethod
    def parse(cls, data: Json) -> "Participant":
        if data.get("kind") == "human":
            person = str(data.get("user_id") or data["position"])
            return _participant(
                int(data["position"]), policy_name=f"{data.get('name') or 'someone'} (human {person[-6:]})"
            )
        policy = data.get("policy") or {}  # the older league record nests it
        name, version = data.get("policy_name") or policy.get("name"), data.get("version", policy.get("version"))
        return _participant(
            int(data["position"]),
            data.get("policy_version_id") or policy.get("id"),
            None if name is None else str(name),
            None if version is None else int(version),
            data.get("player_id"),
            data.get("player_name") or data.get("name"),
        )

    @cached_property
    def label(self) -> str:
        """`name:vN`, or the best name there is."""
        if self.policy_name is None:
            return self.version_id or f"slot {self.slot}"
        return self.policy_name if self.version is None else f"{self.policy_name}:v{self.version}"


_participant = lru_cache(4096)(Participant)
"""The same few policies sit in thousands of episodes."""


@dataclass(frozen=True)
class EpisodeRow:
    id: str
    status: str
    request_id: str | None
    coworld_id: str | None
    coworld_name: str | None
    coworld_version: str | None
    variant: str | None
    created_at: datetime | None
    job_index: int
    started_at: datetime | None
    participants: tuple[Participant, ...]
    scores: Mapping[int, float]
    """By seat. The row's own `scores` field is per version, and is never used."""
    config: Json | None
    error_type: str | None
    error: str | None
    failed_slot: int | None
    ended_at: datetime | None
    cost_usd: float | None
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def parse(cls, data: Json) -> Self:
        seats = (
            data.get("participants")
            or data.get("policy_results")
            or [
                {"position": slot, "policy_version_id": version}
                for slot, version in enumerate(data.get("policy_version_ids") or [])
            ]
        )
        scores = data.get("participant_scores") or []
        return cls(
            id=str(data["id"]),
            status=str(data.get("status") or "completed"),
            request_id=data.get("experience_request_id"),
            coworld_id=data.get("coworld_id"),
            coworld_name=_text(data.get("coworld_name")),
            coworld_version=_text(data.get("coworld_version")),
            variant=_text(data.get("variant_name")),
            created_at=moment(data.get("created_at")),
            job_index=int(data.get("job_index") or 0),
            started_at=moment(data.get("running_at")),
            participants=tuple(sorted(map(Participant.parse, seats), key=lambda seat: seat.slot)),
            scores={int(seat["position"]): float(seat["score"]) for seat in scores if seat["score"] is not None},
            config=None if data.get("game_config") is None else dict(data["game_config"]),
            error_type=_text(data.get("error_type")),
            error=_error_text(data),
            failed_slot=data.get("failed_policy_index"),
            ended_at=moment(data.get("completed_at")),
            cost_usd=_amount(data.get("cost_usd")),
            raw=data,
        )

    @property
    def finished(self) -> bool:
        return self.status in TERMINAL

    @property
    def has_started(self) -> bool:
        return self.started_at is not None or self.status in ("running", "completed", "failed")


def _error_text(data: Json) -> str | None:
    """It can quote a seat's token or a signed URL."""
    if data.get("error") is None:
        return None
    config = data.get("game_config")
    tokens = config.get("tokens") if isinstance(config, dict) else None
    return without_secrets(str(data["error"]), map(str, tokens) if isinstance(tokens, list) else ())


def _amount(value: Any) -> float | None:
    """Of money. Whatever could switch a budget off is unknown instead."""
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return amount if 0 <= amount < math.inf else None


def _text(value: object) -> str | None:
    return None if value is None else str(value)


@dataclass(frozen=True)
class Request:
    """An experience request. Listings leave `episodes` empty; only the create response has a `quote`."""

    id: str
    status: str
    title: str | None
    coworld_name: str
    episode_count: int
    pending: int
    completed: int
    failed: int
    error: str | None
    created_at: datetime | None
    quote: float | None
    episodes: tuple[EpisodeRow, ...]
    description: str | None = None

    @classmethod
    def parse(cls, data: Json) -> Self:
        rows = ({"experience_request_id": data["id"], **row} for row in data.get("episodes") or [])
        return cls(
            id=data["id"],
            status=data["status"],
            title=data.get("title"),
            coworld_name=data["coworld_name"],
            episode_count=data["episode_count"],
            pending=data["pending_count"],
            completed=data["completed_count"],
            failed=data["failed_count"],
            error=_error_text(data),
            created_at=moment(data.get("created_at")),
            quote=_amount((data.get("cost_preview") or {}).get("estimated_cost_credits")),
            episodes=tuple(sorted(map(EpisodeRow.parse, rows), key=lambda row: row.job_index)),
            description=str(data.get("description") or "") or None,
        )

    @property
    def is_rehearsal(self) -> bool:
        """The sandbox marks its rows."""
        return any(row.raw.get("rehearsal") for row in self.episodes)

    @property
    def finished(self) -> bool:
        """A request can read `failed` while episodes still run, and no count covers cancelled ones."""
        return self.status in TERMINAL and all(row.finished for row in self.episodes)


@dataclass(frozen=True)
class League:
    id: str
    name: str
    coworld_id: str | None
    default_variant: str | None
    wiki: str | None
    forum: str | None
    coworld_name: str | None = None
    ladder: Ladder | None = None
    model_limit_usd: float | None = None
    """What one seat may spend on model calls in an episode."""
    ladder_is_off: bool = False

    @classmethod
    def parse(cls, data: Json) -> Self:
        variant = (data.get("commissioner_config") or {}).get("default_variant_id")
        game = data["game"]
        pages = data.get("wiki_markdown_url"), data.get("forum_markdown_url")
        return cls(
            data["id"],
            data["name"],
            game.get("coworld_id"),
            variant,
            *pages,
            game.get("coworld_name"),
            Ladder.parse(data),
            _amount((data.get("settings") or {}).get("episode_player_pod_llm_spend_limit_usd")),
            is_switched_off(data),
        )


@dataclass(frozen=True)
class Division:
    id: str
    name: str
    level: int
    open: bool
    league: League
    is_competition: bool = True
    """As opposed to one in which new versions qualify."""

    @classmethod
    def parse(cls, data: Json) -> Self:
        is_open = not data.get("hidden") and not data.get("archived_at")
        is_competition = data.get("type") in (None, "competition")
        return cls(data["id"], data["name"], data["level"], is_open, League.parse(data["league"]), is_competition)


@dataclass(frozen=True)
class Round:
    id: str
    number: int
    over: bool
    created_at: datetime | None = None

    @classmethod
    def parse(cls, data: Json) -> Self:
        over = data.get("status") in ("completed", "failed", "discarded")
        return cls(str(data["id"]), int(data.get("round_number") or 0), over, moment(data.get("created_at")))


@dataclass(frozen=True)
class Standing:
    rank: int | None
    player_id: str
    player_name: str | None
    score: float
    policy_label: str | None = None

    @classmethod
    def parse(cls, data: Json) -> Self:
        return cls(
            data.get("rank"), data["player_id"], data.get("player_name"), data["score"], data.get("policy_label")
        )


@dataclass(frozen=True)
class Membership:
    player_id: str | None
    policy: PolicyVersion
    is_champion: bool
    created_at: datetime | None
    status: str = ""
    league_id: str | None = None
    division_id: str | None = None

    @classmethod
    def parse(cls, data: Json) -> Self:
        return cls(
            (data.get("player") or {}).get("id"),
            PolicyVersion.parse(data["policy_version"]),
            bool(data.get("is_champion")),
            moment(data["created_at"]),
            str(data.get("status") or ""),
            (data.get("league") or {}).get("id"),
            (data.get("division") or {}).get("id"),
        )


@dataclass(frozen=True)
class Submission:
    """One that is pending or was rejected has no membership."""

    policy: PolicyVersion
    league_id: str
    status: str
    notes: str | None
    created_at: datetime | None

    @classmethod
    def parse(cls, data: Json) -> Self:
        version = PolicyVersion.parse(data["policy_version"])
        notes = str(data.get("notes") or "") or None
        return cls(version, data["league"]["id"], str(data["status"]), notes, moment(data.get("created_at")))


@dataclass(frozen=True)
class Coworld:
    id: str
    name: str
    version: str
    config_schema: Json
    variants: Mapping[str, Json]
    """Each variant's game config, by id, in the manifest's order."""
    player_runtime: str
    rules: str | None
    """The address of the game's README, unless the manifest holds the text itself."""
    starter: str | None
    results_schema: Json = field(default_factory=dict)
    takes_annotations: bool = False
    source: str = ""
    """The address of the code that the game was built from."""

    @classmethod
    def parse(cls, data: Json) -> Self:
        manifest = data["manifest"]
        variants = {variant["id"]: variant.get("game_config") or {} for variant in manifest.get("variants") or []}
        game, starters = manifest["game"], manifest.get("player") or []
        readme = (game.get("docs") or {}).get("readme") or {}
        runnable = game.get("runnable") or {}
        environment = runnable.get("env") or {}
        return cls(
            data["id"],
            data["name"],
            data["version"],
            game.get("config_schema") or {},
            variants,
            game.get("player_runtime") or "platform-hosted",
            readme["value"] if readme.get("type") == "uri" else None,
            next(filter(None, (player.get("file") or player.get("source_url") for player in starters)), None),
            game.get("results_schema") or {},
            environment.get("COGAME_PLAYER_SEATS_SCHEMA") == "coworld-player-seats/2",
            str(runnable.get("source_url") or ""),
        )

    def seats(self, config: Json) -> int | None:
        if isinstance(config.get("players"), list) and config["players"]:
            return len(config["players"])
        if isinstance(config.get("num_agents"), int):
            return int(config["num_agents"])
        tokens = self.config_schema.get("properties", {}).get("tokens", {})
        return int(tokens["minItems"]) if tokens.get("minItems", -1) == tokens.get("maxItems") else None


@dataclass(frozen=True)
class Artifact:
    """One entry of a download manifest. Its `url` is signed: never store or print it."""

    episode_id: str
    category: str
    slot: int | None
    id: str
    version: str | None
    filename: str
    state: str
    encoding: str
    size: int | None
    etag: str | None
    url: str | None = field(repr=False)
    inline: Json | None

    @classmethod
    def parse(cls, data: Json) -> Self:
        return cls(
            episode_id=data["episode_request_id"],
            category=data["category"],
            slot=None if data.get("position") is None else int(data["position"]),
            id=data["artifact_id"],
            version=data.get("version"),
            filename=data.get("filename") or "",
            state=data["state"],
            encoding=data.get("encoding") or "identity",
            size=data.get("size"),
            etag=data.get("etag"),
            url=data.get("url"),
            inline=data.get("inline_json"),
        )


@dataclass(frozen=True)
class Changes:
    """One page of the change feed: which requests moved, and where to carry on."""

    request_ids: frozenset[str]
    cursor: str
    has_more: bool

    @classmethod
    def parse(cls, data: Json) -> Self:
        moved = frozenset(entry["experience_request_id"] for entry in data["entries"])
        return cls(moved, data["next_cursor"], bool(data["has_more"]))


@dataclass(frozen=True)
class Charge:
    """The compute cost, in credits, of one of the account's recent requests."""

    request_id: str | None
    coworld: str | None
    episodes: int
    credits: float

    @classmethod
    def parse(cls, data: Json) -> Self:
        credits = _amount(data.get("compute_cost_credits")) or 0
        return cls(data.get("experience_request_id"), data.get("coworld"), int(data.get("episodes") or 0), credits)


@dataclass(frozen=True)
class Credits:
    balance: float
    maximum: float
    refill: float
    next_refill_at: datetime | None
    enforced: bool
    per_usd: float = 10
    recent: tuple[Charge, ...] = ()
    spent: float | None = None
    """In this period. It alone has the cost of model calls."""

    @classmethod
    def parse(cls, data: Json) -> Self:
        status = data["status"]
        return cls(
            float(status["balance_credits"]),
            float(status["max_balance_credits"]),
            float(status["refill_credits"]),
            moment(status.get("next_refill_at")),
            bool(status["enforced"]),
            _amount(status.get("credits_per_usd")) or cls.per_usd,
            tuple(map(Charge.parse, data.get("recent_requests") or ())),
            _amount(status.get("spent_this_period_credits")),
        )

    def charged_for(self, request_id: str) -> float:
        return sum(charge.credits for charge in self.recent if charge.request_id == request_id)

    def price_in(self, coworld_name: str | None) -> float | None:
        """What an episode of this game has lately cost. With no game, of whichever was played last."""
        paid = [each for each in self.recent if each.credits and each.episodes]
        charges = [each for each in paid if each.coworld == (coworld_name or paid[0].coworld)]
        if not charges:
            return None
        return sum(charge.credits for charge in charges) / sum(charge.episodes for charge in charges)
