import json
from collections import Counter
from pathlib import Path

import pytest

from coworld_ab.hosted.run import Limits, run_ab
from coworld_ab.question import Question
from coworld_ab.rules.rule import Pace
from coworld_bundle.sample import SAMPLE_AB
from coworld_requests.watch import Watch
from coworld_shared.blobs import Blob
from coworld_shared.platform.client import Client
from support import (
    LINEUP,
    cli,
    cli_json,
    error_of,
    kill_at_random_points,
    load,
    outside_data,
    write_duels,
    write_episode,
)

RUN = ("ab", "run", *SAMPLE_AB, "--interval", 0.2)


def with_candidate(label):
    return [label if word == "rookie:v2" else word for word in RUN]


DUEL = ("ab", "run", "--baseline", "p:v1", "--candidate", "p:v2", "--league", "Duel", "--interval", 0.2)


@pytest.fixture
def duels(tmp_path):
    """Recordings of an unknown game with no traces, which makes a run quick."""

    def record(base, cand):
        return write_duels(tmp_path / "v1", "p:v1", base), write_duels(tmp_path / "v2", "p:v2", cand)

    return record


def test_the_main_job(serve):
    sandbox = serve()
    result = cli_json(*RUN)
    assert (result["verdict"], result["complete"]) == ("improved", True)
    assert result["episodes"]["candidate"] == {"requested": 24, "found": 24, "usable": 24, "excluded": {}}
    bodies = [batch.body for batch in sandbox.state.batches.values()]
    assert [body["num_episodes"] for body in bodies] == [14, 14, 10, 10]
    baseline, candidate = sorted(bodies[:2], key=lambda body: body["roster"][0]["player"]["policy_ref"])
    assert [entry["player"]["policy_ref"] for entry in baseline["roster"]] == ["rookie:v1", *LINEUP]
    assert {key for key in baseline if baseline[key] != candidate[key]} == {
        "title",
        "description",
        "roster",
        "idempotency_key",
    }
    assert baseline["roster"][1:] == candidate["roster"][1:]
    folder = Path(result["folder"])
    assert "This is a rehearsal" in (folder / "report.html").read_text()
    assert "rookie:v2 is better than rookie:v1" in (folder / "report.html").read_text()
    assert (folder.parents[1] / ".gitignore").read_text() == "*\n"
    kills = cli_json(
        "query", folder / "warehouse", "SELECT count(*) / 24 AS k FROM events WHERE key = 'kill' AND slot = 0"
    )
    assert kills["rows"][0]["k"] == pytest.approx(result["deltas"][0]["base"] + result["deltas"][0]["cand"])
    # A finished run answers from disk, however its names are spelled.
    calls = sandbox.state.calls.total()
    assert cli_json(*with_candidate("Rookie:V2")) == result
    assert sandbox.state.calls.total() == calls


def test_episodes_reach_the_warehouse_while_others_still_run(serve, duels, tmp_path):
    serve(*duels([1, 0] * 3, [0, 1] * 3), faults={"straggler": 1})
    result = cli_json(*DUEL, "-n", 6, "--deadline", 0, "--out", "run", code=1)
    assert (result["verdict"], result["complete"]) == ("inconclusive", False)
    assert cli_json("query", "run/warehouse", "SELECT count(*) AS n FROM episodes")["rows"] == [{"n": 11}]


def bought(sandbox):
    return sum(len(batch.plays) for batch in sandbox.state.batches.values())


def test_a_verdict_in_the_first_wave_waits_for_the_other_metrics_to_be_measurable(serve, duels):
    Path("guard.sql").write_text("SELECT episode_id, slot, 1 AS numerator, 1 AS denominator FROM events")
    question, limits = (
        Question("p:v1", "p:v2", num=24, league="Duel"),
        Limits(pace=Pace(24), also_measured=("guard.sql",)),
    )
    with Client.connect(serve(*duels([0, 0, 0, 1] * 6, [1] * 24)).url) as client:
        run = run_ab(client, question, Path("run"), limits, Watch(client, 0.2))
    assert (run.match.comparison.verdict, run.stopped) == ("improved", "no events")


def test_a_verdict_cancels_what_has_not_started(serve, duels, monkeypatch):
    sandbox = serve(*duels([0] * 100, [1] * 100), pace=3600)
    create = sandbox.state.create

    def play_only_the_first_25(body):
        batch = create(body)
        for play in batch.plays:
            play.starts, play.ends = (0, 0) if play.job_index < 25 else (play.starts + 3600, play.ends + 3600)
        return batch

    monkeypatch.setattr(sandbox.state, "create", play_only_the_first_25)
    result = cli_json(*DUEL, "-n", 100, "--wave", 100)
    assert result["episodes"]["baseline"]["excluded"] == {"cancelled": 75}
    assert sandbox.state.balance == 1000 - 50


def test_dead_games_are_replaced_up_to_the_usable_count(serve, duels):
    sandbox = serve(*duels([1, None, 0] * 4, [1, 0] * 6))
    counted = cli_json(*DUEL, "-n", 6)["episodes"]
    assert (counted["baseline"]["usable"], counted["candidate"]["usable"]) == (6, 6)
    assert bought(sandbox) == 9 + 6


def test_the_budget_stops_it_and_a_larger_one_carries_it_on(serve, duels):
    sandbox = serve(*duels([1, 0] * 10, [1, 0] * 10))
    assert cli_json(*DUEL, "-n", 20, "--budget", 25)["stopped"] == "budget"
    assert 1000 - sandbox.state.balance == 24
    assert cli_json(*DUEL, "-n", 20, "--budget", 50)["stopped"] == "size"
    assert bought(sandbox) == 40


def test_a_full_queue_is_waited_out(serve, duels):
    sandbox = serve(*duels([1, 0] * 2, [1, 0] * 2), faults={"queue-full": 2})
    assert cli_json(*DUEL, "-n", 4)["stopped"] == "size"
    assert bought(sandbox) == 8


def test_a_paired_run_plays_each_seed_once_in_each_arm(serve, tmp_path):
    for version, gain in (("v1", 0), ("v2", 1)):
        for n in range(8):
            scores = {"scores": [10 * n + gain * (1 + n % 2), 0]}
            write_episode(tmp_path / version, n, [f"p:{version}", "rival:v1"], scores, game_config={"seed": 50 + n})
    sandbox = serve(tmp_path / "v1", tmp_path / "v2")
    result = cli_json(*DUEL, "-n", 8, "--paired", 50, "--target", "score")
    seeds = [batch.body["game_config_overrides"]["seed"] for batch in sandbox.state.batches.values()]
    assert seeds == sorted([*range(50, 58)] * 2)
    assert (result["paired"], result["verdict"], result["deltas"][0]["diff"]) == (True, "improved", 1.5)


def test_paired_seeds_give_the_difference_of_pairs(serve):
    arms = [outside_data("recorded", "cogs-vs-clips", arm) for arm in ("ab_base", "ab_cand")]
    sandbox = serve(*arms)
    flags = ["--baseline", "starter:v1", "--candidate", "cranky:v1", "--target", "score", "--seats", 6]
    flags += ["--opponent", "buggy:v1"]
    result = cli_json("ab", "run", *flags, "--league", "Cogs vs Clips", "-n", 10, "--paired", 101, "--interval", 0.2)
    seeds = [batch.body["game_config_overrides"]["seed"] for batch in sandbox.state.batches.values()]
    assert seeds == sorted([*range(101, 111)] * 2)
    assert result["paired"]
    assert result["deltas"][0]["diff"] == pytest.approx(4.134, abs=5e-4)


@pytest.mark.slow
def test_killed_at_any_point_it_resumes_and_never_creates_a_request_twice(serve, duels):
    sandbox = serve(*duels([1, 0, 0] * 5, [1, 1, 0] * 5), pace=0.2, latency=0.03, faults={"lost-create": 1})
    args = (*DUEL, "-n", 15, "--json")
    kill_at_random_points(sandbox, args, 3, most_calls=30, kills=8)
    result = json.loads(cli(*args).stdout)
    assert sorted(result["requests"]) == sorted(sandbox.state.batches)
    assert [len(batch.plays) for batch in sandbox.state.batches.values()] == [12, 12, 3, 3]
    assert (result["deltas"][0]["base"], result["deltas"][0]["cand"]) == pytest.approx((1 / 3, 2 / 3))
    assert [counted["usable"] for counted in result["episodes"].values()] == [15, 15]
    assert not list(Path(result["folder"]).rglob("*.part*"))


def test_out_of_credits_it_stops_and_later_creates_only_the_missing_arm(serve, duels):
    sandbox = serve(*duels([1, 0] * 2, [1, 0] * 2), credits=5)
    assert cli_json(*DUEL, "-n", 4, code=3)["stopped"] == "credits"
    sandbox.state.switches.credits = 100
    assert cli_json(*DUEL, "-n", 4)["complete"]
    assert len(sandbox.state.batches) == 2


def test_a_run_spread_over_days_of_credits_buys_each_episode_once(serve, duels):
    sandbox = serve(*duels([1, 0] * 20, [0, 1] * 20), credits=40)
    first = cli_json(*DUEL, "-n", 30, code=3)
    assert (first["complete"], bought(sandbox)) == (False, 36)
    sandbox.state.switches.credits = 100
    result = cli_json(*DUEL, "-n", 30, "--no-futility")
    assert [counted["usable"] for counted in result["episodes"].values()] == [30, 30]
    assert bought(sandbox) == 60


def test_when_the_recordings_run_out_the_rest_are_excluded_with_that_reason(serve, duels):
    serve(*duels([1, 0] * 2, [1, 0] * 2))
    assert cli_json(*DUEL, "-n", 6)["episodes"]["baseline"]["excluded"] == {"recordings_exhausted": 2}


def test_another_question_in_the_same_folder_is_refused_before_it_spends(serve, duels):
    sandbox = serve(*duels([1, 0] * 2, [1, 0] * 2))
    cli(*DUEL, "-n", 4)
    assert "target was outscored_share, not score" in error_of(*DUEL, "-n", 4, "--target", "score", code=2)
    assert "Did you mean score?" in error_of(*DUEL, "-n", 4, "--target", "scor", code=2)
    assert len(sandbox.state.batches) == 2


def test_a_refused_request_leaves_the_folder_free_for_a_corrected_one(serve):
    sandbox = serve()
    natural = ("ab", "run", "--baseline", "rookie:v1", "--candidate", "rookie:v2", "--league", "crewrift", "-n", 2)
    assert "seat 0 forced imposter" in error_of(*natural, code=2)
    assert not sandbox.state.batches
    assert cli_json(*natural, "--role", "imposter")["complete"]


def test_wrong_seating_is_cancelled_before_the_other_arm_is_bought(serve):
    sandbox = serve(pace=5, faults={"wrong-seats": 1})
    assert "seat 0 does not hold rookie:v2" in error_of(*RUN, code=1)
    assert [batch.cancelled for batch in sandbox.state.batches.values()] == [True]


def test_a_finding_goes_into_the_runs_own_report(serve, duels):
    serve(*duels([1, 0] * 2, [1, 0] * 2))
    cli(*DUEL, "-n", 4, "--out", "run")
    Path("finding.md").write_text("It hesitates.")
    cli("ab", "report", "run/comparison.json", "--finding", "finding.md")
    assert "It hesitates." in Path("run/report.html").read_text()
    cli(*DUEL, "-n", 4, "--out", "run")
    assert "It hesitates." in Path("run/report.html").read_text()


def test_a_sql_target_resumes_from_any_folder_and_an_edit_to_it_is_said(serve, duels, monkeypatch):
    sandbox, sql = serve(*duels([1, 0] * 2, [1, 0] * 2)), Path("m.sql").absolute()
    sql.write_text("SELECT episode_id, slot, score AS numerator, 1 AS denominator FROM episode_players")
    first = cli_json(*DUEL, "-n", 4, "--target", "m.sql")
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    assert cli_json(*DUEL, "-n", 4, "--target", "../m.sql") == first
    sql.write_text(sql.read_text().replace("score", "2 * score"))
    assert "edited after results were seen" in cli_json(*DUEL, "-n", 4, "--target", sql)["cautions"][-1]
    assert len(sandbox.state.batches) == 2


def test_a_preference_for_the_top_few_is_followed(serve):
    serve()
    Path("user_preferences.md").write_text('```toml\nopponents = "top 3"\n```')
    assert len(set(cli_json(*RUN, "--dry-run")["opponents"])) == 3


def test_a_dry_run_sends_and_writes_nothing(serve):
    sandbox = serve()
    assert ", ".join(LINEUP) in cli(*RUN, "--dry-run").stdout
    assert not sandbox.state.batches
    assert [path.name for path in Path.cwd().iterdir()] == [".git"]


def test_the_saved_login_is_used_and_never_stored(serve, duels, login):
    sandbox = serve(*duels([1, 0], [1, 0]), token="usr_hush")
    assert "You are not logged in" in error_of(*DUEL, code=3)
    login(sandbox.url, "usr_hush")
    folder = Path(cli_json(*DUEL, "-n", 2)["folder"])
    assert load(folder / "comparison.json")["complete"]
    assert not [
        f for f in folder.rglob("*") if f.is_file() and (b"hush" in f.read_bytes() or b"signature" in f.read_bytes())
    ]


def test_no_login_is_said_before_any_connection():
    assert "softmax login" in error_of(*RUN, "--server", "https://platform.invalid/api", code=3)


def test_an_unreachable_server(dead_server):
    assert f"Cannot reach {dead_server}" in error_of(*RUN, code=3)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--candidate", "rooky:v2"], "no policy named rooky"),
        (["--candidate", "rookie:v9"], "It has v2 and v1"),
        (["--candidate", "rookie"], "Name one"),
        (["--candidate", "rookie:v1"], "Both arms"),
        (["--league", "Crewdrift"], "Did you mean Crewrift?"),
        (["--role", "impostor"], "crew and imposter"),
        (["--role", "crew"], "never measured as crew"),
        (["--target", "win_rate", "--lift", 15], "write 15%"),
        (["--guard", "tasks"], "The guard tasks is never measured as imposter"),
        (["--guard", "event:kill"], "cannot be a guard"),
        (["--guard", "kils"], "Did you mean kills?"),
        (["--target", "nope"], "no metric 'nope'"),
        (["--set", "imposterCont=2"], "Did you mean imposterCount?"),
        (["--expand-replay", "missing"], "does not exist"),
    ],
)
def test_mistakes_are_caught_before_anything_is_spent(serve, flags, words):
    sandbox = serve()
    command = with_candidate(flags[1]) if flags[0] == "--candidate" else [*RUN, *flags]
    assert words in error_of(*command, code=2)
    assert not sandbox.state.batches


def test_a_look_reads_only_the_games_that_are_new(serve, duels, monkeypatch):
    """Each is read once as it arrives, and once more for the report."""
    serve(*duels([1, 0] * 6, [1, 0] * 6))
    reads = Counter()
    stored = Blob.stored

    def counting(blob, *most):
        reads[blob.path] += blob.name == "results.json"
        return stored(blob, *most)

    monkeypatch.setattr(Blob, "stored", counting)
    cli(*DUEL, "-n", 12, "--wave", 2, "--budget", 99, "--out", "run")
    by_game = [times for path, times in reads.items() if times and "run" in path.parts]
    assert (len(by_game), max(by_game)) == (24, min(by_game))
