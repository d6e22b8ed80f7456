"""The best version, from made-up entries, as docs/journal.md describes it."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from coworld_shared.best import best_in, best_versions, league_of, submit_command
from coworld_shared.concerns import Concern
from coworld_shared.journal import Entry

SAVED = [Concern("saved_games", "", "submission")]


def entry(kind="ab", day=1, league="Duel", **facts):
    return Entry(id="", kind=kind, at=datetime(2026, 1, day, tzinfo=UTC), question="", league=league, **facts)


def beat(winner, baseline, **facts):
    return entry(winner=winner, baseline=baseline, **facts)


def regressed(loser, baseline, **facts):
    return entry(losers=[loser], baseline=baseline, **facts)


def called(version, **facts):
    return entry("note", winner=version, **facts)


def versions(*entries):
    return {league: best.version for league, best in best_versions(entries).items()}


@pytest.mark.parametrize(
    ("entries", "best"),
    [
        ([beat("v3", "v2"), beat("v2", "v1")], "v3"),
        ([beat("v2", "v1"), beat("v3", "v1")], "v2"),
        ([called("v1"), beat("v3", "v2"), beat("v2", "v1")], "v3"),
        ([beat("v2", "v1"), regressed("v2", "v0")], "v0"),
        ([beat("v2", "v1"), regressed("v3", "v1")], "v2"),
        ([beat("v2", "v1"), beat("v1", "v2")], "v1"),
        ([beat("v2", "v1"), beat("v3", "v2"), beat("v1", "v3")], "v1"),
        ([beat("v2", "v1"), beat("v3", "v2"), called("v1"), regressed("v4", "v1")], "v1"),
        ([called("v1"), beat("v2", "v1")], "v2"),
        ([called("v1"), beat("v3", "v2"), regressed("v1", "v2")], "v3"),
        ([called("v1"), beat("v2", "v1", rehearsal=True)], "v1"),
        ([called("v1"), regressed("v1", None)], "v1"),
        ([called("v1"), regressed("v1", "v1"), beat("v1", "v1")], "v1"),
    ],
)
def test_the_best_is_whichever_has_beaten_the_best(entries, best):
    assert versions(*entries) == {"Duel": best}


def test_a_regression_alone_makes_no_version_the_best():
    assert versions(regressed("v2", "v1")) == {}


@pytest.mark.parametrize(
    ("entries", "basis", "may_be_submitted"),
    [
        ([called("v2")], "by the human's word of 2026-01-01", False),
        ([called("v2"), beat("v2", "v1", day=2, concerns=SAVED)], "since it beat v1 on 2026-01-02", False),
        ([beat("v2", "v1", concerns=SAVED), beat("v2", "v0", day=2)], "since it beat v0 on 2026-01-02", True),
        ([beat("v2", "v1"), beat("v2", "v0", day=2, concerns=SAVED)], "since it beat v1 on 2026-01-01", True),
        ([beat("v2", "v1"), beat("v2", "v0", day=2)], "since it beat v0 on 2026-01-02", True),
        ([called("v3"), regressed("v3", "v2", day=2)], "since v3 regressed against it on 2026-01-02", False),
    ],
)
def test_the_best_is_submitted_only_if_one_of_its_wins_supports_that(entries, basis, may_be_submitted):
    best = best_in(entries, "Duel", None)
    assert (best.version, best.basis, best.may_be_submitted) == ("v2", basis, may_be_submitted)


def test_each_league_has_its_own():
    entries = [beat("v2", "v1"), beat("v1", "v2", league="Melee")]
    assert versions(*entries) == {"Duel": "v2", "Melee": "v1"}
    assert (best_in(entries, "melee", None).version, best_in(entries, "Other", None)) == ("v1", None)


def test_a_word_that_names_no_league_holds_in_each_until_it_is_beaten_there():
    word = called("v1", league=None)
    assert versions(word, beat("v3", "v2")) == {"any league": "v1"}
    assert versions(word, beat("v2", "v1")) == {"any league": "v1", "Duel": "v2"}
    assert best_in([word, beat("v2", "v1")], "Melee", None).version == "v1"
    assert versions(word, regressed("v1", "v0")) == {"Duel": "v0"}


def test_a_league_goes_by_the_platforms_spelling_and_games_on_disk_by_their_game():
    typed = entry(league="duel league", game="duel")
    run = replace(typed, league="Duel League", league_id="league_1")
    other = entry(league="Melee", league_id="league_2", game="melee")
    on_disk = entry(league=None, game="duel")
    assert league_of(typed, [other, typed, run]) == "Duel League"
    assert league_of(on_disk, [other, on_disk, typed]) == "duel league"
    assert league_of(on_disk, [other, on_disk]) == "duel"


def test_the_command_to_submit_says_where_to_find_a_missing_league():
    assert submit_command("p:v2", "league_1", None) == "coworld submit p:v2 --league league_1"
    assert submit_command("p:v2", "league_1", "http://127.0.0.1:1").endswith("league_1 --server http://127.0.0.1:1")
    assert submit_command("p:v2", None, None).endswith("--league LEAGUE_ID  (`request resolve` lists the ids)")
