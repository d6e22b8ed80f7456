"""What a build's exclusions say: a wrong expander, a missing one, or a sample that is no longer fair."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import comb

from coworld_shared.episodes.model import Episode
from coworld_shared.games.game import Game
from coworld_shared.replays import find_replay
from coworld_shared.words import count, listing
from coworld_warehouse.manifest import EpisodeRecord

_RARE_SHARE = 0.1
"""Disconnects that a player returns from are rarer than this."""
_SURPRISE = 0.05


def mismatch_warning(records: Sequence[EpisodeRecord]) -> str | None:
    statuses = Counter(record.status for record in records if record.built_with)
    sure = statuses["expander_mismatch"]
    unsure = statuses["hash_failed"]
    if sure or (unsure > 1 and unsure > _RARE_SHARE * statuses.total()):
        return (
            f"{sure + unsure} of {statuses.total()} replays fail their hashes, so the expander is of another version "
            "of the game. Build one from the commit in the Coworld manifest's game.runnable.source_url, and pass it "
            "as --expand-replay; several may be given."
        )
    failed = [record for record in records if record.status == "expander_failed"]
    if failed:
        return f"The expander failed on {count(len(failed), 'replay')}: {failed[0].message}"
    return None


def _could_have_events(episode: Episode) -> bool:
    return episode.game.name != Game.name or find_replay(episode.files) is not None


def diagnose(episodes: Sequence[Episode], records: Sequence[EpisodeRecord]) -> list[str]:
    played = [(episode, record) for episode, record in zip(episodes, records, strict=True) if not episode.excluded]
    mismatch = mismatch_warning(records)
    warnings = [mismatch] if mismatch else []
    eventless = [episode for episode, record in played if record.status == "ok" and not record.event_count]
    bare = Counter(episode.game_name for episode in eventless if _could_have_events(episode))
    if bare:
        warnings.append(
            f"{count(bare.total(), 'episode')} of {listing(bare)} gave results but no events. A replay that holds "
            "inputs only (Crewrift, Polyworld) needs the game's expander: pass --expand-replay PROGRAM, or set "
            "`expander` once in user_preferences.md."
        )
    unread = [record.message for _, record in played if record.status == "ok" and record.message]
    if unread:
        warnings.append(f"In {count(len(unread), 'episode')}, a seat's telemetry is left out. {unread[0]}")
    aside = [episode for episode, record in played if record.status != "ok"]
    kept = [episode for episode, record in played if record.status == "ok"]
    if not aside or not kept:
        return warnings
    skews = list(_skews(aside, kept))
    if skews:
        warnings.append(f"The exclusions look biased, so behaviour figures may be too: {'; '.join(skews[:3])}.")
    elif len(aside) > max(1, _RARE_SHARE * len(played)):
        warnings.append(
            f"{len(aside)} of {len(played)} played games were set aside. The rest may not be a fair sample."
        )
    return warnings


def _traits(episode: Episode) -> set[str]:
    traits = {f"are of game version {episode.game_version}"} | {f"seat {seat.policy}" for seat in episode.seats}
    traits |= {f"were won by {seat.role}" for seat in episode.seats if seat.win and seat.role}
    return traits | {f"have some {stat}" for seat in episode.seats for stat, value in seat.stats.items() if value}


def _skews(aside: list[Episode], kept: list[Episode]) -> Iterator[str]:
    """Traits that are surprisingly common among the games set aside: Fisher's exact test, with Bonferroni."""
    among = Counter(trait for episode in aside for trait in _traits(episode))
    others = Counter(trait for episode in kept for trait in _traits(episode))
    excess = {trait: number / len(aside) - others[trait] / len(kept) for trait, number in among.items()}
    total = len(aside) + len(kept)
    for trait in sorted(among, key=lambda trait: (-excess[trait], trait)):
        number = among[trait]
        having = number + others[trait]
        if excess[trait] < _RARE_SHARE:
            return
        ways = sum(
            comb(having, n) * comb(total - having, len(aside) - n) for n in range(number, min(having, len(aside)) + 1)
        )
        if ways / comb(total, len(aside)) * len(among) < _SURPRISE:
            yield f"{number} of the {len(aside)} set aside {trait}, against {others[trait]} of the {len(kept)} kept"
