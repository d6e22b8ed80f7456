"""The dashboard of a run's folder, and of requests that go wrong."""

import shlex
import time
from pathlib import Path

import pytest

from coworld_ab.hosted.source import Platform
from coworld_survey.dashboard.feeds import feed_for
from support import cli, contents, dashboard_of, error_of, load, spawn, words_of, write_duels
from toy_game import write_toy

RUN = ("ab", "run", "--league=Duel", "--baseline=p:v1", "--candidate=p:v2", "-n8", "--wave=4", "--interval=0.05")
RUN += ("--out=run", "--no-futility")


@pytest.fixture
def duels(serve, tmp_path):
    arms = write_duels(tmp_path / "a", "p:v1", [1, 0, 0, 0] * 2), write_duels(tmp_path / "b", "p:v2", [1, 0] * 4)
    return lambda **switches: serve(*arms, **switches)


def duel(episodes):
    roster = [{"player": {"policy_ref": name}, "slot": slot} for slot, name in enumerate(["p:v1", "rival:v1"])]
    return {"target": {"league_name": "Duel"}, "roster": roster, "num_episodes": episodes}


def requests_made():
    ledger = Path("run/ledger.json")
    return sum(part["state"] == "verified" for part in load(ledger)["parts"]) if ledger.exists() else 0


def test_it_follows_a_run_through_a_pause_and_its_later_waves(duels, monkeypatch):
    sandbox = duels()
    printed = next(line for line in cli(*RUN, "--budget=8").stderr.splitlines() if "dashboard" in line)
    assert shlex.split(printed.partition(": ")[2]) == ["coworld-skills", "dashboard", "run"]
    before = contents(Path("run"))
    with feed_for(["run"], None, None, 0.05) as feed:
        paused = feed.read()
        assert (paused.is_finished, paused.needs_attention, contents(Path("run"))) == (False, True, before)
        said = words_of(paused.panels)
        for words in (
            "a higher --budget",
            "8 charged. The budget is 8.",
            "In all, so far 8 of 16",
            "p:v1 baseline 4 of 8",
        ):
            assert words in said
        assert "Baseline p:v1 25% 4 games Candidate p:v2 50% 4 games" in said
        assert dashboard_of(*sandbox.state.batches) == (paused.status, said)

        meanwhile = []
        buy = Platform.buy
        monkeypatch.setattr(Platform, "buy", lambda *args: (buy(*args), meanwhile.append(feed.read()))[0])
        cli(*RUN, "--budget=30")
        assert (meanwhile[0].status, meanwhile[0].is_finished) == ("The run is going on", False)
        assert "Nothing is decided yet." in meanwhile[0].panels
        over = feed.read()
    assert over.is_finished
    assert "16 charged. The budget is 30." in words_of(over.panels)
    assert "In all 16 of 16" in words_of(over.panels)
    assert "was run on" in error_of("dashboard", "run", "--server=http://127.0.0.1:1", code=2)
    assert "Did you mean p:v2?" in error_of("dashboard", "run", "--highlight=pp:v2", code=2)


@pytest.mark.slow
def test_it_tells_a_killed_run_a_request_that_is_gone_and_a_cancelled_run(duels):
    sandbox = duels(pace=3600)
    with spawn(*RUN) as process:
        try:
            while requests_made() < 2:
                assert process.poll() is None
                time.sleep(0.02)
            assert dashboard_of("run")[0] == "The run is going on"
        finally:
            process.kill()
    gone = next(iter(sandbox.state.batches))
    batch = sandbox.state.batches.pop(gone)
    status, said = dashboard_of("run")
    assert "command has stopped" in status
    assert f"The request {gone} is gone" in said
    assert f"{len(batch.plays)} gone" in said
    cli("request", "cancel", "run")
    assert "cancelled" in dashboard_of("run")[0]


def test_a_request_that_the_run_has_written_off_is_still_named_at_its_end(duels, quick_retries, monkeypatch):
    sandbox = duels(clone=True)
    buy = Platform.buy
    lost = []

    def buy_and_lose_one(*args):
        bought = buy(*args)
        if not lost:
            lost.append(sandbox.state.batches.popitem()[0])
        return bought

    monkeypatch.setattr(Platform, "buy", buy_and_lose_one)
    cli(*RUN)
    status, said = dashboard_of("run")
    assert status == "Finished: the run is over."
    assert f"The request {lost[0]} is gone" in said
    assert "In all 16 of 20, 4 gone" in said


def test_local_runs_and_other_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_NOTES", str(tmp_path / "notes"))
    write_toy()
    assert "dashboard games" in cli("play", "new", "-n3", "--out=games").stderr
    status, said = dashboard_of("games")
    assert (status, "new has played 3 games." in said, "new 3 of 3" in said) == (
        "Finished: the run is over.",
        True,
        True,
    )
    ran = cli("ab", "run", "--local", "--baseline=old", "--candidate=new", "-n6", "--no-futility", "--out=run")
    assert "dashboard run" in ran.stderr
    said = dashboard_of("run")[1]
    assert ran.stdout.splitlines()[0].partition(": ")[2] in said
    assert all(words in said for words in ("old baseline 6 of 6", "new candidate 6 of 6", "cost no credits"))
    assert "Leave out --server" in error_of("dashboard", "run", "--server=http://127.0.0.1:1", code=2)
    assert "folder alone" in error_of("dashboard", "run", "games", code=2)
    assert "use `survey`" in error_of("dashboard", write_duels(Path("other"), "p:v1", [1]), code=2)


def test_results_that_were_briefly_unavailable_are_asked_for_again(duels):
    batch = duels(faults={"no-results": 2}).state.create(duel(1))
    with feed_for([batch.id], None, None, 0.05) as feed:
        news = [feed.read() for _ in range(3)]
    assert [each.is_finished for each in news] == [False, False, True]
    assert ["has not given the results of 1 game" in each.panels for each in news] == [True, True, False]
    assert [load(file) for file in Path(".coworld-skills").rglob("results.json")] == [{"scores": [1, 0]}]


def test_a_request_that_is_gone_is_named_and_the_others_are_still_followed(duels, quick_retries):
    sandbox = duels(pace=3600)
    lost, kept = (sandbox.state.create(duel(2)) for _ in range(2))
    with feed_for([lost.id, kept.id], None, None, 0.05) as feed:
        feed.read()
        del sandbox.state.batches[lost.id]
        for play in kept.plays:
            play.starts = play.ends = 0
        for _ in range(40):
            feed.wait()
            news = feed.read()
            if news.is_finished:
                break
    assert news.status == "Finished, but not every game is in."
    assert f"The request {lost.id} is gone" in news.panels
    assert "In all 2 of 4, 2 gone" in words_of(news.panels)
    assert "does not have" in error_of("dashboard", lost.id, code=2)
