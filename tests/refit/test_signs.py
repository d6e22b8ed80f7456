from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from coworld_refit.config import Config
from coworld_refit.dataset import Dataset
from coworld_refit.fit import STRENGTHS, Learner
from coworld_refit.solver import Problem
from support import BASE, cli, cli_json, error_of, load, write_episode


@pytest.mark.parametrize("strength", [0.01, 1.0])
def test_a_binding_sign_gives_the_fit_without_that_column_and_not_a_clip(strength):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(3000, 3))
    columns[:, 1] += columns[:, 0]
    labels = (rng.logistic(size=3000) < columns @ [2, -1, -0.5] - 1).astype(float)
    row_weights = rng.uniform(0.5, 1.5, 3000)
    problem = Problem(sparse.csr_matrix(columns), labels, row_weights, strength, np.array([1.0, 1.0, -1.0]))
    model = problem.solve()
    without = LogisticRegression(C=strength, l1_ratio=1, solver="liblinear", intercept_scaling=10, tol=1e-9)
    without.fit(columns[:, [0, 2]], labels, sample_weight=row_weights)
    assert model.slopes[1] == 0
    assert [*model.slopes[[0, 2]], model.intercept] == pytest.approx([*without.coef_[0], *without.intercept_], abs=1e-4)
    assert model.slopes[0] < 1, "a clip would leave it near 2"
    assert list(problem.binding(model)) == [False, True, False]


@pytest.fixture
def refit():
    """Games in which `early` lowers the chance of scoring and `odd` raises it."""
    rng = np.random.default_rng(0)
    slots = np.arange(20)
    for number in range(30):
        scores = rng.logistic(size=20) < 0.3 * (slots - 9.5) + 2 * (slots % 2) - 1
        write_episode(Path("games"), number, ["a:v1"] * 20, {"scores": scores.astype(int).tolist()})
    Path("rows.sql").write_text(
        "SELECT episode_id, score AS label, 1000 * (20 - slot) AS early, slot % 2 AS odd FROM episode_players"
    )

    def configure(lines):
        Path("refit.toml").write_text(f'features = "rows.sql"\nepisodes = "games"\nmin_games = 0\nmin_auc = 0\n{lines}')

    return configure


def test_signs_hold_in_the_file_and_in_every_fold_and_their_cost_is_told(refit):
    refit("")
    free = cli_json("refit", "run")
    assert load(Path(free["candidate"]))["coefficients"]["early"] < 0
    refit('[signs]\nearly = "Positive"\nodd = "+"')
    assert "Run `refit fit`" in error_of("refit", "eval", code=2)
    held = cli_json("refit", "run")
    coefficients = load(Path(held["candidate"]))["coefficients"]
    assert coefficients["early"] == 0 < coefficients["odd"]
    constraints = held["evaluation"]["constraints"]
    assert constraints["binding"] == ["early"]
    assert constraints["auc_change"]["value"] == pytest.approx(held["auc"] - free["auc"], abs=0.005)
    assert constraints["auc_change"]["high"] < -0.1
    for text in (cli("refit", "eval").stdout, Path(held["report"]).read_text()):
        assert "against the games: early (positive). Fixed signs that did not bind: odd (positive)." in text
    config = replace(Config.load(None, None), bins={"early": [5000, 12000]}, signs={"early": "negative"})
    learner = Learner(Dataset.load(config), config)
    for model in learner.fold_models(STRENGTHS[-1]):
        bins = [weight for name, weight in learner.weights(model).coefficients.items() if name.startswith("early__")]
        assert max(bins) == 0 > min(bins)


def test_a_sign_that_the_games_agree_with_changes_no_weight(refit):
    refit("")
    free = load(Path(cli_json("refit", "run")["candidate"]))
    refit('signs = { early = "negative" }')
    assert cli_json("refit", "fit")["coefficients"] == free["coefficients"]
    refit('leave_out = "early"')
    assert "Run `refit fit`" in error_of("refit", "eval", code=2)


def test_a_failing_test_points_to_the_remedy_which_then_passes(refit):
    Path("check.py").write_text("import json\nassert json.load(open('w.json'))['coefficients']['early'] >= 0")
    refit('weights = "w.json"\nbuild = "python3 check.py"')
    assert "`leave_out`" in cli("refit", "run", code=1).stdout
    refit('weights = "w.json"\ntest = "python3 check.py"')
    assert "`signs = {" in cli("refit", "run", code=1).stdout
    refit('weights = "w.json"\ntest = "python3 check.py"\nsigns = { early = "positive" }')
    assert cli_json("refit", "run")["status"] == "vendored"


def test_a_feature_left_out_keeps_its_columns_in_the_players_file():
    Path("refit.toml").write_text('leave_out = ["witnessed_kills", "observed_samples"]\nmin_games = 0\nmin_auc = 0')
    weights = load(Path(cli_json("refit", "run", "--episodes", BASE)["candidate"]))
    coefficients = weights["coefficients"]
    assert (weights["schema"], len(coefficients)) == ("crewborg-suspicion-weights/v1", 31)
    assert [w for name, w in coefficients.items() if name.startswith(("witnessed_kills", "observed_"))] == [0] * 4
    assert any(coefficients.values())


def test_mistakes_are_refused_with_their_fix(refit):
    for lines, words in {
        'signs = { erly = "positive" }': "Did you mean early?",
        'leave_out = ["Odd"]': "Did you mean odd?",
        'leave_out = ["odd", "early"]': "nothing to fit",
        "signs = { odd = 0 }": '"positive" or "negative", not 0',
        'signs = { odd = "-" }\nleave_out = "odd"': "Keep one of the two",
        '[signs]\nodd = "-"\ntest = "true"': "test came after [signs]",
    }.items():
        refit(lines)
        assert words in error_of("refit", "run", code=2)
