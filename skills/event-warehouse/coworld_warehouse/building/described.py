"""Whether a warehouse was built under the game.toml files of today."""

from collections.abc import Collection

from coworld_shared.files import digest
from coworld_shared.games.description import own_descriptions
from coworld_shared.words import count
from coworld_warehouse.storage.manifest import EpisodeRecord


def description_digests(games: Collection[str]) -> dict[str, str]:
    descriptions = own_descriptions()
    return {game: digest([each.document for each in descriptions if each.describes(game)], 8) for game in games}


def described_otherwise(records: Collection[EpisodeRecord]) -> list[str]:
    """A warning, if some episodes were judged by other rules than would judge them now."""
    built_under = [record.described for record in records if record.described]
    today = description_digests({game for game, _ in built_under})
    stale = sum(today[game] != then for game, then in built_under)
    if not stale:
        return []
    return [f"The game.toml here is not the one that judged {count(stale, 'episode')}. Run `build` on their folders."]
