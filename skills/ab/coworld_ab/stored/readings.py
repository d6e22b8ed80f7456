"""What `ab compare` has read before. Games that have answered one question cannot test another."""

from collections.abc import Iterator
from dataclasses import dataclass

from coworld_ab.comparison import OF_THE_RESULT, AuthorsWords, Comparison
from coworld_ab.reporting.retest import Origin
from coworld_ab.stored.journaling import question_in_words, with_figures, with_verdict
from coworld_ab.stored.record import RunRecord
from coworld_requests.ledger import LEDGER_FILE
from coworld_requests.places import known_runs
from coworld_shared import journal
from coworld_shared.best import A_TRIAL, trial_versions
from coworld_shared.concerns import HARMS, Concern, allows, codes
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.files import digest
from coworld_shared.journal import Entry, Reading

_NO_LEAGUE = Concern(
    "league_unchecked",
    "No league was at hand, so nothing checked that these games had its config, its opponents and its present build.",
)


@dataclass(frozen=True)
class OnDisk:
    """Two folders of games, what `ab compare` made of them, and the journal as it was before."""

    base: EpisodeSet
    cand: EpisodeSet
    result: Comparison
    entries: list[Entry]

    def concerns(self) -> Iterator[Concern]:
        """Those that only the history of these games can raise."""
        if self._are_a_runs():
            yield _exploratory("A run bought these games for a question of its own, and its own verdict stands.")
        elif any(self._asks_something_else_of(entry) for entry in self._earlier()):
            yield _exploratory("These games showed no clean gain when they were read with another target or guard.")
        for trial in trial_versions(self.entries) & {self.result.baseline, self.result.candidate}:
            yield Concern("trial_version", f"{trial} is {A_TRIAL}.", "best", f"{trial} is a tuning's trial")
        if allows("best", self.result.concerns):
            yield _NO_LEAGUE

    def league(self) -> Entry | None:
        """The latest real run in their game, if all such runs were in one league."""
        game = self.cand.usable[0].coworld_name
        runs = [entry for entry in self.entries if entry.league_id and not entry.rehearsal and entry.is_in(None, game)]
        is_plain = len({(entry.server, entry.league_id) for entry in runs}) == 1
        return runs[-1] if is_plain else None

    def record(self, result: Comparison, origin: Origin, words: AuthorsWords) -> str:
        """`result` has these games' `concerns` too. Gives the id of its entry."""
        game = self.cand.usable[0]
        entry = Entry(
            id=self._entry_id(result),
            kind="ab",
            at=journal.now(),
            question=question_in_words(result.baseline, [result.candidate], result.target),
            games=len(self.base.usable) + len(self.cand.usable),
            versions=[result.baseline, result.candidate],
            baseline=result.baseline,
            setup="on games that were already on disk",
            reading=self._reading(),
            game=game.coworld_name,
            game_version=game.game_version,
        )
        return journal.write(with_verdict(with_figures(entry, [result], words), [result], origin)).id

    def _entry_id(self, result: Comparison) -> str:
        """A later look at the same growing folders is the same entry. An exploratory one never replaces another."""
        reading = self._reading()
        pair = [result.baseline, result.candidate]
        unchecked = [entry for entry in self._earlier() if entry.reading is None and entry.winner]
        if unchecked:  # an earlier release's win is replaced by whatever today's checks make of it
            return unchecked[0].id
        if "exploratory" in codes(result.concerns):
            return digest([pair, reading.digest, reading.target, reading.guards], 10)
        for entry in self._earlier():
            if entry.reading is None or entry.reading.target == reading.target:
                return entry.id
        return digest([pair, reading.digest, reading.target], 10)

    def _reading(self) -> Reading:
        games = len(self.base.episodes), len(self.cand.episodes)
        target = self.result.metrics[self.result.target]
        guards = [f"{guard.metric}={guard.margin}" for guard in self.result.guards]
        return Reading(games, self._digest(games), digest([target.name, target.sign, target.clip], 10), guards)

    def _digest(self, games: tuple[int, int]) -> str:
        """Of the first so many games of each arm."""
        arms = (self.base.episodes[: games[0]], self.cand.episodes[: games[1]])
        return digest([[episode.id for episode in arm] for arm in arms], 10)

    def _earlier(self) -> Iterator[Entry]:
        """The readings of these two versions whose games are the first of today's, the exploratory ones apart."""
        pair = [self.result.baseline, self.result.candidate]
        before_readings = digest([*pair, self.result.target, self.cand.usable[0].id], 10)
        games = len(self.base.usable) + len(self.cand.usable)
        for entry in self.entries:
            if (entry.id, entry.games, entry.reading) == (before_readings, games, None):
                yield entry
            is_of_the_pair = entry.versions == pair
            is_a_test = entry.reading and is_of_the_pair and "exploratory" not in codes(entry.concerns)
            if is_a_test and entry.reading and entry.reading.digest == self._digest(entry.reading.games):
                yield entry

    def _asks_something_else_of(self, entry: Entry) -> bool:
        """Whether the candidate fell short in that reading, and this one has another target or other guards."""
        shortfalls = codes(entry.concerns) & OF_THE_RESULT
        if not (shortfalls and allows("verdict", entry.concerns)):
            return False
        if entry.reading is None:  # an earlier release did not keep its guards
            return not shortfalls <= codes(self.result.concerns)
        now = self._reading()
        if entry.reading.target != now.target:
            return True
        if shortfalls & HARMS:  # one more guard, or a margin, could have been chosen to excuse the harm
            return set(entry.reading.guards) != set(now.guards)
        return not set(entry.reading.guards) <= set(now.guards)

    def guards_of_their_runs(self) -> list[str]:
        """In their `portable` form. A test of what these games suggest keeps them."""
        episodes = (self.base + self.cand).usable
        requests = {episode.request_id for episode in episodes}
        own = [ledger for ledger in known_runs(RunRecord) if requests.intersection(ledger.request_ids())]
        return [guard for ledger in own for guard in ledger.about.question.guards]

    def _are_a_runs(self) -> bool:
        """They lie in a run's folder, or their requests are those of a run that we know."""
        games = self.base + self.cand
        if any((folder / LEDGER_FILE).exists() for episode in games.usable for folder in episode.path.parents[1:2]):
            return True
        requests = {id_ for entry in self.entries if entry.kind != "request" for id_ in entry.requests}
        requests |= {id_ for ledger in known_runs(RunRecord) for id_ in ledger.request_ids()}
        return any(episode.request_id in requests for episode in games.usable)


def _exploratory(why: str) -> Concern:
    text = f"This reading is exploratory, and moves nothing. {why} Only fresh games can test what it suggests."
    return Concern("exploratory", text, "best", "this reading of the games is exploratory")
