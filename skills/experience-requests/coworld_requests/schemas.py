"""Request bodies and game configs, checked against the server's own schemas before anything is spent."""

from typing import Any

from coworld_shared.errors import PlatformError
from coworld_shared.platform.models import Coworld, Json
from coworld_shared.schemas import problems, with_whole_numbers

CREATE_BODY = "V2CreateExperienceRequestRequest"

# Fields that older guides still teach.
_REMOVED = {
    "rotate_seats": "Rotation is now per roster entry: slot -1 rotates, and a number pins.",
    "requester": "Your own policy is now an ordinary roster entry.",
    "opponents": "List every seat in `roster`, each with a `player`.",
    "policy_version_ids": "List every seat in `roster`, each with `player.policy_ref`.",
    "policy_version_id": "Use `player.policy_ref`, which takes name:vN or a version id.",
    "assignments": "Pin a roster entry with its `slot`.",
    "player_selection": "Use `player.top_n` or `player.random` on each roster entry.",
    "top_n": "It belongs inside a roster entry's `player`.",
    "pool_id": "Pools are gone; target a league or a division.",
}


def body_problems(body: object, openapi: Json) -> list[str]:
    """What the server's OpenAPI document says is wrong with a create body."""
    return problems(body, _body_schema(openapi), removed=_REMOVED)


def with_integers(body: Json, openapi: Json) -> dict[str, Any]:
    """A valid body, with `"slot": 0.0` as `"slot": 0`. Its overrides stay as typed."""
    return dict(with_whole_numbers(body, _body_schema(openapi)))


def _body_schema(openapi: Json) -> Json:
    components = openapi.get("components") or {}
    if CREATE_BODY not in components.get("schemas", {}):
        raise PlatformError(f"The server's OpenAPI document has no {CREATE_BODY}. Upgrade coworld-skills.")
    return {"$ref": f"#/components/schemas/{CREATE_BODY}", "components": components}


def config_problems(
    coworld: Coworld, variant: str, overrides: Json, seats: int, root: str = "game_config_overrides"
) -> list[str]:
    """What the game's config schema says is wrong once each override has replaced the variant's key."""
    # The platform adds the seats' tokens and names itself, so variants leave them out.
    supplied: dict[str, Any] = {"tokens": ["-"] * seats, "players": [{"name": f"P{n}"} for n in range(seats)]}
    filled = {key: value for key, value in supplied.items() if key in coworld.config_schema.get("required", [])}
    config = filled | dict(coworld.variants[variant]) | dict(overrides)
    return problems(config, coworld.config_schema, root=[root])
