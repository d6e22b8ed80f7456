"""What a run's folder alone tells the journal."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from coworld_ab.stored.journaling import run_entry
from coworld_requests.ledger import Ledger
from coworld_requests.ledger_record import LedgerRecord, Part
from in_memory import Scenario


def folder(stopped, is_closed, compared_at=None, **lineup):
    """Of a run in which p:v2 won every game. `compared_at` is why it had stopped when its comparison was stored."""
    run = Scenario([0], [1], num=6, league="duel").run()
    run.record.stopped = stopped
    run.record.lineup = replace(run.record.lineup, league="Duel", league_id="league_1", game_version="7", **lineup)
    part = Part("baseline", {"idempotency_key": "k", "roster": [], "num_episodes": 1}, "verified", "xreq_1")
    record = LedgerRecord("http://127.0.0.1:1", run.record, is_closed, rehearsal=False, parts=[part])
    Ledger(Path("run"), record).save()
    if compared_at:
        Path("run/comparison.json").write_text(json.dumps(run.result | {"stopped": compared_at}))
    return Path("run")


@pytest.mark.parametrize(
    ("stopped", "is_closed", "compared_at", "verdict", "winner"),
    [
        ("verdict", True, "verdict", "improved", "p:v2"),
        ("verdict", False, "verdict", None, None),
        ("verdict", True, "budget", None, None),
        ("verdict", True, None, None, None),
        (None, False, "budget", None, None),
        (None, True, "budget", "cancelled", None),
        ("refused", False, None, "cancelled", None),
    ],
)
def test_a_run_has_a_winner_only_once_it_is_closed_and_judged_as_it_ended(
    stopped, is_closed, compared_at, verdict, winner
):
    entry = run_entry(folder(stopped, is_closed, compared_at))
    assert (entry.verdict, entry.finished, entry.winner) == (verdict, verdict is not None, winner)


def test_its_entry_says_who_played_and_where():
    entry = run_entry(folder("verdict", True, "verdict", opponents=["x:v1", "x:v1"]))
    assert (entry.question, entry.metric) == ("Is p:v2 better than p:v1 on win_rate?", "win_rate")
    assert (entry.versions, entry.baseline, entry.leaders) == (["p:v1", "p:v2"], "p:v1", ["x:v1"])
    assert (entry.league, entry.league_id, entry.game, entry.game_version) == ("Duel", "league_1", "duel", "7")
    assert (entry.setup, entry.rehearsal, entry.concerns) == (None, False, [])


def test_a_concern_about_its_setup_counts_although_the_stored_comparison_lacks_it():
    entry = run_entry(folder("verdict", True, "verdict", not_ours=["p:v2"]))
    assert [(concern.code, concern.blocks) for concern in entry.concerns] == [("other_player", "submission")]
