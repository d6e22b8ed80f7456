"""`play`: one player against its rivals, into a folder that every command reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any

from coworld_ab.local.failures import explanation, has_failed
from coworld_ab.local.jobs import takes_a_seed
from coworld_ab.local.play_file import PlayFile
from coworld_ab.local.pool import default_workers, pool, runs_in_real_time
from coworld_ab.local.record import LocalRecord, open_record, require_ours_or_empty
from coworld_ab.local.seating import Seated
from coworld_ab.local.source import KEPT, Machine, Series
from coworld_shared.concerns import Concern
from coworld_shared.episodes.model import EpisodeSet
from coworld_shared.episodes.repeats import REPEATED, without_repeats
from coworld_shared.files import data_dir, digest, locked, make_ignored_folder, slug
from coworld_shared.platform.models import Json
from coworld_shared.progress import Advance, silent
from coworld_shared.words import count, listing
from coworld_survey.dashboard.bulletin import Bulletin, invite, post
from coworld_warehouse.building.workers import Workers

_ARM = "games"


@dataclass(frozen=True)
class Stage:
    """Who plays whom, and on how many workers."""

    play: PlayFile
    seated: Seated
    subjects: list[str]
    workers: Workers = field(default_factory=Workers)
    seed: int | None = None

    def __post_init__(self) -> None:
        for name in self.players:
            self.play.require_playable(name)

    @property
    def players(self) -> list[str]:
        return list(dict.fromkeys([*self.subjects, *self.seated.seating.opponents]))

    @property
    def config(self) -> Json:
        cell = self.seated.seating.cells[0]
        return cell.arena.config(cell.overrides)

    def open(self, folder: Path, more_of_ours: Sequence[str] = (), **asked: object) -> LocalRecord:
        """Hold the folder's lock. A run goes on only if what was `asked` is the same too."""
        bodies = self.seated.bodies("")
        setup = {
            "the config": digest([(body["target"], body.get("game_config_overrides")) for body in bodies[:1]]),
            "the seating or the rivals": digest([(body["target"], body["roster"]) for body in bodies]),
        }
        setup |= {f"the {name}": digest(value) for name, value in asked.items()}
        return open_record(folder, self.play, self.subjects, self.players, setup, self.seed, more_of_ours)

    def changes_meanwhile(self, record: LocalRecord) -> Iterator[Concern]:
        changes = record.snapshot.changes(self.play, self.players)
        if changes:
            text = f"While these games were played, {listing(changes, 4)} changed. The same command starts afresh."
            yield Concern("changed_meanwhile", text, "verdict", "a player or the game changed during the run")

    def lines(self) -> list[str]:
        play = self.play
        way = "by your batch program" if play.batch else "as plain processes" if play.server else "in Docker"
        workers = f"{self.workers.count or default_workers(play, self.config)} at a time"
        if self.workers.scheduler:
            workers = "on the cluster"
        elif runs_in_real_time(play, self.config) and not self.workers.count:
            workers += ", since a game in real time changes when the machine is overloaded"
        lines = [*self.seated.lines(), f"Games are played {way}, {workers}."]
        if not takes_a_seed(play):
            lines.append("The game's config takes no seed, so only the players get one, as COWORLD_SEED.")
        return lines


@dataclass(frozen=True)
class Played:
    player: str
    folder: Path
    episodes: EpisodeSet
    seed: int
    new_games: int
    keep: int
    concerns: list[Concern]

    @property
    def results(self) -> dict[str, int]:
        """In games, by the player's first seat. Empty where the game names no winner."""
        seen = Counter(episode.seats_of(self.player)[0].result for episode in self.episodes.usable)
        return {result: seen[result] for result in ("win", "draw", "loss")} if seen.keys() - {None} else {}

    @property
    def mean_score(self) -> float | None:
        scores = [seat.score or 0 for episode in self.episodes.usable for seat in episode.seats_of(self.player)]
        return fmean(scores) if scores else None

    def failures(self) -> list[str]:
        """In words, with the log of the first."""
        failed = [episode for episode in self.episodes.episodes if not episode.is_set_aside and has_failed(episode)]
        if not failed:
            return []
        blamed = Counter(seat.policy for episode in failed for seat in episode.seats if seat.at_fault)
        who = f" At fault: {listing(f'{name} in {games:,}' for name, games in blamed.most_common())}." if blamed else ""
        return [f"{count(len(failed), 'game')} failed.{who} The first:", *explanation(failed[0])]

    def to_json(self) -> dict[str, Any]:
        return {
            "player": self.player,
            "folder": str(self.folder),
            "episodes": self.episodes.accounting.to_json(),
            "played": self.new_games,
            "seed": self.seed,
            "results": self.results,
            "mean_score": self.mean_score,
            "kept": self.keep,
            "failures": self.failures(),
        }


def default_folder(player: str) -> Path:
    """A new one each time, so that an old result can never pass for a new one."""
    return data_dir("play", f"{slug(player)}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}")


def play_games(stage: Stage, games: int, folder: Path, keep: int = KEPT, advance: Advance = silent) -> Played:
    """Until `folder` has so many games of the stage's one subject."""
    (player,) = stage.subjects
    require_ours_or_empty(folder)
    make_ignored_folder(folder)
    folder = folder.resolve()
    with locked(folder), pool(stage.play, stage.config, stage.workers) as workers:
        record = stage.open(folder, command="play")
        series = Series(folder, stage.seated.bodies(player))
        published = stage.seated.arena.published
        machine = Machine(folder, record, stage.play, published, {_ARM: series}, workers, keep, advance=advance)
        question = f"Local games of {player}"
        bulletin = Bulletin(question, f"{player} is playing.", versions={".": player}, highlight=player, is_local=True)
        post(folder, bulletin)
        invite(folder)
        episodes = without_repeats(machine.filled(_ARM, games))
        headline = f"{player} has played {count(len(episodes.episodes), 'game')}."
        post(folder, replace(bulletin, headline=headline, state="over"))
    concerns = [*episodes.concerns(), *stage.changes_meanwhile(record)]
    if REPEATED in episodes.accounting.excluded:
        text = "Some games were the same as an earlier one. Have the players draw their chances from COWORLD_SEED."
        concerns.append(Concern("repeats", text))
    return Played(player, folder, episodes, record.seed, machine.new_games, keep, concerns)
