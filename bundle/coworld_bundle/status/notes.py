"""What people add to the journal by hand."""

import uuid
from collections.abc import Sequence

from coworld_shared import journal
from coworld_shared.best import league_of, places_in, refuse_trials
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.journal import Entry
from coworld_shared.policy import PolicyRef
from coworld_shared.preferences import Preferences
from coworld_shared.words import listing


def add_note(typed: str, text: str, league: str | None, entries: Sequence[Entry]) -> Entry:
    if not text.strip():
        raise InputError('Give the note after the version, as in: status note rookie:v2 "Hunts at once."')
    version = _label(typed, entries)
    return _written(version, f"{version}: {' '.join(text.split())}", league, None)


def call_best(typed: str, why: str, league: str | None, entries: Sequence[Entry]) -> Entry:
    version = _label(typed, entries)
    refuse_trials([version], entries)
    question = f"The human calls {version} the best. {why}".strip()
    return _written(version, question, league or _only_league(version, entries), version)


def _label(typed: str, entries: Sequence[Entry]) -> str:
    """As the journal spells it, if it knows the version."""
    ref = PolicyRef.parse(typed)
    if ref.version is None:
        raise InputError(f"{typed!r} is not a version. Give it as NAME:vN.")
    return next((label for entry in entries for label in entry.versions if ref.covers(label)), str(ref))


def _only_league(version: str, entries: Sequence[Entry]) -> str | None:
    placed = [entry for entry in entries if entry.league or entry.game]
    name = PolicyRef(PolicyRef.parse(version).name)
    own = [entry for entry in placed if any(map(name.covers, entry.versions))]
    known = places_in(placed)
    leagues = sorted({league_of(entry, known) for entry in places_in(own or placed)})
    if len(leagues) > 1:
        raise InputError(
            f"{name if own else 'This repository'} has played in {listing(leagues)}. Say which with --league."
        )
    return next(iter(leagues), None)


def _written(version: str, question: str, league: str | None, winner: str | None) -> Entry:
    if not Preferences().values.get("journal", True):
        raise InputError("The journal is off. To keep this, take `journal = false` out of user_preferences.md.")
    id_ = uuid.uuid4().hex[:10]
    entry = Entry(
        id=id_, kind="note", at=journal.now(), question=question, versions=[version], league=league, winner=winner
    )
    entry = journal.write(entry)
    if not journal.has(entry):
        raise CoworldError("The note could not be saved.")
    return entry
