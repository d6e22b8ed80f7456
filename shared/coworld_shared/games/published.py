"""What the platform says of a game: its manifest's results, and its league's ladder."""

from dataclasses import dataclass, field
from typing import Any, Self

from coworld_shared.platform.ladder import Ladder
from coworld_shared.platform.models import Json

EXAMPLE_SEATS = 2


@dataclass(frozen=True)
class Published:
    meanings: dict[str, str] = field(default_factory=dict)
    """The description of each field of the results that has one."""
    example: dict[str, Any] = field(default_factory=dict)
    """Results of the schema's shape, from which the conventions tell what a game has before it is played."""
    ladder: Ladder | None = None

    @classmethod
    def of(cls, results_schema: Json, ladder: Ladder | None = None) -> Self:
        fields = _properties(results_schema)
        meanings = {name: str(schema["description"]) for name, schema in fields.items() if "description" in schema}
        return cls(meanings, {name: _example(schema) for name, schema in fields.items()}, ladder)


def _properties(schema: Json) -> dict[str, Json]:
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        return {}
    return {name: inner for name, inner in properties.items() if isinstance(inner, dict)}


def _example(schema: object) -> Any:
    if not isinstance(schema, dict):
        return None
    choices = schema.get("anyOf") or schema.get("oneOf")
    if isinstance(choices, list):
        return next((example for example in map(_example, choices) if example is not None), None)
    kinds = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    if "array" in kinds:
        return [_example(schema.get("items"))] * EXAMPLE_SEATS
    if "object" in kinds:
        return {name: _example(inner) for name, inner in _properties(schema).items()}
    examples = {"boolean": False, "integer": 0, "number": 0, "string": ""}
    return next((example for kind, example in examples.items() if kind in kinds), None)
