"""Inputs that tempt a wrong verdict. Those that need a simulation are in the calibration benchmark."""

import gzip
import zlib
from pathlib import Path

import pytest

from coworld_warehouse.definitions.metrics import own_sql
from support import BASE, CAND, cli, cli_json, copy, edit, error_of, load, more_is_better, write_duels, write_episode

SELECT = (
    "\nSELECT episode_id, slot, score AS numerator, 1 AS denominator FROM episode_players WHERE policy != '--better'"
)


def scored(version, values, **more):
    for index, value in enumerate(values):
        results = {"scores": [value, 0.5]} | {key: [each[index], 0] for key, each in more.items()}
        write_episode(Path(version), index, [f"p:{version}", "rival:v1"], results)
    return version


def test_a_replay_that_is_copied_counts_once_although_its_time_of_day_differs():
    for name, source in (("a", BASE), ("b", CAND)):
        first, second = sorted(source.iterdir())[:2]
        copy(second, Path(name, "other"))
        for number in range(25):
            game = copy(first, Path(name, str(number)))
            edit(game / "episode.json", id=f"ereq_{name}{number}")
            tape = bytearray(zlib.decompress((game / "replay.z").read_bytes()))
            tape[tape.index(b"{") - 10] ^= number
            (game / "replay.z").write_bytes(gzip.compress(tape))
    result = cli_json("ab", "compare", "a", "b", "--target", "kills")
    assert [counted["excluded"] for counted in result["episodes"].values()] == [{"repeated": 24}] * 2
    assert result["verdict"] == "inconclusive"


def test_equal_results_are_one_game_only_if_a_replay_or_their_seed_says_so():
    for version in ("v1", "v2"):
        for index in range(6):
            results = {"scores": [1, 0]} | ({"seed": index // 2} if version == "v2" else {})
            game = write_episode(Path(version), index, [f"p:{version}", "rival:v1"], results)
            if version == "v1" and index > 1:
                (game / "replay").write_text(f"moves {index // 4}")
    assert [counted["usable"] for counted in cli_json("ab", "compare", "v1", "v2")["episodes"].values()] == [4, 3]


def test_a_run_stops_buying_a_game_that_only_repeats(serve):
    for version in ("v1", "v2"):
        for index in range(60):
            write_episode(Path(version), index, [f"p:{version}", "rival:v1"], {"scores": [1, 0], "seed": 7})
    sandbox = serve(Path("v1"), Path("v2"))
    run = ("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "-n50")
    assert "11 repeated" in error_of(*run, code=1)
    assert sandbox.state.balance == 1000 - 24


@pytest.mark.parametrize("flag", ["--margin", "--lift"])
def test_points_of_a_rate_that_lack_their_percent_sign_are_refused(flag):
    arms = scored("v1", [1, 0] * 3), scored("v2", [1, 0] * 3)
    assert "write 5%" in error_of("ab", "compare", *arms, "--target=win_rate", flag, 5, code=2)
    cli("ab", "compare", *arms, "--target=score", flag, 5)


def test_games_that_never_differed_are_not_equivalent():
    Path("m.sql").write_text("-- kind: bounded" + SELECT)
    result = cli_json("ab", "compare", scored("v1", [3] * 28), scored("v2", [3] * 28), "--target=m.sql", "--margin=0.1")
    assert (result["verdict"], "never varied" in result["cautions"][-1]) == ("inconclusive", True)
    assert result["deltas"][0]["high"] is None
    assert any("no `-- better:` line" in caution for caution in result["cautions"])


def test_a_gain_with_no_bounds_is_cautioned_and_bounds_allow_for_the_rare_loss():
    arms = scored("v1", [0, 1] * 25), scored("v2", [2, 3] * 25), "--target=score"
    unbounded = cli_json("ab", "compare", *arms)
    assert (unbounded["verdict"], "no known bounds" in str(unbounded["cautions"])) == ("improved", True)
    assert cli_json("ab", "compare", *arms, "--clip", -100, 5)["verdict"] == "inconclusive"


def test_a_folder_that_fetch_fills_has_the_one_look_caution_and_a_runs_has_not(serve):
    sandbox = serve(write_duels(Path("v1"), "p:v1", [1, 0]), write_duels(Path("v2"), "p:v2", [1, 0]))
    cli("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "-n2", "--out=run")
    for request, folder in zip(sandbox.state.batches, "ba", strict=True):
        cli("fetch", request, "--out", folder)
    assert "one look only" in cli("ab", "compare", "a", "b").stdout
    assert "one look only" not in cli("ab", "compare", "run/baseline", "run/candidate").stdout


@pytest.mark.parametrize(
    "header",
    [
        "-- kind: bounded\n-- better = lower",
        "/* kind: bounded\n   better: lower */",
        "/**\n * Better : 'Lower'.\n */",
        "--better:lower",
        "-- Note: points conceded, so fewer points are better",
        "-- meaning: Time to the first kill; lower is better.",
    ],
)
def test_a_direction_is_understood_however_it_is_written(header):
    Path("m.sql").write_text(header + SELECT)
    assert own_sql("m.sql").metric.better == "lower"


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("-- beter: lower", "Did you mean better?"),
        ("-- direction: lower", "is not a key"),
        ("-- better lower", "is not plain"),
        ("-- meaning: losses; better: lower", "is not plain"),
        ("-- meaning: losses, the lower the better", "is not plain"),
        ("-- lower_is_better: true", "is not plain"),
        ("-- higher is better: false", "is not plain"),
        ("-- higher is worse", "is not plain"),
        ("-- goal: min", "is not plain"),
        ("-- better: lowr", "should be one of"),
        ("-- kind: bounded, better: lower", "should be one of"),
        ("-- better: lower\n-- better: higher", "twice"),
        ("-- rols: imposter", "Did you mean roles?"),
        ("-- bounds: 5", "lowest value and its highest"),
    ],
)
def test_a_doubtful_header_is_refused(header, words):
    Path("m.sql").write_text(header + SELECT)
    assert words in error_of("ab", "plan", "--target=m.sql", "--lift=1", "--sd=1", code=2)


def test_each_guard_gives_its_result_and_a_failed_one_blocks_a_submission():
    base = scored("v1", [1, 0, 0, 0] * 10, gold=[9, 11] * 20, wood=[4, 6] * 20)
    cand = scored("v2", [1] * 40, gold=[7, 9] * 20, wood=[6, 4] * 20)
    flags = ("ab", "compare", base, cand, "--target=score")
    more_is_better("wood")
    held = cli_json(*flags, "--guard=wood")
    assert held["supports_submission"]
    # Student's t: 1.991 * sqrt(2 * 40/39 / 40)
    assert (
        "Guard wood held, at +0.00 (-0.45 to +0.45); it could still be hiding a loss of 0.45."
        in cli(*flags, "--guard=wood").stdout
    )
    more_is_better("gold", "wood")
    Path("user_preferences.md").write_text('```toml\nguards = ["gold", "wood"]\n```')
    cli(*flags, "--json", "diff.json")
    assert [guard["passed"] for guard in load(Path("diff.json"))["guards"]] == [False, True]
    assert not load(Path("diff.json"))["supports_submission"]


def test_a_guard_that_was_not_measured_fails():
    assert "Guard tasks FAILED: it was not measured" in cli("ab", "compare", BASE, CAND, "--guard=tasks").stdout


def test_a_number_with_no_better_end_is_never_called_better_in_silence(tmp_path):
    for version in (1, 2):
        for index in range(8):
            results = {"scores": [1, 0], "deaths": [4 * version + index % 2, 1]}
            write_episode(tmp_path / f"v{version}", index, [f"p:v{version}", "r:v1"], results)
    compare = ("ab", "compare", tmp_path / "v1", tmp_path / "v2")
    said = cli(*compare, "--target", "deaths").stdout
    assert "p:v2 is higher than p:v1 on deaths" in said
    assert "pass --better lower" in said.splitlines()[1]
    assert "deaths is good, so it cannot be a guard" in error_of(*compare, "--guard", "deaths", code=2)
    assert "Guard deaths FAILED" in cli(*compare, "--target=deaths", "--better=lower", "--guard=deaths").stdout
