"""From the names that people type to today's ids. Ids change, so nothing here is cached on disk."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TypeVar

from coworld_shared.episodes.model import NEVER
from coworld_shared.errors import InputError, RefusedError
from coworld_shared.games.game import Game
from coworld_shared.games.published import Published
from coworld_shared.games.registry import Registry
from coworld_shared.platform.client import Client
from coworld_shared.platform.ladder import Ladder
from coworld_shared.platform.models import Coworld, Division, Json, League, PolicyVersion, Standing
from coworld_shared.policy import PolicyRef
from coworld_shared.words import listing, plain, suggestion

Named = TypeVar("Named", League, Division)

JOIN_ASSUMPTION = (
    "The leaderboard ranks players, not policies. Each player is taken to be its champion, "
    "or else its newest active membership. Where the login sees no rival's membership, it is the version on the "
    "leaderboard, or else in the latest rounds."
)
_ROUNDS_SEARCHED = 3


def policy_versions(client: Client, typed: str) -> list[PolicyVersion]:
    """The versions that `typed` could mean, newest first. Never empty."""
    ref = PolicyRef.parse(typed)
    if not ref.name:
        raise InputError("A policy name is empty. Give it as NAME:vN.")
    if ref.is_id:
        return [_by_id(client, ref.name.lower())]
    found = client.policy_versions(ref.name) or client.policy_versions(ref.name.lower())
    if not found:
        mine = client.policy_versions(mine=True)
        found = [version for version in mine if ref.name.casefold() == version.name.casefold()]
        if not found:
            names = sorted({version.name for version in mine})
            hint = suggestion(ref.name, names) or f" Your own policies: {listing(names)}."
            raise InputError(f"There is no policy named {ref.name} on {client.server}.{hint}")
    found.sort(key=lambda version: -version.version)
    matching = [version for version in found if ref.version in (None, version.version)]
    if not matching:
        versions = listing(f"v{version.version}" for version in found)
        raise InputError(f"{found[0].name} has no version {ref.version}. It has {versions}; upload it first?")
    return matching


def _by_id(client: Client, version_id: str) -> PolicyVersion:
    for version in client.policy_versions(mine=True):
        if version.id == version_id:
            return version
    try:
        return client.policy_version(version_id)
    except RefusedError as error:
        raise InputError(
            f"There is no policy version {version_id} on {client.server}. `request resolve` lists today's."
        ) from error


def policy_version(client: Client, typed: str) -> PolicyVersion:
    """The one version that `typed` means. Credits are never spent on a guess between versions."""
    found = policy_versions(client, typed)
    if len(found) > 1:
        raise InputError(f"{typed} could mean {listing((v.label for v in found), 6)}. Name one, as NAME:vN.")
    return found[0]


def find_league(client: Client, typed: str) -> League:
    """By its id or name, or else by its game's name, which is all that downloaded episodes record."""
    leagues = client.leagues()
    try:
        return _pick(typed, leagues, "league")
    except InputError:
        of_this_game = [league for league in leagues if league.coworld_name == typed]
        if len(of_this_game) != 1:
            raise
    return of_this_game[0]


def find_division(client: Client, typed: str | None, league: League | None) -> Division:
    """The named division, or else the league's highest open one in which entrants compete."""
    divisions = client.divisions(league.id if league else None)
    if typed:
        return _pick(typed, divisions, "division")
    if league is None:
        raise InputError("Say where to play: give --league or --division.")
    running = [division for division in divisions if division.open]
    if not running:
        raise InputError(f"The league {league.name} has no open division. Choose another, or name each --opponent.")
    competitions = [division for division in running if division.is_competition] or running
    competitions.sort(key=lambda division: -division.level)
    if len(competitions) > 1:
        for division in competitions:
            if client.leaderboard(division.id):
                return division
    return competitions[0]


def _pick(typed: str, known: Sequence[Named], noun: str) -> Named:
    matches = [item for item in known if typed.strip() in (item.id, item.name)]
    matches = matches or [item for item in known if plain(typed) == plain(item.name)]
    if len(matches) > 1:
        options = listing(
            f"{item.id} ({item.league.name})" if isinstance(item, Division) else item.id for item in matches
        )
        raise InputError(f"Several {noun}s are called {typed}: {options}. Give the id, or a --league beside it.")
    if not matches:
        names = sorted({item.name for item in known})
        raise InputError(f"There is no {noun} {typed!r}.{suggestion(typed, names)} The {noun}s: {listing(names, 30)}.")
    return matches[0]


@dataclass(frozen=True)
class Competitor:
    rank: int | None
    player_id: str
    player_name: str | None
    score: float
    policy: PolicyVersion | None
    """None for a ranked player who has no active membership."""
    is_champion: bool
    taken_from: str


def competitors(client: Client, division: Division) -> list[Competitor]:
    """Who is in a division now, best first, joined as `JOIN_ASSUMPTION` says."""
    memberships = sorted(client.memberships(division.id), key=lambda m: (m.is_champion, m.created_at or NEVER))
    current = {membership.player_id: membership for membership in memberships}
    sees_only_its_own = client.is_player or len(current) <= 1
    board = sorted(client.leaderboard(division.id), key=lambda row: (row.rank is None, row.rank))
    unseen = [row for row in board if row.player_id not in current]
    elsewhere = _without_memberships(client, division, unseen) if sees_only_its_own else {}
    field = []
    for row in board:
        entry = current.get(row.player_id)
        policy, source = elsewhere.get(row.player_id, (None, "no membership"))
        if entry:
            policy = entry.policy
            source = "champion" if entry.is_champion else "newest active"
        field.append(
            Competitor(row.rank, row.player_id, row.player_name, row.score, policy, source == "champion", source)
        )
    return field


def _without_memberships(
    client: Client, division: Division, board: Sequence[Standing]
) -> dict[str, tuple[PolicyVersion, str]]:
    """Each player's version, and where it was found. A player's token is shown no membership but its own."""
    played: dict[str | None, PolicyVersion] = {}
    for round_ in islice(client.rounds(division.id), _ROUNDS_SEARCHED) if board else ():
        for episode in client.round_episodes(round_.id):
            for seat in episode.participants:
                if seat.version_id and seat.policy_name and seat.version is not None:
                    played.setdefault(seat.player_id, PolicyVersion(seat.version_id, seat.policy_name, seat.version))
        if all(row.player_id in played for row in board):
            break
    found = {}
    for row in board:
        latest = played.get(row.player_id)
        if latest:
            found[row.player_id] = latest, "latest rounds"
        if row.policy_label and (latest is None or latest.label != row.policy_label):
            with suppress(InputError):  # a version that is gone
                found[row.player_id] = policy_version(client, row.policy_label), "leaderboard"
    return found


def our_players(client: Client, field: Sequence[Competitor], subjects: Iterable[str]) -> list[Competitor]:
    """The competitors who play one of the caller's own policies, or any version of `subjects`."""
    names = {PolicyRef.parse(subject).name for subject in subjects}
    names |= {version.name for version in client.policy_versions(mine=True)}
    return [row for row in field if row.policy and row.policy.name in names]


@dataclass(frozen=True)
class Arena:
    """Where episodes are played: one version of a game, one of its variants, and the league if there is one."""

    coworld: Coworld
    variant: str
    league: League | None = None
    division: Division | None = None
    ladder: Ladder | None = None

    def __str__(self) -> str:
        return f"{self.coworld.name} {self.coworld.version} ({self.variant})"

    @property
    def without_a_ladder(self) -> str:
        """Why there is none, in words."""
        is_off = self.league is not None and self.league.ladder_is_off
        return "the league's ladder is switched off" if is_off else "the league publishes none"

    @cached_property
    def published(self) -> Published:
        return Published.of(self.coworld.results_schema, self.ladder)

    @cached_property
    def game(self) -> Game:
        registry = Registry({self.coworld.name: self.published})
        return registry.find(self.coworld.name, version=self.coworld.version, variant=self.variant)

    def config(self, overrides: Json) -> Json:
        return {**self.coworld.variants[self.variant], **overrides}

    def seats(self, overrides: Json) -> int | None:
        return self.coworld.seats(self.config(overrides))


def find_arena(
    client: Client,
    *,
    league: str | None = None,
    division: str | None = None,
    coworld_id: str | None = None,
    variant: str | None = None,
) -> Arena:
    """Without a `variant`: the one that the league plays, else the manifest's first."""
    its_league = find_league(client, league) if league else None
    its_division = find_division(client, division, its_league) if division else None
    its_league = its_division.league if its_division else its_league
    coworld_id = coworld_id or (its_league.coworld_id if its_league else None)
    if coworld_id is None:
        if its_league:
            raise InputError(f"The league {its_league.name} has no Coworld to play. Choose another.")
        names = listing((known.name for known in client.leagues()), 30)
        raise InputError(f"Say where to play, with --league or --division. The leagues: {names}.")
    coworld = client.coworld(coworld_id)
    ladder = its_league.ladder if its_league else ladder_of(client, coworld)
    usual = its_league.default_variant if its_league else None
    if its_league and ladder and ladder.rotation and usual not in ladder.rotation:
        usual = ladder.rotation[0]
    variant = variant or (usual if usual and usual in coworld.variants else next(iter(coworld.variants), ""))
    if variant not in coworld.variants:
        raise InputError(f"{coworld.name} has no variant {variant!r}. Its variants: {listing(coworld.variants, 30)}.")
    return Arena(coworld, variant, its_league, its_division, ladder)


def ladder_of(client: Client, coworld: Coworld) -> Ladder | None:
    """That of the leagues which play this game, unless they differ."""
    leagues = [each for each in client.leagues() if each.coworld_id == coworld.id or each.coworld_name == coworld.name]
    ladders = [league.ladder for league in leagues]
    return ladders[0] if ladders and all(ladder == ladders[0] for ladder in ladders) else None
