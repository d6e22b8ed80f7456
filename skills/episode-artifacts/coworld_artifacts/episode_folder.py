"""One downloaded episode on disk: its row, its files, and a receipt with the state of each."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from coworld_artifacts.categories import EXPECTED, FILE_NAMES, UNLISTED
from coworld_artifacts.storage import fingerprint
from coworld_shared.episodes.records import RECEIPT, RECEIPT_FILE, Receipt, ReceiptLine
from coworld_shared.errors import MALFORMED, PlatformError
from coworld_shared.files import digest, sweep, write_json
from coworld_shared.platform.models import Artifact, EpisodeRow
from coworld_shared.records import DamagedError
from coworld_shared.secrets import without_tokens

FINAL = ("saved", "not_produced", "not_ours")
"""States that need nothing more. In any other, the file is missing."""


class EpisodeFolder:
    def __init__(self, root: Path, row: EpisodeRow, categories: Collection[str], *, force: bool = False) -> None:
        """Take up what is on disk. A file that no longer matches its receipt is due again."""
        if not re.fullmatch(r"\w[\w-]{0,99}", row.id, re.ASCII):
            raise PlatformError(f"The platform gave {row.id!r} as an episode id. It cannot name a folder.")
        self.row = row
        self.path = root / row.id
        self._categories = categories
        self._stored = self._load()
        self._saved_row = self._load_row()
        self.entries: list[ReceiptLine] = []
        self.damaged = 0
        was_retried = self._saved_row.get("status") == "failed" and self._ended_otherwise
        self._of_an_earlier_try = [entry.path for entry in self._stored if was_retried and entry.path]
        if was_retried:
            self._saved_row = {}
        # A receipt can be left over from a failed first try, although the row has been replaced.
        lacks_results = any(entry.category == "results" and entry.state == "not_produced" for entry in self._stored)
        is_outdated = lacks_results and row.status == "completed"
        for entry in self._stored:
            is_wanted = entry.category in categories
            is_doubtful = is_outdated and entry.state == "not_produced"
            if was_retried or (is_wanted and (force or is_doubtful)):
                self.entries.append(replace(entry, state="pending", why=None))
            elif is_wanted and not self._is_settled(entry):
                self.entries.append(replace(entry, state="pending", why=None))
                self.damaged += entry.state == "saved"
            else:
                self.entries.append(entry)
        known = {entry.category for entry in self.entries}
        self.entries += [ReceiptLine(category, "pending") for category in categories if category not in known]

    @property
    def wanted(self) -> list[ReceiptLine]:
        return [entry for entry in self.entries if entry.category in self._categories]

    @property
    def is_intact(self) -> bool:
        """Nothing that was saved has been deleted since."""
        saved = [entry.path for entry in self.wanted if entry.state == "saved" and entry.path]
        return all((self.path / name).exists() for name in ("episode.json", *saved))

    @property
    def due(self) -> set[str]:
        """The categories that have a file still to come."""
        return {entry.category for entry in self.wanted if entry.state == "pending"}

    @property
    def due_by_manifest(self) -> set[str]:
        return self.due.difference(UNLISTED)

    def open(self) -> None:
        """Save the receipt and then the row, so that a reader never takes results still on their way for none."""
        for folder in (self.path, self.path / "logs", self.path / "artifacts"):
            sweep(folder)
        while self._of_an_earlier_try:  # its log would be taken for this game's
            file = self.path / self._of_an_earlier_try.pop()
            if file.resolve().is_relative_to(self.path.resolve()):
                file.unlink(missing_ok=True)
        self.save()
        row = _unsigned(without_tokens({key: value for key, value in self.row.raw.items() if key != "live_url"}))
        if "error" in row:
            row["error"] = self.row.error
        # Some listings give fewer fields than others; a thinner row never erases a fuller one.
        if self._saved_row | row != self._saved_row:
            write_json(self.path / "episode.json", self._saved_row | row)

    def save(self) -> None:
        self.entries.sort(key=lambda entry: (entry.category, entry.slot or 0, entry.id or ""))
        if self.entries != self._stored:
            RECEIPT.save(self.path / RECEIPT_FILE, Receipt(self.entries))
            self._stored = list(self.entries)

    def take_manifest(self, asked: Iterable[str], listed: list[Artifact]) -> list[tuple[Artifact, ReceiptLine]]:
        """Bring the receipt up to date for the `asked` categories, and return what is ready to be transferred."""
        asked = self.due & set(asked)
        listed = [artifact for artifact in listed if artifact.category in asked]
        saved = [entry for entry in self.entries if entry.category in asked and entry.state == "saved"]
        self.entries = [entry for entry in self.entries if entry.category not in asked] + saved
        sharing = Counter((artifact.category, artifact.slot) for artifact in listed)
        ready = []
        for artifact in listed:
            if any(entry.id == artifact.id for entry in saved):
                continue
            entry = ReceiptLine(artifact.category, "pending", artifact.slot, artifact.id, artifact.version)
            if artifact.state == "ready":
                entry = replace(entry, path=_file_name(artifact, sharing[artifact.category, artifact.slot] > 1))
                ready.append((artifact, entry))
            elif artifact.state == "not_produced":
                entry = replace(entry, state="not_produced")
            elif artifact.state != "pending":
                entry = replace(entry, state="unavailable", why="the platform has lost it or will not share it")
            self.entries.append(entry)
        for category in asked - {entry.category for entry in self.entries}:
            if category in EXPECTED and self.row.status == "completed":
                self.entries.append(ReceiptLine(category, "unavailable", why="the platform does not list it"))
            else:
                self.entries.append(ReceiptLine(category, "not_produced"))
        return ready

    def settle(self, category: str, lines: list[ReceiptLine]) -> None:
        """Replace a category's lines. A file that is no longer among them was of an earlier try at the game."""
        kept = {line.path for line in lines}
        for entry in self.entries:
            is_stale = entry.category == category and entry.path and entry.path not in kept
            if is_stale and lines[0].state in ("saved", "not_produced"):
                (self.path / FILE_NAMES[category].format(slot=entry.slot)).unlink(missing_ok=True)
        self.entries = [entry for entry in self.entries if entry.category != category] + lines

    def record(self, entry: ReceiptLine, **changes: Any) -> None:
        self.entries[self.entries.index(entry)] = replace(entry, **changes)

    def _load(self) -> list[ReceiptLine]:
        try:
            receipt = RECEIPT.load(self.path / RECEIPT_FILE)
        except DamagedError:
            return []  # everything is fetched again
        return receipt.artifacts if receipt else []

    def _load_row(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / "episode.json").read_bytes()))
        except (OSError, *MALFORMED):
            return {}

    @property
    def _ended_otherwise(self) -> bool:
        """Than the saved row says. The platform can play a failed episode again under the same id."""
        ends = {row.get("completed_at") for row in (self._saved_row, self.row.raw)} - {None}
        return self.row.status != self._saved_row["status"] or len(ends) > 1

    def _is_settled(self, entry: ReceiptLine) -> bool:
        if entry.state != "saved":
            return entry.state in FINAL
        file = self.path / (entry.path or "")
        return file.is_file() and fingerprint(file) == (entry.size, entry.sha256)


def differs_from_receipt(file: Path) -> bool:
    """False also for a file that `fetch` did not download."""
    receipt = RECEIPT.load(file.with_name(RECEIPT_FILE))
    if receipt is None or not file.exists():
        return False
    saved = [line for line in receipt.artifacts if line.path == file.name and line.state == "saved"]
    return any(fingerprint(file) != (line.size, line.sha256) for line in saved)


def _file_name(artifact: Artifact, one_of_several: bool) -> str:
    """Names are ours. The server's could hold a path, so all that is taken from it is a known suffix for events."""
    stem, dot, suffix = FILE_NAMES[artifact.category].format(slot=artifact.slot).partition(".")
    if one_of_several:
        stem += f"-{digest(artifact.id, 8)}"
    if dot:
        return f"{stem}.{suffix}"
    known = re.search(r"\.(jsonl?|parquet)(?:\.(?:zst|gz))?\Z", artifact.filename)
    if not known:
        return stem
    return f"{stem}{known[0]}" if artifact.encoding == "identity" else f"{stem}.{known[1]}"


def _unsigned(row: dict[str, Any]) -> dict[str, Any]:
    """A row whose links have lost their signatures."""
    links = {key: value for key, value in row.items() if key.endswith("_url") and isinstance(value, str)}
    return row | {key: value.partition("?")[0] for key, value in links.items()}
