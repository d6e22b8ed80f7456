"""The rows of episodes that have been played: of rounds, divisions and policies."""

from collections.abc import Iterable, Iterator
from itertools import islice

from coworld_artifacts.selection import Selection
from coworld_requests.lookup import find_division, find_league, policy_versions
from coworld_shared.episodes.model import NEVER
from coworld_shared.period import Period
from coworld_shared.platform.client import MAX_IDS, Client
from coworld_shared.platform.models import EpisodeRow

DEFAULT_LIMIT = 100
"""For a division or a policy, whose history has no end."""
_READ_PAST_THE_START = 200


def past_rows(client: Client, selection: Selection) -> tuple[list[EpisodeRow], list[str]]:
    """The rows of everything selected except its requests, and a sentence for each cut that was made."""
    rows = [client.episode(episode_id) for episode_id in selection.episodes]
    rows += [row for round_id in selection.rounds for row in client.round_episodes(round_id)]
    usual_limit = 0 if selection.period.since else DEFAULT_LIMIT
    limit = usual_limit if selection.limit is None else selection.limit
    cuts = []

    def newest(name: str, histories: Iterable[Iterator[EpisodeRow]]) -> list[EpisodeRow]:
        most = limit + 1 if limit else None
        found = [row for history in histories for row in islice(_finished(_within(selection.period, history)), most)]
        found.sort(key=lambda row: (row.created_at or NEVER, row.job_index), reverse=True)
        if limit and len(found) > limit:
            cuts.append(f"{name} has more episodes than the newest {limit} taken. Pass -n N for more, or -n 0 for all.")
        return found[: limit or None]

    league = find_league(client, selection.league) if selection.league else None
    for typed in selection.divisions:
        division = find_division(client, typed, league)
        rounds = (
            played for played in client.rounds(division.id) if not selection.period.ended_before(played.created_at)
        )
        history = (row for played in rounds for row in client.round_episodes(played.id))
        rows += newest(division.name, [history])
    for typed in selection.policies:
        summaries = newest(typed, (client.policy_episodes(version.id) for version in policy_versions(client, typed)))
        have = {row.id for row in rows}
        rows += _hydrated(client, [summary for summary in summaries if summary.id not in have])
    distinct = {row.id: row for row in reversed(rows)}
    return [_with_game(client, row) for row in distinct.values()], cuts


def _within(period: Period, history: Iterable[EpisodeRow]) -> Iterator[EpisodeRow]:
    """A history is only roughly newest first, so it is read for some way past the period's start."""
    older = 0
    for row in history:
        older = older + 1 if period.began_after(row.created_at) else 0
        if older > _READ_PAST_THE_START:
            return
        if period.holds(row.created_at):
            yield row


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
