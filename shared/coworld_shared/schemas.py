"""What a JSON schema says is wrong with a document, in words for the person who typed it."""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from coworld_shared.errors import PlatformError
from coworld_shared.platform.models import Json
from coworld_shared.text import lines_setting
from coworld_shared.words import listing, suggestion

# To JSON Schema, 7.0 is an integer. This validator finds the places where that matters.
_STRICT = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int),
)


def with_whole_numbers(document: Any, schema: Json) -> Any:
    """A copy of a valid document, with 7 for 7.0 only where the schema wants an integer: the rest keeps its digest."""
    document = copy.deepcopy(document)
    for error in list(_with_branches(_STRICT(schema, registry=Registry()).iter_errors(document))):
        if isinstance(error.instance, float) and error.instance.is_integer():
            *outer, last = error.absolute_path
            reduce(getitem, outer, document)[last] = int(error.instance)
    return document


def _with_branches(errors: Iterable[ValidationError]) -> Iterator[ValidationError]:
    for error in errors:
        yield error
        yield from _with_branches(error.context or [])


def document_problems(document: object, schema: Json, text: str) -> list[str]:
    """For a file that people write by hand. Its `text` gives each problem a line."""
    return [with_line(problem, text) for problem in problems(document, schema)]


def with_line(problem: str, text: str) -> str:
    """Put in front of a problem the line of the key whose path it starts with, where that is plain."""
    path = re.sub(r"\[\d+\]", "", re.split(r": | is not ", problem)[0])
    lines = lines_setting(path.rpartition(".")[2], text)
    return f"Line {lines[0]}: {problem}" if len(lines) == 1 else problem


def problems(value: Any, schema: Json, *, root: Sequence[str] = (), removed: Json | None = None) -> list[str]:
    """`root` is the path to `value`. `removed` says, for a key that no longer exists, what took its place."""
    validator = Draft202012Validator(schema, registry=Registry())  # an empty registry never fetches a $ref
    try:
        errors = [leaf for error in validator.iter_errors(value) for leaf in _leaves(error)]
    except Unresolvable as error:
        raise PlatformError(f"The server's schema refers to {error.ref}, which it does not define.") from error
    return list(dict.fromkeys(line for error in errors for line in _describe(error, root, removed or {})))


def _leaves(error: ValidationError) -> Iterator[ValidationError]:
    """Look inside `anyOf: [X, null]`, the server's way of saying optional, for what is wrong with X."""
    branches = [e for e in error.context or [] if not (e.validator == "type" and e.validator_value == "null")]
    if len({branch.relative_schema_path[0] for branch in branches}) != 1:
        yield error
        return
    for branch in branches:
        yield from _leaves(branch)


def _describe(error: ValidationError, root: Sequence[str], removed: Mapping[str, str]) -> Iterator[str]:
    def path(*more: str) -> str:
        steps = [*root, *error.absolute_path, *more]
        return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".") or "the body"

    if error.validator != "additionalProperties" or not isinstance(error.schema, Mapping):
        yield f"{path()}: {error.message[:300]}."
    elif isinstance(error.instance, dict):
        known = error.schema.get("properties", {})
        for key in error.instance:
            if key not in known:
                hint = f" {removed[key]}" if key in removed else suggestion(key, known)
                hint = hint or f" The keys are {listing(known, 40)}."
                yield f"{path(key)} is not a known key.{hint}"
