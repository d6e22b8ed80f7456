"""A run that a released version left half-paid carries on. `freeze.pause` made each archive."""

import shlex
from pathlib import Path

import pytest

from support import cli_json, dashboard_of, load

RUN = ("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "-n10", "--wave=4")


def test_it_buys_only_what_is_missing_and_counts_every_game(paused):
    (ledger,) = Path(".coworld-skills").rglob("ledger.json")
    saved = [part["body"] for part in load(ledger)["parts"]]
    assert (len(saved), len(paused.state.batches)) == (4, 3)
    result = cli_json(*RUN, "--interval=0.1")
    bodies = [batch.body for batch in paused.state.batches.values()]
    assert bodies[:4] == saved
    assert [body["num_episodes"] for body in bodies] == [4, 4, 4, 4, 2, 2]
    assert (result["requests"], result["quote"]) == (list(paused.state.batches), 20)
    assert (result["verdict"], result["complete"]) == ("improved", True)
    main = result["deltas"][0]
    assert (main["n_base"], main["n_cand"]) == (10, 10)
    assert (main["base"], main["cand"]) == pytest.approx((0.2, 0.9))


def test_status_gives_the_command_that_resumes_it(paused):
    (job,) = cli_json("status")["unfinished"]
    assert cli_json(*shlex.split(job["resume"])[1:], "--interval=0.1")["verdict"] == "improved"
    assert sum(len(batch.plays) for batch in paused.state.batches.values()) == 20


@pytest.mark.parametrize("paused", [Path(__file__).with_name("open-2.zip")], ids=["open-2"], indirect=True)
def test_an_open_run_goes_on_from_its_look(paused):
    """The baseline wins 7 of its 42 games, and the candidate 28."""
    (job,) = cli_json("status")["unfinished"]
    result = cli_json(*shlex.split(job["resume"])[1:], "--interval=0.1")
    main = result["deltas"][0]
    assert (result["winner"], main["base"], main["cand"]) == ("p:v2", pytest.approx(1 / 6), pytest.approx(2 / 3))
    assert [guard["metric"] for guard in result["guards"]] == ["score"]
    assert sum(len(batch.plays) for batch in paused.state.batches.values()) == 84


def test_the_dashboard_shows_it_before_and_after_it_is_resumed(paused):
    (ledger,) = Path(".coworld-skills").rglob("ledger.json")
    status, said = dashboard_of(ledger.parent)
    assert "not over" in status
    assert all(words in said for words in ("A/B of p:v2 against p:v1", "p:v1 baseline", "p:v2 candidate", "12 quoted"))
    cli_json(*RUN, "--interval=0.1")
    assert dashboard_of(ledger.parent)[0] == "Finished: the run is over."
