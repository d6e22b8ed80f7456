"""A budget is a ceiling, and every run can end. The sandbox's balance is the judge of what was spent."""

import math
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import hostile_platform
import upheavals
from coworld_bundle.sandbox.state import HttpError
from coworld_requests.hangs import hung_episodes
from coworld_requests.watch import Watch
from coworld_shared.platform.models import EpisodeRow
from support import cli, cli_json, error_of, load, write_duels

pytestmark = pytest.mark.slow

RUN = ("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "--interval=0.05", "--no-futility")


@pytest.fixture
def league(serve, tmp_path):
    def start(base=(1, 0) * 20, cand=(1, 0) * 20, **switches):
        return serve(write_duels(tmp_path / "v1", "p:v1", base), write_duels(tmp_path / "v2", "p:v2", cand), **switches)

    return start


def spent(sandbox):
    return 1000 - sandbox.state.balance


def usable(result):
    return [counted["usable"] for counted in result["episodes"].values()]


def test_a_saved_wave_is_planned_again_under_a_smaller_budget(league):
    sandbox = league(faults={"no-credits": 1})
    cli(*RUN, "-n20", code=3)
    result = cli_json(*RUN, "-n20", "--budget=10")
    assert (result["stopped"], usable(result), spent(sandbox)) == ("budget", [5, 5], 10)


def test_a_request_that_may_have_arrived_is_not_bought_to_find_out(league, monkeypatch):
    sandbox = league()
    monkeypatch.setattr("coworld_requests.ledger.LISTED_WITHIN_SECONDS", 0)

    def turn_away(body):
        raise HttpError(401, "Failed to authenticate")

    with monkeypatch.context() as patch:
        patch.setattr(sandbox.state, "create", turn_away)
        cli(*RUN, "-n20", code=3)
    cli(*RUN, "-n20", "--budget=10")
    assert spent(sandbox) == 10


@pytest.mark.parametrize(
    "switches",
    [
        {"faults": {"price-rise": 4}, "pace": 0.02},
        {"faults": {"low-quote": 1}, "pace": 0.02},
        {"faults": {"no-quote": 1}, "price": 3},
        {"faults": {"no-charges": 1}, "price": 3},
        {"price": 8},
    ],
    ids=str,
)
def test_whatever_the_price_the_budget_is_used_and_not_passed(league, switches):
    sandbox = league(**switches)
    result = cli_json(*RUN, "-n40", "--budget=40")
    assert result["stopped"] == "budget"
    assert 32 <= spent(sandbox) <= 40


def test_a_run_whose_wave_was_cancelled_for_its_quote_carries_on_with_a_larger_budget(league):
    league(faults={"price-rise": 4}, pace=0.02, clone=True)
    assert cli_json(*RUN, "-n20", "--budget=38")["episodes"]["candidate"]["excluded"].keys() == {"over_budget"}
    result = cli_json(*RUN, "-n20", "--budget=200")
    assert (result["stopped"], usable(result), result["complete"]) == ("size", [20, 20], True)


def test_a_charge_far_below_the_quote_does_not_stop_it_early(league):
    league(faults={"high-quote": 1})
    said = cli(*RUN, "-n20", "--budget=8.5").stdout
    assert "Credits: 40 quoted, 8 charged. The budget is 8.5.\nThe run reached its planned size." in said


def test_credits_that_were_only_held_are_used_once_they_are_free(league):
    league(faults={"high-quote": 1}, credits=16, pace=0.02)
    assert usable(cli_json(*RUN, "-n12")) == [12, 12]


def test_a_hung_episode_is_replaced_and_blamed_and_its_late_result_ignored(league):
    sandbox = league([0] * 6, [1] * 6, faults={"straggler": 1})
    result = cli_json(*RUN, "-n6", "--deadline=0.003", "--out=run")
    assert (result["complete"], usable(result)) == (True, [6, 6])
    assert result["episodes"]["candidate"]["excluded"] == {"hung": 1}
    first = next(iter(sandbox.state.batches.values()))
    assert first.cancelled
    first.plays[0].ends = 0
    cli("fetch", first.id, "--out", "run/candidate")
    again = cli_json("ab", "compare", "run/baseline", "run/candidate")
    assert usable(again) == [6, 6]
    (failures,) = (delta for delta in again["deltas"] if delta["metric"] == "ops_fail_rate")
    assert (failures["base"], failures["cand"]) == (0, pytest.approx(1 / 7))


def test_a_hung_episode_keeps_its_cost(league):
    sandbox = league(faults={"straggler": 1}, pace=0.005)
    result = cli_json(*RUN, "-n6", "--deadline=0.01", "--budget=12")
    assert (result["stopped"], spent(sandbox)) == ("budget", 11)  # five games each, and no room for a sixth pair


def test_a_candidate_that_hangs_instead_of_losing_has_not_improved(league, monkeypatch):
    sandbox = league([1, 0] * 12, [1, 0] * 40)
    create = sandbox.state.create

    def hang_when_losing(body):
        batch = create(body)
        for play in batch.plays:
            if any(seat.policy == "p:v2" and not seat.score for seat in play.recording.seats):
                play.ends = math.inf
        return batch

    monkeypatch.setattr(sandbox.state, "create", hang_when_losing)
    result = cli_json(*RUN, "-n24", "--deadline=0.002")
    assert (result["deltas"][0]["cand"], result["verdict"]) == (1, "inconclusive")
    assert "hung" in result["withheld"]


def test_a_slow_queue_is_no_hang_and_the_answer_says_how_to_cancel(league):
    sandbox = league(pace=3600)
    said = cli(*RUN, "-n6", "--deadline=0.003", "--out=run", code=1).stdout
    assert "12 episodes in xreq_" in said
    assert "request cancel run --server" in said
    assert [batch.cancelled for batch in sandbox.state.batches.values()] == [False, False]


@pytest.mark.parametrize(
    ("out", "hung"),
    [
        ([("running", 1, 20)], ["e0"]),
        ([("running", 1, 14)], []),  # not much longer than a game that finished
        ([("pending", 1, 20)], ["e0"]),  # later ones went ahead of it
        ([("pending", 9, 20)], []),
        ([("running", 1, 20), ("running", 2, 5)], []),  # cancelling could stop the other
        ([("running", n, 20) for n in (1, 2, 3)], []),  # most are out, so the finished ones may be the short ones
        ([("running", n, 100) for n in (1, 2, 3)], ["e0", "e1", "e2"]),
    ],
)
def test_which_episodes_have_hung(out, hung):
    now = datetime(2026, 1, 2, tzinfo=UTC)

    def row(name, status, place, minutes):
        began = (now - timedelta(minutes=minutes)).isoformat()
        times = {"created_at": "2026-01-01", "running_at": None if status == "pending" else began}
        times["completed_at"] = now.isoformat() if status == "completed" else None
        return EpisodeRow.parse(
            {"id": name, "status": status, "job_index": place, "experience_request_id": "x"} | times
        )

    rows = [
        row("a", "completed", 0, 10),
        row("b", "completed", 5, 8),
        *(row(f"e{n}", *each) for n, each in enumerate(out)),
    ]
    assert hung_episodes(rows, 60, now).get("x", []) == hung


def test_when_a_rival_is_withdrawn_what_was_paid_for_is_judged_every_time(league):
    sandbox = league([1, 0] * 20, [1, 1, 0] * 14, faults={"withdrawn": 3}, pace=0.02)
    for _ in range(2):
        said = cli(*RUN, "-n40", "--out=run", code=1).stdout
        assert "+17 points (95% interval" in said
        assert "rival:v1 has been withdrawn" in said
        assert "a new --out" in said
    assert usable(load(Path("run/comparison.json"))) == [12, 12]
    assert Path("run/report.html").exists()
    del sandbox.state.switches.faults["withdrawn"]
    assert usable(cli_json(*RUN, "-n40", "--out=run")) == [40, 40]


def test_one_arm_alone_is_set_aside_with_its_games(league):
    league(faults={"withdrawn": 2})
    assert "withdrawn" in error_of(*RUN, "-n4", "--out=run", code=2)
    assert len(list(Path("run").glob("abandoned-*/candidate/*/results.json"))) == 4
    assert not Path("run/candidate").exists()


def test_ctrl_c_says_what_is_costing_and_one_command_ends_it(league, monkeypatch):
    sandbox = league(pace=3600)

    def interrupt(*args, **flags):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Watch, "wait", interrupt)
        said = error_of(*RUN, "-n12", "--out=run", code=1)
    assert "costing about 24 credits: 24 episodes" in said
    cli(*said.rpartition("coworld-skills ")[2].split())
    assert spent(sandbox) == 2  # one episode of each arm had started
    for batch in sandbox.state.batches.values():
        batch.plays[0].ends = 0
    assert "fewer than two games" in error_of(*RUN, "-n12", "--out=run", code=1)
    assert len(sandbox.state.batches) == 2


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 30))])
def test_through_random_prices_refusals_lost_answers_stragglers_and_restarts(seed, tmp_path):
    assert hostile_platform.trial(seed, tmp_path / "trial").faults == []


@pytest.mark.parametrize("seed", range(12))
def test_through_branches_worktrees_moved_folders_hidden_costs_and_vanished_requests(seed, tmp_path):
    assert upheavals.trial(seed, tmp_path / "trial").faults == []
