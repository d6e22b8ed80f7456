"""The client, on responses that the real platform gave."""

import httpx
import pytest

from coworld_requests.schemas import body_problems, config_problems
from coworld_shared.episodes.reader import read_episodes
from coworld_shared.errors import PlatformError
from coworld_shared.platform.client import Client
from coworld_shared.platform.models import Coworld
from coworld_shared.platform.session import Session
from support import load, outside_data


def published(name):
    return load(outside_data("public", "api", name))


def answering(document, status=200):
    transport = httpx.MockTransport(lambda request: httpx.Response(status, json=document))
    return Client(Session("http://127.0.0.1", "token", transport=transport))


def test_create_response():
    raw = published("create_response.json")
    request = answering(raw).create_request(published("create_request.pinned.json"))
    assert (request.episode_count, request.finished) == (40, False)
    assert request.quote == raw["cost_preview"]["estimated_cost_credits"]
    assert request.episodes[0].participants[3].label == "Policy D base.bas:v2"


def test_request_detail_and_listing():
    request = answering(published("request_detail.cli.json")).request("xreq")
    assert (request.finished, request.quote, request.episodes[0].request_id) == (True, None, request.id)
    assert [r.title for r in answering(published("request_list.json")).my_requests()] == ["player-only XP probe", None]


def test_episode_rows_take_scores_by_seat_not_by_version():
    row = answering(published("league_episode.json")).episode("ereq")
    assert list(row.scores.values()) == [0] * 5 + [1] * 5
    (bulk,) = answering(published("bulk_episodes.cli.json")).episode_results(["ereq"])
    assert (len(bulk.participants), bulk.config, bulk.finished) == (10, None, True)
    assert {len(r.participants) for r in answering(published("request_episodes.json")).round_episodes("round")} == {10}


def test_league_and_leaderboard():
    (league,) = answering([published("league.json")]).leagues()
    assert (league.name, league.default_variant, league.coworld_id[:8]) == (
        "Gods of the Arena",
        "competition",
        "cow_162a",
    )
    assert [row.rank for row in answering(published("leaderboard.json")).leaderboard("div")] == [1, 2, 3, 4, 5]


def test_401():
    with pytest.raises(PlatformError, match="softmax login"):
        answering(published("error_401.json"), 401).leagues()


@pytest.mark.parametrize("name", ["pinned", "private", "rotating"])
def test_bodies_that_the_platform_accepted_pass_its_schema_and_the_sandboxs(name):
    from coworld_bundle.sandbox.state import OPENAPI

    for schema in (published("openapi.create-schemas.json"), OPENAPI):
        assert body_problems(published(f"create_request.{name}.json"), schema) == []


def test_the_real_schema_catches_a_typo_inside_an_optional_object():
    body = published("create_request.rotating.json") | {"target": {"leage_name": "x"}}
    assert body_problems(body, published("openapi.create-schemas.json")) == [
        "target.leage_name is not a known key. Did you mean league_name?"
    ]


@pytest.mark.parametrize("game", ["crewrift", "cogs_vs_clips"])
def test_real_manifests_give_their_seats_and_accept_their_own_variants(game):
    coworld = Coworld.parse({"id": "c", "name": game, "version": "1", "manifest": published(f"manifest.{game}.json")})
    for variant, config in coworld.variants.items():
        assert coworld.seats(config) == 8
        assert config_problems(coworld, variant, {}, 8) == []
    assert "game_config_overrides.seed" in config_problems(coworld, variant, {"seed": "x"}, 8)[0]


def test_a_league_episode_of_an_unknown_game_is_read_from_its_scores(tmp_path):
    for name in ("league_episode.json", "league_episode.results.json"):
        (tmp_path / name).write_bytes(outside_data("public", "api", name).read_bytes())
    (episode,) = read_episodes(tmp_path).usable
    assert [seat.win for seat in episode.seats] == [False] * 5 + [True] * 5
    assert episode.cautions == ()
