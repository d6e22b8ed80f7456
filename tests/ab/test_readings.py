"""When games on disk may be judged again, as docs/evidence.md says under "Exploratory readings"."""

from dataclasses import replace
from pathlib import Path

import pytest

from coworld_ab.comparison import AuthorsWords, Comparison
from coworld_ab.guards import Guard
from coworld_ab.question import Question
from coworld_ab.reporting.retest import Origin
from coworld_ab.stored.readings import OnDisk
from coworld_shared import journal
from coworld_shared.concerns import Concern, codes
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.journal import Entry
from coworld_shared.metric import Metric
from in_memory import duel

SCORE = Metric("score", "")
NO_GAIN = [Concern("no_gain", "", "best")]


def games(policy, numbers, folder="games"):
    played = (replace(duel(policy, number, "xreq_1", 1), coworld_name="duel") for number in numbers)
    return EpisodeSet(tuple(replace(game, path=Path(folder, policy, game.id)) for game in played), ())


def on_disk(target=SCORE, numbers=(0, 1), candidate="p:v2", entries=None, folder="games", **facts):
    result = Comparison("inconclusive", target.name, "p:v1", candidate, {}, [], {target.name: target}, True, None)
    entries = journal.read().entries if entries is None else entries
    return OnDisk(games("p:v1", numbers, folder), games("p:v2", numbers, folder), replace(result, **facts), entries)


def read(*args, **facts):
    """Gives the id of its entry."""
    reading = on_disk(*args, **facts)
    result = reading.result.with_concerns(*reading.concerns())
    return reading.record(result, Origin(Question("p:v1", "p:v2")), AuthorsWords())


def is_exploratory(*args, **facts):
    return "exploratory" in codes(on_disk(*args, **facts).concerns())


def entry(kind="ab", **facts):
    return Entry(id="", kind=kind, at=journal.now(), question="", **facts)


@pytest.mark.parametrize("change", [{"name": "gold"}, {"better": "lower"}, {"clip": (0, 5)}], ids=str)
def test_games_that_fell_short_cannot_test_another_target_even_once_they_have_grown(change):
    read(concerns=NO_GAIN)
    assert not is_exploratory()
    assert is_exploratory(replace(SCORE, **change), numbers=(0, 1, 2))


def test_other_games_or_another_pair_can():
    read(concerns=NO_GAIN)
    assert not is_exploratory(Metric("gold", ""), numbers=(0, 2))
    assert not is_exploratory(Metric("gold", ""), candidate="p:v3")


@pytest.mark.parametrize("concerns", [[], [Concern("mismatch", "", "verdict"), *NO_GAIN]], ids=["gain", "no verdict"])
def test_games_that_did_not_fall_short_can(concerns):
    read(concerns=concerns)
    assert not is_exploratory(Metric("gold", ""))


def test_a_guard_can_be_added_and_not_left_out():
    gold, kills = Guard("gold", passed=False), Guard("kills", passed=True)
    read(concerns=NO_GAIN, guards=[gold])
    assert [is_exploratory(guards=guards) for guards in ([gold], [gold, kills], [kills])] == [False, False, True]


def test_an_exploratory_reading_has_an_entry_of_its_own_and_does_not_spoil_the_first_question():
    first = read(concerns=NO_GAIN)
    assert read(Metric("gold", ""), concerns=NO_GAIN) != first
    assert not is_exploratory()
    assert read(numbers=(0, 1, 2), concerns=NO_GAIN) == first
    assert [each.games for each in journal.read().entries if each.id == first] == [6]


def test_a_gain_keeps_its_entry_when_its_games_are_read_for_another_target():
    assert read() != read(Metric("gold", ""))


@pytest.mark.parametrize(("kind", "expected"), [("ab", True), ("experiment", True), ("request", False)])
def test_games_that_a_run_bought_are_known_by_their_request(kind, expected):
    assert is_exploratory(entries=[entry(kind, requests=["xreq_1"])]) == expected


def test_and_by_their_folder():
    Path("run").mkdir()
    Path("run/ledger.json").touch()
    assert is_exploratory(folder="run")
    assert not is_exploratory(folder="run/other")


def test_only_a_result_that_could_move_the_best_says_that_no_league_was_at_hand():
    assert codes(on_disk().concerns()) == {"league_unchecked"}
    assert codes(on_disk(concerns=NO_GAIN).concerns()) == set()


def test_their_league_is_that_of_the_latest_real_run_in_their_game_if_there_is_only_one():
    first, latest = (entry(game="duel", league_id="league_1", games=games) for games in (1, 2))
    other = replace(first, league_id="league_2")
    beside_the_point = [replace(other, rehearsal=True), replace(other, game="melee"), replace(other, league_id=None)]
    assert on_disk(entries=[first, first, latest, *beside_the_point]).league() == latest
    assert on_disk(entries=[first, other]).league() is None
