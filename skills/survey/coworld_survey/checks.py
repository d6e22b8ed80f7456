"""The concerns about a policy's games that a survey raises. An A/B raises some of the same."""

from collections.abc import Iterator, Sequence

from coworld_shared.concerns import Concern
from coworld_shared.episodes.model import Episode
from coworld_shared.seats import Seats
from coworld_shared.words import listing


def concerns_about(seats: Seats, policy: str) -> list[Concern]:
    games = seats.episodes
    return [
        *_fallbacks(games, policy),
        *_all_zero(games),
        *self_play(games, policy),
        *_forced_roles(games),
        *_one_team(seats),
    ]


def _fallbacks(games: Sequence[Episode], policy: str) -> Iterator[Concern]:
    seats = [seat for game in games for seat in game.seats_of(policy)]
    played_for = sum(seat.fallbacks[0] for seat in seats)
    turns = sum(seat.fallbacks[1] for seat in seats)
    if played_for:
        share = f" of {turns:g}" if turns else ""
        text = f"The game played {played_for:g}{share} turns for {policy}, so its figures are partly the fallback's."
        yield Concern("fallbacks", text)


def _all_zero(games: Sequence[Episode]) -> Iterator[Concern]:
    contested = [game for game in games if len(game.side_scores) > 1]
    zeros = sum(not any(seat.score or seat.result for seat in game.seats) for game in contested)
    if zeros:
        text = f"Every seat scored 0 in {zeros:,} of {len(games):,} games. They may never have been played."
        yield Concern("all_zero", text)


def self_play(games: Sequence[Episode], policy: str) -> Iterator[Concern]:
    """Unless that is how the game's league seats its entrants."""
    own = [game for game in games if game.seats_of(policy)]
    is_alone = all(len(game.seats_of(policy)) == len(game.seats) > 1 for game in own)
    if own and is_alone and not own[0].game.is_self_play:
        text = "This is self-play. Whatever it suggests is unconfirmed until it is seen against the field."
        yield Concern("self_play", text, "best", "it is self-play")


def _forced_roles(games: Sequence[Episode]) -> Iterator[Concern]:
    forced = [game.game.forced_roles(game.config or {}) for game in games]
    number = sum(map(bool, forced))
    if number:
        roles = listing(sorted({str(role) for by_slot in forced for role in by_slot.values()}))
        text = (
            f"A role was forced in {number:,} of {len(games):,} games, so the overall figures are not the league's. "
            "Go by the figures for each role."
        )
        yield Concern("forced_role", text, "best", f"the role was forced ({roles})")


def _one_team(seats: Seats) -> Iterator[Concern]:
    if seats.one_team:
        text = (
            "All the seats of each game are one team, so the other policies are teammates, not a field. "
            "The score cannot tell them apart, and a gap in behaviour may be a division of labour."
        )
        yield Concern("one_team", text)
