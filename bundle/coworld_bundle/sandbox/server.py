"""The sandbox on the wire: HTTP, the token check, latency, and the faults that live at that level."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qs, unquote, urlsplit

from coworld_bundle.sandbox.artifacts import Shelf
from coworld_bundle.sandbox.routes import ROUTES, Call
from coworld_bundle.sandbox.state import HttpError, State
from coworld_bundle.sandbox.switches import Switches
from coworld_shared.episodes.model import Episode
from coworld_shared.loopback import Handler, serving


@dataclass(frozen=True)
class Sandbox:
    url: str
    """What to pass as `--server`."""
    state: State


@contextmanager
def sandbox(
    episodes: Sequence[Episode], switches: Switches | None = None, *, port: int = 0, mine: str | None = None
) -> Iterator[Sandbox]:
    state = State(episodes, switches or Switches(), mine)
    with serving(type("Bound", (_Handler,), {"state": state, "shelf": Shelf(state)}), port) as address:
        yield Sandbox(address, state)


class _Handler(Handler):
    state: State
    shelf: Shelf

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        call = Call(self.state, self.shelf, f"http://{self.headers['Host']}", parse_qs(url.query))
        call.headers["X-Request-Id"] = uuid.uuid4().hex[:12]
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        time.sleep(self.state.switches.latency)
        try:
            if url.path.startswith("/storage/"):
                self._storage(call, url.path)
            else:
                call.body, call.now = json.loads(body or "null"), time.time()
                self._api(call, unquote(url.path).removeprefix("/api"))
        except HttpError as error:
            self._json(error.status, {"detail": error.detail}, call.headers | error.headers)
        except ValueError as error:
            self._json(422, {"detail": f"Malformed call: {error}"}, call.headers)

    def do_POST(self) -> None:
        self.do_GET()

    def _api(self, call: Call, path: str) -> None:
        switches = self.state.switches
        if switches.strikes("server-error"):
            self.reply(503, b"upstream connect error", "text/plain")
            return
        if switches.strikes("rate-limit"):
            raise HttpError(429, "Rate limit exceeded", {"X-RateLimit-Outcome": "rejected", "Retry-After": "1"})
        if switches.token and self.headers.get("Authorization") != f"Bearer {switches.token}":
            raise HttpError(401, "Failed to authenticate")
        for method, pattern, handler in ROUTES if path.startswith("/observatory/") else []:
            if method == self.command and (match := pattern.fullmatch(path.removeprefix("/observatory"))):
                with self.state.lock:
                    self.state.calls[handler.__name__] += 1
                answer = handler(call, *match.groups())
                if isinstance(answer, bytes):
                    self.reply(200, answer, "application/octet-stream", call.headers)
                else:
                    self._json(200, answer, call.headers)
                return
        raise HttpError(404, "Not found")

    def _storage(self, call: Call, path: str) -> None:
        with self.state.lock:
            self.state.calls["storage"] += 1
        if "Authorization" in self.headers:  # as real object stores do
            raise HttpError(400, "A signed URL takes no Authorization header.")
        self.shelf.check_signature(path, call.get("expires", "0"), call.get("signature"))
        episode_id, category, slot = path.split("/")[2:]
        content = self.shelf.content(call.play(episode_id), category, None if slot == "None" else int(slot))
        if self.headers.get("If-Match") not in (None, f'"{hashlib.sha256(content).hexdigest()}"'):
            raise HttpError(412, "The object has changed.")
        cut = self.state.switches.strikes("cut-download")
        sent = content[: len(content) // 2] if cut else content
        self.reply(200, sent, "application/octet-stream", {"Content-Length": str(len(content))})
        self.close_connection = self.close_connection or cut

    def _json(self, status: int, document: object, headers: dict[str, str]) -> None:
        self.reply(status, json.dumps(document).encode(), "application/json", headers)
