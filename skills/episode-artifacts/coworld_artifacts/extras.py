"""Player status and annotations. No manifest lists them, so each costs a call, and only some games have them."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from coworld_artifacts.categories import FILE_NAMES
from coworld_artifacts.episode_folder import EpisodeFolder
from coworld_artifacts.storage import fingerprint
from coworld_shared.blobs import Blob
from coworld_shared.episodes.log_errors import END_BYTES, read_log
from coworld_shared.episodes.records import ReceiptLine
from coworld_shared.errors import MALFORMED, PlatformError
from coworld_shared.files import replacing
from coworld_shared.platform.client import Client

_TRIES = 2
"""A game whose newest episodes have no such file is taken to have none."""
_NONE = "it has none, or was not asked because this game's other episodes have none"

Kind = tuple[str | None, str]
"""A version of a game, by its id, and a category."""


class Extras:
    def __init__(self, client: Client, own_slots: Callable[[EpisodeFolder], set[int]], *, force: bool) -> None:
        """With `force`, every episode is asked, whatever the others had."""
        self._client = client
        self._own_slots = own_slots
        self._force = force
        self._misses: Counter[Kind] = Counter()
        self._found: set[Kind] = set()

    def fetch(self, pool: ThreadPoolExecutor, folders: Sequence[EpisodeFolder]) -> None:
        """For each of a download's `folders` whose other files are no longer awaited."""
        due: dict[Kind, list[EpisodeFolder]] = defaultdict(list)
        for folder in folders:
            self._found |= {(folder.row.coworld_id, e.category) for e in folder.entries if e.state == "saved"}
            for category in () if folder.due_by_manifest else folder.due:
                due[folder.row.coworld_id, category].append(folder)
        for kind, waiting in sorted(due.items(), key=str):
            self._fetch_kind(pool, kind, waiting)
        for folder in {folder for waiting in due.values() for folder in waiting}:
            folder.save()

    def _fetch_kind(self, pool: ThreadPoolExecutor, kind: Kind, folders: list[EpisodeFolder]) -> None:
        category = kind[1]
        ours = []
        for folder in folders:
            if self._own_slots(folder):
                ours.append(folder)
            else:
                folder.settle(category, [ReceiptLine(category, "not_ours")])
        if not ours:
            return
        ours.sort(key=lambda folder: (folder.row.status == "completed", str(folder.row.created_at)), reverse=True)
        is_declared = self._is_declared(kind)
        if is_declared or self._force:
            self._found.add(kind)
        tries = 0 if is_declared is False else max(0, _TRIES - self._misses[kind])
        first = ours[:tries]
        if category == "player_status" and kind not in self._found:  # it says whether an error stopped the seat
            first += filter(_has_an_error, ours[tries:])
        self._ask(pool, kind, first)
        rest = [folder for folder in ours if category in folder.due]
        if kind in self._found:
            self._ask(pool, kind, rest)
            return
        for folder in rest:
            folder.settle(category, [ReceiptLine(category, "not_produced", why=_NONE)])

    def _is_declared(self, kind: Kind) -> bool | None:
        """Whether the game's manifest says that it has such files. None if only asking can tell."""
        coworld_id, category = kind
        if category != "annotations" or coworld_id is None:
            return None
        try:
            coworld = self._client.coworld(coworld_id)
        except PlatformError:
            return None
        if coworld.player_runtime != "game-hosted":
            return False
        return coworld.takes_annotations or None

    def _ask(self, pool: ThreadPoolExecutor, kind: Kind, folders: list[EpisodeFolder]) -> None:
        category = kind[1]
        for folder, lines in zip(folders, pool.map(lambda each: self._get(each, category), folders), strict=True):
            folder.settle(category, lines)
            folder.save()
            if lines[0].state == "saved":
                self._found.add(kind)
            elif lines[0].state == "not_produced" and folder.row.status == "completed":
                self._misses[kind] += 1

    def _get(self, folder: EpisodeFolder, category: str) -> list[ReceiptLine]:
        try:
            files = self._status(folder) if category == "player_status" else self._annotations(folder)
        except PlatformError as error:
            if error.status != 403:
                raise
            return [ReceiptLine(category, "not_ours", why="your login may not read it")]
        except MALFORMED:
            return [ReceiptLine(category, "failed", why="the platform's answer is not of the documented form")]
        lines = []
        for slot, content in files.items():
            name = FILE_NAMES[category].format(slot=slot)
            with replacing(folder.path / name) as scratch:
                scratch.write_bytes(content)
            size, sha256 = fingerprint(folder.path / name)
            lines.append(ReceiptLine(category, "saved", slot, path=name, size=size, sha256=sha256))
        return lines or [ReceiptLine(category, "not_produced", why=_NONE)]

    def _status(self, folder: EpisodeFolder) -> dict[int | None, bytes]:
        content = self._client.player_status(folder.row.id)
        if content is None:
            return {}
        if not isinstance(json.loads(content)["players"], list):
            raise TypeError("players")
        return {None: content}

    def _annotations(self, folder: EpisodeFolder) -> dict[int | None, bytes]:
        """The platform joins a version's seats in one file, and we keep one for each seat."""
        slots = self._own_slots(folder)
        versions = {seat.version_id for seat in folder.row.participants if seat.slot in slots and seat.version_id}
        by_slot: dict[int | None, list[bytes]] = defaultdict(list)
        for version in sorted(versions):
            for line in (self._client.annotations(folder.row.id, version) or b"").splitlines():
                if line.strip():
                    by_slot[int(json.loads(line)["participant_slot"])].append(line + b"\n")
        return {slot: b"".join(lines) for slot, lines in by_slot.items()}


def _has_an_error(folder: EpisodeFolder) -> bool:
    logs = [folder.path / e.path for e in folder.entries if e.category == "player_logs" and e.path]
    readings = (read_log(Blob(log), END_BYTES) for log in logs)
    return any(reading and reading.errors for reading in readings)
