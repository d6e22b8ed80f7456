"""How often a survey makes a claim about policies that are all the same, and how often it finds a planted fault.

./run python benchmarks/survey_claims.py [SURVEYS_OF_EACH_CASE]
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.games.scoresheet import Result, Seat
from coworld_shared.platform.models import Participant
from coworld_survey.survey import Survey, survey

OURS = "ours:v1"


@dataclass(frozen=True)
class Case:
    name: str
    games: int
    rivals: int
    sides: int = 2
    team_size: int = 1
    draw_rate: float = 0
    names_winner: bool = True
    tail: float = 0.3
    """The spread of the logarithm of a score. At 1.5, the best game in 100 scores 30 times the median."""
    handicap: Callable[[int, str], bool] | None = None
    """From our side's number and the game's version: whether we play badly."""


IDENTICAL = [
    Case("Duels, 12 rivals", 240, 12),
    Case("Duels, 25 rivals", 500, 25),
    Case("Duels, 30 rivals", 300, 30),
    Case("Three a side, a third drawn", 120, 5, team_size=3, draw_rate=0.33),
    Case("Eight seats, one winner", 120, 25, sides=8),
    Case("Eight seats, long-tailed scores, 20 games", 20, 12, sides=8, names_winner=False, tail=1.5),
    Case("The same, 60 games", 60, 12, sides=8, names_winner=False, tail=1.5),
    Case("The same, 200 games", 200, 12, sides=8, names_winner=False, tail=1.5),
]
PLANTED = {
    "side": Case("Weak on one side of two", 120, 5, team_size=3, handicap=lambda side, _: side == 1),
    "game_version": Case("Weak on the newest fifth of the games", 120, 5, handicap=lambda _, version: version == "2"),
    "slot": Case("Weak in one slot of eight", 240, 12, sides=8, handicap=lambda side, _: side == 4),
}
WEAKNESS = 0.6
"""What is left of a weak policy's score. It then wins one duel in nine."""


def play(case: Case, index: int, rng: Random) -> Episode:
    version = "2" if index >= 0.8 * case.games else "1"
    policies = [OURS, *(f"rival{number}:v1" for number in rng.sample(range(case.rivals), case.sides - 1))]
    rng.shuffle(policies)
    scores = [rng.lognormvariate(0, case.tail) for _ in policies]
    ours = policies.index(OURS)
    if case.handicap and case.handicap(ours, version):
        scores[ours] *= WEAKNESS
    is_drawn = rng.random() < case.draw_rate
    seats: list[Seat] = []
    for side, (policy, score) in enumerate(zip(policies, scores, strict=True)):
        is_best = score == max(scores)
        result: Result = "draw" if is_drawn else "win" if is_best else "loss"
        for _ in range(case.team_size):
            seat = Seat(
                len(seats),
                policy,
                Participant(len(seats)),
                score=score,
                win=is_best and not is_drawn,
                team=f"team {side}" if case.team_size > 1 else None,
                result=result if case.names_winner else None,
            )
            seats.append(seat)
    side_scores = {seat.side: seat.score or 0.0 for seat in seats}
    return Episode(id=str(index), path=Path(), seats=tuple(seats), side_scores=side_scores, game_version=version)


def surveyed(case: Case, seed: int) -> Survey:
    rng = Random(f"{case.name} {seed}")
    episodes = tuple(play(case, index, rng) for index in range(case.games))
    return survey(EpisodeSet(episodes, (Path("no-such-folder"),)), highlight=OURS)


def claims(found: Survey) -> dict[str, bool]:
    made = {
        "a split": bool(found.contrasts),
        "loses to": any(deficit.is_clear for deficit in found.loses_to),
        "strength or weakness": bool(found.against_the_field),
    }
    trusting_the_tail = bool(found.against_the_field or found.too_skewed)
    return made | {"any": any(made.values()), "strength or weakness if skew were ignored": trusting_the_tail}


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    for case in IDENTICAL:
        made: Counter[str] = Counter()
        for seed in range(runs):
            made.update(claims(surveyed(case, seed)))
        print(f"{case.name}: " + ", ".join(f"{claim} {number / runs:.1%}" for claim, number in made.items()))
    for by, case in PLANTED.items():
        firsts = (surveyed(case, seed).contrasts[:1] for seed in range(runs))
        led = sum(contrast.split.part.by == by for first in firsts for contrast in first)
        print(f"{case.name}: the headline names a {by} in {led / runs:.1%}")


if __name__ == "__main__":
    main()
