"""The rule, against an example that was worked out independently."""

import numpy as np
import pytest

import tuning
from coworld_tune.knobs import Choice, Number
from coworld_tune.rule import Dial, Tuning, centred_ranks, versus

KNOBS = [
    Number("A", 1, 0, 4),
    Number("B", 10, 1, 100, whole=True, log=True),
    Choice("C", (False, True)),
    Choice("D", ("a", "b", "c")),
]


def test_the_worked_example():
    i = np.arange(60)
    a, b, c, d = i % 3, (i // 3) % 3, (i // 9) % 2, (i // 2) % 3
    outcomes = ((7 * i) % 11 + 3 * a + 4 * (b == 1) + 2 * c - 4 * (d == 2)).astype(float)
    outcomes[5] = -np.inf
    draws = [np.eye(size)[positions] for positions, size in ((a, 3), (b, 3), (c, 2), (d, 3))]
    before = Tuning(Tuning.start(KNOBS).searches, games=60)
    after = before.after(draws, outcomes, i // 30)
    ranks = centred_ranks(outcomes, i // 30)
    statistics = [[round(versus(own, ranks, *pair), 4) for pair in ((2, 0), (1, 0), (1, 2))] for own in draws[:2]]
    assert before.lists == {"A": [0.2, 1, 1.8], "B": [4, 10, 25], "C": [False, True], "D": ["a", "b", "c"]}
    assert statistics == [[1.9131, 0.1836, -1.7201], [-0.5173, 2.0036, 2.5223]]
    assert (round(after.searches[1].place, 4), after.searches[1].step) == (0.4854, 0.1)
    assert [round(score.z, 4) for search in after.searches[2:] for score in search.scores[1:]] == [
        0.8397,
        1.1518,
        -0.2734,
    ]
    assert after.lists == {"A": [0.6329, 1.4329, 2.2329], "B": [6, 9, 15], "C": [False, True], "D": ["a", "b", "c"]}
    assert after.best == {"A": 1.4329, "B": 9, "C": False, "D": "b"}


@pytest.mark.parametrize(
    ("knob", "values"),
    [
        (Number("n", 0, 0, 1), [0, 0, 0.2]),
        (Number("n", 1, 0, 2, whole=True), [0, 1, 2]),
        (Number("n", 2, 0, 2, whole=True), [1, 2, 2]),
        (Number("n", 0.123456789, 0, 1), [0, 0.123456789, 0.3235]),
        (Number("n", 1e-6, 1e-8, 1e-3, log=True), [1e-7, 1e-6, 1e-5]),
        (Number("n", 1000.005, 1000, 1000.01), [1000.003, 1000.005, 1000.007]),
    ],
)
def test_a_numbers_first_list(knob, values):
    assert Dial(knob, knob.place(knob.today)).values == values


def test_a_dropped_value_stays_dropped_and_then_nothing_is_left_to_learn():
    on = np.arange(40) % 2
    state = Tuning.start(KNOBS[2:3]).after([np.eye(2)[on]], -1.0 * on, 0 * on)
    assert (state.lists, state.is_settled) == ({"C": [False]}, True)
    assert state.after([np.ones((40, 1))], 1.0 * on, 0 * on).best == {"C": False}


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [each for each in tuning.cases() if ", 600 games" in each.name], ids=lambda each: each.name
)
def test_it_gains_what_the_study_found(case):
    assert case.measured() == pytest.approx(case.expected, abs=case.tolerance)
