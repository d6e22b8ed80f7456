"""What a build's exclusions say: a wrong expander, a missing one, or a sample that is no longer fair."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import comb

from coworld_shared.episodes.model import Episode
from coworld_shared.games.game import Game
from coworld_shared.replays import find_replay
from coworld_shared.words import count
from coworld_warehouse.storage.manifest import EpisodeRecord

_RARE_SHARE = 0.1
_SURPRISE = 0.05
_USUAL_HASH_FAILURES = 0.12
"""Of hosted games, with the right expander: 9% to 11% have been seen."""
_BEYOND_DOUBT = 0.002
"""A build looks after every shard, so this is small."""
_PLENTY = 200


def mismatch_warning(records: Sequence[EpisodeRecord]) -> str | None:
    tried = [record for record in records if record.has_events or record.trace_warning]
    faults = Counter(record.fault for record in tried)
    failed = faults["expander_mismatch"] + faults["hash_failed"]
    if failed and (faults["expander_mismatch"] == len(tried) or _is_too_many(failed, len(tried))):
        return (
            f"{failed} of {len(tried)} replays fail their hashes, so the expander is of another version of the game. "
            "`doctor` prints the commit to build one from. Pass it as --expand-replay; several may be given."
        )
    crashed = [record for record in records if record.fault == "expander_failed"]
    if crashed:
        return f"The expander failed on {count(len(crashed), 'replay')}, whose results are kept: {crashed[0].message}"
    return None


def _is_too_many(failed: int, tried: int) -> bool:
    usual = _USUAL_HASH_FAILURES
    if failed <= 2 * usual * tried:
        return False
    if tried > _PLENTY:
        return True
    chance = sum(comb(tried, n) * usual**n * (1 - usual) ** (tried - n) for n in range(failed, tried + 1))
    return chance < _BEYOND_DOUBT


def _could_have_events(episode: Episode) -> bool:
    return episode.game.name != Game.name or find_replay(episode.files) is not None


def diagnose(episodes: Sequence[Episode], records: Sequence[EpisodeRecord]) -> list[str]:
    played = [(episode, record) for episode, record in zip(episodes, records, strict=True) if not episode.excluded]
    mismatch = mismatch_warning(records)
    warnings = [mismatch] if mismatch else []
    warnings += _on_games_without_events(
        episode for episode, record in played if not (record.fault or record.has_events)
    )
    lost = [record for _, record in played if record.status == "ok" and record.fault not in (None, "expander_failed")]
    if lost:
        warnings.append(
            f"{count(len(lost), 'episode')} gave results, but events that cannot be used, "
            f"as in {lost[0].episode_id}: {lost[0].message}"
        )
    unread = [record.message for _, record in played if record.message and not record.fault]
    if unread:
        warnings.append(f"In {count(len(unread), 'episode')}, a seat's logs are left out. {unread[0]}")
    timeless = sum(record.lacks_a_clock for _, record in played)
    if timeless:
        warnings.append(
            f"No clock was found in the events of {count(timeless, 'episode')}, so `ts` is only each event's place in "
            "the order. Name the field that tells the time in game.toml, as `time` under [events]."
        )
    aside = [episode for episode, record in played if record.fault]
    kept = [episode for episode, record in played if not record.fault]
    if not aside or not kept:
        return warnings
    skews = list(_skews(aside, kept))
    if skews:
        warnings.append(f"The exclusions look biased, so behaviour figures may be too: {'; '.join(skews[:3])}.")
    elif len(aside) > max(1, 2 * _USUAL_HASH_FAILURES * len(played)):
        warnings.append(
            f"The events of {len(aside)} of {len(played)} played games were set aside. "
            "The rest may not be a fair sample."
        )
    return warnings


def _on_games_without_events(episodes: Iterable[Episode]) -> Iterator[str]:
    games = Counter((episode.game_name, episode.game.name) for episode in episodes if _could_have_events(episode))
    for (name, code), number in games.items():
        from coworld_warehouse.decoding.decoder import decoder_for

        yield f"{count(number, 'episode')} of {name} gave results but no events. {decoder_for(code).without_events}"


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
