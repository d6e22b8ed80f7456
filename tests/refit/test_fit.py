import math
import random
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from coworld_refit.config import Config
from coworld_refit.dataset import Dataset
from coworld_refit.fit import Learner
from coworld_refit.scoring import auc, choices, losses
from games import clone
from support import BASE, ROOT, SAMPLE, cli, cli_json, error_of, load, outside_data, write_episode


@pytest.fixture
def expanded(sample_refit):
    """The sample games are in the default work folder's warehouse already."""
    shutil.copytree(sample_refit, ".coworld-skills/refit/refit")


def as_the_player_scores(weights, row):
    """The documented rule, with none of our code."""
    z = weights["intercept"]
    for name, value in row.items():
        if edges := weights["bin_spec"].get(name):
            for low, high in zip([0, *edges], [*edges, math.inf], strict=True):
                if low < value <= high:
                    z += weights["coefficients"][f"{name}__gt{low}" if high == math.inf else f"{name}__{low}to{high}"]
        else:
            clip = weights["linear_clip"]
            z += weights["coefficients"].get(name, 0) * (value if clip is None else min(max(value, 0), clip))
    return 1 / (1 + math.exp(-z))


def learner_of(*episodes):
    config = replace(Config.load(None, None), episodes=episodes)
    data = Dataset.load(config)
    return data, Learner(data, config)


def assert_the_file_gives_the_models_probabilities(weights, *episodes):
    data, learner = learner_of(*episodes)
    every = np.ones(len(data.rows), bool)
    expected = learner.predict(learner.model(every, weights["C"]), every)
    assert [
        as_the_player_scores(weights, row) for row in data.rows.select(list(data.features)).to_pylist()
    ] == pytest.approx(expected)


@pytest.mark.usefixtures("expanded")
def test_the_weights_file_scores_as_the_model_does_and_holds_no_path(tmp_path):
    result = cli_json("refit", "run", "--episodes", SAMPLE, "--min-games", 40)
    text, weights = Path(result["candidate"]).read_text(), load(Path(result["candidate"]))
    assert_the_file_gives_the_models_probabilities(weights, SAMPLE)
    assert (weights["schema"], weights["linear_clip"], weights["sample_unit_ticks"]) == (
        "crewborg-suspicion-weights/v1",
        5,
        24,
    )
    assert (len(weights["coefficients"]), weights["games"], weights["rows"]) == (31, 48, result["rows"])
    assert weights["coefficients"]["witnessed_kills"] > 0 > weights["coefficients"]["tasks_completed_watched"]
    assert "nearly decides alone: witnessed_kills, tasks_completed_watched" in " ".join(result["cautions"])
    assert weights["cv_auc"] == pytest.approx(result["auc"], abs=1e-4)
    assert re.findall(r'"[^"]*/[^"]*"', text) == ['"crewborg-suspicion-weights/v1"']


@pytest.mark.usefixtures("expanded")
def test_shuffled_labels_give_an_auc_near_chance_and_never_ship():
    result = cli_json(
        "refit", "run", "--episodes", SAMPLE, "--min-games", 0, "--shuffle-labels", "--weights", "w.json", code=1
    )
    assert result["auc"] == pytest.approx(0.5, abs=0.04)
    assert result["failed_gates"] == ["auc", "control"]
    assert not Path("w.json").exists()


def test_copies_of_a_game_share_a_fold_and_count_once(tmp_path):
    folder = clone(sorted(BASE.iterdir())[:12], 36, tmp_path / "clones")
    result = cli_json("refit", "run", "--episodes", folder, "--min-games", 13, code=1)
    assert (result["episodes"]["usable"], result["games"], result["failed_gates"]) == (36, 12, ["games"])
    data, learner = learner_of(folder)
    originals = [int(id_[-12:], 16) % 12 for id_ in data.rows["episode_id"].to_pylist()]
    assert len(set(zip(originals, learner.fold, strict=True))) == 12
    assert set(learner.fold) == set(range(5))


def duels(root, slope_at, number=150):
    """A game a day, where a seat's chance of scoring is logistic in its slot with the slope of that day."""
    rng = random.Random(1)
    for day in range(number):
        scores = [int(rng.random() < 1 / (1 + math.exp(-slope_at(day) * (slot - 9.5)))) for slot in range(20)]
        created = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=day)).isoformat()
        write_episode(root, day, ["a:v1"] * 20, {"scores": scores}, created_at=created)
    Path("rows.sql").write_text(
        "SELECT episode_id, score AS label, 1000 * slot - 5000 AS x, 7 AS seven, role AS _role FROM episode_players"
    )
    return root


def test_sql_features_of_any_game_recover_a_known_slope_in_their_own_units(tmp_path):
    games = duels(tmp_path / "duels", lambda day: 0.3)
    Path("refit.toml").write_text('features = "rows.sql"\nmin_games = 100\nweights = "w.json"\nhalf_life_days = 9999')
    result = cli_json("refit", "run", "--episodes", games)
    weights = load(Path("w.json"))
    assert weights["coefficients"] == {"x": pytest.approx(0.0003, rel=0.12), "seven": 0}
    assert (weights["schema"], weights["linear_clip"]) == ("coworld-linear-weights/v1", None)
    assert "seven is always 7" in " ".join(result["cautions"])
    assert_the_file_gives_the_models_probabilities(weights, games)
    Path("refit.toml").write_text(Path("refit.toml").read_text() + "\nsample_unit_ticks = 48")
    assert load(Path(cli_json("refit", "run", "--episodes", games, code=1)["candidate"]))["sample_unit_ticks"] == 48
    for bin_ in result["evaluation"]["calibration"]:
        assert bin_["observed"]["value"] == pytest.approx(bin_["predicted"], abs=0.07)


def test_recent_games_win_when_the_field_changes_and_the_newest_are_held_out(tmp_path):
    games = duels(tmp_path / "duels", lambda day: 0.3 if day < 120 else -0.3)
    slopes = {}
    for half_life in (5, 9999):
        Path("refit.toml").write_text(f'features = "rows.sql"\nhalf_life_days = {half_life}')
        result = cli_json("refit", "run", "--episodes", games, code=1)
        slopes[half_life] = load(Path(result["candidate"]))["coefficients"]["x"]
        assert result["evaluation"]["held_out_games"] == 30
        assert result["evaluation"]["held_out"]["auc"]["value"] < 0.25, "the older games teach the opposite"
    assert slopes[5] < 0 < slopes[9999]


def test_a_cue_that_turns_round_is_flagged_and_a_leak_is_called_out(tmp_path):
    games = duels(tmp_path / "duels", lambda day: 0.3 if day < 120 else -0.3)
    Path("refit.toml").write_text('features = "rows.sql"\nhalf_life_days = 5')
    assert (
        "Changed direction as the corpus grew, so no guide to strategy: x."
        in cli("refit", "run", "--episodes", games, code=1).stdout
    )
    Path("rows.sql").write_text("SELECT episode_id, score AS label, 3 * score AS points FROM episode_players")
    assert "points alone gives the label away" in cli("refit", "run", "--episodes", games, code=1).stdout


@pytest.mark.usefixtures("expanded")
def test_the_documented_sql_runs():
    Path("rows.sql").write_text(
        re.search(r"```sql\n(.*?)```", (ROOT / "skills/refit/references/features.md").read_text(), re.S)[1]
    )
    Path("refit.toml").write_text('features = "rows.sql"\nmin_games = 0\nmin_auc = 0')
    weights = load(Path(cli_json("refit", "run", "--episodes", SAMPLE)["candidate"]))
    assert list(weights["coefficients"]) == ["in_bridge", "inside_room"]


def test_auc_and_log_loss_equal_scikit_learns_and_the_interval_is_over_games():
    rng = np.random.default_rng(0)
    labels = (rng.random(600) < 0.3).astype(float)
    predicted, game = np.round(0.1 + 0.2 * labels + 0.6 * rng.random(600), 1), np.arange(600)
    alone = auc(labels, predicted, game)
    assert alone.value == pytest.approx(roc_auc_score(labels, predicted))
    assert losses(labels, predicted).mean() == pytest.approx(log_loss(labels, predicted))
    resampled = [roc_auc_score(labels[rows], predicted[rows]) for rows in rng.integers(600, size=(400, 600))]
    assert alone.high - alone.low == pytest.approx(2 * 1.96 * np.std(resampled), rel=0.15)
    repeated = auc(*(np.repeat(column, 5) for column in (labels, predicted, game)))
    assert (repeated.low, repeated.high) == pytest.approx((alone.low, alone.high))


def test_the_decision_check_acts_only_on_a_clear_leader():
    options = [
        [(0.9, 1), (0.2, 0)],  # right
        [(0.1, 1), (0.8, 0)],  # wrong
        [(0.8, 1), (0.75, 0)],  # too close
        [(0.6, 1), (0.1, 0)],  # too low
        [(0.7, 1)],  # alone, and right
        [(0.9, 1), (0.9, 0)],  # a tie
    ]
    predicted, labels, decision = np.array([(*row, n) for n, rows in enumerate(options) for row in rows]).T
    found = choices(labels, predicted, decision.astype(int), decision.astype(int), 0.7, 0.1)
    assert (found.decisions, found.right, found.wrong, found.net_per_100.value) == (6, 2, 1, pytest.approx(100 / 6))
    assert choices(labels, predicted, decision.astype(int), decision.astype(int), 0.7, 0).right == 3


def test_a_stage_refuses_what_an_earlier_one_made_with_other_settings():
    flags = ("--episodes", BASE)
    assert "Run `refit expand`" in error_of("refit", "dataset", *flags, code=2)
    cli("refit", "expand", *flags)
    assert "Run `refit dataset`" in error_of("refit", "fit", *flags, code=2)
    cli("refit", "dataset", *flags)
    assert "Run `refit fit`" in error_of("refit", "eval", *flags, code=2)
    assert cli_json("refit", "fit", *flags) == cli_json("refit", "fit", *flags)
    Path("refit.toml").write_text("half_life_days = 2")
    assert "Run `refit fit`" in error_of("refit", "eval", *flags, code=2)
    Path("refit.toml").write_text("sample_unit_ticks = 48")
    assert "other settings" in error_of("refit", "fit", *flags, code=2)


def test_too_few_games_to_fit_is_the_games_gate(games):
    assert "The gate `games` failed: 3 games" in error_of("refit", "run", "--episodes", games, code=1)


@pytest.mark.slow
def test_the_recorded_games_stop_at_the_games_gate_and_pass_the_rest():
    flags = ("--episodes", outside_data("recorded", "crewrift"), "--weights", "w.json")
    result = cli_json("refit", "run", *flags, code=1)
    assert (result["failed_gates"], result["games"], Path("w.json").exists()) == (["games"], 350, False)
    assert cli_json("refit", "vendor", *flags, "--min-games", 300)["status"] == "vendored"
    assert load(Path("w.json"))["cv_auc"] > 0.8
