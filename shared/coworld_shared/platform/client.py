"""The platform's routes, one method each."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

from coworld_shared.errors import PlatformError, RefusedError
from coworld_shared.platform import auth, models
from coworld_shared.platform.models import Json

if TYPE_CHECKING:
    from coworld_shared.platform.session import Session

MAX_IDS = 50
"""How many ids one bulk call takes."""

_LISTED = 300
_READ_BACK_SECONDS = (0.25, 0.5, 1, 2, 4, 8, 15)

T = TypeVar("T")


class Client:
    """A connection to one server. `Client.connect()` uses the login that `softmax login` saved."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self.server = session.server
        self.is_player = session.is_player
        self._openapi: Json | None = None
        self._versions: dict[tuple[str | None, bool], list[models.PolicyVersion]] = {}
        self._leagues: list[models.League] | None = None
        self._coworlds: dict[str, models.Coworld] = {}

    @classmethod
    def connect(cls, server: str | None = None, *, patient: bool = True) -> Self:
        server = auth.resolve_server(server)
        token = auth.load_token(server)
        if token is None and not auth.is_loopback(server):  # a sandbox needs no login
            raise PlatformError(
                f"You are not logged in to {server}. Run `{auth.login_command(server)}`, or rehearse without a "
                "login: start `coworld-skills sandbox` and pass its address as --server."
            )
        from coworld_shared.platform.session import Session

        return cls(Session(server, token, patient=patient))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._session.close()

    def openapi(self) -> Json:
        if self._openapi is None:
            self._openapi = self._one(dict, "/openapi.json")
        return self._openapi

    def whoami(self) -> str | None:
        """The kind of caller, such as `user`. The route answers 200 even to a stranger, who gets None."""
        kind = self._one(lambda data: data["subject_type"], "/whoami")
        return None if kind in (None, "anonymous") else str(kind)

    def credits(self) -> models.Credits:
        return self._one(models.Credits.parse, "/usage/me/credits")

    def create_request(self, body: Json) -> models.Request:
        if not body.get("idempotency_key"):
            raise ValueError("Save an idempotency_key in the body first: without one, a retry would pay twice.")
        with _understanding("/v2/experience-requests"):
            return models.Request.parse(self._session.post("/v2/experience-requests", body))

    def cancel_request(self, request_id: str, *, patience: float = 0) -> bool:
        """False when the request had already ended."""
        path = f"/v2/experience-requests/{_segment(request_id)}/cancel"
        try:
            _once_it_is_there(lambda: self._session.post(path), patience)
        except RefusedError as error:
            if error.status != 409:
                raise
            return False
        return True

    def request(self, request_id: str, *, patience: float = 2) -> models.Request:
        """A request with all its episode rows."""
        path = f"/v2/experience-requests/{_segment(request_id)}"
        return _once_it_is_there(lambda: self._one(models.Request.parse, path), patience)

    def request_unless_gone(self, request_id: str, *, patience: float = 2) -> models.Request | None:
        """None for one that has vanished: it is not found, and the account's list does not have it either."""
        try:
            return self.request(request_id, patience=patience)
        except RefusedError as error:
            if error.status != 404 or any(each.id == request_id for each in islice(self.my_requests(), _LISTED)):
                raise
        return None

    def my_requests(self, status: str | None = None) -> Iterator[models.Request]:
        return self._many(models.Request.parse, "/v2/experience-requests", mine=True, status=status, limit=100)

    def changes(self, request_ids: Sequence[str], cursor: str | None, wait: float) -> models.Changes:
        query = {"ids": list(request_ids), "view": "progress", "limit": 200, "wait_seconds": wait}
        return self._one(models.Changes.parse, "/v2/episode-requests/changes", cursor=cursor, **query)

    def episode(self, episode_id: str) -> models.EpisodeRow:
        return self._one(models.EpisodeRow.parse, f"/v2/episode-requests/{_segment(episode_id)}")

    def episode_results(self, episode_ids: Sequence[str]) -> Iterator[models.EpisodeRow]:
        """Rows with seats and scores but no config or game version, for up to `MAX_IDS` episodes."""
        query = {"ids": list(episode_ids), "view": "results", "limit": 200}
        return self._many(models.EpisodeRow.parse, "/v2/episode-requests", **query)

    def policy_episodes(self, version_id: str) -> Iterator[models.EpisodeRow]:
        """Summaries without scores."""
        path = f"/v2/policy-versions/{_segment(version_id)}/episode-requests"
        return self._many(models.EpisodeRow.parse, path, limit=100)

    def rounds(self, division_id: str) -> Iterator[models.Round]:
        return self._many(models.Round.parse, "/v2/rounds", division_id=division_id, limit=200)

    def round_episodes(self, round_id: str) -> Iterator[models.EpisodeRow]:
        return self._many(models.EpisodeRow.parse, f"/v2/rounds/{_segment(round_id)}/episodes", limit=1000)

    def artifacts(self, episode_ids: Sequence[str], categories: Iterable[str]) -> list[models.Artifact]:
        """The download manifest of up to `MAX_IDS` episodes. An unreadable episode has no entries."""
        query = {"ids": list(episode_ids), "include": list(categories), "limit": 200}
        return list(self._many(models.Artifact.parse, "/v2/episode-requests/download-manifest", **query))

    def player_status(self, episode_id: str) -> bytes | None:
        return self._session.file(f"/v2/episode-requests/{_segment(episode_id)}/artifacts/player-status")

    def annotations(self, episode_id: str, version_id: str) -> bytes | None:
        """JSON lines, of all the seats of one of our own versions."""
        return self._session.file(f"/v2/episode-requests/{_segment(episode_id)}/{_segment(version_id)}/annotations")

    def policy_versions(self, name: str | None = None, *, mine: bool = False) -> list[models.PolicyVersion]:
        if (name, mine) not in self._versions:
            query = {"name_exact": name, "mine": mine or None, "limit": 100}
            found = self._many(models.PolicyVersion.parse, "/stats/policy-versions", **query)
            # The server ignores a filter that it does not know, so the answer is filtered again.
            self._versions[name, mine] = [version for version in found if name in (None, version.name)]
        return list(self._versions[name, mine])

    def forget_versions(self) -> None:
        """One has been uploaded since they were listed."""
        self._versions.clear()

    def own_version_ids(self) -> set[str]:
        return {version.id for version in self.policy_versions(mine=True)}

    def policy_version(self, version_id: str) -> models.PolicyVersion:
        """Anyone's."""
        return self._one(models.PolicyVersion.parse, f"/stats/policy-versions/{_segment(version_id)}")

    def leagues(self) -> list[models.League]:
        if self._leagues is None:
            self._leagues = list(self._many(models.League.parse, "/v2/leagues"))
        return self._leagues

    def divisions(self, league_id: str | None = None) -> list[models.Division]:
        found = self._many(models.Division.parse, "/v2/divisions", league_id=league_id)
        return [division for division in found if league_id in (None, division.league.id)]

    def leaderboard(self, division_id: str) -> list[models.Standing]:
        return list(self._many(models.Standing.parse, f"/v2/divisions/{_segment(division_id)}/leaderboard"))

    def memberships(self, division_id: str) -> list[models.Membership]:
        query = {"division_id": division_id, "active_only": True, "limit": 1000}
        return list(self._many(models.Membership.parse, "/v2/league-policy-memberships", **query))

    def my_memberships(self) -> list[models.Membership]:
        """In every league, those that have ended too."""
        mine = self.own_version_ids()
        found = self._many(models.Membership.parse, "/v2/league-policy-memberships", mine=True, limit=1000)
        return [membership for membership in found if membership.policy.id in mine]

    def my_submissions(self) -> list[models.Submission]:
        """In every league, the newest hundred."""
        mine = self.own_version_ids()
        found = self._many(models.Submission.parse, "/v2/league-submissions", mine=True, limit=100)
        return [submission for submission in islice(found, 100) if submission.policy.id in mine]

    def coworld(self, coworld_id: str) -> models.Coworld:
        if coworld_id not in self._coworlds:
            self._coworlds[coworld_id] = self._one(models.Coworld.parse, f"/v2/coworlds/{_segment(coworld_id)}")
        return self._coworlds[coworld_id]

    def _one(self, parse: Callable[[Json], T], path: str, **params: Any) -> T:
        with _understanding(path):
            return parse(self._session.get(path, **params))

    def _many(self, parse: Callable[[Json], T], path: str, **params: Any) -> Iterator[T]:
        with _understanding(path):
            yield from map(parse, self._session.pages(path, **params))


def _once_it_is_there(call: Callable[[], T], patience: float) -> T:
    """A new request can 404 briefly, so that is retried for `patience` seconds."""
    for pause in _READ_BACK_SECONDS:
        if pause > patience:
            break
        try:
            return call()
        except RefusedError as error:
            if error.status != 404:
                raise
        time.sleep(pause)
        patience -= pause
    return call()


def _segment(identifier: str) -> str:
    return quote(identifier, safe="")


@contextmanager
def _understanding(path: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise PlatformError(
            f"The answer from {path} has a shape that this release does not know ({error!r}). "
            "Check --server, or upgrade coworld-skills."
        ) from error
