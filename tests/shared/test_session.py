import httpx
import pytest

from coworld_shared.errors import PlatformError, QueueFullError, RefusedError
from coworld_shared.platform.client import Client
from coworld_shared.platform.session import Session


def scripted(*answers, token="secret"):
    """A session whose server gives these answers in turn, with the calls that it saw and the sleeps that it took."""
    queue, calls, sleeps = list(answers), [], []

    def respond(request):
        calls.append(request)
        answer = queue.pop(0) if len(queue) > 1 else queue[0]
        if isinstance(answer, Exception):
            raise answer
        return answer

    session = Session("http://127.0.0.1/api", token, transport=httpx.MockTransport(respond), sleep=sleeps.append)
    return session, calls, sleeps


def ok(document, **headers):
    return httpx.Response(200, json=document, headers=headers)


def test_calls_carry_the_bearer_token_and_hang_off_observatory():
    session, calls, _ = scripted(ok({}))
    session.get("/v2/leagues", ids=["a", "b"], mine=True, cursor=None)
    assert str(calls[0].url) == "http://127.0.0.1/api/observatory/v2/leagues?ids=a&ids=b&mine=true"
    assert calls[0].headers["Authorization"] == "Bearer secret"


@pytest.mark.parametrize(
    ("answers", "cursors"),
    [
        ([ok({"entries": [1, 2], "next_cursor": "c"}), ok({"entries": [3], "next_cursor": None})], [None, "c"]),
        ([ok([1, 2], **{"X-Next-Cursor": "c"}), ok([3])], [None, "c"]),
        ([ok([1, 2, 3])], [None]),
    ],
    ids=["body", "header", "none"],
)
def test_every_paging_style_is_read_to_its_end(answers, cursors):
    session, calls, _ = scripted(*answers)
    assert list(session.pages("/things")) == [1, 2, 3]
    assert [call.url.params.get("cursor") for call in calls] == cursors


def test_a_null_listing_is_empty():
    assert list(scripted(httpx.Response(200, text="null"))[0].pages("/board")) == []


def test_a_cursor_that_never_advances_is_an_error_not_a_hang():
    with pytest.raises(PlatformError, match="same page"):
        list(scripted(ok({"entries": [1], "next_cursor": "c"}))[0].pages("/things"))


def test_retry_after_is_honoured():
    limited = httpx.Response(429, headers={"X-RateLimit-Outcome": "rejected", "Retry-After": "7"})
    session, _, sleeps = scripted(limited, ok("done"))
    assert session.post("/v2/experience-requests", {}) == "done"
    assert len(sleeps) == 1
    assert 7 <= sleeps[0] <= 7.25


def test_a_wait_of_an_hour_is_reported_instead_of_slept():
    session, _, sleeps = scripted(httpx.Response(429, headers={"Retry-After": "3600"}))
    with pytest.raises(PlatformError, match="limiting your calls"):
        session.get("/things")
    assert sleeps == []


def test_a_server_that_has_answered_gets_more_patience_than_one_that_never_has():
    session, calls, _ = scripted(httpx.ConnectError("refused"))
    with pytest.raises(PlatformError, match="Cannot reach"):
        session.get("/things")
    assert len(calls) == 3
    session, _, _ = scripted(ok(1), *[httpx.ReadTimeout("slow"), httpx.Response(502, text="bad gateway")] * 3, ok(2))
    assert [session.get("/a"), session.get("/b")] == [1, 2]


@pytest.mark.parametrize(
    ("status", "detail", "kind", "code", "words"),
    [
        (400, "roster too short", RefusedError, 2, "roster too short"),
        (401, "Failed to authenticate", PlatformError, 3, "softmax login --server"),
        (402, {"type": "credits", "message": "none left"}, PlatformError, 3, "Out of credits: credits: none left"),
        (403, "token secret is not staff", PlatformError, 3, "token <token> is not staff"),
        (422, [{"loc": ["body", "roster"], "msg": "missing"}], RefusedError, 2, "body.roster: missing"),
        (429, "queue", QueueFullError, 3, "request id r-1"),
    ],
)
def test_refusals_are_explained_and_not_retried(status, detail, kind, code, words):
    session, calls, _ = scripted(httpx.Response(status, json={"detail": detail}, headers={"X-Request-Id": "r-1"}))
    with pytest.raises(kind, match=words) as caught:
        session.post("/v2/experience-requests", {})
    assert (caught.value.exit_code, len(calls)) == (code, 1)


def test_a_web_page_in_place_of_the_api_is_named_as_such():
    with pytest.raises(PlatformError, match="not the API"):
        scripted(httpx.Response(200, text="<html>"))[0].get("/things")


def test_an_answer_of_an_unknown_shape_is_a_platform_error():
    with pytest.raises(PlatformError, match="shape"):
        Client(scripted(ok([{"id": "league"}]))[0]).leagues()


def test_a_request_cannot_be_created_without_a_key():
    session, calls, _ = scripted(ok({}))
    with pytest.raises(ValueError, match="idempotency_key"):
        Client(session).create_request({"roster": []})
    assert calls == []
