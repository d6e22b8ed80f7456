import json

import httpx
import pytest

from support import CREWRIFT, cli, cli_json, error_of, request_body, spawn


def create(sandbox, body):
    return httpx.post(f"{sandbox.url}/observatory/v2/experience-requests", json=body, trust_env=False)


def test_each_recording_is_dealt_once_and_then_episodes_fail_with_the_reason(serve):
    sandbox = serve()
    first, second = (create(sandbox, request_body(episodes=20)).json()["episodes"] for _ in range(2))
    played = [row["id"] for row in first + second if row["status"] == "completed"]
    assert len(played) == len(set(played)) == 24
    assert {row["error_type"] for row in second[4:]} == {"recordings_exhausted"}


def test_cloning_is_a_switch(serve):
    rows = create(serve(clone=True), request_body(episodes=60)).json()["episodes"]
    assert len({row["id"] for row in rows if row["status"] == "completed"}) == 60


@pytest.mark.parametrize(
    "change",
    [{"game_config_overrides": {}}, {"roster": [{"player": {"policy_ref": "rookie:v1"}}] * 8}],
    ids=["natural roles", "self-play"],
)
def test_a_request_that_no_recording_fits_is_refused_with_what_there_is(serve, change):
    response = create(serve(), request_body(**change))
    assert response.status_code == 400
    assert "24 games of rookie:v2, steady:v3" in response.json()["detail"]


def test_pool_seats_take_whoever_was_recorded(serve):
    roster = [{"player": {"policy_ref": "rookie:v1"}}, *[{"player": {"top_n": 5}}] * 7]
    rows = create(serve(CREWRIFT / "ops"), request_body(roster=roster, game_config_overrides={})).json()["episodes"]
    assert [row["status"] for row in rows] == ["completed"] * 4


def test_a_repeated_key_returns_the_first_request_even_without_credits(serve):
    sandbox = serve(credits=4)
    first, again = (create(sandbox, request_body(idempotency_key="same-key")) for _ in range(2))
    assert first.json()["id"] == again.json()["id"]
    assert create(sandbox, request_body()).status_code == 402


def test_episodes_are_dealt_over_time(serve):
    rows = create(serve(pace=60), request_body()).json()["episodes"]
    assert [(row["status"], row["participant_scores"]) for row in rows] == [("running", [])] + [("pending", [])] * 3


def test_unknown_keys_and_foreign_hosts_are_refused(serve):
    sandbox = serve()
    assert create(sandbox, request_body(rotate_seats=True)).status_code == 422
    foreign = httpx.get(f"{sandbox.url}/observatory/whoami", headers={"Host": "example.invalid"}, trust_env=False)
    assert foreign.status_code == 403


def test_the_command_prints_its_address_and_what_it_is_not():
    with spawn("sandbox") as process:
        try:
            address, warning = process.stdout.readline().split()[-1], process.stdout.readline()
            assert "does not run anyone's policy" in warning
            assert (
                json.loads(httpx.get(f"{address}/observatory/v2/leagues", trust_env=False).text)[0]["name"]
                == "Crewrift"
            )
        finally:
            process.kill()


def test_a_busy_port_and_an_unknown_fault_are_bad_input(serve):
    assert "another --port" in error_of("sandbox", "--port", serve().url.rpartition(":")[2], code=2)
    assert "lost-create" in error_of("sandbox", "--fault", "gremlins", code=2)


def test_a_condition_can_be_asked_for_on_the_command_line():
    with spawn("sandbox", "--port=0", "--fault=price-rise=2") as running:
        said = running.stdout.readline()
        running.kill()
    assert "Sandbox at" in said


def test_the_demo_runs_and_will_not_clear_a_folder_that_is_not_its_own(tmp_path):
    text = cli("demo", "--out", tmp_path / "demo").stdout
    assert "IMPROVED: rookie:v2 is better than rookie:v1" in text
    assert all(
        str(page) in text and page.exists()
        for page in (tmp_path / "demo/ab/report.html", tmp_path / "demo/survey.html")
    )
    assert cli_json("status")["entries"] == []
    (tmp_path / "mine" / "ab" / "games").mkdir(parents=True)
    assert "did not make it" in error_of("demo", "--out", tmp_path / "mine", code=2)
