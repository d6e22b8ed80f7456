"""How a league seats its entrants and ranks them: its `settings.ladder`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

_MOST_REPEATS = 6


@dataclass(frozen=True)
class Ladder:
    teams: int = 0
    """0 where each entrant plays for itself."""
    blocks: bool = False
    """A team's slots are neighbours. Otherwise the teams take slots in turn."""
    distinct_teammates: bool = False
    allied_teams: tuple[tuple[int, ...], ...] = ()
    clones: bool = False
    """One entrant holds every seat."""
    seat_counts: tuple[int, ...] = ()
    """Where the game's config fixes none. Repeats weight the mix."""
    only_the_largest: bool = False
    """It plays the largest of those tables that its entrants can fill."""
    variants: tuple[str, ...] = ()
    """The rotation. Repeats weight the mix."""
    variants_by_seats: dict[int, tuple[str, ...]] = field(default_factory=dict)
    fillers: tuple[str, ...] = ()
    """The version ids that pad a thin field. With none, entrants sit twice."""
    seeds: tuple[str, ...] = ()
    """A version id for each seat that always goes to the league's own pool."""
    is_rated: bool = False
    """Scores are compared in pairs, so the league rewards outscoring rivals."""
    lowest_is_best: bool = False
    by_margin: bool = False
    """A rating moves by how much a side outscored its rival."""
    references: tuple[str, ...] = ()
    """The version ids that always hold the seats after the first, in a league that grades each entrant alone."""

    @classmethod
    def parse(cls, league: Mapping[str, Any]) -> Self | None:
        """None for an older league, which has no ladder, and for one whose ladder is switched off."""
        ladder = (league.get("settings") or {}).get("ladder")
        if not ladder or is_switched_off(league):
            return None
        scheduler = ladder.get("scheduler") or {}
        ranking = ladder.get("ranking") or {}
        strategy = scheduler.get("strategy")
        is_rated = ranking.get("algorithm", "elo") != "score"
        lowest_is_best = not is_rated and ranking.get("direction") == "minimize"
        grading = ladder.get("continuous")
        if grading and grading.get("enabled", True):  # the scheduler then has no effect
            references = tuple(grading.get("fixed_policy_version_ids") or ())
            return cls(
                clones=not references,
                seat_counts=(int(grading.get("seats_per_episode") or 1 + len(references)),),
                variants=tuple(filter(None, [grading.get("variant_id")])),
                lowest_is_best=lowest_is_best,
                references=references,
            )
        pads_with_fillers = scheduler.get("insufficient_players") == "filler_policy"
        pool = league.get("seed_policy_version_ids") or []
        by_seats = scheduler.get("variant_rotation_by_seat_count") or {}
        return cls(
            teams={"team_pair": 2, "team_n": int(scheduler.get("team_count") or 2)}.get(str(strategy), 0),
            blocks=scheduler.get("team_layout") == "blocks",
            distinct_teammates=bool(scheduler.get("distinct_teammates")),
            allied_teams=tuple(tuple(map(int, side)) for side in scheduler.get("allied_teams") or ()),
            clones=strategy == "clone_fill",
            seat_counts=_seat_counts(scheduler),
            only_the_largest=strategy == "scaling_roster" and not scheduler.get("rotate_seat_rungs"),
            variants=tuple(scheduler.get("variant_rotation") or ()),
            variants_by_seats={int(seats): tuple(variants) for seats, variants in by_seats.items()},
            fillers=tuple(league.get("filler_policy_version_ids") or ()) if pads_with_fillers else (),
            seeds=tuple(pool[n % len(pool)] for n in range(league.get("seed_policy_number") or 0) if pool),
            is_rated=is_rated,
            lowest_is_best=lowest_is_best,
            by_margin=is_rated and bool(ranking.get("margin_scale")),
        )

    def __str__(self) -> str:
        seating = "one entrant in every seat" if self.clones else "a different entrant in each seat"
        if self.teams:
            holders = "held by one entrant" if self.whole_teams else "of different entrants"
            seating = f"{self.teams} teams {'in blocks' if self.blocks else 'that take slots in turn'}, each {holders}"
        if self.references:
            seating = "one entrant in the first seat, and the league's own policies in the others"
        if self.seat_counts:
            seating += f", at tables of {', '.join(map(str, dict.fromkeys(self.seat_counts)))}"
        if self.variants:
            seating += f", on the variants {', '.join(self.variants)}"
        return f"{seating}; ranked by {self.ranking}"

    @property
    def ranking(self) -> str:
        """In words that can follow "by"."""
        if self.is_rated:
            return f"a rating, from {'the margin in score' if self.by_margin else 'who outscores whom'}"
        return f"the {'lowest' if self.lowest_is_best else 'highest'} score"

    @property
    def rewards_score(self) -> bool:
        return self.by_margin or not self.is_rated

    @property
    def rotation(self) -> list[str]:
        """Every variant that it names, as often as it does."""
        return [*self.variants, *(variant for own in self.variants_by_seats.values() for variant in own)]

    @property
    def whole_teams(self) -> bool:
        """One entrant holds all the seats of a team."""
        return self.teams > 1 and not self.distinct_teammates

    def team_of_each_seat(self, seats: int) -> list[int]:
        """Empty unless these seats divide into its teams."""
        if self.teams < 2 or seats % self.teams:
            return []
        return team_of_each_seat(seats, self.teams, blocks=self.blocks)

    def sides(self, seats: int) -> list[int]:
        """The same, with allied teams as one."""
        side_of = {team: min(allies) for allies in self.allied_teams for team in allies}
        return [side_of.get(team, team) for team in self.team_of_each_seat(seats)]


def is_switched_off(league: Mapping[str, Any]) -> bool:
    """Its ladder's settings are stored, and are not in force."""
    ladder = (league.get("settings") or {}).get("ladder") or {}
    return ladder.get("enabled") is False


def team_of_each_seat(seats: int, teams: int, *, blocks: bool) -> list[int]:
    return [slot * teams // seats if blocks else slot % teams for slot in range(seats)]


def _seat_counts(scheduler: Mapping[str, Any]) -> tuple[int, ...]:
    if scheduler.get("seat_count_min") and scheduler.get("seat_count_max"):
        sizes = range(int(scheduler["seat_count_min"]), int(scheduler["seat_count_max"]) + 1)
        repeats = _repeats(scheduler.get("seat_count_weights") or [1] * len(sizes))
        return tuple(size for size, times in zip(sizes, repeats, strict=False) for _ in range(times))
    return tuple(map(int, scheduler.get("seat_rungs") or filter(None, [scheduler.get("seat_count")])))


def _repeats(weights: Sequence[float]) -> list[int]:
    """Small whole numbers in about the same proportions."""
    scaled = [round(_MOST_REPEATS * weight / (max(weights) or 1)) for weight in weights]
    return [times // (math.gcd(*scaled) or 1) for times in scaled]
