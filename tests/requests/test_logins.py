"""The logins and leagues that users have."""

import json

import pytest

from coworld_bundle.sample import SAMPLE_AB
from support import BASE, CAND, LINEUP, cli, cli_json, error_of, request_body

DRY_RUN = ("ab", "run", *SAMPLE_AB, "--dry-run")


def version_id(sandbox, label):
    return sandbox.state.catalogue.versions[label]["policy_version_id"]


@pytest.mark.parametrize("condition", ["player-token", "empty-divisions"])
def test_the_rivals_are_found_all_the_same(serve, condition):
    serve(faults={condition: 1})
    assert cli_json(*DRY_RUN)["opponents"] == LINEUP


def test_the_leaderboards_label_is_newer_than_the_last_round(serve, monkeypatch):
    serve(faults={"player-token": 1})
    monkeypatch.setattr("coworld_bundle.sandbox.routes.label", lambda entry: "rookie:v2")
    rivals = cli_json("request", "resolve", "--league", "Crewrift")["competitors"][1:3]
    found = [(row["policy"], row["taken_from"]) for row in rivals]
    assert found == [("rookie:v2", "leaderboard"), (LINEUP[1], "latest rounds")]


def test_a_version_id_works_wherever_a_label_does(serve):
    sandbox = serve()
    rival = version_id(sandbox, "steady:v3")
    assert set(cli_json(*DRY_RUN, "--opponent", rival.upper())["opponents"]) == {"steady:v3"}
    assert cli_json("fetch", "--policy", rival, "-n", 1)["fetched"] == 1
    assert cli_json("survey", BASE, "--highlight", rival)["highlight"] == "steady:v3"
    assert "steady" not in cli("request", "resolve", "--league=Crewrift", "--exclude-policy-name", rival).stdout
    ours = version_id(sandbox, "rookie:v2")
    assert cli_json("ab", "compare", BASE, CAND, "--candidate", ours)["candidate"] == "rookie:v2"
    assert "no policy version" in error_of(*DRY_RUN, "--opponent", "0" * 8 + rival[8:], code=2)


def test_an_id_resumes_the_run_that_its_label_began(serve):
    sandbox = serve()
    run = ("ab", "run", *SAMPLE_AB, "-n", 2, "--target", "win_rate")
    assert cli_json(*run) == cli_json(*run, "--baseline", version_id(sandbox, "rookie:v1"))
    assert len(sandbox.state.batches) == 2


def test_a_private_run_leaves_out_a_rival_who_has_opted_out(serve):
    serve(faults={"opted-out": 1})
    said = error_of("ab", "run", *SAMPLE_AB, "--private", code=2)
    assert "steady:v3 may not be selected" in said
    assert "--exclude" in said
    assert set(cli_json(*DRY_RUN, "--private", "--exclude", "steady:v3")["opponents"]) == set(LINEUP) - {"steady:v3"}


def test_the_leagues_limit_on_model_spend_goes_with_a_request_for_the_bare_coworld(serve):
    sandbox = serve(faults={"model-limit": 1})
    bodies = cli_json(*DRY_RUN)["bodies"].values()
    assert [body["episode_player_llm_spend_limit_usd"] for body in bodies] == [0.4, 0.4]  # 5 cents for 8 seats
    bare = request_body(target={"coworld_id": sandbox.state.catalogue.worlds[0].id})
    assert '_usd": 0.4' in cli("request", "create", "-", "--dry-run", stdin=json.dumps(bare)).stdout
