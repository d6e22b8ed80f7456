import json
import shutil

import pytest

from support import BASE, CAND, cli, cli_json, copy, error_of, load, outside_data, write_duels, write_episode

ROOKIES = ("--baseline", "rookie:v1", "--candidate", "rookie:v2")


def recorded(*flags):
    games = outside_data("recorded", "crewrift")
    return ("ab", "compare", games / "ab_base", games / "ab_cand", *ROOKIES, *flags)


def test_the_recorded_arms_differ_in_kills():
    result = cli_json(*recorded("--target", "kills"))
    main = result["deltas"][0]
    assert (result["verdict"], main["base"], main["cand"]) == ("improved", pytest.approx(1.08), pytest.approx(2.08))
    assert "kills, which went from 1.08 to 2.08" in cli(*recorded("--target", "kills_mean")).stdout


def test_the_recorded_arms_cannot_be_told_apart_by_wins():
    text = cli(*recorded("--target", "win_rate")).stdout
    assert text.startswith("INCONCLUSIVE")
    assert "54% to 70%" in text
    by_hand = 9.3 * (0.54 * 0.46 + 0.7 * 0.3) / 0.16**2
    assert cli_json(*recorded())["needed"]["more_per_arm"] == pytest.approx(by_hand - 50, abs=4)


def test_json_has_the_fixed_shape_and_the_engines_own_means(tmp_path):
    cli("ab", "compare", BASE, CAND, "--target", "kills", "--json", tmp_path / "diff.json")
    result = load(tmp_path / "diff.json")
    kills = [sum(load(file)["kills"][0] for file in arm.glob("*/results.json")) / 24 for arm in (BASE, CAND)]
    main = result["deltas"][0]
    assert list(main) == ["metric", "group", "base", "cand", "diff", "low", "high", "n_base", "n_cand", "p", "verdict"]
    assert [main["base"], main["cand"]] == pytest.approx(kills)
    assert (result["verdict"], result["target"], result["candidate"]) == ("improved", "kills", "rookie:v2")
    assert result["episodes"]["baseline"] == {"requested": None, "found": 24, "usable": 24, "excluded": {}}


def test_the_arms_swapped_are_a_regression_and_one_look_is_said():
    text = cli("ab", "compare", CAND, BASE, "--target", "kills").stdout
    assert text.startswith("REGRESSED")
    assert "one look only" in text


def test_for_a_metric_where_lower_is_better_a_fall_is_an_improvement(tmp_path):
    base = write_duels(tmp_path / "a", "p:v1", [None, None, 1, 0] * 10)
    cand = write_duels(tmp_path / "b", "p:v2", [1, 0] * 20)
    result = cli_json("ab", "compare", base, cand, "--target", "ops_fail_rate")
    assert (result["verdict"], result["deltas"][0]["base"], result["deltas"][0]["cand"]) == ("improved", 0.5, 0)


def test_a_candidate_that_crashes_when_losing_is_not_called_improved(tmp_path):
    base = write_duels(tmp_path / "a", "p:v1", [1, 0] * 50)
    cand = write_duels(tmp_path / "b", "p:v2", [1, None] * 50)
    result = cli_json("ab", "compare", base, cand)
    assert (result["deltas"][0]["cand"], result["verdict"]) == (1, "inconclusive")
    assert "crashed, hung or disconnected in 50%" in result["withheld"]


def test_one_stray_crash_does_not_hide_a_large_gain(tmp_path):
    base = write_duels(tmp_path / "a", "p:v1", [1, 0, 0, 0] * 15)
    cand = write_duels(tmp_path / "b", "p:v2", [None] + [1, 1, 1, 0] * 15)
    assert cli_json("ab", "compare", base, cand)["verdict"] == "improved"


def test_equivalent_needs_a_stated_margin_that_holds_the_whole_interval(tmp_path):
    arms = [write_duels(tmp_path / v, f"p:{v}", [1, 0] * 100) for v in ("v1", "v2")]
    verdicts = [
        cli_json("ab", "compare", *arms, *flags)["verdict"] for flags in ([], ["--margin", 0.15], ["--margin", 0.05])
    ]
    assert verdicts == ["inconclusive", "equivalent", "inconclusive"]


def test_games_that_finished_ahead_of_an_unfinished_one_cannot_decide(tmp_path):
    """The candidate's wins came in first. Taken as they arrived, they would be a landslide."""
    arms = [write_duels(tmp_path / v, f"p:{v}", [1, 0] * 50) for v in ("v1", "v2")]
    for arm in arms:
        rows = [load(file) for file in arm.glob("*/episode.json")]
        index = {"format": "coworld-skills/downloads", "version": 1, "requested": 100}
        episodes = {row["id"]: [row["created_at"], 0] for row in rows}
        (arm / "downloads.json").write_text(json.dumps(index | {"episodes": episodes}))
    for loss in sorted(arms[1].glob("game-*"))[1::2]:
        shutil.rmtree(loss)
    result = cli_json("ab", "compare", *arms)
    assert (result["verdict"], result["complete"], result["deltas"][0]["cand"]) == ("inconclusive", False, 1)
    assert result["episodes"]["candidate"] == {"requested": 100, "found": 50, "usable": 50, "excluded": {}}


def test_shared_seeds_are_paired_but_a_repeated_seed_is_not(tmp_path):
    for name, seed in (("paired", lambda n: n), ("placeholder", lambda n: 7)):
        for version, gain in (("v1", 0), ("v2", 1)):
            for n in range(8):
                scores = {"scores": [10 * n + gain * (1 + n % 2)]}
                write_episode(tmp_path / name / version, n, [f"p:{version}"], scores, game_config={"seed": seed(n)})
    paired, placeholder = (
        cli_json("ab", "compare", tmp_path / name / "v1", tmp_path / name / "v2", "--target", "score")
        for name in ("paired", "placeholder")
    )
    assert [(r["paired"], r["verdict"]) for r in (paired, placeholder)] == [(True, "improved"), (False, "inconclusive")]


def test_a_users_sql_can_be_the_target(tmp_path):
    sql = tmp_path / "my kills.sql"
    sql.write_text(
        "-- kind: bounded\nSELECT episode_id, slot, count(*) FILTER (key = 'kill') AS numerator, 1 AS denominator\n"
        "FROM events GROUP BY ALL;",
        encoding="utf-16",
    )
    arms = [tmp_path / "a", tmp_path / "b"]
    for arm, source in zip(arms, (BASE, CAND), strict=True):
        for game in sorted(source.iterdir())[:4]:
            copy(game, arm / game.name)
    from_events, from_results = (cli_json("ab", "compare", *arms, "--target", t)["deltas"][0] for t in (sql, "kills"))
    assert from_events == from_results | {"metric": "my kills"}


def test_a_policys_name_stays_text_in_the_report_and_the_next_command(tmp_path):
    arms = [write_duels(tmp_path / v, f"<script>$(x)\x1b:{v}", [1, 0] * 3) for v in ("v1", "v2")]
    text = cli("ab", "compare", *arms, "--out", tmp_path / "r.html").stdout
    assert "--highlight '<script>$(x)\ufffd:v2'" in text
    assert "<script>" not in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([BASE, CAND, "--baseline", "rooky:v1"], "Did you mean rookie:v1?"),
        ([BASE, CAND, "--target", "kils"], "Did you mean kills?"),
        ([BASE, CAND, "--target", "tasks"], "applies only as crew"),
        ([BASE, BASE, "--baseline", "rookie", "--candidate", "rookie"], "the same game is in both arms"),
        ([CAND, BASE, *ROOKIES], "folders swapped"),
        ([BASE, "."], "No episodes in ."),
        ([BASE, "nowhere"], "does not exist"),
    ],
)
def test_bad_input_gets_one_clear_message(args, words):
    assert words in error_of("ab", "compare", *args, code=2)
