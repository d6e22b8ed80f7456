"""The one way from files to episodes. Nothing else opens a results file."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from coworld_shared.blobs import Blob
from coworld_shared.episodes.layouts import EpisodeFiles, find, seat_of
from coworld_shared.episodes.model import NEVER, Episode, EpisodeSet
from coworld_shared.episodes.records import Index
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import in_its_checkout
from coworld_shared.games import game_for
from coworld_shared.games.scoresheet import Seat
from coworld_shared.platform.models import EpisodeRow, Json, Participant
from coworld_shared.replays import find_replay, summarise_replay


def read_episodes(*paths: Path | str) -> EpisodeSet:
    """Every episode under `paths`, once each, in creation order. A damaged one is excluded, never dropped."""
    episodes = scan(map(Path, paths))
    if not episodes.episodes:
        raise InputError(
            f"No episodes in {episodes.source}: nothing there is an episode row, a results file or a replay. "
            "Check the path, or download some with `fetch`."
        )
    return episodes


def scan(paths: Iterable[Path]) -> EpisodeSet:
    """As `read_episodes`, for a folder that may not have filled yet."""
    paths = tuple(dict.fromkeys(paths))
    by_id: dict[str, EpisodeFiles] = {}
    rows: dict[str, EpisodeRow] = {}
    indexes: list[Index] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Pass a folder of episodes.")
        for found in find(path):
            if isinstance(found, Index):
                indexes.append(found)
                continue
            found.id = found.id or _local_id(found)
            _keep_row(found, found.id, rows)
            by_id[found.id] = _merged(by_id[found.id], found) if found.id in by_id else found
    asked = {id_: (created or NEVER, job) for index in indexes for id_, (created, job) in index.episodes.items()}
    absent = tuple(sorted(order for id_, order in asked.items() if id_ not in by_id))
    requested = planned = None
    if indexes and by_id.keys() <= asked.keys():  # a count of requests means something only if it covers all
        unsent = sum(max(0, index.requested - len(index.episodes)) for index in indexes)
        requested = planned = len(asked) + unsent
        if len(indexes) == 1:
            planned = indexes[0].planned or requested
    episodes = [_assemble(id_, by_id.pop(id_), rows.pop(id_, None)) for id_ in list(by_id)]
    episodes.sort(key=lambda episode: episode.order)
    growing = any(index.growing for index in indexes)
    return EpisodeSet(tuple(episodes), paths, requested, absent, planned, growing)


def _local_id(found: EpisodeFiles) -> str:
    """An id for an episode that the platform never named. Equal results alone do not make two games one."""
    if replay := find_replay(found.others):
        identity = replay.stored()
    else:
        file = found.results_file or Blob(found.path)
        identity = ascii((in_its_checkout(file.path), file.member, found.results)).encode()
    return f"local_{hashlib.sha256(identity).hexdigest()[:24]}"


def _keep_row(found: EpisodeFiles, episode_id: str, rows: dict[str, EpisodeRow]) -> None:
    """Keep the best row seen for each episode, parsed: its JSON is many times larger, and there can be thousands."""
    document = found.row
    found.row = None
    if document is None:
        return
    try:
        row = replace(EpisodeRow.parse(document), raw={"rehearsal": document.get("rehearsal"), "fields": len(document)})
    except MALFORMED as error:
        found.problem = ("unreadable_row", f"{found.path}: {error!r}")
        return
    rows[episode_id] = max(rows.get(episode_id, row), row, key=lambda seen: (seen.finished, seen.raw["fields"]))


def _merged(first: EpisodeFiles, second: EpisodeFiles) -> EpisodeFiles:
    """One episode from two sightings of it, keeping the better of each part."""
    best, other = sorted((first, second), key=lambda found: found.results is None)
    problem = best.problem or (other.problem if best.results is None else None)
    return replace(best, others=list(dict.fromkeys(best.others + other.others)), problem=problem)


def _assemble(episode_id: str, found: EpisodeFiles, row: EpisodeRow | None) -> Episode:
    slots = {blob: seat_of(blob) for blob in found.others}
    files = tuple(blob for blob, slot in slots.items() if slot is None and not blob.name.endswith(".log"))
    seat_files = tuple((slot, blob) for blob, slot in slots.items() if slot is not None)
    if row and found.problem and found.problem[0] == "unreadable_row":  # another copy had a good one
        found.problem = None
    row = row or EpisodeRow.parse({"id": episode_id})
    results = found.results
    name = row.coworld_name
    if results is None and not row.scores and row.status == "completed" and not found.problem:
        summary = summarise_replay(files)
        name = name or summary.game
        results = {"scores": summary.scores} if summary.scores else None
        if summary.scores and not row.participants:
            row = replace(row, participants=_named_seats(len(summary.scores), summary.policies, found.ours))
    episode = Episode(
        id=episode_id,
        path=found.path,
        results=found.results_file,
        files=files,
        seat_files=seat_files,
        game=game_for(name, results),
        started=row.started_at is not None or row.status != "cancelled",
        rehearsal=bool(row.raw.get("rehearsal")),
        request_id=row.request_id,
        coworld_name=name,
        game_version=row.coworld_version,
        variant=row.variant,
        config=row.config,
        created_at=row.created_at,
        job_index=row.job_index,
    )
    if row.status == "cancelled":
        return _unjudged(episode, row, "cancelled")
    if row.status == "failed" or row.error_type:
        return replace(_unjudged(episode, row, row.error_type or "failed", row.error), dead=True)
    if found.problem:
        return _unjudged(episode, row, *found.problem)
    if results is None and not (row.finished and row.scores):
        return _unjudged(episode, row, "no_results" if row.finished else "unfinished")
    try:
        return _judged(episode, row, results)
    except MALFORMED as error:
        return _unjudged(episode, row, "unreadable_results", f"{found.results_file or found.path}: {error}")


def _unjudged(episode: Episode, row: EpisodeRow, reason: str, detail: str | None = None) -> Episode:
    blamed = row.failed_slot if row.error_type == "player_error" else None
    seats = tuple(Seat(who.slot, who.label, who, at_fault=who.slot == blamed) for who in row.participants)
    return replace(episode, seats=seats, excluded=reason, detail=detail)


def _named_seats(seats: int, policies: Sequence[str | None], ours: Sequence[int]) -> tuple[Participant, ...]:
    """Seats as a replay and its metadata name them."""
    names = dict(enumerate(policies))
    return tuple(Participant(n, policy_name=names.get(n) or ("ours" if n in ours else None)) for n in range(seats))


def _judged(episode: Episode, row: EpisodeRow, results: Json | None) -> Episode:
    row_scores = [row.scores[slot] for slot in sorted(row.scores)]
    scores = row_scores if results is None else [float(score) for score in results["scores"]]
    if not scores or not all(map(math.isfinite, scores)):
        raise ValueError("`scores` should hold one number for each seat")
    seating = row.participants or tuple(Participant(slot) for slot in range(len(scores)))
    if [who.slot for who in seating] != list(range(len(scores))):
        return _unjudged(episode, row, "seat_count_mismatch", f"{len(seating)} seats, {len(scores)} scores")
    outcome = episode.game.outcome(scores, results, episode.config or {})
    cautions = []
    if episode.rehearsal:
        cautions.append("replayed by the sandbox. This is a rehearsal, and says nothing about your own policy.")
    if results is None:
        cautions.append("no results file, so only the row's scores are known: no natural roles or game statistics.")
    elif row_scores and row_scores != scores and not _close(row_scores, scores):
        cautions.append("the row and the results give different scores, so the files may not belong together.")
    if not row.participants:
        cautions.append("no episode row, so seats are named by slot.")
    seats = tuple(
        Seat(
            slot,
            who.label,
            who,
            outcome.roles[slot],
            scores[slot],
            outcome.wins[slot],
            slot in outcome.at_fault,
            {name: values[slot] for name, values in outcome.stats.items()},
        )
        for slot, who in enumerate(seating)
    )
    return replace(
        episode,
        seats=seats,
        excluded=outcome.failure,
        dead=outcome.failure is not None,
        scoring=outcome.scoring,
        cautions=tuple(cautions),
    )


def _close(first: list[float], second: list[float]) -> bool:
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-4) for a, b in pairs)
