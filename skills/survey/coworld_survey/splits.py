"""A policy's record in each part of its games: by rival, side, slot and game version."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from coworld_shared.estimator import Mask, estimate
from coworld_shared.metric import Estimate, Metric
from coworld_shared.seats import Seats

By = Literal["side", "game_version", "slot", "rival"]


@dataclass(frozen=True, eq=False)
class Part:
    """The seats, of any policy, that have one thing in common, such as playing as red."""

    by: By
    value: str | int
    seats: Mask


@dataclass(frozen=True)
class Record:
    """A game counts once for each side that the policy was on."""

    wins: int
    draws: int
    losses: int

    @property
    def total(self) -> int:
        return self.wins + self.draws + self.losses

    def __str__(self) -> str:
        return f"{self.wins}-{self.draws}-{self.losses}"


@dataclass(frozen=True)
class Split:
    part: Part
    games: int
    record: Record | None
    """None where the game has no winners."""
    result: Estimate | None
    """Of the metric that the survey ranks by."""

    def to_json(self) -> dict[str, Any]:
        record = asdict(self.record) if self.record else {}
        result = self.result and asdict(self.result)
        return {"by": self.part.by, "value": self.part.value, "games": self.games, **record, "result": result}


def splits(seats: Seats, policy: str, metric: Metric, *, has_winners: bool) -> list[Split]:
    ours = seats.of(policy)
    found = []
    for part in _parts(seats, policy):
        chosen = ours & part.seats
        if chosen.any():
            record = record_of(seats, chosen) if has_winners else None
            games = np.count_nonzero(np.bincount(seats.episode[chosen]))
            found.append(Split(part, int(games), record, result_of(seats, metric, chosen)))
    return found


def record_of(seats: Seats, chosen: Mask) -> Record:
    """A side has the best result of its chosen seats."""

    def sides(mask: Mask) -> int:
        return int(np.count_nonzero(np.bincount(seats.side_in_game[chosen & mask])))

    wins = sides(seats.won)
    unbeaten = sides(seats.won | seats.drew)
    return Record(wins, draws=unbeaten - wins, losses=sides(seats.decided) - unbeaten)


def result_of(seats: Seats, metric: Metric, chosen: Mask) -> Estimate | None:
    return estimate(seats.tally(metric, np.flatnonzero(chosen)))


def _parts(seats: Seats, policy: str) -> Iterator[Part]:
    teams, team = seats.teams
    for code, name in enumerate(teams):
        if name:
            yield Part("side", name, team == code)
    versions = np.array([episode.game_version or "" for episode in seats.episodes])
    for version in filter(None, dict.fromkeys(versions.tolist())):
        yield Part("game_version", version, (versions == version)[seats.episode])
    for slot in np.unique(seats.slot).tolist():
        yield Part("slot", slot, seats.slot == slot)
    for rival in seats.policies:
        if rival != policy:
            yield Part("rival", rival, _opposed_by(seats, rival))


def _opposed_by(seats: Seats, rival: str) -> Mask:
    theirs = seats.of(rival)
    in_the_game = np.bincount(seats.episode, theirs)[seats.episode]
    on_the_side = np.bincount(seats.side_in_game, theirs)[seats.side_in_game]
    return np.asarray(in_the_game > on_the_side)
