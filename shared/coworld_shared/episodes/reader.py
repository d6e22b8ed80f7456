"""The one way from files to episodes. Nothing else opens a results file."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from coworld_shared.blobs import Blob
from coworld_shared.episodes.layouts import Index, Pieces, find, seat_of
from coworld_shared.episodes.model import NEVER, Episode, EpisodeSet, Order, Seat
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import in_its_checkout
from coworld_shared.games import game_for
from coworld_shared.platform.models import EpisodeRow, Json, Participant, moment
from coworld_shared.replays import find_replay, look_inside
from coworld_shared.words import listing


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
    paths = list(dict.fromkeys(paths))
    by_id: dict[str, Pieces] = {}
    rows: dict[str, EpisodeRow] = {}
    asked: dict[str, Order] = {}
    plans: list[Json] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Pass a folder of episodes.")
        for found in find(path):
            if isinstance(found, Index):
                plans.append(found.document)
                listed = found.document["episodes"]
                asked |= {id_: (moment(created) or NEVER, job) for id_, (created, job) in listed.items()}
            else:
                found.id = found.id or _local_id(found)
                _keep_row(found, found.id, rows)
                by_id[found.id] = _merged(by_id[found.id], found) if found.id in by_id else found
    # A count of requests means something only if it covers every episode found.
    unsent = sum(max(0, plan["requested"] - len(plan["episodes"])) for plan in plans)
    requested = len(asked) + unsent if plans and by_id.keys() <= asked.keys() else None
    planned = (plans[0].get("planned") if len(plans) == 1 and requested is not None else None) or requested
    absent = tuple(sorted(order for id_, order in asked.items() if id_ not in by_id))
    episodes = sorted(
        (_assemble(id_, by_id.pop(id_), rows.pop(id_, None)) for id_ in list(by_id)), key=lambda episode: episode.order
    )
    return EpisodeSet(
        tuple(episodes), listing(paths, 4), requested, absent, planned, any(plan.get("growing") for plan in plans)
    )


def _local_id(pieces: Pieces) -> str:
    """An id for an episode that the platform never named. Equal results alone do not make two games one."""
    if replay := find_replay(pieces.files):
        identity = replay.stored()
    else:
        file = pieces.results_file or Blob(pieces.path)
        identity = ascii((in_its_checkout(file.path), file.member, pieces.results)).encode()
    return f"local_{hashlib.sha256(identity).hexdigest()[:24]}"


def _keep_row(pieces: Pieces, episode_id: str, rows: dict[str, EpisodeRow]) -> None:
    """Keep the best row seen for each episode, parsed: its JSON is many times larger, and there can be thousands."""
    document, pieces.row = pieces.row, None
    if document is None:
        return
    try:
        row = replace(EpisodeRow.parse(document), raw={"rehearsal": document.get("rehearsal"), "fields": len(document)})
    except MALFORMED as error:
        pieces.problem = ("unreadable_row", f"{pieces.path}: {error!r}")
        return
    rows[episode_id] = max(rows.get(episode_id, row), row, key=lambda seen: (seen.finished, seen.raw["fields"]))


def _merged(first: Pieces, second: Pieces) -> Pieces:
    """One episode from two sightings of it, keeping the better of each piece."""
    best, other = (first, second) if first.results is not None or second.results is None else (second, first)
    problem = best.problem or (other.problem if best.results is None else None)
    return replace(best, files=list(dict.fromkeys(best.files + other.files)), problem=problem)


def _assemble(episode_id: str, pieces: Pieces, row: EpisodeRow | None) -> Episode:
    slots = {blob: seat_of(blob) for blob in pieces.files}
    files = tuple(blob for blob, slot in slots.items() if slot is None and not blob.name.endswith(".log"))
    seat_files = tuple((slot, blob) for blob, slot in slots.items() if slot is not None)
    episode = Episode(episode_id, pieces.path, results=pieces.results_file, files=files, seat_files=seat_files)
    if row and pieces.problem and pieces.problem[0] == "unreadable_row":  # another copy had a good one
        pieces.problem = None
    row = row or EpisodeRow.parse({"id": episode_id})
    results, name = pieces.results, row.coworld_name
    if results is None and not row.scores and row.status == "completed" and not pieces.problem:
        inside = look_inside(files)
        name, results = name or inside.game, {"scores": inside.scores} if inside.scores else None
        if inside.scores and not row.participants:
            row = replace(row, participants=_named_seats(len(inside.scores), inside.policies, pieces.ours))
    episode = replace(
        episode,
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
    if pieces.problem:
        return _unjudged(episode, row, *pieces.problem)
    if results is None and not (row.finished and row.scores):
        return _unjudged(episode, row, "no_results" if row.finished else "unfinished")
    try:
        return _judged(episode, row, results)
    except MALFORMED as error:
        return _unjudged(episode, row, "unreadable_results", f"{pieces.results_file or pieces.path}: {error}")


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
