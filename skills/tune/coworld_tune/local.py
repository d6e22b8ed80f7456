"""Tuning on this machine. We do the picking, and hand each game its values. There is no upload and no verdict."""

import json
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from coworld_ab.local.failures import explanation, has_failed
from coworld_ab.local.jobs import Variation
from coworld_ab.local.playing import Stage
from coworld_ab.local.pool import Pool, pool
from coworld_ab.local.record import LOCAL_RECORD, LocalRecord, require_ours_or_empty
from coworld_ab.local.run import needs_every_games_files
from coworld_ab.local.snapshot import Snapshot
from coworld_ab.local.source import Machine, Series
from coworld_ab.question import Question
from coworld_ab.stored.record import LOCAL_RECORD_FILE
from coworld_shared.concerns import Concern
from coworld_shared.episodes.model import Episode, EpisodeSet
from coworld_shared.errors import CoworldError
from coworld_shared.files import digest, locked, make_ignored_folder, write_file
from coworld_shared.progress import Advance
from coworld_shared.terminal import shown
from coworld_shared.words import count, listing
from coworld_tune.config import Config, with_lists
from coworld_tune.journaling import record_screen
from coworld_tune.knobs import Knob, Lists, Value, alone
from coworld_tune.outcome import Outcome
from coworld_tune.picks import picks_in
from coworld_tune.posting import Poster
from coworld_tune.reading import as_described
from coworld_tune.record import TUNED_FILE
from coworld_tune.rounds import Course
from coworld_tune.rule import Tuning
from coworld_tune.sample import SAMPLE, Sample, sample_file, take
from coworld_tune.sizing import FIRST_GAMES, LOCAL
from coworld_warehouse.building.settings import Settings
from coworld_warehouse.measurements import RUN_WAREHOUSE, EventSource

KNOBS_VARIABLE = "COWORLD_KNOBS"

_ARM = "games"
_PROBES = (2, 6)
"""Games with one knob changed: so many at first, and so many if those show no difference."""
_OURS = ("round-*", "probes", "samples", TUNED_FILE)
_SCREEN = Concern(
    "local_games",
    "These games were played on this machine. This is only a screen: the values may suit these rivals and no others.",
    "verdict",
    "the games were played on this machine",
)


def tune_locally(
    stage: Stage, config: Config, question: Question, games: int, folder: Path, settings: Settings, advance: Advance
) -> Outcome:
    """Start the tuning in `folder`, or carry it on."""
    require_ours_or_empty(folder)
    make_ignored_folder(folder)
    folder = folder.resolve()
    with locked(folder), pool(stage.play, stage.config, stage.workers) as workers:
        target = [question.portable().target, question.better, question.clip]
        knobs = [repr(knob) for knob in config.knobs]
        described = as_described(stage.seated.arena.game)
        record = stage.open(
            folder, _OURS, command="tune", knobs=[knobs, config.content], target=target, description=described
        )
        poster = Poster(folder, config, player=stage.subjects[0])
        poster.begin()
        table = _Table(stage, config, record, folder, workers)
        concerns = list(_unread_knobs(table))
        events = EventSource(folder / RUN_WAREHOUSE, settings=settings)
        course = Course(config.knobs)
        while True:
            name = f"round-{len(course.rounds) + 1}"
            sample = SAMPLE.load(sample_file(folder, name))
            size = LOCAL.size(games, len(course.rounds), course.games)
            if sample is None and (course.now.is_settled or not size):
                break
            if sample is None:
                poster.playing_a_round(course)
                shown_so_far = partial(_advance_by, advance, course.games, max(games, course.games + size))
                sample = table.play_round(name, course.now.lists, size, question, events, shown_so_far)
                SAMPLE.save(sample_file(folder, name), sample)
            course = course.then(sample.with_open_doubts(folder / name))
        tuned = course.now.best
        write_file(folder / TUNED_FILE, with_lists(config.content, alone(tuned)))
        concerns = [_SCREEN, *concerns, *stage.changes_meanwhile(record)]
        outcome = Outcome(folder, config, course, seed=record.seed, own_concerns=concerns)
        poster.end(outcome)
    record_screen(
        record.key, config.knobs, config.file.name, tuned, outcome.target, course.games, stage.play.coworld.name
    )
    return outcome


def _advance_by(advance: Advance, before: int, total: int, done: int, of: int) -> None:
    advance(before + done, total)


@dataclass(frozen=True)
class _Table:
    stage: Stage
    config: Config
    record: LocalRecord
    folder: Path
    workers: Pool

    @property
    def player(self) -> str:
        return self.stage.subjects[0]

    def play_round(
        self, name: str, lists: Lists, size: int, question: Question, events: EventSource, advance: Advance
    ) -> Sample:
        def positions(number: int) -> list[int]:
            dice = random.Random(f"{self.record.seed} {name} {number}")
            return [dice.randrange(len(values)) for values in lists.values()]

        def values(number: int) -> dict[str, Value]:
            return {knob: own[position] for (knob, own), position in zip(lists.items(), positions(number), strict=True)}

        game = self.stage.seated.arena.game
        keep = None if needs_every_games_files([question.target], game) else FIRST_GAMES
        machine = self.machine(name, values, keep, seeds=name)
        machine.advance = advance
        self._require_to_obey(machine.filled(_ARM, FIRST_GAMES), values)
        episodes = machine.filled(_ARM, size)
        picks = {episode.id: [positions(episode.job_index)] for episode in episodes.episodes}
        sample = take(episodes, self.player, lists, picks, question, events, game)
        if not any(row.value is not None for row in sample.rows):
            failed = next(filter(has_failed, episodes.episodes), None)
            why = explanation(failed) if failed else [f"Episodes: {sample.accounting}."]
            raise CoworldError("\n".join([f"No game of {name} gave a value of {sample.target.name}.", *why]))
        return sample

    def machine(self, name: str, values: Callable[[int], dict[str, Value]], keep: int | None, seeds: str) -> Machine:
        """For the games in the subfolder `name`, each with the `values` for its number. Equal `seeds` play alike."""
        folder = self.folder / name
        seed = int(digest([self.record.seed, seeds]), 16) % 2**31
        new = LocalRecord(self.record.subjects, {}, Snapshot({}, {}), seed, digest([self.record.key, name], 8), [])
        record = LOCAL_RECORD.load(folder / LOCAL_RECORD_FILE) or new
        stage = self.stage
        series = Series(folder, stage.seated.bodies(self.player), True, lambda number: self._variation(values(number)))
        return Machine(folder, record, stage.play, stage.seated.arena.published, {_ARM: series}, self.workers, keep)

    def _variation(self, values: dict[str, Value]) -> Variation:
        lists = self.config.content | alone(values)
        file = self.stage.play.players[self.player].file
        files = {}
        if file and file.is_dir() and self.config.file.is_relative_to(file.resolve()):
            files[self.config.file.relative_to(file.resolve()).as_posix()] = with_lists(lists, {})
        return Variation(self.player, {KNOBS_VARIABLE: json.dumps(lists)}, files)

    def _require_to_obey(self, episodes: EpisodeSet, values: Callable[[int], dict[str, Value]]) -> None:
        for episode in episodes.episodes[:FIRST_GAMES]:
            stray = picks_in(episode, self.player, alone(values(episode.job_index))).stray
            if stray:
                where = " A batch program gets it in each seat's `env`." * bool(self.stage.play.batch)
                raise CoworldError(
                    f"{self.player} did not play the values that it was given: {stray}. It must read its lists from "
                    f"the variable {KNOBS_VARIABLE} when that is set.{where} The game is in {shown(episode.path)}."
                )


def _unread_knobs(table: _Table) -> Iterator[Concern]:
    """A knob that the policy reads changes most games. That shows only where a seed gives the same game twice."""
    today = {knob.name: knob.today for knob in table.config.knobs}

    def games(name: str, values: Mapping[str, Value], number: int) -> tuple[Episode, ...]:
        machine = table.machine(f"probes/{name}", lambda _: dict(values), None, seeds="probes")
        machine.filled(_ARM, _PROBES[0])  # always in the same two steps, so that the seats are the same too
        return machine.filled(_ARM, number).episodes[:number]

    usual = games("today", today, _PROBES[-1])
    if all(map(has_failed, usual)):
        table.record.gave_up = True
        LOCAL_RECORD.save(table.folder / LOCAL_RECORD_FILE, table.record)
        opening = f"With today's values, all {len(usual)} games failed, so no more were played."
        raise CoworldError("\n".join([opening, *explanation(usual[0])]))
    before = list(map(_course_of, usual))
    if list(map(_course_of, games("again", today, _PROBES[-1]))) != before:
        text = "One seed does not give the same game twice here, so nothing checked that the policy uses each knob."
        yield Concern("knobs_unchecked", text)
        return
    unread = []
    for index, knob in enumerate(table.config.knobs):
        tries = [(f"{index}-{way}", today | {knob.name: value}) for way, value in enumerate(_other_values(knob))]
        probes = (games(name, values, number) for number in _PROBES for name, values in tries)
        if all(list(map(_course_of, played)) == before[: len(played)] for played in probes):
            unread.append(knob.name)
    if len(unread) == len(table.config.knobs) > 1:
        raise CoworldError(
            f"No knob changed anything in {count(len(before), 'game')} on the same seeds, so nothing was tuned. The "
            f"policy must read its lists from {KNOBS_VARIABLE}, and use what it picks."
        )
    if unread:
        text = (
            f"Changing {listing(unread, 10)} changed nothing in {count(len(before), 'game')} on the same seeds. Check "
            f"that the policy reads {KNOBS_VARIABLE}, and uses what it picks. A knob that seldom comes into play looks "
            "the same."
        )
        yield Concern("knob_unused", text)


def _other_values(knob: Knob) -> list[Value]:
    """A number goes as far as the first round will take it, to either side."""
    (values,) = Tuning.start([knob]).lists.values()
    return [value for value in values if value != knob.today]


def _course_of(episode: Episode) -> object:
    """Equal for two games that went the same way, as far as their files can show."""
    return episode.fingerprint, episode.excluded, [(seat.score, seat.result, seat.stats) for seat in episode.seats]
