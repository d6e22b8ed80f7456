"""An episode's files, as the download manifest lists them and as storage serves them."""

import hashlib
import hmac
import json
import secrets
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from coworld_bundle.sandbox.catalogue import participant
from coworld_bundle.sandbox.play import Play, timestamp
from coworld_bundle.sandbox.state import HttpError, State
from coworld_shared.blobs import Blob
from coworld_shared.episodes.layouts import is_annotations
from coworld_shared.policy import PolicyRef
from coworld_shared.records import Document
from coworld_shared.replays import find_replay
from coworld_warehouse.decoding.trace import find_trace

_URL_LIFETIME_SECONDS = 900
_PER_SEAT = ("player_logs", "player_artifact")


@dataclass(frozen=True)
class _File:
    name: str
    content: Blob | bytes

    def read(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.stored()


class Shelf:
    def __init__(self, state: State) -> None:
        self._state = state
        self._secret = secrets.token_bytes(16)
        self._files: dict[str, dict[tuple[str, int | None], _File]] = {}
        self._facts: dict[_File, tuple[int, str]] = {}

    def entries(
        self, play: Play, categories: Collection[str], agents: Collection[int], base: str
    ) -> Iterator[Document]:
        switches, now = self._state.switches, time.time()
        status = play.status(now)
        waiting = status in ("pending", "running") or switches.strikes("late-files")
        files = self._served(play, status)
        seats = [seat.slot for seat in play.recording.seats if not agents or seat.slot in agents]
        listed = seats if switches.strikes("rival-logs") else [n for n in seats if n in self._own_slots(play)]
        for category in categories:
            for slot in listed if category in _PER_SEAT else [None]:
                file = files.get((category, slot))
                entry: Document = {
                    "episode_request_id": play.id,
                    "category": category,
                    "position": slot,
                    "artifact_id": f"{play.id.removeprefix('ereq_')}:{category}:{slot}",
                    "version": None,
                    "filename": file.name if file else category,
                    "state": "pending" if waiting else "not_produced",
                    "media_type": "application/octet-stream",
                    "encoding": "identity",
                }
                rival = slot is not None and slot not in self._own_slots(play)
                if rival or (category == "results" and switches.strikes("no-results")):
                    entry["state"] = "unavailable"
                elif category == "error_info" and status == "failed" and not waiting:
                    error = {key: play.row(now)[key] for key in ("error_type", "error")}
                    entry |= {"state": "ready", "version": "1", "filename": "error_info.json", "inline_json": error}
                elif file and not waiting:
                    entry |= self._ready(file, f"/storage/{play.id}/{category}/{slot}", base)
                    if switches.strikes("hostile-name"):
                        entry["filename"] = f"../../{file.name}"
                yield entry

    def content(self, play: Play, category: str, slot: int | None = None) -> bytes:
        file = self._served(play, play.status(time.time())).get((category, slot))
        if file is None:
            raise HttpError(404, "No such artifact.")
        return file.read()

    def player_status(self, play: Play) -> bytes:
        """A game has it in every episode or in none."""
        recording = play.recording
        if play.status(time.time()) not in ("completed", "failed") or not play.world.has_player_status:
            raise HttpError(404, "No such artifact.")
        if recording.exits:
            return recording.exits.file.stored()
        players = [{"slot": seat.slot, "state": "unavailable"} for seat in recording.seats]
        return json.dumps({"schema_version": "1", "players": players}).encode()

    def annotations(self, play: Play, version_id: str) -> bytes:
        recording = play.recording
        slots = [seat.slot for seat in recording.seats if participant(seat)["policy_version_id"] == version_id]
        if not set(slots) <= set(self._own_slots(play)):
            raise HttpError(403, "Annotations are shared only with the policy's owner.")
        files = {slot: blob for slot, blob in recording.seat_files if is_annotations(blob)}
        records = [
            record | {"participant_slot": slot, "time": float(record["time"])}
            for slot in slots
            if slot in files
            for record in map(json.loads, files[slot].read().splitlines())
            if record.get("participant_slot", slot) == slot
        ]
        if play.status(time.time()) != "completed" or not records:
            raise HttpError(404, "No annotations.")
        return "".join(json.dumps(record | {"seq": seq}) + "\n" for seq, record in enumerate(records)).encode()

    def check_signature(self, path: str, expires: str, signature: str) -> None:
        genuine = hmac.compare_digest(signature.encode(), self._sign(path, expires).encode())
        if not genuine or int(expires) < time.time() or self._state.switches.strikes("expired-url"):
            raise HttpError(403, "The signed URL has expired.")

    def _ready(self, file: _File, path: str, base: str) -> Document:
        if file not in self._facts:
            data = file.read()
            self._facts[file] = len(data), hashlib.sha256(data).hexdigest()
        (size, version), expires = self._facts[file], int(time.time()) + _URL_LIFETIME_SECONDS
        url = f"{base}{path}?expires={expires}&signature={self._sign(path, str(expires))}"
        facts = {"version": version, "size": size, "etag": f'"{version}"'}
        return facts | {"state": "ready", "url": url, "expires_at": timestamp(expires)}

    def _sign(self, path: str, expires: str) -> str:
        return hmac.digest(self._secret, f"{path} {expires}".encode(), "sha256").hex()

    def _own_slots(self, play: Play) -> list[int]:
        return [s.slot for s in play.recording.seats if PolicyRef.parse(s.policy).name == self._state.catalogue.mine]

    def _served(self, play: Play, status: str) -> dict[tuple[str, int | None], _File]:
        """Of a game that died, only its logs."""
        if status == "completed":
            return self._files_of(play)
        if not (play.recording.dead and status == "failed"):
            return {}
        files = self._files_of(play).items()
        return {key: file for key, file in files if key[0] == "player_logs" and isinstance(file.content, Blob)}

    def _files_of(self, play: Play) -> dict[tuple[str, int | None], _File]:
        recording = play.recording
        if recording.id not in self._files:
            notice = b"Replayed by the coworld-skills sandbox; no policy was run.\n"
            trace = find_trace(recording.files)
            suffix = trace.name[trace.name.index(".") :] if trace and "." in trace.name else ""
            found: dict[tuple[str, int | None], tuple[str, Blob | bytes | None]] = {
                ("results", None): ("results.json", recording.results),
                ("replay", None): ("replay.replay", find_replay(recording.files)),
                ("events", None): (f"events{suffix}", trace),
                ("game_logs", None): ("game.log", notice),
                **{("player_logs", slot): (f"policy_agent_{slot}.log", notice) for slot in self._own_slots(play)},
            }
            for slot, blob in recording.seat_files:
                if is_annotations(blob):
                    continue
                found["player_artifact" if blob.name.endswith(".zip") else "player_logs", slot] = (blob.name, blob)
            self._files[recording.id] = {key: _File(name, data) for key, (name, data) in found.items() if data}
        return self._files[recording.id]
