"""Which episodes a command line means."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from coworld_requests.lookup import find_division, find_league, policy_versions
from coworld_shared.episodes.model import NEVER
from coworld_shared.errors import InputError
from coworld_shared.files import digest, slug
from coworld_shared.platform.client import MAX_IDS, Client
from coworld_shared.platform.links import ids_in
from coworld_shared.platform.models import EpisodeRow
from coworld_shared.policy import UUID

DEFAULT_LIMIT = 100
"""For a division or a policy, whose history has no end."""

_KINDS = {"ereq": "episodes", "xreq": "requests", "batch": "requests", "round": "rounds", "div": "divisions"}


@dataclass(frozen=True)
class Selection:
    """The union of everything named. `limit` keeps the newest of each policy or division; 0 keeps all."""

    requests: tuple[str, ...] = ()
    episodes: tuple[str, ...] = ()
    rounds: tuple[str, ...] = ()
    divisions: tuple[str, ...] = ()
    policies: tuple[str, ...] = ()
    league: str | None = None
    limit: int | None = None

    def including(self, typed: Iterable[str], kind: str | None = None) -> "Selection":
        """Add ids, or Observatory URLs that hold them. An id's prefix says what it is, whichever flag it came by."""
        added: dict[str, Any] = {name: getattr(self, name) for name in _KINDS.values()}
        for text in typed:
            plain, ids = text.strip(), ids_in(text)
            if kind == "episodes" and re.fullmatch(UUID, plain):
                ids = [f"ereq_{plain}"]
            additions = [(_KINDS[id_.partition("_")[0]], id_) for id_ in ids]
            if not ids and kind == "divisions":
                additions = [(kind, plain)]
            elif not ids:
                raise InputError(
                    f"{plain.partition('?')[0]!r} is not an id or an Observatory link. Ids start with xreq_ (request), "
                    "ereq_ (episode), round_ or div_, and end in a whole UUID."
                )
            for name, value in additions:
                added[name] = tuple(dict.fromkeys([*added[name], value]))
        return replace(self, **added)

    @property
    def names(self) -> list[str]:
        return [*self.requests, *self.episodes, *self.rounds, *self.divisions, *self.policies]

    @property
    def folder_name(self) -> str:
        """The same for the same selection, so that a rerun resumes."""
        first, *others = sorted(self.names)
        return slug(first) + (f"-and-{len(others)}-more-{digest(others, 6)}" if others else "")


def past_rows(client: Client, selection: Selection) -> tuple[list[EpisodeRow], list[str]]:
    """The rows of everything selected except its requests, and a sentence for each cut that was made."""
    rows = [client.episode(episode_id) for episode_id in selection.episodes]
    rows += [row for round_id in selection.rounds for row in client.round_episodes(round_id)]
    limit = DEFAULT_LIMIT if selection.limit is None else selection.limit
    cuts = []

    def newest(name: str, histories: Iterable[Iterator[EpisodeRow]]) -> list[EpisodeRow]:
        found = [row for history in histories for row in islice(_finished(history), limit + 1 if limit else None)]
        found.sort(key=lambda row: (row.created_at or NEVER, row.job_index), reverse=True)
        if limit and len(found) > limit:
            cuts.append(f"{name} has more episodes than the newest {limit} taken. Pass -n N for more, or -n 0 for all.")
        return found[: limit or None]

    league = find_league(client, selection.league) if selection.league else None
    for typed in selection.divisions:
        division = find_division(client, typed, league)
        history = (row for played in client.rounds(division.id) for row in client.round_episodes(played.id))
        rows += newest(division.name, [history])
    for typed in selection.policies:
        summaries = newest(typed, (client.policy_episodes(version.id) for version in policy_versions(client, typed)))
        have = {row.id for row in rows}
        rows += _hydrated(client, [summary for summary in summaries if summary.id not in have])
    return [_with_game(client, row) for row in {row.id: row for row in reversed(rows)}.values()], cuts


def _finished(rows: Iterable[EpisodeRow]) -> Iterator[EpisodeRow]:
    """Finished rows, once each: a listing that grows while it is paged repeats some."""
    seen = set()
    for row in rows:
        if row.finished and row.status != "cancelled" and row.id not in seen:
            seen.add(row.id)
            yield row


def _hydrated(client: Client, summaries: list[EpisodeRow]) -> Iterator[EpisodeRow]:
    for start in range(0, len(summaries), MAX_IDS):
        chunk = summaries[start : start + MAX_IDS]
        bulk = {row.id: row for row in client.episode_results([summary.id for summary in chunk])}
        for summary in chunk:
            if summary.status == "failed":  # only the full row says which seat is to blame
                yield client.episode(summary.id)
            else:
                yield EpisodeRow.parse({**summary.raw, **bulk.get(summary.id, summary).raw})


def _with_game(client: Client, row: EpisodeRow) -> EpisodeRow:
    """Bulk rows do not name the game or its version, and versions must never be pooled unknowingly."""
    if row.coworld_version or not row.coworld_id:
        return row
    coworld = client.coworld(row.coworld_id)
    return EpisodeRow.parse({**row.raw, "coworld_name": coworld.name, "coworld_version": coworld.version})
