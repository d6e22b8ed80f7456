"""A body is paid for once, whichever other bodies it is ordered with."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from coworld_requests.ledger import KEY_PREFIX
from coworld_requests.ledger_record import Part
from coworld_shared.files import digest

LABELS = ("title", "description", "notes")
"""The keys of a body that change none of its games."""


def with_what_was_bought(parts: Sequence[Part], other_orders: Iterable[Sequence[Part]]) -> list[Part]:
    """An order's parts, with each body's taken from the order that has got furthest with that body."""
    parts = list(parts)
    for other in map(_by_body, other_orders):
        for body, own in _by_body(parts).items():
            if _progress(other.get(body, [])) > _progress(own):
                group = own[0].group
                bought_here = {part.request_id for part in own if part.request_id and not part.shared}
                taken = [
                    replace(part, group=group, shared=part.may_exist and part.request_id not in bought_here)
                    for part in other[body]
                ]
                parts = taken + [part for part in parts if part.group != group]
    return parts


def _by_body(parts: Sequence[Part]) -> dict[tuple[str, int], list[Part]]:
    """By the games that a body asks for, and by how many bodies of this order asked for the same before it."""
    groups: dict[str, list[Part]] = {}
    for part in parts:
        groups.setdefault(part.group, []).append(part)
    seen = Counter[str]()
    found = {}
    for group in groups.values():
        body = {key: value for key, value in group[0].body.items() if key not in LABELS}
        body["num_episodes"] = sum(part.episodes for part in group)
        if body["idempotency_key"].startswith(KEY_PREFIX):
            del body["idempotency_key"]
        games = digest(json.loads(json.dumps(body), parse_int=float))  # 7.0 is 7
        found[games, seen[games]] = group
        seen[games] += 1
    return found


def _progress(parts: Sequence[Part]) -> tuple[int, int]:
    """The episodes that may have been bought, and those that surely were."""
    return sum(part.episodes for part in parts if part.may_exist), sum(
        part.episodes for part in parts if part.request_id
    )
