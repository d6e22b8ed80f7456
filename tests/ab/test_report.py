import json
from pathlib import Path

import pytest
from scipy import stats

from support import cli, cli_json, edit, error_of, load, outside_data, write_duels, write_episode

VERSIONS = ("--baseline", "p:v1", "--candidate", "p:v2")


def arms(root, rival="rival:v1", **fields):
    write_duels(root / "a", "p:v1", [0, 0, 0, 1] * 10)
    for index, won in enumerate([1, 1, 1, 0] * 10):
        write_episode(root / "b", index, ["p:v2", rival], {"scores": [won, 1 - won]}, **fields)
    return "ab", "compare", root / "a", root / "b", *VERSIONS


@pytest.mark.parametrize(
    ("difference", "what"), [({"rival": "weakling:v1"}, "roster"), ({"coworld_version": "2"}, "game version")]
)
def test_a_mismatch_withholds_improved_until_it_is_accepted(tmp_path, difference, what):
    command = arms(tmp_path, **difference)
    result = cli_json(*command)
    assert result["verdict"] == "inconclusive"
    assert what in result["withheld"]
    assert cli_json(*command, "--accept-mismatch")["verdict"] == "improved"


def test_a_finding_is_markdown_and_never_markup(tmp_path):
    cli(*arms(tmp_path), "--json", "diff.json")
    Path("finding.md").write_text("It **hunts** now. <script>alert(1)</script>")
    cli("ab", "report", "diff.json", "--finding", "finding.md", "--out", "page.html")
    page = Path("page.html").read_text()
    assert "p:v2 is better than p:v1" in page
    assert "<strong>hunts</strong> now. &lt;script&gt;" in page


def test_a_newer_releases_comparison_is_refused(tmp_path):
    cli(*arms(tmp_path), "--json", "diff.json")
    edit(Path("diff.json"), version=2)
    assert "Upgrade coworld-skills" in error_of("ab", "report", "diff.json", code=2)


def test_the_older_tools_figures_render_without_its_verdict():
    delta = {"metric": "win_rate", "group": "crew", "base": 0.4, "cand": 0.6, "n_base": 9, "n_cand": 9}
    diff = {"baseline": "p:v1", "candidate": "p:v2", "target": "win_rate", "deltas": [delta | {"verdict": "improved"}]}
    Path("diff.json").write_text(json.dumps(diff))
    cli("ab", "report", "diff.json", "--out", "page.html")
    page = Path("page.html").read_text()
    assert "counting seats as games" in page
    assert "60%" in page
    assert "whether p:v2 is better than" in page


def test_clipping_bounds_the_target(tmp_path):
    for arm, scores in {"v1": [1, 2, 3, -100], "v2": [2, 3, 4, 5]}.items():
        for index, score in enumerate(scores):
            write_episode(tmp_path / arm, index, [f"p:{arm}", "rival:v1"], {"scores": [score, 0]})
    result = cli_json("ab", "compare", tmp_path / "v1", tmp_path / "v2", *VERSIONS, "--target", "score", "--clip", 0, 4)
    assert (result["deltas"][0]["base"], result["deltas"][0]["cand"]) == (1.5, 3.25)


def test_the_paired_cogs_vs_clips_arms_agree_with_scipy():
    folders = [outside_data("recorded", "cogs-vs-clips", arm) for arm in ("ab_base", "ab_cand")]
    base, cand = ([load(file)["scores"][0] for file in sorted(arm.glob("*/results.json"))] for arm in folders)
    main, test = cli_json("ab", "compare", *folders, "--target", "score")["deltas"][0], stats.ttest_rel(cand, base)
    assert main["diff"] == pytest.approx(4.134, abs=5e-4)
    assert (main["p"], main["low"], main["high"]) == pytest.approx((test.pvalue, *test.confidence_interval()))


def test_a_disaster_is_the_same_thing_in_both_arms(tmp_path):
    for arm, scores in {"v1": [1] * 8 + [0, -50], "v2": [2] * 8 + [1, 1]}.items():
        for index, score in enumerate(scores):
            write_episode(tmp_path / arm, index, [f"p:{arm}", "rival:v1"], {"scores": [score, 0]})
    spread = cli_json("ab", "compare", tmp_path / "v1", tmp_path / "v2", *VERSIONS, "--target", "score")["spread"]
    assert [arm["disaster_rate"] for arm in spread.values()] == [0.1, 0]


def test_it_says_whether_the_new_behaviour_fired_whatever_the_target(tmp_path):
    command = arms(tmp_path)
    for arm, firing in (("a", 0), ("b", 30)):
        for index, game in enumerate(sorted((tmp_path / arm).iterdir())):
            (game / "logs").mkdir()
            (game / "logs" / "policy_agent_0.log").write_text(
                "up\n" + '{"tick": 7, "event": "hunt"}' * (index < firing)
            )
    cli("build", tmp_path / "a", tmp_path / "b")
    text = cli(*command, "--out", "page.html").stdout
    assert "`hunt` fired in 0 of 40 baseline games, and 30 of the candidate's 40." in text
    assert "hunt" in Path("page.html").read_text()
