"""The platform's contract, route by route."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from coworld_artifacts.categories import LISTED
from coworld_bundle.sandbox.artifacts import Shelf
from coworld_bundle.sandbox.catalogue import EPOCH, World, label, stable_id
from coworld_bundle.sandbox.play import CREDITS_PER_USD, Batch, Play, timestamp
from coworld_bundle.sandbox.state import OPENAPI, HttpError, State
from coworld_shared.records import Document

T = TypeVar("T")
_RECENT_REQUESTS = 10


@dataclass
class Call:
    state: State
    shelf: Shelf
    origin: str
    query: dict[str, list[str]]
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    """To send back."""
    now: float = field(default_factory=time.time)

    def get(self, name: str, default: str = "") -> str:
        return self.query.get(name, [default])[-1]

    def admits(self, name: str, value: object) -> bool:
        """Whether an optional filter lets `value` through."""
        return name not in self.query or str(value) in self.query[name]

    def page(self, entries: Sequence[Any], most: int) -> Document:
        start, limit = int(self.get("cursor", "0")), int(self.get("limit", "50"))
        if not 1 <= limit <= most:
            raise HttpError(422, f"limit must be from 1 to {most}.")
        more = start + limit < len(entries)
        return {"entries": entries[start : start + limit], "next_cursor": str(start + limit) if more else None}

    def batch(self, request_id: str) -> Batch:
        return _found(batch for batch in [self.state.batches.get(request_id)] if batch and batch.reads_left > 0)

    def play(self, episode_id: str) -> Play:
        return _found([self.state.plays.get(episode_id)])

    def world(self, identifier: str) -> World:
        return _found(w for w in self.state.catalogue.worlds if identifier in (w.id, w.league["id"], w.division["id"]))

    def selected(self) -> tuple[list[Play], list[str]]:
        """The episodes that `ids` names, and the ids that name nothing."""
        ids, plays, batches = self.query.get("ids", []), self.state.plays, self.state.batches
        if not 1 <= len(ids) <= 50 or {id_[:5] for id_ in ids} not in ({"xreq_"}, {"ereq_"}):
            raise HttpError(422, "ids takes 1 to 50 ids, all xreq_ or all ereq_.")
        found = [play for id_ in ids if id_ in batches for play in batches[id_].plays]
        return found + [plays[id_] for id_ in ids if id_ in plays], [
            i for i in ids if i not in batches and i not in plays
        ]


def _found(candidates: Iterable[T | None]) -> T:
    if (first := next(iter(candidates), None)) is None:
        raise HttpError(404, "Not found")
    return first


Handler = Callable[..., Any]
ROUTES: list[tuple[str, re.Pattern[str], Handler]] = []


def route(pattern: str, method: str = "GET") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        ROUTES.append((method, re.compile(pattern.replace("{}", "([^/]+)")), handler))
        return handler

    return register


@route("/openapi.json")
def openapi(call: Call) -> Any:
    return OPENAPI


@route("/whoami")
def whoami(call: Call) -> Document:
    return {"subject_type": "user", "subject_id": "sandbox", "user_email": "sandbox@example.com"}


@route("/usage/me/credits")
def account(call: Call) -> Document:
    balance = call.state.balance
    spent = sum(batch.drained(call.now) for batch in list(call.state.batches.values()))
    refill = {
        "refill_credits": 71,
        "refill_cadence": "daily",
        "next_refill_at": timestamp((call.now // 86400 + 1) * 86400),
    }
    status = {"balance_credits": balance, "max_balance_credits": 1000, "spent_this_period_credits": spent}
    recent = [
        {
            "experience_request_id": batch.id,
            "coworld": batch.world.name,
            "compute_cost_credits": batch.charged(call.now),
        }
        | {
            "episodes": sum(bool(play.charge(call.now)) for play in batch.plays),
            "last_activity_at": timestamp(call.now),
        }
        for batch in call.state.listed[::-1][:_RECENT_REQUESTS]
        if batch.plays[0].shows_cost
    ]
    return {
        "status": status | refill | {"credits_per_usd": CREDITS_PER_USD, "enforced": True},
        "recent_requests": recent,
    }


@route("/v2/experience-requests", "POST")
def create(call: Call) -> Document:
    batch = call.state.create(call.body)
    if call.state.switches.strikes("lost-create"):
        raise ConnectionAbortedError
    return batch.detail(time.time(), quoted=True)


@route("/v2/experience-requests")
def requests(call: Call) -> Document:
    rows = [batch.row(call.now) for batch in reversed(call.state.listed)]
    return call.page([row for row in rows if call.admits("status", row["status"])], 1000)


@route("/v2/experience-requests/{}")
def request(call: Call, request_id: str) -> Document:
    if call.state.switches.strikes("new-404"):
        raise HttpError(404, "Not found")
    batch = call.batch(request_id)
    batch.reads_left -= 1
    return batch.detail(call.now)


@route("/v2/experience-requests/{}/episodes")
def request_episodes(call: Call, request_id: str) -> list[Document]:
    return [play.row(call.now) for play in call.batch(request_id).plays]


@route("/v2/experience-requests/{}/cancel", "POST")
def cancel(call: Call, request_id: str) -> Document:
    batch = call.batch(request_id)
    if batch.status(call.now) in ("completed", "failed") and batch.row(call.now)["completed_at"]:
        raise HttpError(409, "The request has already ended.")
    batch.cancel(call.now, running_too=call.state.holds("cancel-running"))
    return batch.detail(call.now)


@route("/v2/episode-requests")
def bulk(call: Call) -> Document:
    plays, unavailable = call.selected()
    rows = [play.bulk_row(call.now, call.get("view")) for play in plays if call.admits("status", play.status(call.now))]
    return call.page(rows, 200) | {"unavailable_ids": unavailable, "observed_at": timestamp(call.now)}


@route("/v2/episode-requests/changes")
def changes(call: Call) -> Document:
    """A cursor is `since/until/offset`: two readings of the clock, and a place in what changed between them."""
    cursor, switches = call.get("cursor"), call.state.switches
    plays, unavailable = call.selected()
    if unavailable or switches.strikes("feed-down"):
        raise HttpError(404, "Not found")
    if cursor and switches.strikes("feed-expired"):
        raise HttpError(410, "The cursor has expired.")
    since, until, offset = map(float, cursor.split("/")) if cursor else (0.0, 0.0, 0.0)
    while True:
        now = until or time.time()
        changed = [play for play in plays if not since or play.revision(now) != play.revision(since)]
        if changed or until or now >= call.now + min(25.0, float(call.get("wait_seconds", "0"))):
            break
        time.sleep(0.05)
    end = int(offset) + int(call.get("limit", "200"))
    entries = [
        {"id": play.id, "experience_request_id": play.request_id, "revision": play.revision(now), "removed": False}
        | {"episode": play.bulk_row(now, call.get("view"))}
        for play in changed[int(offset) : end]
    ]
    batches = [call.batch(id_) for id_ in call.query["ids"]]
    return {
        "phase": "changes" if since else "snapshot",
        "batches": [{"id": b.id, "status": b.status(now), "episode_count": len(b.plays)} for b in batches],
        "entries": entries,
        "next_cursor": f"{since}/{now}/{end}" if end < len(changed) else f"{now}/0/0",
        "has_more": end < len(changed),
        "poll_after_seconds": 0,
        "expires_at": timestamp(now + 3600),
    }


@route("/v2/episode-requests/download-manifest")
def manifest(call: Call) -> Document:
    plays, unavailable = call.selected()
    include, agents = call.query.get("include", []), [int(agent) for agent in call.query.get("agent", [])]
    if not include or not set(include) <= set(LISTED):
        raise HttpError(422, f"include takes one or more of {', '.join(LISTED)}.")
    if "results" in include and call.state.switches.strikes("forbidden-results"):
        raise HttpError(403, "Results are not shared with this account.")
    # Pages hold whole episodes, and the cursor is the next episode's place.
    start, entries = int(call.get("cursor", "0")), list[Document]()
    for index, play in enumerate(plays[start:], start):
        more = list(call.shelf.entries(play, include, agents, call.origin))
        if entries and len(entries) + len(more) > int(call.get("limit", "200")):
            return {"entries": entries, "unavailable_ids": unavailable, "next_cursor": str(index)}
        entries += more
        if play.will_be_retried and play.status(call.now) == "failed":
            play.mishap = None
    return {"entries": entries, "unavailable_ids": unavailable, "next_cursor": None}


@route("/v2/episode-requests/{}")
def episode(call: Call, episode_id: str) -> Document:
    return call.play(episode_id).row(call.now)


@route("/v2/episode-requests/{}/artifacts/{}")
def artifact(call: Call, episode_id: str, kind: str) -> bytes:
    if kind == "player-status":
        return call.shelf.player_status(call.play(episode_id))
    return call.shelf.content(call.play(episode_id), {"logs": "game_logs"}.get(kind, kind))


@route("/v2/episode-requests/{}/{}/annotations")
def annotations(call: Call, episode_id: str, version_id: str) -> bytes:
    return call.shelf.annotations(call.play(episode_id), version_id)


@route("/v2/(?:rounds|policy-versions|coworlds|experience-requests)/{}/episode-requests")
def summaries(call: Call, owner: str) -> Document:
    def belongs(play: Play) -> bool:
        versions = (call.state.catalogue.versions.get(seat.policy, {}) for seat in play.recording.seats)
        return owner in (play.round_id, play.request_id, play.world.id, *(v.get("policy_version_id") for v in versions))

    newest = sorted(filter(belongs, call.state.all_plays()), key=lambda p: (p.created_at, p.job_index), reverse=True)
    page = call.page(newest, 100)
    return page | {"entries": [play.summary(call.now) for play in page["entries"]]}


@route("/stats/policy-versions")
def policy_versions(call: Call) -> Document:
    catalogue = call.state.catalogue
    rows = [
        {"id": entry["policy_version_id"], "name": entry["policy_name"], "version": entry["version"]}
        for entry in catalogue.versions.values()
        if call.admits("name_exact", entry["policy_name"]) and call.admits("version", entry["version"])
        if call.get("mine") != "true" or entry["policy_name"] == catalogue.mine
    ]
    return call.page(rows, 1000)


@route("/stats/policy-versions/{}")
def policy_version(call: Call, version_id: str) -> Document:
    entry = _found(
        entry for entry in call.state.catalogue.versions.values() if entry["policy_version_id"] == version_id
    )
    return {"id": version_id, "name": entry["policy_name"], "version": entry["version"]}


def _league(call: Call, world: World) -> Document:
    limit = 0.05 if call.state.holds("model-limit") else None
    return world.league | {"settings": world.league["settings"] | {"episode_player_pod_llm_spend_limit_usd": limit}}


def _divisions(call: Call, world: World) -> list[Document]:
    own = world.division | {"league": _league(call, world)}
    if not call.state.holds("empty-divisions"):
        return [own]
    others = [{"name": "Finals", "level": 2}, {"name": "Qualifiers", "level": 3, "type": "staging"}]
    return [own, *(own | other | {"id": stable_id("div_", world.name, other["name"])} for other in others)]


@route("/v2/leagues")
def leagues(call: Call) -> list[Document]:
    return [_league(call, world) for world in call.state.catalogue.worlds]


@route("/v2/divisions")
def divisions(call: Call) -> list[Document]:
    worlds = [world for world in call.state.catalogue.worlds if call.admits("league_id", world.league["id"])]
    return [division for world in worlds for division in _divisions(call, world)]


@route("/v2/(league|division|coworld)s/{}")
def one(call: Call, kind: str, identifier: str) -> Any:
    if kind == "coworld":
        coworld = call.world(identifier).coworld
        return coworld | {"version": f"{coworld['version']}.1"} if call.state.holds("new-build") else coworld
    return _found(each for each in (leagues if kind == "league" else divisions)(call) if each["id"] == identifier)


@route("/v2/coworlds/{}/feed-posts/check")
def feed_posts(call: Call, name: str) -> Document:
    return {"human_name": None, "rounds": [], "sensei_due": None}


@route("/v2/divisions/{}/leaderboard")
def leaderboard(call: Call, division_id: str) -> list[Document] | None:
    if one(call, "division", division_id)["level"] > 1:
        return None
    return [
        {"rank": rank, "score": 1000.0 - rank, "score_label": "Score", "rounds_played": 1}
        | {"player_id": entry["player_id"], "player_name": entry["player_name"]}
        | {"policy_label": label(entry) if rank % 2 == 0 else None}  # the real board leaves many blank
        for rank, entry in enumerate(call.world(division_id).champions, 1)
    ]


@route("/v2/league-policy-memberships")
def memberships(call: Call) -> Any:
    rows = [
        {"id": stable_id("lpm_", world.name, label(entry)), "status": "competing", "substatus": "active"}
        | {"is_champion": True, "created_at": EPOCH, "league": world.league, "division": world.division}
        | {"player": {"id": entry["player_id"], "name": entry["player_name"]}, "policy_version": _version(entry)}
        for world in call.state.catalogue.worlds
        if call.admits("league_id", world.league["id"]) and call.admits("division_id", world.division["id"])
        for entry in world.champions
        if entry["policy_name"] == call.state.catalogue.mine
        or not (call.state.holds("player-token") or call.get("mine") == "true")
    ]
    page = call.page(rows, 1000)
    if page["next_cursor"]:
        call.headers["X-Next-Cursor"] = page["next_cursor"]
    return page["entries"]


@route("/v2/league-submissions")
def submissions(call: Call) -> Document:
    return call.page(call.state.submissions, 200)


def _version(entry: Document) -> Document:
    policy = {"id": entry["policy_id"], "name": entry["policy_name"]}
    return {"id": entry["policy_version_id"], "version": entry["version"], "policy": policy}


@route("/v2/rounds")
def rounds(call: Call) -> Document:
    plays = [play for play in call.state.all_plays() if play.round_id]
    worlds = {play.round_id: play.world for play in plays}
    began = {play.round_id: play.created_at for play in sorted(plays, key=lambda play: play.created_at, reverse=True)}
    rows = [
        {"id": round_id, "round_number": number, "status": "completed", "division": world.division}
        | {"round_config": {}, "commissioner_key": "platform", "execution_backend": "k8s"}
        | {"created_at": began[round_id]}
        for number, (round_id, world) in enumerate(worlds.items(), 1)
        if call.admits("division_id", world.division["id"]) and call.admits("league_id", world.league["id"])
    ]
    return call.page(rows[::-1], 200)


@route("/v2/rounds/{}/episodes")
def round_episodes(call: Call, round_id: str) -> Document:
    plays = [play for play in call.state.all_plays() if play.round_id == round_id]
    return call.page([play.row(call.now) for play in _found([plays or None])], 1000)
