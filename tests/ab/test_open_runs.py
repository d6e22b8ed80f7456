"""Open runs, saved baselines, races and head to head, on the sandbox."""

import shlex
import shutil
from pathlib import Path

import pytest

from coworld_bundle.sample import SAMPLE_AB
from coworld_shared import journal
from support import BASE, CAND, cli, cli_json, error_of, kill_at_random_points, write_duels, write_episode

pytestmark = pytest.mark.slow

OPEN = ("ab", "run", "--league=Duel", "--until-decided", "--lift=40%", "--budget=900", "--interval=0.05")
WINS = {
    "v1": [1, 0, 0, 0],
    "v2": [0, 0, 1, 0],
    "v3": [1, 1, 1, 1],
    "v4": [0, 1, 0, 0],
    "v5": [None],
}


@pytest.fixture
def league(serve, tmp_path):
    def start(*versions, more=(), **switches):
        folders = (write_duels(tmp_path / v, f"p:{v}", WINS[v] * (100 // len(WINS[v]))) for v in versions)
        return serve(*folders, *more, **switches)

    return start


def pair(baseline, *candidates):
    return (*OPEN, f"--baseline=p:{baseline}", *(f"--candidate=p:{version}" for version in candidates))


def bought(sandbox):
    totals = {}
    for batch in sandbox.state.batches.values():
        version = batch.body["title"].rpartition(":")[2]
        totals[version] = totals.get(version, 0) + len(batch.plays)
    return totals


def test_a_baseline_is_bought_once_and_a_winner_becomes_the_next(league):
    sandbox = league("v1", "v2", "v3", "v4")
    Path("user_preferences.md").write_text("```toml\nepisodes = 2\n```")
    dud = cli_json(*pair("v1", "v2"), "--out=elsewhere")
    assert (dud["verdict"], dud["stopped"], dud["winner"], dud["complete"]) == ("inconclusive", "futility", None, True)
    assert "preferences" not in dud
    assert [len(batch.plays) for batch in sandbox.state.batches.values()] == [1, 13, 14, 14, 14]
    said = cli(*pair("v1", "v3"), "--dry-run").stdout
    assert "Reused: 28 saved games of p:v1, the oldest under an hour old, which saves up to 28 credits" in said
    assert "faced 1 candidate before" in said
    transfers = sandbox.state.calls["storage"]
    gain = cli_json(*pair("v1", "v3"))
    assert (gain["winner"], gain["charged"], gain["deltas"][0]["base"]) == ("p:v3", 28, 0.25)
    assert sandbox.state.calls["storage"] - transfers == 28 * 3  # results and two logs, of its own games alone
    assert cli_json(*pair("v3", "v4"))["verdict"] == "regressed"
    assert bought(sandbox) == {"v1": 28, "v2": 28, "v3": 28, "v4": 28}
    assert cli_json(*pair("v1", "v3")) == gain


@pytest.fixture
def saved(league):
    """Four games of p:v1 from a planned run, whose target was ops_fail_rate."""
    sandbox = league("v1", "v2", "v3")
    cli("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "-n4", "--target=ops_fail_rate")
    return sandbox


def reused(*flags):
    found = cli_json(*pair("v1", "v3"), "--dry-run", *flags)["reused"]
    return found and found["games"]


def test_games_are_reused_only_for_an_outcome_or_the_target_that_they_were_played_for(saved):
    assert [reused(), reused("--target=score"), reused("--target=ops_fail_rate")] == [4, 4, 4]
    assert "before this target was named" in cli(*pair("v1", "v3"), "--dry-run", "--target=fired:hunt").stdout


def test_games_are_reused_only_in_the_identical_setup(saved):
    assert [reused("--opponent=rival:v1"), reused("--private")] == [4, 4]
    assert [reused("--set", "speed=2"), reused("--opponent=p:v2"), reused("--fresh")] == [None, None, None]
    world = saved.state.catalogue.worlds[0]
    saved.state.catalogue.worlds[0] = type(world)(world.name, "2", world.recordings)
    assert "another setup or game version" in cli(*pair("v1", "v3"), "--dry-run").stdout


@pytest.mark.parametrize(("days", "games"), [(6.9, 4), (7.1, None)])
def test_games_are_reused_for_a_week(saved, days, games):
    for batch in saved.state.batches.values():
        batch.created -= days * 86400
    assert reused() == games


def test_a_request_that_was_stopped_in_mid_game_is_not_reused(saved):
    play = list(saved.state.batches.values())[1].plays[0]
    play.ends = float("inf")
    assert reused() is None


def test_games_that_were_declined_stay_declined_and_deleted_ones_are_downloaded_again(saved):
    cli(*pair("v1", "v2"), "--fresh", "--budget=30", "--out=fresh")
    fresh = bought(saved)["v1"] - 4
    assert reused() == fresh
    shutil.rmtree("fresh/baseline")
    assert cli_json(*pair("v1", "v3"))["episodes"]["baseline"]["usable"] == 28
    assert bought(saved)["v1"] == 4 + 28


def test_the_saved_roster_is_kept_when_the_field_moves_on(saved, monkeypatch):
    monkeypatch.setattr("coworld_requests.rivals.Rivals._chosen", lambda self: ["p:v2"])
    plan = cli_json(*pair("v1", "v3"), "--dry-run")
    assert [entry["player"]["policy_ref"] for entry in plan["bodies"]["candidate"]["roster"]] == ["p:v3", "rival:v1"]
    assert (plan["reused"]["left"], plan["reused"]["joined"]) == (["rival:v1"], ["p:v2"])


def test_the_budget_only_pauses_it_and_buys_nothing_short_of_a_look(league):
    sandbox = league("v1", "v3")
    said = cli(*pair("v1", "v3"), "--budget=50").stdout
    assert "needs a budget of about 56" in said
    assert bought(sandbox) == {"v1": 2, "v3": 2}  # enough to learn the price
    assert cli_json(*pair("v1", "v3"), "--budget=56")["winner"] == "p:v3"


def test_a_race_shares_its_baseline_drops_losers_and_goes_on_without_one_that_crashes(league):
    sandbox = league("v1", "v2", "v3", "v5")
    result = cli_json(*pair("v1", "v2", "v5", "v3"))
    assert [(each["candidate"], each["state"]) for each in result["candidates"]] == [
        ("p:v2", "dropped"),
        ("p:v5", "dying"),
        ("p:v3", "won"),
    ]
    assert (result["winner"], result["verdict"], result["candidate"]) == ("p:v3", "improved", "p:v3")
    assert 40 <= bought(sandbox)["v1"] <= 49  # 28 times the root of two, or of three
    assert cli_json(*pair("v1", "v3", "v2", "v5")) == result
    Path(result["report"]).write_text("")
    cli("ab", "report", Path(result["folder"], "comparison.json"))
    assert "p:v3 won the race of 3" in Path(result["report"]).read_text()


def test_one_odd_game_beside_many_saved_ones_is_no_mismatch(tmp_path):
    base = write_duels(tmp_path / "a", "p:v1", [1, 0, 0, 0] * 50)
    cand = write_duels(tmp_path / "b", "p:v2", [1] * 28)
    write_episode(cand, 0, ["p:v2", "rival:v1"], {"scores": [0, 0]})
    assert cli_json("ab", "compare", base, cand)["verdict"] == "improved"


def test_a_bad_config_among_the_saved_games_does_not_end_the_next_run(league, tmp_path):
    for index in range(3):
        write_episode(
            tmp_path / "bad", index - 9, ["p:v1", "rival:v1"], None, status="failed", error_type="config_error"
        )
    league("v1", "v3", more=[tmp_path / "bad"])
    cli("ab", "run", "--baseline=p:v1", "--candidate=p:v3", "--league=Duel", "-n6", "--out=first")
    assert cli_json(*pair("v1", "v3"))["winner"] == "p:v3"


def test_killed_at_any_point_a_race_ends_as_it_would_have(league):
    sandbox = league("v1", "v2", "v3", faults={"lost-create": 1})
    kill_at_random_points(sandbox, pair("v1", "v2", "v3"), 1, most_calls=60)
    assert cli_json(*pair("v1", "v2", "v3"))["winner"] == "p:v3"
    assert bought(sandbox) == {"v1": 40, "v2": 28, "v3": 28}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--until-decided", "--lift=10%"], "needs --budget"),
        (["--candidate=p:v3", "--budget=9"], "A race needs --lift"),
        ([*OPEN[3:], "-n9"], "cannot take -n"),
        ([*OPEN[3:], "--margin=1%", "--no-futility"], "cannot take --margin and --no-futility"),
        ([*OPEN[3:], "--candidate=p:v3", "--head-to-head"], "a second --candidate"),
    ],
)
def test_flags_that_contradict_each_other_are_refused(flags, words):
    assert words in error_of("ab", "run", "--baseline=p:v1", "--candidate=p:v2", *flags, code=2)


def test_a_guard_stays_with_its_run_and_one_can_be_added(league):
    league("v1", "v2")
    run = ("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "-n4")
    cli(*run, "--guard=score")
    assert [guard["metric"] for guard in cli_json(*run, "--guard=ops_fail_rate")["guards"]] == [
        "ops_fail_rate",
        "score",
    ]


def meetings(folder, results):
    for index in range(40):
        turn = 1 - 2 * (index % 2)
        scores = [int(index % 8 > 0), int(index % 8 == 0)]
        write_episode(folder, index, ["p:v2", "p:v1"][::turn], {"scores": scores[::turn]} | results)
    return folder


@pytest.mark.parametrize("size", [["--until-decided", "--lift=50%", "--budget=99"], ["-n28"]])
def test_head_to_head_is_a_screen_in_which_each_game_counts_for_both(serve, tmp_path, size):
    sandbox = serve(meetings(tmp_path / "met", {}))
    result = cli_json("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "--head-to-head", *size)
    main = result["deltas"][0]
    assert result["verdict"] == "improved"
    assert (main["base"], main["cand"]) == pytest.approx((1 / 8, 7 / 8), abs=0.02)
    assert "head to head" in result["unconfirmed"][-1]
    assert sum(len(batch.plays) for batch in sandbox.state.batches.values()) == main["n_cand"] <= 28
    firsts = {batch.body["roster"][0]["player"]["policy_ref"] for batch in sandbox.state.batches.values()}
    assert firsts == {"p:v1", "p:v2"}


def test_head_to_head_gives_each_version_each_whole_team(serve, tmp_path):
    for version in ("v1", "v2"):
        write_episode(tmp_path / version, 0, [f"p:{version}", "x:v1"] * 2, {"scores": [1, 0] * 2, "team": [0, 1] * 2})
    (world,) = serve(tmp_path / "v1", tmp_path / "v2").state.catalogue.worlds
    run = ("ab", "run", "--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "--head-to-head", "--dry-run")
    plan = cli_json(*run)
    rosters = [cell["candidate"]["roster"] for cell in (plan["bodies"], *plan["more_cells"])]
    assert ["".join(entry["player"]["policy_ref"][-1] for entry in roster) for roster in rosters] == ["2121", "1212"]
    world.ladder["scheduler"] |= {"strategy": "team_n", "distinct_teammates": True}
    assert "can make them teammates" in error_of(*run, code=2)


def test_head_to_head_is_refused_where_roles_are_dealt(serve):
    serve()
    assert "deals unequal roles" in error_of("ab", "run", *SAMPLE_AB[:6], "--head-to-head", code=2)


def test_head_to_head_gives_no_verdict_if_the_games_show_them_as_teammates(serve, tmp_path):
    for index in range(14):
        results = {"scores": [2, 1, 0], "team": ["a", "a", "b"]}
        write_episode(tmp_path / "met", index, ["p:v2", "p:v1", "x:v1"], results)
    serve(tmp_path / "met")
    flags = ("--baseline=p:v1", "--candidate=p:v2", "--league=Duel", "--target=score", "--accept-mismatch")
    result = cli_json("ab", "run", *flags, "--head-to-head", "-n6")
    assert (result["verdict"], "teammates" in result["withheld"]) == ("inconclusive", True)


def test_the_advice_to_confirm_comes_with_a_command_that_works(serve):
    serve()
    assert "onfirm" not in cli("ab", "compare", CAND, BASE, "--target=kills").stdout
    lower = cli_json("ab", "compare", CAND, BASE, "--target=kills", "--better=lower", "--guard=score")
    assert "--guard score" in lower["confirm_with"]
    command = cli_json("ab", "compare", BASE, CAND, "--target=kills")["confirm_with"]
    assert command in cli("ab", "compare", BASE, CAND, "--target=kills").stdout
    assert "Roles: natural. Decided by: win_rate." in cli(*shlex.split(command)[1:]).stdout


def test_the_command_that_confirms_a_screen_keeps_its_direction_and_halves_its_lift(serve, tmp_path):
    serve(meetings(tmp_path / "met", {}))
    flags = ("--baseline=p:v2", "--candidate=p:v1", "--head-to-head", "--target=score", "--better=lower")
    command = cli_json(*OPEN, *flags, "--clip", 0, 1)["confirm_with"]
    assert "--target score --better lower --lift 0.2 --clip 0.0 1.0 --until-decided --fresh " in command


def test_cancelling_a_run_leaves_the_one_whose_games_it_reused(league):
    league("v1", "v2", "v4")
    cli(*pair("v1", "v2"), "--lift=5%", "--budget=56", "--out=first")
    cli(*pair("v1", "v4"), "--lift=5%", "--budget=28", "--out=second")
    cli("request", "cancel", "second")
    assert [entry.versions for entry in journal.read().entries if not entry.finished] == [["p:v1", "p:v2"]]
