"""What the run loop asks of its source, and what it makes of the answers."""

from dataclasses import replace

import pytest

from coworld_ab.runs.loop import play
from coworld_ab.runs.source import Order
from in_memory import Scenario, duel


def telling(scenario, **facts):
    """Its source says this too, whenever it is asked."""
    collect = scenario.source.collect
    scenario.source.collect = lambda planned: replace(collect(planned), **facts)
    return scenario


def even(**question):
    return Scenario([1, 0], [1, 0], **question)


def test_a_run_that_is_over_closes_its_source_and_a_paused_one_does_not():
    scenario = even(num=20)
    assert (scenario.run(24).source.is_closed, scenario.record.stopped) == (False, None)
    assert (scenario.run(40).source.is_closed, scenario.record.stopped) == (True, "size")


@pytest.mark.parametrize(
    ("facts", "stopped"),
    [
        ({"is_closed": True}, "cancelled"),
        ({"was_cancelled": True}, "cancelled"),
        ({"blocked": "credits"}, "credits"),
        ({"blocked": "credits", "busy": True}, "deadline"),
    ],
    ids=str,
)
def test_nothing_is_bought_from_a_source_that_is_closed_or_blocked(facts, stopped):
    scenario = telling(even(num=20), **facts)
    assert (play(scenario.source, scenario.referee).reason, scenario.bought) == (stopped, [])


def test_it_waits_for_room_until_the_deadline():
    scenario = even(num=20)
    news = [True, True, False]
    scenario.source.buy = lambda games: False
    scenario.source.wait = lambda: news.pop(0)
    assert (play(scenario.source, scenario.referee).reason, news) == ("deadline", [])


def test_it_reports_the_usable_games_against_all_that_are_to_come():
    scenario = Scenario([1, 0], [1, None, 0, 1, 0, 1, 0], num=6)
    steps = []
    play(scenario.source, scenario.referee, lambda *step: steps.append(step))
    assert list(dict.fromkeys(steps)) == [(0, 12), (11, 12), (12, 12)]


def test_a_dead_game_is_replaced_in_its_own_cell():
    scenario = even(num=4)
    lineup = scenario.record.lineup
    scenario.record.lineup = replace(lineup, more_cells=[lineup.bodies])
    source = scenario.source
    played = {"baseline": [[None, 1], [1, 0]], "candidate": [[1, 0], [None, None]]}
    for arm, cells in played.items():
        for cell, games in enumerate(cells):
            order = Order(arm, cell, 2, f"{arm}-{cell}")
            source.orders.append(order)
            source.played.setdefault(arm, []).extend(
                duel(source.policies[arm], 2 * cell + number, order.id, game) for number, game in enumerate(games)
            )
    asked = []
    source.buy = asked.append
    play(source, scenario.referee)
    assert asked == [{"baseline": [1, 0], "candidate": [0, 2]}]


def test_the_dead_games_of_an_earlier_run_do_not_end_this_one():
    scenario = even(lift=0.3)
    saved = [1, 0] * 5 + [None] * 110
    scenario.source.orders.append(Order("baseline", 0, len(saved), "earlier", reused=True))
    scenario.source.played["baseline"] = [duel("p:v1", number, "earlier", game) for number, game in enumerate(saved)]
    assert (scenario.run().stopped, scenario.bought) == ("futility", [120 + 18, 28])
