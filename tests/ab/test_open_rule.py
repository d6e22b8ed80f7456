"""The open rule's lines, worked by hand. Each arm is a made-up score whose mean and variance are exact."""

import math

import numpy as np
import pytest

from coworld_ab.rules.looks import Checkpoint, baseline_games, next_look
from coworld_ab.rules.open_lines import OpenLines
from coworld_shared.estimator import Tally


def arm(mean, games, variance_of_the_mean):
    swing = math.sqrt(variance_of_the_mean * (games - 1))
    values = (mean + swing * np.resize([1.0, -1.0], games))[:, None]
    return Tally(values, np.ones_like(values), np.ones_like(values), False)


def states(gains, tau, handicap=0, games=28, crashing=(), **facts):
    """After one look, with a lift of 1."""
    names = "abcd"[: len(gains)]
    arms = {
        name: (arm(0, games, 0.5 / tau), arm(gain, games, 0.5 / tau)) for name, gain in zip(names, gains, strict=True)
    }
    look = Checkpoint(games, games, dict.fromkeys(names, games), {"a": handicap}, list(crashing))
    return OpenLines(1, candidates=len(gains), **facts).replay(arms, [look])


@pytest.mark.parametrize(
    ("gain", "tau", "facts", "state", "direction"),
    [
        # At tau = 4 the upper line is 5.3 + 1.2 - 0.583 = 5.917, a gain of 1.479.
        (1.49, 4, {}, "won", 1),
        (1.47, 4, {}, "playing", 0),
        (1.49, 4, {"handicap": 0.02}, "playing", 0),
        (1.49, 4, {"handicap": 1.4}, "distrusted", 0),
        (2.5, 4, {"handicap": 0.5, "crashing": "a"}, "distrusted", 0),
        (-1.49, 4, {"sign": -1}, "won", -1),
        (1.49, 4, {"games": 18}, "playing", 0),
        # The lower is -2.6 + 2.8 + 0.583 = 0.783, a gain of 0.196; with saved games, -0.029.
        (0.2, 4, {}, "playing", 0),
        (0.19, 4, {}, "dropped", 0),
        (-0.02, 4, {"has_saved_games": True}, "playing", 0),
        (-0.04, 4, {"has_saved_games": True}, "dropped", 0),
        (-1.14, 4, {}, "dropped", 0),
        (-1.16, 4, {}, "dropped", -1),
        # At tau = 25 it must end, and 2.4 standard errors are 0.48.
        (0.49, 25, {}, "won", 1),
        (0.47, 25, {}, "dropped", 0),
        (0, math.inf, {}, "dropped", 0),
    ],
)
def test_one_candidate(gain, tau, facts, state, direction):
    course = states([gain], tau, **facts)["a"]
    assert (course.state, course.analysis.direction) == (state, direction)


def test_the_interval_at_the_stop():
    found = states([1.5], 4)["a"].analysis
    assert (found.low, found.high) == pytest.approx((1.5 - 1.15, 1.5 + 1.15))


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        # For three, the upper line is 5.917 + 1.3 ln 3 = 7.345, a gain of 1.836. One that trails by 0.75 leaves.
        ([1.83, 1.1, 1.07], ["playing", "playing", "outrun"]),
        ([1.9, 1.95, 0.1], ["outrun", "won", "dropped"]),
    ],
)
def test_a_race(gains, expected):
    assert [course.state for course in states(gains, 4).values()] == expected


def test_a_candidate_that_leads_by_crashing_does_not_take_the_race_from_an_honest_one():
    found = states([4, 2], 4, handicap=0.5, crashing="a")
    assert [course.state for course in found.values()] == ["distrusted", "won"]


def test_the_sizes():
    assert [next_look([], wave) for wave in (14, 18, 30)] == [28, 36, 30]
    assert next_look([Checkpoint(42, 60, {"a": 50})], 14) == 56
    assert [baseline_games(28, 1), baseline_games(28, 4), baseline_games(36, 2, 6)] == [28, 56, 54]
