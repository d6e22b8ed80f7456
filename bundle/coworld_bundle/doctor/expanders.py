"""Whether the user's expander works, shown by running it; and where to get one."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from coworld_bundle.doctor.checks import FAIL, OK, SKIP, WARN, Check, ask
from coworld_bundle.sample import SAMPLE
from coworld_shared.episodes.model import Episode
from coworld_shared.episodes.reader import scan
from coworld_shared.episodes.records import INDEX_FILE
from coworld_shared.errors import CoworldError, InputError
from coworld_shared.files import PREFERENCES_FILE, data_dir, project_root
from coworld_shared.games.game import Game
from coworld_shared.games.registry import game_for
from coworld_shared.replays import find_replay, replay_kind
from coworld_shared.words import count
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.decoding.decoder import decoder_for
from coworld_warehouse.decoding.errors import TraceError, as_trace_errors
from coworld_warehouse.decoding.expander import Expander, described_arguments

CREWRIFT = "crewrift"

_MAKE_ONE = (
    "Crewrift's repository, Metta-AI/coworld-crewrift, ships its own script for making an optimised expander, "
    "under players/crewborg/tools/. "
    "Run it at the commit that the league's game was built from, and leave that checkout in place. "
    f"Then set `expander` in {PREFERENCES_FILE}, or CREWRIFT_EXPAND_REPLAY."
)
_CORRECT_IT = f"Correct it where it is named: --expand-replay, {PREFERENCES_FILE} or CREWRIFT_EXPAND_REPLAY."
_FETCH_MORE = "Fetch a few of the league's newest games, and run this again."
_NEWEST = 10
_TRIES = 3
"""A tenth of hosted games fail their hashes with the right expander, so three in a row is no longer chance."""
_TIMEOUT = 20
_USUAL_SECONDS = 0.2
"""What an optimised Crewrift expander takes over the events of a game of `_USUAL_TICKS`."""
_USUAL_TICKS = 6000
_SLOW = 3
"""An unoptimised one takes 4 to 10 times as long."""
_BROKEN = {"expander_failed", "expander_timeout", "unreadable_trace"}


@dataclass(frozen=True)
class Trial:
    episode: Episode
    seconds: float = 0
    ticks: int = 0
    fault: TraceError | None = None


def downloaded() -> list[Episode]:
    """The newest games of the last downloads, newest first."""
    named = [file.parent for file in project_root().glob(f"*/{INDEX_FILE}")]
    downloads = [*data_dir("episodes", create=False).glob("*/"), *named]
    downloads.sort(key=lambda path: path.stat().st_mtime)
    folders = []
    for download in downloads[-_NEWEST:]:
        folders += sorted(download.glob("ereq_*"), key=lambda path: path.stat().st_mtime)[-_NEWEST:]
    return scan(folders).usable[::-1]


def likely_game(league: str | None, episodes: Sequence[Episode]) -> str | None:
    """Which game an expander would be for, without asking the server."""
    if league and game_for(league).name != Game.name:
        return game_for(league).name
    names = [episode.game.name for episode in episodes]
    return CREWRIFT if CREWRIFT in names else next(iter(names), None)


def check_all(typed: Sequence[str], game: str | None, episodes: Sequence[Episode]) -> list[Check]:
    """`game` is the name of the code that reads the user's game, or None if nothing says which that is."""
    found = list(_check_each(typed, game, episodes))
    if any(check.state == OK for check in found):  # several may be named, each for one version of the game
        return [replace(check, state=WARN) if isinstance(check, _OtherVersion) else check for check in found]
    return found


class _OtherVersion(Check):
    pass


def _check_each(typed: Sequence[str], game: str | None, episodes: Sequence[Episode]) -> Iterator[Check]:
    for named in [[each] for each in typed] or [[]]:
        try:
            settings = Settings().with_expanders(named)
            if settings.not_installed:
                raise InputError(settings.not_installed)
            found = settings.expanders
            yield _check(found[0], found[0].game or game, episodes) if found else _none_set(game)
        except CoworldError as error:
            yield Check("expander", FAIL, str(error), _CORRECT_IT)
        except OSError as error:
            yield Check("expander", FAIL, f"{error.filename or 'It'} cannot be started: {error.strerror}.", _CORRECT_IT)


def _none_set(game: str | None) -> Check:
    if game in (CREWRIFT, None):
        detail = "None is set. Hosted Crewrift games need one for their kills, votes and positions."
        return Check("expander", WARN, detail, _MAKE_ONE)
    return Check(
        "expander", SKIP, "None is set, and this game is not known to ship one. `build` says what it can read."
    )


def _check(expander: Expander, game: str | None, episodes: Sequence[Episode]) -> Check:
    fix = _MAKE_ONE if game in (CREWRIFT, None) else "Check the program, and its arguments in the game.toml."
    games = [episode for episode in episodes if episode.game.name == game and _needs_expanding(episode)]
    if games:
        return _on_downloads(expander, games[:_TRIES], fix)
    code, said = ask(str(expander.path), "--help")
    if code in (126, 127) or (code is not None and code < 0):
        return Check("expander", FAIL, f"{expander} cannot be started: {said}", fix)
    # A vendored copy has no sample replays.
    samples = scan(sorted(SAMPLE.glob("ab_base/*/"))[:1]).usable if game in (CREWRIFT, None) else []
    if samples and _needs_expanding(samples[0]):
        return _on_a_sample(expander, _try(expander, samples[0]))
    return Check("expander", SKIP, f"{expander} starts, but no replay that needs it was fetched, so it was not tried.")


def _needs_expanding(episode: Episode) -> bool:
    replay = find_replay(episode.files)
    return replay is not None and replay_kind(replay.head()) != "mettagrid"


def _on_a_sample(expander: Expander, trial: Trial) -> Check:
    limit = "That was recorded on one version of the game, so it cannot show whether this one matches the league's."
    if trial.fault:
        detail = f"{expander} does not read a bundled Crewrift sample: {_sentence(trial.fault)} {limit}"
        return Check("expander", WARN, detail, _FETCH_MORE)
    return _passed(trial, f"{expander} reads a bundled Crewrift sample in {trial.seconds:.2f} s. {limit}")


def _on_downloads(expander: Expander, games: Sequence[Episode], fix: str) -> Check:
    faults: list[TraceError] = []
    limit = ""
    if any(episode.rehearsal for episode in games):
        limit = " The sandbox's recordings cannot show whether it matches the league's version."
    for episode in games:
        trial = _try(expander, episode)
        if trial.fault is None:
            version = f"version {episode.game_version}" if episode.game_version else "version unknown"
            detail = f"{expander} reads {episode.id} ({version}), fetched lately, in {trial.seconds:.2f} s."
            if faults:
                detail += f" It did not read {count(len(faults), 'newer game')}: {_sentence(faults[0])}"
            if any(fault.reason == "expander_mismatch" for fault in faults):
                return Check("expander", WARN, detail + limit, fix)
            return _passed(trial, detail + limit)
        faults.append(trial.fault)
    reasons = [fault.reason for fault in faults]
    detail = f"{expander} was tried on {count(len(faults), 'game')} fetched lately, and read none: "
    detail += _sentence(faults[0])
    if set(reasons) <= _BROKEN:
        return Check("expander", FAIL, detail, fix)
    parted = reasons.count("expander_mismatch") + reasons.count("hash_failed")
    if not limit and (parted >= _TRIES or set(reasons) == {"expander_mismatch"}):
        return _OtherVersion("expander", FAIL, f"{detail} So it is of another version than these games.", fix)
    return Check("expander", WARN, detail + (limit or " That is too little to judge it by."), _FETCH_MORE)


def _passed(trial: Trial, detail: str) -> Check:
    if _is_slow(trial):
        detail += (
            f" Unless this machine is busy, it looks unoptimised: about {_usual_seconds(trial):.1f} s is usual for "
            "events alone, and an unoptimised one takes 4 to 10 times as long."
        )
        return Check("expander", WARN, detail, _MAKE_ONE)
    if trial.episode.game.name == CREWRIFT:
        detail += " For events alone, that time does not look unoptimised."
    return Check("expander", OK, detail)


def _usual_seconds(trial: Trial) -> float:
    return _USUAL_SECONDS * max(1, trial.ticks / _USUAL_TICKS)


def _is_slow(trial: Trial) -> bool:
    return trial.episode.game.name == CREWRIFT and trial.seconds > _SLOW * _usual_seconds(trial)


def _try(expander: Expander, episode: Episode) -> Trial:
    """A slow run is repeated, since a program's first start may have waited for the disk."""
    first = _run(expander, episode)
    if not _is_slow(first):
        return first
    second = _run(expander, episode)
    return min(first, second, key=lambda trial: math.inf if trial.fault else trial.seconds)


def _run(expander: Expander, episode: Episode) -> Trial:
    """Always the program itself: neither a kept trace nor one beside the replay says anything of it."""
    replay = find_replay(episode.files)
    assert replay
    decoder = decoder_for(episode.game.name)
    try:
        with as_trace_errors():
            decoder.check_replay(replay)
            started = time.perf_counter()
            output = expander.run(replay, 0, _TIMEOUT, Settings.memory_mb, described_arguments(episode.game))
            seconds = time.perf_counter() - started
            decoded = decoder.from_trace(output.trace, episode, replay, snapshots=False)
    except TraceError as error:
        return Trial(episode, fault=error)
    return Trial(episode, seconds, decoded.ticks or 0)


def _sentence(fault: TraceError) -> str:
    return f"{str(fault).rstrip('.')}."
