"""What a result counted. Every answer carries one, so that nothing goes missing in silence."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

# The platform's own error types also appear as reasons, and are an open set.
_REASONS = {
    "connect_timeout": "a seat never connected",
    "disconnect_timeout": "a seat disconnected and never came back",
    "no_role_dealt": "the game never dealt roles",
    "no_winner": "every score is 0 and there is no results file to say why",
    "player_error": "a player crashed",
    "game_error": "the game ended with no result",
    "fault": "the game reported a fault",
    "sim_fault": "the game's simulation failed",
    "host_error": "the game's host failed",
    "forfeit": "the game was forfeited",
    "unmatched_names": "the results are not in the order of the seats, and their names do not say who is who",
    "cancelled": "cancelled",
    "hung": "it never finished, and was given up",
    "over_budget": "cancelled at once, since its quote passed the budget",
    "failed": "the platform reported a failure",
    "unfinished": "not finished yet",
    "still_downloading": "results not downloaded yet",
    "no_results": "no results file and no scores",
    "unreadable_row": "the episode row is damaged",
    "unreadable_results": "the results file is damaged",
    "seat_count_mismatch": "the row and the results disagree on the number of seats",
    "recordings_exhausted": "the sandbox ran out of recordings; restart it to deal them again",
    "expander_mismatch": "the expander lost the game at its very start or end",
    "mid_game_disconnect": "a seat dropped out mid-game, which no expander can follow",
    "hash_failed": "the expander lost the game part way",
    "expander_timeout": "the expander ran out of time",
    "replay_cut": "the replay ends before the game does",
    "trace_cut": "the trace ends before the game does",
    "results_mismatch": "the events and the results are not of the same game",
    "other_game_version": "of another version of the game",
    "partner_lost": "the other arm has no usable game with its seed",
    "subject_absent": "the policy held no seat",
    "not_expanded": "not in the warehouse yet",
    "no_events": "no trace and no expander",
    "off_grid": "its snapshots do not fall on the sampling grid",
    "too_old": "played before `since`",
    "no_rows": "it gives no training row",
    "repeated": "the same game as an earlier one, as a fixed seed gives, so it counts once",
    "seen": "a survey found this lead in it, so it cannot test it",
    "no_picks": "our log does not say which values were picked",
    "not_measured": "the target was not measured in it",
    "in_both_arms": "the same game is in both arms",
}


def explain(reason: str) -> str:
    return _REASONS.get(reason, reason.replace("_", " "))


@dataclass(frozen=True)
class Accounting:
    """`found` is always `usable` plus the exclusions. `requested` is None when nothing recorded it."""

    requested: int | None
    found: int
    usable: int
    excluded: Mapping[str, int]

    @classmethod
    def of(cls, reasons: Iterable[str | None], requested: int | None = None) -> "Accounting":
        """Count one entry per episode found: why it was excluded, or None if it is usable."""
        tally = Counter(reasons)
        excluded = {reason: number for reason, number in tally.most_common() if reason is not None}
        return cls(requested, tally.total(), tally[None], excluded)

    @property
    def missing(self) -> int:
        return max(0, (self.requested or 0) - self.found)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        text = f"{self.found:,} found, {self.usable:,} usable"
        if self.requested is not None:
            text = f"{self.requested:,} requested, {text}"
        if self.excluded:
            why = "; ".join(f"{number:,} {reason}: {explain(reason)}" for reason, number in self.excluded.items())
            text += f", {self.found - self.usable:,} excluded ({why})"
        return text
