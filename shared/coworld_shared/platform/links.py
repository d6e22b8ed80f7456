"""Addresses of the Observatory's web pages, both ways."""

import re
from urllib.parse import unquote

from coworld_shared.platform.auth import DEFAULT_SERVER, is_loopback
from coworld_shared.policy import UUID

_NARROWEST_FIRST = ("ereq", "xreq", "batch", "round", "div")


def ids_in(typed: str) -> list[str]:
    """The ids in what someone typed. A page's address names its surroundings too, so only the narrowest is taken."""
    ids = re.findall(rf"\b(?:(?:ereq|xreq|round|div)_{UUID}|batch_[0-9a-f]+)\b", unquote(typed).lower())
    if "://" not in typed:
        return ids
    ids.sort(key=lambda id_: _NARROWEST_FIRST.index(id_.partition("_")[0]))
    return ids[:1]


def observatory_link(server: str) -> str | None:
    return _link(server, "tab=experience-requests")


def request_link(request_id: str, server: str = DEFAULT_SERVER) -> str | None:
    return _link(server, f"tab=experience-requests&detail=experience-request:{request_id}")


def episode_link(episode_id: str, server: str = DEFAULT_SERVER) -> str | None:
    return _link(server, f"tab=overview&detail=episode-request:{episode_id}")


def _link(server: str, query: str) -> str | None:
    """None for a sandbox, which has no pages."""
    return None if is_loopback(server) else f"{server.removesuffix('/api')}/observatory/v2?{query}"
