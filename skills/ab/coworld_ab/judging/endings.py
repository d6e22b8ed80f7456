"""An ending or a flag that we do not understand, and that one arm has far more often. It needs no list of names."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from coworld_ab.judging.arms import Arm
from coworld_ab.judging.matching import fisher
from coworld_shared.concerns import Concern
from coworld_shared.games import vocabulary
from coworld_shared.games.doubts.doubt import Doubt, no_real_game, ordinary, seat_stopped, spelled
from coworld_shared.games.fields import is_ordinary, unexplained
from coworld_shared.games.reading import Reading

_CHANCE = 0.01
_SMALLEST_GAP = 0.1
_TIMES_AS_COMMON = 2
_MOST_VALUES = 12
"""A field with more is a name or a seed, and no kind of ending."""
_WHOSE = {"": "", "ours": " for our seat", "other": " for another seat"}
_OF_THE_RESULT = vocabulary.CONTEST | vocabulary.SIDES | vocabulary.COLOURS | vocabulary.SEAT
_WHO_WON = _OF_THE_RESULT | vocabulary.OF_THE_PLAYER | {"game", "match", "player", "role"}
_A_FATE = vocabulary.CONTEST | vocabulary.IN_PLAY | vocabulary.OUT_OF_PLAY

Mark = tuple[str, Any, str]
Game = tuple[Reading, set[Mark], bool]
"""With its unexplained words and flags, and whether the subject won."""


def uneven_endings(base: Arm, cand: Arm) -> Iterator[Doubt]:
    """The rarest first, since the usual ending is seldom the one in question."""
    before = _games(base)
    after = _games(cand)
    if not (before and after):
        return
    in_base = Counter(mark for _, marks, _ in before for mark in marks)
    in_cand = Counter(mark for _, marks, _ in after for mark in marks)
    marks = _of_few_values(in_base + in_cand)
    marks.sort(key=lambda mark: (in_base[mark] + in_cand[mark], mark[2] != "ours", repr(mark)))
    for mark in marks:
        if _is_what_an_answer_leaves(mark, before + after):
            continue
        rarer, commoner = sorted((in_base[mark] / len(before), in_cand[mark] / len(after)))
        if commoner - rarer < _SMALLEST_GAP or commoner < _TIMES_AS_COMMON * rarer:
            continue
        is_chance = fisher(in_base[mark], len(before), in_cand[mark], len(after)) >= _CHANCE / len(marks)
        if not (is_chance or _only_says_who_won(mark, before + after)):
            counts = (
                f"{in_cand[mark]} of the candidate's {len(after)} games, and "
                f"{in_base[mark]} of the baseline's {len(before)}"
            )
            yield _doubt(mark, counts, before + after)


def uneven_failures(base: Arm, cand: Arm) -> Iterator[Concern]:
    """Games that the results call off, with nobody to blame, are left out. The candidate may be what ends them."""
    failed_before, before = _called_off(base)
    failed, games = _called_off(cand)
    if failed * before > failed_before * games and fisher(failed_before, before, failed, games) < _CHANCE:
        text = (
            f"The results say that {failed} of the candidate's {games} games failed or were called off, and "
            f"{failed_before} of the baseline's {before}. "
            "They are left out. Find out whether the candidate ends them."
        )
        yield Concern("uneven_failures", text, "best", "far more of its games were called off")


def _called_off(arm: Arm) -> tuple[int, int]:
    """How many, of all that have results."""
    played = [episode for episode in arm.episodes.episodes if episode.reading and episode.was_played]
    return sum(episode.dead for episode in played), len(played)


def _games(arm: Arm) -> list[Game]:
    games = []
    for episode, seats in arm.played:
        if episode.reading:
            marks = set(unexplained(episode.reading, [seat.slot for seat in seats]))
            games.append((episode.reading, marks, bool(seats[0].win)))
    return games


def _of_few_values(marks: Counter[Mark]) -> list[Mark]:
    values = defaultdict(set)
    for name, value, _ in marks:
        values[name].add(value)
    return [mark for mark in marks if len(values[mark[0]]) <= _MOST_VALUES]


def _is_what_an_answer_leaves(mark: Mark, games: list[Game]) -> bool:
    """A word such as `done`, which is uneven only because the field's other values are, and those are ordinary."""
    name, value, _ = mark
    words = set(vocabulary.words_in(str(value)))
    if not words or words - vocabulary.GOOD_ENDING:
        return False
    others = [reading for reading, marks, _ in games if mark not in marks]
    return all(is_ordinary(reading, name, reading.results.fields.get(name)) for reading in others)


def _only_says_who_won(mark: Mark, games: list[Game]) -> bool:
    """To go with our wins is not enough, since a rival that quits does that too."""
    name, value, whose = mark
    words = vocabulary.own_words(name)
    if words & vocabulary.BAD_ENDING or vocabulary.is_a_bad_ending(value):
        return False
    if isinstance(value, bool):
        goes_with_wins = len({(mark in marks) == won for _, marks, won in games}) == 1
        is_a_result = bool(words & _A_FATE) or (bool(whose) and _is_each_seats_result(name, games))
        return goes_with_wins and is_a_result
    said = frozenset(vocabulary.words_in(value))
    names_the_winner = bool(words & vocabulary.CONTEST) and words <= _WHO_WON
    gives_the_result = bool(said & vocabulary.RESULTS) and said <= _OF_THE_RESULT
    has_one_result = len({won for _, marks, won in games if mark in marks}) == 1
    return (names_the_winner or gives_the_result) and has_one_result


def _is_each_seats_result(name: str, games: list[Game]) -> bool:
    """The flag tells every winner from every loser, whoever wins."""
    agrees = set()
    for reading, _, _ in games:
        flags = reading.results.by_seat(name)
        if flags is None:
            return False
        pairs = zip(flags, reading.outcome.results, strict=True)
        agrees |= {bool(flag) == (result == "win") for flag, result in pairs if result in ("win", "loss")}
    return len(agrees) == 1


def _doubt(mark: Mark, counts: str, games: list[Game]) -> Doubt:
    name, value, whose = mark
    readings = [reading for reading, _, _ in games]
    answers = [no_real_game(readings, name, [value]), ordinary(readings, name)]
    if whose:
        condition = {True: name, False: f"not {name}"}.get(value, f"{name} = {value}")
        answers.insert(0, seat_stopped(readings, condition))
    seen = f"`{name}` is {spelled(value)}{_WHOSE[whose]} in {counts}. We count those games like any other."
    return Doubt(name, seen, "Is that part of ordinary play?", answers)
