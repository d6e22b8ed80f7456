"""Guards, worked by hand with a standard error of 1. The critical values are from a table of the normal law."""

import shutil
from pathlib import Path

import pytest

from coworld_ab.rules.guarding import Guarded, clear
from coworld_shared.metric import Metric
from support import cli, cli_json, error_of, more_is_better, write_episode

GOLD = Metric("gold", "")
DEATHS = Metric("deaths", "", better="lower")


@pytest.mark.parametrize("metric", [GOLD, DEATHS], ids=["higher", "lower"])
@pytest.mark.parametrize(
    ("harm", "margin", "se", "passed"),
    [
        (1.64, None, 1, True),
        (1.65, None, 1, False),
        (-9, None, 1, True),
        (1.35, 3, 1, True),  # 1.35 + 1.645 is within 3
        (1.36, 3, 1, False),
        (0, 1, 1, False),
        (0, None, 0, True),
        (-0.01, None, 0, True),
        (0.01, None, 0, False),
        (0.01, 3, 0, False),
    ],
)
def test_one_guard(metric, harm, margin, se, passed):
    (guard,) = clear([Guarded(metric, margin, -metric.sign * harm, se)])
    assert guard.passed == passed
    assert ("FAILED" in guard.words(metric)) != passed


def test_six_guards_share_their_false_alarms_and_one_with_a_margin_takes_no_share():
    others = [Guarded(GOLD, None, 0, 1)] * 4 + [Guarded(GOLD, 3, -1.35, 1)]
    guards = clear([Guarded(GOLD, None, -2.39, 1), Guarded(GOLD, None, -2.4, 1), *others])
    assert [guard.passed for guard in guards] == [True, False, *[True] * 5]


def test_a_few_games_allow_for_more_chance():
    """Student's t with 4 degrees of freedom has 5% beyond 2.132."""
    assert [clear([Guarded(GOLD, None, diff, 1, 4)])[0].passed for diff in (-2.13, -2.14)] == [True, False]


def arms(gold):
    """The candidate wins far more, and has this much more gold than the baseline's 9 to 11."""
    more_is_better("gold")
    for version, wins, more in (("v1", [1, 0, 0, 0], 0), ("v2", [1], gold)):
        for index in range(60):
            won = wins[index % len(wins)]
            results = {"scores": [won, 1 - won], "winner": 1 - won, "gold": [9 + index % 3 + more, 0]}
            write_episode(Path(version), index, [f"p:{version}", "rival:v1"], results)
    return "ab", "compare", "v1", "v2"


@pytest.mark.parametrize(("guard", "supported"), [("gold", False), ("gold=2", True), ("gold = 1.1", False)])
def test_a_margin_tolerates_a_clear_harm_that_is_surely_within_it(guard, supported):
    """A loss of 1, with a standard error of 0.15. The scan flags it too, and the margin overrules that."""
    result = cli_json(*arms(-1), "--guard", guard)
    assert (result["guards"][0]["passed"], result["supports_submission"]) == (supported, supported)


def test_the_text_gives_the_harm_that_the_games_allow_beside_the_margin():
    said = cli(*arms(-1), "--guard=gold=2").stdout
    assert "the games allow a loss of at most 1.25, and its margin is 2.00." in said


@pytest.mark.parametrize(
    ("guard", "words"),
    [("gold=-1", "no sign"), ("gold=", "METRIC=MARGIN"), ("=5%", "METRIC=MARGIN"), ("ops_fail_rate=5", "write 5%")],
)
def test_a_doubtful_margin_is_refused(guard, words):
    assert words in error_of(*arms(0), "--guard", guard, code=2)


def test_a_guard_with_no_interval_is_cleared_only_if_it_did_not_get_worse():
    compare = arms(-0.01)
    for game in sorted(Path("v2").iterdir())[30:]:
        (game / "results.json").unlink()
        (game / "episode.json").write_text((game / "episode.json").read_text().replace("completed", "running"))
    result = cli_json(*compare, "--guard=gold")
    assert (result["verdict"], result["guards"][0]["low"], result["guards"][0]["passed"]) == ("improved", None, False)
    assert (result["submit_with"], cli_json("status")["best"]) == (None, {})


def test_late_guards_do_not_dilute_the_first():
    late = [Guarded(GOLD, None, 0, 1, is_late=True)] * 5
    assert not clear([Guarded(GOLD, None, -1.7, 1), *late])[0].passed


@pytest.mark.parametrize(
    ("harm", "margin", "wants"), [(0, 2, True), (0, 2.5, False), (0, 0.6, False), (5.3, 2, False), (-1.3, 2, False)]
)
def test_when_a_margin_wants_more_games(harm, margin, wants):
    assert clear([Guarded(GOLD, margin, -harm, 1)])[0].wants_more_games == wants


def test_a_margin_chosen_after_the_scan_objected_is_exploratory():
    compare = arms(-1)
    assert not cli_json(*compare)["supports_submission"]
    result = cli_json(*compare, "--guard=gold=1000")
    assert (result["guards"][0]["passed"], result["supports_submission"]) == (True, False)


RUN = ("ab", "run", "--league=Duel", "--baseline=p:v1", "--candidate=p:v2", "--interval=0.05", "-n12", "--out=run")


def test_a_margin_added_to_a_run_excuses_nothing_and_a_mistyped_one_is_not_kept(hosted):
    arms(-5)
    hosted(Path("v1"), Path("v2"))
    assert not cli_json(*RUN)["supports_submission"]
    assert "write 5%" in error_of(*RUN, "--guard=ops_fail_rate=5", code=2)
    assert "opsfail" in error_of(*RUN, "--guard=opsfail", code=2)
    result = cli_json(*RUN, "--guard=gold=1000")
    assert ([guard["passed"] for guard in result["guards"]], result["supports_submission"]) == ([True], False)
    assert "--guard gold=1000" in cli_json("ab", "compare", "run/baseline", "run/candidate")["confirm_with"]


@pytest.mark.parametrize(("more", "guard", "is_withheld"), [(-5, "gold", True), (0, "ops_fail_rate=0.1%", False)])
def test_a_later_test_that_finds_harm_withholds_the_submission(more, guard, is_withheld):
    cli(*arms(0))
    for version in ("v1", "v2"):
        shutil.rmtree(version)
    compare = arms(more)
    shutil.rmtree(min(Path("v1").iterdir()))  # so these are other games
    assert not cli_json(*compare, "--guard", guard)["supports_submission"]
    assert ("coworld submit" not in cli_json("status")["next"]) == is_withheld
