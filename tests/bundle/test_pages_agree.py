"""A page says what the terminal knows."""

import json
import re
from datetime import timedelta
from pathlib import Path

import pytest

from coworld_ab.comparison import AuthorsWords
from coworld_ab.reporting import report
from coworld_ab.reporting.stopping import Stopping
from coworld_experiment import wording
from coworld_experiment.design import Design
from coworld_experiment.records import Ruling
from coworld_shared import journal
from coworld_shared.journal import Entry, Result
from in_memory import Scenario
from support import cli, dashboard_of, error_of, load, words_of, write_duels

DESIGN = {
    "format": "coworld-skills/experiment",
    "version": 1,
    **dict.fromkeys(("hypothesis", "mechanism", "where", "what_changes", "if_true"), "v2 wins."),
    **dict.fromkeys(("if_false", "decision_rule"), "It does not."),
    "confounds": [{"confound": "Opponents", "answer": "The same."}],
    "instrument": {"kind": "run", "baseline": "p:v1", "policy": "p:v2", "league": "Duel", "num": 20},
    "measure": {"metric": "win_rate"},
    "predictions": {"if_true": [0.6, None], "if_false": [None, 0]},
}


def text_of(file):
    return words_of(Path(file).read_text())


def test_a_pause_at_the_budget_is_on_every_page_until_the_experiment_has_its_ruling(serve, tmp_path):
    serve(write_duels(tmp_path / "a", "p:v1", [0] * 20), write_duels(tmp_path / "b", "p:v2", [1] * 20))
    Path("design.json").write_text(json.dumps(DESIGN))
    cli("experiment", "approve", "design.json", "--by=Robin", "--words=Yes.")
    run = ("experiment", "run", "design.json", "--interval=0.05", "--out=page.html")
    error_of(*run, "--budget=6", code=1)
    (folder,) = Path(".coworld-skills/experiments").iterdir()
    cli("ab", "report", folder / "run/comparison.json", "--out=again.html")
    earlier = load(folder / "run/comparison.json")
    del earlier["stopping"]
    Path("earlier.json").write_text(json.dumps(earlier))
    cli("ab", "report", "earlier.json", "--out=earlier.html")
    for said in map(text_of, ["page.html", folder / "run/report.html", "again.html", "earlier.html"]):
        assert "stopped at its budget. Next: the same command with a higher --budget" in said
        assert "6 charged" in said
        assert "the run finish" not in said
    cli(*run, "--budget=40")
    assert "budget" not in text_of("page.html")
    status, said = dashboard_of(folder)
    assert (status, "The games bear this idea out" in said) == ("Finished: the run is over.", True)


def test_a_race_gives_its_cost_and_says_which_losers_may_be_gains():
    race = Scenario([1, 0, 0, 0], [1, 0], [1], [0], lift=0.25).run()
    stopping = Stopping("verdict", "It stopped.", "Credits: 105 charged.", is_a_pause=False)
    page = words_of(report.page(race.best, AuthorsWords(), race.field, stopping))
    assert "Credits: 105 charged." in page
    for said in (page, race.text.replace("`", "")):
        assert re.search(r"p:v2 was left behind: [^.]*\. It may still be a gain over p:v1", said)
        assert said.count("may still be a gain") == 1
        assert "use tune" in said


@pytest.mark.parametrize(
    ("result", "seen", "if_right", "if_wrong", "doubt"),
    [
        ("confirmed", (0.02, 0.11, 0.21), "not ruled out", "ruled out", "The measured difference lies outside"),
        ("confirmed", (0.15, 0.25, 0.35), "not ruled out", "ruled out", "Part of the interval lies outside"),
        ("confirmed", (0.22, 0.3, 0.4), "this one held", "ruled out", None),
        ("refuted", (-0.05, 0.05, 0.15), "ruled out", "not ruled out", None),
        ("refuted", (-0.3, -0.2, -0.1), "ruled out", "this one held", None),
        ("inconclusive", (-0.1, 0.1, 0.3), "still possible", "still possible", None),
        ("inconclusive", (0.22, 0.3, 0.4), "not judged", "not judged", None),  # as after a failed validity check
    ],
)
def test_a_prediction_has_held_only_if_the_whole_interval_is_within_it(result, seen, if_right, if_wrong, doubt):
    design = Design(Path("design.json"), DESIGN | {"predictions": {"if_true": [0.2, None], "if_false": [None, 0]}})
    low, diff, high = seen
    ruling = Ruling(result, "", [], diff, low, high)
    assert [wording.fate(each, design, ruling) for each in (design.if_true, design.if_false)] == [if_right, if_wrong]
    assert [doubt in line for line in wording.on_the_size(design, ruling)] == ([True] if doubt else [])


def test_the_status_page_adds_up_names_the_idea_marks_the_best_and_owns_up_to_a_filter():
    def write(number, kind, question, **more):
        at = journal.now() - timedelta(minutes=100 - number)
        journal.write(Entry(id=str(number), kind=kind, at=at, question=question, league="Duel", **more), is_now=False)

    for number in range(62):
        write(number, "request", "A field.", credits=2, games=2)
    won = [Result("p:v2", "confirmed", "win_rate is 98% against 50%.", 0.48, 0.3, 0.6)]
    tested = {"baseline": "p:v1", "versions": ["p:v1", "p:v2"], "metric": "win_rate", "results": won}
    write(70, "experiment", "Hunting <b>sooner</b> wins.", credits=40.5, winner="p:v2", verdict="confirmed", **tested)
    write(71, "tune", "Tune 2 knobs.", credits=300, games=300)
    write(72, "request", "A rehearsed field.", credits=9, rehearsal=True)
    cli("status", "--out=all.html")
    said = text_of("all.html")
    assert "Credits spent 464.5 " in said
    rows = re.sub(r"Together \S+", "", said.partition("The line of versions")[2])
    assert sum(map(float, re.findall(r"([\d.]+) credits", rows))) == 62 * 2 + 40.5 + 300
    assert "In that test: win_rate is 98% against 50%." in said
    assert "p:v1 → p:v2 best version" in said
    assert "Hunting <b>sooner</b> wins." in said
    assert "filtered" not in said
    cli("status", "p:v2", "--out=some.html")
    assert "This page is filtered. It shows and adds up only the 1 entry with “p:v2”." in text_of("some.html")
    cli("status", "--league=Other", "--out=some.html")
    assert "filtered" in text_of("some.html")
    assert "No version is known to be the best in Other." in text_of("some.html")
