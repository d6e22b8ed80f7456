"""The best version follows the evidence, in whatever order it arrived."""

import json
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import pytest

from coworld_shared import journal
from coworld_shared.best import best_versions
from coworld_shared.concerns import Concern
from coworld_shared.journal import Entry, now
from support import cli, cli_json, edit, error_of, write_duels

SAVED = Concern("saved_games", "", "submission")


def beats(winner, baseline, **facts):
    return Entry(id="", kind="ab", at=now(), question="?", league="Duel", baseline=baseline, winner=winner, **facts)


def regresses(loser, baseline):
    return beats(None, baseline, losers=[loser])


def harms(version):
    return beats(None, "v1", harmed=[version])


def word(version, league="Duel"):
    return Entry(id="", kind="note", at=now(), question="", league=league, winner=version)


def best(*entries):
    return [each.version for each in best_versions(entries).values()]


def test_a_chain_of_wins_gives_its_last_in_any_order():
    for order in permutations([beats("v2", "v1"), beats("v3", "v2"), beats("v4", "v3")]):
        assert best(*order) == best(word("v1"), *order) == ["v4"]


@pytest.mark.parametrize(
    ("entries", "versions"),
    [
        ([beats("v2", "v1"), beats("v3", "v1")], ["v2"]),
        ([beats("v2", "v1"), regresses("v2", "v1")], ["v1"]),
        ([beats("v2", "v1"), beats("v3", "v2"), regresses("v3", "v1")], ["v2"]),
        ([beats("v2", "v1"), beats("v3", "v2"), beats("v1", "v3")], ["v1"]),
        ([beats("v2", "v1"), beats("v3", "v2"), regresses("v2", "v1")], ["v3"]),
        ([regresses("v2", "v1"), beats("v2", "v0")], ["v1"]),
        ([regresses("v2", "v1"), beats("v2", "v1")], ["v2"]),
        ([regresses("v2", "v1")], []),
        ([beats("v2", "v1"), word("v1")], ["v1"]),
        ([beats("v3", "v2"), word("v1"), beats("v2", "v1")], ["v3"]),
        ([word("v2"), regresses("v2", "v1")], ["v1"]),
        ([word("v2", None), regresses("v2", "v1")], ["v1"]),
        ([word("v2", None), regresses("v3", "v1")], ["v2"]),
        ([regresses("v2", "v1"), word("v2")], ["v2"]),
        ([beats("v2", "v1", rehearsal=True)], []),
        ([word("v2"), replace(regresses("v2", "v1"), rehearsal=True)], ["v2"]),
        ([beats("v2", "v1"), replace(beats("v3", "v2"), league="Other")], ["v2", "v3"]),
    ],
)
def test_what_moves_it(entries, versions):
    assert best(*entries) == versions


@pytest.mark.parametrize(
    ("entries", "may_be_submitted"),
    [
        ([beats("v2", "v1")], True),
        ([beats("v2", "v1", concerns=[SAVED])], False),
        ([beats("v2", "v1", concerns=[SAVED]), beats("v2", "v0")], True),
        ([beats("v2", "v0"), beats("v2", "v1", concerns=[SAVED])], True),
        ([beats("v2", "v1"), regresses("v2", "v1")], False),
        ([word("v2")], False),
        ([beats("v2", "v1"), harms("v2")], False),
        ([beats("v2", "v1"), harms("v2"), beats("v2", "v1")], True),
        ([beats("v2", "v1"), harms("v3")], True),
    ],
)
def test_what_lets_it_be_submitted(entries, may_be_submitted):
    assert best_versions(entries)["Duel"].may_be_submitted == may_be_submitted


def compare(name, base, cand):
    arms = write_duels(Path(name, "v1"), "p:v1", base * 12), write_duels(Path(name, "v2"), "p:v2", cand * 12)
    return cli_json("ab", "compare", *arms)


def test_after_a_fresh_regression_it_is_not_the_best_nor_to_be_submitted():
    compare("first", [0], [1])
    assert "coworld submit p:v2" in cli("status").stdout
    compare("second", [1], [0])
    said = cli("status", "--out=status.html").stdout
    assert "Best in duel: p:v1, since p:v2 regressed against it" in said
    assert "coworld submit" not in said


def test_a_regression_against_saved_games_is_no_fresh_one(hosted):
    hosted(write_duels(Path("v1"), "p:v1", [1] * 28), write_duels(Path("v2"), "p:v2", [0] * 32))
    run = ("ab", "run", "--league=Duel", "--baseline=p:v1", "--candidate=p:v2")
    cli(*run, "-n2", "--out=first")
    cli("status", "best", "p:v2")
    assert cli_json(*run, "--until-decided", "--lift=50%", "--budget=200")["verdict"] == "regressed"
    assert cli_json("status")["best"] == {"Duel": "p:v2"}


@pytest.mark.parametrize(("name", "is_in_doubt"), [("ab-1.json", True), ("request-1.json", False)])
def test_a_damaged_entry_never_hands_the_baseline_to_an_older_version(serve, name, is_in_doubt):
    compare("games", [0], [1])
    serve(Path("games"))
    Path("coworld-lab/journal", name).write_text("<<<<<<< HEAD")
    run = ("ab", "run", "--league=Duel", "--candidate=p:v1", "--dry-run")
    if is_in_doubt:
        assert "ab-1.json is damaged" in error_of(*run, code=2)
    else:
        assert cli_json(*run)["baseline"] == "p:v2"
    assert ("coworld submit" in cli("status").stdout) != is_in_doubt


def release_2(number, **facts):
    """An entry as that release wrote it, of a gain unless the facts say otherwise."""
    entry = {"format": "coworld-skills/journal", "version": 1, "id": str(number), "kind": "ab", "question": "?"}
    entry |= {"at": f"2026-12-0{number}T00:00:00Z", "verdict": "improved", "league": "Duel", "metric": "win_rate"}
    entry |= {"versions": ["p:v1", "p:v2"], "baseline": "p:v1", "winner": "p:v2"} | facts
    entry["results"] = [{"version": entry["versions"][1], "verdict": entry["verdict"], "estimate": ""}]
    file = Path(f"coworld-lab/journal/ab-{number}.json")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(entry))
    return file


@pytest.mark.parametrize(
    ("facts", "versions", "advice"),
    [
        ({}, ["p:v2"], "coworld submit p:v2"),
        ({"setup": "on games that were already on disk"}, ["p:v2"], "repeat its `ab compare`"),
        ({"terms": ["--until-decided", "--lift", "0.1"]}, ["p:v2"], "--fresh --until-decided"),
        ({"terms": ["--until-decided", "--fresh"]}, ["p:v2"], "coworld submit p:v2"),
        ({"terms": ["--exclude", "strong"]}, ["p:v2"], "a rival was left out"),
        ({"setup": "against weak:v1"}, ["p:v2"], "needs a fresh test"),
        ({"setup": "against weak:v1, with maxTicks and speed set"}, [], "test the latest gain"),
        ({"versions": ["slot 0", "slot 0"], "baseline": "slot 0", "winner": "slot 0"}, [], "request resolve"),
    ],
)
def test_a_journal_of_release_2_keeps_its_best_version_unless_that_was_wrong(facts, versions, advice):
    release_2(1, **facts)
    status = cli_json("status")
    assert (list(status["best"].values()), advice in status["next"]) == (versions, True)


@pytest.mark.parametrize(
    ("facts", "version"), [({}, "p:v1"), ({"setup": "as imposter"}, "p:v2"), ({"metric": "kills"}, "p:v2")]
)
def test_and_its_regressions_count(facts, version):
    release_2(1)
    release_2(2, verdict="regressed", winner=None, **facts)
    assert cli_json("status")["best"] == {"Duel": version}


def test_no_wording_decides_what_a_new_entry_allows():
    compare("games", [0], [1])
    (file,) = Path("coworld-lab/journal").iterdir()
    edit(file, setup="as imposter, with maxTicks set")
    assert journal.read().entries[0].winner == "p:v2"
