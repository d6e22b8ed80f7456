"""Request bodies and game configs, checked against the server's own schemas before anything is spent."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

from coworld_shared.errors import PlatformError
from coworld_shared.platform.models import Coworld, Json
from coworld_shared.text import lines_setting
from coworld_shared.words import listing, suggestion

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
    components = openapi.get("components") or {}
    if CREATE_BODY not in components.get("schemas", {}):
        raise PlatformError(f"The server's OpenAPI document has no {CREATE_BODY}. Upgrade coworld-skills.")
    schema = {"$ref": f"#/components/schemas/{CREATE_BODY}", "components": components}
    return _problems(body, schema, [], _REMOVED)


def config_problems(coworld: Coworld, variant: str, overrides: Json, seats: int) -> list[str]:
    """What the game's config schema says is wrong once each override has replaced the variant's key."""
    # The platform adds the seats' tokens and names itself, so variants leave them out.
    supplied: dict[str, Any] = {"tokens": ["-"] * seats, "players": [{"name": f"P{n}"} for n in range(seats)]}
    filled = {key: value for key, value in supplied.items() if key in coworld.config_schema.get("required", [])}
    config = filled | dict(coworld.variants[variant]) | dict(overrides)
    return _problems(config, coworld.config_schema, ["game_config_overrides"], {})


def document_problems(document: object, schema: Json, text: str) -> list[str]:
    """The same, for any file that people write by hand. Its `text` gives each problem a line."""
    return [with_line(problem, text) for problem in _problems(document, schema, [], {})]


def with_line(problem: str, text: str) -> str:
    """Put in front of a problem the line of the key whose path it starts with, where that is plain."""
    path = re.sub(r"\[\d+\]", "", re.split(r": | is not ", problem)[0])
    lines = lines_setting(path.rpartition(".")[2], text)
    return f"Line {lines[0]}: {problem}" if len(lines) == 1 else problem


def _problems(value: Any, schema: Json, root: list[str], removed: Mapping[str, str]) -> list[str]:
    validator = Draft202012Validator(schema, registry=Registry())  # an empty registry never fetches a $ref
    try:
        errors = [leaf for error in validator.iter_errors(value) for leaf in _leaves(error)]
    except Unresolvable as error:
        raise PlatformError(f"The server's schema refers to {error.ref}, which it does not define.") from error
    return list(dict.fromkeys(line for error in errors for line in _describe(error, root, removed)))


def _leaves(error: ValidationError) -> Iterator[ValidationError]:
    """Look inside `anyOf: [X, null]`, the server's way of saying optional, for what is wrong with X."""
    branches = [e for e in error.context or [] if not (e.validator == "type" and e.validator_value == "null")]
    if len({branch.relative_schema_path[0] for branch in branches}) != 1:
        yield error
        return
    for branch in branches:
        yield from _leaves(branch)


def _describe(error: ValidationError, root: list[str], removed: Mapping[str, str]) -> Iterator[str]:
    def path(*more: str) -> str:
        steps = [*root, *error.absolute_path, *more]
        return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".") or "the body"

    if error.validator == "additionalProperties" and isinstance(error.schema, Mapping):
        known = error.schema.get("properties", {})
        for key in error.instance if isinstance(error.instance, dict) else ():
            if key not in known:
                hint = f" {removed[key]}" if key in removed else suggestion(key, known)
                yield f"{path(key)} is not a known key.{hint or f' The keys are {listing(known, 40)}.'}"
    else:
        yield f"{path()}: {error.message[:300]}."
