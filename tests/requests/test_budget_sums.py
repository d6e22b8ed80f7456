"""The terms of docs/money.md, worked by hand: charged, held and the expected price."""

import pytest

from coworld_requests.budget import Bill, Budget, Cost, Spending, episodes_for
from coworld_shared.platform.models import Charge, Credits, EpisodeRow, Request

UNBILLED = Bill(0, 0)


def request(*rows, status="completed"):
    """Each row is a status, and its cost in dollars."""
    episodes = tuple(
        EpisodeRow.parse({"id": number, "status": state, "cost_usd": usd}) for number, (state, usd) in enumerate(rows)
    )
    return Request("xreq", status, None, "duel", len(rows), 0, 0, 0, None, None, None, episodes)


def account(charged, per_usd=10):
    return Credits(100, 100, 71, None, True, per_usd, (Charge("xreq", "duel", 3, charged),))


def paid(episodes, each, quote=None):
    return Cost(episodes, quote, Bill(episodes * each, episodes, each, is_over=True))


@pytest.mark.parametrize(
    ("charged", "bill"),
    [(9, Bill(9, 3, 4.5, True)), (7, Bill(7, 3, 3, True)), (6, Bill(7, 3, 3, True))],
    ids=["higher", "the same", "lower"],
)
def test_the_accounts_figure_counts_only_where_it_is_higher_than_the_rows(charged, bill):
    rows = request(("completed", 0.2), ("completed", 0.4), ("failed", 0.1))
    assert Bill.of(rows, account(charged)) == bill


def test_the_accounts_figure_does_not_count_until_the_request_is_over():
    rows = request(("completed", 0.2), ("running", 0.1), ("pending", None), status="running")
    assert Bill.of(rows, account(50)) == Bill(2, 1, 2, False)


def test_a_request_with_no_completed_game_is_charged_and_gives_no_price():
    assert Bill.of(request(("failed", None)), account(2)) == Bill(2, 1, None, True)
    assert Bill.of(request(("failed", 0.2)), None) == Bill(2, 1, None, True)


def test_a_game_that_never_started_is_free_and_one_that_was_played_unbilled_is_not():
    rows = request(("completed", 0.2), ("completed", None), ("cancelled", None), ("cancelled", 0))
    assert Bill.of(rows, None) == Bill(2, 3, 2, True)
    assert Bill.of(request(("cancelled", None)), None) == Bill(0, 1, None, True)
    assert Bill.of(request(("completed", None)), account(0)) == Bill(0, 0, None, True)


def test_dollars_become_credits_at_the_accounts_rate():
    assert Bill.of(request(("completed", 0.25)), account(0, per_usd=20)).credits == 5


@pytest.mark.parametrize(
    ("costs", "usual", "price"),
    [
        ([], None, 3.3),
        ([], 0.7, 0.7),
        ([Cost(4, None, UNBILLED)], None, 3.3),
        ([Cost(2, 8, UNBILLED), Cost(4, 2, UNBILLED), Cost(4, None, UNBILLED)], None, 0.5),
        ([Cost(4, 2, UNBILLED)], 0.7, 0.7),
        ([Cost(4, 8, UNBILLED)], 0.7, 2),
        ([paid(6, 3), paid(2, 1)], 9, 2.5),
        ([paid(6, 1), paid(2, 1), paid(2, 3)], None, 3),
        ([paid(2, 3, quote=4), Cost(4, 12, UNBILLED)], None, 4.5),
        ([paid(2, 3, quote=4), Cost(4, 4, UNBILLED)], None, 3),
        ([paid(2, 3), Cost(4, 40, UNBILLED)], None, 3),
        ([paid(2, 0, quote=4)], None, 0),
    ],
)
def test_the_expected_price(costs, usual, price):
    assert Budget.of(100, costs, usual).price == pytest.approx(price)


def test_each_request_is_held_at_its_own_quote():
    """Games quoted at 2 have cost 3. So the two that are left of those hold 6, and four quoted at 4 hold 24."""
    costs = [Cost(4, 8, Bill(6, 2, 3)), Cost(4, 16, UNBILLED)]
    assert Budget.of(100, costs).committed == pytest.approx(6 + 6 + 24)


def test_a_request_with_no_quote_is_held_at_the_expected_price():
    assert Budget.of(100, [paid(2, 3, quote=4), Cost(5, None, UNBILLED)]).committed == pytest.approx(6 + 15)


@pytest.mark.parametrize(
    ("budget", "episodes"),
    [
        (Budget(10, 4, price=2), 3),
        (Budget(9.99, 4, price=2), 2),
        (Budget(0.3, price=0.1), 3),
        (Budget(10, 20, price=2), 0),
        (Budget(10, 9.9, price=0.5), 0),
        (Budget(10, price=0), 8),
        (Budget(None, 999), 8),
    ],
)
def test_how_many_of_eight_episodes_a_budget_affords(budget, episodes):
    assert budget.affords(8) == episodes


def test_a_budget_that_is_spent_exactly_is_not_passed():
    assert not Budget(0.3, 0.1 + 0.2, price=0).is_passed
    assert Budget(0.3, 0.31).is_passed
    assert not Budget(None, 999).is_passed


@pytest.mark.parametrize(
    ("budget", "must"),
    [
        (Budget.of(None, []), False),
        (Budget.of(1000, []), True),
        (Budget.of(0.5, []), True),
        (Budget.of(0.49, []), False),
        (Budget.of(33, [], usual_price=1), False),
        (Budget.of(32.9, [], usual_price=1), True),
        (Budget.of(1, [], usual_price=1), True),
        (Budget.of(0.9, [], usual_price=1), False),
        (Budget.of(10, [paid(1, 1)]), False),
    ],
)
def test_a_wave_of_ten_begins_with_one_episode_unless_the_price_is_known_or_cannot_matter(budget, must):
    assert budget.must_learn_the_price(10) == must


@pytest.mark.parametrize(
    ("costs", "said"),
    [
        ([], "none quoted; the platform has given no charge."),
        ([Cost(4, 8, UNBILLED)], "8 quoted; the platform has given no charge yet."),
        ([paid(2, 0, quote=0)], "0 quoted, 0 charged."),
        ([paid(1, 1.234, quote=2.346), paid(2, 1)], "2.35 quoted, 3.23 charged."),
        (
            [Cost(5, 10, Bill(3, 2))],
            "10 quoted, 3 charged, and 3 episodes not billed yet, which may cost as much as the others.",
        ),
    ],
)
def test_a_missing_quote_or_charge_is_not_said_to_be_zero(costs, said):
    assert str(Spending.of(costs)) == f"Credits: {said}"


@pytest.mark.parametrize(("balance", "episodes"), [(100, (30, 666)), (0.1, (0, 0)), (-20, (0, 0))])
def test_what_a_balance_buys_at_past_prices(balance, episodes):
    assert episodes_for(balance) == episodes
