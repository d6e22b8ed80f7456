"""From an episode's results to its seats: by its game's rules, and then by what the games show together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.episodes.stops import with_stops
from coworld_shared.games.game import UNMATCHED_NAMES, Game
from coworld_shared.games.lessons import lessons
from coworld_shared.games.results import Results, require_numbers
from coworld_shared.games.rules import Outcome, Rules, fields_named, gives_teams
from coworld_shared.games.scoresheet import Seat
from coworld_shared.platform.models import Participant

NO_TEAMS = ("teams", "")
"""In `Episode.lacking`: the description's `teams` leaves seats without one."""


def scored(episode: Episode, seating: Sequence[Participant], played: Results, learned: Rules | None = None) -> Episode:
    """Malformed results raise ValueError."""
    game = episode.game
    reading, assumed = game.read(played, learned)
    outcome = reading.outcome
    if not outcome.failure:  # a game that died still has to count as one
        for name, values in outcome.stats.items():
            require_numbers(f"`{name}`", values, ". If that is usual, list it under `ignore` in game.toml")
    seats = _seats(seating, outcome, game)
    by_side = defaultdict(list)
    for seat, score in zip(seats, outcome.scores, strict=True):
        by_side[seat.side].append(game.score_sign * score)
    lacking = frozenset(
        entry for entry in fields_named(game.stated) if entry[1] != "scores" and not played.has(entry[1])
    )
    when_set = [
        name for name, values in game.stated.get("failed_when", {}).items() if True in values or False in values
    ]
    lacking -= {("failed_when", name) for name in when_set}  # a game may write such a field only when it fails
    if not (lacking or gives_teams(game.stated, outcome)):
        lacking = frozenset([NO_TEAMS])
    is_open_to_doubt = played.document is not None and not game.coded_fields
    lists = {name: value for name, value in (played.document or {}).items() if isinstance(value, list)}
    ignored = reading.rules.get("ignore", ())
    return replace(
        episode,
        not_by_seat=tuple(name for name, value in lists.items() if name in ignored or len(value) != len(seats)),
        seats=seats,
        side_scores={side: sum(own) / len(own) for side, own in by_side.items()},
        excluded=outcome.failure,
        dead=outcome.failure not in (None, UNMATCHED_NAMES),
        scoring=outcome.scoring,
        cautions=outcome.cautions,
        assumed=assumed,
        reading=replace(reading, results=reading.results.abridged()) if is_open_to_doubt else None,
        lacking=lacking if played.document and outcome.failure in (None, UNMATCHED_NAMES) else None,
    )


def read_together(episodes: Sequence[Episode]) -> list[Episode]:
    """The same episodes, with each game's read under the lessons of all of them."""
    by_game = defaultdict(list)
    for episode in episodes:
        if episode.reading and not episode.excluded:
            by_game[episode.game_name, episode.variant].append((episode.game, episode.reading))
    learned = {key: lessons([reading for _, reading in own], own[0][0].published) for key, own in by_game.items()}
    return [_under(learned.get((episode.game_name, episode.variant), Rules()), episode) for episode in episodes]


def read_alike(*sets: EpisodeSet) -> list[EpisodeSet]:
    """Sets that will be compared, each read under the lessons of them all. Otherwise two arms could differ in that."""
    together = iter(read_together([episode for each in sets for episode in each.episodes]))
    return [replace(each, episodes=tuple(next(together) for _ in each.episodes)) for each in sets]


def _under(learned: Rules, episode: Episode) -> Episode:
    reading = episode.reading
    if reading is None or reading.learned == learned or episode.excluded != reading.outcome.failure:
        return episode
    again = scored(episode, [seat.who for seat in episode.seats], reading.results, learned)
    return with_stops(replace(again, cautions=episode.cautions))


def _seats(seating: Sequence[Participant], outcome: Outcome, game: Game) -> tuple[Seat, ...]:
    names_winner = game.names_winner or any(outcome.results)
    best = max(outcome.scores) if game.score_sign > 0 else min(outcome.scores)
    is_contested = len(set(outcome.scores)) > 1
    seats = []
    for slot, who in enumerate(seating):
        score = outcome.scores[slot]
        result = outcome.results[slot]
        win = (result and result == "win") if names_winner else (is_contested and score == best)
        stats = {name: value for name, values in outcome.stats.items() if (value := values[slot]) is not None}
        fallbacks = outcome.fallbacks[slot] if outcome.fallbacks else (0, 0)
        role = outcome.roles[slot]
        at_fault = slot in outcome.at_fault
        seats.append(
            Seat(slot, who.label, who, role, score, win, at_fault, stats, outcome.teams[slot], result, fallbacks)
        )
    return tuple(seats)
