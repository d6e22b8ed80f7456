"""Finding the pieces of episodes in any folder.

A file is a row, results or a replay because of what it holds. Names only tie together files that share a folder
with other episodes' files, and say which damaged file was meant to be a row or results.
"""

import contextlib
import json
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coworld_shared.blobs import Blob, compression
from coworld_shared.episodes.records import INDEX, INDEX_FILE, RECEIPT, RECEIPT_FILE
from coworld_shared.errors import InputError
from coworld_shared.platform.models import Json
from coworld_shared.policy import UUID
from coworld_shared.replays import is_replay
from coworld_shared.text import decode, parse_json

_USUAL = {"episode.json": "unreadable_row", "results.json": "unreadable_results"}
_LARGEST_DOCUMENT = 16 << 20
_NOT_EPISODES = {"__MACOSX", "__pycache__", "node_modules"}
_PARTS_OF_AN_EPISODE = {"logs", "artifacts"}
_EPISODE_ID = re.compile(f"ereq_{UUID}")
_SEAT_FILE = re.compile(r"policy_(?:agent|artifact)_([0-9]{1,4})\b")
_FILLER_WORDS = re.compile(
    r"episode|results?|replay|metadata|trace(-\d+)?|events|\.(jsonl?|z|gz|zst|bit|parquet)|[._-]"
)


@dataclass
class Pieces:
    """What one place on disk holds of one episode."""

    path: Path
    id: str | None = None
    row: Json | None = None
    results: Json | None = None
    results_file: Blob | None = None
    files: list[Blob] = field(default_factory=list)
    ours: list[int] = field(default_factory=list)
    """The seats that its metadata calls ours."""
    problem: tuple[str, str] | None = None
    """A reason to exclude the episode, and its detail."""


@dataclass(frozen=True)
class Index:
    """The record of what a download folder was asked to hold."""

    document: Json


def find(path: Path, seen: set[Path] | None = None) -> Iterator[Pieces | Index]:
    """Everything under `path`, at any depth. Links are followed, once."""
    seen = set() if seen is None else seen
    if path.is_file():
        if zipped := list(_from_zip(path)):
            yield from zipped
        else:  # one file of an episode stands for the episode, so its neighbours come too
            nearby = (p for p in _from_files(path.parent, _listing(path.parent)[0]) if isinstance(p, Pieces))
            yield from (
                p for p in nearby if path.name in _USUAL or Blob(path) in (Blob(p.path), p.results_file, *p.files)
            )
        return
    files, folders = _listing(path)
    if official := list(_official_download(path)) if any(blob.name == "manifest.jsonl" for blob in files) else []:
        folders = [folder for folder in folders if not re.fullmatch("[0-9a-f]{64}", folder.name)]
    elif {"replays", "metadata"} <= {folder.name for folder in folders}:
        files += [blob for name in ("replays", "metadata") for blob in _listing(path / name)[0]]
        folders = [folder for folder in folders if folder.name not in ("replays", "metadata")]
    here = list(_from_files(path, files))
    if owner := next((p for p in here if isinstance(p, Pieces) and p.path == path), None):
        owner.files += [blob for f in folders if f.name in _PARTS_OF_AN_EPISODE for blob in _listing(f)[0]]
        folders = [folder for folder in folders if folder.name not in _PARTS_OF_AN_EPISODE]
    yield from official
    yield from here
    for folder in folders:
        if folder.is_symlink():
            if folder.resolve() in seen or path.resolve().is_relative_to(folder.resolve()):
                continue
            seen.add(folder.resolve())
        yield from find(folder, seen)


def seat_of(blob: Blob) -> int | None:
    """Whose log or artifact this is. Only its name can say."""
    match = _SEAT_FILE.search(blob.name)
    return int(match[1]) if match else None


def _listing(folder: Path) -> tuple[list[Blob], list[Path]]:
    with os.scandir(folder) as scan:
        entries = sorted((e for e in scan if e.name[0] != "." and e.name not in _NOT_EPISODES), key=lambda e: e.name)
    return [Blob(folder / e.name) for e in entries if e.is_file()], [folder / e.name for e in entries if e.is_dir()]


def _from_files(folder: Path, files: list[Blob], episode_id: str | None = None) -> Iterator[Pieces | Index]:
    documents = {blob: _document(blob) for blob in files if blob.name in _USUAL}
    usual: dict[str, tuple[Blob | None, Any]] = {blob.name: (blob, document) for blob, document in documents.items()}
    (_, row), (results_file, scored) = (usual.get(name, (None, None)) for name in _USUAL)
    if _is_row(row) and _is_results(scored):  # the common case, which needs no other file opened
        others = [blob for blob in files if blob.name not in (*_USUAL, RECEIPT_FILE)]
        yield Pieces(folder, str(row["id"]), row, scored, results_file, others)
        return
    documents |= {blob: _document(blob) for blob in files if blob.name not in _USUAL}
    rest = []
    for blob in files:
        document = documents.get(blob)
        if blob.name == INDEX_FILE and isinstance(document, dict) and INDEX.matches(document, blob.path):
            yield Index(document)
        elif listed := _listed_rows(document):
            yield from (Pieces(blob.path, row["id"], row) for row in listed)
        elif documents.get(blob, False) is None and blob.member is None and (bundled := list(_from_zip(blob.path))):
            yield from bundled
        else:
            rest.append(blob)
    rows = sum(_is_row(documents.get(blob)) for blob in rest)
    results = sum(_is_results(documents.get(blob)) for blob in rest)
    named = {match[0] for blob in rest if (match := _EPISODE_ID.search(blob.name))}
    if max(rows, results, len(named)) <= 1 and (rows or results or any(blob.name in _USUAL for blob in rest)):
        yield from _episode(folder, episode_id or next(iter(named), None), rest, documents)
        return
    groups = defaultdict(list)
    for blob in rest:
        match = _EPISODE_ID.search(blob.name)
        groups[match[0] if match else _FILLER_WORDS.sub("", blob.name.lower())].append(blob)
    for key, group in groups.items():
        yield from _episode(group[0].path, key if key in named else episode_id, group, documents)


def _episode(path: Path, episode_id: str | None, files: list[Blob], documents: dict[Blob, Any]) -> Iterator[Pieces]:
    pieces = Pieces(path, episode_id)
    for blob in files:
        document = documents.get(blob)
        if _is_row(document) and pieces.row is None:
            pieces.row, pieces.id = document, str(documents[blob]["id"])
        elif _is_results(document) and pieces.results is None:
            pieces.results, pieces.results_file = document, blob
        elif isinstance(document, dict) and isinstance(document.get("our_agent_ids"), list):
            pieces.ours, pieces.id = document["our_agent_ids"], pieces.id or blob.name.partition(".")[0]
        elif blob.name in _USUAL and (document is None or pieces.row is not None):
            why = "is not valid JSON" if document is None else "has no per-seat `scores`"
            pieces.problem = (_USUAL[blob.name], f"{blob} {why}")
        elif blob.name != RECEIPT_FILE:
            pieces.files.append(blob)
    if pieces.results is None and pieces.row is not None and _results_awaited(documents):
        pieces.problem = ("still_downloading", "Run the same fetch again.")
    known = pieces.id or pieces.results is not None or pieces.problem
    if known or any(is_replay(blob.head()) for blob in pieces.files):
        yield pieces


def _results_awaited(documents: dict[Blob, Any]) -> bool:
    return any(
        artifact["category"] == "results" and artifact["state"] in ("pending", "failed", "saved")
        for blob, document in documents.items()
        if RECEIPT.matches(document, blob.path)
        for artifact in document["artifacts"]
    )


def _document(blob: Blob) -> Any:
    """The file as JSON, or None if it is anything else."""
    try:
        if blob.name not in _USUAL:
            if seat_of(blob) is not None:
                return None
            head = blob.stored(64)
            if compression(head) or decode(head).lstrip()[:1] not in ("{", "[") or is_replay(blob.head()):
                return None
        data = blob.stored(_LARGEST_DOCUMENT)
        with contextlib.suppress(ValueError, RecursionError):  # nearly all are exactly as a program wrote them
            return json.loads(data)
        return parse_json(decode(data), blob.name)
    except InputError:
        return None


def _is_row(document: Any) -> bool:
    seating = ("participants", "policy_results", "policy_version_ids")
    return isinstance(document, dict) and "id" in document and any(key in document for key in seating)


def _is_results(document: Any) -> bool:
    scores = document.get("scores") if isinstance(document, dict) and not _is_row(document) else None
    return isinstance(scores, list) and not any(isinstance(score, dict) for score in scores)


def _listed_rows(document: Any) -> list[Json]:
    """The rows in a saved request, a saved listing, or the index that `coworld replays` writes."""
    if isinstance(document, dict):
        document = document.get("episodes") or document.get("entries")
    entries = [entry for entry in document if isinstance(entry, dict)] if isinstance(document, list) else []
    rows = [
        {"id": entry["episode_request_id"], **entry} if "episode_request_id" in entry else entry for entry in entries
    ]
    return [row for row in rows if _is_row(row)]


def _from_zip(path: Path) -> Iterator[Pieces | Index]:
    """The platform's bundle of one episode, or a zipped folder of episodes."""
    if Blob(path).head(4) != b"PK\x03\x04" or seat_of(Blob(path)) is not None:
        return
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    except (zipfile.BadZipFile, OSError):
        yield Pieces(path, problem=("unreadable_zip", f"{path} is cut short or damaged"))
        return
    folders = defaultdict(list)
    for name in sorted(names):
        folders[name.rpartition("/")[0]].append(Blob(path, name))
    manifest = _document(Blob(path, "manifest.json")) if "manifest.json" in names else None
    if isinstance(manifest, dict) and "ereq_id" in manifest:
        files = [blob for blobs in folders.values() for blob in blobs]
        for pieces in _episode(path, str(manifest["ereq_id"]), files, {blob: _document(blob) for blob in files}):
            if manifest.get("status") == "failed":
                pieces.row = {"id": pieces.id, "status": "failed"}
            yield pieces
        return
    for folder, files in folders.items():
        if folder.rpartition("/")[2] not in _PARTS_OF_AN_EPISODE:
            yield from _from_files(path / folder, files)


def _official_download(folder: Path) -> Iterator[Pieces]:
    """`coworld xp-request download`: its manifest.jsonl only grows, so the last line per artifact wins."""
    latest = {}
    for line in decode(Blob(folder / "manifest.jsonl").stored()).splitlines():
        try:
            entry = parse_json(line, "manifest.jsonl")
            latest[entry["episode_request_id"], entry["artifact_id"]] = entry
        except (InputError, KeyError, TypeError):
            continue  # a line torn by a kill, or an id that could not be read
    episodes: dict[str, Pieces] = {}
    for (episode_id, artifact_id), entry in latest.items():
        pieces = episodes.setdefault(episode_id, Pieces(folder, episode_id))
        blob = Blob(folder / str(entry.get("path")).replace("\\", "/"))
        if entry.get("state") != "completed" or not blob.path.resolve().is_relative_to(folder.resolve()):
            continue
        if ":results:" not in artifact_id:
            pieces.files.append(blob)
            continue
        try:
            pieces.results, pieces.results_file = dict(parse_json(decode(blob.read()), str(blob))), blob
        except (InputError, TypeError, ValueError) as error:
            pieces.problem = ("unreadable_results", str(error))
    yield from episodes.values()
