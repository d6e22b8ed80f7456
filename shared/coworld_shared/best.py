"""The best version in each league, worked out from the journal, so that it too survives a merge."""

import shlex
from collections.abc import Sequence

from coworld_shared.journal import Entry

ANY_LEAGUE = "any league"


def best_versions(entries: Sequence[Entry]) -> dict[str, Entry]:
    """By league, the entry that made its `winner` the best.

    The human's word always does. A result does if it is real, would support a submission, and beat the best so far.
    """
    best: dict[str, Entry] = {}
    places = list({(entry.league, entry.league_id, entry.game): entry for entry in entries}.values())
    for entry in entries:
        if entry.winner and not entry.rehearsal:
            league = league_of(entry, places)
            holder = best.get(league) or best.get(ANY_LEAGUE)
            if entry.kind == "note" or holder is None or entry.baseline == holder.winner:
                best[league] = entry
    return best


def league_of(entry: Entry, entries: Sequence[Entry]) -> str:
    """As the platform spells it, if any entry knows."""
    spellings = (other.league for other in entries if other.league_id and other.is_in(entry.league, entry.game))
    typed = (other.league for other in entries if other.league and other.is_in(entry.league, entry.game))
    return next(spellings, None) or next(typed, None) or entry.game or ANY_LEAGUE


def best_in(entries: Sequence[Entry], league: str | None, game: str | None) -> Entry | None:
    best = best_versions(entries)
    return next((entry for entry in best.values() if entry.is_in(league, game)), best.get(ANY_LEAGUE))


def basis(entry: Entry) -> str:
    """Why its winner is the best."""
    if entry.kind == "note":
        return f"by the human's word of {entry.day}"
    return f"since it beat {entry.baseline} on {entry.day}"


def submit_command(version: str, league_id: str | None, server: str | None) -> str:
    """The official one. It is for the human to run, and it does not read COGAMES_API_URL."""
    words = ["coworld", "submit", version, "--league", league_id or "LEAGUE_ID"]
    command = shlex.join([*words, "--server", server] if server else words)
    return command if league_id else f"{command}  (`request resolve` lists the ids)"
