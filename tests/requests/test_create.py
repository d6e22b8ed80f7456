import json
from pathlib import Path

import pytest

from support import cli, cli_json, error_of, kill_at_random_points, load, request_body

CREATE = ("request", "create", "body.json", "--interval", 0.1)
POOL = [{"player": {"policy_ref": "rookie:v1"}, "slot": 0}, *[{"player": {"top_n": 7}}] * 7]


def save(**changes):
    Path("body.json").write_text(json.dumps(request_body(**changes)))


def test_it_shows_the_balance_before_and_the_quote_after(serve):
    sandbox = serve(credits=50)
    save()
    text = cli(*CREATE).stdout
    assert "4 of 4 episodes requested, quoted at 4 credits" in text
    assert "Balance: 50.0 credits" in text
    assert sandbox.state.balance == 46


def test_the_same_body_is_paid_for_once_however_it_is_saved_unless_asked_again(serve):
    sandbox = serve()
    save()
    first = cli_json(*CREATE)
    pretty = (
        json.dumps(request_body(" Rookie:V1", title="Renamed"), indent=2, sort_keys=True)
        .replace("\n}", ",\n} // mine")
        .replace("\n", "\r\n")
    )
    Path("other.json").write_text(pretty, encoding="utf-16")
    assert "nothing was spent" in cli("request", "create", "other.json").stdout
    assert len(sandbox.state.batches) == 1
    handles = {cli_json(*CREATE, "--again", "tuesday")["handle"] for _ in range(2)} | {first["handle"]}
    assert len(handles) == len(sandbox.state.batches) == 2


@pytest.mark.parametrize("fault", ["lost-create", "rate-limit", "queue-full", "server-error", "new-404"])
@pytest.mark.usefixtures("quick_retries")
def test_a_passing_fault_ends_in_exactly_one_request(serve, fault):
    sandbox = serve(faults={fault: 2})
    save()
    assert [request["id"] for request in cli_json(*CREATE)["requests"]] == list(sandbox.state.batches)
    assert (len(sandbox.state.batches), sandbox.state.switches.faults[fault]) == (1, 0)


def test_out_of_credits_then_refilled(serve):
    sandbox = serve(faults={"no-credits": 1})
    save()
    assert "Out of credits" in error_of(*CREATE, code=3)
    cli(*CREATE)
    assert len(sandbox.state.batches) == 1


def test_a_large_count_is_split_in_whole_rotations_and_paced_under_the_queue_cap(serve):
    sandbox = serve(clone=True, pace=3600)
    save(episodes=420)
    result = cli_json(*CREATE, "--deadline", 0.002, code=1)
    assert [request["episodes"] for request in result["requests"]] == [98, 98, 98]  # 14 turns of 7 seats
    assert sandbox.state.calls["create"] == 3  # it never had to be told that the queue was full
    assert cli_json("request", "monitor", result["handle"], "--once")["unsent"] == 126
    for play in sandbox.state.all_plays():
        play.starts = play.ends = 0
    assert [request["episodes"] for request in cli_json(*CREATE)["requests"]] == [98, 98, 98, 98, 28]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.slow
def test_killed_at_random_points_the_server_holds_no_duplicate(serve, seed):
    sandbox = serve(clone=True, latency=0.01, faults={"lost-create": 2})
    save(episodes=250)
    kill_at_random_points(sandbox, CREATE, seed, most_calls=22)
    assert [request["id"] for request in cli_json(*CREATE)["requests"]] == list(sandbox.state.batches)
    assert [len(batch.plays) for batch in sandbox.state.batches.values()] == [98, 98, 54]


def test_the_key_is_on_disk_before_the_call_is_made(serve, monkeypatch):
    sandbox, seen = serve(), []
    create = sandbox.state.create

    def look_first(body):
        (ledger,) = Path(".coworld-skills").rglob("ledger.json")
        seen.append(load(ledger)["parts"][0]["body"] == body)
        return create(body)

    monkeypatch.setattr(sandbox.state, "create", look_first)
    save()
    cli(*CREATE)
    assert seen == [True]


def test_a_reused_key_of_the_authors_never_cancels_the_earlier_request(serve):
    sandbox = serve(pace=60)
    save(idempotency_key="my-key")
    cli(*CREATE)
    save(idempotency_key="my-key", subject="rookie:v2")
    assert "may belong to an earlier request" in error_of(*CREATE, code=1)
    assert [batch.cancelled for batch in sandbox.state.batches.values()] == [False]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"num_episode": 3}, "num_episode is not a known key. Did you mean num_episodes?"),
        ({"rotate_seats": True}, "slot -1 rotates"),
        ({"target": {"league": "Crewrift"}}, "target.league is not a known key"),
        ({"num_episodes": "4"}, "num_episodes: '4' is not of type 'integer'"),
        ({"roster": POOL[:7]}, "needs one for each of the 8 seats"),
        ({"roster": [POOL[0]] * 8}, "roster[1].slot pins seat 0"),
        ({"roster": [{"player": {"top_n": 3, "random": True}}] * 8}, "roster[0].player must set exactly one"),
        (
            {"game_config_overrides": {"slots": ["imposter"]}},
            "game_config_overrides.slots[0]: 'imposter' is not of type",
        ),
        ({"subject": "rookie:v7"}, "It has v2 and v1"),
    ],
)
def test_an_invalid_body_names_the_path_and_is_never_sent(serve, changes, words):
    sandbox = serve()
    save(**changes)
    assert words in error_of(*CREATE, code=2)
    assert sandbox.state.calls["create"] == 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"roster": POOL}, "can seat your own champion, rookie:v1"),
        ({"roster": POOL, "title": "candidate arm"}, "looks like an A/B"),
        ({"roster": [{"player": {"policy_ref": "rookie:v1"}}] * 8}, "forced on seat 0, which rotates"),
        ({"game_config_overrides": {"seed": 7}}, "All 7 episodes get seed 7"),
        ({"num_episodes": 10}, "unbalanced; 7 or 14"),
    ],
)
def test_a_misleading_design_draws_its_warning_and_a_sound_one_does_not(serve, changes, words):
    sandbox = serve()
    save(episodes=7)
    (only,) = cli_json(*CREATE, "--check-schema")["warnings"]
    assert "Confirm the result with natural roles" in only
    save(**{"num_episodes": 7} | changes)
    assert words in cli(*CREATE, "--dry-run").stdout
    assert not sandbox.state.batches


def test_monitor_ends_on_failed_and_cancelled_episodes_and_follows_several(serve):
    sandbox = serve(pace=0.01)
    save(episodes=26)  # two more than were recorded
    failing = cli_json(*CREATE)["requests"][0]["id"]
    sandbox.state.switches.pace = 0.1
    save(episodes=20, subject="rookie:v2")
    handle = cli_json(*CREATE)["handle"]
    assert "cancelled" not in cli_json("request", "cancel", handle, "--dry-run")["requests"][0]["counts"]
    cli("request", "cancel", handle)
    link = f"https://platform.invalid/observatory/v2?tab=experience-requests&detail=experience-request%3A{failing}"
    first, second = cli_json("request", "monitor", link, handle, "--interval", 0.2)["requests"]
    assert (first["counts"], first["errors"]) == ({"completed": 24, "failed": 2}, {"recordings_exhausted": 2})
    assert (set(second["counts"]), second["finished"]) == ({"cancelled", "completed"}, True)
    assert cli_json("request", "cancel", failing)["requests"][0]["status"] == "failed"  # too late is not an error
    listed = cli_json("request", "list", "-n", 1)
    assert ([row["status"] for row in listed["requests"]], listed["cut"]) == (["cancelled"], True)
    assert cli_json("request", "credits")["balance"] == 1000 - 26 - second["counts"]["completed"]
    assert "was cancelled" in cli(*CREATE, code=1).stdout


def test_it_says_whether_the_games_are_private(serve):
    serve()
    for private, word in ((True, "private"), (False, "public")):
        said = cli("request", "create", "-", "--dry-run", stdin=json.dumps(request_body(private=private))).stdout
        assert f"requested as {word}." in said


def test_a_fault_in_a_body_is_given_its_file_and_line(serve, tmp_path):
    serve()
    (tmp_path / "my body.json").write_text(json.dumps({"num_episode": 4} | request_body(), indent=1))
    said = error_of("request", "create", tmp_path / "my body.json", code=2)
    assert "my body.json is not valid" in said
    assert "Line 2: num_episode is not a known key" in said


def with_floats(body):
    return json.dumps(json.loads(json.dumps(body), parse_int=float))


def test_point_zero_is_the_same_body(serve):
    sandbox = serve()
    Path("body.json").write_text(with_floats(request_body(roster=POOL)))
    handle = cli_json(*CREATE)["handle"]
    save(roster=POOL)
    assert cli_json(*CREATE)["handle"] == handle
    assert len(sandbox.state.batches) == 1


def test_a_body_that_was_stored_with_its_point_zero_is_not_bought_again(serve, monkeypatch):
    sandbox = serve()
    first, *others = request_body()["roster"]
    save(roster=[first, *(entry | {"slot": -1.0} for entry in others)])
    with monkeypatch.context() as as_released:
        as_released.setattr("coworld_requests.create.with_integers", lambda body, openapi: dict(body))
        cli(*CREATE)
    assert "nothing was spent" in cli(*CREATE).stdout
    assert len(sandbox.state.batches) == 1
