"""Which server to talk to, and the token that `softmax login` saved for it."""

import ipaddress
import os
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from coworld_shared.errors import InputError, PlatformError
from coworld_shared.files import typed_path
from coworld_shared.period import zoned

DEFAULT_SERVER = "https://softmax.com/api"


def resolve_server(server: str | None = None) -> str:
    """The flag, else `COGAMES_API_URL`, else the platform, spelled as the credentials file spells it."""
    typed = (server or os.environ.get("COGAMES_API_URL") or DEFAULT_SERVER).strip()
    address = typed.rstrip("/").removesuffix("/observatory")
    try:
        if "://" not in typed:
            scheme = "http" if is_loopback(f"//{address}") else "https"
            address = f"{scheme}://{address}"
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in address
    except ValueError:
        valid = False
    if not valid:
        raise InputError(f"{typed!r} is not a server address. Give one like {DEFAULT_SERVER}.")
    return address


def typed_server(server: str) -> str | None:
    """What a printed command needs as `--server`, to reach the same place from any shell."""
    return None if server == DEFAULT_SERVER else server


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def login_command(server: str) -> str:
    return "softmax login" if server == DEFAULT_SERVER else f"softmax login --server {server}"


def credentials_path() -> Path:
    return typed_path(os.environ.get("SOFTMAX_CONFIG_DIR") or "~/.softmax") / "credentials.yaml"


def load_token(server: str) -> str | None:
    """The active player's token while it lasts, else the user's: the official client's own rule."""
    path = credentials_path()
    if not path.exists():
        return None
    import yaml

    try:
        saved = yaml.safe_load(path.read_bytes()) or {}
        sessions = (saved.get("player_sessions") or {}).get(server) or {}
        player = (sessions.get("cache") or {}).get(sessions.get("active")) or {}
        if player and _expiry(player["expires_at"]) > datetime.now(UTC):
            token = player["token"]
        else:
            token = (saved.get("tokens") or {}).get(server)
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise ValueError("a token cannot hold these characters")
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        # The parser's own message quotes the file, and so could quote a token.
        raise PlatformError(f"{path} is damaged. Delete it and run `{login_command(server)}`.") from None
    return token or None


def _expiry(value: object) -> datetime:
    return zoned(datetime.fromisoformat(str(value)))
