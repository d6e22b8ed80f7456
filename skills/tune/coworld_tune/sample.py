"""What a round keeps of its games: all that the rule and the report need, so that neither reads a game twice."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from coworld_ab.question import Terms
from coworld_shared.accounting import Accounting
from coworld_shared.concerns import Concern
from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.episodes.scoring import read_alike
from coworld_shared.errors import CoworldError
from coworld_shared.games.game import Game
from coworld_shared.games.scoresheet import Measure
from coworld_shared.metric import Metric
from coworld_shared.records import Format
from coworld_tune.knobs import Lists
from coworld_tune.reading import ReadAs
from coworld_warehouse.measurements import EventSource, measure

NO_PICKS = "no_picks"
NOT_MEASURED = "not_measured"


@dataclass(frozen=True, slots=True)
class Row:
    """One game that was played to its end, or that our policy ended."""

    cell: int
    """Games of one cell had the same rivals, side and role."""
    value: float | None
    """Of the target. None if our policy crashed."""
    margin: float | None
    """Our side's score less the best other side's."""
    picks: list[list[int]]
    """As in `Picks.seats`."""
    is_a_draw: bool = False


@dataclass(frozen=True)
class Sample:
    lists: Lists
    target: Metric
    rows: list[Row]
    left_out: dict[str, int] = field(default_factory=dict)
    """The games that have no row, by reason."""
    read_as: ReadAs | None = None

    @property
    def doubts(self) -> list[Concern]:
        return self.read_as.doubts if self.read_as else []

    def with_open_doubts(self, games: Path) -> "Sample":
        """`games` is the round's folder."""
        return replace(self, read_as=self.read_as.with_open_doubts(games)) if self.read_as else self

    @property
    def logged(self) -> list[Row]:
        return [row for row in self.rows if row.picks]

    @property
    def accounting(self) -> Accounting:
        reasons: list[str | None] = [None if row.picks else NO_PICKS for row in self.rows]
        reasons += Counter(self.left_out).elements()
        return Accounting.of(reasons, len(reasons))


SAMPLE = Format("tuning-round", Sample, compact=True)


def sample_file(folder: Path, name: str) -> Path:
    return folder / "samples" / f"{name}.json"


def take(
    episodes: EpisodeSet,
    policy: str,
    lists: Lists,
    picks: Mapping[str, list[list[int]]],
    terms: Terms,
    events: EventSource,
    game: Game,
) -> Sample:
    """`picks` are by each episode's id."""
    (episodes,) = read_alike(episodes)
    found = measure(episodes, [terms.target], events, logged=True, growing=game, scans=False)
    target = terms.as_the_target(found.wanted[terms.target])
    if found.lacks_events and episodes.usable:
        why = " ".join(found.warnings or found.cautions)
        fix = "The same command with a working --expand-replay carries on."
        raise CoworldError(f"{target.name} is measured from events, and these games gave none. {why} {fix}")
    cells: dict[object, int] = {}
    rows = []
    left_out: Counter[str] = Counter()
    for episode in episodes.episodes:
        value = None
        if not _has_crashed(episode, policy):
            value = None if episode.excluded else _value(episode, policy, target, found.measures[target.name])
            if value is None:
                left_out[episode.excluded or NOT_MEASURED] += 1
                continue
        cell = cells.setdefault(_cell(episode, policy), len(cells))
        is_a_draw = any(seat.result == "draw" for seat in episode.seats_of(policy))
        rows.append(Row(cell, value, _margin(episode, policy), picks.get(episode.id, []), is_a_draw))
    return Sample(lists, target, rows, dict(left_out), ReadAs.of(episodes))


def _has_crashed(episode: Episode, policy: str) -> bool:
    """Nothing shows which seat made a game hang, so that counts too.

    Otherwise a value that hangs would look harmless.
    """
    return episode.excluded == "hung" or any(seat.at_fault for seat in episode.seats_of(policy))


def _value(episode: Episode, policy: str, target: Metric, of_a_seat: Measure) -> float | None:
    seats = [seat for seat in episode.seats_of(policy) if target.applies_to(seat.role)]
    fractions = [fraction for seat in seats if (fraction := of_a_seat(episode, seat)) and fraction[1] > 0]
    if not fractions:
        return None
    value = sum(numerator for numerator, _ in fractions) / sum(denominator for _, denominator in fractions)
    return min(target.clip[1], max(target.clip[0], value)) if target.clip else value


def _margin(episode: Episode, policy: str) -> float | None:
    sides = {seat.side for seat in episode.seats_of(policy)}
    ours = [score for side, score in episode.side_scores.items() if side in sides]
    theirs = [score for side, score in episode.side_scores.items() if side not in sides]
    return max(ours) - max(theirs) if ours and theirs else None


def _cell(episode: Episode, policy: str) -> Sequence[object]:
    """Among many seats, a slot is no side: so many cells would leave each with a few games."""
    is_a_duel = len(episode.seats) == 2
    ours = frozenset((seat.side if is_a_duel else seat.team, seat.role) for seat in episode.seats_of(policy))
    rivals = frozenset(seat.policy for seat in episode.seats)
    return episode.game_version, episode.variant, rivals, ours
