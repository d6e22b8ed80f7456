"""The one way from files to episodes. Nothing else judges a results file."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from coworld_shared.blobs import Blob
from coworld_shared.episodes.exits import find_exits
from coworld_shared.episodes.layouts import EpisodeFiles, find, seat_of, seats_of
from coworld_shared.episodes.manifests import published_near
from coworld_shared.episodes.model import NEVER, Episode, EpisodeSet, Origin
from coworld_shared.episodes.records import PLAYED_LOCALLY, Index, WriteOff
from coworld_shared.episodes.scoring import NO_TEAMS, read_together, scored
from coworld_shared.episodes.shelf import Shelf
from coworld_shared.episodes.stops import with_stops
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import in_its_checkout
from coworld_shared.games.registry import Registry
from coworld_shared.games.results import Results, require_numbers
from coworld_shared.games.scoresheet import Seat
from coworld_shared.platform.models import EpisodeRow, Json, Participant
from coworld_shared.replays import find_replay, named_game, summarise_replay

_PATHS_LOOKED_AROUND = 8
"""For a manifest. A shell's pattern can give thousands, which then share their surroundings."""

_FOREIGN = "nothing shows that it is of an episode"
_LOCAL = "local_"


def read_episodes(*paths: Path | str) -> EpisodeSet:
    """Every episode under `paths`, once each, in creation order. A damaged one is excluded, never dropped."""
    episodes = scan(map(Path, paths))
    if not episodes.episodes:
        cause = f"No episodes in {episodes.source}: nothing there is an episode row, a results file or a replay."
        raise InputError(" ".join([cause, *episodes.skipped_lines(), "Check the path, or download some with `fetch`."]))
    return episodes


def scan(paths: Iterable[Path], shelf: Shelf | None = None) -> EpisodeSet:
    """As `read_episodes`, for a folder that may not have filled yet. What a `shelf` holds is not read again."""
    known = shelf.unchanged() if shelf else {}
    paths = tuple(dict.fromkeys(paths))
    by_id: dict[str, EpisodeFiles] = {}
    rows: dict[str, EpisodeRow] = {}
    indexes: list[Index] = []
    skipped: dict[Path, str] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Pass a folder of episodes.")
        for found in find(path, skipped, known):
            if isinstance(found, Index):
                indexes.append(found)
                continue
            if found.is_foreign:
                skipped[found.path] = _FOREIGN
                continue
            found.id = found.id or _local_id(found)
            _keep_row(found, found.id, rows)
            by_id[found.id] = _merged(by_id[found.id], found) if found.id in by_id else found
    published = {name: facts for path in paths[:_PATHS_LOOKED_AROUND] for name, facts in published_near(path).items()}
    registry = Registry(published | {name: facts for index in indexes for name, facts in index.games.items()})
    if shelf:
        registry = shelf.same_registry(registry)
    episodes = {id_: _assemble(id_, by_id.pop(id_), rows.pop(id_, None), registry) for id_ in list(by_id)}
    if shelf:
        shelf.keep(episodes.values())
        episodes |= {episode.id: episode for episode in known.values()}
    write_offs = {id_: write_off for index in indexes for id_, write_off in index.written_off.items()}
    for id_ in write_offs.keys() & episodes.keys():
        episodes[id_] = _written_off(episodes[id_], write_offs[id_])
    for stranger in _strangers(episodes.values()):
        skipped[Path(str(stranger.results or stranger.path))] = _FOREIGN
        del episodes[stranger.id]
    episodes = {episode.id: episode for episode in read_together(list(episodes.values()))}
    _refuse_fields_that_all_lack(episodes.values())
    asked = {id_: (created or NEVER, job) for index in indexes for id_, (created, job) in index.episodes.items()}
    absent = tuple(sorted(order for id_, order in asked.items() if id_ not in episodes))
    requested = planned = None
    if indexes and episodes.keys() <= asked.keys():  # a count of requests means something only if it covers all
        unsent = sum(max(0, index.requested - len(index.episodes)) for index in indexes)
        requested = planned = len(asked) + unsent
        if len(indexes) == 1:
            planned = indexes[0].planned or requested
    in_order = tuple(sorted(episodes.values(), key=lambda episode: episode.order))
    growing = any(index.growing for index in indexes)
    is_planned = bool(planned and len(indexes) == 1 and indexes[0].planned)
    return EpisodeSet(in_order, paths, requested, absent, planned, growing, skipped, is_planned)


def read_folder(folder: Path, registry: Registry) -> Episode:
    """The one episode in a folder that we wrote, for a caller that takes games one by one."""
    sightings = [found for found in find(folder, {}) if isinstance(found, EpisodeFiles)]
    found = next((each for each in sightings if each.path == folder), EpisodeFiles(folder))
    episode_id = found.id or _local_id(found)
    rows: dict[str, EpisodeRow] = {}
    _keep_row(found, episode_id, rows)
    return _assemble(episode_id, found, rows.get(episode_id), registry)


def _strangers(episodes: Collection[Episode]) -> list[Episode]:
    """Other tools write `scores` too. Among the episodes of a named game, results of no game and no id are theirs."""
    nameless = [episode for episode in episodes if episode.game_name == "unknown"]
    local = [each for each in nameless if each.id.startswith(_LOCAL) and each.excluded != "unreadable_zip"]
    if len(local) > len(episodes) - len(nameless):
        return []
    return [episode for episode in local if not find_replay(episode.files)]


def _written_off(episode: Episode, write_off: WriteOff) -> Episode:
    seats = tuple(Seat(s.slot, s.policy, s.who, at_fault=s.policy == write_off.blamed) for s in episode.seats)
    return replace(episode, seats=seats, excluded=write_off.reason, dead=write_off.reason == "hung", lacking=None)


def _refuse_fields_that_all_lack(episodes: Iterable[Episode]) -> None:
    """One episode may lack a field. If all of a game's do, its description is wrong."""
    by_game = defaultdict(list)
    for episode in episodes:
        if episode.lacking is not None:
            by_game[episode.game].append(episode.lacking)
    for game, lacking in by_game.items():
        for key, name in sorted(frozenset.intersection(*lacking)):
            description = game.stated_in(key)
            if description is None or description.is_built_in:
                continue
            fault = f"names the field `{name}`, which none of these {len(lacking)} results has"
            if (key, name) == NO_TEAMS:
                fault = f"leaves seats without a team in all these {len(lacking)} games; slots count from 0"
            fix = "Correct it, or take it out."
            if key == "failed_when" and all(isinstance(value, str) for value in game.stated["failed_when"][name]):
                fix += " If the game writes that field only at times, add `false` to its list."
            raise InputError(f"{description.place(key, name)}: `{key}` {fault}. {fix}")


def _local_id(found: EpisodeFiles) -> str:
    """An id for an episode that the platform never named. Equal results alone do not make two games one."""
    replay = find_replay(found.others)
    if replay:
        with suppress(InputError):
            return _LOCAL + replay.sha256()[:24]
    file = found.results_file or Blob(found.path)
    identity = ascii((in_its_checkout(file.path), file.member, found.results)).encode()
    return _LOCAL + hashlib.sha256(identity).hexdigest()[:24]


def _keep_row(found: EpisodeFiles, episode_id: str, rows: dict[str, EpisodeRow]) -> None:
    """Keep the best row seen for each episode, parsed: its JSON is many times larger, and there can be thousands."""
    document = found.row
    found.row = None
    if document is None:
        return
    try:
        marks = {key: document[key] for key in ("rehearsal", PLAYED_LOCALLY) if key in document}
        row = replace(EpisodeRow.parse(document), raw=marks | {"fields": len(document)})
        if abs(row.job_index) >= 2**31:
            raise ValueError("`job_index` is absurdly large")
    except MALFORMED as error:
        found.problem = ("unreadable_row", f"{found.path}: {error!r}")
        return
    rows[episode_id] = max(rows.get(episode_id, row), row, key=lambda seen: (seen.finished, seen.raw["fields"]))


def _merged(first: EpisodeFiles, second: EpisodeFiles) -> EpisodeFiles:
    """One episode from two sightings of it, keeping the better of each part."""
    best, other = sorted((first, second), key=lambda found: found.results is None)
    problem = best.problem or (other.problem if best.results is None else None)
    return replace(best, others=list(dict.fromkeys(best.others + other.others)), problem=problem)


def _assemble(episode_id: str, found: EpisodeFiles, row: EpisodeRow | None, registry: Registry) -> Episode:
    seat_files = tuple((slot, blob) for blob in found.others for slot in seats_of(blob, episode_id))
    exits = find_exits(found.others)
    taken = [*(blob for _, blob in seat_files), exits and exits.file]
    files = tuple(b for b in found.others if not b.name.endswith(".log") and seat_of(b) is None and b not in taken)
    if row and found.problem and found.problem[0] == "unreadable_row":  # another copy had a good one
        found.problem = None
    origin = _origin(row, files)
    row = row or EpisodeRow.parse({"id": episode_id})
    mark = row.raw.get(PLAYED_LOCALLY)
    local = mark if isinstance(mark, dict) else {}
    results = found.results
    name = row.coworld_name
    if results is None and not row.scores and row.status == "completed" and not found.problem:
        summary = summarise_replay(files)
        name = name or summary.game
        results = {"scores": summary.scores} if summary.scores else None
        if summary.scores and not row.participants:
            row = replace(row, participants=_named_seats(len(summary.scores), summary.policies, found.ours))
    name = name or named_game(files)
    episode = Episode(
        id=episode_id,
        path=found.path,
        results=found.results_file,
        files=files,
        seat_files=seat_files,
        exits=exits,
        game=registry.find(name, results, row.coworld_version, row.variant),
        started=row.started_at is not None or row.status != "cancelled",
        origin=origin,
        local_seed=local.get("seed"),
        fingerprint=str(local["replay"]) if local.get("replay") else None,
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
        return with_stops(_judged(episode, row, results))
    except MALFORMED as error:
        return _unjudged(episode, row, "unreadable_results", f"{found.results_file or found.path}: {error}")


def _origin(row: EpisodeRow | None, files: Sequence[Blob]) -> Origin:
    """The sandbox and `play` mark their rows. `coworld run-episode` writes no row, and leaves the game's config."""
    if row and PLAYED_LOCALLY in row.raw:
        return "local"
    if row:
        return "sandbox" if row.raw.get("rehearsal") else "platform"
    return "local" if any(blob.name == "config.json" for blob in files) else "unknown"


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
    if not scores:
        raise ValueError("`scores` should hold one number for each seat")
    require_numbers("`scores`", scores)
    require_numbers("the row's `participant_scores`", row_scores)
    seating = row.participants or tuple(Participant(slot) for slot in range(len(scores)))
    if [who.slot for who in seating] != list(range(len(scores))):
        return _unjudged(episode, row, "seat_count_mismatch", f"{len(seating)} seats, {len(scores)} scores")
    players = [{who.label, who.player_name or who.label} for who in row.participants]
    played = Results(scores, results, episode.config or {}, players)
    episode = scored(episode, seating, played)
    cautions = []
    if results is None:
        cautions.append("no results file, so only the row's scores are known: no natural roles or game statistics.")
    elif row_scores and not (_close(row_scores, scores) or _close(row_scores, [s.score or 0 for s in episode.seats])):
        cautions.append("the row and the results give different scores, so the files may not belong together.")
    if not row.participants and episode.origin != "unknown":
        cautions.append("no episode row names the policies, so seats are named by slot.")
    if any(seat.at_fault for seat in episode.seats) and not episode.excluded:
        cautions.append("a seat stopped playing, and the game was scored all the same. See ops_fail_rate.")
    return replace(episode, cautions=(*episode.cautions, *cautions)) if cautions else episode


def _close(first: Sequence[float], second: Sequence[float]) -> bool:
    if first == second:
        return True
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(math.isclose(a, b, rel_tol=1e-4, abs_tol=1e-4) for a, b in pairs)
