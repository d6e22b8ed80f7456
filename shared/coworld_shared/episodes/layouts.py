"""Finding the files of episodes in any folder.

A file is a row, results or a replay because of what it holds. Names only tie together files that share a folder
with other episodes' files, and say which damaged file was meant to be a row or results.
"""

import json
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coworld_shared.blobs import Blob, compression
from coworld_shared.episodes.records import INDEX, INDEX_FILE, RECEIPT, RECEIPT_FILE, Index
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.games.results import is_number
from coworld_shared.platform.models import EpisodeRow, Json
from coworld_shared.policy import UUID
from coworld_shared.replays import is_replay
from coworld_shared.text import decode_output, parse_saved_json

_ROW_FILE = "episode.json"
_RESULTS_FILE = "results.json"
_USUAL = {_ROW_FILE: "unreadable_row", _RESULTS_FILE: "unreadable_results"}
_LARGEST_DOCUMENT = 16 << 20
_NOT_EPISODES = {"__MACOSX", "__pycache__", "node_modules"}
_PARTS_OF_AN_EPISODE = {"logs", "artifacts"}
_SORTED_BY_KIND = ("replays", "metadata")
_EPISODE_ID = re.compile(f"ereq_{UUID}")
_SEAT_FILE = re.compile(r"policy_(?:agent|artifact|annotations)_([0-9]{1,4})\b")
_ANNOTATED_SEAT = re.compile(rb'"participant_slot": ?([0-9]{1,4})\b')
_FILLER_WORDS = re.compile(
    r"episode|results?|replay|metadata|(and[._-])?participants|trace(-\d+)?|events|\.(jsonl?|z|gz|zst|bit|parquet)|[._-]"
)

Documents = dict[Blob, Any]
"""Files, each with its JSON, or None if it holds anything else."""


@dataclass
class EpisodeFiles:
    """What one place on disk holds of one episode."""

    path: Path
    id: str | None = None
    row: Json | None = None
    results: Json | None = None
    results_file: Blob | None = None
    others: list[Blob] = field(default_factory=list)
    ours: list[int] = field(default_factory=list)
    """The seats that its metadata calls ours."""
    problem: tuple[str, str] | None = None
    """A reason to exclude the episode, and its detail."""
    is_foreign: bool = False
    """No episode at all, but another tool's file with the name of one of ours."""


def find(path: Path, skipped: dict[Path, str], known: Container[Path] = ()) -> Iterator[EpisodeFiles | Index]:
    """Everything in a file, or under a folder at any depth, but for the folders that are `known` already.

    A folder that cannot be entered goes in `skipped`.
    """
    if not path.is_file():
        yield from _from_folder(path, set(), skipped, known)
        return
    zipped = list(_from_zip(path))
    yield from zipped
    if zipped:
        return
    # One file of an episode stands for the episode, so its neighbours come too.
    neighbours, folders = _listing(path.parent, skipped)
    for found in _from_files(path.parent, neighbours):
        if isinstance(found, Index):
            continue
        if path.name in _USUAL or Blob(path) in (Blob(found.path), found.results_file, *found.others):
            _take_its_parts(found, path.parent, folders, skipped)
            yield found


def seat_of(blob: Blob) -> int | None:
    """Whose log or artifact this is. Only its name can say."""
    match = _SEAT_FILE.search(blob.name)
    return int(match[1]) if match else None


def is_annotations(blob: Blob) -> bool:
    return "annotations" in blob.name


def seats_of(blob: Blob, episode_id: str) -> list[int]:
    """The seats of this episode that a file is of. The platform serves all of a version's annotations as one file."""
    slot = seat_of(blob)
    if slot is None and not is_annotations(blob):
        return []
    named = _EPISODE_ID.search(blob.name)
    if named and named[0] != episode_id:
        return []
    if slot is not None:
        return [slot]
    try:
        return sorted(set(map(int, _ANNOTATED_SEAT.findall(blob.stored(_LARGEST_DOCUMENT)))))
    except InputError:
        return []


def _from_folder(
    path: Path, followed: set[Path], skipped: dict[Path, str], known: Container[Path]
) -> Iterator[EpisodeFiles | Index]:
    """A link is `followed` once, and never to a folder above."""
    files, folders = _listing(path, skipped)
    official = _official_download(path) if any(blob.name == "manifest.jsonl" for blob in files) else []
    yield from official
    if official:
        folders = [folder for folder in folders if not re.fullmatch("[0-9a-f]{64}", folder.name)]
    elif all(path / name in folders for name in _SORTED_BY_KIND):
        for name in _SORTED_BY_KIND:
            files += _listing(path / name, skipped)[0]
            folders.remove(path / name)
    for found in _from_files(path, files):
        _take_its_parts(found, path, folders, skipped)
        yield found
    for folder in folders:
        if folder in known:
            continue
        if os.path.islink(folder):  # noqa: PTH114 (these two raise nothing, where pathlib's can)
            target = Path(os.path.realpath(folder))
            if path.resolve().is_relative_to(target):
                skipped[folder] = "a link to a folder above it"
            if folder in skipped or target in followed:
                continue
            followed.add(target)
        yield from _from_folder(folder, followed, skipped, known)


def _take_its_parts(found: EpisodeFiles | Index, path: Path, folders: list[Path], skipped: dict[Path, str]) -> None:
    """If `path` is the episode's own folder, its logs and artifacts move from `folders` into it."""
    if isinstance(found, EpisodeFiles) and found.path == path:
        for part in [folder for folder in folders if folder.name in _PARTS_OF_AN_EPISODE]:
            found.others += _listing(part, skipped)[0]
            folders.remove(part)


def _listing(folder: Path, skipped: dict[Path, str]) -> tuple[list[Blob], list[Path]]:
    try:
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if entry.name[0] != "." and entry.name not in _NOT_EPISODES]
    except OSError as error:
        skipped[folder] = str(error.strerror).lower()
        return [], []
    files = []
    folders = []
    for entry in sorted(entries, key=lambda entry: entry.name):
        try:
            if entry.is_file():
                files.append(Blob(folder / entry.name))
            elif entry.is_dir():
                folders.append(folder / entry.name)
            elif entry.is_symlink():
                skipped[folder / entry.name] = "a link to nothing"
        except OSError as error:
            skipped[folder / entry.name] = str(error.strerror).lower()
    return files, folders


def _from_files(folder: Path, files: list[Blob]) -> Iterator[EpisodeFiles | Index]:
    usual = {blob.name: _document(blob) for blob in files if blob.name in _USUAL}
    row = usual.get(_ROW_FILE)
    results = usual.get(_RESULTS_FILE)
    if row and _is_row(row) and _is_results(results):  # the common case, which needs no other file opened
        results_file = next(blob for blob in files if blob.name == _RESULTS_FILE)
        others = [blob for blob in files if blob.name not in (*_USUAL, RECEIPT_FILE)]
        yield EpisodeFiles(folder, str(row["id"]), row, results, results_file, others)
        return
    loose: Documents = {}
    for blob in files:
        document = _document(blob)
        listed = list(_listed_rows(document))
        if len(listed) == 1 and not usual:  # a listing of one row is that row, and may have neighbours
            document = listed[0]
        whole = list(_whole_in(blob, document))
        yield from whole
        if not whole:
            loose[blob] = document
    yield from _grouped(folder, loose)


def _whole_in(blob: Blob, document: Any) -> Iterator[EpisodeFiles | Index]:
    """What a file holds that needs none of its neighbours: an index, a list of rows, or a zip's episodes."""
    if blob.name == INDEX_FILE and INDEX.matches(document):
        yield INDEX.decode(document, blob)
    elif document is not None:
        yield from (EpisodeFiles(blob.path, row["id"], row) for row in _listed_rows(document))
    elif blob.member is None:
        yield from _from_zip(blob.path)


def _grouped(folder: Path, documents: Documents) -> Iterator[EpisodeFiles]:
    """The files of one folder are one episode, or else several that their names tell apart."""
    rows = sum(map(_is_row, documents.values()))
    results = sum(map(_is_results, documents.values()))
    ids = {blob: _EPISODE_ID.search(blob.name) for blob in documents}
    named = {match[0] for match in ids.values() if match}
    is_an_episode = rows or results or any(blob.name in _USUAL for blob in documents)
    if is_an_episode and max(rows, results, len(named)) <= 1:
        yield from _episode(folder, next(iter(named), None), documents)
        return
    groups: dict[str, Documents] = defaultdict(dict)
    for blob, match in ids.items():
        key = match[0] if match else _FILLER_WORDS.sub("", blob.name.lower())
        groups[key][blob] = documents[blob]
    found: list[EpisodeFiles] = []
    for key, group in groups.items():
        found += _episode(next(iter(group)).path, key if key in named else None, group)
    yield from _with_rows_and_results_joined(found)


def _with_rows_and_results_joined(found: list[EpisodeFiles]) -> list[EpisodeFiles]:
    """A row and results that no name ties together are one game if each has the other's scores, and no other's."""
    rows = defaultdict(list)
    results = defaultdict(list)
    for each in found:
        if each.row is not None and each.results is None:
            rows[_scores_of_a_row(each.row)].append(each)
        elif each.results is not None and each.id is None:
            results[tuple(map(_rounded, each.results["scores"]))].append(each)
    for scores in rows.keys() & results.keys():
        if len(rows[scores]) == len(results[scores]) == 1:
            row, loose = *rows[scores], *results[scores]
            row.results = loose.results
            row.results_file = loose.results_file
            row.others += loose.others
            found.remove(loose)
    return found


def _scores_of_a_row(row: Json) -> tuple[str, ...]:
    try:
        scores = EpisodeRow.parse(row).scores
    except MALFORMED:
        return ()
    return tuple(_rounded(scores[slot]) for slot in sorted(scores))


def _rounded(score: object) -> str:
    return f"{score:.5g}" if is_number(score) else str(score)


def _episode(path: Path, episode_id: str | None, documents: Documents) -> Iterator[EpisodeFiles]:
    """These files as one episode, unless nothing shows that they are one."""
    found = EpisodeFiles(path, episode_id)
    results_awaited = False
    for blob, document in documents.items():
        if _is_row(document) and found.row is None:
            found.row = document
            found.id = str(document["id"])
        elif _is_results(document) and found.results is None:
            found.results = document
            found.results_file = blob
        elif isinstance(document, dict) and isinstance(document.get("our_agent_ids"), list):
            found.ours = document["our_agent_ids"]
            found.id = found.id or blob.name.partition(".")[0]
        elif blob.name in _USUAL and (document is None or found.row is not None):
            why = "is not valid JSON" if document is None else "has no per-seat `scores`"
            found.problem = (_USUAL[blob.name], f"{blob} {why}")
        elif blob.name != RECEIPT_FILE:
            found.others.append(blob)
        elif RECEIPT.matches(document):
            states = {line.state for line in RECEIPT.decode(document, blob).artifacts if line.category == "results"}
            results_awaited = bool(states & {"pending", "failed", "saved"})
    if results_awaited and found.results is None and found.row is not None:
        found.problem = ("still_downloading", "Run the same fetch again.")
    is_known = found.id or found.results is not None or found.problem
    if is_known or any(is_replay(blob.head()) for blob in found.others):
        yield found
    else:
        yield from (EpisodeFiles(Path(str(blob)), is_foreign=True) for blob in found.others if blob.name in _USUAL)


def _document(blob: Blob) -> Any:
    """The file as JSON, or None if it is anything else."""
    try:
        if blob.name in _USUAL or _may_be_a_document(blob):
            return parse_saved_json(blob.stored(_LARGEST_DOCUMENT), blob.name)
    except InputError:
        pass
    return None


def _may_be_a_document(blob: Blob) -> bool:
    if seat_of(blob) is not None:
        return False
    head = blob.stored(64)
    return not compression(head) and decode_output(head).lstrip().startswith(("{", "[")) and not is_replay(blob.head())


def _is_row(document: Any) -> bool:
    seating = ("participants", "policy_results", "policy_version_ids")
    return isinstance(document, dict) and "id" in document and any(key in document for key in seating)


def _is_results(document: Any) -> bool:
    if not isinstance(document, dict) or _is_row(document):
        return False
    scores = document.get("scores")
    return isinstance(scores, list) and not any(isinstance(score, dict) for score in scores)


def _listed_rows(document: Any) -> Iterator[Json]:
    """The rows in a saved request, a saved listing, or the index that `coworld replays` writes."""
    if isinstance(document, dict):
        document = document.get("episodes") or document.get("entries")
    for entry in document if isinstance(document, list) else []:
        if isinstance(entry, dict) and "episode_request_id" in entry:
            entry = {"id": entry["episode_request_id"], **entry}
        if _is_row(entry):
            yield entry


def _from_zip(path: Path) -> Iterator[EpisodeFiles | Index]:
    """The platform's bundle of one episode, or a zipped folder of episodes."""
    if Blob(path).head(4) != b"PK\x03\x04" or seat_of(Blob(path)) is not None:
        return
    try:
        with zipfile.ZipFile(path) as archive:
            names = sorted(name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name)
    except (zipfile.BadZipFile, OSError):
        yield EpisodeFiles(path, problem=("unreadable_zip", f"{path} is cut short or damaged"))
        return
    manifest = _document(Blob(path, "manifest.json"))
    if isinstance(manifest, dict) and "ereq_id" in manifest:
        documents = {Blob(path, name): _document(Blob(path, name)) for name in names}
        for found in _episode(path, str(manifest["ereq_id"]), documents):
            if manifest.get("status") == "failed":
                found.row = {"id": found.id, "status": "failed"}
            yield found
        return
    folders = defaultdict(list)
    for name in names:
        folders[name.rpartition("/")[0]].append(Blob(path, name))
    for folder, files in folders.items():
        if folder.rpartition("/")[2] in _PARTS_OF_AN_EPISODE:
            continue
        for each in _from_files(path / folder, files):
            if isinstance(each, EpisodeFiles) and each.path == path / folder:
                for part in _PARTS_OF_AN_EPISODE:
                    each.others += folders.get(f"{folder}/{part}".lstrip("/"), [])
            yield each


def _official_download(folder: Path) -> list[EpisodeFiles]:
    """`coworld xp-request download`: its manifest.jsonl only grows, so the last line per artifact wins."""
    latest = {}
    for line in decode_output(Blob(folder / "manifest.jsonl").stored()).splitlines():
        try:
            entry = json.loads(line)
            latest[entry["episode_request_id"], entry["artifact_id"]] = entry
        except MALFORMED:
            continue  # a line torn by a kill, or an id that could not be read
    episodes: dict[str, EpisodeFiles] = {}
    for (episode_id, artifact_id), entry in latest.items():
        found = episodes.setdefault(episode_id, EpisodeFiles(folder, episode_id))
        blob = Blob(folder / str(entry.get("path")).replace("\\", "/"))
        if entry.get("state") != "completed" or not blob.path.resolve().is_relative_to(folder.resolve()):
            continue
        if ":results:" not in str(artifact_id):
            found.others.append(blob)
            continue
        try:
            found.results = dict(parse_saved_json(blob.read(), str(blob)))
            found.results_file = blob
        except (InputError, TypeError, ValueError) as error:
            found.problem = ("unreadable_results", str(error))
    return list(episodes.values())
