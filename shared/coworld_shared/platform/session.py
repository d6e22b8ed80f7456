"""HTTP to the platform: the token, retries, paging, and statuses turned into errors a user can act on."""

import functools
import json
import random
import ssl
import time
from collections.abc import Callable, Iterator
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import tenacity

from coworld_shared.errors import PermitError, PlatformError, QueueFullError, RefusedError
from coworld_shared.platform.auth import is_loopback, login_command
from coworld_shared.progress import note
from coworld_shared.secrets import SHORTEST_SECRET, without_secrets

# A server that has never answered is most likely a wrong address; one that has is worth waiting for.
FIRST_CONTACT_ATTEMPTS = 3
ATTEMPTS = 10
LONGEST_WAIT_SECONDS = 600


@functools.cache
def certificates(trust_env: bool) -> ssl.SSLContext:
    """Loading them takes 30 ms, so every client shares them."""
    return httpx.create_ssl_context(trust_env=trust_env)


class _TransientError(PlatformError):
    def __init__(self, message: str, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after


class Session:
    """Every call is retried, so every call made through it must be safe to repeat."""

    def __init__(
        self,
        server: str,
        token: str | None,
        *,
        transport: httpx.BaseTransport | None = None,
        sleep: Callable[[float], None] = time.sleep,
        patient: bool = True,
    ) -> None:
        """One that is not `patient` tries each call once, and briefly."""
        self._patient = patient
        self.server = server
        self._token = token
        self._sleep = sleep
        self._answered = False
        headers = {"User-Agent": "coworld-skills"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        trust_env = not is_loopback(server)  # a proxy cannot reach this machine's sandbox
        self._http = httpx.Client(
            base_url=f"{server}/observatory",
            headers=headers,
            timeout=httpx.Timeout(120, connect=10) if patient else httpx.Timeout(10, connect=3),
            transport=transport,
            verify=certificates(trust_env),
            trust_env=trust_env,
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **params: Any) -> Any:
        return self._json(self._request("GET", path, params))

    def file(self, path: str) -> bytes | None:
        """None if the platform has no such file."""
        try:
            return self._without_token(self._request("GET", path, {}).content)
        except RefusedError as error:
            if error.status != 404:
                raise
            return None

    def post(self, path: str, body: object = None) -> Any:
        return self._json(self._request("POST", path, {}, body))

    def pages(self, path: str, **params: Any) -> Iterator[Any]:
        """Every entry of a listing, whether its cursor is in the body, in a header, or absent."""
        seen: set[str] = set()
        cursor = None
        while True:
            response = self._request("GET", path, params | {"cursor": cursor})
            page = self._json(response)
            if isinstance(page, dict):
                yield from page["entries"]
                cursor = page.get("next_cursor")
            else:
                yield from page or []  # an empty leaderboard is `null`
                cursor = response.headers.get("X-Next-Cursor")
            if not cursor:
                return
            if cursor in seen:
                raise PlatformError(f"The platform keeps returning the same page of {path}. Try again later.")
            seen.add(cursor)

    def _request(self, method: str, path: str, params: dict[str, Any], body: object = None) -> httpx.Response:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_TransientError),
            wait=self._wait,
            stop=lambda state: (
                not self._patient
                or state.attempt_number >= (ATTEMPTS if self._answered else FIRST_CONTACT_ATTEMPTS)
                or state.upcoming_sleep > LONGEST_WAIT_SECONDS
            ),
            sleep=self._pause,
            reraise=True,
        )
        return retrying(self._send, method, path, {k: v for k, v in params.items() if v is not None}, body)

    @staticmethod
    def _wait(state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        if isinstance(error, _TransientError) and error.retry_after is not None:
            return error.retry_after + random.uniform(0, 0.25)
        return min(30.0, 0.25 * 2.0 ** (state.attempt_number - 1)) * random.uniform(0.75, 1.25)

    def _pause(self, seconds: float) -> None:
        if seconds >= 3:
            note(f"The platform is busy or away; trying again in {seconds:.0f} s.")
        self._sleep(seconds)

    def _send(self, method: str, path: str, params: dict[str, Any], body: object) -> httpx.Response:
        try:
            response = self._http.request(method, path, params=params, json=body)
        except httpx.RequestError as error:
            raise _TransientError(
                f"Cannot reach {self.server} ({error or type(error).__name__}). Check the address (--server or "
                "COGAMES_API_URL) and your connection, then run the same command again."
            ) from error
        self._answered = self._answered or response.status_code < 500
        if not response.is_success:
            raise self._error(response, path)
        return response

    def _error(self, response: httpx.Response, path: str) -> PlatformError:
        status = response.status_code
        said = without_secrets(_detail(response))
        if self._token:
            said = said.replace(self._token, "<token>")
        request_id = response.headers.get("X-Request-Id")
        reference = f"HTTP {status}, request id {request_id}" if request_id else f"HTTP {status}"
        said = f"{said.rstrip('.')} ({reference})"
        if status == 401:
            state = "Your login has expired or was refused" if self._token else "You are not logged in"
            return PlatformError(f"{state} at {self.server}. Run `{login_command(self.server)}`.", status)
        if status == 402:
            return PlatformError(f"Out of credits: {said}. They refill at 00:00 UTC; rerun this command then.", status)
        if status == 403 and "permit_required" in response.text:
            fix = "Nothing was created. Ask your human to grant the permit, and then run the same command."
            return PermitError(f"This needs a permit: {said}. {fix}", status)
        if status == 403:
            hint = " A player token may not do this; switch back to your user login." if self.is_player else ""
            return PlatformError(f"Your login may not use {path}: {said}.{hint}", status)
        if status == 404:
            return RefusedError(f"{self.server} does not have {path}: {said}. Check the id and the server.", status)
        creating = response.request.method == "POST" and path.endswith("/experience-requests")
        if status == 429 and creating and response.headers.get("X-RateLimit-Outcome") != "rejected":
            return QueueFullError(f"Your episode queue is full: {said}. Rerun when some have started.", status)
        if status in (408, 429) or status >= 500:
            problem = "is limiting your calls" if status == 429 else "is failing"
            message = f"The platform {problem}: {said}. Run the same command again later; it resumes."
            return _TransientError(message, status, _retry_after(response))
        if status == 409 and "policy_selection_not_allowed" in response.text:
            return RefusedError(
                f"A rival has opted out of private requests: {said}. Leave that rival out with --exclude NAME, name "
                "the others with --opponent, or play in public.",
                status,
            )
        if status >= 400:
            return RefusedError(f"The platform refused the call: {said}.", status)
        return PlatformError(f"{self.server} redirects elsewhere (HTTP {status}). Check --server.", status)

    @property
    def is_player(self) -> bool:
        return (self._token or "").startswith(("ply_", "cga_"))

    def _without_token(self, content: bytes) -> bytes:
        """An episode's error can quote it."""
        if self._token and len(self._token) >= SHORTEST_SECRET:
            return content.replace(self._token.encode(), b"<token>")
        return content

    def _json(self, response: httpx.Response) -> Any:
        try:
            return json.loads(self._without_token(response.content))
        except ValueError:
            raise PlatformError(
                f"{self.server} did not answer with JSON, so it is not the API. Check --server."
            ) from None


def _detail(response: httpx.Response) -> str:
    """The platform's own words: `detail` is a string, an object or a validation list. Gateways send plain text."""
    try:
        detail = response.json()["detail"]
        if isinstance(detail, dict):
            detail = ": ".join(str(detail[key]) for key in ("type", "message") if key in detail) or detail
        elif isinstance(detail, list):
            detail = "; ".join(f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in detail)
    except (ValueError, KeyError, TypeError):
        detail = "" if response.text.lstrip().startswith("<") else response.text
    return " ".join(str(detail).split())[:1200] or response.reason_phrase


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("Retry-After", "").strip()
    try:
        return float(value) if value.isdigit() else max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
