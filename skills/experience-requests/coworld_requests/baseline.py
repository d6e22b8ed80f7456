"""The baseline that an A/B takes when none is named."""

from coworld_requests.brief import Brief
from coworld_requests.lookup import find_arena
from coworld_shared import journal
from coworld_shared.best import best_in
from coworld_shared.errors import InputError
from coworld_shared.platform.client import Client


def best_version(client: Client, brief: Brief) -> tuple[str, str]:
    """Its label, and a sentence that says so."""
    if not journal.is_on():
        raise InputError("The journal is off in user_preferences.md, so there is no default. Give --baseline NAME:vN.")
    found = journal.read()
    if found.unread_evidence:
        raise InputError(
            f"The best version is in doubt, since the journal cannot all be read: {found.unread_evidence[0]} "
            "Until then, give --baseline NAME:vN."
        )
    arena = find_arena(client, league=brief.league, division=brief.division)
    league = arena.league.name if arena.league else None
    best = best_in(found.entries, league, arena.coworld.name)
    if best is None:
        raise InputError(
            f"No version is known to be the best in {league} yet. Give --baseline NAME:vN, or record the human's word "
            "with `status best NAME:vN`."
        )
    return best.version, f"The baseline is {best.version}, the best version in {league} {best.basis}."
