import pytest

from coworld_shared.errors import InputError, PlatformError
from coworld_shared.platform.auth import load_token, resolve_server

SERVER = "https://platform.invalid/api"


def test_the_flag_beats_the_environment_which_beats_the_default(monkeypatch):
    monkeypatch.setenv("COGAMES_API_URL", SERVER + "/")
    assert resolve_server() == SERVER
    assert resolve_server("localhost:8900/api/observatory/") == "http://localhost:8900/api"
    monkeypatch.delenv("COGAMES_API_URL")
    assert resolve_server() == "https://softmax.com/api"


@pytest.mark.parametrize("typed", ["ftp://x", "http://", "http://host:port", "two words"])
def test_a_malformed_server_is_bad_input(typed):
    with pytest.raises(InputError, match="not a server address"):
        resolve_server(typed)


@pytest.mark.parametrize(
    ("expires", "expected"), [("'2999-01-01T00:00:00Z'", "ply_1"), ("2001-01-01T00:00:00Z", "user")]
)
def test_the_active_player_is_preferred_until_it_expires(login, expires, expected):
    path = login(SERVER, "user")
    session = f"    active: p\n    cache:\n      p: {{token: ply_1, expires_at: {expires}}}\n"
    path.write_text(f"{path.read_text()}player_sessions:\n  {SERVER}:\n{session}")
    assert load_token(SERVER) == expected


def test_one_servers_token_is_never_offered_to_another(login):
    login(SERVER, "user")
    assert load_token("http://127.0.0.1:1") is None


def test_a_damaged_credentials_file_is_reported_without_quoting_it(login):
    login(SERVER, "[secret")
    with pytest.raises(PlatformError, match="damaged") as caught:
        load_token(SERVER)
    assert "secret" not in str(caught.value)
