"""What an A/B tells the journal, and what the journal knows of its question.

A run's entry is made from its folder alone. So `status` can take in one that was killed or that an earlier release
stored.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from coworld_ab.comparison import OF_THE_RESULT, AuthorsWords, Comparison, field_from_json, from_json
from coworld_ab.flags import terms
from coworld_ab.question import Question
from coworld_ab.reporting.retest import Origin, fresh_test, same_question, would_settle_it
from coworld_ab.stored.record import COMPARISON_FILE, RunRecord
from coworld_requests import vault
from coworld_requests.journaling import paid_entry
from coworld_requests.ledger import DEMO_MARKER, Ledger
from coworld_shared import journal
from coworld_shared.concerns import HARMS, Concern, allows, codes
from coworld_shared.errors import MALFORMED, InputError
from coworld_shared.files import write_file
from coworld_shared.journal import Entry, Result, Retest
from coworld_shared.policy import PolicyRef
from coworld_shared.records import DamagedError, Document
from coworld_shared.words import listing

_ANSWERS_SHOWN = 3


def run_entry(folder: Path, kind: Literal["ab", "experiment"] = "ab") -> Entry | None:
    """None for a run that has bought nothing, and for the demo's."""
    ledger = None if (folder / DEMO_MARKER).exists() else Ledger.load(folder, RunRecord)
    if ledger is None:
        return None
    about = ledger.about
    lineup = about.lineup
    candidates = list(lineup.candidates.values())
    entry = paid_entry(ledger, kind, question_in_words(lineup.baseline, candidates, Path(about.asked.target).name))
    if entry is None:
        return None
    entry = replace(
        entry,
        versions=[lineup.baseline, *candidates],
        baseline=lineup.baseline,
        setup=_setup(about.question),
        terms=terms(about.asked.shareable(), about.budget),
        league=lineup.league or about.question.league,
        league_id=lineup.league_id,
        game=lineup.coworld,
        game_version=lineup.game_version or lineup.where.removeprefix(lineup.coworld).split()[0],
        leaders=[] if about.question.opponents else list(dict.fromkeys(lineup.opponents)),
    )
    if about.stopped == "refused" or (ledger.closed and about.stopped in (None, "cancelled")):
        entry = replace(entry, finished=True, verdict="cancelled")
    file = _comparison_of(ledger)
    if not file.exists():
        return entry
    try:
        saved = json.loads(file.read_bytes())
        is_over = ledger.closed and saved["stopped"] == about.stopped
        first, words = from_json(saved, file)
        others = [each for each in field_from_json(saved, file) if each.candidate != first.candidate]
    except (InputError, *MALFORMED) as error:
        raise DamagedError(
            f"{file} cannot be read ({error}). The command that started its run writes it again."
        ) from error
    field = [_with_the_setup(each, about) for each in (first, *others)]
    if any(counted.usable for counted in first.episodes.values()):  # then the games themselves have said
        entry = replace(entry, rehearsal=bool(ledger.rehearsal))
    entry = with_figures(replace(entry, at=journal.modified(file)), field, words)
    return with_verdict(entry, field, about.origin(ledger.budget(None).price)) if is_over else entry


def keep_the_comparison(ledger: Ledger[RunRecord]) -> None:
    """In the vault, beside the ledger, so that a run's verdict outlives its folder."""
    if not (ledger.folder / DEMO_MARKER).exists():
        write_file(
            vault.copy_of(ledger.job, COMPARISON_FILE, create=True), (ledger.folder / COMPARISON_FILE).read_bytes()
        )


def _comparison_of(ledger: Ledger[RunRecord]) -> Path:
    """The folder's own, unless the run has got further elsewhere."""
    own = ledger.folder / COMPARISON_FILE
    kept = vault.copy_of(ledger.job, COMPARISON_FILE)
    is_behind = not own.exists() or (_is_current(own, ledger) is False and _is_current(kept, ledger))
    return kept if is_behind else own


def _is_current(file: Path, ledger: Ledger[RunRecord]) -> bool | None:
    """None if it cannot be read."""
    with suppress(OSError, *MALFORMED):
        saved = json.loads(file.read_bytes())
        has_every_request = {part.request_id for part in ledger.own_parts} <= {None, *saved["requests"]}
        return has_every_request and ledger.about.stopped in (None, saved["stopped"])
    return None


def _with_the_setup(result: Comparison, about: RunRecord) -> Comparison:
    """An earlier release's comparison lacks the concerns about its run's setup."""
    known = codes(result.concerns)
    return result.with_concerns(*(each for each in about.concerns(result.candidate) if each.code not in known))


def record_run(folder: Path) -> None:
    entry = run_entry(folder)
    if entry:
        journal.write(entry)


def record_finding(saved: Document, words: AuthorsWords) -> bool:
    """The author's words about a stored comparison go to its entry. False if it has none."""
    requests = set(saved.get("requests") or ())
    entries = journal.read().entries
    own = [entry for entry in entries if entry.id == saved.get("journal") or requests.intersection(entry.requests)]
    for entry in own:
        journal.write(replace(entry, finding=_finding(words)))
    return bool(own)


def question_in_words(baseline: str, candidates: Sequence[str], target: str) -> str:
    who = f"Is {candidates[0]}" if len(candidates) == 1 else f"Is any of {listing(candidates)}"
    return f"{who} better than {baseline}{f' on {target}' if target else ''}?"


def _setup(question: Question) -> str | None:
    ways = {
        f"as {question.role}": question.role,
        "head to head": question.head_to_head,
        f"against {listing(question.opponents, 3)}": question.opponents,
        f"with {listing(question.overrides, 3)} set": question.overrides,
        f"on {question.variant}": question.variant,
        "seated by hand": question.seating or question.seats > 1,
    }
    return ", ".join(way for way, holds in ways.items() if holds) or None


def with_figures(entry: Entry, field: Sequence[Comparison], words: AuthorsWords) -> Entry:
    """`field` has each candidate's comparison, the best first."""
    first = field[0]
    return replace(
        entry,
        metric=first.target,
        results=list(map(_result, field)),
        concerns=[concern for concern in first.concerns if concern.blocks],
        rehearsal=entry.rehearsal or "rehearsal" in codes(first.concerns),
        finding=_finding(words),
    )


def with_verdict(entry: Entry, field: Sequence[Comparison], origin: Origin) -> Entry:
    """Once it is over: who won, who lost, and the test that should come next."""
    first = field[0]
    losers = [each for each in field if "regressed" in codes(each.concerns) and is_fresh_and_fair(each.concerns)]
    entry = replace(
        entry,
        finished=True,
        verdict=first.verdict,
        winner=first.candidate if allows("best", first.concerns) else None,
        losers=[each.candidate for each in losers],
        harmed=[each.candidate for each in field if HARMS & codes(each.concerns) and _is_fair(each.concerns)],
    )
    if first.verdict != "improved" or not would_settle_it(first):
        return entry
    if entry.rehearsal:  # it has shown nothing, so the real test asks the same
        again = _for_the_platform(same_question(first, origin.question))
        return replace(entry, retest=Retest(first.baseline), terms=terms(again.shareable(), origin.budget))
    test = fresh_test(first, origin)
    if test is None:
        return entry
    retest = Retest(test.question.baseline, test.cost)
    return replace(entry, retest=retest, terms=terms(test.question.shareable(), test.budget))


def is_fresh_and_fair(concerns: Sequence[Concern]) -> bool:
    """Whether a loss in these games counts against the best version: a gain in them could have made one."""
    return _is_fair(concerns) and "saved_games" not in codes(concerns)


def _is_fair(concerns: Sequence[Concern]) -> bool:
    return allows("best", [concern for concern in concerns if concern.code not in OF_THE_RESULT])


def _for_the_platform(rehearsed: Question) -> Question:
    """Without the id of the sandbox's own division."""
    is_an_id = (rehearsed.division or "").startswith("div_")
    return replace(rehearsed, division=None) if is_an_id else rehearsed


def _finding(words: AuthorsWords) -> str | None:
    return "\n\n".join(filter(None, [words.conclusion, words.finding])) or None


def _result(result: Comparison) -> Result:
    main = result.main
    if main is None:
        return Result(result.candidate, result.verdict, "Too few games to compare.")
    metric = result.metrics[result.target]
    estimate = metric.show_change(main.diff)
    low = high = None
    if main.low is not None and main.high is not None:
        estimate += f" ({metric.show_interval(main.low, main.high)})"
        low, high = sorted(round(metric.sign * end, 6) for end in (main.low, main.high))
    estimate = f"{estimate}, from {metric.show(main.base)} to {metric.show(main.cand)}."
    for guard in result.guards:
        estimate += f" The guard {guard.metric} {'held' if guard.passed else 'failed'}"
        if guard.low is not None:  # one that held may still allow much harm
            estimate += f" ({result.metrics[guard.metric].show_interval(guard.low, guard.high)})"
        estimate += "."
    return Result(result.candidate, result.verdict, estimate, round(metric.sign * main.diff, 6), low, high)


def earlier_answers(question: Question, folder: Path | None) -> list[str]:
    """What other runs have made of the same versions in the same league, the newest first."""
    ledger = Ledger.load(folder, RunRecord) if folder else None
    own = {part.request_id for part in ledger.own_parts} if ledger else set()
    lines = []
    for entry in reversed(journal.read().entries):
        is_answer = entry.verdict not in (None, "cancelled") and not own.intersection(entry.requests)
        is_answer = is_answer and "local_games" not in codes(entry.concerns)
        is_here = not question.league or entry.league_id == question.league or entry.is_in(question.league)
        if not (is_answer and is_here and entry.baseline and PolicyRef.parse(question.baseline).covers(entry.baseline)):
            continue
        for result in entry.results:
            if any(PolicyRef.parse(typed).covers(result.version) for typed in question.candidates):
                how = ", ".join(filter(None, [f"on {entry.metric}", entry.setup, "in a rehearsal" * entry.rehearsal]))
                whole = "The whole race" if entry.results[1:] else "It"
                lines.append(
                    f"Already answered on {entry.day}: {result.version} against {entry.baseline}, {how}, was "
                    f"{result.verdict}. {result.estimate} "
                    f"{whole} took {entry.games:,} games and {entry.credits:g} credits."
                )
    more = [f"`status {question.candidate}` has {len(lines) - _ANSWERS_SHOWN} more."] if lines[_ANSWERS_SHOWN:] else []
    return [*lines[:_ANSWERS_SHOWN], *more]
