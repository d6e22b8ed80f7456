"""An episode, and a set of them with its accounting."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from coworld_shared.accounting import Accounting
from coworld_shared.blobs import Blob
from coworld_shared.concerns import Concern, notes
from coworld_shared.episodes.exits import Exits
from coworld_shared.errors import InputError
from coworld_shared.games.doubts import doubts_about
from coworld_shared.games.doubts.doubt import Doubt
from coworld_shared.games.game import Game
from coworld_shared.games.reading import Reading
from coworld_shared.games.registry import GENERIC
from coworld_shared.games.rules import Rules
from coworld_shared.games.scoresheet import Scoresheet, Seat
from coworld_shared.period import Period
from coworld_shared.policy import pick_policy
from coworld_shared.text import parse_saved_json
from coworld_shared.words import count, listing

Order = tuple[datetime, int]
"""When an episode was created, then its place in its request."""

Origin = Literal["platform", "sandbox", "local", "unknown"]
"""Where an episode was played. Only its row can show that it was the platform."""

NEVER = datetime.min.replace(tzinfo=UTC)
AWAITED = frozenset({"unfinished", "still_downloading"})
"""Exclusions that time will lift."""

_FEW_UNKNOWN = 0.02
_NOT_HOSTED = {
    "sandbox": Concern(
        "rehearsal",
        "replayed by the sandbox. This is a rehearsal, and says nothing about your own policy.",
        "best",
        "the games are the sandbox's recordings",
    ),
    "local": Concern(
        "local_games",
        "played on this machine. This is only a screen: local games say nothing about the league.",
        "best",
        "the games were played on this machine",
    ),
    "unknown": Concern(
        "unknown_origin",
        "no episode row, so seats are named by slot, and nothing shows that they were hosted.",
        "best",
        "nothing shows that the games were hosted",
    ),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Episode(Scoresheet):
    path: Path
    game: Game = GENERIC
    excluded: str | None = None
    """Why no estimate may use this episode; None when it is usable."""
    detail: str | None = None
    dead: bool = False
    """The game itself failed, as opposed to being unfinished, cancelled or unreadable."""
    is_set_aside: bool = False
    """It is excluded from one question only, and nothing is wrong with it."""
    started: bool = True
    origin: Origin = "unknown"
    local_seed: int | None = None
    fingerprint: str | None = None
    """Of its replay. These two are known of a game that `play` wrote, which may not have kept the replay."""
    request_id: str | None = None
    coworld_name: str | None = None
    game_version: str | None = None
    variant: str | None = None
    created_at: datetime | None = None
    job_index: int = 0
    results: Blob | None = None
    seat_files: tuple[tuple[int, Blob], ...] = ()
    """The logs, artifact zips and annotations of the seats that we may read, each with its slot."""
    exits: Exits | None = None
    cautions: tuple[str, ...] = ()
    assumed: Rules = field(default_factory=Rules)
    """What the conventions made of its results."""
    reading: Reading | None = field(default=None, repr=False, compare=False)
    """None without results, and for a game that its own code reads."""
    lacking: frozenset[tuple[str, str]] | None = None
    """The fields that its game's description names and its results lack, each after its key. None without results."""

    @property
    def order(self) -> Order:
        return self.created_at or NEVER, self.job_index

    @property
    def seed(self) -> int | None:
        seed = (self.config or {}).get("seed", self.local_seed)
        return seed if type(seed) is int else None

    @property
    def rehearsal(self) -> bool:
        return self.origin == "sandbox"

    @property
    def was_played(self) -> bool:
        """It is usable, or it died. Either way it counts in a rate of failures."""
        return self.dead or not self.excluded

    @property
    def game_name(self) -> str:
        return (self.coworld_name or "unknown") if self.game.name == GENERIC.name else self.game.name

    def seats_of(self, policy: str) -> tuple[Seat, ...]:
        return tuple(seat for seat in self.seats if seat.policy == policy)

    def read_results(self) -> Any:
        """For the few fields that no seat holds."""
        return parse_saved_json(self.results.read(), self.id) if self.results else {}

    def excluding(self, reason: str) -> "Episode":
        return replace(self, excluded=reason, dead=False, is_set_aside=True)


@dataclass(frozen=True)
class EpisodeSet:
    """Episodes in creation order, usable or not, and what is known of those that were requested but are not here."""

    episodes: tuple[Episode, ...]
    paths: tuple[Path, ...]
    """Where they were read from."""
    requested: int | None = None
    absent: tuple[Order, ...] = ()
    planned: int | None = None
    """The usable episodes that a run set out to get; else the number requested."""
    growing: bool = False
    """The run that fills this folder may request more."""
    skipped: Mapping[Path, str] = field(default_factory=dict)
    """What lay among the episodes and could not be used, and why."""
    is_planned: bool = False
    """A run fixed its size beforehand. A folder that `fetch` fills can be added to after a look."""
    left_out: str | None = None
    """What a choice of dates has taken out, in words."""

    def __add__(self, other: "EpisodeSet") -> "EpisodeSet":
        merged = {episode.id: episode for episode in (*self.episodes, *other.episodes)}
        disjoint = len(merged) == len(self.episodes) + len(other.episodes)
        requested = None
        if disjoint and self.requested and other.requested:
            requested = self.requested + other.requested
        episodes = tuple(sorted(merged.values(), key=lambda episode: episode.order))
        skipped = {**self.skipped, **other.skipped}
        return EpisodeSet(episodes, self.paths + other.paths, requested, self.absent + other.absent, skipped=skipped)

    @property
    def source(self) -> str:
        return listing(self.paths, 4)

    @property
    def usable(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.excluded is None]

    @property
    def accounting(self) -> Accounting:
        return Accounting.of((episode.excluded for episode in self.episodes), self.requested)

    @property
    def policies(self) -> set[str]:
        return {seat.policy for episode in self.episodes for seat in episode.seats}

    def pick(self, typed: str) -> str:
        """The one label that a name, a label or a version id means here."""
        seated = ((seat.who.version_id, seat.policy) for episode in self.episodes for seat in episode.seats)
        return pick_policy(typed, seated, self.source)

    def within(self, period: Period) -> "EpisodeSet":
        kept = tuple(episode for episode in self.episodes if period.holds(episode.created_at))
        if len(kept) == len(self.episodes):
            return self
        undated = sum(episode.created_at is None for episode in self.episodes)
        outside = count(len(self.episodes) - len(kept), "episode")
        left_out = f"Left out: {outside} not created {period.typed}{f', {undated} of them undated' * bool(undated)}."
        if not kept:
            raise InputError(f"No episode in {self.source} is of those dates. {left_out}")
        return EpisodeSet(kept, self.paths, skipped=self.skipped, left_out=left_out)

    def require_usable(self) -> None:
        if not self.usable:
            raise InputError(f"No usable episode in {self.source}: {self.accounting}. Fetch or request more.")

    @property
    def unknown_winners(self) -> int:
        """How many usable games have results that name no winner, although others' do."""
        with_results = [episode for episode in self.usable if episode.results]
        unknown = sum(not any(seat.result for seat in episode.seats) for episode in with_results)
        return unknown if unknown < len(with_results) else 0

    @property
    def distorts_wins(self) -> bool:
        """Such games are seldom a fair sample: they may be the draws, or one side's wins."""
        return self.unknown_winners > _FEW_UNKNOWN * len(self.usable)

    def skipped_lines(self) -> list[str]:
        if not self.skipped:
            return []
        return [f"Skipped {listing((f'{path} ({why})' for path, why in self.skipped.items()), 8)}."]

    def doubts(self, first: Sequence[Doubt] = ()) -> list[Concern]:
        """The open questions about how these games are read. `first` are those that the caller has found itself."""
        by_game: dict[str, list[Episode]] = {}
        for episode in self.usable:
            by_game.setdefault(episode.game_name, []).append(episode)
        concerns = []
        for name, own in by_game.items():
            readings = [episode.reading for episode in own if episode.reading]
            concerns += doubts_about(name, own[-1].game, readings, first)
        return concerns

    def concerns(self, doubts: Sequence[Doubt] = ()) -> list[Concern]:
        """What a reader should know before trusting figures that pool these episodes."""
        usable = self.usable
        concerns = self.doubts(doubts)
        for origin, number in Counter(episode.origin for episode in usable).items():
            if origin != "platform":
                concern = _NOT_HOSTED[origin]
                concerns.append(replace(concern, text=f"{count(number, 'episode')}: {concern.text}"))
        for caution, number in Counter(caution for episode in usable for caution in episode.cautions).items():
            concerns.append(Concern("reading", f"{count(number, 'episode')}: {caution}"))
        concerns += notes("skipped", self.skipped_lines())
        if self.left_out:
            concerns.append(Concern("left_out", self.left_out))
        if self.unknown_winners:
            games = count(self.unknown_winners, "episode")
            text = f"{games}: the results name no winner, although others do. win_rate leaves them out."
            concerns.append(Concern("no_winner", text))
        for what, values in (
            ("game versions", Counter(episode.game_version for episode in usable if episode.game_version)),
            ("scoring rules", Counter(episode.scoring for episode in usable if episode.scoring)),
        ):
            if len(values) > 1:
                shares = listing(f"{value} ({number})" for value, number in values.most_common())
                concerns.append(Concern("mixed_games", f"These episodes mix {what}: {shares}."))
        return concerns


def one_game(episodes: EpisodeSet) -> Game:
    """The game that all the usable episodes are of. Different games have nothing to compare."""
    games = {episode.game_name: episode.game for episode in episodes.usable}
    if len(games) > 1:
        raise InputError(
            f"{episodes.source} mix different games ({listing(sorted(games))}). Pass the folders of one game."
        )
    return next(iter(games.values()), GENERIC)
