"""Everything that `status` reports, gathered."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from coworld_bundle.status.standing import Standing, settle_requests, standings
from coworld_bundle.status.taking_in import journal_of_today
from coworld_bundle.status.unfinished import Unfinished, unfinished
from coworld_refit.journaling import holds_rehearsed_weights
from coworld_shared import journal
from coworld_shared.best import Best, best_versions
from coworld_shared.errors import MALFORMED, InputError, PlatformError
from coworld_shared.files import nearest, project_root
from coworld_shared.journal import Entry
from coworld_shared.platform.auth import is_loopback, load_token, resolve_server
from coworld_shared.platform.client import Client
from coworld_shared.policy import PolicyRef
from coworld_shared.preferences import Preferences
from coworld_shared.terminal import shown
from coworld_shared.text import parse_toml, read_text

_RECENT = timedelta(days=7)


@dataclass(frozen=True)
class Spent:
    credits: float
    last_week: float
    rehearsal: float
    """The sandbox's pretend credits."""

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Spent":
        real = [entry for entry in entries if not entry.rehearsal]
        recent = (entry for entry in real if journal.now() - entry.at <= _RECENT)
        rehearsed = (entry for entry in entries if entry.rehearsal)
        return cls(*(round(sum(entry.credits for entry in each), 2) for each in (real, recent, rehearsed)))


@dataclass(frozen=True)
class Overview:
    entries: list[Entry]
    """The oldest first."""
    best: dict[str, Best]
    unfinished: list[Unfinished]
    standings: list[Standing]
    unchecked: str | None
    """Why the platform was not asked."""
    warnings: list[str]
    is_in_doubt: bool
    """An entry that cannot be read may have made another version the best."""

    @property
    def spent(self) -> Spent:
        return Spent.of(self.entries)


def overview(server: str | None, league: str | None, *, ask_the_platform: bool = True) -> Overview:
    found = journal_of_today()
    entries = found.entries
    places: list[Standing] = []
    unchecked = None
    if ask_the_platform:
        try:
            places = _ask(resolve_server(server), entries, league)
        except PlatformError as error:
            unchecked = str(error).partition(". ")[0].rstrip(".")
        if not unchecked and any(entry.kind == "request" and not entry.finished for entry in entries):
            entries = journal_of_today().entries
    warnings = [*_on_weights(entries), *_on_the_journal(), *(f"Skipped: {fault}" for fault in found.damaged)]
    best = best_versions(entries)
    if league:
        best = {name: own for name, own in best.items() if own.entry.is_in(league)}
        entries = [entry for entry in entries if entry.is_in(league) or not (entry.league or entry.game)]
    return Overview(entries, best, unfinished(entries), places, unchecked, warnings, bool(found.unread_evidence))


def _ask(server: str, entries: Sequence[Entry], league: str | None) -> list[Standing]:
    if load_token(server) is None and not is_loopback(server):
        raise PlatformError("There is no login (`softmax login`).")
    with Client.connect(server, patient=False) as client:
        settle_requests(client, entries)
        return standings(client, entries, league)


def _on_weights(entries: Sequence[Entry]) -> Iterator[str]:
    files = [project_root() / entry.weights for entry in entries if entry.weights]
    config = nearest("refit.toml")
    if config:
        with suppress(InputError, *MALFORMED):
            files.append(config.parent / parse_toml(read_text(config), config.name)["weights"])
    for file in filter(holds_rehearsed_weights, dict.fromkeys(map(Path.resolve, files))):
        yield f"{shown(file)} was fitted on sandbox games. Do not ship it: refit on league games, or roll it back."


def _on_the_journal() -> Iterator[str]:
    try:
        if not Preferences().values.get("journal", True):
            yield "The journal is off, by user_preferences.md, so another checkout will know none of this."
    except InputError as error:
        yield f"Nothing is written to the journal until this is mended: {error}"


def matching(entries: Sequence[Entry], words: Sequence[str]) -> list[Entry]:
    """Those that have every word. A version must be one of an entry's own, so that v1 does not find v12."""

    def has(entry: Entry, word: str) -> bool:
        version = PolicyRef.parse(word)
        if version.version is not None:
            return any(map(version.covers, entry.versions))
        texts = (entry.kind, str(entry), entry.finding, entry.league, entry.game, entry.setup, *entry.requests)
        return word.casefold() in " ".join([*filter(None, texts), *entry.versions]).casefold()

    return [entry for entry in entries if all(has(entry, word) for word in words)]
