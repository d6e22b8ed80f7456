"""The calibration benchmark, small. Bounds allow for the sampling error of this many runs."""

import numpy as np
import pytest

from calibration import cases, simulate


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """A made-up league in which teammates win together."""
    rng, lines = np.random.default_rng(1), ["episode,slot,policy,role,score,win,tasks,kills,clean"]
    for episode in range(500):
        crew_wins = rng.random() < 0.35
        for slot, crew in enumerate(rng.permutation(8) >= 2):
            win, tasks, kills = int(crew == crew_wins), crew * rng.integers(9), (not crew) * rng.integers(4)
            who = f"{'rival' if slot else 'subject'},{'crew' if crew else 'imposter'}"
            lines.append(f"{episode},{slot},{who},{100 * win + tasks + 10 * kills},{win},{tasks},{kills},1")
    path = tmp_path_factory.mktemp("league") / "seats.csv"
    path.write_text("\n".join(lines))
    return cases(path)


@pytest.mark.parametrize(
    "case", ["identical", "six seats", "extended fivefold", "one arm sooner", "half of one arm dead"]
)
@pytest.mark.slow
def test_identical_policies_are_rarely_told_apart(named, case):
    assert max(simulate(named[case], 150).values()) <= 0.07


def test_a_real_gain_is_found_early_and_no_gain_is_given_up_early(named):
    found = simulate(named["15 points from 40%"], 1000)
    assert found["improved"] >= 0.78
    assert found["episodes per arm"] <= 150
    assert simulate(named["no gain"], 1000)["episodes per arm"] <= 130


@pytest.mark.parametrize("case", ["crashes in every loss", "crashes in a third of losses"])
def test_crashing_when_losing_never_wins(named, case):
    assert simulate(named[case], 300) == {"improved": 0}


@pytest.mark.parametrize(
    ("case", "runs", "least", "most"),
    [
        ("first test, no gain", 400, {}, {"episodes": 170, "improved": 0.04}),
        ("first test, +15", 300, {"improved": 0.77}, {"episodes": 285, "improved with zero in its interval": 0}),
        ("200 saved, +15", 300, {"improved": 0.86}, {"episodes": 150}),
        ("chain of five", 100, {"power": 0.76}, {"episodes each": 148, "duds improved": 0.04}),
        ("race of four, one +15", 100, {"improved": 0.72}, {"episodes": 590}),
        ("a true effect at the edge of if_false", 100, {}, {"confirmed": 0.07}),
        ("six harmless guards", 400, {"cleared": 0.92}, {}),
        ("a guard that rises by its margin of 10", 400, {}, {"cleared": 0.08}),
        ("planned, +15", 100, {}, {"with zero in its interval": 0}),
    ],
)
@pytest.mark.slow
def test_what_must_hold(named, case, runs, least, most):
    found = simulate(named[case], runs)
    assert all(found[key] >= bound for key, bound in least.items()), found
    assert all(found[key] <= bound for key, bound in most.items()), found
