"""Whether a command is an earlier tuning again."""

from dataclasses import asdict, replace
from itertools import count as numbers
from pathlib import Path

from coworld_ab.hosted.resuming import spelled_one_way, with_labels
from coworld_ab.question import Question
from coworld_ab.stored.record import RunRecord
from coworld_requests.handles import is_a_run
from coworld_requests.ledger import Ledger
from coworld_requests.places import TUNINGS
from coworld_shared.errors import InputError
from coworld_shared.files import data_dir, portable, slug
from coworld_shared.platform.client import Client
from coworld_shared.policy import PolicyRef
from coworld_shared.terminal import command_line, shown
from coworld_shared.words import listing
from coworld_tune.config import Config
from coworld_tune.knobs import range_of
from coworld_tune.record import TuneRecord

_ALWAYS_FREE = {"guards", "late_guards", "accept_mismatch"}
_FREE_UNTIL_THE_TEST = {"baseline", "lift", "opponents", "top", "exclude", "private"}
"""A game is ranked only among those with the same rivals, so the rounds can go on without one who has left."""


def find(client: Client, config: Config, question: Question, out: Path | None) -> tuple[Path, str | None]:
    """Its folder and, if it is a new tuning that follows another of the same file, a sentence that says so."""
    question = with_labels(client, question)
    if out:
        earlier = Ledger.load(out, TuneRecord)
        if earlier is None and out.is_dir() and any(entry.name[0] != "." for entry in out.iterdir()):
            raise InputError(f"{shown(out)} holds files that are not a hosted tuning's. Choose another --out.")
        why = earlier and _why_it_is_another(earlier.about, config, question)
        if why:
            raise InputError(f"{why} since the tuning in {shown(out)}, so this is a new one. Pass a new --out to pay.")
        return out, None
    of_the_file = [each for each in TUNINGS.ledgers(TuneRecord) if _is_of(each, client, config, question)]
    same = [each for each in of_the_file if not _why_it_is_another(each.about, config, question)]
    if same:
        return same[-1].folder, None
    name = slug(config.player or config.file.stem)
    folders = (data_dir("tune", f"{name}-{number}", create=False) for number in numbers(1))
    folder = next(folder for folder in folders if not is_a_run(folder))
    return folder, _on_a_new_run(of_the_file[-1], config, question) if of_the_file else None


def as_resumed(client: Client, ledger: Ledger[TuneRecord], question: Question) -> Question:
    """In its `portable` form. What a rerun omits is the tuning's own, and a change to its games is refused."""
    stored = ledger.about.question
    question = question.portable()
    question = replace(
        question,
        baseline=question.baseline or stored.baseline,
        target=question.target or stored.target,
        lift=question.lift or stored.lift,
        guards=stored.with_more_guards(question.guards).guards,
    )
    if _names_its_league(ledger.about, question):
        question = replace(question, league=stored.league)
    free = _ALWAYS_FREE if test_in(ledger) else _ALWAYS_FREE | _FREE_UNTIL_THE_TEST
    before, now = (asdict(spelled_one_way(with_labels(client, each))) for each in (stored, question))
    changes = [f"{key} was {before[key]}, not {now[key]}" for key in now if now[key] != before[key] and key not in free]
    if ledger.server != client.server:
        changes.append(f"the server was {ledger.server}")
    if changes:
        raise InputError(
            f"{shown(ledger.folder)} holds another tuning of these knobs ({'; '.join(changes)}). Repeat its flags to "
            "resume it, or pass a new --out to pay for new games."
        )
    return question


def test_in(ledger: Ledger[TuneRecord]) -> Ledger[RunRecord] | None:
    """The ledger of its A/B, once that has begun."""
    final = ledger.about.final
    return Ledger.load(ledger.folder / final.name, RunRecord) if final else None


def _is_of(ledger: Ledger[TuneRecord], client: Client, config: Config, question: Question) -> bool:
    is_here = ledger.server == client.server and ledger.about.file == portable(config.file)
    return is_here and _names_its_league(ledger.about, question)


def _names_its_league(about: TuneRecord, question: Question) -> bool:
    names = [name.casefold() for name in (about.question.league, about.league, about.league_id) if name]
    return question.league is None or question.league.strip().casefold() in names


def _why_it_is_another(about: TuneRecord, config: Config, question: Question) -> str | None:
    """An unfinished tuning goes on from the values that it began with, whatever the policy's file says by now."""
    before = {knob.name: range_of(knob) for knob in about.knobs}
    now = {knob.name: range_of(knob) for knob in config.knobs}
    edited = [name for name in before | now if before.get(name) != now.get(name)]
    if edited:
        return f"The knobs were edited ({listing(edited, 4)})"
    today = {knob.name: knob.today for knob in config.knobs}
    if about.is_over and today not in (about.today, about.tuned):
        return f"The values in {config.file.name} have changed"
    if about.is_over and question.baseline and not PolicyRef.parse(question.baseline).covers(about.question.baseline):
        return "The baseline has changed"
    return None


def _on_a_new_run(last: Ledger[TuneRecord], config: Config, question: Question) -> str:
    said = (
        f"{_why_it_is_another(last.about, config, question)}, so this is a new tuning, with a whole budget of its own."
    )
    if last.about.is_over:
        return said
    cancel = command_line("request", "cancel", last.folder, server=last.server)
    return f"{said} The one in {shown(last.folder)} is unfinished. Undo the edit to resume it, or end it: {cancel}"
