"""How a run's games differ from its league's. A difference counts only where the league has said what it plays."""

from collections.abc import Iterator
from contextlib import suppress

from coworld_ab.question import Question
from coworld_ab.stored import setup
from coworld_requests.brief import Brief
from coworld_requests.lookup import Arena, find_arena
from coworld_requests.questions import Composed
from coworld_requests.rivals import Rivals
from coworld_requests.seating import Seating, seat
from coworld_shared.concerns import Concern
from coworld_shared.errors import InputError, PlatformError
from coworld_shared.platform.client import Client
from coworld_shared.policy import PolicyRef
from coworld_shared.words import listing


def departures(client: Client, question: Question, composed: Composed) -> list[Concern]:
    concerns = [*_config(question, composed), *_variant(client, question, composed.arena)]
    is_as_the_league = not (question.opponents or question.top or question.exclude or _is_seated_by_hand(question))
    if is_as_the_league:
        return concerns
    try:
        concerns += _field_and_seats(client, question, composed)
    except (InputError, PlatformError) as error:
        text = f"Nothing checked that these opponents and seats are the league's. {error}"
        concerns.append(Concern("league_unchecked", text))
    return concerns


def _config(question: Question, composed: Composed) -> Iterator[Concern]:
    """A setting that repeats the league's own value changes nothing."""
    properties = composed.arena.coworld.config_schema.get("properties", {})
    defaults = {
        key: each["default"] for key, each in properties.items() if isinstance(each, dict) and "default" in each
    }
    configs = [cell.arena.config({}) for cell in composed.seating.cells]
    changed = []
    for key, value in question.overrides.items():
        if any((key, value) not in {**defaults, **config}.items() for config in configs):
            changed.append(key)
    if changed:
        yield setup.changed_config(changed)


def _variant(client: Client, question: Question, arena: Arena) -> Iterator[Concern]:
    if not (question.variant and arena.league):
        return
    ladder = arena.ladder
    played = set(ladder.rotation if ladder else ())
    played = played or {find_arena(client, league=arena.league.id).variant}
    if arena.variant not in played:
        text = f"These games are of the variant {arena.variant}, and the league plays {listing(sorted(played))}."
        yield Concern("other_variant", text, "best", "the variant is not the league's")
    elif len(played) > 1:
        text = f"These games are all of {arena.variant}, and the league plays {listing(sorted(played))}."
        yield Concern("other_variant", text, "submission", "only one of the league's variants was played")


def _field_and_seats(client: Client, question: Question, composed: Composed) -> Iterator[Concern]:
    """A rival who has opted out of private games cannot be played in one, so excluding rivals there is no choice."""
    arena = composed.arena
    subjects = list(composed.subjects.values())
    forced_out = question.exclude if question.private else ()
    plain = Brief(variant=question.variant, role=question.role, overrides=question.overrides, exclude=forced_out)
    rivals = Rivals(arena, plain, client, subjects)
    leagues = seat(arena, plain, rivals, "ab")
    if _is_seated_by_hand(question) and arena.ladder and _layouts(composed.seating) != _layouts(leagues):
        yield setup.OTHER_SEATING
    if not (question.opponents or question.top or question.exclude):
        return
    chosen = set(composed.seating.opponents) - set(subjects)
    if chosen >= set(leagues.opponents) and chosen <= {*leagues.opponents, *rivals.best_first}:
        return
    if question.opponents or question.top:
        yield setup.PICKED_OPPONENTS
    if question.exclude and not forced_out:
        yield setup.excluded_opponents(question.exclude)


def _is_seated_by_hand(question: Question) -> bool:
    return bool(question.seating) or question.seats > 1


def _layouts(seating: Seating) -> set[tuple[tuple[bool, int], ...]]:
    """Which entries of each roster are ours, and their slots."""
    return {tuple((player is None, slot) for player, slot in cell.roster) for cell in seating.cells}


def present_build(client: Client, league_id: str | None) -> str | None:
    """The version of the game that the league plays now. None where the platform does not say."""
    with suppress(InputError, PlatformError):
        return find_arena(client, league=league_id).coworld.version if league_id else None
    return None


def not_ours(client: Client, labels: list[str]) -> list[str]:
    """Those of these versions whose policy is not the login's. None where the platform does not say."""
    names = set()
    with suppress(PlatformError):
        names = {version.name for version in client.policy_versions(mine=True)}
    return [label for label in labels if names and PolicyRef.parse(label).name not in names]


def our_version_in(client: Client, arena: Arena) -> str | None:
    """Our champion in the league, if the platform says that we have exactly one."""
    champions = set()
    with suppress(PlatformError):
        for membership in client.my_memberships() if arena.league else ():
            is_here = arena.league and membership.league_id == arena.league.id
            if is_here and membership.is_champion and membership.status == "competing":
                champions.add(membership.policy.label)
    return champions.pop() if len(champions) == 1 else None
