"""Each trap of tuning, on made-up rounds."""

import itertools
import json
import random
from pathlib import Path

import pytest

from coworld_shared.episodes.reader import read_episodes
from coworld_shared.games.metrics import SCORE, WIN_RATE
from coworld_shared.metric import Metric
from coworld_tune import checks
from coworld_tune.findings import findings, jackpots
from coworld_tune.knobs import Choice, Number
from coworld_tune.picks import picks_in
from coworld_tune.rounds import Course
from coworld_tune.sample import Row, Sample
from coworld_tune.sizing import HOSTED, LOCAL
from support import write_episode

SWITCH = Choice("on", (False, True))


def tuned(game, target=WIN_RATE, knob=SWITCH, games=200, rounds=3):
    """`game` takes the value that was picked and dice. It gives the target, or a dict of a row's fields."""
    dice = random.Random(1)
    course = Course([knob])
    for _ in range(rounds):
        (values,) = course.now.lists.values()
        rows = []
        for _ in range(games):
            position = dice.randrange(len(values))
            played = game(values[position], dice)
            fields = played if isinstance(played, dict) else {"value": played}
            rows.append(Row(**{"cell": 0, "margin": None, "picks": [[position]]} | fields))
        course = course.then(Sample(course.now.lists, target, rows))
    return course


def codes(course):
    return [concern.code for concern in (*checks.concerns(course), *jackpots(findings(course), "score"))]


def test_a_gain_is_kept_and_its_interval_holds_the_truth():
    course = tuned(lambda on, dice: dice.random() < 0.4 + 0.2 * on)
    (finding,) = findings(course)
    (effect,) = finding.effects
    assert (finding.new, finding.evidence, codes(course)) == (True, "helps", [])
    assert effect.low < 0.2 < effect.high
    assert effect.high - effect.low == pytest.approx(2 * 1.96 * (0.5 / 300) ** 0.5, rel=0.05)


def test_where_less_is_better_the_lower_value_is_kept():
    (finding,) = findings(tuned(lambda on, dice: dice.gauss(-on, 1), Metric("deaths", "", better="lower")))
    assert (finding.new, finding.evidence, round(finding.effects[0].change)) == (True, "helps", -1)


def test_a_value_that_wins_more_and_crashes_is_dropped():
    course = tuned(lambda on, dice: None if on and dice.random() < 0.3 else dice.random() < 0.4 + 0.1 * on)
    assert [(each.new, each.evidence) for each in findings(course)] == [(False, "crashes")]


def test_a_number_says_which_way_it_crashes():
    course = tuned(lambda x, dice: None if x > 2.5 else dice.random() < 0.4, knob=Number("x", 2, 0, 4))
    assert findings(course)[0].words == "a higher value crashes"
    assert course.now.best["x"] < 2


def test_games_are_ranked_within_their_cell():
    """The switch is on more often against the weak rival, and does nothing."""

    def game(on, dice):
        is_weak = dice.random() < 0.3 + 0.4 * on
        return {"cell": int(is_weak), "value": float(is_weak)}

    assert tuned(game).now.best == {"on": False}


def test_logs_that_are_lost_with_the_game_raise_a_concern_and_those_lost_at_random_do_not():
    def game(chance_in_a_loss, on, dice):
        won = dice.random() < 0.4
        return {"value": won} | ({"picks": []} if dice.random() < (0.2 if won else chance_in_a_loss) else {})

    assert codes(tuned(lambda *args: game(0.5, *args))) == ["uneven_logs"]
    assert codes(tuned(lambda *args: game(0.2, *args))) == []


@pytest.mark.parametrize(("wins", "kept", "concerns"), [(0, True, ["ranked_on_margins"]), (0.4, False, [])])
def test_the_margin_decides_only_where_wins_cannot(wins, kept, concerns):
    course = tuned(lambda on, dice: {"value": dice.random() < wins / (1 + on), "margin": dice.gauss(on - 5, 1)})
    assert (course.now.best["on"], codes(course)) == (kept, concerns)


def test_margins_that_point_away_from_who_won_decide_nothing():
    course = tuned(lambda on, dice: {"value": False, "margin": dice.gauss(5 + on, 1)})
    assert (course.now.best["on"], codes(course)) == (False, ["margins_disagree"])


def test_a_lead_in_a_drawn_game_does_not_count_against_the_margin():
    course = tuned(lambda on, dice: {"value": False, "margin": dice.gauss(5 + on, 1), "is_a_draw": True})
    assert (course.now.best["on"], codes(course)) == (True, ["ranked_on_margins"])


def test_draws_with_larger_margins_do_not_outrank_the_only_value_that_wins():
    def game(on, dice):
        won = not on and dice.random() < 0.07
        return {"value": won, "margin": dice.gauss(3 + 2 * on, 1), "is_a_draw": not won}

    course = tuned(game)
    assert (course.now.best["on"], "margins_disagree" in codes(course)) == (False, True)


def test_wins_that_fill_a_cell_of_their_own_do_not_count_against_the_margin():
    wins = itertools.cycle([*[True] * 5, *[False] * 195])

    def game(on, dice):
        won = next(wins)
        return {"cell": int(won), "value": won, "margin": dice.gauss(on + (9 if won else -9))}

    assert codes(tuned(game)) == ["ranked_on_margins"]


def test_a_win_or_two_from_behind_do_not_count_against_the_margin():
    wins = itertools.cycle([True, True, *[False] * 198])
    course = tuned(lambda on, dice: {"value": (won := next(wins)), "margin": dice.gauss(on - 5), "is_a_draw": not won})
    assert (course.now.best["on"], codes(course)) == (True, ["ranked_on_margins"])


def test_a_value_that_gives_up_a_jackpot_is_kept_with_a_warning():
    course = tuned(lambda on, dice: dice.gauss(0.4 * on, 1) + 40 * (not on and dice.random() < 0.05), SCORE)
    assert (course.now.best["on"], codes(course)) == (True, ["worse_on_average"])


def test_seats_that_pick_alone_count_by_their_share():
    def game(_, dice):
        seats = [[dice.randrange(2)] for _ in range(4)]
        return {"picks": seats, "value": dice.gauss(sum(on for (on,) in seats) / 4, 0.3)}

    course = tuned(game, SCORE)
    assert codes(course) == ["seats_differ"]
    assert findings(course)[0].effects[0].change == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("positions", "words"),
    [
        ([0, 1] * 6, None),
        ([0] * 11 + [1], None),
        ([0] * 12, "picked the same value of on"),
        ([0] * 130 + [1] * 70, None),
        ([0] * 135 + [1] * 65, "in 135 of 200 games"),
        ([0, 1, 0] + [None] * 9, "picks in only 3 of 12"),
    ],
)
def test_a_draw_that_is_not_fair_is_a_fault(positions, words):
    rows = [Row(0, 1, None, [] if position is None else [[position]]) for position in positions]
    fault = checks.fault(Sample({"on": [False, True]}, WIN_RATE, rows), [])
    assert words in fault.text if words else fault is None


LISTS = {"x": [0.6329, 1.4329, 2.2329], "on": [False, True], "way": ["near", "2"]}


@pytest.mark.parametrize(
    ("log", "seats", "stray"),
    [
        ('{"event": "knobs", "picks": {"x": 2.2329, "on": true, "way": "near", "other": 1}}', [[2, 1, 0]], None),
        ('12:00 INFO {"picks":{"x":1.43,"on":0,"way":2},"event":"knobs"} done\r\nbye', [[1, 0, 1]], None),
        ('{"event": "knobs", "picks": {"x": "0.6329", "on": "True", "way": "near"}}\n' * 2, [[0, 1, 0]], None),
        ('{"event": "knobs", "picks": {"x": 1.4', [], None),
        ('{"event": "knobs", "picks": {"x": 1.5, "on": true, "way": "near"}}', [], "x was 1.5"),
        ('{"event": "knobs", "picks": {"x": [1.4329], "on": true, "way": "near"}}', [], "x was [1.4329]"),
        ('{"event": "knobs", "picks": {"x": 1.4329, "way": "near"}}', [], "lack on"),
        ('{"event": "knobs", "picks": {"x": 1}}\n{"event": "knobs", "picks": {"x": 2}}', [], "different picks"),
    ],
)
def test_picks_as_policies_print_them(log, seats, stray):
    folder = write_episode(Path("games"), 0, ["p:v2", "rival:v1"], {"scores": [1, 0]})
    (folder / "logs").mkdir()
    (folder / "logs/policy_agent_0.log").write_text(log)
    (folder / "logs/policy_agent_1.log").write_text(json.dumps({"event": "knobs", "picks": {}}))
    picks = picks_in(read_episodes(folder).episodes[0], "p:v2", LISTS)
    assert picks.seats == seats
    assert stray in picks.stray if stray else picks.stray is None


@pytest.mark.parametrize(
    ("shape", "games", "sizes"),
    [
        (HOSTED, 300, [100] * 3),
        (HOSTED, 802, [200, 200, 201, 201]),
        (HOSTED, 3360, [672] * 5),
        (LOCAL, 600, [200] * 3),
        (LOCAL, 5000, [500] * 10),
    ],
)
def test_the_rounds_of_a_number_of_games(shape, games, sizes):
    found = []
    while size := shape.size(games, len(found), sum(found)):
        found.append(size)
    assert found == sizes
