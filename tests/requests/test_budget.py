"""`request create` under a budget. The sandbox's balance is the judge of what was spent."""

import json
import math
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from coworld_requests import create
from support import cli, cli_json, error_of, load, request_body

CREATE = ("request", "create", "body.json", "--interval", 0.05)


def save(name="body.json", **changes):
    Path(name).write_text(json.dumps(request_body(**changes)))


def sizes(sandbox):
    return [len(batch.plays) for batch in sandbox.state.batches.values()]


def test_a_budget_that_cannot_finish_the_order_buys_nothing(serve):
    sandbox = serve(clone=True)
    save(episodes=14)
    assert "the lowest quote seen" in error_of(*CREATE, "--budget", 5, code=1)
    assert not sandbox.state.batches
    sandbox.state.create(request_body(episodes=2))
    save(episodes=150)
    assert "At 1 credits each (your recent requests" in error_of(*CREATE, "--budget", 120, code=1)
    assert "Cost: about 150 credits" in cli(*CREATE, "--dry-run").stdout
    assert sizes(sandbox) == [2]


def test_an_unknown_price_is_learned_from_one_episode(serve):
    sandbox = serve(pace=60)
    save(episodes=20)
    assert "--budget 20 carries on" in error_of(*CREATE, "--budget", 10, code=1)
    assert sizes(sandbox) == [1]
    cli(*CREATE, "--budget", 20)
    first, rest = (batch.body for batch in sandbox.state.batches.values())
    assert sizes(sandbox) == [1, 19]
    assert rest["roster"] == [first["roster"][n] for n in (0, 7, 1, 2, 3, 4, 5, 6)]  # the rotation carries on


def test_a_price_that_the_account_has_paid_needs_no_learning(serve):
    sandbox = serve()
    sandbox.state.create(request_body(episodes=2))
    save(episodes=14)
    cli(*CREATE, "--budget", 50)
    assert sizes(sandbox) == [2, 14]


@pytest.mark.parametrize(("price", "bought", "code"), [(1, [1, 9], 0), (3, [1], 1)])
def test_with_no_quote_it_waits_for_the_first_charge(serve, price, bought, code):
    sandbox = serve(pace=0.03, price=price, faults={"no-quote": 1})
    save(episodes=10)
    cli(*CREATE, "--budget", 12, code=code)
    assert sizes(sandbox) == bought


def test_a_quote_that_passes_the_budget_is_cancelled_at_once(serve):
    sandbox = serve(pace=60, faults={"price-rise": 2})
    save(episodes=9)
    assert "not yet played were cancelled" in error_of(*CREATE, "--budget", 10, code=1)
    assert 1000 - sandbox.state.balance == 1 + 3
    save("b.json", subject="rookie:v2")
    assert "which was cancelled" in cli(*CREATE, "b.json", "--budget", 500, code=1).stdout
    assert not list(sandbox.state.batches.values())[-1].cancelled


@pytest.mark.parametrize("released", [False, True])
def test_a_body_is_paid_for_once_whatever_it_is_ordered_with(serve, released):
    sandbox = serve()
    save("a.json")
    save("b.json", subject="rookie:v2")
    first = cli_json("request", "create", "a.json")
    if released:  # its ledger had none of the newer keys
        (file,) = Path(".coworld-skills").rglob("ledger.json")
        ledger = load(file)
        parts = [
            {key: part[key] for key in ("group", "body", "state", "request_id", "quote")} for part in ledger["parts"]
        ]
        file.write_text(json.dumps(ledger | {"about": {"handle": first["handle"]}, "parts": parts}))
    assert "4 of them existed already" in cli("request", "create", "a.json", "b.json").stdout
    assert "nothing was spent" in cli("request", "create", "b.json").stdout
    both = cli_json("request", "create", "b.json", "a.json")
    assert {request["id"] for request in both["requests"]} == set(sandbox.state.batches)
    assert sizes(sandbox) == [4, 4]
    cli("request", "create", "a.json", "b.json", "--again", "more")
    cli("request", "create", "b.json", "--again", "more")
    assert sizes(sandbox) == [4, 4, 4, 4]


def test_an_order_that_was_left_unsent_takes_up_what_another_has_since_bought(serve):
    sandbox = serve(faults={"no-credits": 1})
    save("a.json")
    save("b.json", subject="rookie:v2")
    cli("request", "create", "a.json", "b.json", code=3)
    cli("request", "create", "b.json", "--budget", 5)
    cli("request", "create", "a.json", "b.json")
    assert sizes(sandbox) == [1, 3, 4]


def test_monitor_reports_quoted_against_charged(serve):
    serve(faults={"high-quote": 1})
    save(episodes=5)
    assert "Credits: 5 quoted, 1 charged." in cli("request", "monitor", cli_json(*CREATE)["handle"]).stdout


def test_ctrl_c_names_what_runs_and_the_command_that_cancels_it(serve, monkeypatch):
    sandbox = serve(pace=60, faults={"no-quote": 1})
    save(episodes=10)

    def interrupt(seconds):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(create, "time", SimpleNamespace(monotonic=time.monotonic, sleep=interrupt))
        said = error_of(*CREATE, "--budget", 12, code=1)
    assert f"1 episode in {next(iter(sandbox.state.batches))}" in said
    cli(*said.partition("coworld-skills ")[2].split())
    assert [batch.cancelled for batch in sandbox.state.batches.values()] == [True]


@pytest.mark.parametrize("nonsense", [math.nan, math.inf, -5, "soon"])
def test_a_quote_that_is_no_amount_is_no_quote(serve, monkeypatch, nonsense):
    sandbox = serve(faults={"no-charges": 1})
    preview = {"cost_preview": {"estimated_cost_credits": nonsense}}
    kind = type(sandbox.state.create(request_body(episodes=1)))
    detail = kind.detail
    monkeypatch.setattr(kind, "detail", lambda *args, **flags: detail(*args, **flags) | preview)
    save(episodes=10)
    assert "at 3.3 each" in error_of(*CREATE, "--budget", 10, code=1)


def test_an_order_that_passes_its_budget_leaves_a_request_of_another_running(serve):
    sandbox = serve(pace=60, clone=True, faults={"price-rise": 2})
    save(episodes=10)
    save("other.json", subject="rookie:v2", episodes=10)
    cli(*CREATE)
    assert "passes the budget" in error_of(*CREATE, "other.json", "--budget=25", code=1)
    assert [batch.cancelled for batch in sandbox.state.batches.values()] == [False, True]
