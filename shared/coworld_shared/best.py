"""The best version in each league, worked out from the journal, so that it too survives a merge."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from coworld_shared.concerns import allows
from coworld_shared.errors import InputError
from coworld_shared.journal import Entry

ANY_LEAGUE = "any league"
A_TRIAL = "a trial version of a tuning, which picks the values of its knobs at random"


@dataclass(frozen=True)
class Best:
    version: str
    entry: Entry
    """The human's word, a test that this version won, or one in which the version before it regressed."""
    objection: Entry | None = None
    """A later test in which this version did worse at something."""

    @property
    def basis(self) -> str:
        """Why it is the best, in words that can follow "it is the best"."""
        entry = self.entry
        if entry.kind == "note":
            return f"by the human's word of {entry.day}"
        if entry.winner == self.version:
            return f"since it beat {entry.baseline} on {entry.day}"
        return f"since {entry.losers[0]} regressed against it on {entry.day}"

    @property
    def may_be_submitted(self) -> bool:
        entry = self.entry
        has_won = entry.kind != "note" and entry.winner == self.version
        return has_won and allows("submission", entry.concerns) and self.objection is None


@dataclass
class _Ranking:
    """Who has beaten whom in one league, and who is on top."""

    best: Best | None = None
    beaten_by: dict[str, dict[str, Entry]] = field(default_factory=dict)
    """For each version, those that beat it, the earliest first, each with the test that showed it."""

    def take(self, entry: Entry) -> None:
        if entry.kind == "note":
            self.best = Best(str(entry.winner), entry)
            self.beaten_by.pop(self.best.version, None)
            return
        for better, worse in _pairs(entry):
            self._add(better, worse, entry)
        if self.best and self.best.version in entry.harmed:
            self.best = replace(self.best, objection=entry)
        if entry.winner and self._is_better_evidence(entry):
            self.best = Best(entry.winner, entry)
        while self.best and self.beaten_by.get(self.best.version):
            version, test = next(iter(self.beaten_by[self.best.version].items()))
            self.best = Best(version, test)

    def _add(self, better: str, worse: str, entry: Entry) -> None:
        """The newer result stands, so an older one that would close a circle with it is forgotten."""
        if better == entry.winner:  # its earlier losses are in doubt
            stale = [(rival, better) for rival in self.beaten_by.get(better, {}) if self._trails(rival, worse)]
        else:  # the candidate regressed, so its earlier wins are
            beaten = [version for version, above in self.beaten_by.items() if worse in above]
            stale = [(worse, version) for version in beaten if self._trails(better, version)]
        for winner, loser in stale:
            del self.beaten_by[loser][winner]
        self.beaten_by.setdefault(worse, {})[better] = entry

    def _trails(self, version: str, other: str) -> bool:
        """Whether `version` is `other`, or has lost to it, directly or through other versions."""
        seen = set()
        waiting = {version}
        while waiting:
            current = waiting.pop()
            seen.add(current)
            waiting |= self.beaten_by.get(current, {}).keys() - seen
        return other in seen

    def _is_better_evidence(self, entry: Entry) -> bool:
        """A first win makes a best version. A later win of that version counts if it allows at least as much."""
        if self.best is None:
            return True
        if entry.winner != self.best.version:
            return False
        return allows("submission", entry.concerns) or not self.best.may_be_submitted


def _pairs(entry: Entry) -> Iterator[tuple[str, str]]:
    """What a test has shown, each as the better version and the worse."""
    if not entry.baseline:
        return
    for loser in entry.losers:
        if loser != entry.baseline:
            yield entry.baseline, loser
    if entry.winner and entry.winner != entry.baseline:
        yield entry.winner, entry.baseline


def best_versions(entries: Sequence[Entry]) -> dict[str, Best]:
    """By league. The best version is the human's choice or the first winner, and then whichever has beaten it."""
    places = places_in(entries)
    rankings = {ANY_LEAGUE: _Ranking()}
    anywhere = rankings[ANY_LEAGUE]
    trials = trial_versions(entries)
    for entry in entries:
        if trials.intersection([entry.baseline, entry.winner]):
            continue
        if entry.rehearsal or not (entry.winner or entry.losers or entry.harmed):
            continue
        ranking = rankings.setdefault(league_of(entry, places), _Ranking())
        ranking.best = ranking.best or anywhere.best
        ranking.take(entry)
        if anywhere.best and anywhere.best.version in entry.losers:
            anywhere.best = None
    best = {league: ranking.best for league, ranking in rankings.items() if ranking.best}
    return {league: own for league, own in best.items() if league == ANY_LEAGUE or own != anywhere.best}


def trial_versions(entries: Iterable[Entry]) -> set[str]:
    return {label for entry in entries if not entry.rehearsal for label in entry.trials}


def refuse_trials(labels: Iterable[str], entries: Iterable[Entry]) -> None:
    """A trial is never the best version, nor a side of an A/B."""
    trials = trial_versions(entries).intersection(labels)
    if trials:
        raise InputError(f"{min(trials)} is {A_TRIAL}. Name a version whose knobs each have one value.")


def places_in(entries: Sequence[Entry]) -> list[Entry]:
    """One entry for each way in which a league and its game are named."""
    return list({(entry.league, entry.league_id, entry.game): entry for entry in entries}.values())


def league_of(entry: Entry, entries: Sequence[Entry]) -> str:
    """As the platform spells it, if any entry knows."""
    spellings = (other.league for other in entries if other.league_id and other.is_in(entry.league, entry.game))
    typed = (other.league for other in entries if other.league and other.is_in(entry.league, entry.game))
    return next(spellings, None) or next(typed, None) or entry.game or ANY_LEAGUE


def best_in(entries: Sequence[Entry], league: str | None, game: str | None) -> Best | None:
    best = best_versions(entries)
    return next((own for own in best.values() if own.entry.is_in(league, game)), best.get(ANY_LEAGUE))


def submit_command(version: str, league_id: str | None, server: str | None) -> str:
    """The official one. It is for the human to run, and it does not read COGAMES_API_URL."""
    words = ["coworld", "submit", version, "--league", league_id or "LEAGUE_ID"]
    command = shlex.join([*words, "--server", server] if server else words)
    return command if league_id else f"{command}  (`request resolve` lists the ids)"
