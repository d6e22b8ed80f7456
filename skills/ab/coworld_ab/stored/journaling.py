"""What an A/B tells the journal, and what the journal knows of its question.

A run's entry is made from its folder alone. So `status` can take in one that was killed or that an earlier release
stored, and this module loads none of the statistics.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from coworld_ab.question import Question
from coworld_ab.stored.known_runs import DEMO_MARKER
from coworld_requests.journaling import paid_entry
from coworld_requests.ledger import Ledger
from coworld_shared import journal
from coworld_shared.errors import MALFORMED
from coworld_shared.files import digest
from coworld_shared.journal import Entry, Result
from coworld_shared.metric import Metric
from coworld_shared.policy import PolicyRef
from coworld_shared.records import DamagedError, Document
from coworld_shared.words import listing

COMPARISON_FILE = "comparison.json"
_ANSWERS_SHOWN = 3


@dataclass(frozen=True)
class _Lineup:
    baseline: str
    candidate: str
    coworld: str
    where: str
    opponents: list[str]
    more_candidates: dict[str, str] = field(default_factory=dict)
    target: str = ""
    league: str | None = None
    league_id: str | None = None
    game_version: str | None = None


@dataclass(frozen=True)
class RunFacts:
    """As much of a `RunRecord` as is needed here. It is only ever read."""

    question: Question
    plan: _Lineup
    stopped: str | None = None
    took_the_best: bool = False
    budget: float | None = None
    wave: int | None = None
    futility: bool = True
    expanders: tuple[str, ...] = ()

    @property
    def candidates(self) -> list[str]:
        return [self.plan.candidate, *self.plan.more_candidates.values()]


def run_entry(folder: Path, kind: Literal["ab", "experiment"] = "ab") -> Entry | None:
    """None for a run that has bought nothing, and for the demo's."""
    ledger = None if (folder / DEMO_MARKER).exists() else Ledger.load(folder, RunFacts)
    if ledger is None:
        return None
    about = ledger.about
    lineup = about.plan
    target = Path(lineup.target or about.question.target).name
    entry = paid_entry(ledger, kind, _question(lineup.baseline, about.candidates, target))
    if entry is None:
        return None
    entry = replace(
        entry,
        versions=[lineup.baseline, *about.candidates],
        baseline=lineup.baseline,
        setup=_setup(about.question),
        terms=_terms(about),
        league=lineup.league or about.question.league,
        league_id=lineup.league_id,
        game=lineup.coworld,
        game_version=lineup.game_version or lineup.where.removeprefix(lineup.coworld).split()[0],
        leaders=[] if about.question.opponents else list(dict.fromkeys(lineup.opponents)),
    )
    if about.stopped == "refused" or (ledger.closed and about.stopped in (None, "cancelled")):
        entry = replace(entry, finished=True, verdict="cancelled")
    file = folder / COMPARISON_FILE
    if not file.exists():
        return entry
    try:
        saved = json.loads(file.read_bytes())
        is_over = ledger.closed and saved["stopped"] == about.stopped
        return _with_figures(
            replace(entry, at=journal.modified(file), finished=entry.finished or is_over), saved, is_over
        )
    except (msgspec.ValidationError, *MALFORMED) as error:
        raise DamagedError(
            f"{file} is damaged ({error!r}). The command that started its run writes it again."
        ) from error


def record_run(folder: Path) -> None:
    entry = run_entry(folder)
    if entry:
        journal.write(entry)


def record_comparison(saved: Document, games: Sequence[str], game: str | None, version: str | None) -> str:
    """Of `ab compare`, whose `games` cost nothing more. Gives the entry's id."""
    entry = Entry(
        id=_comparison_id(saved, games),
        kind="ab",
        at=journal.now(),
        question=_question(saved["baseline"], [saved["candidate"]], saved["target"]),
        games=len(games),
        versions=[saved["baseline"], saved["candidate"]],
        baseline=saved["baseline"],
        setup="on games that were already on disk",
        game=game,
        game_version=version,
    )
    return journal.write(_with_figures(entry, saved, is_over=True)).id


def _comparison_id(saved: Document, games: Sequence[str]) -> str:
    """A later look at the same growing folders is the same entry."""
    return digest([saved["baseline"], saved["candidate"], saved["target"], games[0]], 10)


def record_finding(saved: Document) -> bool:
    """The author's words about a stored comparison go to its entry. False if it has none."""
    requests = set(saved.get("requests") or ())
    entries = journal.read().entries
    own = [entry for entry in entries if entry.id == saved.get("journal") or requests.intersection(entry.requests)]
    for entry in own:
        journal.write(replace(entry, finding=_finding(saved)))
    return bool(own)


def _question(baseline: str, candidates: Sequence[str], target: str) -> str:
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


def _terms(about: RunFacts) -> list[str]:
    """A target and a lift that suit only a forced role or a screen are left out, and so is any path."""
    question = about.question
    flags = [f"--guard={guard}" for guard in question.guards if not guard.endswith(".sql")]
    is_general = not (question.role or question.head_to_head or question.clip or question.target.endswith(".sql"))
    if question.until_decided and about.budget and is_general:
        flags += ["--until-decided", f"--lift={question.lift:g}", f"--budget={about.budget:g}"]
        flags += [f"--target={question.target}"] if question.target else []
        flags += [f"--better={question.better}"] if question.better else []
    return flags


def _with_figures(entry: Entry, saved: Document, is_over: bool) -> Entry:
    others = [each for each in saved.get("candidates", []) if each["candidate"] != saved["candidate"]]
    return replace(
        entry,
        verdict=saved["verdict"] if is_over else entry.verdict,
        metric=saved["target"],
        results=[_result(each) for each in (saved, *others)],
        winner=saved["candidate"] if is_over and saved["supports_submission"] else None,
        rehearsal=entry.rehearsal or any("sandbox" in reason for reason in saved["unconfirmed"]),
        finding=_finding(saved),
    )


def _finding(saved: Document) -> str | None:
    return "\n\n".join(filter(None, [saved.get("conclusion"), saved.get("finding")])) or None


def _result(saved: dict[str, Any]) -> Result:
    target = saved["target"]
    main = next((delta for delta in saved["deltas"][:1] if delta["metric"] == target), None)
    if main is None:
        return Result(saved["candidate"], saved["verdict"], "Too few games to compare.")
    metric = _metric(saved, target)
    estimate = metric.show_change(main["diff"])
    low = high = None
    if main["low"] is not None:
        estimate += f" ({metric.show_interval(main['low'], main['high'])})"
        low, high = sorted(round(metric.sign * main[end], 6) for end in ("low", "high"))
    estimate = f"{estimate}, from {metric.show(main['base'])} to {metric.show(main['cand'])}."
    for guard in saved.get("guards", []):
        estimate += f" The guard {guard['metric']} {'held' if guard['passed'] else 'failed'}"
        if guard["low"] is not None:  # one that held may still allow much harm
            estimate += f" ({_metric(saved, guard['metric']).show_interval(guard['low'], guard['high'])})"
        estimate += "."
    return Result(saved["candidate"], saved["verdict"], estimate, round(metric.sign * main["diff"], 6), low, high)


def _metric(saved: Document, name: str) -> Metric:
    return msgspec.convert(saved["metrics"][name] | {"name": name}, Metric)


def earlier_answers(question: Question, folder: Path | None) -> list[str]:
    """What other runs have made of the same versions in the same league, the newest first."""
    ledger = Ledger.load(folder, RunFacts) if folder else None
    own = {part.request_id for part in ledger.own_parts} if ledger else set()
    lines = []
    for entry in reversed(journal.read().entries):
        is_answer = entry.verdict not in (None, "cancelled") and not own.intersection(entry.requests)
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
